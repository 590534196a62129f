//! Personalised PageRank by forward pushes, from the question to chunks and on through names.
//!
//! The walk is biased: from a chunk it favours those that have what the question asks and that
//! chunk lacks. Its work is capped, so it takes about the same time in any vault.

use rustc_hash::FxHashMap;

use super::arrivals::{Arrival, Arrivals, Link};
use super::matches::Words;
use super::{Hop, Leads, Matches, Role, Step, Term, Web, documents_first, missed};
use crate::retrieve::COSINE_FLOOR;
use crate::{ChunkId, DocumentId, EntityId};

/// At each hop: how many chunks pass weight on, and what share of their own.
const HOPS: [(usize, f32); 3] = [(8, 0.9), (4, 0.5), (2, 0.5)];
/// Of the best chunk's weight. Less than this is noise.
const LEAST_SHARE: f32 = 0.001;
/// A name or a title's word that more chunks have ties none of them together.
const MAX_FAN: usize = 256;
/// The most ties that one chunk passes its weight along.
const MAX_TIES: usize = 1024;

/// How a chunk's likeness to the question scales its weight: as a seed, and at the end of a tie.
const SEED_ODDS: Odds = Odds { meaning: 18.0, wording: 2.5 };
const TIE_ODDS: Odds = Odds { meaning: 2.5, wording: 5.0 };
/// The share of those odds that holds for a seed that the question names.
const NAMED_ODDS: f32 = 0.15;

// Weights of seeds, beside one for the chunk that is most like the question.
const TITLE_SEED: f32 = 2.5;
const ENTITY_SEED: f32 = 0.5;
const EXACT_SEED: f32 = 0.3;
/// The most for all that are only like it, so that form letters do not drown what it names.
const ALIKE_SEEDS: f32 = 2.5;
/// For "Dark River", when the question says all of "Dark River Falls".
const OUTDONE_TITLE: f32 = 0.125;

/// An entity's own document counts as so many that only name it.
const OWN_DOCUMENT: f32 = 12.0;
/// The tie to a title that a chunk says, beside one for all of an entity's weight.
const TITLE_TIE: f32 = 0.6;
/// A tie to nowhere, so that a chunk with only weak ties passes little on.
const LEAK: f32 = 1.3;
/// The least share of a title that counts as saying it.
const LEAST_OF_TITLE: f32 = 0.4;
/// Words that are this rare together single a title out.
const TELLING_RARITY: f32 = 1.25;

/// What propagation needs to know of a chunk.
pub struct Facts<'a> {
    /// Its cosine to the question.
    pub cosine: f32,
    /// Its [set](Term::set) of terms.
    pub terms: &'a [Term],
    /// Its document.
    pub document: DocumentId,
}

/// Log-odds for each unit of cosine, and of [`Spread::wording`].
#[derive(Clone, Copy)]
struct Odds {
    meaning: f32,
    wording: f32,
}

struct Spread<'a, F> {
    web: &'a Web,
    matches: &'a Matches,
    facts: F,
    senders: Vec<(ChunkId, Arrival)>,
}

impl Matches {
    /// The best `count` chunks, from the question's words and names and the chunks `near` it.
    pub fn spread<'a>(
        &self,
        web: &Web,
        near: &[ChunkId],
        facts: impl Fn(ChunkId) -> Facts<'a>,
        count: usize,
    ) -> Leads {
        let mut spread = Spread { web, matches: self, facts, senders: Vec::new() };
        let mut fresh = spread.seeds(near);
        let mut total = Arrivals(fresh.0.clone());
        for (frontier, share) in HOPS {
            let mut next = Arrivals::default();
            fresh.best(frontier).into_iter().for_each(|it| spread.push(it, share, &mut next));
            next.0.iter().for_each(|(&chunk, &arrival)| total.merge(chunk, arrival));
            fresh = next;
        }
        let mut best = total.best(4 * count);
        let most = best.first().map_or(1.0, |(_, arrival)| arrival.weight);
        best.retain(|(_, arrival)| arrival.weight >= LEAST_SHARE * most);
        let document = |(chunk, _)| (spread.facts)(chunk).document;
        let log_weight = |(_, arrival): (_, Arrival)| arrival.weight.ln();
        documents_first(&mut best, count, document, log_weight);
        // An exact term's chunk may have little weight, and still must not be left out.
        let chosen = Vec::from_iter(best.iter().map(|&(chunk, _)| chunk));
        let missed = missed(&self.exact, &chosen, count);
        best.truncate(count - missed.len());
        best.extend(missed.into_iter().map(|chunk| (chunk, total.0[&chunk])));
        documents_first(&mut best, count, document, log_weight);
        let hop = |&(chunk, arrival): &(ChunkId, Arrival)| Hop {
            chunk,
            score: arrival.weight / most,
            trail: spread.trail(chunk, arrival),
        };
        Leads { hops: best.iter().map(hop).collect(), ..self.leads() }
    }
}

