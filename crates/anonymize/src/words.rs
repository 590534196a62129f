//! Runs of letters and digits, and phrases made of them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// The longest phrase that is looked up.
const MAX_PHRASE_WORDS: usize = 12;

#[derive(Clone)]
pub(crate) struct Word {
    pub(crate) span: Range<usize>,
    /// In lower case, and in one Unicode form.
    pub(crate) folded: String,
    pub(crate) is_capitalised: bool,
}

/// In scripts that leave no space around a name, each character counts as a word.
pub(crate) fn words(text: &str) -> Vec<Word> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}";
        Regex::new(&format!(r"[{unspaced}]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}\u{{ad}}--{unspaced}]+"))
            .expect("it is valid")
    });
    let word = |found: regex::Match<'_>| Word {
        span: found.range(),
        folded: found
            .as_str()
            .nfkc()
            .filter(|&it| it != '\u{ad}')
            .collect::<String>()
            .to_lowercase(),
        is_capitalised: found.as_str().starts_with(char::is_uppercase),
    };
    WORD.find_iter(text).map(word).collect()
}

/// From left to right, the longest phrases for which `look_up` has something.
pub(crate) fn phrases<T>(
    words: &[Word],
    mut look_up: impl FnMut(&[Word]) -> Option<T>,
) -> Vec<(Range<usize>, T)> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start < words.len() {
        let ends = (start + 1..=words.len().min(start + MAX_PHRASE_WORDS)).rev();
        let longest = ends.into_iter().find_map(|end| Some((end, look_up(&words[start..end])?)));
        let end = longest.as_ref().map_or(start + 1, |(end, _)| *end);
        found.extend(longest.map(|(_, value)| (span_of(&words[start..end]), value)));
        start = end;
    }
    found
}

pub(crate) fn span_of(words: &[Word]) -> Range<usize> {
    words[0].span.start..words[words.len() - 1].span.end
}

/// The words that lie in `span`, in whole or in part.
pub(crate) fn within(words: &[Word], span: &Range<usize>) -> Range<usize> {
    let start = words.partition_point(|word| word.span.end <= span.start);
    start..words.partition_point(|word| word.span.start < span.end).max(start)
}

pub(crate) fn is_short_enough(phrase: &[Word]) -> bool {
    (1..=MAX_PHRASE_WORDS).contains(&phrase.len())
}

impl Word {
    pub(crate) fn has_digit(&self) -> bool {
        self.folded.contains(|letter: char| letter.is_ascii_digit())
    }

    pub(crate) fn is_among(&self, list: &str) -> bool {
        list.split_whitespace().any(|listed| listed == self.folded)
    }
}
