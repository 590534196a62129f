//! A search that scans all three indexes, and then fetches its candidates in one round.

use std::slice::Chunks;

use veilrag_graph::{ChunkId, Hits, Limits, Table, keep_best};
use veilrag_index::{candidate_count, cosine};
use veilrag_vault::BlockId;

use super::Visible;
use super::rounds::{Probes, Search};
use crate::catalog::{Catalog, GRAPH_TABLES, Scans};

pub(super) struct Scan {
    probes: Probes,
    limits: Limits,
    /// For entities and for relations.
    candidates: [Vec<u32>; 2],
    chunk_cosines: Vec<f32>,
    hits: Hits,
}

impl Scan {
    /// `top_k` is the vault's, and `limits` are the query's.
    pub(super) fn new(
        scans: &Scans,
        probes: Probes,
        mask: &Visible,
        (top_k, limits): (u32, Limits),
    ) -> Self {
        let candidates = GRAPH_TABLES.map(|table| {
            let (nudged, count) = (probes.nudged(table), candidate_count(top_k as usize));
            scans.codes[table as usize].nearest(&nudged, count, |row| mask.shows(table, row))
        });
        let chunk_cosines = scans.chunks.cosines(&probes.vectors[Table::Chunks]);
        let shows = |row| mask.shows(Table::Chunks, row);
        let hits =
            Hits { chunks: nearest(&chunk_cosines, shows, limits.chunk_top_k), ..Hits::default() };
        Self { probes, limits, candidates, chunk_cosines, hits }
    }
}

impl Search for Scan {
    fn next_blocks(&mut self, catalog: &Catalog, _: &Visible) -> Vec<BlockId> {
        let tables = GRAPH_TABLES.into_iter().zip(&self.candidates);
        let rows = tables.flat_map(|(table, rows)| rows.iter().map(move |&row| (table, row)));
        rows.map(|(table, row)| catalog.row(table, row).vector).collect()
    }

    fn absorb(&mut self, blocks: &mut Chunks<'_, u8>) {
        [self.hits.entities, self.hits.relations] = GRAPH_TABLES.map(|table| {
            let cosines = blocks.by_ref().map(|exact| cosine(&self.probes.vectors[table], exact));
            best(self.candidates[table as usize].iter().copied().zip(cosines), self.limits.top_k)
        });
    }

    fn hits(&self) -> Hits {
        self.hits.clone()
    }

    fn cosine(&self, chunk: ChunkId) -> Option<f32> {
        self.chunk_cosines.get(chunk as usize).copied().filter(|cosine| cosine.is_finite())
    }
}

/// The best `count` of the rows that have a cosine and show.
pub(super) fn nearest(cosines: &[f32], shows: impl Fn(u32) -> bool, count: u32) -> Vec<(u32, f32)> {
    best(
        (0..).zip(cosines.iter().copied()).filter(|&(row, it)| it.is_finite() && shows(row)),
        count,
    )
}

pub(super) fn best(scored: impl Iterator<Item = (u32, f32)>, count: u32) -> Vec<(u32, f32)> {
    let mut scored: Vec<_> = scored.collect();
    keep_best(&mut scored, count as usize, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    scored
}
