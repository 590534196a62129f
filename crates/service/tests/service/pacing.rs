//! What the host sees of a session on both of its links, in real time.

use std::time::{Duration, Instant};

use serde_json::json;
use veilrag::parts::store::Operation;
use veilrag_relay::{Link, Relay};
use veilrag_service::Pace;
use veilrag_service::tenant::Proxy;

use crate::support::{Host, ask, call, ingest};

const PERIOD: Duration = Duration::from_millis(400);
const BEATS: u32 = 10;

/// Over so many beats: the store's writes and its other calls, and the link's bytes each way.
async fn watch(host: &Host, relay: &Relay, proxy: &Proxy, is_busy: bool) -> [f64; 4] {
    let (started, _) = (Instant::now(), relay.take_traffic());
    let work = async {
        ingest(proxy, "b", "Ben Marsh takes insulin.").await;
        loop {
            tokio::join!(ask(proxy, "Who takes warfarin?"), ask(proxy, "Who takes insulin?"));
            call(proxy.routes(), "GET", "/graphs?label=*", json!({})).await;
        }
    };
    tokio::select! { () = work, if is_busy => {}, () = tokio::time::sleep(PERIOD * BEATS) => {} }
    let (traffic, seen) = (relay.take_traffic(), host.seen.lock().unwrap());
    let (writes, others): (Vec<_>, Vec<_>) = seen
        .iter()
        .filter(|(at, _)| *at > started)
        .partition(|(_, it)| it.operation == Operation::Write);
    [writes.len() as f64, others.len() as f64, traffic.sent as f64, traffic.received as f64]
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_session_looks_like_a_busy_one_only_if_it_is_paced() {
    let host = Host::new().await;
    let (relay, url) =
        Relay::in_front_of(&format!("https://{}", host.address), Link::default()).unwrap();
    for pace in [Some(Pace::try_from(PERIOD.as_millis() as u32).unwrap()), None] {
        let tenant = host.enrol(&format!("{}", pace.is_some())).await;
        tenant.change("service", json!(url.trim_start_matches("https://").trim_end_matches('/')));
        let proxy = tenant.connect(pace).await.unwrap();
        ingest(&proxy, "a", "Ada Moss takes warfarin.").await;
        let idle = watch(&host, &relay, &proxy, false).await;
        let busy = watch(&host, &relay, &proxy, true).await;
        // The window may cut a beat at either end, and a busy machine may skip one.
        let are_alike =
            [0, 1, 2, 3].map(|at| (idle[at] - busy[at]).abs() <= 0.25 * idle[at].max(busy[at]));
        assert_eq!(are_alike, [pace.is_some(); 4], "{idle:?} {busy:?}");
        assert!(pace.is_none() || (8.0..=11.0).contains(&busy[0]), "{busy:?}");
        proxy.close().await;
    }
}
