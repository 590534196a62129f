//! A vault as retrieval's source: scans in memory, and one transaction of two rounds.

use std::time::{Duration, Instant};

use veilrag_crypto::Secret;
use veilrag_graph::{
    ChunkId, ChunkName, Cost, Edge, EntityId, Hits, Rows, Source, Sources, Table, Texts, keep_best,
};
use veilrag_index::{cosine, perturb};
use veilrag_vault::{Error, Transaction, Vault};

use super::Timings;
use super::visible::Visible;
use crate::blocks::unpack;
use crate::catalog::{Catalog, TEXT_BLOCK_BYTES, VECTORS, sources};

/// The unit vectors of one query. A mode that has no use for one is given it all the same.
pub(super) struct Probes {
    pub(super) question: Vec<f32>,
    pub(super) low_level: Vec<f32>,
    pub(super) high_level: Vec<f32>,
}

pub(super) struct VaultSource<'a> {
    catalog: &'a Catalog,
    session_key: &'a Secret,
    probes: &'a Probes,
    /// Until the first round.
    vault: Option<&'a mut Vault>,
    /// Between the rounds.
    transaction: Option<Transaction<'a>>,
    chunk_cosines: Vec<f32>,
    stopwatch: Instant,
    pub(super) timings: Timings,
}

impl<'a> VaultSource<'a> {
    pub(super) fn new(
        vault: &'a mut Vault,
        catalog: &'a Catalog,
        session_key: &'a Secret,
        probes: &'a Probes,
    ) -> Self {
        Self {
            catalog,
            session_key,
            probes,
            vault: Some(vault),
            transaction: None,
            chunk_cosines: Vec::new(),
            stopwatch: Instant::now(),
            timings: Timings::default(),
        }
    }

    /// The time since the last lap.
    pub(super) fn lap(&mut self) -> Duration {
        std::mem::replace(&mut self.stopwatch, Instant::now()).elapsed()
    }

    /// The session's nudge moves only this choice. Ranking uses the clean vector.
    fn candidates(&self, table: Table, probe: &[f32], count: usize, mask: &Visible) -> Vec<u32> {
        let seed = self.session_key.authenticate(bytemuck::cast_slice(probe));
        let nudged = perturb(probe, *seed.expose());
        self.catalog.indexes.codes(table).nearest(&nudged, count, |row| mask.shows(table, row))
    }
}

impl Source for VaultSource<'_> {
    type Mask = Visible;
    type Error = Error;

    fn search(&mut self, top_k: u32, chunk_top_k: u32, mask: &Visible) -> Result<Hits, Error> {
        let (catalog, probes) = (self.catalog, self.probes);
        let vault = self.vault.take().expect("retrieval searches once");
        let count = vault.shape().rounds[VECTORS].blocks as usize / 2;
        let entities = self.candidates(Table::Entities, &probes.low_level, count, mask);
        let relations = self.candidates(Table::Relations, &probes.high_level, count, mask);
        self.chunk_cosines = catalog.indexes.chunks.cosines(&probes.question);
        let chunks = (0..).zip(self.chunk_cosines.iter().copied());
        let chunks =
            chunks.filter(|&(row, cosine)| cosine.is_finite() && mask.shows(Table::Chunks, row));
        let chunks = best(chunks, chunk_top_k);
        self.timings.scan = self.lap();

        let block = |table| move |&row: &u32| catalog.row(table, row).vector;
        let blocks = entities.iter().map(block(Table::Entities));
        let blocks: Vec<_> = blocks.chain(relations.iter().map(block(Table::Relations))).collect();
        let vectors = self.transaction.insert(vault.begin()?).read(&blocks)?;
        self.timings.first_round = self.lap();

        let mut vectors = vectors.chunks(2 * catalog.embedding.dimension());
        let mut rank = |rows: Vec<u32>, probe: &[f32]| {
            best(rows.into_iter().zip(vectors.by_ref().map(|exact| cosine(probe, exact))), top_k)
        };
        let entities = rank(entities, &probes.low_level);
        let relations = rank(relations, &probes.high_level).into_iter();
        let relations = relations.map(|(row, cosine)| (catalog.edge(row), cosine)).collect();
        Ok(Hits { entities, relations, chunks })
    }

    fn edges(&mut self, entities: &[EntityId], mask: &Visible) -> Result<Vec<Vec<Edge>>, Error> {
        let edges = |&entity: &EntityId| {
            let rows = self.catalog.adjacency.get(entity);
            let mut edges = Vec::with_capacity(rows.len());
            let shown = rows.iter().filter(|&&row| mask.shows(Table::Relations, row));
            edges.extend(shown.map(|&row| self.catalog.edge(row)));
            edges.dedup_by_key(|edge| edge.relation);
            edges
        };
        Ok(entities.iter().map(edges).collect())
    }

    fn sources(&mut self, rows: &Rows, _: &Visible) -> Result<Vec<Sources>, Error> {
        // A visible record has no hidden source.
        Ok(records(rows).map(|(table, row)| sources(self.catalog.links[table].get(row))).collect())
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Texts, Error> {
        let catalog = self.catalog;
        let views = records(rows).chain(rows.chunks.iter().map(|&row| (Table::Chunks, row)));
        let views: Vec<_> = views.map(|(table, row)| catalog.row(table, row).view()).collect();
        let blocks: Vec<_> = views.iter().cloned().flatten().collect();
        self.timings.select = self.lap();
        // The transaction ends here, so that its eviction does not wait for the decoding.
        let bytes = self.transaction.take().expect("retrieval searches first").read(&blocks)?;
        self.timings.second_round = self.lap();

        let mut rest = &bytes[..];
        let mut views =
            views.iter().filter_map(|view| rest.split_off(..view.len() * TEXT_BLOCK_BYTES));
        let records = views.by_ref().take(records(rows).count()).map(unpack).collect();
        Ok(Texts { records, chunks: views.map(unpack).collect() })
    }

    fn shows(&self, entity: EntityId, mask: &Visible) -> bool {
        mask.shows(Table::Entities, entity)
    }

    fn degree(&self, entity: EntityId, mask: &Visible) -> u32 {
        mask.degree(self.catalog, entity)
    }

    fn cost(&self, table: Table, row: u32) -> Cost {
        self.catalog.row(table, row).cost
    }

    fn cosine(&self, chunk: ChunkId) -> Option<f32> {
        self.chunk_cosines.get(chunk as usize).copied().filter(|cosine| cosine.is_finite())
    }

    fn name(&self, chunk: ChunkId) -> ChunkName<'_> {
        self.catalog.chunk_name(chunk)
    }
}

fn records(rows: &Rows) -> impl Iterator<Item = (Table, u32)> {
    let entities = rows.entities.iter().map(|&row| (Table::Entities, row));
    entities.chain(rows.relations.iter().map(|&row| (Table::Relations, row)))
}

fn best(scored: impl Iterator<Item = (u32, f32)>, count: u32) -> Vec<(u32, f32)> {
    let mut scored: Vec<_> = scored.collect();
    keep_best(&mut scored, count as usize, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    scored
}
