//! The shape that covers the worst query which the vault's limits allow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use veilrag_graph::{Limits, Table, worst_fetch};
use veilrag_index::candidate_count;
use veilrag_index::compass::Budget;
use veilrag_store::Store;
use veilrag_vault::{RoundShape, Shape, TreeShape};

use super::{ByTable, Catalog, Space, TABLES, TEXT, TEXT_BLOCK_BYTES, Tiers, VECTORS};
use crate::search::SHOWN_MENTIONS;

/// Resident bytes to reserve for each record of the vault's least capacity.
const RESERVED_BYTES: u64 = 192;
/// The cited chunks whose vectors a query that walks may fetch, for each entity that it may keep.
const CITED_PER_ENTITY: u32 = 5;

/// The size of each walk, in a vault with room for `capacity` vectors.
pub(crate) fn budgets(limits: &Limits, capacity: u32) -> ByTable<Budget> {
    let top_k = |table| if table == Table::Chunks { limits.most_chunks() } else { limits.top_k };
    ByTable::new(|table| Budget::new(top_k(table) as usize, capacity as usize))
}

impl Catalog {
    /// The shape for a resident state of `resident_bytes` in `store`, no smaller than `floor`.
    pub(crate) fn shape(
        &self,
        resident_bytes: usize,
        floor: Option<&Shape>,
        store: &dyn Store,
    ) -> Shape {
        let last = |shape: &Shape| shape.rounds.last().copied().into_iter().collect();
        let floor = floor.map(|floor| Shape { rounds: last(floor), ..floor.clone() });
        let mut shape = self.needs(resident_bytes).rounded(floor.as_ref());
        // These follow from the limits and the rest, so rounding them would hide nothing.
        shape.rounds.splice(..0, self.rounds_before_text(&shape));
        self.settings.memory.set_levels(&mut shape, store);
        shape
    }

    /// The rounds of `shape` that search, and any that fetches the vectors of cited chunks.
    pub(crate) fn vector_rounds<'a>(
        &self,
        shape: &'a Shape,
    ) -> (&'a [RoundShape], Option<&'a RoundShape>) {
        let after = if self.indexes.graphs().is_some() { 2 } else { 1 };
        let (searching, rest) = shape.rounds.split_at(shape.rounds.len() - after);
        (searching, rest.first().filter(|round| round.tree == VECTORS))
    }

    fn rounds_before_text(&self, shape: &Shape) -> Vec<RoundShape> {
        let (limits, tree) = (&self.settings.limits, shape.trees[VECTORS]);
        let round = |blocks, think_micros| RoundShape { tree: VECTORS, blocks, think_micros };
        if self.indexes.graphs().is_none() {
            return vec![round(2 * candidate_count(limits.top_k as usize) as u32, 0)];
        }
        let budgets = budgets(limits, tree.blocks);
        let batch: usize = TABLES.iter().map(|&table| budgets[table].batch).sum();
        let think = |&table: &Table| budgets[table].think_micros(self.embedding.dimension());
        let think: u32 = TABLES.iter().map(think).sum();
        let mut rounds = vec![round(batch as u32, think); budgets[Table::Chunks].rounds];
        let ranking = shape.rounds.last().map_or(0, |text| text.think_micros);
        rounds.push(round(CITED_PER_ENTITY * limits.most_entities(), think + 2 * ranking));
        rounds
    }

    /// All of the shape that depends on the contents. Its only round is the one for text.
    fn needs(&self, resident_bytes: usize) -> Shape {
        let settings = &self.settings;
        let tree = |tree, block_bytes: usize| TreeShape {
            block_bytes: block_bytes as u32,
            blocks: settings.capacity.max(Space::of(self, tree).end() as u32),
            levels: 0,
        };
        let (blocks, think_micros) = (self.text_blocks(), self.think_micros());
        Shape {
            trees: vec![tree(VECTORS, self.vector_block_bytes()), tree(TEXT, TEXT_BLOCK_BYTES)],
            rounds: vec![RoundShape { tree: TEXT, blocks, think_micros }],
            resident_bytes: (resident_bytes as u64)
                .max(u64::from(settings.capacity) * RESERVED_BYTES),
        }
    }

    pub(crate) fn vector_block_bytes(&self) -> usize {
        2 * self.embedding.dimension() + self.indexes.trailer_bytes()
    }

    /// The most text that a query can choose. The floor is about what ordinary contents reach,
    /// so that a young vault's shape does not follow each insert.
    fn text_blocks(&self) -> u32 {
        let limits = &self.settings.limits;
        let worst = |table, count, budget| {
            let views = || self.rows(table).map(|(_, it)| (it.cost, it.view_blocks.into()));
            // A filter may put a few of a record's mentions in place of its view.
            let mentions = || {
                let all = self.live_chunks().flat_map(|(_, chunk)| &chunk.mentions);
                all.filter(|it| it.table == table).map(|it| (it.cost, it.blocks.into()))
            };
            let pieces = count * SHOWN_MENTIONS as u32;
            // Both are bounds. The first is the tighter where mentions are few.
            let apart =
                worst_fetch(views(), count, budget) + worst_fetch(mentions(), pieces, budget);
            apart.min(worst_fetch(views().chain(mentions()), pieces, budget))
        };
        let worst = worst(Table::Entities, limits.most_entities(), limits.max_entity_tokens)
            + worst(Table::Relations, limits.most_relations(), limits.max_relation_tokens)
            + worst(Table::Chunks, limits.most_chunks(), limits.max_total_tokens);
        worst.max(limits.most_entities() + limits.most_relations() / 3 + 4 * limits.most_chunks())
    }

    /// Time for the most ranking that a query can need between its rounds: propagation at its caps,
    /// the edges of the greatest hubs, and the sources of the most cited records.
    fn think_micros(&self) -> u32 {
        const NANOS_PER_RESULT: usize = 300;
        const NANOS_PER_EDGE: usize = 30;
        const NANOS_PER_SOURCE: usize = 15;
        const LEAST_GRAPH_NANOS: usize = 150_000;
        const SPREAD_NANOS: usize = 1_200_000;

        let limits = &self.settings.limits;
        let cited = |table| self.links[table].iter().map(|links| Tiers::of(links).cited());
        let edges = sum_of_largest(self.adjacency.iter().map(<[u32]>::len), limits.top_k);
        let sources = sum_of_largest(cited(Table::Entities), limits.most_entities())
            + sum_of_largest(cited(Table::Relations), limits.most_relations());
        let results = (limits.most_entities() + limits.most_relations()) as usize;
        let graph = (edges * NANOS_PER_EDGE + sources * NANOS_PER_SOURCE).max(LEAST_GRAPH_NANOS);
        ((SPREAD_NANOS + graph + results * NANOS_PER_RESULT) / 1000) as u32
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
