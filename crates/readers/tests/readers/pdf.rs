use crate::samples::pdf;
use crate::support::{PASSWORD, assert_failed, blocks, read_one, text_of};

#[test]
fn glyphs_become_words_lines_and_paragraphs_even_on_a_turned_page() {
    let lines = "[(A w) 40 (ell-known) -300 (mill is well-)] TJ 0 -12 Td (known for dic-) Tj \
                 0 -12 Td (tation by) Tj 0 -12 Td (Ada.) Tj 0 -24 Td (# 2 is next.) Tj";
    let turned = format!("0 1 -1 0 100 100 Tm {lines}");
    let page = "A well-known mill is well-known for dictation by\nAda.\n\n\\# 2 is next.";
    let expected = blocks(&["<!-- page 1 -->", page, "<!-- page 2 -->", page]);
    assert_eq!(text_of("a.pdf", pdf(&[lines, &turned], None)), expected);
}

#[test]
fn every_way_of_showing_text_is_read_even_in_a_padded_file() {
    let page = "/P Do /Absent cs 12 TL (One) Tj (Two) ' 0 0 (Three) \" /J 10 Tf <75c59662> '";
    let padded = [pdf(&[page], None), vec![0; 4000]].concat();
    assert_eq!(text_of("a.pdf", padded), blocks(&["<!-- page 1 -->", "One\nTwo\nThree\n病院"]));
}

#[test]
fn pages_without_text_are_named() {
    assert_failed(&read_one("a.pdf", pdf(&["", ""], None)), &["scanned", "OCR"]);
    let (documents, outcome) = read_one("a.pdf", pdf(&["", "(Rain.) Tj", "", ""], None));
    assert_eq!(documents[0].text, blocks(&["<!-- page 2 -->", "Rain."]));
    assert!(outcome.skipped[0].reason.starts_with("pages 1, 3-4 of 4: there is no text layer"));
    assert_eq!(outcome.failed, []);
}

#[test]
fn a_page_that_breaks_the_parser_fails_alone() {
    let read = read_one("a.pdf", pdf(&["/Absent 9 Tf (Snow.) Tj", "(Rain.) Tj"], None));
    assert_failed(&read, &["page 1: the parser failed"]);
    assert_eq!(read.0[0].text, blocks(&["<!-- page 2 -->", "Rain."]));
}

#[test]
fn each_password_is_tried_and_an_empty_one_needs_none() {
    let locked = |password| pdf(&["(Rain.) Tj"], Some(password));
    for password in ["", "plain", PASSWORD] {
        assert_eq!(text_of("a.pdf", locked(password)), blocks(&["<!-- page 1 -->", "Rain."]));
    }
    assert_failed(&read_one("a.pdf", locked("other")), &["no password that was given opens it"]);
}
