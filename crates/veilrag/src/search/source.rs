//! The resident catalog, as retrieval's source.

use std::convert::Infallible;

use veilrag_graph::{ChunkId, ChunkName, Cost, Edge, EntityId, Rows, Source, Sources, Table};

use super::visible::Visible;
use crate::catalog::{Catalog, sources};

pub(crate) struct CatalogSource<'a> {
    pub(crate) catalog: &'a Catalog,
    /// Each chunk's, to the question.
    pub(crate) chunk_cosines: &'a [f32],
}

impl Source for CatalogSource<'_> {
    type Mask = Visible;
    type Error = Infallible;

    fn edges(
        &mut self,
        entities: &[EntityId],
        mask: &Visible,
    ) -> Result<Vec<Vec<Edge>>, Infallible> {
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

    fn sources(&mut self, rows: &Rows, _: &Visible) -> Result<Vec<Sources>, Infallible> {
        // A visible record has no hidden source.
        Ok(records(rows).map(|(table, row)| sources(self.catalog.links[table].get(row))).collect())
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

pub(super) fn records(rows: &Rows) -> impl Iterator<Item = (Table, u32)> {
    let entities = rows.entities.iter().map(|&row| (Table::Entities, row));
    entities.chain(rows.relations.iter().map(|&row| (Table::Relations, row)))
}
