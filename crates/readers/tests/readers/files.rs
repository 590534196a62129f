//! Folders, text files and rows: what is read, what is skipped and what fails.

use std::fs::File;
use std::path::Path;

use tempfile::TempDir;
use veilrag_ingest::Format;
use veilrag_readers::limits::{GROUP_BYTES, MAX_DOCUMENT_BYTES};
use veilrag_readers::{Outcome, ReadOptions, Reading, read_documents};

use crate::support::{assert_failed, put, read, read_one, text_of};

#[test]
fn a_folder_is_walked_in_order_and_what_it_skips_is_listed() {
    let directory = TempDir::new().unwrap();
    for name in [
        "b/notes.TXT",
        "a/notes.txt",
        "c.Markdown",
        ".draft.md",
        ".git/log.txt",
        "photo.png",
        "~$lock.docx",
    ] {
        put(&directory, name, "Rain.");
    }
    put(&directory, "empty.md", "\u{feff} \n");
    put(&directory, "image.txt", b"GIF89a\0\0");
    let (documents, Outcome { skipped, failed, .. }) = read(&[directory.path().into()]);

    let inside = |path: &Path| path.strip_prefix(&directory).unwrap().display().to_string();
    let read: Vec<_> = documents.iter().map(|document| inside(document.path.as_ref())).collect();
    assert_eq!(read, ["a/notes.txt", "b/notes.TXT", "c.Markdown"]);
    assert_eq!([documents[1].format, documents[2].format], [Format::Plain, Format::Markdown]);
    let skipped: Vec<_> = skipped.iter().map(|skipped| inside(&skipped.path)).collect();
    assert_eq!(skipped, ["empty.md", "photo.png"]);
    assert_eq!(Vec::from_iter(failed.iter().map(|failed| inside(&failed.path))), ["image.txt"]);
}

