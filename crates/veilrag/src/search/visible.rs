//! A filter, resolved to rows before the first round so that it costs no time between rounds.

use rustc_hash::FxHashMap;
use veilrag_anonymize::Directory;
use veilrag_graph::{CITED_SOURCES, EntityId, Sources, Table};

use super::Filter;
use crate::catalog::{ByTable, Catalog, GRAPH_TABLES, Tiers};

/// What a query may see.
pub(crate) struct Visible(Option<Box<Rows>>);

struct Rows {
    shown: ByTable<Vec<bool>>,
    /// The visible sources of each shown record that also has hidden ones.
    parts: FxHashMap<(Table, u32), Sources>,
    degrees: Vec<u32>,
    directory: Directory,
}

impl Visible {
    pub(super) const ALL: Self = Self(None);

    /// A record's view may hold words from any of its sources, so that shows only if all of them
    /// do. Failing that, the record is told by its visible mentions, if it has any.
    pub(crate) fn new(catalog: &Catalog, filter: &Filter) -> Self {
        if *filter == Filter::default() {
            return Self::ALL;
        }
        let passed = filter.passed(catalog);
        let mut shown = ByTable::new(|table| vec![false; catalog.stored[table].len()]);
        shown[Table::Chunks].resize(catalog.chunks.len(), false);
        for (row, chunk) in catalog.live_chunks() {
            shown[Table::Chunks][row as usize] =
                chunk.document.is_some_and(|it| passed[it as usize]);
        }
        let (mut parts, mut degrees) = (FxHashMap::default(), vec![0; catalog.names.len()]);
        for table in GRAPH_TABLES {
            for (row, links) in (0..).zip(catalog.links[table].iter()).filter(|it| !it.1.is_empty())
            {
                // A relation names its ends, and its own sources need not have called them that.
                let ends = (table == Table::Relations).then(|| catalog.edge(row).ends);
                if ends.iter().flatten().any(|&end| !shown[Table::Entities][end as usize]) {
                    continue;
                }
                let is_shown = |chunk: &u32| shown[Table::Chunks][*chunk as usize];
                if catalog.row(table, row).is_unsourced
                    || !links.iter().all(|link| is_shown(&link.chunk()))
                {
                    let own = Tiers::of(links).extracted.iter().map(|link| link.chunk());
                    let mut chunks = Vec::from_iter(own.filter(is_shown));
                    let extracted = chunks.len() as u32;
                    if extracted == 0 {
                        continue;
                    }
                    chunks.truncate(CITED_SOURCES);
                    parts.insert((table, row), Sources { chunks, extracted });
                }
                shown[table][row as usize] = true;
                ends.iter().flatten().for_each(|&end| degrees[end as usize] += 1);
            }
        }
        let directory = catalog.directory_of(|row| passed[row as usize]);
        Self(Some(Box::new(Rows { shown, parts, degrees, directory })))
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn shows(&self, table: Table, row: u32) -> bool {
        self.0.as_ref().is_none_or(|rows| rows.shown[table][row as usize])
    }

    /// The visible sources of a record that shows only in part.
    pub(crate) fn part(&self, table: Table, row: u32) -> Option<&Sources> {
        self.0.as_ref()?.parts.get(&(table, row))
    }

    pub(crate) fn degree(&self, catalog: &Catalog, entity: EntityId) -> u32 {
        match &self.0 {
            Some(rows) => rows.degrees[entity as usize],
            None => catalog.adjacency.get(entity).len() as u32,
        }
    }

    /// Mapping a name to its pseudonym shows that some document has it, so this knows only these.
    pub(crate) fn directory<'a>(&'a self, catalog: &'a Catalog) -> &'a Directory {
        self.0.as_ref().map_or_else(|| catalog.directory(), |rows| &rows.directory)
    }
}
