//! Restarts, upgrades, rollbacks and a lack of memory.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use veilrag::RecoveryKey;

use crate::support::{Host, TOKEN, ask, call, ingest, small};

const TEXT: &str = "Ada Moss takes warfarin.";

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_needs_nothing_and_a_new_image_or_chip_the_recovery_key() {
    let mut host = Host::new().await;
    let tenant = host.enrol("clinic").await;
    let proxy = tenant.connect(None).await.unwrap();
    ingest(&proxy, "a", TEXT).await;
    let areas = Vec::from_iter(host.store.areas().keys().cloned());
    host.restart(1, "chip").await;
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    assert_eq!(ask(&proxy, TEXT).await, [TEXT]);
    assert!(areas.iter().all(|it| host.store.areas().contains_key(it)), "it closed cleanly");
    proxy.close().await;

    for (image, chip) in [(2, "chip"), (2, "other")] {
        host.restart(image, chip).await;
        assert!(tenant.refusal().await.starts_with("428"));
        tenant.connector().recover(&RecoveryKey::generate()).await.unwrap_err();
        tenant.connector().recover(&tenant.key).await.unwrap();
        let proxy = tenant.connect(None).await.unwrap();
        assert_eq!(ask(&proxy, TEXT).await, [TEXT]);
        proxy.close().await;
    }
    host.restart(1, "chip").await;
    assert_eq!(ask(&tenant.connect(None).await.unwrap(), TEXT).await, [TEXT]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_that_rolls_back_or_forgets_gets_an_error_and_never_an_old_answer() {
    let mut host = Host::new().await;
    let tenant = host.enrol("clinic").await;
    let proxy = tenant.connect(None).await.unwrap();
    ingest(&proxy, "a", TEXT).await;
    let old = host.store.areas().clone();
    assert_eq!(call(proxy.routes(), "DELETE", "/documents", json!({})).await.0, 200);
    proxy.close().await;
    let new = std::mem::replace(&mut *host.store.areas(), old);
    assert!(tenant.refusal().await.starts_with("503"));

    *host.store.areas() = new;
    let proxy = tenant.connect(None).await.unwrap();
    assert_eq!(ask(&proxy, TEXT).await.len(), 0);
    std::fs::remove_dir_all(host.folder.path().join("service/tenants")).unwrap();
    host.restart(1, "chip").await;
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    assert_eq!(call(proxy.routes(), "POST", "/query", json!({ "query": TEXT })).await.0, 410);
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_vaults_make_room_and_open_again() {
    let mut host = Host::new().await;
    host.memory_bytes = 30 << 20;
    host.restart(1, "chip").await;
    let mut proxies = Vec::new();
    for name in ["Ada", "Ben", "Cy"] {
        let proxy = host.enrol(name).await.connect(None).await.unwrap();
        ingest(&proxy, "a", &format!("{name} takes warfarin.")).await;
        proxies.push((name, proxy));
    }
    host.seen.lock().unwrap().clear();
    for (name, proxy) in &proxies {
        assert_eq!(ask(proxy, "Who takes warfarin?").await, [format!("{name} takes warfarin.")]);
    }
    let seen = host.seen.lock().unwrap();
    let opens = seen.iter().filter(|(_, request)| format!("{request:?}").contains("manifest"));
    assert_eq!(opens.count(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_enrolment_costs_no_key_and_a_forgotten_tenant_is_not_made_anew() {
    let mut host = Host::new().await;
    let tenant = host.enrol("clinic").await;
    let proxy = tenant.connect(None).await.unwrap();
    tenant.connector().enrol(TOKEN, &RecoveryKey::generate(), small()).await.unwrap_err();
    proxy.close().await;
    host.restart(2, "chip").await;
    tenant.connector().recover(&tenant.key).await.unwrap();

    std::fs::remove_dir_all(host.folder.path().join("service/tenants")).unwrap();
    host.restart(2, "chip").await;
    tenant.connector().enrol(TOKEN, &tenant.key, small()).await.unwrap_err();
    assert!(tenant.refusal().await.starts_with("410"));
}

#[tokio::test(flavor = "multi_thread")]
async fn large_bodies_at_once_all_end() {
    let host = Host::new().await;
    let proxy = host.enrol("clinic").await.connect(None).await.unwrap();
    let send =
        || call(proxy.routes(), "POST", "/documents/text", json!({ "text": "a".repeat(17 << 20) }));
    let (first, second, found) = tokio::join!(send(), send(), ask(&proxy, TEXT));
    assert_eq!((first.0, second.0, found.len()), (400, 400, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_fault_of_the_store_pacing_resumes_unasked_and_queued_work_is_done() {
    let host = Host::new().await;
    let proxy = host.enrol("clinic").await.connect(Some(200.try_into().unwrap())).await.unwrap();
    ingest(&proxy, "a", TEXT).await;
    let pause = |seconds| tokio::time::sleep(std::time::Duration::from_secs(seconds));
    let outage = async |work: Option<serde_json::Value>| {
        host.is_failing.store(true, SeqCst);
        if let Some(body) = work {
            assert_eq!(
                call(proxy.routes(), "DELETE", "/documents/delete_document", body).await.0,
                200
            );
        }
        pause(1).await;
        host.is_failing.store(false, SeqCst);
        pause(4).await;
    };
    pause(1).await;
    outage(None).await;
    host.seen.lock().unwrap().clear();
    pause(1).await;
    assert!(!host.seen.lock().unwrap().is_empty());
    outage(Some(json!({ "doc_ids": ["a"] }))).await;
    while call(proxy.routes(), "GET", "/documents/pipeline_status", json!({})).await.1["busy"]
        == true
    {}
    assert_eq!(ask(&proxy, TEXT).await.len(), 0);
}
