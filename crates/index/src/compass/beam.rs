//! HNSW's search of one layer that is in memory.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

/// The better is the greater, and of two that tie, the lower node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scored {
    pub score: f32,
    pub node: u32,
}

/// Holds the buffers that one thread reuses from search to search.
#[derive(Default)]
pub(super) struct Beam {
    seen: FxHashSet<u32>,
    unexpanded: BinaryHeap<Scored>,
    fresh: Vec<u32>,
    scores: Vec<f32>,
}

impl Beam {
    /// The best `width` nodes that it meets from `entries`, best first.
    pub fn search<const DEGREE: usize>(
        &mut self,
        layer: &[[u32; DEGREE]],
        entries: &[Scored],
        width: usize,
        score: impl Fn(&[u32], &mut Vec<f32>),
    ) -> Vec<Scored> {
        let Self { seen, unexpanded, fresh, scores } = self;
        seen.clear();
        seen.extend(entries.iter().map(|entry| entry.node));
        unexpanded.clear();
        unexpanded.extend(entries);
        let mut best: BinaryHeap<_> = entries.iter().copied().map(Reverse).collect();
        while let Some(next) = unexpanded.pop() {
            if best.len() >= width && best.peek().is_some_and(|worst| next < worst.0) {
                break;
            }
            fresh.clear();
            fresh.extend(listed(&layer[next.node as usize]).filter(|&node| seen.insert(node)));
            scores.clear();
            score(fresh, scores);
            for (&node, &score) in fresh.iter().zip(&*scores) {
                let found = Scored { score, node };
                if best.len() < width {
                    best.push(Reverse(found));
                } else if let Some(mut worst) = best.peek_mut().filter(|worst| worst.0 < found) {
                    worst.0 = found;
                } else {
                    continue;
                }
                unexpanded.push(found);
            }
        }
        best.into_sorted_vec().into_iter().map(|it| it.0).collect()
    }
}

/// The nodes of a list, which has each plus one and then zeros.
pub(super) fn listed(list: &[u32]) -> impl Iterator<Item = u32> {
    list.iter().map_while(|node| node.checked_sub(1))
}

pub(super) fn list_of<const DEGREE: usize>(nodes: impl Iterator<Item = u32>) -> [u32; DEGREE] {
    let mut list = [0; DEGREE];
    list.iter_mut().zip(nodes).for_each(|(entry, node)| *entry = node + 1);
    list
}

impl Eq for Scored {}

impl Ord for Scored {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(other.node.cmp(&self.node))
    }
}

impl PartialOrd for Scored {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
