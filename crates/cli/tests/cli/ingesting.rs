//! Text in: what a second run does, and what a dry run shows.

use serde_json::json;

use crate::support::{Site, column};

#[test]
fn a_second_run_does_only_what_changed() {
    let site = Site::small();
    site.write("notes/north/log.txt", "The north lighthouse is painted red.");
    site.write("notes/south/log.txt", "The south lighthouse is painted green.");
    let ingest = || site.json(&["ingest", "notes"]);
    assert_eq!(ingest(), json!({ "added": 2, "replaced": 0, "unchanged": 0 }));

    let before = site.files("vault");
    assert_eq!(ingest(), json!({ "added": 0, "replaced": 0, "unchanged": 2 }));
    assert_eq!(site.files("vault"), before);

    site.write("notes/south/log.txt", "The south lighthouse is painted yellow.");
    site.write("notes/pier.md", "# Pier\n\nThe pier has no lighthouse.");
    assert_eq!(ingest(), json!({ "added": 1, "replaced": 1, "unchanged": 1 }));
    let context = site.ok(&["query", "What colour is the south lighthouse?"]);
    assert!(context.contains("yellow") && !context.contains("green"), "{context}");
    assert_eq!(
        column(&site.json(&["documents"]), "path"),
        ["notes/north/log.txt", "notes/pier.md", "notes/south/log.txt"]
    );
}

#[test]
fn labels_and_dates_outlast_a_run_that_gives_none() {
    let site = Site::small();
    site.write_rows("visits.jsonl", [json!({ "id": 7, "text": "A sprained wrist." })]);
    site.ok(&["ingest", "visits.jsonl", "--label", "p-1", "--date", "2025-03-04"]);
    site.ok(&["ingest", "visits.jsonl"]);
    assert_eq!(site.ok(&["documents"]), "7  visits.jsonl#7  1 chunk  2025-03-04  [p-1]\n");
}

#[test]
fn a_dry_run_shows_the_text_and_makes_no_vault() {
    let site = Site::new();
    let notepad = "\u{feff}Café open\r\nat 9\u{7}\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    site.write("notes/hours.txt", Vec::from_iter(notepad));
    site.write("notes/photo.png", [0x89, 0, 1, 2]);
    let ended = site.run(&["ingest", "notes", "--dry-run"]);
    assert_eq!(ended.code, Some(0));
    assert_eq!(ended.out, "==> notes/hours.txt <==\nCafé open\nat 9 \n\n");
    assert!(ended.err.starts_with("Skipped notes/photo.png"), "{}", ended.err);
    assert!(!site.path("vault").exists());
}

#[test]
fn what_is_gone_from_a_folder_is_reported_and_erased_only_on_request() {
    let site = Site::small();
    let row = |id: &str| format!("{}\n", json!({ "id": id, "text": "A buoy drifts." }));
    site.write("notes/log.txt", "The lighthouse is red.");
    site.write("notes/rows.jsonl", row("one") + &row("two"));
    site.write("notes-old/log.txt", "The lighthouse was white.");
    site.write("notes/.hidden.txt", "The keeper is shy.");
    site.ok(&["ingest", "notes", "notes-old", "notes/.hidden.txt"]);

    std::fs::remove_file(site.path("notes/log.txt")).unwrap();
    site.write("notes/rows.jsonl", row("one"));
    assert!(site.ok(&["ingest", "./notes"]).contains("still in the vault: 2 documents"));
    assert_eq!(site.counts()[0], 5);
    assert!(site.ok(&["ingest", "notes", "--prune"]).contains("Documents removed (2)"));
    let paths = ["notes-old/log.txt", "notes/.hidden.txt", "notes/rows.jsonl#one"];
    assert_eq!(column(&site.json(&["documents"]), "path"), paths);
}
