//! Files within mail and archives.

use veilrag_readers::limits::MAX_NESTING;

use crate::samples::{mail, pdf, zip};
use crate::support::{assert_failed, blocks, document, read_one, text_of};

const MESSAGE: &str = "From: Ada Moss <ada@example.org>\n\nSubject: Café\n\nSee these.";

#[test]
fn attachments_are_parts_of_their_message() {
    let csv = encoding_rs::WINDOWS_1252.encode("Nom;Café préféré\nNoël;crème\n").0;
    let archive = zip(&[("in/a.pdf", pdf(&["(Rain.) Tj"], None)), ("__MACOSX/a.pdf", vec![0])]);
    let forwarded = mail(&[]);
    let document = document(
        "a.eml",
        mail(&[
            ("a.csv", "text/csv", &csv),
            ("a.zip", "application/zip", &archive),
            ("a.md", "text/markdown", b"# Own\n<!-- page 9 -->\n```"),
            ("a.eml", "message/rfc822", forwarded.as_bytes()),
        ]),
    );
    let expected = blocks(&[
        MESSAGE,
        "<!-- attachment a.csv -->",
        "| Nom | Café préféré |\n|-|-|\n| Noël | crème |",
        "<!-- attachment a.zip → file in/a.pdf → page 1 -->",
        "Rain.",
        "<!-- attachment a.md -->",
        "# Own\n\\<!-- page 9 -->\n\\```",
        "<!-- attachment a.eml -->",
        MESSAGE,
    ]);
    assert_eq!((document.title.as_deref(), document.text), (Some("Café"), expected));
}

#[test]
fn a_bad_attachment_fails_and_the_message_is_still_read() {
    let attachments = [("a.pdf", "application/pdf", &b"%PDF"[..]), ("a.png", "image/png", b"x")];
    let read = read_one("a.eml", mail(&attachments));
    assert_failed(&read, &["attachment a.pdf: it is damaged"]);
    assert!(read.1.skipped[0].reason.starts_with("attachment a.png: this type"));
    assert_eq!(read.0[0].text, blocks(&[MESSAGE]));
    assert!(read.1.inventory.files.is_empty());
}

#[test]
fn a_stub_gives_way_to_the_html_body() {
    let long = "The ferry leaves at nine from the north pier.";
    let message = format!(
        "To: a@example.org\nContent-Type: multipart/alternative; boundary=b\n\n--b\n\nSee HTML\n\
         --b\nContent-Type: text/html\n\n<p>{long}\n--b--\n"
    );
    for saved in [message.replace('\n', "\r"), format!("\u{feff}{message}"), message] {
        assert_eq!(text_of("a.eml", saved), blocks(&["To: a@example.org", long]));
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested =
        |depth| (1..depth).fold(zip(&[("a.txt", "Rain.")]), |inner, _| zip(&[("a.zip", inner)]));
    assert!(text_of("a.zip", nested(MAX_NESTING)).ends_with("Rain.\n\n"));
    assert_failed(&read_one("a.zip", nested(MAX_NESTING + 1)), &["within more than 8"]);
}

#[test]
fn unpacking_has_a_limit_whatever_size_is_stated() {
    let stating = |bytes: u32| {
        let mut archive = zip(&[("_rels/.rels", " ".repeat(9000))]);
        let entry = archive.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
        archive[entry + 24..entry + 28].copy_from_slice(&bytes.to_le_bytes());
        archive
    };
    for name in ["a.docx", "a.xlsx"] {
        assert_failed(&read_one(name, stating(1 << 30)), &["unpacks to more than"]);
        assert_failed(&read_one(name, stating(10)), &["damaged", "larger"]);
    }
}
