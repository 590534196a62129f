//! The resident catalog, as retrieval's source.

use std::convert::Infallible;

use veilrag_graph::{
    ChunkId, ChunkName, Cost, Edges, EntityId, RelationId, Rows, Source, Sources, Table,
};

use super::visible::Visible;
use crate::catalog::{Catalog, sources};

pub(crate) struct CatalogSource<'a>(pub(crate) &'a Catalog);

impl Source for CatalogSource<'_> {
    type Mask = Visible;
    type Error = Infallible;

    fn edges(
        &mut self,
        entities: &[EntityId],
        relations: &[RelationId],
        mask: &Visible,
    ) -> Result<Edges, Infallible> {
        let around = |&entity: &EntityId| {
            let mut edges = Vec::with_capacity(self.0.adjacency.get(entity).len());
            let all = self.0.edges_of(entity);
            edges.extend(all.filter(|edge| mask.shows(Table::Relations, edge.relation)));
            edges
        };
        let named = relations.iter().map(|&row| self.0.edge(row)).collect();
        Ok(Edges { around: entities.iter().map(around).collect(), named })
    }

    fn sources(&mut self, rows: &Rows, _: &Visible) -> Result<Vec<Sources>, Infallible> {
        // A visible record has no hidden source.
        Ok(records(rows).map(|(table, row)| sources(self.0.links[table].get(row))).collect())
    }

    fn shows(&self, entity: EntityId, mask: &Visible) -> bool {
        mask.shows(Table::Entities, entity)
    }

    fn degree(&self, entity: EntityId, mask: &Visible) -> u32 {
        mask.degree(self.0, entity)
    }

    fn cost(&self, table: Table, row: u32) -> Cost {
        self.0.row(table, row).cost
    }

    fn name(&self, chunk: ChunkId) -> ChunkName<'_> {
        self.0.chunk_name(chunk)
    }
}

pub(super) fn records(rows: &Rows) -> impl Iterator<Item = (Table, u32)> {
    let entities = rows.entities.iter().map(|&row| (Table::Entities, row));
    entities.chain(rows.relations.iter().map(|&row| (Table::Relations, row)))
}
