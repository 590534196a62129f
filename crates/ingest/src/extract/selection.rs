//! Chooses which of a chunk's mentions become entities, and which pairs become relations.
//!
//! Each costs an embedding, so their number is bounded by the length of the chunk.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Window;
use super::passages::{Passage, Statement};
use crate::language::{Class, Kind, Mention, Word};

/// Names are kept up to one for this many words.
const WORDS_PER_NAME: usize = 7;
/// Key phrases then fill up to one entity for this many words.
const WORDS_PER_ENTITY: usize = 16;
/// Past the title's relations and each entity's first, one is kept for this many words.
const WORDS_PER_RELATION: usize = 40;
/// A key phrase of this worth is kept however many names there are, up to the next limit.
const TECHNICAL_WORTH: usize = 5;
const WORDS_PER_TECHNICAL_TERM: usize = 30;
/// A key phrase of less worth is kept only to give a chunk two entities.
const MIN_WORTH: usize = 2;
/// A clause that lists more entities relates its subject to only the first of them.
const MAX_SUBJECT_RELATIONS: usize = 6;
/// Entities that are further apart, in words, are related only through the subject.
const MAX_NEIGHBOUR_GAP: usize = 4;

/// The records of one chunk, each in order of first mention.
pub(super) struct Selection<'a> {
    pub entities: IndexMap<&'a str, Vec<Sighting<'a>>>,
    pub links: IndexMap<[&'a str; 2], Link<'a>>,
}

/// A mention and its sentence.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub statement: &'a Statement<'a>,
    pub mention: &'a Mention,
}

/// Two mentions in the order of their sentence.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub statement: &'a Statement<'a>,
    pub from: &'a Mention,
    pub to: &'a Mention,
}

/// Selects for each chunk of a stretch in turn.
pub(super) struct Selector<'a> {
    title: Option<&'a Mention>,
    window: Window<'a>,
    /// How often the stretch mentions each name.
    counts: FxHashMap<&'a str, usize>,
    /// The names that earlier chunks have related to the title.
    linked: FxHashSet<&'a str>,
}

