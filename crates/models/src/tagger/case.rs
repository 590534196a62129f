//! Gives capitals back to text that has none, or only those. A tagger leans on them.

use std::borrow::Cow;

/// Where a word, as spelled, comes in a list by frequency.
pub(super) type Rank<'a> = &'a dyn Fn(&str) -> Option<u32>;

/// `text` with the same offsets, and with its caseless lines as they would usually be written.
pub(super) fn restored<'a>(text: &'a str, rank: Rank<'_>) -> Cow<'a, str> {
    if !text.lines().any(is_caseless) {
        return text.into();
    }
    let restore = |line: &'a str| -> Cow<'a, str> {
        if !is_caseless(line) {
            return line.into();
        }
        let is_word = |letter: char| letter.is_alphanumeric();
        let mut is_first = true;
        let pieces = line.split_inclusive(|letter| !is_word(letter)).map(|piece| {
            let word = piece.trim_end_matches(|letter| !is_word(letter));
            let follows_mark =
                line[..piece.as_ptr().addr() - line.as_ptr().addr()].ends_with(['\'', '’']);
            let is_lower = !is_first && (follows_mark && word.len() < 3 || is_ordinary(word, rank));
            is_first = is_first && word.is_empty();
            let spelled = if is_lower { word.to_lowercase() } else { capitalised(word) };
            // A few letters change their length with their case.
            if spelled.len() == word.len() { spelled + &piece[word.len()..] } else { piece.into() }
        });
        pieces.collect::<String>().into()
    };
    text.split_inclusive('\n').map(restore).collect::<String>().into()
}

/// A word that the vocabulary lacks counts as ordinary only if it is a form of one that it has.
pub(super) fn is_ordinary(word: &str, rank: Rank<'_>) -> bool {
    const ENDINGS: [&str; 8] = ["", "s", "es", "ed", "d", "ing", "ly", "ness"];
    let lower = word.to_lowercase();
    if let Some(as_name) = rank(&capitalised(word)) {
        return rank(&lower).is_some_and(|as_word| as_word < as_name);
    }
    let stems = ENDINGS.iter().filter_map(|ending| lower.strip_suffix(ending));
    stems
        .filter(|stem| stem.len() > 3 || stem.len() == lower.len())
        .any(|stem| rank(stem).is_some())
}

/// A capital at the start of a line, or in "I", is no sign that the writer uses them for names.
fn is_caseless(line: &str) -> bool {
    let letters = line.trim_start().chars().skip(1);
    let (upper, lower) = letters.fold((0, 0), |(upper, lower), letter| {
        (upper + usize::from(letter.is_uppercase()), lower + usize::from(letter.is_lowercase()))
    });
    let pronouns = line.split([' ', '\'', '’']).skip(1).filter(|&word| word == "I").count();
    upper == pronouns && lower > 0 || lower == 0 && upper > 5
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).collect::<String>()
        + &letters.as_str().to_lowercase()
}
