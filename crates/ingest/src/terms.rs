//! The words that a chunk is found by. A vault stores their hashes, so these rules are part of its
//! format.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use veilrag_graph::{Oddity, count_tokens};

use crate::language::is_east_asian;

/// With no title, a chunk's first words stand for one, up to this many.
const LEAD_WORDS: usize = 5;
/// A code inside a URL or after a prefix is found if it has no more parts than this.
const RUN_PARTS: usize = 4;
/// Anything longer is data, such as base64.
const MAX_TERM_BYTES: usize = 80;

/// Shows `visit` each term of a chunk, with repeats, and whether it is in the chunk's title.
pub fn chunk_terms(headings: &str, text: &str, mut visit: impl FnMut(&str, bool)) {
    terms(title(headings).unwrap_or_else(|| lead(text)), |term| visit(term, true));
    [headings, text].into_iter().for_each(|part| terms(part, |term| visit(term, false)));
}

/// Each term of a question, and how odd it is: by its digits, or by how many tokens spell it.
pub fn question_terms(question: &str) -> Vec<(String, Oddity)> {
    let tokens = |it: &str| count_tokens(&format!(" {it}"));
    let mut all = Vec::new();
    for word in question.split_whitespace() {
        let parts = word.split(|it: char| !it.is_alphabetic() || is_east_asian(it));
        let parts = parts.filter(|part| part.len() <= MAX_TERM_BYTES);
        let spelling = parts.map(|part| tokens(part).min(tokens(&part.to_lowercase()))).max();
        terms(word, |term| {
            let oddity = match spelling {
                _ if term.chars().count() <= 2 => Oddity::Plain,
                _ if term.contains(|it: char| it.is_ascii_digit()) => Oddity::Strange,
                Some(3..) => Oddity::Strange,
                Some(2) => Oddity::Uncommon,
                _ => Oddity::Plain,
            };
            all.push((term.to_owned(), oddity));
        });
    }
    all
}

/// The outermost heading, unless it is a place. Other documents say "Mercury", and not
/// "Mercury (planet)".
fn title(headings: &str) -> Option<&str> {
    let title = headings.split(" → ").next()?.split(" (").next()?;
    let number = ["page ", "slide "].iter().find_map(|place| title.strip_prefix(place));
    Some(title).filter(|it| !it.is_empty() && number.is_none_or(|it| it.parse::<u32>().is_err()))
}

/// The capitalised words that open `text`, which are most often its subject.
fn lead(text: &str) -> &str {
    let clause =
        text.trim_start().split(['(', ',', ':', '\n', '、', '，', '。']).next().unwrap_or_default();
    let is_name = |word: &&str| {
        !word.starts_with(char::is_lowercase)
            || word.len() <= 4 && !["is", "was"].contains(&word.trim())
    };
    let words = clause.split_inclusive(' ').take_while(is_name).take(LEAD_WORDS);
    &clause[..words.map(str::len).sum()]
}

/// Terms have no case, accents or common endings. East Asian text gives each pair of characters.
/// A code gives its parts, each short run of them and its whole, so its punctuation does not matter.
fn terms(text: &str, mut visit: impl FnMut(&str)) {
    let plain = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        let bare = text.nfkd().filter(|&it| !is_combining_mark(it) || !is_accent(it)).nfc();
        bare.collect::<String>().to_uppercase().to_lowercase()
    };
    let (mut joined, mut starts) = (String::new(), Vec::new());
    for token in plain.split(|it: char| it.is_whitespace() || is_east_asian(it)) {
        let is_letter = |it: char| it.is_alphanumeric() || is_combining_mark(it);
        let parts =
            token.split(|it| !is_letter(it)).filter(|it| (1..=MAX_TERM_BYTES).contains(&it.len()));
        let is_code = token.contains(|it: char| it.is_ascii_digit() || it == '@' || it == '_');
        joined.clear();
        starts.clear();
        for part in parts {
            if !is_function_word(part) {
                visit(stem(part));
            }
            if is_code {
                let start = joined.len();
                joined.push_str(part);
                starts.iter().rev().take(RUN_PARTS - 1).for_each(|&at| visit(&joined[at..]));
                starts.push(start);
            }
        }
        if starts.len() > RUN_PARTS {
            visit(&joined);
        }
    }
    for run in plain.split(|it| !is_east_asian(it)).filter(|run| !run.is_empty()) {
        let starts = Vec::from_iter(run.char_indices().map(|(at, _)| at).chain([run.len()]));
        starts.windows(starts.len().min(3)).for_each(|it| visit(&run[it[0]..it[it.len() - 1]]));
    }
}

/// Rarity discounts common words anyway. These would only take room, or are rare in documents and
/// common in questions.
fn is_function_word(word: &str) -> bool {
    static WORDS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
        "a an the of in on at to for from by with as and or but not no that this these those it its \
         is are was were be been has have had do does did he she his her they their them we our you \
         your my me s t what which who whom whose when where why how than both also about into"
            .split(' ')
            .collect()
    });
    word.len() <= 5 && WORDS.contains(word)
}

/// Other marks, such as the vowels of Devanagari, are part of a word's spelling.
fn is_accent(mark: char) -> bool {
    matches!(mark, '\u{300}'..='\u{36f}')
}

/// Enough that "releases", "released" and "release" are one term.
fn stem(word: &str) -> &str {
    if word.ends_with("ss") || word.contains(|it: char| !it.is_ascii_lowercase()) {
        return word;
    }
    let endings = ["ings", "ing", "ies", "ied", "es", "ed", "s", "e", "y"];
    let stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    stems.into_iter().find(|stem| stem.len() > 3).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(headings: &str, text: &str, in_title: bool) -> String {
        let mut all = Vec::new();
        chunk_terms(headings, text, |term, it| {
            all.extend((it == in_title).then(|| term.to_owned()));
        });
        all.join(" ")
    }

    #[test]
    fn spelling_and_punctuation_do_not_matter() {
        assert_eq!(listed("", "the Zoë’s RELEASES of Straße", false), "zoe releas strass");
        assert_eq!(listed("", "(24-CV-117).", false), "24 cv 24cv 117 cv117 24cv117");
        assert!(listed("", "x.org/cases/24-CV-117/docket", false).contains(" 24cv117 "));
        assert_eq!(listed("", "E11.9の東京都", false), "e11 9 e119 の東 東京 京都");
    }

    #[test]
    fn a_title_is_the_outer_heading_or_else_the_opening_name() {
        assert_eq!(listed("Mercury (planet) → Orbit", "It is small.", true), "mercur");
        assert_eq!(listed("page 3", "Otto of Kent was a bishop.", true), "otto kent");
    }

    #[test]
    fn codes_and_strange_words_are_exact() {
        let all = question_terms("Which patients took zorbafenib or digoxin after ERR-4471?");
        let those = |oddity| Vec::from_iter(all.iter().filter(|it| it.1 == oddity).map(|it| &it.0));
        assert_eq!(those(Oddity::Strange), ["zorbafenib", "4471", "err4471"]);
        assert_eq!(those(Oddity::Uncommon), ["digoxin"]);
    }
}
