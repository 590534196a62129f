use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use veilrag::parts::crypto::sha256;
use veilrag::parts::store::{MemoryStore, Observed, Request as StoreRequest};
use veilrag::parts::vault::scheme;
use veilrag::{Limits, Names, Options, RecoveryKey, Settings};
use veilrag_attest::danger::Simulator;
use veilrag_attest::{Claims, HexBytes, Policy};
use veilrag_service::Pace;
use veilrag_service::host::{Config, Service};
use veilrag_service::tenant::{Connector, Error, Membership, Proxy};

pub const TOKEN: &str = "may-enrol";

/// What outlives a run of the service: the host's disk, the store and the address.
pub struct Host {
    pub folder: TempDir,
    pub store: Arc<MemoryStore>,
    pub seen: Arc<Mutex<Vec<(std::time::Instant, StoreRequest)>>>,
    pub is_failing: Arc<std::sync::atomic::AtomicBool>,
    pub address: SocketAddr,
    pub memory_bytes: u64,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

pub struct Tenant {
    pub folder: PathBuf,
    pub key: RecoveryKey,
}

impl Host {
    pub async fn new() -> Self {
        let mut host = Self {
            folder: tempfile::tempdir().unwrap(),
            store: Arc::default(),
            seen: Arc::default(),
            is_failing: Arc::default(),
            address: "127.0.0.1:0".parse().unwrap(),
            memory_bytes: 1 << 30,
            running: None,
        };
        host.restart(1, "chip").await;
        host
    }

    /// With the image whose measurement is all `image`.
    pub async fn restart(&mut self, image: u8, chip: &str) {
        self.stop().await;
        let (seen, is_failing) = (self.seen.clone(), self.is_failing.clone());
        let observe = move |request| {
            seen.lock().unwrap().push((std::time::Instant::now(), request));
            let (location, cause) = ("the store".to_owned(), "it is down".to_owned());
            let fault = veilrag::parts::store::Error::Unavailable { location, cause };
            if is_failing.load(std::sync::atomic::Ordering::SeqCst) { Err(fault) } else { Ok(()) }
        };
        let service = Service::new(Config {
            platform: Arc::new(Simulator::new(HexBytes([image; 48]), chip.as_bytes())),
            claims: Claims::new(scheme(), Vec::new()).unwrap(),
            folder: self.folder.path().join("service"),
            store: Arc::new(Observed::new(self.store.clone(), observe)),
            options: Options { names: Names::ByRule, ..Options::default() },
            creators: Some(HexBytes(sha256(TOKEN.as_bytes()))),
            quota_records: 1000,
            memory_bytes: self.memory_bytes,
        });
        let (listener, (stop, stopped)) =
            (TcpListener::bind(self.address).await.unwrap(), oneshot::channel());
        self.address = listener.local_addr().unwrap();
        self.running = Some((
            stop,
            tokio::spawn(service.unwrap().run(listener, async { stopped.await.unwrap_or(()) })),
        ));
    }

    pub async fn stop(&mut self) {
        if let Some((stop, running)) = self.running.take() {
            drop(stop);
            running.await.unwrap();
        }
    }

    pub fn stranger(&self, name: &str) -> Tenant {
        let folder = self.folder.path().join(name);
        Membership::read_or_create(&folder, self.address.to_string().parse().unwrap(), None)
            .unwrap();
        Tenant { folder, key: RecoveryKey::generate() }
    }

    pub async fn enrol(&self, name: &str) -> Tenant {
        let tenant = self.stranger(name);
        tenant.connector().enrol(TOKEN, &tenant.key, small()).await.unwrap();
        tenant
    }
}

impl Tenant {
    pub fn connector(&self) -> Connector {
        let measurements = vec![HexBytes([1; 48]), HexBytes([2; 48])];
        let policy = Policy { measurements, danger_accept_simulated: true, ..Policy::default() };
        Connector::new(Membership::read(&self.folder).unwrap(), policy, Arc::new(|_| ())).unwrap()
    }

    pub async fn connect(&self, pace: Option<Pace>) -> Result<Proxy, Error> {
        Proxy::start(self.connector(), pace).await
    }

    /// Why it gets no session.
    pub async fn refusal(&self) -> String {
        match self.connect(None).await.err().unwrap() {
            Error::Service(problem) => format!("{} {problem}", problem.status.as_u16()),
            other => other.to_string(),
        }
    }

    pub fn change(&self, field: &str, value: Value) {
        let mut membership = self.membership();
        membership[field] = value;
        std::fs::write(self.folder.join("tenant.json"), membership.to_string()).unwrap();
    }

    pub fn membership(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.folder.join("tenant.json")).unwrap()).unwrap()
    }
}

pub fn small() -> Settings {
    let limits =
        Limits { top_k: 5, chunk_top_k: 5, max_relation_tokens: 1000, ..Limits::default() };
    Settings { capacity: 256, limits, ..Settings::default() }
}

pub async fn call(routes: Router, method: &str, route: &str, body: Value) -> (u16, Value) {
    let request = Request::builder().method(method).uri(route).body(Body::from(body.to_string()));
    let reply = TowerToHyperService::new(routes).call(request.unwrap()).await.unwrap();
    let (status, bytes) =
        (reply.status(), axum::body::to_bytes(reply.into_body(), usize::MAX).await);
    (status.as_u16(), serde_json::from_slice(&bytes.unwrap()).unwrap())
}

pub async fn ingest(proxy: &Proxy, id: &str, text: &str) {
    let body = json!({ "documents": [{ "id": id, "text": text }] });
    let (status, reply) = call(proxy.routes(), "POST", "/lightrag/ingest", body).await;
    assert_eq!(status, 200, "{reply}");
}

/// The passages that a question finds.
pub async fn ask(proxy: &Proxy, question: &str) -> Vec<String> {
    let (status, reply) =
        call(proxy.routes(), "POST", "/lightrag/query", json!({ "query": question })).await;
    assert_eq!(status, 200, "{reply}");
    let chunks = reply["data"]["chunks"].as_array().into_iter().flatten();
    chunks.map(|chunk| chunk["content"].as_str().unwrap().to_owned()).collect()
}
