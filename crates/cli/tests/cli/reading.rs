//! Files that fail among files that do not, and the parser process.

use serde_json::{Value, json};

use crate::support::{Site, column, rows};

#[test]
fn a_bad_file_stops_nothing_is_listed_and_is_not_pruned() {
    let site = Site::small();
    let row = |id: &str| format!("{}\n", json!({ "id": id, "text": "A buoy drifts." }));
    site.write("in/doses.csv", "name,dose\nAda,5\n");
    site.write("in/gone.txt", "The pier is old.");
    site.write("in/rows.jsonl", row("one") + &row("two"));
    site.ok(&["ingest", "in"]);

    std::fs::remove_file(site.path("in/gone.txt")).unwrap();
    site.write("in/doses.csv", "name,dose\n\"Ada,5\n");
    site.write("in/rows.jsonl", row("one") + "{\"id\": \"two\", \"te");
    site.write("in/cut.docx", "PK");
    site.write("in/page.html", "<p>The ferry leaves at nine.");
    let failed = ["in/cut.docx", "in/doses.csv", "in/rows.jsonl"];

    let preview = site.run(&["ingest", "in", "--dry-run", "--json"]);
    preview.assert_failed(1, "3 files could not be read");
    let [page, one, last] = &rows(&preview.out)[..] else { panic!("{preview:?}") };
    assert_eq!([&page["text"], &one["id"]], ["The ferry leaves at nine.\n\n", "one"]);
    assert_eq!(column(&last["failed"], "path"), failed);

    let ended = site.run(&["ingest", "in", "--prune", "--json"]);
    ended.assert_failed(1, "Failed: in/doses.csv: row 2 opens a quote");
    let report: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!((column(&report["failed"], "path"), &report["added"]), (failed.to_vec(), &json!(1)));
    let kept = ["in/doses.csv", "in/page.html", "in/rows.jsonl#one", "in/rows.jsonl#two"];
    assert_eq!(column(&site.json(&["documents"]), "path"), kept);
}

#[test]
fn an_attachment_is_cited_and_is_erased_with_its_message() {
    let site = Site::small();
    site.write(
        "a.eml",
        "From: a@example.org\nSubject: Doses\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n\
         See the list.\n--b\nContent-Disposition: attachment; filename=list.csv\n\n\
         name,drug\nAda Moss,warfarin\n--b--\n",
    );
    site.ok(&["ingest", "a.eml"]);
    let context = site.ok(&["query", "Who takes warfarin?"]);
    assert!(context.contains("Doses → attachment list.csv"), "{context}");
    site.ok(&["erase", column(&site.json(&["documents"]), "id")[0]]);
    assert_eq!(site.counts(), [0; 4]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_parser_past_its_limits_fails_only_its_own_file() {
    let site = Site::new();
    site.write("good.html", "<p>Rain.");
    // A tree of these takes far more memory than their text, and these take quadratic time.
    site.write("wide.html", "<p>a".repeat(2_000_000));
    site.write("deep.html", "<ul>".repeat(1_000_000));
    for (file, limit, message) in [
        ("wide.html", "--parser-memory=64", "wide.html: parsing took more than 64 MiB"),
        ("deep.html", "--parser-time=2", "deep.html: parsing took more than 2 s"),
    ] {
        let ended = site.run(&["ingest", "--dry-run", limit, file, "good.html"]);
        ended.assert_failed(1, message);
        assert_eq!(ended.out, "==> good.html <==\nRain.\n\n");
    }
}
