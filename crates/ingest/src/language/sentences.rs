//! Groups words into sentences.
//!
//! Unicode's rules are not used: they break after "Dr." and at the end of each wrapped line, and
//! never before a lower-case letter.

use std::ops::Range;

use super::lexicon::Class;
use super::words::{Word, words};

/// A shorter line was ended by its writer, not by the margin.
const MIN_WRAPPED_LINE_BYTES: usize = 50;
/// Text with no punctuation is cut at this length, which bounds the work on one sentence.
const MAX_SENTENCE_WORDS: usize = 120;

/// A sentence, a list item or a table row.
pub(crate) struct Sentence<'a> {
    /// Never empty.
    pub words: Vec<Word<'a>>,
}

impl Sentence<'_> {
    /// Where it lies in the text that was cut.
    pub fn span(&self) -> Range<usize> {
        self.words[0].start..self.words[self.words.len() - 1].end()
    }
}

pub(crate) fn sentences(text: &str) -> Vec<Sentence<'_>> {
    let mut sentences = Vec::new();
    let mut current: Vec<Word<'_>> = Vec::new();
    let mut line_start = 0;
    let mut stop = None;
    for word in words(text) {
        if let Some(previous) = current.last() {
            let gap = &text[previous.end()..word.start];
            let line_ends = gap.matches('\n').count();
            let is_after_stop = match stop {
                Some(Stop::Wide) => word.class != Class::Mark || !gap.is_empty(),
                Some(Stop::Narrow) => !gap.is_empty(),
                None => false,
            };
            let is_hard_break = line_ends > 1
                || (line_ends == 1 && !is_wrapped(previous.end() - line_start, previous, &word));
            if line_ends > 0 {
                line_start = word.start;
            }
            if is_after_stop || is_hard_break || current.len() == MAX_SENTENCE_WORDS {
                sentences.push(sentence(std::mem::take(&mut current)));
                stop = None;
            }
        }
        stop = match word.text {
            "。" | "！" | "？" => Some(Stop::Wide),
            "." | "!" | "?" => Some(Stop::Narrow),
            // Closing quotes and footnote marks belong to the sentence before them.
            _ => stop.filter(|_| matches!(word.class, Class::Mark | Class::Number)),
        };
        current.push(word);
    }
    if !current.is_empty() {
        sentences.push(sentence(current));
    }
    sentences
}

#[derive(Clone, Copy)]
enum Stop {
    /// Ends a sentence if a space follows.
    Narrow,
    /// East Asian, and needs none.
    Wide,
}

fn is_wrapped(line_bytes: usize, last: &Word<'_>, next: &Word<'_>) -> bool {
    let is_item =
        next.class == Class::Number || ["-", "*", "+", "•", "|", "#"].contains(&next.text);
    let runs_on = last.class != Class::Mark && !last.is_capitalised && !last.is_nominal();
    let is_continued = next.text.starts_with(char::is_lowercase) && last.text == ",";
    let is_full = line_bytes >= MIN_WRAPPED_LINE_BYTES && last.text != ":";
    is_continued || (is_full && (!is_item || (runs_on && next.class == Class::Number)))
}

fn sentence(mut words: Vec<Word<'_>>) -> Sentence<'_> {
    let is_shouted = words.iter().all(|word| !word.text.contains(char::is_lowercase))
        && words.iter().filter(|word| word.is_capitalised).count() > 4
        && words.iter().any(|word| word.is_capitalised && word.class == Class::Function);
    if is_shouted {
        for word in &mut words {
            word.is_capitalised = false;
        }
    }
    Sentence { words }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str) -> Vec<&str> {
        sentences(text).iter().map(|sentence| &text[sentence.span()]).collect()
    }

    #[test]
    fn abbreviations_and_initials_do_not_end_a_sentence() {
        assert_eq!(
            cut("Dr. Ada K. Moss served Otto I. She left, e.g. by sea.[2] it rained."),
            ["Dr. Ada K. Moss served Otto I.", "She left, e.g. by sea.[2]", "it rained."]
        );
    }

    #[test]
    fn a_wrapped_line_runs_on_and_a_list_item_does_not() {
        let wrapped = "The ferry that crosses the sound each morning belongs to Ada\nMoss";
        assert_eq!(cut(&format!("{wrapped}\n- one\n- two")), [wrapped, "- one", "- two"]);
    }

    #[test]
    fn east_asian_stops_need_no_space() {
        assert_eq!(cut("他说：“下雨了。”我们回家。"), ["他说：“下雨了。”", "我们回家。"]);
    }
}
