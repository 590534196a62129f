//! Chooses the entities and relations of one chunk.
//!
//! Each costs an embedding, so their number is bounded by the length of the chunk.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::excerpt::{MAX_DESCRIPTION_BYTES, excerpt};
use crate::language::{Class, Kind, Mention, Sentence, Word};

/// Names are kept up to one for this many words.
const WORDS_PER_NAME: usize = 7;
/// Key phrases then fill up to one entity for this many words.
const WORDS_PER_ENTITY: usize = 13;
/// Relations that do not touch the title are kept up to one for this many words.
const WORDS_PER_RELATION: usize = 16;
/// A sentence that lists more entities relates its subject to only the first of them.
const MAX_SUBJECT_RELATIONS: usize = 6;
/// Entities that are further apart, in words, are related only through the subject.
const MAX_NEIGHBOUR_GAP: usize = 4;
const MAX_KEYWORDS: usize = 3;

/// The salience of the sentence that opens the document which the entity is the title of.
const DEFINING: u8 = 255;
/// The salience of a sentence that has the entity as its subject.
const ABOUT: u8 = 128;
/// The salience of any other sentence.
const PASSING: u8 = 64;

/// A chunk's sentences and what they mention.
pub(super) struct Passage<'a> {
    pub prose: &'a str,
    pub statements: Vec<Statement<'a>>,
    /// Whether its first sentence is the document's first.
    pub defines_title: bool,
}

/// A sentence and its mentions, the first of which is taken for its subject.
pub(super) struct Statement<'a> {
    pub sentence: &'a Sentence<'a>,
    pub mentions: Vec<Mention>,
}

/// What one chunk says of one record.
pub(super) struct Finding {
    pub subject: Subject,
    pub label: String,
    pub description: String,
    pub salience: u8,
}

/// The record that a finding is about.
pub(super) enum Subject {
    Entity(String),
    Relation([String; 2]),
}

impl Passage<'_> {
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.statements.iter().flat_map(|statement| &statement.mentions)
    }

    fn word_count(&self) -> usize {
        let words = self.statements.iter().flat_map(|statement| &statement.sentence.words);
        words.filter(|word| word.class != Class::Mark).count()
    }
}

/// `counts` has how often each name is mentioned nearby, and `linked` the names that earlier
/// chunks have related to the title.
pub(super) fn find<'a>(
    passage: &'a Passage<'a>,
    title: Option<&'a Mention>,
    counts: &FxHashMap<&str, usize>,
    linked: &mut FxHashSet<&'a str>,
) -> Vec<Finding> {
    let title_name = title.map(|title| title.name.as_str());
    let mut entities = choose_entities(passage, title_name, counts);
    let mut links = choose_links(passage, &entities, title_name);
    if let Some(title) = title {
        let related: FxHashSet<&str> = links.keys().flatten().copied().collect();
        let mut first_named = None;
        for sightings in entities.values().filter(|seen| seen[0].mention.name != title.name) {
            let Sighting { statement, mention } = sightings[0];
            let is_wanted =
                mention.kind != Kind::Concept || !related.contains(mention.name.as_str());
            if is_wanted && linked.insert(&mention.name) {
                let link = Link { statement, from: title, to: mention };
                links.entry(link.ends()).or_insert(link);
                first_named.get_or_insert(statement);
            }
        }
        // Both ends of a relation have a fragment from its chunk, so none outlives an end.
        if let Some(statement) = first_named {
            entities.entry(&title.name).or_insert(vec![Sighting { statement, mention: title }]);
        }
    }
    let is_defined = |name: &str| passage.defines_title && Some(name) == title_name;
    let entities =
        entities.iter().map(|(name, seen)| entity(passage.prose, seen, is_defined(name)));
    entities.chain(links.values().map(|link| link.finding(passage.prose))).collect()
}

#[derive(Clone, Copy)]
struct Sighting<'a> {
    statement: &'a Statement<'a>,
    mention: &'a Mention,
}

type Entities<'a> = IndexMap<&'a str, Vec<Sighting<'a>>>;

#[derive(Clone, Copy)]
struct Link<'a> {
    statement: &'a Statement<'a>,
    from: &'a Mention,
    to: &'a Mention,
}

/// The entities worth keeping, in order of first mention.
fn choose_entities<'a>(
    passage: &'a Passage<'a>,
    title: Option<&str>,
    counts: &FxHashMap<&str, usize>,
) -> Entities<'a> {
    let mut entities = Entities::new();
    for statement in &passage.statements {
        for mention in &statement.mentions {
            entities.entry(&mention.name).or_default().push(Sighting { statement, mention });
        }
    }
    let is_name = |name: &str| entities[name].iter().any(|seen| seen.mention.kind != Kind::Concept);
    let worth = |name: &str| {
        let Sighting { mention, .. } = entities[name][0];
        let is_implied = mention.words.is_empty();
        let specificity = if is_implied { 3 } else { mention.words.len().min(2) };
        2 * specificity + counts[name].min(4) + usize::from(name.len() >= 8)
    };
    let mut ranked: Vec<&str> = entities.keys().copied().collect();
    ranked.sort_by_cached_key(|&name| Reverse((Some(name) == title, is_name(name), worth(name))));

    let words = passage.word_count();
    let is_kept = |&(rank, name): &(usize, &str)| {
        // Among many names, one recurring phrase still says what the chunk is about.
        let words_each = if is_name(name) { WORDS_PER_NAME } else { WORDS_PER_ENTITY };
        rank < 2 + words.div_ceil(words_each)
    };
    let kept: FxHashSet<&str> =
        ranked.into_iter().enumerate().filter(is_kept).map(|(_, name)| name).collect();
    entities.retain(|name, _| kept.contains(name));
    entities
}

