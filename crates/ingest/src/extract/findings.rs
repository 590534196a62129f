//! Describes the chosen entities and relations in the words of their sentences.

use std::ptr;

use veilrag_graph::SEPARATOR;

use super::passages::Passage;
use super::selection::{Link, Selection, Sighting};
use crate::language::{Class, Kind, Mention, Sentence};

/// About 70 tokens of English. The time to embed a record grows with this.
const MAX_DESCRIPTION_BYTES: usize = 320;
const MAX_KEYWORDS: usize = 3;
const ELLIPSIS: &str = "…";

/// The salience of a document's first sentence, for the entity that is its title.
const DEFINING: u8 = 255;
/// The salience of a sentence for its subject.
pub(super) const ABOUT: u8 = 128;
/// The salience of any other sentence.
pub(super) const PASSING: u8 = 64;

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

pub(super) fn describe(
    passage: &Passage<'_>,
    selection: &Selection<'_>,
    title: Option<&Mention>,
) -> Vec<Finding> {
    let entities = selection.entities.iter().map(|(&name, sightings)| {
        let is_defined = passage.is_opening && title.is_some_and(|title| title.name == name);
        entity(passage.prose, sightings, is_defined)
    });
    entities.chain(selection.links.values().map(|link| relation(passage.prose, link))).collect()
}

/// Quotes an entity's best sentence, and the next best if both are short.
fn entity(prose: &str, sightings: &[Sighting<'_>], is_defined: bool) -> Finding {
    let is_subject =
        |seen: &Sighting<'_>| ptr::eq(seen.mention, &raw const seen.statement.mentions[0]);
    let mut best_first = sightings.to_vec();
    best_first.dedup_by(|a, b| ptr::eq(a.statement, b.statement));
    if !is_defined {
        best_first.sort_by_key(|seen| (seen.mention.words.is_empty(), !is_subject(seen)));
    }
    let quote =
        |seen: &Sighting<'_>| excerpt(prose, seen.statement.sentence, seen.mention.words.start);
    let mut description = quote(&best_first[0]);
    if let Some(second) = best_first.get(1).map(quote)
        && description.len() + second.len() < MAX_DESCRIPTION_BYTES
        && second != description
    {
        description = format!("{description}{SEPARATOR}{second}");
    }
    let kind = sightings.iter().map(|seen| seen.mention.kind).fold(Kind::Concept, Kind::max);
    let salience = if is_subject(&best_first[0]) { ABOUT } else { PASSING };
    Finding {
        subject: Subject::Entity(sightings[0].mention.name.clone()),
        label: kind.label().to_owned(),
        description,
        salience: if is_defined { DEFINING } else { salience },
    }
}

fn relation(prose: &str, link: &Link<'_>) -> Finding {
    let words = &link.statement.sentence.words;
    let is_telling = |&at: &usize| {
        let covers =
            |mention: &Mention| mention.kind != Kind::Concept && mention.words.contains(&at);
        let is_address = words[at].class == Class::Honorific && at == link.from.words.end;
        words[at].has_meaning() && !is_address && !link.statement.mentions.iter().any(covers)
    };
    // The words that lead up to the second entity say most about how it is related.
    let leading = (link.from.words.end..link.to.words.start).rev().filter(is_telling);
    let mut places: Vec<usize> = leading.take(MAX_KEYWORDS).collect();
    if places.is_empty() {
        places.extend((link.to.words.start..words.len()).filter(is_telling).take(MAX_KEYWORDS));
    }
    let mut keywords: Vec<&str> = places.into_iter().map(|at| &*words[at].folded).collect();
    keywords.sort_unstable();
    keywords.dedup();
    Finding {
        subject: Subject::Relation(link.ends().map(str::to_owned)),
        label: if keywords.is_empty() { "mentions".to_owned() } else { keywords.join(",") },
        description: excerpt(prose, link.statement.sentence, link.to.words.start),
        salience: PASSING,
    }
}

/// The sentence on one line or, if it is long, the part of it around the word at `focus`.
fn excerpt(prose: &str, sentence: &Sentence<'_>, focus: usize) -> String {
    let words = &sentence.words;
    let room = MAX_DESCRIPTION_BYTES - 2 * ELLIPSIS.len();
    let (mut first, mut last) = (focus, focus);
    // What comes before a name says more about it than what follows, so that side grows faster.
    for step in (0..3).cycle() {
        let can_precede = first > 0 && words[last].end() - words[first - 1].start <= room;
        let can_follow =
            words.get(last + 1).is_some_and(|next| next.end() - words[first].start <= room);
        match (can_precede, can_follow) {
            (false, false) => break,
            (true, _) if step > 0 || !can_follow => first -= 1,
            _ => last += 1,
        }
    }
    let quoted = &prose[words[first].start..words[last].end()];
    let quoted = &quoted[..quoted.floor_char_boundary(room)];
    let quoted =
        quoted.trim_end_matches(['|', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    let [before, after] =
        [first > 0, last + 1 < words.len()].map(|is_cut| if is_cut { ELLIPSIS } else { "" });
    format!("{before}{quoted}{after}")
}
