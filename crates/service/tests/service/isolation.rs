//! No way from one tenant to another, and none in for a stranger.

use std::sync::Arc;

use serde_json::json;
use veilrag_attest::{HexBytes, Policy};
use veilrag_relay::{Link, Relay};
use veilrag_service::tenant::{Connector, Error, Membership};

use crate::support::{Host, TOKEN, ask, call, ingest, small};

const ADA: &str = "Ada Moss takes warfarin.";
const BEN: &str = "Ben Marsh takes insulin.";

#[tokio::test(flavor = "multi_thread")]
async fn each_tenant_has_only_its_own_whatever_it_names() {
    let host = Host::new().await;
    let (clinic, rival) = (host.enrol("clinic").await, host.enrol("rival").await);
    let (ours, theirs) = (clinic.connect(None).await.unwrap(), rival.connect(None).await.unwrap());
    ingest(&ours, "same", ADA).await;
    ingest(&ours, "ours", "Ada Moss rows.").await;
    ingest(&theirs, "same", BEN).await;
    assert!(!ask(&theirs, "What does Ada Moss take?").await.concat().contains("Ada"));
    for route in ["/graph/label/list", "/graphs?label=*", "/documents"] {
        let reply = call(theirs.routes(), "GET", route, json!({})).await.1.to_string();
        assert!(!reply.contains("Ada") && !reply.contains("ours") && reply.len() > 10, "{reply}");
    }
    let erase = call(
        theirs.routes(),
        "DELETE",
        "/documents/delete_document",
        json!({ "doc_ids": ["ours"] }),
    );
    assert_eq!(erase.await.0, 404);
    assert_eq!(call(theirs.routes(), "DELETE", "/documents", json!({})).await.0, 200);
    assert!(ask(&ours, ADA).await.contains(&ADA.to_owned()));
    assert!(clinic.refusal().await.starts_with("409"));
    ours.close().await;
    theirs.close().await;

    let own = rival.membership()["tenant"].clone();
    rival.change("tenant", clinic.membership()["tenant"].clone());
    assert!(rival.refusal().await.starts_with("403"));
    rival.connector().recover(&rival.key).await.unwrap_err();
    rival.connector().enrol(TOKEN, &rival.key, small()).await.unwrap_err();
    rival.change("tenant", own);
    std::fs::copy(clinic.folder.join("anchor"), rival.folder.join("anchor")).unwrap();
    assert!(rival.refusal().await.contains("anchor"));
    assert!(ask(&clinic.connect(None).await.unwrap(), ADA).await.contains(&ADA.to_owned()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_is_gone_and_cannot_enrol_itself() {
    let host = Host::new().await;
    let stranger = host.stranger("stranger");
    let refusal = stranger.connector().enrol("a guess", &stranger.key, small()).await.unwrap_err();
    assert!(refusal.to_string().contains("operator's token"), "{refusal}");
    assert!(stranger.refusal().await.starts_with("410"));
    assert!(host.store.areas().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_that_the_policy_refuses_is_sent_only_a_handshake() {
    let host = Host::new().await;
    let tenant = host.stranger("tenant");
    for (image, danger_accept_simulated) in [(1, false), (9, true)] {
        let (relay, url) =
            Relay::in_front_of(&format!("https://{}", host.address), Link::default()).unwrap();
        tenant.change("service", json!(url.trim_start_matches("https://").trim_end_matches('/')));
        let policy = Policy {
            measurements: vec![HexBytes([image; 48])],
            danger_accept_simulated,
            ..Policy::default()
        };
        let connector =
            Connector::new(Membership::read(&tenant.folder).unwrap(), policy, Arc::new(|_| ()));
        relay.record();
        let refusal = connector.unwrap().enrol(TOKEN, &tenant.key, small()).await;
        assert!(matches!(refusal, Err(Error::Refused(_))), "{refusal:?}");
        // Its hello, and then at most an alert.
        let after_hello: usize = relay.take_traffic().requests.iter().skip(1).map(Vec::len).sum();
        assert!(after_hello < 64, "{after_hello}");
    }
    assert!(host.store.areas().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_host_holds_no_plaintext_and_quotas_hold() {
    let host = Host::new().await;
    let tenant = host.enrol("clinic").await;
    let proxy = tenant.connect(None).await.unwrap();
    ingest(&proxy, "a", ADA).await;
    for (bytes, status) in [(40_000, 403), (33 << 20, 413)] {
        let body = json!({ "documents": [{ "id": "big", "text": "a".repeat(bytes) }] });
        assert_eq!(call(proxy.routes(), "POST", "/lightrag/ingest", body).await.0, status);
    }
    proxy.close().await;
    let records = std::fs::read_dir(host.folder.path().join("service/tenants")).unwrap();
    let records = records.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let all = Vec::from_iter(records.chain(host.store.areas().values().cloned())).concat();
    for secret in ["warfarin", tenant.membership()["secret"].as_str().unwrap()] {
        assert!(!all.windows(secret.len()).any(|it| it == secret.as_bytes()));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_may_bring_its_own_graph_and_vectors() {
    let host = Host::new().await;
    let proxy = host.enrol("clinic").await.connect(None).await.unwrap();
    let graph = |id: &str, vector: [u8; 3], model: &str| {
        json!({
            "embedding_model": model,
            "chunks": [{ "id": id, "doc_id": id, "text": id, "vector": vector }],
            "entities": [{ "name": "Hub", "type": "t", "description": id, "source_ids": [id], "vector": vector }],
        })
    };
    for (body, status) in [
        (graph("x", [1, 0, 0], "ours"), 200),
        (graph("y", [0, 1, 0], "ours"), 200),
        (graph("z", [0, 0, 1], "other"), 400),
        (graph("z", [0; 3], "ours"), 400),
    ] {
        let (answered, reply) = call(proxy.routes(), "POST", "/lightrag/ingest", body).await;
        assert_eq!(answered, status, "{reply}");
    }
    let question = json!({ "mode": "naive", "vectors": { "query": [0, 1, 0] } });
    let (_, reply) = call(proxy.routes(), "POST", "/lightrag/query", question).await;
    assert_eq!(reply["data"]["chunks"][0]["content"], "y", "{reply}");
    let (_, hub) = call(proxy.routes(), "GET", "/graphs?label=Hub", json!({})).await;
    assert_eq!(hub["nodes"][0]["properties"]["source_id"], "x<SEP>y");
}
