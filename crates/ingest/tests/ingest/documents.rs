use std::fs::File;
use std::path::Path;

use tempfile::TempDir;
use veilrag_ingest::limits::MAX_DOCUMENT_BYTES;
use veilrag_ingest::{Documents, Error, Format, read_documents};

use crate::support::{assert_refused, put};

fn read_one(name: &str, content: impl AsRef<[u8]>) -> Result<Documents, Error> {
    let directory = TempDir::new().unwrap();
    put(&directory, name, content);
    read_documents(&[directory.path().join(name)])
}

#[test]
fn a_folder_is_walked_in_order_and_what_it_skips_is_listed() {
    let directory = TempDir::new().unwrap();
    for name in
        ["b/notes.TXT", "a/notes.txt", "c.Markdown", ".draft.md", ".git/log.txt", "scan.pdf"]
    {
        put(&directory, name, "Rain.");
    }
    put(&directory, "empty.md", "\u{feff} \n");
    put(&directory, "image.txt", b"GIF89a\0\0");
    let Documents { documents, skipped } = read_documents(&[directory.path().into()]).unwrap();

    let inside = |path: &Path| path.strip_prefix(&directory).unwrap().display().to_string();
    let read: Vec<_> = documents.iter().map(|document| inside(document.path.as_ref())).collect();
    assert_eq!(read, ["a/notes.txt", "b/notes.TXT", "c.Markdown"]);
    assert_eq!([documents[1].format, documents[2].format], [Format::Plain, Format::Markdown]);
    let skipped: Vec<_> = skipped.iter().map(|skipped| inside(&skipped.path)).collect();
    assert_eq!(skipped, ["empty.md", "image.txt", "scan.pdf"]);
}

#[test]
fn a_file_has_one_id_however_it_is_spelled() {
    let directory = TempDir::new().unwrap();
    put(&directory, "a/notes.txt", "Rain.");
    put(&directory, "b/notes.txt", "Rain.");
    let paths = ["b/../a/notes.txt", "a", "b"].map(|path| directory.path().join(path));
    let documents = read_documents(&paths).unwrap().documents;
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
    let read = read_documents(&[directory.path().into()]).unwrap();
    assert_eq!((read.documents.len(), read.skipped.len()), (1, 2));
}

#[test]
fn a_named_file_that_cannot_be_used_is_an_error() {
    assert_refused(read_one("scan.pdf", "Rain."), &["scan.pdf", "not supported", ".md"]);
    assert_refused(read_one("empty.txt", "\r\n"), &["empty.txt: the file is empty"]);
    assert_refused(read_one("image.md", b"GIF89a\0\0"), &["image.md: the file is binary"]);
    assert_refused(read_one("rows.jsonl", "{\"text\": \"\"}"), &["no row has any text"]);
    assert_refused(read_documents(&["no/such/file.txt".into()]), &["cannot read no/such/file.txt"]);
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("huge.txt");
    File::create(&path).unwrap().set_len(MAX_DOCUMENT_BYTES + 1).unwrap();
    assert_refused(read_documents(&[path]), &["over the limit of 128 MiB"]);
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
        assert_eq!(read_one("saved.txt", bytes).unwrap().documents[0].text, expected);
    }
}

#[test]
fn each_row_is_a_document() {
    let rows = r#"{"id": "w1", "title": "Moor", "text": "Half \udc9a a pair.\r\n<|endoftext|>"}

        {"id": 12, "title": NaN, "text": "Numbered.", "more": [1]}
        {"id": 12.0, "text": "Numbered."}
        {"id": "w3", "text": null}
        {"text": "Nameless."}"#;
    let Documents { documents, skipped } = read_one("rows.ndjson", rows).unwrap();
    let [titled, numbered, nameless] = documents.as_slice() else { panic!("{documents:?}") };
    assert_eq!((&*titled.id, titled.title.as_deref()), ("w1", Some("Moor")));
    assert_eq!(titled.text, "Half \u{fffd} a pair.\n<|endoftext|>");
    assert!(numbered.path.ends_with("rows.ndjson#12") && numbered.title.is_none());
    assert!(nameless.id.starts_with("doc-"));
    assert_eq!(skipped[0].reason, "line 5 has no text");
}

#[test]
fn bad_rows_are_refused_at_their_line() {
    let cases = [
        (r#"{"id": 1, "text": "Snow."}"#, r#"line 2 both have the document id "1""#),
        (r#"{"id": 2, "body": "Snow."}"#, "line 2: missing field `text`"),
        (r#"{"id": 2, "text": "Sn"#, "line 2: the row stops before its closing brace"),
        (r#"{"id": 123456789012345678901, "text": "Snow."}"#, "line 2: a number this long"),
        (r#"{"id": 2, "text": 3}"#, "line 2: `text` has an invalid type: integer"),
        (r#"[2, "Title", "Snow."]"#, "line 2: the row is not a JSON object"),
    ];
    for (second, expected) in cases {
        let rows = format!("{{\"id\": \"1\", \"text\": \"Rain.\"}}\n{second}");
        assert_refused(read_one("rows.jsonl", rows), &[expected]);
    }
}
