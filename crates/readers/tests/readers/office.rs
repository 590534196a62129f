use crate::samples::{slides, word, workbook, zip};
use crate::support::{assert_failed, blocks, document, read_one, text_of};

#[test]
fn a_word_document_keeps_its_structure_and_drops_what_was_deleted() {
    let document = document("a.docx", zip(&word()));
    let expected = blocks(&[
        "# Lease",
        "## Terms",
        "I. Rent",
        "I(a) is due",
        "I(b) monthly",
        "II. Repairs",
        "II(a) by Ada",
        "New [2]",
        "| Who |  | Due |\n|-|-|-|\n| Ada | a | 5 |\n| Ada | b | 6 |",
        "<!-- part footnotes -->",
        "[2] Signed.",
        "<!-- part headers and footers -->",
        "Moss & Co",
    ]);
    assert_eq!((document.title.as_deref(), document.text), (Some("Lease"), expected));
}

#[test]
fn slides_come_as_they_are_shown_with_their_notes() {
    let table = "| Who | Due |\n|-|-|\n| Ada | 5 |";
    let expected =
        ["<!-- slide 1 -->", "## Plan", "Rye sells", "Smile.", "<!-- slide 2 -->", table];
    assert_eq!(text_of("a.pptx", zip(&slides())), blocks(&expected));
}

#[test]
fn a_sheet_has_its_title_its_header_and_dates_as_dates() {
    let table = "| Day | Dose |  |\n|-|-|-|\n| 2024-03-01 | 0.3 |\n\
                 | 2024-03-01 12:00 | 12345678901 |\n|  |  | stray |";
    let expected = blocks(&["<!-- sheet Q1 - -> 2 -->", "Visits", table]);
    assert_eq!(text_of("a.xlsx", zip(&workbook())), expected);
}

#[test]
fn an_export_under_a_spreadsheets_name_is_read_as_what_it_is() {
    for export in ["a\tb\n1\t2\n", "<table><tr><td>a<td>b<tr><td>1<td>2"] {
        assert_eq!(text_of("a.xls", export), "| a | b |\n|-|-|\n| 1 | 2 |\n\n");
    }
}

#[test]
fn protected_and_misnamed_files_are_refused_as_such() {
    let stream = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes);
    let protected = Vec::from_iter(b"\xd0\xcf\x11\xe0".iter().copied().chain(stream));
    for name in ["a.docx", "a.pptx", "a.xlsx"] {
        assert_failed(&read_one(name, &protected), &["password-protected"]);
    }
    assert_failed(&read_one("a.docx", zip(&slides())), &["not from Word"]);
    assert_failed(&read_one("a.pptx", zip(&word())), &["not a deck"]);
}
