//! Maps a question as its vault's documents were mapped, and an answer back.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::find::Page;
use crate::scrub::replaced;
use crate::words::{Word, phrases, within};
use crate::{Alias, Key, Kind, Mark, Pseudonym, StoredRules};

/// A part of a name stands for no more people than this.
const MAX_BEARERS: usize = 3;

/// The pseudonyms that a vault's documents have. A short question gives a tagger little to go on,
/// and only what is in here could match anything.
#[derive(Clone, Default)]
pub struct Directory(FxHashMap<Mark, Vec<Alias>>);

impl Extend<Alias> for Directory {
    fn extend<I: IntoIterator<Item = Alias>>(&mut self, aliases: I) {
        for alias in aliases {
            let known = self.0.entry(alias.mark).or_default();
            if !known.iter().any(|other| other.pseudonym == alias.pseudonym) {
                // The identifier itself comes before names that it is a part of.
                known.insert(
                    if alias.pseudonym.mark == alias.mark { 0 } else { known.len() },
                    alias,
                );
                known.truncate(MAX_BEARERS);
            }
        }
    }
}

impl Directory {
    /// `question` with pseudonyms for all that the documents have, and for whatever else has the
    /// form of an identifier or is hidden by a rule.
    pub fn map(&self, question: &str, key: &Key, rules: &StoredRules) -> String {
        let question = &*crate::part::plainly_spaced(question);
        let mut page = Page::new(question);
        crate::rules::hide_patterns(&rules.compiled().unwrap_or_default(), &mut page, question);
        page.find_by_form();
        page.find_long_numbers();
        let by_form = page.findings().filter(|(_, kind)| !rules.keep.contains(kind));
        let mut replacements = BTreeMap::new();
        for (span, kind) in by_form {
            let words = &page.words[within(&page.words, &span)];
            if !rules.allow.contains(&key.mark_of(words, " ")) {
                let mark = key.mark_of(words, if kind.is_number() { "" } else { " " });
                let unknown = || Pseudonym { kind, mark }.to_string();
                replacements
                    .insert(span.start, (span, self.meaning(words, key).unwrap_or_else(unknown)));
            }
        }
        let known = |words: &[Word]| {
            let hidden = || {
                let mark = rules.hide.get(&key.mark_of(words, " "))?;
                Some(Pseudonym { kind: Kind::Hidden, mark: *mark }.to_string())
            };
            let is_free = page.is_free(&crate::words::span_of(words));
            is_free.then(|| self.meaning(words, key).or_else(hidden)).flatten()
        };
        replacements.extend(phrases(&page.words, known).into_iter().map(|it| (it.0.start, it)));
        replaced(question, replacements.into_values())
    }

    pub(crate) fn kind_of(&self, mark: Mark) -> Option<Kind> {
        let own = self.0.get(&mark)?.first().filter(|alias| alias.pseudonym.mark == mark);
        own.map(|alias| alias.pseudonym.kind)
    }

    pub(crate) fn meaning(&self, words: &[Word], key: &Key) -> Option<String> {
        let joints: &[_] =
            if words.len() > 1 && words.iter().any(Word::has_digit) { &[" ", ""] } else { &[" "] };
        let aliases = joints.iter().find_map(|joint| self.0.get(&key.mark_of(words, joint)))?;
        let meant = aliases
            .iter()
            .filter(|alias| !alias.needs_capital || words.iter().any(|it| it.is_capitalised));
        let names = Vec::from_iter(meant.map(|alias| alias.pseudonym.to_string()));
        (!names.is_empty()).then(|| names.join(" or "))
    }
}

impl Pseudonym {
    /// `text` with what `original` knows in place of each pseudonym.
    pub fn reveal_in(text: &str, original: impl Fn(Self) -> Option<String>) -> String {
        replaced(text, Self::all_in(text).filter_map(|(span, it)| Some((span, original(it)?))))
    }
}
