//! Many tenants and clients on one simulated service, which is killed and restarted halfway.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::json;
use veilrag::parts::crypto::sha256;
use veilrag::{RecoveryKey, Settings};
use veilrag_attest::{HexBytes, Measurement, Policy};
use veilrag_server::{Backend, Problem, QueryRequest};
use veilrag_service::tenant::{Connector, Membership, Proxy};

use crate::figures::{millis, percentiles};
use crate::{Failure, memory};

const TOKEN: &str = "benchmark";
const IMAGE: Measurement = HexBytes([1; 48]);
const CLIENTS: usize = 64;
const BUDGET: &str = "1GiB";
/// One request in so many adds a document.
const INGEST_PERIOD: u64 = 50;
const REPORTS: u32 = 10;

/// It is killed when it is dropped.
struct Service(Child);

#[derive(Default)]
struct Tally {
    turns: AtomicU64,
    refused: AtomicUsize,
    wrong: AtomicUsize,
    times: Mutex<Vec<f64>>,
}

pub fn run(tenants: usize, time: Duration) -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut service = Service::start(folder.path(), address)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut proxies = Vec::new();
        for tenant in 0..tenants {
            proxies.push(enrol(&folder.path().join(tenant.to_string()), address, tenant).await?);
        }
        let backends: Arc<[_]> = proxies.iter().map(Proxy::backend).collect();
        let tally = Arc::new(Tally::default());
        let clients = [(); CLIENTS].map(|()| tokio::spawn(client(backends.clone(), tally.clone())));
        println!("seconds  answers  ms, p50 / p95  refused  wrong  service, MB");
        for report in 1..=REPORTS {
            tokio::time::sleep(time / REPORTS).await;
            let times =
                std::mem::take(&mut *tally.times.lock().unwrap_or_else(PoisonError::into_inner));
            let (count, [p50, p95]) = (times.len(), percentiles(times.into_iter()));
            let (refused, wrong) = (tally.refused.swap(0, Relaxed), tally.wrong.load(Relaxed));
            let megabytes = memory::private_bytes_of(service.0.id()).unwrap_or(0) / 1_000_000;
            let seconds = (time / REPORTS * report).as_secs();
            println!(
                "{seconds:7} {count:8} {p50:7.0} / {p95:<5.0} {refused:7} {wrong:6} {megabytes:12}"
            );
            if report == REPORTS / 2 {
                service.0.kill().and_then(|()| service.0.wait())?;
                service = Service::start(folder.path(), address)?;
            }
        }
        clients.iter().for_each(tokio::task::JoinHandle::abort);
        for (tenant, backend) in backends.iter().enumerate() {
            tally.wrong.fetch_add(usize::from(!is_right(&**backend, tenant).await?), Relaxed);
        }
        if tally.wrong.load(Relaxed) == 0 { Ok(()) } else { Err("there were wrong answers".into()) }
    })
}

impl Service {
    fn start(folder: &Path, address: SocketAddr) -> Result<Self, Failure> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("veilrag-service"));
        command.arg("--dir").arg(folder.join("service")).args(["--listen", &address.to_string()]);
        command.args(["--danger-simulate", &IMAGE.to_string(), "--memory", BUDGET]);
        command.args(["--enrol-token-sha256", &HexBytes(sha256(TOKEN.as_bytes())).to_string()]);
        let mut service = Self(command.spawn().map_err(|_| "build veilrag-service first")?);
        while std::net::TcpStream::connect(address).is_err() {
            service.0.try_wait()?.map_or(Ok(()), |_| Err("the service did not start"))?;
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(service)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

async fn enrol(folder: &Path, address: SocketAddr, tenant: usize) -> Result<Proxy, Failure> {
    let membership = Membership::read_or_create(folder, address.to_string().parse()?, None)?;
    let policy =
        Policy { measurements: vec![IMAGE], danger_accept_simulated: true, ..Policy::default() };
    let connector = Connector::new(membership, policy, Arc::new(|_| ()))?;
    connector.enrol(TOKEN, &RecoveryKey::generate(), Settings::default()).await?;
    let proxy = Proxy::start(connector, None).await?;
    add(&*proxy.backend(), tenant, "The safe opens with").await?;
    for _ in 0..100 {
        if is_right(&*proxy.backend(), tenant).await? {
            return Ok(proxy);
        }
    }
    Err("a tenant's first document was never found".into())
}

async fn client(backends: Arc<[Arc<dyn Backend>]>, tally: Arc<Tally>) {
    loop {
        let (turn, started) = (tally.turns.fetch_add(1, Relaxed), Instant::now());
        let dice = sha256(&turn.to_le_bytes());
        let tenant = usize::from(u16::from_le_bytes([dice[0], dice[1]])) % backends.len();
        let outcome = if turn % INGEST_PERIOD == 0 {
            add(&*backends[tenant], tenant, &format!("Ferry {turn} was paid by"))
                .await
                .map(|()| true)
        } else {
            is_right(&*backends[tenant], tenant).await
        };
        match outcome {
            Ok(true) => tally
                .times
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(millis(started.elapsed())),
            Ok(false) => drop(tally.wrong.fetch_add(1, Relaxed)),
            Err(_) => drop(tally.refused.fetch_add(1, Relaxed)),
        }
    }
}

async fn add(backend: &dyn Backend, tenant: usize, words: &str) -> Result<(), Problem> {
    let document = json!({ "id": words, "text": format!("{words} zq{tenant}x.") });
    backend
        .enqueue(vec![serde_json::from_value(document).expect("it has the fields")])
        .await
        .map(drop)
}

/// The answer must have this tenant's first sentence, and no other tenant's code.
async fn is_right(backend: &dyn Backend, tenant: usize) -> Result<bool, Problem> {
    let request =
        QueryRequest { query: "What opens the safe?".to_owned(), ..QueryRequest::default() };
    let (answer, own) = (
        json!(backend.retrieve(request.into()).await?).to_string().to_lowercase(),
        format!("zq{tenant}x"),
    );
    Ok(answer.contains(&format!("opens with {own}"))
        && answer.matches("zq").count() == answer.matches(&own).count())
}