impl<'a, F: Fn(ChunkId) -> Facts<'a>> Spread<'_, F> {
    fn seeds(&self, near: &[ChunkId]) -> Arrivals {
        let Self { matches, facts, .. } = self;
        let (mut seeds, mut chunks) = (Arrivals::default(), near.to_vec());
        chunks.retain(|&chunk| facts(chunk).cosine >= COSINE_FLOOR);
        chunks.extend(Vec::from_iter(matches.worded.iter().filter(|it| !chunks.contains(it))));
        let odds = |chunk| self.odds(SEED_ODDS, chunk, !0);
        let best = chunks.iter().map(|&chunk| odds(chunk)).fold(f32::MIN, f32::max);
        let crowd: f32 = chunks.iter().map(|&chunk| (odds(chunk) - best).exp()).sum();
        let scale = (ALIKE_SEEDS / crowd).min(1.0);
        for &chunk in &chunks {
            let is_meant = near.contains(&chunk) && facts(chunk).cosine >= COSINE_FLOOR;
            let link = if is_meant { Step::Meaning } else { Step::Words };
            seeds.add(chunk, scale * (odds(chunk) - best).exp(), link, None);
        }
        let bias = |chunk| (NAMED_ODDS * (odds(chunk) - best).min(0.0)).exp();
        for (chunk, strength) in self.titles_asked() {
            seeds.add(chunk, TITLE_SEED * strength * bias(chunk), self.title_link(chunk), None);
        }
        for &entity in &matches.entities {
            for (chunk, share) in self.fan(entity) {
                seeds.add(chunk, ENTITY_SEED * share * bias(chunk), Step::Entity(entity), None);
            }
        }
        for holders in &matches.exact {
            for &chunk in &holders.best {
                seeds.add(chunk, EXACT_SEED / holders.all.len() as f32, Step::Words, None);
            }
        }
        seeds
    }

    /// Passes a share of a chunk's weight on, to those that share its names or whose title it has.
    fn push(&mut self, (from, arrival): (ChunkId, Arrival), share: f32, next: &mut Arrivals) {
        let Self { web, matches, facts, .. } = &*self;
        let earlier = Vec::from_iter(self.ancestors(from, arrival).map(|(chunk, _)| chunk));
        let lacking = !earlier.iter().fold(0, |held, &chunk| held | matches.held[chunk as usize]);
        let mut ties = Arrivals::default();
        for (chunk, strength) in self.titles_in(facts(from).terms) {
            ties.add(chunk, TITLE_TIE * strength, self.title_link(chunk), None);
        }
        // What the question names is no bridge: it has led to its own chunks already.
        let entities = web.entities_of.get(from).iter().map(|&(entity, _)| entity);
        let mut entities = Vec::from_iter(entities.filter(|it| !matches.entities.contains(it)));
        entities.sort_by_key(|&entity| web.chunks_of.get(entity).len());
        let shares = entities.iter().flat_map(|&it| self.fan(it).map(move |share| (it, share)));
        for (entity, (chunk, share)) in shares.take(MAX_TIES) {
            ties.add(chunk, share, Step::Entity(entity), None);
        }
        ties.0.retain(|chunk, _| !earlier.contains(chunk));
        for (&chunk, tie) in &mut ties.0 {
            // Squared, so that one rare name outweighs many common ones.
            tie.weight = tie.weight.powi(2) * self.odds(TIE_ODDS, chunk, lacking).exp();
        }
        let ties = ties.best(MAX_TIES);
        let total = LEAK + ties.iter().map(|(_, tie)| tie.weight).sum::<f32>();
        for (chunk, tie) in ties {
            let weight = share * arrival.weight * tie.weight / total;
            next.add(chunk, weight, tie.link, Some(self.senders.len()));
        }
        self.senders.push((from, arrival));
    }

    /// How like the question a chunk is, counting only those of its words that are `wanted`.
    fn odds(&self, Odds { meaning, wording }: Odds, chunk: ChunkId, wanted: Words) -> f32 {
        meaning * (self.facts)(chunk).cosine + wording * self.wording(chunk, wanted)
    }

    /// In a long question, each word counts for a little less.
    fn wording(&self, chunk: ChunkId, wanted: Words) -> f32 {
        let Matches { held, total_rarity, .. } = self.matches;
        self.matches.worth(held[chunk as usize] & wanted) / total_rarity.max(1.0).sqrt().sqrt()
    }

    /// An entity's chunks, each with its share of the entity's weight.
    fn fan(&self, entity: EntityId) -> impl Iterator<Item = (ChunkId, f32)> {
        let chunks = Some(self.web.chunks_of.get(entity)).filter(|it| it.len() <= MAX_FAN);
        let chunks = chunks.unwrap_or_default();
        let weight = |role| if role == Role::Title { OWN_DOCUMENT } else { 1.0 };
        let total: f32 = chunks.iter().map(|&(_, role)| weight(role)).sum();
        chunks.iter().map(move |&(chunk, role)| (chunk, weight(role) / total))
    }

    /// [`Spread::titles_in`] the question, where a title yields to a stronger one that includes it.
    fn titles_asked(&self) -> Vec<(ChunkId, f32)> {
        let words = Vec::from_iter(self.matches.words.iter().map(|&(word, _)| word));
        let said = |chunk: ChunkId| -> Words {
            let title = self.web.titles.get(chunk).iter();
            title
                .filter_map(|it| words.iter().position(|&word| word == it.0))
                .map(|bit| 1 << bit)
                .sum()
        };
        let titles = self.titles_in(&Term::set(words.clone()));
        let mut strongest = FxHashMap::<Words, f32>::default();
        for &(chunk, strength) in &titles {
            let most = strongest.entry(said(chunk)).or_default();
            *most = most.max(strength);
        }
        let weighed = |(chunk, strength)| {
            let own = said(chunk);
            let outdoes = |(&other, &most): (&Words, &f32)| {
                other & own == own && other != own && most > strength
            };
            (chunk, if strongest.iter().any(outdoes) { OUTDONE_TITLE * strength } else { strength })
        };
        titles.into_iter().map(weighed).collect()
    }

    /// The chunks whose titles are mostly among the sorted `terms`, and how telling that is.
    fn titles_in(&self, terms: &[Term]) -> Vec<(ChunkId, f32)> {
        let lists = terms.iter().map(|term| self.web.titled.get(term.word()));
        let mut lists = Vec::from_iter(lists.filter(|it| (1..=MAX_FAN).contains(&it.len())));
        // The cap drops the commonest words, and the hashes' key has no say in which.
        lists.sort_unstable_by_key(|&it| (it.len(), it));
        let mut chunks = Vec::from_iter(lists.into_iter().flatten().copied().take(MAX_TIES));
        chunks.sort_unstable();
        chunks.dedup();
        let strength = |chunk: ChunkId| {
            let title = self.web.titles.get(chunk);
            let has = |word| terms.binary_search_by_key(&word, |term| term.word()).is_ok();
            let found: f32 = title.iter().filter(|it| has(it.0)).map(|it| it.1).sum();
            let share = found / title.iter().map(|it| it.1).sum::<f32>();
            let strength = share.powi(2) * (found / TELLING_RARITY).min(1.0).powi(3);
            (share >= LEAST_OF_TITLE).then_some((chunk, strength))
        };
        chunks.into_iter().filter_map(strength).collect()
    }

    fn title_link(&self, chunk: ChunkId) -> Link {
        let entity = self.web.entities_of.get(chunk).iter().find(|(_, role)| *role == Role::Title);
        entity.map_or(Step::Title, |&(entity, _)| Step::Entity(entity))
    }

    /// A chunk, and those that its weight came through, last first.
    fn ancestors(
        &self,
        chunk: ChunkId,
        arrival: Arrival,
    ) -> impl Iterator<Item = (ChunkId, Arrival)> {
        std::iter::successors(Some((chunk, arrival)), |(_, it)| Some(self.senders[it.sender?]))
    }

    fn trail(&self, chunk: ChunkId, arrival: Arrival) -> Vec<Link> {
        let steps = self.ancestors(chunk, arrival).flat_map(|(it, by)| [Step::Chunk(it), by.link]);
        let mut trail = Vec::from_iter(steps);
        trail.reverse();
        trail
    }
}
