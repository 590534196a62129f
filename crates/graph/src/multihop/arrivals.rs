//! The weight that chunks have gathered, and where most of it came from.

use rustc_hash::FxHashMap;

use super::Step;
use crate::{ChunkId, EntityId, keep_best};

pub(super) type Link = Step<EntityId, ChunkId>;

/// Weight that has reached a chunk, and the greatest part of it with the way that that came.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) weight: f32,
    greatest: f32,
    pub(super) link: Link,
    /// Which of the chunks that have passed weight on it came from, if not from the question.
    pub(super) sender: Option<usize>,
}

#[derive(Default)]
pub(super) struct Arrivals(pub(super) FxHashMap<ChunkId, Arrival>);

impl Arrivals {
    pub(super) fn add(&mut self, chunk: ChunkId, weight: f32, link: Link, sender: Option<usize>) {
        self.merge(chunk, Arrival { weight, greatest: weight, link, sender });
    }

    pub(super) fn merge(&mut self, chunk: ChunkId, new: Arrival) {
        let add = |old: &mut Arrival| {
            let greater = if new.greatest > old.greatest { new } else { *old };
            *old = Arrival { weight: old.weight + new.weight, ..greater };
        };
        self.0.entry(chunk).and_modify(add).or_insert(new);
    }

    pub(super) fn best(&self, count: usize) -> Vec<(ChunkId, Arrival)> {
        let mut all = Vec::from_iter(self.0.iter().map(|(&chunk, &arrival)| (chunk, arrival)));
        keep_best(&mut all, count, |a, b| b.1.weight.total_cmp(&a.1.weight).then(a.0.cmp(&b.0)));
        all
    }
}
