//! Finds key phrases: runs of words that read as one noun phrase.

use std::ops::Range;

use veilrag_models::{AFTER_CHINESE_NAMES, CHINESE_SURNAMES};

use super::lexicon::Class;
use super::words::Word;

const MAX_PHRASE_WORDS: usize = 3;
/// A dictionary cuts a name that it does not know into single characters.
const MAX_EAST_ASIAN_CHARS: usize = 8;

/// The key phrases in `gap`, which is a part of `words` that has no name.
pub(super) fn key_phrases(words: &[Word<'_>], gap: Range<usize>) -> Vec<Range<usize>> {
    let mut phrases = Vec::new();
    let mut start = gap.start;
    while start < gap.end {
        if let Some(end) = chinese_name_end(&words[..gap.end], start) {
            phrases.push(std::mem::replace(&mut start, end)..end);
            continue;
        }
        if !is_noun(words, start) {
            start += 1;
            continue;
        }
        let mut end = start + 1;
        while end < gap.end
            && is_noun(words, end)
            && chinese_name_end(words, end).is_none()
            && extends(&words[start..end], &words[end])
        {
            end += 1;
        }
        phrases.extend(trimmed(words, start..end));
        start = end;
    }
    phrases
}

/// A surname that the dictionary left by itself, and one or two characters after it.
pub(super) fn chinese_name_end(words: &[Word<'_>], at: usize) -> Option<usize> {
    let is_given = |word: &Word<'_>| {
        word.text.chars().all(|it| ('\u{4e00}'..='\u{9fff}').contains(&it))
            && !word.text.starts_with(|it| AFTER_CHINESE_NAMES.contains(it))
            && word.class != Class::Honorific
    };
    let length =
        |at: usize| words.get(at).filter(|it| is_given(it)).map(|it| it.text.chars().count());
    if !words[at].text.starts_with(|it| CHINESE_SURNAMES.contains(it)) {
        return None;
    }
    match [0, 1, 2].map(|offset| length(at + offset)) {
        [Some(1), Some(1), Some(1)] => Some(at + 3),
        [Some(1), Some(1 | 2), _] => Some(at + 2),
        _ => None,
    }
}

/// Whether a word that could be a noun is one here, judged by its neighbours.
fn is_noun(words: &[Word<'_>], at: usize) -> bool {
    let word = &words[at];
    if word.is_east_asian() {
        return word.is_nominal() && word.class != Class::Honorific;
    }
    let before = at.checked_sub(1).map(|before| &words[before]);
    let after = words.get(at + 1);
    let is_introduced =
        before.is_some_and(|before| matches!(before.class, Class::Determiner | Class::Possessive));
    let has_subject = before.is_some_and(|before| {
        let is_named = before.is_capitalised && before.is_nominal() && at > 1;
        matches!(before.class, Class::Pronoun | Class::Modal)
            || (word.folded.ends_with('s')
                && (is_named || ["that", "which", "also"].contains(&before.text)))
    });
    let has_object = after.is_some_and(|after| {
        let is_inflected = word.folded.ends_with('s') || word.folded.ends_with("ing");
        let is_bare = before.is_none_or(|before| ["to", "and"].contains(&before.text));
        after.class == Class::Determiner
            || ["them", "him", "us", "me"].contains(&after.text)
            || ((is_inflected || is_bare) && after.is_capitalised)
    });
    word.is_nominal() && word.has_meaning() && (is_introduced || !(has_subject || has_object))
}

fn extends(phrase: &[Word<'_>], next: &Word<'_>) -> bool {
    let last = &phrase[phrase.len() - 1];
    if last.is_east_asian() != next.is_east_asian() {
        return false;
    }
    if last.is_east_asian() {
        let chars: usize = phrase.iter().chain([next]).map(|word| word.text.chars().count()).sum();
        return chars <= MAX_EAST_ASIAN_CHARS
            && !matches!(last.class, Class::Institution | Class::Landmark);
    }
    // Only the last noun of a compound is plural, so this is a noun and a verb, in some order.
    let is_plural = last.folded.ends_with('s')
        && !["ss", "us", "is", "ics"].iter().any(|end| last.folded.ends_with(end));
    !is_plural
}

/// What is worth keeping of a run of nouns and adjectives. In English its head comes last.
fn trimmed(words: &[Word<'_>], mut run: Range<usize>) -> Option<Range<usize>> {
    if words[run.start].is_east_asian() {
        let is_name = run.len() > 1 || words[run.start].text.chars().count() > 2;
        let is_term = words[run.start].class == Class::Content && words[run.start].has_meaning();
        return (is_name || is_term).then_some(run);
    }
    let is_adjective = |word: &Word<'_>| {
        let endings = ["ous", "able", "ible", "ful", "less", "ical"];
        word.class == Class::Vague
            || (word.folded.len() > 6 && endings.iter().any(|end| word.folded.ends_with(end)))
    };
    while !run.is_empty() && is_adjective(&words[run.end - 1]) {
        run.end -= 1;
    }
    run.start = run.start.max(run.end.saturating_sub(MAX_PHRASE_WORDS));
    while !run.is_empty() && words[run.start].class == Class::Vague {
        run.start += 1;
    }
    let is_term = |word: &Word<'_>| word.class == Class::Content && word.folded.len() > 2;
    words[run.clone()].iter().any(is_term).then_some(run)
}
