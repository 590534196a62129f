//! What a chunk keeps of where it came from: its page or sheet, and its table's header.

use veilrag_graph::Corpus;
use veilrag_ingest::Format;

use crate::extraction::{document, extracted};

fn cut(title: Option<&str>, markdown: &str, tokens: usize) -> Corpus {
    extracted(&[document("d", title, markdown, Format::Markdown)], tokens)
}

fn chunks(corpus: &Corpus) -> Vec<(&str, &str)> {
    corpus.chunks.iter().map(|chunk| (&*chunk.headings, &*chunk.text)).collect()
}

#[test]
fn a_place_ends_the_headings_and_is_neither_text_nor_title_nor_entity() {
    let corpus = cut(
        None,
        "<!-- slide 1 -->\n\n# Rye\n\nAda Moss bakes.\n\n<!-- sheet Hidden Costs -->\n\nShe left.\n\n\
         <!-- file a.pdf → page 7 -->\n\nRain.\n\n<!-- page layout is odd -->\n",
        128,
    );
    let expected = [
        ("Rye → slide 1", "Ada Moss bakes."),
        ("sheet Hidden Costs", "She left."),
        ("file a.pdf → page 7", "Rain.\n\n<!-- page layout is odd -->"),
    ];
    assert_eq!(chunks(&corpus), expected);
    let names: Vec<_> = corpus.entities.iter().map(|entity| entity.name.to_lowercase()).collect();
    assert!(names.iter().any(|name| name == "ada moss"), "{names:?}");
    let is_place = |name: &String| ["slide", "hidden", "page"].iter().any(|it| name.contains(it));
    assert!(!names.iter().any(is_place), "{names:?}");
}

#[test]
fn a_long_title_gives_way_to_the_page() {
    let corpus = cut(Some(&"Very long title ".repeat(5)), "<!-- page 12 -->\n\nRain.", 32);
    let headings = &corpus.chunks[0].headings;
    assert!(headings.starts_with("Very") && headings.ends_with(" → page 12"), "{headings}");
}

#[test]
fn every_chunk_of_a_long_table_has_its_header_and_whole_rows() {
    let header = "| Name | Dose |\n|-|-|\n";
    let rows: Vec<_> = (0..900).map(|row| format!("| Dr. Moss. No {row} | 5 mg |")).collect();
    let corpus = cut(None, &format!("Before.\n\n{header}{}\n\nAfter.", rows.join("\n")), 64);
    let chunks = chunks(&corpus);
    let [("", "Before."), table @ .., ("", "After.")] = &chunks[..] else { panic!("{chunks:?}") };
    let found = table.iter().flat_map(|(_, text)| text.strip_prefix(header).unwrap().lines());
    assert_eq!(found.collect::<Vec<_>>(), rows);
    assert!(table.len() > 50);
}
