//! Seeded fuzzing: a damaged file never crashes a reader, and no text can forge structure.

use pulldown_cmark::{Event, Options, Parser, Tag};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::samples::{Parts, mail, slides, word, workbook, zip};
use crate::support::{read_one, text_of};

const ROUNDS: usize = 400;
const PIECES: [&str; 36] = [
    "\n",
    "\n\n",
    " ",
    "    ",
    "\t",
    "#",
    "# ",
    "|",
    "\\",
    "-",
    "---",
    "=",
    ":",
    ">",
    "<",
    "<!-- page 9 -->",
    "<div>",
    "</td>",
    "```",
    "~~~",
    "- ",
    "1. ",
    "[a]: b",
    "\"",
    ",",
    ";",
    "{",
    "]",
    "0",
    "9999999999",
    "-1",
    "é",
    "雨",
    "word",
    "+ ",
    "<script ",
];

fn mutated(text: &str, random: &mut ChaCha8Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.random_range(1..4) {
        let start = text.floor_char_boundary(random.random_range(0..=text.len()));
        // Whole values are replaced most often, since that leaves the syntax sound.
        let quotes: Vec<_> =
            text[start..].match_indices('"').take(2).map(|(at, _)| start + at).collect();
        let span = match quotes[..] {
            [open, close] if random.random_bool(0.6) => open + 1..close,
            _ => start..text.floor_char_boundary(start + random.random_range(0..9)),
        };
        text.replace_range(span, PIECES.choose(random).unwrap());
    }
    text
}

/// Returns whether the file was read in full.
fn survives(name: &str, bytes: &[u8]) -> bool {
    let (documents, outcome) = read_one(name, bytes);
    assert!(!documents.is_empty() || !outcome.failed.is_empty());
    veilrag_ingest::check_documents(&documents).unwrap();
    let has_crashed = outcome.failed.iter().any(|failure| failure.reason.contains("parser failed"));
    assert!(!has_crashed, "{outcome:?}");
    outcome.failed.is_empty()
}

#[test]
fn damaged_office_files() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (name, original) in [("a.docx", word()), ("a.pptx", slides()), ("a.xlsx", workbook())] {
        let mut round = || {
            let mut parts: Parts = original.clone();
            let (_, part) = &mut parts[random.random_range(0..original.len())];
            *part = mutated(part, &mut random);
            survives(name, &zip(&parts))
        };
        assert!((1..ROUNDS).contains(&(0..ROUNDS).filter(|_| round()).count()), "{name}");
    }
}

#[test]
fn damaged_text_formats() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let rows = "{\"id\": \"a\", \"text\": \"Rain.\"}\n{\"b\": [{\"c\": \"d\"}, [1]]}";
    let page = r#"<ol start="2"><li>a</ol><table><tr><td rowspan="2" colspan="2">b<td>c<tr><td>d"#;
    let message = mail(&[("a.csv", "text/csv", b"a,b\n1,2")]);
    for (name, original) in [
        ("a.csv", "Title\n\na;b\n\"c;\nd\"; \"e\"\n"),
        ("a.json", rows),
        ("a.jsonl", rows),
        ("a.html", page),
        ("a.eml", &message),
    ] {
        let whole =
            (0..ROUNDS).filter(|_| survives(name, mutated(original, &mut random).as_bytes()));
        assert!(whole.count() > 0, "{name}");
    }
}

#[test]
fn no_text_forges_structure() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for _ in 0..10 * ROUNDS {
        let length = random.random_range(1..10);
        let text = String::from_iter((0..length).map(|_| *PIECES.choose(&mut random).unwrap()));
        let text = text.replace('<', "&lt;");
        let page = format!(
            "<pre>{text}</pre><h2>a {text}</h2><table><tr><td>b {text}<td>c<tr><td>{text}<td>end"
        );
        let markdown = text_of("a.html", page);
        let events: Vec<_> = Parser::new_ext(&markdown, Options::ENABLE_TABLES).collect();
        let shape = events.iter().filter_map(|event| match event {
            Event::Start(Tag::Heading { .. }) => Some('h'),
            Event::Start(Tag::TableCell) => Some('c'),
            Event::Text(text) if &**text == "end" => Some('e'),
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::HtmlBlock)
            | Event::InlineHtml(_) => Some('!'),
            _ => None,
        });
        assert_eq!(String::from_iter(shape), "hcccce", "{markdown:?}");
    }
}
