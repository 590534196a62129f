//! What HTTP adds to a mix query, over loopback on one kept connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use veilrag::{Options, Query, Vault};
use veilrag_server::{Answering, Desk, Front, Gate, Keys, Quota, vault_routes};

use crate::figures::{millis, percentiles};
use crate::{Arguments, Failure, ours};

const KEY: &str = "benchmark";
/// Longer than a commit, so that each query finds the machine idle.
const PAUSE: Duration = Duration::from_millis(40);

/// Asks each question of two equal vaults in turn, one through the library and one through HTTP.
pub fn run(arguments: &Arguments, queries: &[Query]) -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let [direct, served] = ["direct", "served"].map(|name| folder.path().join(name));
    [&direct, &served]
        .into_iter()
        .try_for_each(|it| ours::import_apart(&arguments.bundle, it).map(drop))?;
    let mut vault = Vault::open(&direct, Options::default())?;
    let desk = Desk::new(move || Ok(Vault::open(&served, Options::default())?), Quota::default());
    let front =
        Front { backend: Arc::new(desk.clone()), answering: Answering::default(), parser: None };
    let gate = Gate {
        key: KEY.to_owned().into(),
        guests: Keys::of(folder.path()),
        hosts: Vec::new(),
        webui: None,
    };
    let routes = gate.around(front.before(vault_routes(desk.clone())));
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(veilrag_server::bind("127.0.0.1:0".parse()?))?;
    let address = listener.local_addr()?;
    runtime.spawn(veilrag_server::serve(listener, routes, std::future::pending()));
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());

    println!("ms, p50 / p95  library         HTTP            added");
    for route in ["/query", "/query/data"] {
        let mut times = Vec::new();
        for Query { text, .. } in queries {
            let own = time(|| {
                let answer = vault.query(&Query::new(text))?;
                Ok(if route == "/query" {
                    answer.context().into()
                } else {
                    serde_json::to_vec(&answer.data())?
                })
            })?;
            let request = agent.post(format!("http://{address}{route}")).header("x-api-key", KEY);
            let served = time(|| {
                Ok(request.send(json!({ "query": text }).to_string())?.into_body().read_to_vec()?)
            })?;
            times.push([own, served, served - own]);
        }
        let columns = [0, 1, 2].map(|column| percentiles(times.iter().map(|it| it[column])));
        println!(
            "{route:14} {}",
            columns.map(|[p50, p95]| format!("{p50:5.2} / {p95:<7.2}")).join(" ")
        );
    }
    Ok(desk.retire()?)
}

fn time(ask: impl FnOnce() -> Result<Vec<u8>, Failure>) -> Result<f64, Failure> {
    std::thread::sleep(PAUSE);
    let started = Instant::now();
    ask().map(|_| millis(started.elapsed()))
}
