//! Finds names by their capitals.

use rustc_hash::FxHashSet;

use super::lexicon::{Class, joins_names};
use super::sentences::Sentence;
use super::words::Word;

/// How a text writes its words where capitals are a choice, which tells "Baker said" from
/// "Bread is".
#[derive(Default)]
pub(crate) struct Usage<'a> {
    capitalised: FxHashSet<&'a str>,
    lower_case: FxHashSet<&'a str>,
}

impl<'a> Usage<'a> {
    pub fn of(sentences: impl IntoIterator<Item = &'a Sentence<'a>>) -> Self {
        let mut usage = Self::default();
        for Sentence { words } in sentences {
            for (at, word) in words.iter().enumerate() {
                if !word.is_capitalised {
                    usage.lower_case.insert(&word.folded);
                } else if !is_opening(words, at) {
                    usage.capitalised.insert(&word.folded);
                }
            }
        }
        usage
    }
}

/// The end of the name that begins at `words[start]`, if one does.
pub(super) fn name_end(words: &[Word<'_>], start: usize, usage: &Usage<'_>) -> Option<usize> {
    if words[start].class == Class::Code {
        return Some(start + 1);
    }
    if !is_name_word(words, start) || words[start].text == "I" {
        return None;
    }
    let mut end = start + 1;
    while let Some(further) = continuation(words, start, end) {
        end = further;
    }
    end += usize::from(is_serial_number(&words[end..]));
    (!is_opening(words, start) || opens_with_name(words, start, end, usage)).then_some(end)
}

/// Whether the words after a name begin with its own number, as in Ward 7 and Apollo 11, and not
/// with a year, a day, a time or a quantity.
fn is_serial_number(words: &[Word<'_>]) -> bool {
    let is_number = |word: &Word<'_>| word.class == Class::Number;
    match words {
        [number, ..] if !is_number(number) || number.text.len() > 3 => false,
        [number, mark, more, ..] if mark.start == number.end() && is_number(more) => false,
        [_, next, ..] => !next.is_nominal() && next.class != Class::Month,
        [_] => true,
        [] => false,
    }
}

/// Whether the word at `at` would have a capital whatever it was.
fn is_opening(words: &[Word<'_>], at: usize) -> bool {
    let mut before = words[..at].iter().rev();
    let follows_opener = |word: &Word<'_>| match word.text {
        ":" | "|" | "!" | "?" | "." | "—" | "“" | "‘" => true,
        "\"" | "'" => word.end() == words[at].start,
        _ => false,
    };
    before.clone().next().is_some_and(follows_opener)
        || before.all(|word| matches!(word.class, Class::Mark | Class::Number))
}

fn is_name_word(words: &[Word<'_>], at: usize) -> bool {
    let Some(word) = words.get(at).filter(|word| word.is_capitalised) else { return false };
    let before = at.checked_sub(1).map(|before| &words[before]);
    let after = words.get(at + 1);
    match word.class {
        Class::Code | Class::Weekday => false,
        Class::Month => {
            let dates = |word: &Word<'_>| word.class == Class::Number;
            let introduces_date = |word: &Word<'_>| dates(word) || word.class == Class::Function;
            !after.is_some_and(dates) && !before.is_some_and(introduces_date)
        }
        // The numeral in "Otto I of Saxony", and not the pronoun in "Then Otto and I left".
        Class::Pronoun if word.text == "I" => after.is_none_or(|after| {
            matches!(after.class, Class::Mark | Class::Possessive)
                || ["of", "was", "and"].contains(&after.text)
        }),
        Class::Pronoun => !word.folded.contains('\''),
        _ => true,
    }
}

/// The end of the name at `start..end` once it takes in its next capitalised word.
fn continuation(words: &[Word<'_>], start: usize, end: usize) -> Option<usize> {
    let is_link = |word: &&Word<'_>| match word.class {
        Class::Possessive => ["st", "saint"].contains(&&*words[start].folded),
        _ => !word.is_capitalised && joins_names(&word.folded),
    };
    let next = end + words[end..].iter().take(2).take_while(is_link).count();
    let begins_another =
        |word: &Word<'_>| word.class == Class::Honorific || (next > end && word.text == "I");
    (is_name_word(words, next) && !begins_another(&words[next])).then_some(next + 1)
}

/// Whether the capital that opens a sentence is also the first of the name at `start..end`.
fn opens_with_name(words: &[Word<'_>], start: usize, end: usize, usage: &Usage<'_>) -> bool {
    let word = &words[start];
    let is_acronym = word.text.chars().skip(1).any(char::is_uppercase);
    let is_joined = end > start + 1
        && (words[start + 1].is_capitalised || words[start + 1].class == Class::Number);
    match word.class {
        Class::Determiner | Class::Pronoun | Class::Modal | Class::Function => return false,
        _ if word.tagged.is_some() => return true,
        Class::Verb => return is_joined && usage.capitalised.contains(&*word.folded),
        Class::Content => {}
        _ => return end > start + 1,
    }
    let is_lower_elsewhere = usage.lower_case.contains(&*word.folded);
    if is_acronym
        || (usage.capitalised.contains(&*word.folded) && (is_joined || !is_lower_elsewhere))
    {
        return true;
    }
    if is_joined {
        return !is_lower_elsewhere && !word.folded.ends_with("ing");
    }
    let looks_common = ["s", "ing", "tion", "ment", "ity", "al", "ive"]
        .iter()
        .any(|ending| word.folded.ends_with(ending));
    // A noun after it makes it part of a phrase, and an article makes it a command.
    let is_verb = |word: &Word<'_>| {
        matches!(word.class, Class::Verb | Class::Modal)
            || ["are", "were", "have"].contains(&word.text)
    };
    let leads_on = words.get(start + 1).is_some_and(|next| {
        let may_be_verb = next.folded.ends_with('s') && !words.get(start + 2).is_some_and(is_verb);
        next.class == Class::Determiner || (next.is_nominal() && !may_be_verb)
    });
    !is_lower_elsewhere && !looks_common && !leads_on
}
