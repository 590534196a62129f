//! A whole document in, and the same with pseudonyms out.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex::Regex;
use rustc_hash::FxHashMap;
use veilrag_models::{Error, Tagger};

use crate::find::{Page, is_name_word, join_neighbours};
use crate::part::plainly_spaced;
use crate::rules::hide_patterns;
use crate::words::{Word, is_short_enough, phrases, within};
use crate::{Alias, BadRule, Directory, Key, Kind, Mark, Part, Pseudonym, StoredRules};

/// Finds identifiers and replaces them.
pub struct Anonymizer<'a> {
    pub(crate) key: &'a Key,
    pub(crate) rules: &'a StoredRules,
    pub(crate) tagger: &'a dyn Tagger,
    /// What other documents have, so that a name keeps its kind.
    pub(crate) directory: &'a Directory,
    patterns: Vec<Regex>,
}

/// A document without its identifiers.
#[derive(Clone, Default)]
pub struct Scrubbed {
    /// One for each part.
    pub texts: Vec<String>,
    /// For each part, the bytes that went, of its old text with plain spaces.
    pub replaced: Vec<Vec<Range<usize>>>,
    /// What each new pseudonym stands for, as the document first wrote it in full.
    pub originals: BTreeMap<Pseudonym, String>,
    /// How a question may mean them.
    pub aliases: BTreeSet<Alias>,
}

/// What a document has named, by folded words, for finding it again where the finders did not.
#[derive(Default)]
struct Cast {
    /// With whether it counts only with a capital.
    members: FxHashMap<Vec<String>, (Kind, bool)>,
    /// The one full name that a word is part of, or `None` if there are several.
    bearers: FxHashMap<String, Option<(Vec<Word>, String)>>,
}

impl<'a> Anonymizer<'a> {
    /// Fails only if one of the rules' patterns is not valid.
    pub fn new(
        key: &'a Key,
        rules: &'a StoredRules,
        tagger: &'a dyn Tagger,
        directory: &'a Directory,
    ) -> Result<Self, BadRule> {
        Ok(Self { key, rules, tagger, directory, patterns: rules.compiled()? })
    }

