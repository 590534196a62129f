//! A search of all the exact vectors, to show what the vault's own search misses.

use std::slice::Chunks;

use veilrag_graph::{ChunkId, Hits, Limits, Table};
use veilrag_index::Halves;
use veilrag_vault::BlockId;

use super::rounds::{Probes, Search};
use super::scan::nearest;
use super::{Query, Unranked, Visible};
use crate::blocks::vector_bytes;
use crate::catalog::{ByTable, Catalog};
use crate::{Error, Vault};

pub(super) struct Exact {
    hits: Hits,
    chunk_cosines: Vec<f32>,
}

impl Vault {
    /// Reads every vector of the vault into memory.
    pub(crate) fn exact_vectors(&self) -> Result<ByTable<Halves>, Error> {
        let mut all = ByTable::new(|_| Halves::empty(self.catalog.embedding.dimension()));
        self.visit_vectors(|table, row, vector| all[table].set(row, Some(vector_bytes(&vector))))?;
        Ok(all)
    }

    /// As [`Vault::retrieve`]. With `exact` vectors, it uses no codes, nudge or walk.
    pub(crate) fn retrieve_from(
        &mut self,
        query: &Query,
        exact: Option<&ByTable<Halves>>,
    ) -> Result<Unranked, Error> {
        Ok(self.answer_together(vec![self.prepare(query, exact)?])?.remove(0))
    }
}

impl Exact {
    pub(super) fn new(
        all: &ByTable<Halves>,
        probes: &Probes,
        mask: &Visible,
        limits: Limits,
    ) -> Self {
        let cosines = ByTable::new(|table| all[table].cosines(&probes.vectors[table]));
        let best = |table, count| nearest(&cosines[table], |row| mask.shows(table, row), count);
        let hits = Hits {
            entities: best(Table::Entities, limits.top_k),
            relations: best(Table::Relations, limits.top_k),
            chunks: best(Table::Chunks, limits.chunk_top_k),
            ..Hits::default()
        };
        let [.., chunk_cosines] = cosines.0;
        Self { hits, chunk_cosines }
    }
}

impl Search for Exact {
    fn next_blocks(&mut self, _: &Catalog, _: &Visible) -> Vec<BlockId> {
        Vec::new()
    }

    fn absorb(&mut self, _: &mut Chunks<'_, u8>) {}

    fn hits(&self) -> Hits {
        self.hits.clone()
    }

    fn cosine(&self, chunk: ChunkId) -> Option<f32> {
        self.chunk_cosines.get(chunk as usize).copied().filter(|cosine| cosine.is_finite())
    }
}
