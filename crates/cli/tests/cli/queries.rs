//! Questions about the samples, one at a time and in batches.

use serde_json::json;

use crate::support::{SAMPLES, Site, column, rows};

#[test]
fn questions_that_span_documents_find_each_step() {
    let site = Site::new();
    assert!(site.ok(&["ingest", SAMPLES]).starts_with("Documents: 8 added"));
    for (question, facts) in [
        (
            "Which nurse checks Edda Lindqvarn's warfarin?",
            ["attends the Anticoagulation Service", "Pim Halloway runs the Anticoagulation"],
        ),
        (
            "Who tests the backup generator, and what is he allergic to?",
            ["hired Oswin Brack", "allergic to penicillin"],
        ),
        (
            "Why was Juno Maddern's influenza vaccine put off?",
            ["batch FV-2291 was discarded", "a storm cut the power"],
        ),
    ] {
        let answer = site.json(&["query", question, "--chunk-top-k", "5"]);
        let passages = column(&answer["data"]["chunks"], "content");
        assert_eq!(passages.len(), 5);
        for fact in facts {
            assert!(passages.iter().any(|text| text.contains(fact)), "{question} misses {fact}");
        }
    }
    let context = site.ok(&["query", "Who has asthma?"]);
    assert!(context.contains("Juno Maddern is a pupil"));
    assert!(context.contains("patients.jsonl#patient-0733"));
    let stored = site.files("vault").into_values().flatten().collect::<Vec<_>>();
    assert!(!stored.windows(7).any(|bytes| bytes == b"Maddern"));
}

#[test]
fn each_mode_uses_its_own_searches() {
    let site = Site::clinic();
    for mode in ["naive", "local", "global", "hybrid", "mix"] {
        let answer = site.json(&["query", "When does the Grey Petrel ferry sail?", "--mode", mode]);
        assert_eq!(answer["status"], "success");
        assert_eq!(answer["metadata"]["query_mode"], mode);
        let entities = column(&answer["data"]["entities"], "entity_name");
        assert_eq!(entities.contains(&"Grey Petrel"), mode != "naive", "{mode}");
        assert!(column(&answer["data"]["chunks"], "content").concat().contains("9:15"), "{mode}");
    }
    let one = site.json(&["query", "Grey Petrel", "--mode", "local", "--top-k", "1"]);
    assert_eq!(column(&one["data"]["entities"], "entity_name"), ["Grey Petrel"]);
}

#[test]
fn no_results_is_not_an_error() {
    let site = Site::small();
    assert!(site.ok(&["query", "Anything?"]).contains("[no-context]"));
    assert_eq!(site.json(&["query", "Anything?"])["metadata"]["failure_reason"], "no_results");
}

#[test]
fn a_batch_prints_a_line_for_each_row() {
    let site = Site::clinic();
    site.write(
        "questions.jsonl",
        "\u{feff}{\"id\": \"a\", \"query\": \"Who has asthma?\"}\r\n\r\n\
         {\"query\": \"Who is allergic to penicillin?\"}",
    );
    let batch = ["query", "--batch", "questions.jsonl", "--mode", "naive", "--chunk-top-k", "1"];
    let lines = rows(&site.ok(&batch));
    let found = lines.iter().map(|line| json!([line["id"], line["mode"], line["documents"]]));
    assert_eq!(
        Vec::from_iter(found),
        [json!(["a", "naive", ["patient-0733"]]), json!([3, "naive", ["patient-0587"]])]
    );
    assert!(lines.iter().all(|line| line["ms"].is_f64() && line["chunks"][0].is_string()));
}
