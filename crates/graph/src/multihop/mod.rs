//! Retrieval by words and by personalised PageRank. It needs only integers, so it costs no round.

mod arrivals;
mod matches;
mod spread;
mod web;

use std::hash::Hash;

pub use matches::{Cues, Matches, Oddity};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
pub use spread::Facts;
pub use web::{Role, Term, Web};

use crate::{ChunkId, EntityId};

/// What a chunk is worth once its document has a better one.
const REPEAT_SHARE: f32 = 0.2;

/// What words and links lead to.
#[derive(Clone, Debug, Default)]
pub struct Leads {
    /// Best first, with each document's best chunk before any second one.
    pub hops: Vec<Hop>,
    /// For each of the question's exact terms, the rarest first.
    pub(crate) exact: Vec<Holders>,
}

/// The chunks that have a term.
#[derive(Clone, Debug)]
pub(crate) struct Holders {
    pub(crate) oddity: Oddity,
    /// In row order.
    pub(crate) all: Vec<ChunkId>,
    pub(crate) best: Vec<ChunkId>,
}

/// A chunk that propagation reached.
#[derive(Clone, Debug)]
pub struct Hop {
    /// Its row.
    pub chunk: ChunkId,
    /// Its rank's weight, as a share of the best chunk's.
    pub score: f32,
    /// The way that brought it most of that: a link and then a chunk, in turn.
    pub trail: Vec<Step<EntityId, ChunkId>>,
}

/// One step from a question to a chunk. A result has names and ids in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "step", content = "name")]
pub enum Step<Entity = String, Chunk = String> {
    /// The next chunk is near the question in meaning.
    Meaning,
    /// The next chunk has the question's words.
    Words,
    /// What came before has the words of the next chunk's title.
    Title,
    /// What came before and the next chunk both name this.
    Entity(Entity),
    /// A chunk.
    Chunk(Chunk),
}

/// Keeps `count` of `items`, which come best first, and brings each document's best before any
/// second one. A second one keeps its place only against a first that is far lighter.
pub(crate) fn documents_first<T: Copy, D: Eq + Hash>(
    items: &mut Vec<T>,
    count: usize,
    document: impl Fn(T) -> D,
    log_weight: impl Fn(T) -> f32,
) {
    let mut seen = FxHashSet::default();
    let mut marked = Vec::from_iter(items.drain(..).map(|it| (it, !seen.insert(document(it)))));
    let worth = |&(it, is_repeat): &(T, bool)| {
        log_weight(it) + if is_repeat { REPEAT_SHARE.ln() } else { 0.0 }
    };
    marked.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    marked.truncate(count);
    marked.sort_by_key(|&(_, is_repeat)| is_repeat);
    items.extend(marked.into_iter().map(|(it, _)| it));
}

/// How many of a result's `places` exact terms may claim.
pub(crate) fn exact_places(places: usize) -> usize {
    places.div_ceil(4)
}

/// The best chunk for each exact term that none of `chosen` has, within their share of `places`.
pub(crate) fn missed(exact: &[Holders], chosen: &[ChunkId], places: usize) -> Vec<ChunkId> {
    let mut missed = Vec::new();
    for holders in exact {
        if !chosen.iter().chain(&missed).any(|&chunk| holders.has(chunk)) {
            missed.extend(holders.best.first());
        }
    }
    missed.truncate(exact_places(places));
    missed
}

impl Holders {
    pub(crate) fn has(&self, chunk: ChunkId) -> bool {
        self.all.binary_search(&chunk).is_ok()
    }
}

impl Hop {
    pub(crate) fn entities(&self) -> impl Iterator<Item = EntityId> {
        self.trail
            .iter()
            .filter_map(|step| if let Step::Entity(it) = step { Some(*it) } else { None })
    }
}