impl<'a> Selector<'a> {
    pub fn new(
        passages: &'a [Passage<'a>],
        title: Option<&'a Mention>,
        window: Window<'a>,
    ) -> Self {
        let mut counts = FxHashMap::default();
        for mention in passages.iter().flat_map(Passage::mentions) {
            *counts.entry(mention.name.as_str()).or_default() += 1;
        }
        Self { title, window, counts, linked: FxHashSet::default() }
    }

    pub fn select(&mut self, passage: &'a Passage<'a>) -> Selection<'a> {
        let words = passage.statements.iter().flat_map(|statement| &statement.sentence.words);
        // East Asian words say about twice as much each, having no articles between them.
        let weight = |word: &Word<'_>| {
            usize::from(word.class != Class::Mark) + usize::from(word.is_east_asian())
        };
        let length = words.map(weight).sum();

        let mut selection = Selection { entities: IndexMap::new(), links: IndexMap::new() };
        for statement in &passage.statements {
            for mention in &statement.mentions {
                selection
                    .entities
                    .entry(&mention.name)
                    .or_default()
                    .push(Sighting { statement, mention });
            }
        }
        self.thin_entities(&mut selection, length);
        self.link_within_sentences(&mut selection, passage, length);
        if let Some(title) = self.title {
            self.link_to_title(&mut selection, title, passage.is_opening);
        }
        selection
    }

    fn is_title(&self, name: &str) -> bool {
        self.title.is_some_and(|title| title.name == name)
    }

    /// How well a mention would link texts that belong together.
    fn worth(&self, mention: &Mention) -> usize {
        let name = mention.name.as_str();
        // The embedder has one token for each common word, and spells the rare ones out.
        let count = self.window.count;
        let pieces = count(name).saturating_sub(count("a"));
        let spaces = name.matches([' ', '-']).count();
        let rarity = match (mention.kind, pieces.saturating_sub(spaces)) {
            (Kind::Concept, 0) => 0,
            (Kind::Concept, 1) => 2,
            _ => 4,
        };
        let is_compound = mention.words.len() != 1;
        rarity
            + 2 * usize::from(is_compound)
            + usize::from(name.len() >= 6)
            + 2 * (self.counts[name] - 1).min(2)
    }

    fn thin_entities(&self, selection: &mut Selection<'a>, length: usize) {
        let ranks = selection.entities.iter().map(|(&name, sightings)| {
            let is_name = sightings.iter().any(|seen| seen.mention.kind != Kind::Concept);
            (self.is_title(name), is_name, self.worth(sightings[0].mention), name)
        });
        let mut ranked: Vec<_> = ranks.collect();
        ranked.sort_by_key(|&(is_title, is_name, worth, _)| Reverse((is_title, is_name, worth)));

        let mut kept = FxHashSet::default();
        let mut phrases = 0;
        // With no title to relate them to, a short text needs more entities to have a relation.
        let floor = if self.title.is_some() { 2 } else { 4 };
        for (_, is_name, worth, name) in ranked {
            let has_room = if is_name {
                kept.len() < 3 + length / WORDS_PER_NAME
            } else {
                kept.len() < 2
                    || (worth >= MIN_WORTH && kept.len() < floor + length / WORDS_PER_ENTITY)
                    || (worth >= TECHNICAL_WORTH && phrases <= length / WORDS_PER_TECHNICAL_TERM)
            };
            if has_room {
                kept.insert(name);
                phrases += usize::from(!is_name);
            }
        }
        selection.entities.retain(|name, _| kept.contains(name));
    }

    /// Relates each clause's subject to what follows it, and close neighbours to each other.
    fn link_within_sentences(
        &self,
        selection: &mut Selection<'a>,
        passage: &'a Passage<'a>,
        length: usize,
    ) {
        let mut candidates = Vec::new();
        for statement in &passage.statements {
            let link = |from, to| Link { statement, from, to };
            let is_kept =
                |mention: &&Mention| selection.entities.contains_key(mention.name.as_str());
            let kept: Vec<&Mention> = statement.mentions.iter().filter(is_kept).collect();
            for clause in kept.chunk_by(|from, to| !link(from, to).crosses(&[";", "；"])) {
                let (subject, rest) = (clause[0], &clause[1..]);
                candidates
                    .extend(rest.iter().take(MAX_SUBJECT_RELATIONS).map(|to| link(subject, to)));
                let neighbours = rest.array_windows().map(|[from, to]| link(from, to));
                candidates.extend(neighbours.filter(Link::joins_neighbours));
            }
        }
        candidates.sort_by_key(|link| {
            let phrases =
                [link.from, link.to].iter().filter(|end| end.kind == Kind::Concept).count();
            link.between().len() + 2 * MAX_NEIGHBOUR_GAP * phrases
        });

        // The opening chunk's names are all related to the title next, so none is left alone.
        let is_covered = passage.is_opening && self.title.is_some();
        let mut related = FxHashSet::default();
        let mut room = length / WORDS_PER_RELATION;
        for link in candidates {
            let ends = link.ends();
            let is_first = !is_covered && ends.iter().any(|end| !related.contains(end));
            let is_free = is_first || ends.iter().any(|end| self.is_title(end));
            if ends[0] != ends[1] && !selection.links.contains_key(&ends) && (is_free || room > 0) {
                room -= usize::from(!is_free);
                related.extend(ends);
                selection.links.insert(ends, link);
            }
        }
    }

    /// Relates the title, once, to the names of the opening chunk, to names that recur, and to
    /// whatever would otherwise have no relation.
    fn link_to_title(
        &mut self,
        selection: &mut Selection<'a>,
        title: &'a Mention,
        is_opening: bool,
    ) {
        let related: FxHashSet<&str> = selection.links.keys().flatten().copied().collect();
        let mut first_linked = None;
        for (&name, sightings) in &selection.entities {
            let Sighting { statement, mention } = sightings[0];
            let is_prominent =
                mention.kind != Kind::Concept && (is_opening || self.counts[name] > 1);
            if name != title.name
                && (is_prominent || !related.contains(name))
                && self.linked.insert(name)
            {
                let link = Link { statement, from: title, to: mention };
                selection.links.entry(link.ends()).or_insert(link);
                first_linked.get_or_insert(statement);
            }
        }
        // Both ends of a relation have a fragment from its chunk, so no erasure strands it.
        if let Some(statement) = first_linked {
            selection
                .entities
                .entry(&title.name)
                .or_insert(vec![Sighting { statement, mention: title }]);
        }
    }
}

impl<'a> Link<'a> {
    pub fn ends(&self) -> [&'a str; 2] {
        let [a, b] = [self.from.name.as_str(), self.to.name.as_str()];
        [a.min(b), a.max(b)]
    }

    fn between(&self) -> &'a [Word<'a>] {
        &self.statement.sentence.words[self.from.words.end..self.to.words.start]
    }

    fn crosses(&self, separators: &[&str]) -> bool {
        self.between().iter().any(|word| separators.contains(&word.text))
    }

    /// Items of a list are next to each other without having to do with each other.
    fn joins_neighbours(&self) -> bool {
        let is_link = |word: &Word<'_>| !matches!(word.class, Class::Mark | Class::Number);
        self.between().len() <= MAX_NEIGHBOUR_GAP
            && self.between().iter().any(is_link)
            && !self.crosses(&["and", "or", ",", "、", "和"])
    }
}
