//! API keys with labels, budgets and anonymised answers.

use serde_json::{Value, json};

use crate::model_servers::streaming;
use crate::server::Server;
use crate::support::Site;

fn wards() -> Site {
    let site = Site::small();
    site.write("east.txt", "Maria Kowalski takes warfarin at Orrin Clinic.");
    site.write("west.txt", "Peter Lindgren takes warfarin at Orrin Clinic, in secret.");
    site.ok(&["ingest", "east.txt", "--label", "east"]);
    site.ok(&["ingest", "west.txt", "--label", "west"]);
    site
}

fn key(site: &Site, arguments: &[&str]) -> String {
    site.ok(&[&["key", "add"], arguments].concat()).trim().to_owned()
}

/// The status and the text of each way to ask.
fn ask_everywhere(server: &Server, key: &str, mut body: Value) -> Vec<(u16, String)> {
    (body["query"], body["include_chunk_content"]) = ("Who takes warfarin?".into(), true.into());
    body["messages"] = json!([{ "role": "user", "content": "Who takes warfarin?" }]);
    let routes = ["/query", "/query/stream", "/query/data", "/lightrag/query", "/api/chat"];
    routes
        .iter()
        .map(|route| server.raw("POST", route, &[("x-api-key", key)], &body.to_string()))
        .collect()
}

#[test]
fn a_key_sees_only_its_labels_and_can_only_ask() {
    let site = wards();
    let server = Server::start(&site, &["--rerank"]);
    let nurse = key(&site, &["nurse", "--label", "east"]);
    for body in [
        json!({}),
        json!({ "mode": "multihop" }),
        json!({ "filter": { "clearance": ["west"] }, "only_need_prompt": true }),
    ] {
        for (status, text) in ask_everywhere(&server, &nurse, body) {
            assert!(status == 200 && text.contains("Kowalski"), "{text}");
            assert!(!["Lindgren", "secret", "west"].iter().any(|it| text.contains(it)), "{text}");
        }
    }
    let scored = |body| ask_everywhere(&server, &nurse, body)[2].1.contains("\"score\"");
    assert_eq!([json!({}), json!({ "enable_rerank": false })].map(scored), [true, false]);

    let (document, mut allowed) = (server.get("/openapi.json"), Vec::new());
    for (route, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|it| it.to_uppercase()) {
            let (status, _) =
                server.raw(&method, &route.replace(['{', '}'], ""), &[("x-api-key", &nurse)], "");
            allowed.extend((status != 403 && !route.starts_with("/api/")).then_some(&**route));
        }
    }
    assert_eq!(
        allowed.join(" "),
        "/auth-status /auth/verify /health /lightrag/query /login /query /query/data /query/stream"
    );
    site.ok(&["key", "remove", "nurse"]);
    assert!(ask_everywhere(&server, &nurse, json!({})).iter().all(|it| it.0 == 403));
}

#[test]
fn a_budget_counts_each_text_once_and_outlasts_the_server() {
    let site = wards();
    let guest = key(&site, &["guest", "--budget", "100"]);
    let ask = |server: &Server, label| {
        let body = json!({ "query": "Who takes warfarin?", "mode": "naive", "filter": { "labels": [label] } });
        server
            .raw(
                "POST",
                "/query",
                &[("authorization", &format!("Bearer {guest}"))],
                &body.to_string(),
            )
            .0
    };
    let server = Server::start(&site, &[]);
    assert_eq!(["east"; 3].map(|label| ask(&server, label)), [200; 3]);
    server.stop();
    let server = Server::start(&site, &[]);
    assert_eq!(["west", "east"].map(|label| ask(&server, label)), [403, 200]);
    assert_eq!(site.ok(&["key", "list"]), "guest: all documents; 46 of 100 characters drawn\n");
}

#[test]
fn an_anonymised_key_is_told_no_name_by_the_vault_or_the_llm() {
    let (site, mock) = (wards(), streaming("Maria Kowalski does [1], [7]."));
    let guest = key(&site, &["guest", "--anonymize"]);
    let server = Server::start(&site, &["--llm-url", &mock.url(), "--llm-model", "tiny"]);
    for flag in ["stream", "only_need_context", "only_need_prompt"] {
        let body = json!({ flag: true, "mode": "multihop", "ll_keywords": ["warfarin"] });
        // A chat has no keywords, and this LLM cannot find any.
        for (status, text) in &ask_everywhere(&server, &guest, body)[..4] {
            assert!(*status == 200 && text.contains("PERSON_"), "{text}");
            assert!(!["Kowalski", "Lindgren", "[7]"].iter().any(|it| text.contains(it)), "{text}");
        }
    }
    let sent = Vec::from_iter(mock.requests().iter().map(|it| it.body.clone())).concat();
    assert!(sent.contains("PERSON_") && !sent.contains("Kowalski"), "{sent}");
}
