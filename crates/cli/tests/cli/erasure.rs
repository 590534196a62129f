//! `erase`, its receipts, and the notes that go with their sources.

use serde_json::json;

use crate::support::{Site, column};

#[test]
fn a_document_takes_its_notes_and_its_facts_with_it() {
    let site = Site::clinic();
    site.ok(&["note", "call", "Edda fell on the slipway.", "--source", "patient-0412"]);
    site.ok(&["note", "plan", "Salt the slipway.", "--source", "call"]);
    assert!(site.ok(&["query", "Who fell on the slipway?"]).contains("Edda fell"));

    let receipt = site.json(&["erase", "patient-0412"]);
    assert_eq!(receipt["documents"], json!(["patient-0412"]));
    assert_eq!(receipt["notes"], json!(["call", "plan"]));
    assert_eq!(receipt["shredded"], false);
    let names = |part: &str| receipt[part]["entities"].as_array().unwrap();
    assert!(names("removed").contains(&json!("Edda Lindqvarn")));
    assert!(names("rewritten").contains(&json!("Warfarin")));

    let left = json!(site.exported()).to_string().to_lowercase();
    assert!(left.contains("warfarin"));
    for fact in ["edda", "lighthouse", "fibrillation", "slipway"] {
        assert!(!left.contains(fact), "{fact} is left");
    }
}

#[test]
fn a_receipt_names_the_backups_that_hold_what_was_erased() {
    let site = Site::small();
    site.write_rows("a.jsonl", [1, 2].map(|id| json!({ "id": id, "text": "A sprained wrist." })));
    site.write_rows("b.jsonl", [json!({ "id": 3, "text": "A mild cough." })]);
    site.ok(&["ingest", "a.jsonl", "--label", "p-1"]);
    site.ok(&["ingest", "b.jsonl", "--label", "p-2"]);
    site.ok(&["backup", "monday.backup"]);

    let kept_by_operator = site.files("vault/store");
    let receipt = site.ok(&["erase", "--label", "p-1", "--shred"]);
    for part in ["Documents removed (2):\n  1\n  2\n", "monday.backup", "\nShredded"] {
        assert!(receipt.contains(part), "{receipt}");
    }
    assert!(kept_by_operator.keys().all(|file| !file.exists()));
    assert_eq!(column(&site.json(&["documents"]), "id"), ["3"]);

    site.ok(&["backup", "tuesday.backup"]);
    let receipt = site.json(&["erase", "--shred"]);
    let outdated = column(&receipt["outdated_backups"], "path");
    assert!(matches!(outdated[..], [path] if path.ends_with("monday.backup")), "{outdated:?}");
}

#[test]
fn what_names_nothing_or_the_wrong_thing_is_refused() {
    let site = Site::clinic();
    site.refuses(&["erase"], 2, "DOCUMENT_ID");
    site.refuses(&["erase", "patient-0412", "patient-9"], 1, "`documents` lists the ids");
    site.refuses(&["erase", "--label", "p-9"], 1, "no document with the label");
    site.refuses(&["note", "n", "Text.", "--source", "patient-9"], 1, "patient-9");
    site.refuses(&["note", "n", " ", "--source", "patient-0412"], 1, "blank");
    site.refuses(&["note", "patient-0587", "Text.", "--source", "patient-0412"], 1, "of its own");

    site.ok(&["note", "n", "First.", "--source", "patient-0412"]);
    site.refuses(&["note", "n", "Second.", "--source", "n"], 1, "other than itself");
    assert_eq!(site.json(&["note", "n", "Second.", "--source", "patient-0412"])["replaced"], 1);
}
