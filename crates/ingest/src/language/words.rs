//! Cuts text into words and marks.

use std::borrow::Cow;

use icu_segmenter::WordSegmenter;
use icu_segmenter::options::WordBreakInvariantOptions;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::lexicon::{self, Class, KOREAN_PARTICLES};
use super::mentions::Kind;

/// Anything longer is data, such as base64, and not a word.
pub(super) const MAX_WORD_BYTES: usize = 80;
/// The dictionary is given no more at once, which keeps its time linear.
const MAX_UNSPACED_CHARS: usize = 256;

/// A word, or one mark of punctuation.
#[derive(Clone, Debug)]
pub(crate) struct Word<'a> {
    /// As written, with the full stop of an abbreviation.
    pub text: &'a str,
    /// Its offset in the text that was cut.
    pub start: usize,
    /// Lower case, in one Unicode form, and without such a stop.
    pub folded: Cow<'a, str>,
    pub class: Class,
    /// Whether it has a capital letter. That is not believed of a sentence all in capitals.
    pub is_capitalised: bool,
    /// The kind of name that a tagger took it to be part of.
    pub tagged: Option<Kind>,
}

impl<'a> Word<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it can be part of a key phrase.
    pub fn is_nominal(&self) -> bool {
        use Class::{Content, Generic, Honorific, Institution, Landmark, Role, Vague};
        matches!(self.class, Content | Generic | Vague | Honorific | Institution | Landmark | Role)
    }

    /// Whether it can say what a question or a relation is about.
    pub fn has_meaning(&self) -> bool {
        (self.is_nominal() || self.class == Class::Verb) && self.folded.chars().nth(1).is_some()
    }

    /// Whether it is Chinese, Japanese or Korean, where names have no capitals to show them.
    pub fn is_east_asian(&self) -> bool {
        self.text.starts_with(is_east_asian)
    }

    fn new(text: &'a str, start: usize) -> Self {
        let bare = text.strip_suffix('.').filter(|bare| !bare.is_empty()).unwrap_or(text);
        let is_plain = bare.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        let folded: Cow<'_, str> =
            if is_plain { bare.into() } else { tidy(bare).to_lowercase().into() };
        let class = classify(text, &folded);
        let is_capitalised =
            !matches!(class, Class::Mark | Class::Possessive) && text.contains(char::is_uppercase);
        Self { text, start, folded, class, is_capitalised, tagged: None }
    }
}

/// One spelling for each way of encoding a word: composed, of ordinary width, with `'`.
pub(super) fn tidy(word: &str) -> String {
    if word.is_ascii() {
        word.to_owned()
    } else {
        word.nfkc().collect::<String>().replace('’', "'")
    }
}

pub(super) fn words(text: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let mut ends = Vec::new();
        if first.is_whitespace() {
            start += first.len_utf8();
            continue;
        } else if is_unspaced(first) {
            ends.extend(dictionary_breaks(rest));
        } else if ["http://", "https://", "www."].iter().any(|scheme| rest.starts_with(scheme)) {
            let address = rest.split(|c: char| !c.is_ascii_graphic()).next().unwrap_or(rest);
            ends.push(address.trim_end_matches(['.', ',', ')']).len());
        } else if is_letter(first) {
            let word = &rest[..word_length(rest)];
            ends.extend(suffix_start(word));
            ends.push(word.len() + usize::from(owns_full_stop(word, &rest[word.len()..])));
        } else {
            ends.push(first.len_utf8());
        }
        let base = start;
        for end in ends {
            words.push(Word::new(&text[start..base + end], start));
            start = base + end;
        }
    }
    words
}

/// What a pseudonym such as `person_7k2mq9xa4t` says that it stands for.
pub(super) fn pseudonym_kind(folded: &str) -> Option<&str> {
    folded.split_once('_').filter(|(_, mark)| mark.len() == 10).map(|(kind, _)| kind)
}

fn classify(text: &str, folded: &str) -> Class {
    let is_address = folded.contains('@') || folded.contains("://") || folded.starts_with("www.");
    if folded == "'s" {
        Class::Possessive
    } else if text.len() > MAX_WORD_BYTES || is_address || !text.contains(char::is_alphanumeric) {
        Class::Mark
    } else if pseudonym_kind(folded) == Some("date") {
        Class::Number
    } else if folded.contains(|c: char| c.is_ascii_digit() || c == '_') {
        // Ordinals, decades and doses begin with their digits, and codes seldom do.
        let is_quantity = folded.starts_with(|c: char| c.is_ascii_digit())
            && (!text.contains(char::is_uppercase) || folded.len() <= 4);
        if is_quantity { Class::Number } else { Class::Code }
    } else if text == "May" {
        Class::Month
    } else if folded.contains('.') && !text.contains(char::is_uppercase) {
        Class::Function
    } else if text.len() > 1 && ["US", "WHO", "IT"].contains(&text) {
        Class::Content
    } else {
        match lexicon::classify(folded) {
            Class::Content if folded.chars().all(is_hiragana) => Class::Function,
            Class::Content if KOREAN_PARTICLES.contains(&folded) => Class::Function,
            Class::Content
                if folded.ends_with(|c| is_hiragana(c) || "다고며까요한된하".contains(c)) =>
            {
                Class::Verb
            }
            class => class,
        }
    }
}

