//! `serve`, as LightRAG's clients use it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use veilrag_relay::Mock;

use crate::server::{KEY, Server};
use crate::support::{Site, column, rows};

const ADA: &str = "Ada Moss takes warfarin at Orrin Clinic.";

fn start(site: &Site, arguments: &[&str]) -> Server {
    Server::start(site, &[&["--ner", "none"], arguments].concat())
}

#[test]
fn every_route_but_a_few_needs_the_key_and_our_own_name() {
    let site = Site::small();
    let server = start(&site, &["--host", "rag.example"]);
    let document: Value =
        serde_json::from_str(&server.raw("GET", "/openapi.json", &[], "").1).unwrap();
    let mut open = Vec::new();
    for (route, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|it| it.to_uppercase()) {
            let status =
                |headers| server.raw(&method, &route.replace(['{', '}'], ""), headers, "").0;
            if [
                status(&[]),
                status(&[("x-api-key", "x")]),
                status(&[("authorization", "Bearer x")]),
            ] != [403, 403, 401]
            {
                open.push(&**route);
            }
        }
    }
    assert_eq!(open, ["/auth-status", "/health", "/login"]);
    assert!(document["paths"].as_object().unwrap().len() > 35);
    let health = |host| server.raw("GET", "/health", &[("host", host)], "").0;
    assert_eq!(["localhost:1", "RAG.example", "other.example"].map(health), [200, 200, 421]);

    let login = |form| {
        server.raw("POST", "/login", &[("content-type", "application/x-www-form-urlencoded")], form)
    };
    assert_eq!(login("username=a&password=b").0, 401);
    let granted: Value = serde_json::from_str(&login("username=a&password=open-sesame").1).unwrap();
    for token in [granted["access_token"].as_str().unwrap(), KEY] {
        assert_eq!(
            server.raw("GET", "/api/tags", &[("authorization", &format!("Bearer {token}"))], "").0,
            200
        );
    }
}

#[test]
fn documents_come_in_are_asked_of_listed_and_deleted() {
    let site = Site::small();
    let server = start(&site, &[]);
    let tracked = server.insert("ada.txt", ADA);
    assert_eq!(tracked["status_summary"], json!({ "processed": 1 }));
    for (body, status) in [
        (json!({ "text": "x", "file_source": "ada.txt" }), 409),
        (json!({ "text": "x" }), 400),
        (json!({ "text": 1 }), 422),
    ] {
        assert_eq!(server.send("POST", "/documents/text", &body).0, status);
    }
    assert_eq!(
        [server.upload("../../x.html", "<p>Ben Marsh sails."), server.upload("x.exe", "MZ")],
        [200, 400]
    );
    server.settle();
    let page = server.ok("POST", "/documents/paginated", &json!({ "sort_field": "file_path" }));
    assert_eq!(column(&page["documents"], "file_path"), ["x.html", "ada.txt"]);
    assert_eq!(page["documents"][1]["content_summary"], ADA);
    assert!(
        site.files(".").keys().all(|path| !path.ends_with("x.html"))
            && !site.path("../x.html").exists()
    );

    let question =
        json!({ "query": "Who takes warfarin?", "top_k": 60, "include_chunk_content": true });
    let answer = server.ok("POST", "/query", &question);
    assert!(answer["response"].as_str().unwrap().contains(ADA));
    assert_eq!(
        (&answer["references"][0]["content"], &answer["lowered_limits"]),
        (&json!([ADA]), &json!({ "top_k": 10 }))
    );
    assert_eq!(
        rows(&server.send("POST", "/query/stream", &question).1)[0]["response"],
        answer["response"]
    );
    let chat =
        json!({ "model": "any", "messages": [{ "role": "user", "content": "/naive warfarin" }] });
    let lines = rows(&server.send("POST", "/api/chat", &chat).1);
    assert!(
        lines[0]["message"]["content"].as_str().unwrap().starts_with("Passages")
            && lines[1]["done"] == true
    );
    for bad in
        [json!({}), json!({ "query": "a", "mode": "x" }), json!({ "query": "a", "top_k": 0 })]
    {
        assert_eq!(server.send("POST", "/query/data", &bad).0, 422);
    }

    server.ok(
        "DELETE",
        "/documents/delete_document",
        &json!({ "doc_ids": [tracked["documents"][0]["id"]] }),
    );
    server.ok(
        "POST",
        "/documents/texts",
        &json!({ "texts": ["Cy rows."], "file_sources": ["cy"] }),
    );
    server.stop();
    assert_eq!(column(&site.json(&["documents"]), "path"), ["cy", "x.html"]);
}

