//! A search by three Compass walks, which share their rounds.
//!
//! No chunk's vector is resident, so one more round fetches those of the chunks that the kept
//! entities and relations cite. If they are too many, those with the worst sketches go by those.

use std::slice::Chunks;

use rustc_hash::FxHashMap;
use veilrag_graph::{ChunkId, Hits, Limits, Outline, Table};
use veilrag_index::compass::{Budget, Compass, Walk};
use veilrag_index::cosine;
use veilrag_vault::BlockId;

use super::Visible;
use super::rounds::{Probes, Search};
use super::scan::best;
use crate::catalog::{ByTable, Catalog, TABLES};

pub(super) struct Walks {
    question: Vec<f32>,
    limits: Limits,
    walks: ByTable<Walk>,
    /// Of the chunks that were found or cited.
    cosines: FxHashMap<ChunkId, f32>,
    /// The cited chunks that were asked for.
    cited: Option<Vec<ChunkId>>,
}

impl Walks {
    pub(super) fn new(
        graphs: &ByTable<Compass>,
        mut probes: Probes,
        mask: &Visible,
        (budgets, limits): (&ByTable<Budget>, Limits),
    ) -> Self {
        let walks = ByTable::new(|table| {
            let shows = |row| mask.shows(table, row);
            let visible = mask.hides_any().then_some(&shows as &(dyn Fn(u32) -> bool + Sync));
            let vectors = (&probes.vectors[table][..], &probes.nudged(table)[..]);
            Walk::new(&graphs[table], vectors, budgets[table], visible)
        });
        let question = std::mem::take(&mut probes.vectors[Table::Chunks]);
        Self { question, limits, walks, cosines: FxHashMap::default(), cited: None }
    }
}

impl Search for Walks {
    fn next_blocks(&mut self, catalog: &Catalog, mask: &Visible) -> Vec<BlockId> {
        let mut blocks = Vec::new();
        for table in TABLES {
            let rows =
                self.walks[table].next_batch(graph(catalog, table), |it| mask.shows(table, it));
            blocks.extend(rows.iter().map(|&row| catalog.row(table, row).vector));
        }
        blocks
    }

    fn cited_blocks(&mut self, catalog: &Catalog, outline: &Outline, count: u32) -> Vec<BlockId> {
        let (walk, mut estimated) = (&self.walks[Table::Chunks], Vec::new());
        for chunk in outline.cited() {
            if !self.cosines.contains_key(&chunk)
                && let Some(estimate) = walk.estimate(graph(catalog, Table::Chunks), chunk)
            {
                self.cosines.insert(chunk, estimate);
                estimated.push((chunk, estimate));
            }
        }
        let cited = best(estimated.into_iter(), count).into_iter().map(|(chunk, _)| chunk);
        let cited = self.cited.insert(cited.collect());
        cited.iter().map(|&chunk| catalog.row(Table::Chunks, chunk).vector).collect()
    }

    fn absorb(&mut self, blocks: &mut Chunks<'_, u8>) {
        let Some(cited) = &self.cited else {
            TABLES.into_iter().for_each(|it| self.walks[it].absorb(blocks));
            return self.cosines.extend(self.walks[Table::Chunks].found());
        };
        let exact = blocks.map(|block| cosine(&self.question, &block[..2 * self.question.len()]));
        self.cosines.extend(cited.iter().copied().zip(exact));
    }

    fn hits(&self) -> Hits {
        let Limits { top_k, chunk_top_k, .. } = self.limits;
        let found = |table, count: u32| self.walks[table].found().take(count as usize).collect();
        Hits {
            entities: found(Table::Entities, top_k),
            relations: found(Table::Relations, top_k),
            chunks: found(Table::Chunks, chunk_top_k),
            ..Hits::default()
        }
    }

    fn cosine(&self, chunk: ChunkId) -> Option<f32> {
        self.cosines.get(&chunk).copied()
    }

    fn estimate(&self, catalog: &Catalog, chunk: ChunkId) -> Option<f32> {
        let sketched = || self.walks[Table::Chunks].estimate(graph(catalog, Table::Chunks), chunk);
        self.cosine(chunk).or_else(sketched)
    }
}

fn graph(catalog: &Catalog, table: Table) -> &Compass {
    &catalog.indexes.graphs().expect("a search ends before the catalog changes")[table]
}
