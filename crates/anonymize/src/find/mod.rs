//! Finds identifiers. Each finder takes only what those before it have left.

mod addresses;
mod columns;
mod dates;
mod harmless;
mod names;
mod numbers;
mod online;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use names::{is_name_word, join_neighbours};
use regex::Regex;
use veilrag_models::{Error, Tagger, is_wrapped};

use crate::words::{Word, within, words};
use crate::{Kind, Pseudonym};

/// A text, and what has been found in it so far.
pub(crate) struct Page<'a> {
    pub(crate) text: &'a str,
    pub(crate) words: Vec<Word>,
    /// By their starts. They never overlap. With no kind, the text is to stay as it is.
    found: BTreeMap<usize, (usize, Option<Kind>)>,
    /// Headers and labels of identifiers, by their starts. The tagger's word on them is not taken.
    labels: BTreeMap<usize, usize>,
}

impl<'a> Page<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let found = Pseudonym::all_in(text).map(|(span, _)| (span.start, (span.end, None)));
        let mut page =
            Self { text, words: words(text), found: found.collect(), labels: BTreeMap::new() };
        // What a reader wrote of where the text lies in its file.
        let place = form!(r"(?m)(?:^<!-- | → )(?:(?:page|slide) \d+|sheet|attachment|file|part) ");
        for line in places(text) {
            for word in place.find_iter(&text[line.clone()]) {
                page.claim(line.start + word.start()..line.start + word.end() - 1, None);
            }
        }
        page
    }

    /// All that has a form of its own, or a label beside it.
    pub(crate) fn find_by_form(&mut self) {
        online::find(self);
        numbers::find_checked(self);
        dates::find(self);
        columns::find(self);
        numbers::find_labelled(self);
    }

    /// What can be found without a tagger, where a miss costs more than an address's number.
    pub(crate) fn find_long_numbers(&mut self) {
        numbers::find_long(self);
    }

    /// The rest, where a number may be a house's and a name a street's.
    pub(crate) fn find_by_sense(&mut self, tagger: &dyn Tagger) -> Result<(), Error> {
        let tags = tagger.tag(self.text, names::LEAST_CHANCE)?;
        addresses::find(self, &tags, tagger);
        numbers::find_long(self);
        dates::find_years(self);
        names::find(self, &tags, tagger);
        Ok(())
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = (Range<usize>, Kind)> {
        self.found.iter().filter_map(|(&start, &(end, kind))| Some((start..end, kind?)))
    }

    pub(crate) fn is_free(&self, span: &Range<usize>) -> bool {
        self.found.range(..span.end).next_back().is_none_or(|(_, &(end, _))| end <= span.start)
    }

    /// Takes `span`, unless any of it is taken.
    pub(crate) fn claim(&mut self, span: Range<usize>, kind: Option<Kind>) {
        if !span.is_empty() && self.is_free(&span) {
            self.found.insert(span.start, (span.end, kind));
        }
    }

    /// Takes each run of the words in `span` that are free. No run crosses a table's cells or a
    /// blank line, and only an address goes on past the end of a line that was not wrapped.
    pub(crate) fn claim_rest(&mut self, span: &Range<usize>, kind: Kind) {
        let words = &self.words[within(&self.words, span)];
        let runs = words.chunk_by(|last, next| {
            let gap = &self.text[last.span.end..next.span.start];
            self.is_free(&(last.span.start..next.span.end))
                && !gap.contains(['|', '#', '<', '[', ']', '\t'])
                && !gap.contains("\n\n")
                && gap.find('\n').is_none_or(|at| {
                    kind == Kind::Address || is_wrapped(self.text, last.span.end + at)
                })
        });
        let runs: Vec<_> = runs.map(crate::words::span_of).collect();
        runs.into_iter().for_each(|run| self.claim(run, Some(kind)));
    }

    fn spare_label(&mut self, span: Range<usize>) {
        self.labels.insert(span.start, span.end);
    }

    /// Whether the word at `index` is no name, whatever a tagger says.
    fn is_harmless(&self, index: usize) -> bool {
        let Some(word) = self.words.get(index) else { return false };
        let label = self.labels.range(..=word.span.start).next_back();
        label.is_some_and(|(_, &end)| word.span.end <= end)
            || harmless::is_harmless(word, &self.text[word.span.end..])
    }

    pub(crate) fn release(&mut self, span: &Range<usize>) {
        self.found.remove(&span.start);
    }

    /// Takes the first group of each match, or else the whole, if `judge` gives it a kind.
    pub(crate) fn claim_matches(&mut self, form: &Regex, judge: impl Fn(&str) -> Option<Kind>) {
        for groups in form.captures_iter(self.text) {
            let found = groups.iter().skip(1).flatten().next().unwrap_or(groups.get_match());
            if let Some(kind) = judge(found.as_str()) {
                self.claim(found.range(), Some(kind));
            }
        }
    }
}

/// The lines that name a page, a sheet or an attachment.
pub(crate) fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    form!(r"(?m)^<!-- .* -->$").find_iter(text).map(|line| line.range())
}

/// A pattern that is compiled once. `\b` there is ASCII's, which is fast, and holds beside Chinese.
macro_rules! form {
    ($($pattern:expr),+ $(,)?) => {{
        static FORM: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            let pattern = [$($pattern),+].concat().replace(r"\b", r"(?-u:\b)");
            regex::Regex::new(&pattern).expect("it is valid")
        });
        &*FORM
    }};
}
use form;
