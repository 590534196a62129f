//! A mask of documents, resolved to rows before the first round so that it costs no time
//! between rounds.

use veilrag_graph::{EntityId, Table};

use crate::catalog::{ByTable, Catalog, Link};

/// What a query may see. The default is everything.
#[derive(Default)]
pub(crate) struct Visible(Option<Rows>);

struct Rows {
    shown: ByTable<Vec<bool>>,
    degrees: Vec<u32>,
}

impl Visible {
    /// A record's text may hold words from any of its sources, so it shows only if all of them do.
    pub(crate) fn within(catalog: &Catalog, shows_document: impl Fn(&str) -> bool) -> Self {
        let mut shown = ByTable::new(|table| vec![false; catalog.stored[table].len()]);
        for (row, _) in catalog.rows(Table::Chunks) {
            shown[Table::Chunks][row as usize] = shows_document(catalog.chunk_name(row).document);
        }
        let chunks = shown[Table::Chunks].clone();
        let all_shown = |links: &[Link]| {
            !links.is_empty() && links.iter().all(|link| chunks[link.chunk() as usize])
        };
        for (row, _) in catalog.rows(Table::Entities) {
            shown[Table::Entities][row as usize] =
                all_shown(catalog.links[Table::Entities].get(row));
        }
        let mut degrees = vec![0; catalog.names.len()];
        for (row, _) in catalog.rows(Table::Relations) {
            if all_shown(catalog.links[Table::Relations].get(row)) {
                shown[Table::Relations][row as usize] = true;
                catalog.edge(row).ends.iter().for_each(|&end| degrees[end as usize] += 1);
            }
        }
        Self(Some(Rows { shown, degrees }))
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn shows(&self, table: Table, row: u32) -> bool {
        self.0.as_ref().is_none_or(|rows| rows.shown[table][row as usize])
    }

    pub(crate) fn degree(&self, catalog: &Catalog, entity: EntityId) -> u32 {
        match &self.0 {
            Some(rows) => rows.degrees[entity as usize],
            None => catalog.adjacency.get(entity).len() as u32,
        }
    }
}
