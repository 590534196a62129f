//! Compass (Zhu and others, OSDI 2025): an HNSW graph whose lowest layer is fetched in a fixed
//! number of rounds.
//!
//! A *node* is a row as it was when the graph was built. Its vector and its list of neighbours lie
//! together in one block of the caller's. The upper layers stay here, with a sketch of each node.
//! A row that changes stops being a node, and waits in a scanned tier until the next build. The
//! nodes that it listed join the *border*, which is scanned too, so no path is lost with it.

mod beam;
mod build;
mod layer;
mod points;
mod reach;
mod sketch;
mod tier;
mod walk;

use std::collections::BTreeSet;

use beam::{Beam, Scored, listed};
pub use build::{Builder, Neighbours};
use half::f16;
use serde::{Deserialize, Serialize};
pub use sketch::Detail;
use sketch::{Estimator, Sketches};
use tier::Tier;
pub use walk::{Budget, Walk};

/// The most neighbours that a node has in the lowest layer.
const DEGREE: usize = 32;
/// The same for an upper layer, and how many times fewer nodes it has than the one below.
const UPPER_DEGREE: usize = 16;
/// What follows the vector in a node's block: each neighbour's row plus one, and then zeros.
pub const NEIGHBOUR_BYTES: usize = DEGREE * size_of::<u32>();
/// With fewer nodes than this for each that has gone, nearly all would be on the border.
const NODES_PER_LOSS: usize = 16;

/// The resident part of one index.
#[derive(Serialize, Deserialize)]
pub struct Compass {
    sketches: Sketches,
    /// The rows of the nodes in the upper layers. Each layer has a prefix of them.
    upper_rows: Vec<u32>,
    /// From the top down: each node's neighbours, as places in `upper_rows` plus one.
    upper_layers: Vec<Vec<[u32; UPPER_DEGREE]>>,
    border: BTreeSet<u32>,
    /// How many nodes have gone.
    lost: usize,
    tier: Tier,
}

impl Compass {
    /// The code that each unit vector has in the scanned tier, for [`Compass::set`].
    pub fn encode(&self, vectors: &[&[f16]]) -> Vec<Vec<u8>> {
        self.tier.codes.encode(vectors)
    }

    /// Those of `rows` whose blocks [`Compass::border_of`] must see before they change.
    pub fn leaving(&self, rows: impl Iterator<Item = u32>) -> Vec<u32> {
        let nodes = Vec::from_iter(rows.filter(|&row| self.sketches.has(row)));
        if self.is_worn(nodes.len()) { Vec::new() } else { nodes }
    }

    /// The nodes that these blocks list, and that the border lacks.
    pub fn border_of<'a>(&self, blocks: impl Iterator<Item = &'a [u8]>) -> BTreeSet<u32> {
        let listed = blocks.flat_map(|block| Vec::from_iter(listed(&split(block).1)));
        listed.filter(|row| self.sketches.has(*row) && !self.border.contains(row)).collect()
    }

    /// Adds nodes to the border.
    pub fn widen(&mut self, border: BTreeSet<u32>) {
        self.border.extend(border);
    }

    /// Gives `row` a new vector by its code, or with `None` removes it.
    pub fn set(&mut self, row: u32, code: Option<&[u8]>) {
        self.lost += usize::from(self.sketches.wipe(row));
        self.tier.set(row, code);
    }

    /// The seed that it was built with.
    pub fn seed(&self) -> [u8; 32] {
        self.tier.codes.seed()
    }

    /// Whether, with `more` gone, a walk would scan every sketch and need no border.
    fn is_worn(&self, more: usize) -> bool {
        (self.lost + more) * NODES_PER_LOSS > self.sketches.nodes() - more
    }

    /// Up to `count` nodes of the lowest resident layer that seem near, best first.
    fn descend(&self, estimator: &Estimator, count: usize) -> Vec<Scored> {
        // One that has gone is followed last. `max` prefers any number to its NaN.
        let estimate =
            |at: u32| estimator.of(&self.sketches, self.upper_rows[at as usize]).max(-2.0);
        let score = |places: &[u32], scores: &mut Vec<f32>| {
            scores.extend(places.iter().map(|&place| estimate(place)));
        };
        if self.upper_rows.is_empty() {
            return Vec::new();
        }
        let mut best = vec![Scored { score: estimate(0), node: 0 }];
        let mut beam = Beam::default();
        // Estimates are rough, so even the highest layers are searched with a wide beam.
        for layer in &self.upper_layers {
            best = beam.search(layer, &best, count, score);
        }
        best.iter().map(|it| Scored { node: self.upper_rows[it.node as usize], ..*it }).collect()
    }
}

/// A block's vector and its list. That of a row in the scanned tier is empty.
fn split(block: &[u8]) -> (&[u8], [u32; DEGREE]) {
    let (vector, list) = block.split_last_chunk::<NEIGHBOUR_BYTES>().expect("it has both");
    (vector, bytemuck::cast::<_, [u32; DEGREE]>(*list).map(u32::from_le))
}
