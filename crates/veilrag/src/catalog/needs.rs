//! The shape that covers the worst query which the vault's limits allow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use veilrag_graph::{Table, worst_fetch};
use veilrag_index::candidate_count;
use veilrag_store::Store;
use veilrag_vault::{RoundShape, Shape, TreeShape};

use super::{Catalog, Space, TEXT, TEXT_BLOCK_BYTES, Tiers, VECTORS};

/// Resident bytes to reserve for each record of the vault's least capacity.
const RESERVED_BYTES: u64 = 192;

impl Catalog {
    /// The shape for a resident state of `resident_bytes` in `store`, no smaller than `floor`.
    pub(crate) fn shape(
        &self,
        resident_bytes: usize,
        floor: Option<&Shape>,
        store: &dyn Store,
    ) -> Shape {
        let needs = self.needs(resident_bytes);
        let mut shape = needs.rounded(floor);
        // This follows from the limits alone, so rounding it would hide nothing of the contents.
        shape.rounds[VECTORS].blocks = needs.rounds[VECTORS].blocks;
        self.settings.memory.set_levels(&mut shape, store);
        shape
    }

    fn needs(&self, resident_bytes: usize) -> Shape {
        let settings = &self.settings;
        let tree = |tree, block_bytes: usize| TreeShape {
            block_bytes: block_bytes as u32,
            blocks: settings.capacity.max(Space::of(self, tree).end() as u32),
            levels: 0,
        };
        let candidates = 2 * candidate_count(settings.limits.top_k as usize) as u32;
        Shape {
            trees: vec![
                tree(VECTORS, 2 * self.embedding.dimension()),
                tree(TEXT, TEXT_BLOCK_BYTES),
            ],
            rounds: vec![
                RoundShape { tree: VECTORS, blocks: candidates, think_micros: 0 },
                RoundShape {
                    tree: TEXT,
                    blocks: self.text_blocks(),
                    think_micros: self.think_micros(),
                },
            ],
            resident_bytes: (resident_bytes as u64)
                .max(u64::from(settings.capacity) * RESERVED_BYTES),
        }
    }

    /// The most text that a query can choose. The floor is about what ordinary contents reach,
    /// so that a young vault's shape does not follow each insert.
    fn text_blocks(&self) -> u32 {
        let limits = &self.settings.limits;
        let worst = |table, count, budget| {
            let rows = self.rows(table).map(|(_, stored)| (stored.cost, stored.view_blocks.into()));
            worst_fetch(rows, count, budget)
        };
        let worst = worst(Table::Entities, limits.most_entities(), limits.max_entity_tokens)
            + worst(Table::Relations, limits.most_relations(), limits.max_relation_tokens)
            + worst(Table::Chunks, limits.chunk_top_k, limits.max_total_tokens);
        worst.max(limits.most_entities() + limits.most_relations() / 3 + 4 * limits.chunk_top_k)
    }

    /// Time for the most ranking that a query can need between its rounds: the edges of the
    /// greatest hubs, and the sources of the most cited records.
    fn think_micros(&self) -> u32 {
        const NANOS_PER_RESULT: usize = 300;
        const NANOS_PER_EDGE: usize = 30;
        const NANOS_PER_SOURCE: usize = 15;
        const LEAST_GRAPH_NANOS: usize = 150_000;

        let limits = &self.settings.limits;
        let cited = |table| self.links[table].iter().map(|links| Tiers::of(links).cited());
        let edges = sum_of_largest(self.adjacency.iter().map(<[u32]>::len), limits.top_k);
        let sources = sum_of_largest(cited(Table::Entities), limits.most_entities())
            + sum_of_largest(cited(Table::Relations), limits.most_relations());
        let results = (limits.most_entities() + limits.most_relations()) as usize;
        let graph = (edges * NANOS_PER_EDGE + sources * NANOS_PER_SOURCE).max(LEAST_GRAPH_NANOS);
        ((graph + results * NANOS_PER_RESULT) / 1000) as u32
    }
}

fn sum_of_largest(sizes: impl Iterator<Item = usize>, count: u32) -> usize {
    let mut largest = BinaryHeap::from(vec![Reverse(0); count as usize]);
    for size in sizes {
        if let Some(mut least) = largest.peek_mut().filter(|least| least.0 < size) {
            least.0 = size;
        }
    }
    largest.iter().map(|size| size.0).sum()
}
