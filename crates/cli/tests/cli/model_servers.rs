//! An LLM and an embedder on a server.

use serde_json::{Value, json};
use veilrag_relay::{Asked, Mock};

use crate::support::{Site, column};

/// Finds Ada Moss anywhere but in a passage about fog, and embeds by counting vowels.
fn answer(Asked { head, body }: &Asked, _: usize) -> String {
    let request: Value = serde_json::from_str(body).unwrap();
    if head.contains("/embeddings") {
        let vector = |text: &Value| {
            "aeiou".chars().map(|it| 1 + text.to_string().matches(it).count()).collect()
        };
        let texts = request["input"].as_array().unwrap().iter();
        let data = Value::from_iter(texts.map(vector).map(|it: Value| json!({ "embedding": it })));
        return Mock::reply("200 OK", &json!({ "data": data }).to_string());
    }
    let entity = json!({ "name": "Ada Moss", "type": "person", "description": "A pilot." });
    let found = json!({ "entities": [entity], "relations": [], "things": ["Ada"], "themes": [] });
    let content = if body.contains("fog") { String::new() } else { found.to_string() };
    Mock::reply(
        "200 OK",
        &json!({ "choices": [{ "message": { "content": content } }] }).to_string(),
    )
}

/// An LLM that streams `answer`, three characters at a time.
pub fn streaming(answer: &'static str) -> Mock {
    let event = |choice: Value| format!("data: {}\n\n", json!({ "choices": [choice] }));
    let reply = move |_: &Asked, _| {
        let letters = Vec::from_iter(answer.chars());
        let pieces =
            letters.chunks(3).map(|it| json!({ "delta": { "content": String::from_iter(it) } }));
        Mock::reply(
            "200 OK",
            &pieces.chain([json!({ "finish_reason": "stop" })]).map(event).collect::<String>(),
        )
    };
    Mock::start(reply).unwrap()
}

#[test]
fn a_server_draws_and_embeds_and_a_failed_document_is_listed() {
    let (mut site, mock) = (Site::new(), Mock::start(answer).unwrap());
    site.variables.extend([("VEILRAG_LLM_URL", mock.url()), ("VEILRAG_LLM_MODEL", "tiny".into())]);
    site.write("in/clear.txt", "She flies.");
    site.write("in/murky.txt", "There is fog.");
    let ended = site.run(&["ingest", "in", "--embed-url", &mock.url(), "--embed-model", "vowels"]);
    ended.assert_failed(1, "in/murky.txt: ");
    assert_eq!(site.counts(), [1, 1, 1, 0]);
    let answer = site.json(&["query", "Who flies?"]);
    assert_eq!(column(&answer["data"]["entities"], "description"), ["A pilot."]);
    assert!(mock.requests().last().unwrap().body.contains("vowels"));
}

#[test]
fn another_machine_is_refused_before_anything_is_made() {
    let site = Site::new();
    site.write("a.txt", "Rain.");
    let arguments = ["ingest", "a.txt", "--llm-url", "https://llm.invalid", "--llm-model", "m"];
    site.refuses(&arguments, 1, "--allow-host llm.invalid");
    site.refuses(&arguments[..4], 2, "together");
}

#[test]
fn a_server_is_sent_no_identifier_and_its_graph_is_not_scrubbed_away() {
    let (mut site, mock) = (Site::small(), Mock::start(answer).unwrap());
    site.variables.extend([("VEILRAG_LLM_URL", mock.url()), ("VEILRAG_LLM_MODEL", "tiny".into())]);
    site.write("a.txt", "Maria Kowalski likes marmalade.");
    site.ok(&["ingest", "--anonymize", "a.txt"]);
    site.ok(&["query", "Does Kowalski know John Carter?"]);
    let sent: String = mock.requests().into_iter().map(|it| it.body).collect();
    assert!(
        sent.contains("know PERSON_") && !sent.contains("Kowalski") && !sent.contains("Carter")
    );
    site.variables.clear();
    site.run(&["scrub", "--hide", "marmalade"]).assert_failed(1, "tiny drew the graph");
}
