//! An update in the making. It reads what it needs and changes nothing until it is committed.

mod add;
mod annex;
mod draft;
mod load;
mod manual;
mod prepare;
mod remove;
mod render;
mod summary;

use std::collections::BTreeMap;

pub(crate) use annex::Annexes;
pub(crate) use draft::Draft;
pub(crate) use prepare::{Prepared, PreparedRow};
use rustc_hash::FxHashMap;
use veilrag_anonymize::StoredRules;
use veilrag_graph::{
    ChunkId, ChunkText, DocumentId, EntityId, RecordText, RelationId, Table, Vector,
};

use crate::catalog::{ByTable, Catalog, ChunkRow, DocumentRow, FOLDED_BYTES};
use crate::{Embedding, Error, Settings, Vault};

pub(crate) struct Edit<'a> {
    vault: &'a mut Vault,
    /// What the vault will be set up for afterwards. A change to either calls for a rebuild.
    pub(crate) settings: Settings,
    pub(crate) embedding: Embedding,
    /// Read by sweeping the store, which suits work on the whole vault and shows that it is such.
    pub(crate) sweeping: bool,
    /// Commit by a rebuild, even if the edit would fit in place.
    pub(crate) shredding: bool,
    /// It replaces what a record says, which outdates copies of the vault as a removal does.
    pub(crate) overwrites: bool,
    /// New rules for anonymising.
    pub(crate) anonymity: Option<StoredRules>,
    annexes: Annexes,
    /// Changed rows, in which `None` is a removal.
    documents: BTreeMap<DocumentId, Option<DocumentRow>>,
    chunks: BTreeMap<ChunkId, Option<ChunkDraft>>,
    /// The entities and relations that were read or made.
    pub(crate) drafts: ByTable<BTreeMap<u32, Draft>>,
    /// The chunks that were read or made.
    pub(crate) passages: FxHashMap<ChunkId, ChunkText>,
    /// What chunks say of records, as far as that was read or made.
    mentions: BTreeMap<(ChunkId, Table, u32), RecordText>,
    /// Where the search for an unused row goes on.
    next_row: ByTable<u32>,
    next_document: DocumentId,
}

struct ChunkDraft {
    row: ChunkRow,
    /// One that came with it.
    vector: Option<Vector>,
}

impl Vault {
    pub(crate) fn edit(&mut self) -> Result<Edit<'_>, Error> {
        self.check_usable()?;
        // An edit that finds nothing to do makes no transaction, and must not be stale either.
        self.blocks.lock()?.check_current()?;
        Ok(Edit {
            settings: self.catalog.settings,
            embedding: self.catalog.embedding.clone(),
            vault: self,
            sweeping: false,
            shredding: false,
            overwrites: false,
            anonymity: None,
            annexes: Annexes::new(),
            documents: BTreeMap::new(),
            chunks: BTreeMap::new(),
            drafts: ByTable::default(),
            passages: FxHashMap::default(),
            mentions: BTreeMap::new(),
            next_row: ByTable::default(),
            next_document: 0,
        })
    }
}

impl Edit<'_> {
    /// The catalog as it was before this edit.
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.vault.catalog
    }

    /// Stores a document's row, in a new place unless `row` is given.
    pub(crate) fn put_document(
        &mut self,
        row: Option<DocumentId>,
        document: DocumentRow,
    ) -> DocumentId {
        let documents = &self.vault.catalog.documents;
        let is_taken = |row| documents.get(row as usize).is_some_and(Option::is_some);
        let row = row.unwrap_or_else(|| next_unused(&mut self.next_document, is_taken));
        if documents.get(row as usize).and_then(Option::as_ref) != Some(&document) {
            self.documents.insert(row, Some(document));
        }
        row
    }

    /// A row that was unused before this edit, so that old and new never share a number.
    fn new_row(&mut self, table: Table) -> u32 {
        let catalog = &self.vault.catalog;
        next_unused(&mut self.next_row[table], |row| match table {
            Table::Chunks => catalog.chunks.get(row as usize).is_some_and(Option::is_some),
            _ => catalog.row(table, row).is_live(),
        })
    }

    /// A chunk as this edit leaves it. It must not be a removed one.
    fn chunk(&self, row: ChunkId) -> &ChunkRow {
        match self.chunks.get(&row) {
            Some(Some(draft)) => &draft.row,
            _ => self.catalog().chunk(row),
        }
    }

    fn draft(&mut self, table: Table, row: u32) -> &mut Draft {
        self.drafts[table].get_mut(&row).expect("it was loaded or made")
    }

    /// The rows that the vault has for these names: exactly, or else for each that `may_fold`, in
    /// another spelling.
    pub(crate) fn find_entities<'n>(
        &self,
        names: impl Iterator<Item = (&'n str, bool)>,
    ) -> Vec<Option<EntityId>> {
        let catalog = self.catalog();
        if catalog.names.is_empty() {
            return names.map(|_| None).collect();
        }
        let digests =
            Vec::from_iter(names.map(|(name, may_fold)| (catalog.name_digest(name), may_fold)));
        let mut spellings: FxHashMap<_, _> =
            digests.iter().map(|(digest, _)| (&digest[..FOLDED_BYTES], Vec::new())).collect();
        for (row, _) in catalog.rows(Table::Entities) {
            if let Some(rows) = spellings.get_mut(&catalog.names[row as usize][..FOLDED_BYTES]) {
                rows.push(row);
            }
        }
        let find = |(digest, may_fold): &(crate::catalog::Digest, bool)| {
            let rows = &spellings[&digest[..FOLDED_BYTES]];
            let exact = rows.iter().find(|&&row| catalog.names[row as usize] == *digest);
            exact.or(rows.first().filter(|_| *may_fold)).copied()
        };
        digests.iter().map(find).collect()
    }

    /// The row that the vault has for the relation between two entities, in either order.
    fn find_relation(&self, [a, b]: [EntityId; 2]) -> Option<RelationId> {
        let catalog = self.catalog();
        let (of_a, of_b) = (catalog.adjacency.get(a), catalog.adjacency.get(b));
        let shorter = if of_a.len() < of_b.len() { of_a } else { of_b };
        shorter.iter().copied().find(|&row| [[a, b], [b, a]].contains(&catalog.edge(row).ends))
    }
}

fn next_unused(next: &mut u32, is_taken: impl Fn(u32) -> bool) -> u32 {
    let row = (*next..u32::MAX).find(|&row| !is_taken(row)).expect("a vault's size is limited");
    *next = row + 1;
    row
}