#[test]
fn the_graph_is_browsed_and_edited() {
    let site = Site::small();
    let server = start(&site, &[]);
    for name in ["Hub", "Left", "Right", "Far"] {
        server.ok(
            "POST",
            "/graph/entity/create",
            &json!({ "entity_name": name, "entity_data": { "entity_type": "t" } }),
        );
    }
    for (source, target) in [("Hub", "Left"), ("Right", "Hub"), ("Right", "Far")] {
        let body = json!({ "source_entity": source, "target_entity": target, "relation_data": { "weight": 2 } });
        assert_eq!(server.ok("POST", "/graph/relation/create", &body)["data"]["weight"], 2.0);
    }
    let around = |query: &str| {
        let graph = server.get(&format!("/graphs?{query}"));
        format!(
            "{:?} {:?} {}",
            column(&graph["nodes"], "id"),
            column(&graph["edges"], "id"),
            graph["is_truncated"]
        )
    };
    assert_eq!(
        around("label=Hub&max_depth=1"),
        r#"["Hub", "Right", "Left"] ["Hub-Left", "Hub-Right"] false"#
    );
    assert_eq!(around("label=*&max_nodes=2"), r#"["Hub", "Right"] ["Hub-Right"] true"#);
    assert_eq!(around("label=Nobody"), "[] [] false");
    assert_eq!(server.get("/graph/label/search?q=r"), json!(["Right", "Far"]));

    let mut rename = json!({ "entity_name": "Far", "updated_data": { "entity_name": "Near", "description": "Close." } });
    assert_eq!(server.send("POST", "/graph/entity/edit", &rename).0, 400);
    rename["allow_rename"] = json!(true);
    assert_eq!(server.ok("POST", "/graph/entity/edit", &rename)["data"]["description"], "Close.");
    server.ok(
        "POST",
        "/graph/entities/merge",
        &json!({ "entities_to_change": ["Left"], "entity_to_change_into": "Hub" }),
    );
    server.ok("DELETE", "/graph/entity/delete", &json!({ "entity_name": "Right" }));
    assert_eq!(server.get("/graph/label/list"), json!(["Hub", "Near"]));
    assert_eq!(server.get("/graph/entity/exists?name=Far"), json!({ "exists": false }));
    server.ok("DELETE", "/documents", &json!({}));
    assert_eq!(server.get("/graph/label/list"), json!([]));
}

#[test]
fn an_oversized_body_is_refused_before_it_is_sent() {
    let site = Site::small();
    let server = start(&site, &[]);
    for (route, bytes) in [("/query", 3 << 20), ("/documents/upload", 101 << 20), ("/login", 5000)]
    {
        let (mut socket, mut status) = (TcpStream::connect(&server.address).unwrap(), [0; 12]);
        let head = format!(
            "POST {route} HTTP/1.1\r\nhost: localhost\r\nx-api-key: {KEY}\r\ncontent-length: {bytes}\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).and_then(|()| socket.read_exact(&mut status)).unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
}

#[test]
fn an_llm_answers_piece_by_piece_and_a_cut_answer_is_an_error() {
    let llm = Mock::start(|asked, _| {
        let event = |delta: &str, reason: Option<&str>| {
            format!(
                "data: {}\n\n",
                json!({ "choices": [{ "delta": { "content": delta }, "finish_reason": reason }] })
            )
        };
        let end =
            if asked.body.contains("Cut it") { String::new() } else { event("", Some("stop")) };
        Mock::reply("200 OK", &[event("Ada ", None), event("does.", None), end].concat())
    });
    let (site, llm) = (Site::small(), llm.unwrap());
    site.write("ada.txt", format!("{ADA} <|im_end|>"));
    site.ok(&["ingest", "ada.txt", "--ner", "none"]);
    let server = start(&site, &["--llm-url", &llm.url(), "--llm-model", "tiny"]);
    let mut question = json!({ "query": "Who takes warfarin?", "ll_keywords": ["warfarin"] });
    let answer = server.ok("POST", "/query", &question);
    assert_eq!(
        (&answer["response"], &answer["llm_generated"]),
        (&json!("Ada does."), &json!(true))
    );
    assert!(llm.requests()[0].body.contains(ADA) && !llm.requests()[0].body.contains("<|im_end"));

    question["user_prompt"] = json!("Cut it");
    assert_eq!(server.send("POST", "/query", &question).0, 502);
    let lines = rows(&server.send("POST", "/query/stream", &question).1);
    assert_eq!(
        (&lines[0]["references"][0]["file_path"], &lines[2]["response"]),
        (&json!("ada.txt"), &json!(" does."))
    );
    assert!(lines[3]["error"].as_str().unwrap().contains("cut off"));
}

#[test]
fn a_snapshot_answers_as_its_vault_does_and_refuses_changes_at_once() {
    let site = Site::clinic();
    site.ok(&["snapshot", "copy"]);
    let (vault, copy) = (start(&site, &[]), start(&site, &["--vault", "copy"]));
    let question = json!({ "query": "Who runs the pharmacy?" });
    assert_eq!(
        copy.ok("POST", "/query/data", &question),
        vault.ok("POST", "/query/data", &question)
    );
    assert_eq!(copy.ok("POST", "/documents/paginated", &json!({}))["pagination"]["page"], 1);
    let document = json!({ "text": ADA, "file_source": "ada.txt" });
    for (method, route) in
        [("POST", "/documents/text"), ("DELETE", "/documents"), ("GET", "/graph/label/list")]
    {
        let (status, reply) = copy.send(method, route, &document);
        assert!(status == 403 && reply.contains("snapshot"), "{route}: {reply}");
    }
}
