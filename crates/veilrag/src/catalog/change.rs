//! An update to the catalog, as the journal carries it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use veilrag_anonymize::StoredRules;
use veilrag_graph::{DocumentId, EntityId, Lists, Table};
use veilrag_vault::BlockId;

use super::{
    AnnexKey, ByTable, Catalog, ChunkRow, Digest, DocumentRow, GRAPH_TABLES, Link, Splice, Stored,
};
use crate::search::Scopes;
use crate::{BackupRecord, SnapshotRecord};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) documents: Vec<(DocumentId, Option<DocumentRow>)>,
    pub(crate) rows: Vec<RowChange>,
    pub(crate) removed: Vec<(Table, u32)>,
    /// The nodes of each Compass graph that those which change or go led to.
    pub(crate) borders: ByTable<BTreeSet<u32>>,
    pub(crate) backups: Option<Vec<BackupRecord>>,
    pub(crate) snapshots: Option<Vec<SnapshotRecord>>,
    pub(crate) annexes: Vec<(AnnexKey, Option<Range<BlockId>>)>,
    pub(crate) anonymity: Option<StoredRules>,
    pub(crate) edition: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RowChange {
    pub(crate) row: u32,
    pub(crate) stored: Stored,
    /// `None` keeps the code that it has.
    pub(crate) code: Option<ByteBuf>,
    pub(crate) detail: Detail,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Detail {
    Entity { name: Digest, links: Splice<Link> },
    Relation { ends: [EntityId; 2], weight: f32, links: Splice<Link> },
    Chunk(ChunkRow),
}

impl Change {
    pub(crate) fn is_empty(&self) -> bool {
        self.documents.is_empty()
            && self.rows.is_empty()
            && self.removed.is_empty()
            && self.backups.is_none()
            && self.snapshots.is_none()
            && self.annexes.is_empty()
            && self.anonymity.is_none()
    }
}

impl Detail {
    pub(crate) fn links(&self) -> Option<&Splice<Link>> {
        match self {
            Self::Entity { links, .. } | Self::Relation { links, .. } => Some(links),
            Self::Chunk(_) => None,
        }
    }

    pub(crate) fn table(&self) -> Table {
        match self {
            Self::Entity { .. } => Table::Entities,
            Self::Relation { .. } => Table::Relations,
            Self::Chunk(_) => Table::Chunks,
        }
    }
}

impl Catalog {
    /// Applies `changes` in order. The packed lists are laid out again once, at the end.
    pub(crate) fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        let mut links = ByTable::<BTreeMap<u32, Vec<Link>>>::default();
        for change in changes {
            for (row, document) in change.documents {
                set(&mut self.documents, row, document);
            }
            self.indexes.widen(change.borders);
            for (table, row) in change.removed {
                self.remove(table, row);
                links[table].insert(row, Vec::new());
            }
            for change in change.rows {
                let (table, row) = (change.detail.table(), change.row);
                if let Some(splice) = self.put(change) {
                    let pending = links[table].get(&row).map(Vec::as_slice);
                    let new = splice.apply(pending.unwrap_or_else(|| self.links[table].get(row)));
                    links[table].insert(row, new);
                }
            }
            for (key, blocks) in change.annexes {
                match blocks {
                    Some(blocks) => self.annexes.insert(key, blocks),
                    None => self.annexes.remove(&key),
                };
            }
            self.edition = change.edition.unwrap_or(self.edition);
            self.anonymity = change.anonymity.or(self.anonymity.take());
            if let Some(backups) = change.backups {
                self.backups = backups;
            }
            if let Some(snapshots) = change.snapshots {
                self.snapshots = snapshots;
            }
        }
        self.directory.take();
        self.scopes = Scopes::default();
        for table in GRAPH_TABLES {
            self.links[table].replace(&links[table]);
        }
        let edges = self.rows(Table::Relations).map(|(row, _)| self.edge(row));
        let ends = edges.flat_map(|edge| edge.ends.map(|end| (end, edge.relation)));
        self.adjacency = Lists::grouped(self.names.len(), ends);
    }

    fn put(&mut self, RowChange { row, stored, code, detail }: RowChange) -> Option<Splice<Link>> {
        if let Some(code) = code {
            self.indexes.set(detail.table(), row, Some(&code));
        }
        set(&mut self.stored[detail.table()], row, stored);
        match detail {
            Detail::Entity { name, links } => {
                set(&mut self.names, row, name);
                Some(links)
            }
            Detail::Relation { ends, weight, links } => {
                set(&mut self.ends, row, (ends, weight));
                Some(links)
            }
            Detail::Chunk(chunk) => {
                set(&mut self.chunks, row, Some(chunk));
                None
            }
        }
    }

    /// Wipes all that the row had, so that the next rebuild carries no trace of it.
    fn remove(&mut self, table: Table, row: u32) {
        self.indexes.set(table, row, None);
        set(&mut self.stored[table], row, Stored::default());
        match table {
            Table::Entities => set(&mut self.names, row, Digest::default()),
            Table::Relations => set(&mut self.ends, row, Default::default()),
            Table::Chunks => set(&mut self.chunks, row, None),
        }
    }
}

fn set<T: Default>(rows: &mut Vec<T>, row: u32, value: T) {
    rows.resize_with(rows.len().max(row as usize + 1), T::default);
    rows[row as usize] = value;
}
