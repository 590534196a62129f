//! What the user adds to the built-in rules, and takes from them.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use veilrag_crypto::Secret;

use crate::find::Page;
use crate::words::{Word, is_short_enough, phrases, words};
use crate::{Key, Kind, Mark};

/// The user's own rules. Terms match whole words, in any case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    /// Terms to replace wherever they occur.
    pub hide: Vec<String>,
    /// Regular expressions to replace. Of one with groups, only the first group is.
    pub patterns: Vec<String>,
    /// Terms to leave, such as a drug or the user's own organisation.
    pub allow: Vec<String>,
    /// Kinds to leave.
    pub keep: Vec<Kind>,
}

/// Rules as they are kept. Terms are marks here, so the names that were hidden are not among them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredRules {
    pub(crate) hide: BTreeSet<Mark>,
    patterns: BTreeSet<String>,
    pub(crate) allow: BTreeSet<Mark>,
    pub(crate) keep: BTreeSet<Kind>,
}

/// Why a rule cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRule(String);

impl Rules {
    /// Whether every term and pattern can be used.
    pub fn check(&self) -> Result<(), BadRule> {
        StoredRules::default().with(self, &Key(Secret::from_bytes([0; 32]))).map(drop)
    }
}

impl StoredRules {
    /// These and `rules`. A term that is in both lists goes by the later one, or else is hidden.
    pub fn with(&self, rules: &Rules, key: &Key) -> Result<Self, BadRule> {
        let mark = |term: &String| {
            let words = words(term);
            let fault = || BadRule(format!("{term:?} is not a term; give one of 1 to 12 words"));
            is_short_enough(&words).then(|| key.mark_of(&words, " ")).ok_or_else(fault)
        };
        let mut all = self.clone();
        for term in &rules.allow {
            all.hide.remove(&mark(term)?);
            all.allow.insert(mark(term)?);
        }
        for term in &rules.hide {
            all.allow.remove(&mark(term)?);
            all.hide.insert(mark(term)?);
        }
        all.keep.extend(&rules.keep);
        all.patterns.extend(rules.patterns.iter().cloned());
        all.compiled().map(|_| all)
    }

    pub(crate) fn compiled(&self) -> Result<Vec<Regex>, BadRule> {
        let compile = |pattern: &String| match RegexBuilder::new(pattern).multi_line(true).build() {
            Ok(regex) if regex.is_match("") => {
                Err(BadRule(format!("the pattern {pattern:?} matches empty text; narrow it")))
            }
            Ok(regex) => Ok(regex),
            Err(cause) => {
                let cause = cause.to_string();
                let cause = cause.rsplit("error: ").next().unwrap_or_default();
                Err(BadRule(format!("the pattern {pattern:?} is not valid ({cause}); correct it")))
            }
        };
        self.patterns.iter().map(compile).collect()
    }

    /// This comes last, so that what contains a term, such as an e-mail address, goes whole.
    pub(crate) fn hide_terms(&self, page: &mut Page<'_>, key: &Key) {
        for span in terms(page, &self.hide, key) {
            page.claim_rest(&span, Kind::Hidden);
        }
    }

    /// Leaves kept kinds, and what is a part of an allowed term. Of a name that has such a term in
    /// it, only the rest goes.
    pub(crate) fn spare_allowed(&self, page: &mut Page<'_>, key: &Key) {
        let terms = terms(page, &self.allow, key);
        for (span, kind) in Vec::from_iter(page.findings().filter(|(_, it)| *it != Kind::Hidden)) {
            let from = terms.partition_point(|term| term.end <= span.start);
            let met = Vec::from_iter(terms[from..].iter().take_while(|it| it.start < span.end));
            if self.keep.contains(&kind)
                || met.iter().any(|it| it.start <= span.start && span.end <= it.end)
            {
                page.release(&span);
            } else if kind.is_name() && !met.is_empty() {
                page.release(&span);
                for term in met {
                    page.claim(term.start.max(span.start)..term.end.min(span.end), None);
                }
                page.claim_rest(&span, kind);
            }
        }
    }
}

/// `written` is the page's text as the user wrote it.
pub(crate) fn hide_patterns(patterns: &[Regex], page: &mut Page<'_>, written: &str) {
    for groups in patterns.iter().flat_map(|pattern| pattern.captures_iter(written)) {
        let span = groups.get(1).unwrap_or(groups.get_match()).range();
        page.claim(span.clone(), Some(Kind::Hidden));
        page.claim_rest(&span, Kind::Hidden);
    }
}

pub(crate) fn terms(page: &Page<'_>, marks: &BTreeSet<Mark>, key: &Key) -> Vec<Range<usize>> {
    let words = if marks.is_empty() { &[] } else { &page.words[..] };
    let listed = |words: &[Word]| marks.get(&key.mark_of(words, " "));
    phrases(words, listed).into_iter().map(|(span, _)| span).collect()
}