#[test]
fn a_file_has_one_id_however_it_is_spelled() {
    let directory = TempDir::new().unwrap();
    put(&directory, "a/notes.txt", "Rain.");
    put(&directory, "b/notes.txt", "Rain.");
    let paths = ["b/../a/notes.txt", "a", "b"].map(|path| directory.path().join(path));
    let documents = read(&paths).0;
    assert_eq!(documents.len(), 2);
    assert!(documents[0].path.ends_with("b/../a/notes.txt"));
    let digits = documents[0].id.strip_prefix("doc-").unwrap();
    assert!(digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
}

#[cfg(unix)]
#[test]
fn broken_and_circular_links_are_skipped() {
    let directory = TempDir::new().unwrap();
    put(&directory, "notes.txt", "Rain.");
    std::os::unix::fs::symlink("absent.txt", directory.path().join("broken.txt")).unwrap();
    std::os::unix::fs::symlink(".", directory.path().join("circle")).unwrap();
    let (documents, outcome) = read(&[directory.path().into()]);
    assert_eq!((documents.len(), outcome.skipped.len(), outcome.failed.len()), (1, 2, 0));
}

#[test]
fn a_named_file_that_cannot_be_used_fails() {
    assert_failed(&read_one("old.doc", "Rain."), &["old.doc", "not supported", ".docx"]);
    assert_failed(&read_one("empty.txt", "\r\n"), &["empty.txt: the file is empty"]);
    assert_failed(&read_one("image.md", b"GIF89a\0\0"), &["image.md: the file is binary"]);
    assert_failed(&read_one("rows.jsonl", "{\"text\": \"\"}"), &["empty of text"]);
    assert_failed(&read(&["no/such/file.txt".into()]), &["no/such/file.txt: cannot read"]);
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("huge.txt");
    File::create(&path).unwrap().set_len(MAX_DOCUMENT_BYTES + 1).unwrap();
    assert_failed(&read(&[path]), &["over the limit of 128 MiB"]);
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let french = "Le café de Noël ouvre à côté de l’église.\nIl ferme très tôt en été.\n";
    let japanese = "今日は病院で検査を受けました。結果は来週わかります。\n";
    let utf16 = format!("\u{feff}{french}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases = [
        (french, french.replace('\n', "\r\n").into_bytes()),
        (french, format!("\u{feff}{french}").into_bytes()),
        (french, utf16),
        (french, format!("\x1b[32m{french}\x1b[0m\0").replace(' ', "\u{a0}").into_bytes()),
        (french, encoding_rs::WINDOWS_1252.encode(french).0.into_owned()),
        (japanese, encoding_rs::SHIFT_JIS.encode(japanese).0.into_owned()),
    ];
    for (expected, bytes) in cases {
        assert_eq!(text_of("saved.txt", bytes), expected);
    }
}

#[test]
fn each_row_is_a_document() {
    let rows = r#"{"id": "w1", "title": "Moor", "text": "Half \udc9a a pair.\r\n<|endoftext|>"}

        {"id": 12, "title": NaN, "text": "Numbered.", "more": [1]}
        {"id": 12.0, "text": "Numbered."}
        {"id": "w3", "text": null}
        {"text": "Nameless."}"#;
    let (documents, Outcome { skipped, .. }) = read_one("rows.ndjson", rows);
    let [titled, numbered, nameless] = documents.as_slice() else { panic!("{documents:?}") };
    assert_eq!((&*titled.id, titled.title.as_deref()), ("w1", Some("Moor")));
    assert_eq!(titled.text, "Half \u{fffd} a pair.\n<|endoftext|>");
    assert!(numbered.path.ends_with("rows.ndjson#12") && numbered.title.is_none());
    assert!(nameless.id.starts_with("doc-"));
    assert_eq!(skipped[0].reason, "line 5 has no text");
}

#[test]
fn rows_are_read_in_any_encoding_and_with_any_line_end() {
    let rows =
        "{\"id\": 1, \"text\": \"Le café de Noël ouvre tôt.\"}\n{\"id\": 2, \"text\": \"Été\"}\n";
    let utf16 = format!("\u{feff}{rows}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let latin = encoding_rs::WINDOWS_1252.encode(rows).0.into_owned();
    for bytes in [utf16, latin, rows.replace('\n', "\r").into_bytes()] {
        let texts = Vec::from_iter(read_one("a.jsonl", bytes).0.into_iter().map(|it| it.text));
        assert_eq!(texts, ["Le café de Noël ouvre tôt.", "Été"]);
    }
}

#[test]
fn a_bad_row_fails_at_its_line_and_the_others_are_read() {
    let cases = [
        (r#"{"id": 1, "text": "Snow."}"#, r#"line 2 both have the document id "1""#),
        (r#"{"id": 2, "text": "Sn"#, "line 2: the row stops before its closing brace"),
        (r#"{"id": 123456789012345678901, "text": "Snow."}"#, "line 2: a number this long"),
        (r#"{"id": [2], "text": "Snow."}"#, "line 2: `id` has an invalid type"),
    ];
    for (second, expected) in cases {
        let rows =
            format!("{{\"id\": \"1\", \"text\": \"Rain.\"}}\r\n{second}\r\n{{\"text\": \"Sun.\"}}");
        let read = read_one("rows.jsonl", rows);
        assert_failed(&read, &[expected]);
        assert_eq!(Vec::from_iter(read.0.iter().map(|it| &*it.text)), ["Rain.", "Sun."]);
        assert!(read.1.inventory.files.is_empty());
    }
}

#[test]
fn much_text_comes_in_bounded_groups_and_in_order() {
    let directory = TempDir::new().unwrap();
    let text = "Rain fell. ".repeat(10_000);
    let row = |id| format!("{{\"id\": \"{id:03}\", \"text\": \"{text}\"}}\n");
    put(&directory, "a.jsonl", (0..100).map(row).collect::<String>());
    (0..100).for_each(|number| put(&directory, &format!("b{number:03}.txt"), &text));
    let groups: Vec<_> = Reading::new(&[directory.path().into()], ReadOptions::default()).collect();
    let most = GROUP_BYTES / text.len() + 1 + rayon::current_num_threads();
    assert!(groups.len() > 2 && groups.iter().all(|group| group.len() <= most));
    let paths: Vec<_> = groups.iter().flatten().map(|document| &document.path).collect();
    assert!(paths.len() == 200 && paths.is_sorted());
}

#[test]
fn a_program_that_is_not_ready_to_be_the_parser_is_never_run() {
    let directory = TempDir::new().unwrap();
    put(&directory, "page.html", "<p>Rain.");
    let read = read_documents(&[directory.path().into()], ReadOptions::default());
    assert_failed(&read, &["page.html", "call `serve_if_parser`"]);
}