/// Relates each sentence's subject to what follows it, and close neighbours to each other.
fn choose_links<'a>(
    passage: &'a Passage<'a>,
    entities: &Entities<'a>,
    title: Option<&str>,
) -> IndexMap<[&'a str; 2], Link<'a>> {
    let mut candidates = Vec::new();
    for statement in &passage.statements {
        let is_kept = |mention: &&Mention| entities.contains_key(mention.name.as_str());
        let kept: Vec<&Mention> = statement.mentions.iter().filter(is_kept).collect();
        let Some((subject, rest)) = kept.split_first() else { continue };
        let link = |from, to| Link { statement, from, to };
        candidates.extend(rest.iter().take(MAX_SUBJECT_RELATIONS).map(|to| link(*subject, *to)));
        let neighbours = rest.array_windows().map(|[from, to]| link(*from, *to));
        candidates.extend(neighbours.filter(Link::joins_neighbours));
    }
    let concepts = |link: &Link<'_>| {
        [link.from, link.to].iter().filter(|end| end.kind == Kind::Concept).count()
    };
    candidates.sort_by_key(concepts);

    let mut room = 1 + passage.word_count() / WORDS_PER_RELATION;
    let mut links = IndexMap::new();
    for link in candidates {
        let ends = link.ends();
        let is_free = title.is_some_and(|title| ends.contains(&title));
        if ends[0] != ends[1] && !links.contains_key(&ends) && (is_free || room > 0) {
            room -= usize::from(!is_free);
            links.insert(ends, link);
        }
    }
    links
}

impl<'a> Link<'a> {
    fn ends(&self) -> [&'a str; 2] {
        let [a, b] = [self.from.name.as_str(), self.to.name.as_str()];
        [a.min(b), a.max(b)]
    }

    fn between(&self) -> &'a [Word<'a>] {
        &self.statement.sentence.words[self.from.words.end..self.to.words.start]
    }

    /// Items of a list are next to each other without having to do with each other.
    fn joins_neighbours(&self) -> bool {
        let between = self.between();
        let is_separator =
            |word: &Word<'_>| ["and", "or", ",", ";", "、", "和"].contains(&word.text);
        let is_link = |word: &Word<'_>| !matches!(word.class, Class::Mark | Class::Number);
        between.len() <= MAX_NEIGHBOUR_GAP
            && between.iter().any(is_link)
            && !between.iter().any(is_separator)
    }

    fn finding(&self, prose: &str) -> Finding {
        let words = &self.statement.sentence.words;
        let is_named = |at: usize| {
            let covers =
                |mention: &Mention| mention.kind != Kind::Concept && mention.words.contains(&at);
            self.statement.mentions.iter().any(covers) || self.from.words.contains(&at)
        };
        // The words that lead up to the second entity say most about how it is related.
        let keywords = |places: &mut dyn Iterator<Item = usize>| {
            let telling = places.filter(|&at| words[at].has_meaning() && !is_named(at));
            telling.take(MAX_KEYWORDS).map(|at| &*words[at].folded).collect::<Vec<_>>()
        };
        let mut label = keywords(&mut (self.from.words.end..self.to.words.start).rev());
        if label.is_empty() {
            label = keywords(&mut (self.to.words.end..words.len()));
        }
        label.sort_unstable();
        label.dedup();
        Finding {
            subject: Subject::Relation(self.ends().map(str::to_owned)),
            label: if label.is_empty() { "mentions".to_owned() } else { label.join(",") },
            description: excerpt(prose, self.statement.sentence, self.to.words.start),
            salience: PASSING,
        }
    }
}

/// Describes an entity by its best sentence, and by the next best if both are short.
fn entity(prose: &str, sightings: &[Sighting<'_>], is_defined: bool) -> Finding {
    let is_subject =
        |seen: &Sighting<'_>| std::ptr::eq(&raw const seen.statement.mentions[0], seen.mention);
    let mut best_first = sightings.to_vec();
    best_first.dedup_by(|a, b| std::ptr::eq(a.statement, b.statement));
    if !is_defined {
        best_first.sort_by_key(|seen| (!is_subject(seen), seen.mention.words.is_empty()));
    }
    let quote = |seen: &Sighting<'_>| {
        excerpt(
            prose,
            seen.statement.sentence,
            if is_defined { 0 } else { seen.mention.words.start },
        )
    };
    let mut description = quote(&best_first[0]);
    if let Some(second) = best_first.get(1).map(quote)
        && description.len() + second.len() < MAX_DESCRIPTION_BYTES
        && second != description
    {
        description = format!("{description} {second}");
    }
    let kind = sightings.iter().map(|seen| seen.mention.kind).max().unwrap_or(Kind::Name);
    Finding {
        subject: Subject::Entity(sightings[0].mention.name.clone()),
        label: kind.label().to_owned(),
        description,
        salience: match () {
            () if is_defined => DEFINING,
            () if is_subject(&best_first[0]) => ABOUT,
            () => PASSING,
        },
    }
}
