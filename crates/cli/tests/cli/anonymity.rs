//! Anonymising, from the command line.

use serde_json::json;

use crate::support::{Site, column, rows};

const LETTER: &str = "Maria Kowalski takes warfarin. Her locker is 447122.\n";

#[test]
fn a_file_is_scrubbed_with_no_vault_and_rows_keep_their_other_fields() {
    let site = Site::new();
    site.write("letter.txt", LETTER);
    let [once, again] = [(); 2].map(|()| site.ok(&["anonymize", "letter.txt"]));
    assert!(
        once.starts_with("PERSON_") && once.ends_with(" takes warfarin. Her locker is 447122.\n")
    );
    assert!(once != again && !site.path("vault").exists());

    let first = r#"{"n":1.50,"title":"Maria Kowalski","text":"We met Maria Kowalski."}"#;
    site.write(
        "rows.jsonl",
        format!("{first}\r\n{{\"text\":\"\"}}\n{{\"text\n{{\"ssn\":78051120}}"),
    );
    let ended = site.run(&["anonymize", "rows.jsonl"]);
    ended.assert_failed(1, "rows.jsonl: line 3");
    let [first, empty, other] = &rows(&ended.out)[..] else { panic!("{ended:?}") };
    assert!(ended.out.starts_with(r#"{"n":1.50,"title":"PERSON_"#), "{ended:?}");
    assert_eq!(first["text"], format!("We met {}.", first["title"].as_str().unwrap()));
    assert_eq!(empty, &json!({ "text": "" }));
    assert!(other["text"].as_str().unwrap().starts_with("ssn: ID_"), "{other}");
}

#[test]
fn a_vault_is_anonymised_swept_scrubbed_and_read_back() {
    let site = Site::small();
    site.write("in/Maria Kowalski.txt", LETTER);
    site.refuses(&["ingest", "in", "--pattern", "("], 1, "is not valid");
    site.run(&["scrub", "--hide", "x"]).assert_failed(1, "not anonymised");
    let preview = site.ok(&["ingest", "in", "--anonymize", "--dry-run"]);
    site.ok(&["ingest", "in", "--anonymize"]);
    let context = site.ok(&["query", "What does Maria take?"]);
    assert!(
        preview.lines().nth(1).is_some_and(|line| context.contains(line)),
        "{preview}{context}"
    );
    assert!(!context.contains("Kowalski") && !preview.contains("Kowalski"));

    assert_eq!(column(&site.json(&["misses"]), "text"), ["447122"]);
    assert!(site.ok(&["scrub", "--misses"]).contains("1 document again"));
    let context = site.ok(&["query", "What does Maria take?"]);
    assert!(!context.contains("447122"));
    assert!(site.ok(&["reveal", &context]).contains(LETTER.trim_end()));
}

#[test]
fn a_tables_header_gives_its_cells_away() {
    let site = Site::new();
    site.write("in/a.csv", "Surname;MRN\nhope;48213\n");
    site.write("in/b.html", "<table><tr><th>Name<th>zip<tr><td>hope long<td>48213</table>");
    let text = site.ok(&["anonymize", "in"]);
    assert!(text.contains("MRN") && !text.contains("hope") && !text.contains("48213|"), "{text}");
}
