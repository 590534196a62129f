//! The resident catalog, as retrieval's source.

use std::convert::Infallible;
use std::ops::Range;

use veilrag_graph::{
    ChunkId, ChunkName, Cost, Edge, Edges, EntityId, RecordText, RelationId, Rows, Source, Sources,
    Table, Texts, merge,
};
use veilrag_vault::BlockId;

use super::Visible;
use crate::blocks::take;
use crate::catalog::{Catalog, sources};

/// A record that shows only in part is told by up to this many mentions, within the next limit.
pub(crate) const SHOWN_MENTIONS: usize = 4;
const MENTIONS_TOKENS: u32 = 200;

#[derive(Clone, Copy)]
pub(crate) struct CatalogSource<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) visible: &'a Visible,
}

impl<'a> CatalogSource<'a> {
    pub(crate) fn whole(catalog: &'a Catalog) -> Self {
        static ALL: Visible = Visible::ALL;
        Self { catalog, visible: &ALL }
    }

    /// The blocks of each record's text, and then of each chunk's.
    pub(super) fn blocks(&self, rows: &Rows) -> Vec<BlockId> {
        let rows = records(rows).chain(rows.chunks.iter().map(|&row| (Table::Chunks, row)));
        rows.flat_map(|(table, row)| self.pieces(table, row)).flat_map(|piece| piece.0).collect()
    }

    /// Takes the contents of [`CatalogSource::blocks`] from the front of `text`.
    pub(super) fn decode(&self, rows: &Rows, text: &mut &[u8]) -> Texts {
        let record = |(table, row)| {
            let mut pieces =
                self.pieces(table, row).map(|piece| take::<RecordText>(text, &piece.0));
            let first = pieces.next().expect("a shown record has some text");
            let rest = Vec::from_iter(pieces);
            if rest.is_empty() {
                return first;
            }
            let said = [&first].into_iter().chain(&rest).map(|it| (&*it.label, &*it.description));
            merge(first.subject.clone(), &[], &Vec::from_iter(said))
        };
        let records = records(rows).map(record).collect();
        let chunks =
            rows.chunks.iter().map(|&row| take(text, &self.catalog.row(Table::Chunks, row).view()));
        Texts { records, chunks: chunks.collect() }
    }

    /// A row's view, or else its first few visible mentions. More than one stay within the vault's
    /// budget, which the shape counts on.
    fn pieces(&self, table: Table, row: u32) -> impl Iterator<Item = (Range<BlockId>, Cost)> {
        let (stored, part) = (self.catalog.row(table, row), self.visible.part(table, row));
        let (most, mut spent) =
            (self.catalog.settings.limits.tokens(table).min(MENTIONS_TOKENS), 0);
        let chunks = part.into_iter().flat_map(|part| &part.chunks).take(SHOWN_MENTIONS);
        let mentions = chunks.map(move |&chunk| self.catalog.mention(chunk, (table, row)));
        let mentions = mentions.take_while(move |(_, cost)| {
            let is_first = spent == 0;
            spent += cost.alone().max(cost.joined());
            is_first || spent <= most
        });
        part.is_none().then(|| (stored.view(), stored.cost)).into_iter().chain(mentions)
    }

    fn weighed(&self, edge: Edge) -> Edge {
        let part = self.visible.part(Table::Relations, edge.relation);
        Edge { weight: part.map_or(edge.weight, |part| part.extracted as f32), ..edge }
    }
}

impl Source for CatalogSource<'_> {
    type Error = Infallible;

    fn edges(
        &mut self,
        entities: &[EntityId],
        relations: &[RelationId],
    ) -> Result<Edges, Infallible> {
        let around = |&entity: &EntityId| {
            let mut edges = Vec::with_capacity(self.catalog.adjacency.get(entity).len());
            let all = self.catalog.edges_of(entity);
            let shown = all.filter(|edge| self.visible.shows(Table::Relations, edge.relation));
            edges.extend(shown.map(|edge| self.weighed(edge)));
            edges
        };
        let named = relations.iter().map(|&row| self.weighed(self.catalog.edge(row))).collect();
        Ok(Edges { around: entities.iter().map(around).collect(), named })
    }

    fn sources(&mut self, rows: &Rows) -> Result<Vec<Sources>, Infallible> {
        let of = |(table, row)| {
            let part = self.visible.part(table, row).cloned();
            part.unwrap_or_else(|| sources(self.catalog.links[table].get(row)))
        };
        Ok(records(rows).map(of).collect())
    }

    fn degree(&self, entity: EntityId) -> u32 {
        self.visible.degree(self.catalog, entity)
    }

    fn cost(&self, table: Table, row: u32) -> Cost {
        match self.visible.part(table, row) {
            Some(_) => self.pieces(table, row).map(|piece| piece.1).sum(),
            None => self.catalog.row(table, row).cost,
        }
    }

    fn name(&self, chunk: ChunkId) -> ChunkName<'_> {
        self.catalog.chunk_name(chunk)
    }
}

fn records(rows: &Rows) -> impl Iterator<Item = (Table, u32)> {
    let entities = rows.entities.iter().map(|&row| (Table::Entities, row));
    entities.chain(rows.relations.iter().map(|&row| (Table::Relations, row)))
}