    /// Replaces the identifiers in all the `parts` of one document.
    pub fn scrub(&self, parts: &[Part<'_>]) -> Result<Scrubbed, Error> {
        self.rewrite(parts, true)
    }

    /// Replaces only what the user's own terms and patterns match, which needs no model run.
    pub fn apply_rules(&self, parts: &[Part<'_>]) -> Result<Scrubbed, Error> {
        self.rewrite(parts, false)
    }

    fn rewrite(&self, parts: &[Part<'_>], finds: bool) -> Result<Scrubbed, Error> {
        let plain = Vec::from_iter(parts.iter().map(|part| plainly_spaced(part.text())));
        let parts = Vec::from_iter(parts.iter().zip(&plain).map(|(part, text)| part.with(text)));
        let readable: Vec<_> = parts.iter().map(|part| part.readable()).collect();
        let mut pages = Vec::new();
        for (part, readable) in parts.iter().zip(&readable) {
            let mut page = Page::new(readable);
            hide_patterns(&self.patterns, &mut page, part.text());
            if finds {
                page.find_by_form();
                page.find_by_sense(self.tagger)?;
            }
            pages.push(page);
        }
        let mut cast = Cast::default();
        pages.iter().for_each(|page| self.enrol(page, &mut cast));
        for page in &mut pages {
            cast.find_again(page);
            join_neighbours(page);
            self.rules.spare_allowed(page, self.key);
            self.rules.hide_terms(page, self.key);
        }
        pages.iter().for_each(|page| self.note_bearers(page, &mut cast));

        let mut scrubbed = Scrubbed::default();
        for (part, page) in parts.iter().zip(&pages) {
            let replacements = page.findings().map(|(span, kind)| {
                let words = &page.words[within(&page.words, &span)];
                let pseudonym =
                    self.name(words, kind, &part.text()[span.clone()], &cast, &mut scrubbed);
                (span, pseudonym.to_string())
            });
            let text = replaced(part.text(), replacements);
            scrubbed.texts.push(text);
            scrubbed.replaced.push(page.findings().map(|(span, _)| span).collect());
        }
        Ok(scrubbed)
    }

    fn enrol(&self, page: &Page<'_>, cast: &mut Cast) {
        for (span, kind) in page.findings() {
            let words = &page.words[within(&page.words, &span)];
            let mut enrol = |words: &[Word]| {
                let member = (kind, self.needs_capital(words));
                cast.members
                    .entry(words.iter().map(|it| it.folded.clone()).collect())
                    .or_insert(member);
            };
            if is_short_enough(words) && span.len() > 2 && (kind.is_name() || kind == Kind::Id) {
                enrol(words);
            }
            if kind == Kind::Person {
                // A Japanese surname is most often the first two characters of four.
                let is_japanese =
                    words.len() == 4 && span.len() == 12 && !words[0].folded.is_ascii();
                let parts = words.chunks(1).filter(|word| is_name_word(&word[0]));
                parts.chain(is_japanese.then(|| &words[..2])).for_each(enrol);
            }
        }
    }

    fn note_bearers(&self, page: &Page<'_>, cast: &mut Cast) {
        for (span, _) in page.findings().filter(|(_, kind)| *kind == Kind::Person) {
            let words = &page.words[within(&page.words, &span)];
            if words.iter().filter(|word| is_name_word(word)).count() > 1 {
                let spoken = in_spoken_order(words, Kind::Person, &page.text[span.clone()]);
                let mark = self.key.mark_of(&spoken, " ");
                for word in words.iter().filter(|word| is_name_word(word)) {
                    let full = || Some((spoken.clone(), page.text[span.clone()].to_owned()));
                    let bearer = cast.bearers.entry(word.folded.clone()).or_insert_with(full);
                    bearer.take_if(|(other, _)| self.key.mark_of(other, " ") != mark);
                }
            }
        }
    }

    /// The pseudonym of one finding, which it records.
    fn name(
        &self,
        words: &[Word],
        kind: Kind,
        written: &str,
        cast: &Cast,
        out: &mut Scrubbed,
    ) -> Pseudonym {
        // The tagger takes a surname in capitals for an acronym.
        let is_shouted = kind == Kind::Org && !written.contains(char::is_lowercase);
        if let ([word], true) = (words, kind == Kind::Person || is_shouted)
            && let Some(Some((full, written))) = cast.bearers.get(&word.folded)
        {
            return self.name(full, Kind::Person, written, cast, out);
        }
        let pseudonym = match words {
            [] => Pseudonym { kind, mark: self.key.label(written).mark },
            _ => self.pseudonym(&in_spoken_order(words, kind, written), kind),
        };
        // A name that is tagged in two ways keeps the first.
        let mut kinds = Kind::ALL.into_iter().map(|kind| Pseudonym { kind, ..pseudonym });
        let pseudonym = kinds.find(|it| out.originals.contains_key(it)).unwrap_or(pseudonym);
        out.originals
            .entry(pseudonym)
            .or_insert_with(|| Vec::from_iter(written.split_whitespace()).join(" "));
        out.aliases.insert(Alias {
            mark: pseudonym.mark,
            pseudonym,
            needs_capital: self.needs_capital(words),
        });
        for word in words.chunks(1).filter(|word| kind == Kind::Person && is_name_word(&word[0])) {
            let mark = self.key.mark_of(word, " ");
            out.aliases.insert(Alias { mark, pseudonym, needs_capital: self.needs_capital(word) });
        }
        pseudonym
    }

    fn pseudonym(&self, words: &[Word], kind: Kind) -> Pseudonym {
        let mark = self.key.mark_of(words, if kind.is_number() { "" } else { " " });
        Pseudonym { kind: self.directory.kind_of(mark).unwrap_or(kind), mark }
    }

    fn needs_capital(&self, words: &[Word]) -> bool {
        words.iter().all(|word| {
            word.folded.starts_with(char::is_lowercase) && self.tagger.is_ordinary(&word.folded)
        })
    }
}

impl Scrubbed {
    /// Makes documents that were scrubbed side by side agree on what kind of thing a name is, as
    /// they would have had they come in turn. `kinds` has what the earlier ones settled.
    pub fn agree_on_kinds(&mut self, kinds: &mut BTreeMap<Mark, Kind>) {
        let mut settled =
            |it: Pseudonym| Pseudonym { kind: *kinds.entry(it.mark).or_insert(it.kind), ..it };
        self.originals = std::mem::take(&mut self.originals)
            .into_iter()
            .map(|(it, text)| (settled(it), text))
            .collect();
        self.aliases = self
            .aliases
            .iter()
            .map(|&it| Alias { pseudonym: settled(it.pseudonym), ..it })
            .collect();
        for text in &mut self.texts {
            let respell =
                |it: Pseudonym| Some(Pseudonym { kind: *kinds.get(&it.mark)?, ..it }.to_string());
            *text = Pseudonym::reveal_in(text, respell);
        }
    }
}

impl Cast {
    fn find_again(&self, page: &mut Page<'_>) {
        let firsts: rustc_hash::FxHashSet<_> =
            self.members.keys().map(|words| &*words[0]).collect();
        let member = |words: &[Word]| {
            if let [word] = words
                && let Some(family) = word.folded.strip_suffix('s').filter(|it| firsts.contains(it))
                && self.members.get(&vec![family.to_owned()]) == Some(&(Kind::Person, false))
            {
                return Some(Kind::Person);
            }
            firsts.get(&*words[0].folded)?;
            let &(kind, needs_capital) =
                self.members.get(&Vec::from_iter(words.iter().map(|it| it.folded.clone())))?;
            (words[0].is_capitalised || !needs_capital).then_some(kind)
        };
        phrases(&page.words, member)
            .into_iter()
            .for_each(|(span, kind)| page.claim_rest(&span, kind));
    }
}

/// "Moss, Ada" as "Ada Moss". Words that are in that order already stay so.
fn in_spoken_order(words: &[Word], kind: Kind, written: &str) -> Vec<Word> {
    let mut words = words.to_vec();
    let is_as_written = words.is_sorted_by_key(|word| word.span.start);
    if let (Kind::Person, true, Some((surname, _))) = (kind, is_as_written, written.split_once(','))
    {
        let count = crate::words::words(surname).len().min(words.len());
        words.rotate_left(count);
    }
    words
}

/// `text` with each of the spans, which are in order, replaced.
pub(crate) fn replaced(
    text: &str,
    replacements: impl Iterator<Item = (Range<usize>, String)>,
) -> String {
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in replacements {
        out.extend([&text[done..span.start], &replacement]);
        done = span.end;
    }
    out + &text[done..]
}
