//! One search, as a series of batches to fetch. It does no I/O.

use std::collections::BinaryHeap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::beam::{Scored, listed};
use super::sketch::Estimator;
use super::{Compass, DEGREE, split};
use crate::cosine;

/// With the round for source chunks and the one for text, a query then makes eight.
const ROUNDS: usize = 6;
/// How many neighbours are fetched, on average, for each node whose neighbours are looked at.
const FILTER_WIDTH: usize = 2;
/// The scanned tier's estimates are seldom further out than this.
const TIER_ERROR: f32 = 0.05;
/// A thread takes at least this many, which outweighs the cost of waking it.
const SKETCHES_PER_TASK: usize = 4096;

/// The public size of a walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// How many rows it is to find.
    pub top_k: usize,
    /// Its rounds. It makes all of them, whatever it finds.
    pub rounds: usize,
    /// The most blocks in each.
    pub batch: usize,
}

/// Call [`Walk::next_batch`] and then [`Walk::absorb`], once for each round.
pub struct Walk {
    budget: Budget,
    query: Vec<f32>,
    estimator: Estimator,
    heard_of: FxHashSet<u32>,
    /// Those of them that it has not asked for, by their sketches.
    frontier: BinaryHeap<Scored>,
    /// The fetched nodes whose neighbours it has not looked at, each by its place in `lists`.
    unexpanded: BinaryHeap<Scored>,
    lists: Vec<[u32; DEGREE]>,
    /// The whole scanned tier, by rising row, and its best visible rows that were not asked for.
    tier: Vec<Scored>,
    waiting: Vec<Scored>,
    asked: Vec<u32>,
    /// The exact cosines of the rows that it has fetched, best first.
    found: Vec<Scored>,
}

impl Budget {
    /// Enough to find 99% of the best `top_k` among 100,000 text embeddings, and 98% among a million.
    pub fn new(top_k: usize, rows: usize) -> Self {
        // From 131,072 rows on, each doubling takes an eighth more reads.
        let doublings = (rows >> 16).max(1).ilog2() as usize;
        Self { top_k, rounds: ROUNDS, batch: (48 + 3 * top_k / 2) * (8 + doublings) / 8 }
    }

    /// Twice what a 2021 server core with cold caches takes to absorb a batch and choose the next.
    pub fn think_micros(&self, dimension: usize) -> u32 {
        (self.batch * (7000 + dimension / 2) / 1000) as u32
    }
}

impl Walk {
    /// A walk towards the unit vector `query`, which enters the graph near `nudged`.
    ///
    /// With a filter, the upper layers may lead nowhere near a `visible` row. It then enters at
    /// the best of all the visible rows' sketches.
    pub fn new(
        compass: &Compass,
        (query, nudged): (&[f32], &[f32]),
        budget: Budget,
        visible: Option<&(dyn Fn(u32) -> bool + Sync)>,
    ) -> Self {
        let (reads, shows) = (budget.rounds * budget.batch, |row| visible.is_none_or(|it| it(row)));
        let (sketches, entry) = (&compass.sketches, compass.sketches.estimator(nudged));
        let estimate = |node| {
            (sketches.has(node) && shows(node))
                .then(|| Scored { score: entry.of(sketches, node), node })
        };
        let entries = if visible.is_some() || sketches.nodes() <= reads || compass.is_worn(0) {
            let all = (0..sketches.rows()).into_par_iter().with_min_len(SKETCHES_PER_TASK);
            all.filter_map(estimate).collect()
        } else {
            let upper = compass.descend(&entry, 2 * budget.batch).into_iter().map(|it| it.node);
            let upper = upper.filter(|node| !compass.border.contains(node));
            let some = Vec::from_iter(upper.chain(compass.border.iter().copied()));
            some.into_par_iter().with_min_len(SKETCHES_PER_TASK).filter_map(estimate).collect()
        };
        let entries = best(entries, reads);
        let tier = compass.tier.estimates(query);
        let mut waiting = best(tier.iter().filter(|it| shows(it.node)).copied().collect(), reads);
        waiting.reverse();
        Self {
            budget,
            query: query.to_vec(),
            estimator: compass.sketches.estimator(query),
            heard_of: entries.iter().map(|it| it.node).collect(),
            frontier: entries.into(),
            unexpanded: BinaryHeap::new(),
            lists: Vec::with_capacity(reads),
            tier,
            waiting,
            asked: Vec::new(),
            found: Vec::with_capacity(reads),
        }
    }

    /// The rows whose blocks to fetch next: at most a batch, which the caller pads.
    pub fn next_batch(&mut self, compass: &Compass, visible: impl Fn(u32) -> bool) -> &[u32] {
        let Budget { top_k, batch, .. } = self.budget;
        // Speculative prefetch: the best few nodes are expanded together.
        let mut speculation = batch / FILTER_WIDTH;
        while (speculation > 0 || self.frontier.len() < batch)
            && let Some(parent) = self.unexpanded.pop()
        {
            speculation = speculation.saturating_sub(1);
            let list = listed(&self.lists[parent.node as usize]);
            let fresh = list.filter(|&node| self.heard_of.insert(node));
            let fresh = Vec::from_iter(fresh.filter(|&it| compass.sketches.has(it) && visible(it)));
            // Directional filtering: sketches choose among the neighbours.
            let estimate =
                |node| Scored { score: self.estimator.of(&compass.sketches, node), node };
            self.frontier.extend(fresh.into_iter().map(estimate));
        }

        // The scanned tier gets up to half, for rows that could still be among the best.
        let bar = self.found.get(top_k - 1).map_or(f32::NEG_INFINITY, |it| it.score) - TIER_ERROR;
        let hopeful = self.waiting.iter().rev().take(batch / 2).filter(|it| it.score >= bar);
        let from_graph = (batch - hopeful.count()).min(self.frontier.len());
        let from_tier = self.waiting.len().saturating_sub(batch - from_graph);
        self.asked.clear();
        self.asked.extend(self.waiting.drain(from_tier..).map(|it| it.node));
        let nodes = std::iter::from_fn(|| self.frontier.pop()).take(from_graph);
        self.asked.extend(nodes.map(|it| it.node));
        &self.asked
    }

    /// Takes the blocks of the last batch from the front of `blocks`.
    pub fn absorb<'a>(&mut self, blocks: &mut impl Iterator<Item = &'a [u8]>) {
        for (&node, (vector, list)) in self.asked.iter().zip(blocks.map(split)) {
            let score = cosine(&self.query, vector);
            self.found.push(Scored { score, node });
            if list[0] != 0 {
                self.unexpanded.push(Scored { score, node: self.lists.len() as u32 });
                self.lists.push(list);
            }
        }
        self.found.sort_by(|a, b| b.cmp(a));
    }

    /// The rows that it has fetched, with their exact cosines, best first.
    pub fn found(&self) -> impl Iterator<Item = (u32, f32)> {
        self.found.iter().map(|it| (it.node, it.score))
    }

    /// A rough cosine of any row that the index has.
    pub fn estimate(&self, compass: &Compass, row: u32) -> Option<f32> {
        if compass.sketches.has(row) {
            return Some(self.estimator.of(&compass.sketches, row));
        }
        self.tier.binary_search_by_key(&row, |it| it.node).ok().map(|at| self.tier[at].score)
    }
}

/// The best `count` of `all`, best first.
fn best(mut all: Vec<Scored>, count: usize) -> Vec<Scored> {
    if all.len() > count {
        all.select_nth_unstable_by(count, |a, b| b.cmp(a));
        all.truncate(count);
    }
    all.sort_unstable_by(|a, b| b.cmp(a));
    all
}
