//! A second look at scrubbed text, which would rather be wrong than miss.

use std::ops::Range;

use serde::Serialize;
use veilrag_models::Error;

use crate::find::{Page, is_name_word};
use crate::words::{Word, phrases, span_of, within};
use crate::{Anonymizer, Part};

const FAINT_CHANCE: f32 = 0.05;
const LEAST_DIGITS: usize = 4;

/// Something that may be an identifier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspect {
    /// Where it is.
    pub span: Range<usize>,
    /// Why it may be one.
    pub doubt: Doubt,
}

/// Why something is suspect, from the strongest reason down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// Another document has a pseudonym for it.
    ReplacedElsewhere,
    /// The tagger gives it some chance of being a name of any kind.
    PossibleName,
    /// It has a capital, and is no ordinary word.
    UnusualWord,
    /// It has four digits or more.
    Number,
}

impl Anonymizer<'_> {
    /// What may have been missed in `part`, which is scrubbed, in order.
    pub fn sweep(&self, part: Part<'_>) -> Result<Vec<Suspect>, Error> {
        let text = &*part.readable();
        let (mut page, mut suspects) = (Page::new(text), Vec::new());
        crate::rules::terms(&page, &self.rules.allow, self.key)
            .into_iter()
            .for_each(|span| page.claim(span, None));
        let known = phrases(&page.words, |words| self.directory.meaning(words, self.key));
        let known = known.into_iter().map(|(span, _)| (span, Doubt::ReplacedElsewhere));
        let is_unusual = |word: &Word| {
            word.is_capitalised && is_name_word(word) && !self.tagger.is_ordinary(&word.folded)
        };
        let tags = self.tagger.tag(text, FAINT_CHANCE)?.into_iter().filter_map(|tag| {
            let words = &page.words[within(&page.words, &tag.span)];
            words.iter().any(is_name_word).then(|| (span_of(words), Doubt::PossibleName))
        });
        let words = page.words.iter().filter_map(|word| {
            let is_long = word.folded.matches(char::is_numeric).count() >= LEAST_DIGITS;
            let doubt = if is_long {
                Some(Doubt::Number)
            } else {
                is_unusual(word).then_some(Doubt::UnusualWord)
            };
            Some((word.span.clone(), doubt?))
        });
        for (span, doubt) in known.chain(tags).chain(words).collect::<Vec<_>>() {
            if page.is_free(&span) {
                page.claim(span.clone(), None);
                suspects.push(Suspect { span, doubt });
            }
        }
        suspects.sort_by_key(|suspect| suspect.span.start);
        Ok(suspects)
    }
}