/// The length of the word that begins `text`, with its inner hyphens, apostrophes and stops.
fn word_length(text: &str) -> usize {
    let mut letters_in_part = 0;
    let mut is_address = false;
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        if is_letter(character) {
            letters_in_part += 1;
            continue;
        }
        let next = characters.peek().map(|&(_, next)| next).filter(|&next| is_letter(next));
        let joins = next.is_some_and(|next| match character {
            '-' | '‐' | '\'' | '’' | '&' | '@' | '_' => true,
            // As in E11.9, System/360 and U.S.A.
            '.' => {
                is_address
                    || next.is_ascii_digit()
                    || (letters_in_part == 1 && is_lone_letter(&text[at + 1..]))
            }
            '/' => next.is_ascii_digit(),
            _ => false,
        });
        if !joins {
            return at;
        }
        is_address |= character == '@';
        letters_in_part = 0;
    }
    text.len()
}

fn is_lone_letter(text: &str) -> bool {
    !text.chars().nth(1).is_some_and(is_letter)
}

/// Where a possessive or a Korean particle begins, since it is no part of a name.
fn suffix_start(word: &str) -> Option<usize> {
    let possessive = ["'s", "’s", "'S", "’S"].iter().find_map(|suffix| word.strip_suffix(suffix));
    let particle = || {
        let stem = KOREAN_PARTICLES.iter().find_map(|particle| word.strip_suffix(particle))?;
        stem.chars().nth(1).map(|_| stem)
    };
    possessive.or_else(|| word.ends_with(is_hangul).then(particle)?).map(str::len)
}

/// Whether `rest` begins with a full stop that marks `word` as an initial or an abbreviation.
fn owns_full_stop(word: &str, rest: &str) -> bool {
    let Some(after) = rest.strip_prefix('.') else { return false };
    let last_part = word.rsplit('.').next().unwrap_or(word);
    let is_initial = last_part.starts_with(|c: char| c.is_lowercase() || c.is_uppercase())
        && is_lone_letter(last_part)
        && last_part.len() <= 2;
    if !is_initial && !lexicon::is_abbreviation(&word.to_lowercase()) {
        return false;
    }
    // A sentence can end in one too: "He served Charles I. The king rewarded him."
    let next = after.trim_start_matches(' ');
    let next = next.split(|c: char| !c.is_alphabetic()).next().unwrap_or(next);
    let opens_sentence = next.len() > 1
        && next.starts_with(char::is_uppercase)
        && matches!(
            lexicon::classify(&next.to_lowercase()),
            Class::Determiner | Class::Pronoun | Class::Function
        )
        && (next == "The" || !lexicon::joins_names(&next.to_lowercase()));
    !opens_sentence
}

/// The end of each word in the run of Chinese or Japanese that begins `text`.
fn dictionary_breaks(text: &str) -> Vec<usize> {
    let run = text.chars().take(MAX_UNSPACED_CHARS).take_while(|&c| is_unspaced(c));
    let run = &text[..run.map(char::len_utf8).sum()];
    let segmenter = WordSegmenter::new_dictionary(WordBreakInvariantOptions::default());
    segmenter.segment_str(run).skip(1).collect()
}

fn is_letter(c: char) -> bool {
    (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced(c)
}

pub(crate) fn is_east_asian(c: char) -> bool {
    is_unspaced(c) || is_hangul(c)
}

/// Han and kana, which are written with no spaces between words.
fn is_unspaced(c: char) -> bool {
    is_hiragana(c)
        || matches!(c, '々' | 'ァ'..='ヺ' | 'ー' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}')
}

fn is_hiragana(c: char) -> bool {
    matches!(c, 'ぁ'..='ゞ')
}

fn is_hangul(c: char) -> bool {
    matches!(c, '가'..='힣')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str) -> String {
        words(text).iter().map(|word| word.text).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn codes_initials_and_addresses_stay_whole() {
        assert_eq!(
            cut("Dr. J.R. O'Neil's E11.9 (see https://a.example/b?c=1&copy=2), ann@a.example."),
            "Dr.|J.R.|O'Neil|'s|E11.9|(|see|https://a.example/b?c=1&copy=2|)|,|ann@a.example|."
        );
    }

    #[test]
    fn east_asian_text_is_cut_into_words() {
        assert_eq!(cut("他在北京的医院"), "他在|北京|的|医院");
        assert_eq!(cut("서울에서 GPU를"), "서울|에서|GPU|를");
    }
}
