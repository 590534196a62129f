//! What a vault holds. All of this is resident, so the store sees no request for it.

use jiff::Timestamp;
use serde::Serialize;
use veilrag_crypto::FORMAT_VERSION;
use veilrag_graph::Table;
use veilrag_vault::Shape;

use crate::{BackupRecord, Date, Embedding, Error, Index, Settings, SnapshotRecord, Vault};

/// How many there are of each thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct Counts {
    pub documents: usize,
    pub chunks: usize,
    pub entities: usize,
    pub relations: usize,
}

/// What a vault holds, and how it is set up.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// What it holds.
    #[serde(flatten)]
    pub counts: Counts,
    /// What it is set up for.
    pub settings: Settings,
    /// The index that it has now.
    pub index: Index,
    /// Whether it is a [snapshot](Vault::snapshot) of another.
    pub is_snapshot: bool,
    /// Whether its documents are anonymised.
    pub anonymized: bool,
    /// Where its vectors come from.
    pub embedding: Embedding,
    /// All that the store learns of its contents.
    pub shape: Shape,
    /// Where its ciphertext is, without any credentials, unless the caller supplied the store.
    pub store: Option<String>,
    /// About the most that the store comes to hold at this shape. A rebuild needs as much again.
    pub store_bytes: u64,
    /// Other stores in which a move may have left ciphertext, which [`Vault::clear`] deletes.
    pub leftovers: Vec<String>,
    /// The backups that were made of it.
    pub backups: Vec<BackupRecord>,
    /// The snapshots that were made of it, and not deleted.
    pub snapshots: Vec<SnapshotRecord>,
    /// The version of its stored format.
    pub format: u32,
    /// The digest of that version and the public parameters.
    pub scheme: String,
}

/// One document of a vault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DocumentInfo {
    /// The id that erases it.
    pub id: String,
    /// The file that references cite.
    pub path: String,
    /// How many chunks it has. It has none while an LLM has not finished it.
    pub chunks: usize,
    /// The length of its text.
    pub characters: u32,
    /// When the vault first had it.
    pub created_at: Timestamp,
    /// When it got its present text.
    pub updated_at: Timestamp,
    /// Its labels.
    pub labels: Vec<String>,
    /// Its date.
    pub date: Option<Date>,
    /// The documents that it draws on, if it is a note.
    pub sources: Vec<String>,
}

impl Vault {
    /// What the vault holds, and how it is set up.
    pub fn status(&self) -> Result<Status, Error> {
        self.check_usable()?;
        let catalog = &self.catalog;
        Ok(Status {
            counts: Counts {
                documents: catalog.live_documents().filter(|(_, it)| it.is_finished()).count(),
                chunks: catalog.rows(Table::Chunks).count(),
                entities: catalog.rows(Table::Entities).count(),
                relations: catalog.rows(Table::Relations).count(),
            },
            settings: catalog.settings,
            index: catalog.indexes.kind(),
            is_snapshot: self.is_snapshot(),
            anonymized: catalog.anonymity.is_some(),
            embedding: catalog.embedding.clone(),
            shape: self.blocks.shape(),
            store: self.home.as_ref().map(|home| home.location().to_string()),
            store_bytes: self.blocks.stored_bytes(),
            leftovers: self.home.as_ref().map_or(Vec::new(), |home| home.leftovers().to_vec()),
            backups: catalog.backups.clone(),
            snapshots: catalog.snapshots.clone(),
            format: FORMAT_VERSION,
            scheme: veilrag_vault::scheme().to_string(),
        })
    }

    /// An estimate of the memory that it takes between updates, without the models.
    pub fn memory_bytes(&self) -> u64 {
        /// The buffers of an eviction and a commit, at the default limits.
        const WORKING_BYTES: u64 = 20 << 20;
        let shape = self.blocks.shape();
        let levels = shape.trees.iter().map(|tree| tree.levels).min().unwrap_or(0);
        WORKING_BYTES + shape.resident_bytes + (shape.bytes() >> levels.saturating_sub(1))
    }

    /// What the vault is set up for.
    pub fn settings(&self) -> Settings {
        self.catalog.settings
    }

    /// Every document, by path and then by id.
    pub fn documents(&self) -> Result<Vec<DocumentInfo>, Error> {
        self.check_usable()?;
        let catalog = &self.catalog;
        let mut files = vec![("", 0); catalog.documents.len()];
        for (_, chunk) in catalog.live_chunks() {
            if let Some((path, count)) = chunk.document.map(|row| &mut files[row as usize]) {
                (*path, *count) = (&chunk.path, *count + 1);
            }
        }
        let documents = catalog.live_documents().map(|(row, document)| DocumentInfo {
            id: document.id.clone(),
            path: files[row as usize].0.to_owned(),
            chunks: files[row as usize].1,
            characters: document.characters,
            created_at: Timestamp::from_second(document.stored_at[0]).unwrap_or_default(),
            updated_at: Timestamp::from_second(document.stored_at[1]).unwrap_or_default(),
            labels: document.labels.clone(),
            date: document.date,
            sources: document
                .derived_from
                .iter()
                .map(|&row| catalog.document(row).id.clone())
                .collect(),
        });
        let mut documents: Vec<_> = documents.collect();
        documents.sort_by(|a, b| (&a.path, &a.id).cmp(&(&b.path, &b.id)));
        Ok(documents)
    }
}
