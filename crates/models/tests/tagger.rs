//! The real distilbert-NER.

use std::sync::LazyLock;

use veilrag_models::NameKind::{self, Location, Organization, Person};
use veilrag_models::{LocalTagger, ModelSource, Precision, Tagger};

static TAGGER: LazyLock<LocalTagger> =
    LazyLock::new(|| LocalTagger::load(&ModelSource::Hub, Precision::Int8).unwrap());

const SENTENCE: &str = "Last week Maria Kowalski left Siemens and moved to New York. ";

fn names(text: &str) -> Vec<(String, NameKind)> {
    let tags = TAGGER.tag(text, 0.5).unwrap().into_iter();
    tags.map(|tag| (text[tag.span].to_lowercase(), tag.kind)).collect()
}

#[test]
fn names_are_found_and_typed_in_any_case() {
    let expected = [("maria kowalski", Person), ("siemens", Organization), ("new york", Location)];
    for text in [SENTENCE, &SENTENCE.to_lowercase(), &SENTENCE.to_uppercase()] {
        assert_eq!(names(text), expected.map(|(name, kind)| (name.to_owned(), kind)), "{text}");
    }
}

#[test]
fn no_name_is_lost_or_cut_in_a_long_text() {
    let found = names(&format!("日本語 🙂 {}", SENTENCE.repeat(80)));
    assert_eq!(found.iter().filter(|(name, _)| name == "maria kowalski").count(), 80);
}

#[test]
fn text_with_no_words_has_no_names() {
    for text in ["", " \n", "\u{301}\0", "[SEP]", &"語".repeat(5000), &"9".repeat(9000)] {
        assert_eq!(names(text), []);
    }
}
