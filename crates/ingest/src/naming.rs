//! Finds what a passage says of a name.

use crate::language::sentences;

/// A longer sentence is a table row or a list, and is cut.
const MAX_SENTENCE_BYTES: usize = 400;

/// The sentences of `text` that hold every one of `names`, as whole words in any letter case.
///
/// Punctuation is passed over, since old LightRAG releases put quotes round each name.
pub fn sentences_naming(text: &str, names: &[&str]) -> Vec<String> {
    let names: Vec<_> = names.iter().map(|name| folded(name)).collect();
    let spans = sentences(text).into_iter().map(|sentence| &text[sentence.span()]);
    let naming = spans.filter(|sentence| {
        let sentence = folded(sentence);
        names.iter().all(|name| name.len() > 1 && sentence.contains(name))
    });
    let cut = naming.map(|sentence| &sentence[..sentence.floor_char_boundary(MAX_SENTENCE_BYTES)]);
    cut.map(|sentence| sentence.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// The words in lower case, each between two spaces. Scripts without spaces go letter by letter,
/// since a name alone may be cut into other words than it is in a sentence.
fn folded(text: &str) -> String {
    let mut folded = String::from(" ");
    for letter in text.chars().flat_map(char::to_lowercase).chain([' ']) {
        let stands_alone = !letter.is_alphanumeric() || letter >= '\u{2e80}';
        if stands_alone && !folded.ends_with(' ') {
            folded.push(' ');
        }
        if letter.is_alphanumeric() {
            folded.push(letter);
            folded.extend(stands_alone.then_some(' '));
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_as_whole_words_in_any_case() {
        let text = "Adam left. Ada's aunt met Ben. Ada sang. 张伟在北京工作。";
        assert_eq!(sentences_naming(text, &["\"ADA\""]), ["Ada's aunt met Ben.", "Ada sang."]);
        assert_eq!(sentences_naming(text, &["Ada", "ben"]), ["Ada's aunt met Ben."]);
        assert_eq!(sentences_naming(text, &["北京"]), ["张伟在北京工作。"]);
        assert_eq!(sentences_naming(text, &["?"]), [""; 0]);
    }
}
