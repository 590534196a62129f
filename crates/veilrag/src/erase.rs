//! Erasure: removal at once, and shredding on request.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;
use veilrag_graph::{DocumentId, Subject};

use crate::catalog::Catalog;
use crate::{BackupRecord, Error, SnapshotRecord, Vault};

/// What to erase. With nothing named, it can still shred what was removed before.
#[derive(Clone, Debug, Default)]
pub struct Erasure {
    /// The ids of documents.
    pub documents: Vec<String>,
    /// Every document with any of these labels.
    pub labels: Vec<String>,
    /// Also rebuild the vault under a new key, so that ciphertext which the store's operator
    /// kept can no longer be opened, even with the vault's present keys.
    pub shred: bool,
}

/// All that an erasure took out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Receipt {
    /// The documents that were named.
    pub documents: Vec<String>,
    /// The notes that drew on them, or on each other.
    pub notes: Vec<String>,
    /// The chunks of both, each with its vector.
    pub chunks: Vec<String>,
    /// Entities and relations that had no other source.
    pub removed: Records,
    /// Those that have other sources, and lost what these said of them.
    pub rewritten: Records,
    /// Whether older ciphertext was made useless.
    pub shredded: bool,
    /// Backups that still hold something which has been erased.
    pub outdated_backups: Vec<BackupRecord>,
    /// Snapshots that do too, and go on returning it until they are replaced.
    pub outdated_snapshots: Vec<SnapshotRecord>,
}

/// Entities and relations, by name and in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Records {
    /// The entities.
    pub entities: Vec<String>,
    /// The two ends of each relation.
    pub relations: Vec<[String; 2]>,
}

impl Vault {
    /// Removes documents and all that was derived from them. An id or a label that matches
    /// nothing is an error. After any error nothing is removed, so the same call can be made again.
    pub fn erase(&mut self, erasure: &Erasure) -> Result<Receipt, Error> {
        self.check_writable()?;
        let catalog = &self.catalog;
        let named = named_documents(catalog, erasure)?;
        let all = catalog.with_derived(&named);
        let id = |&row: &DocumentId| catalog.document(row).id.clone();
        let (documents, notes) =
            (named.iter().map(id).collect(), all.difference(&named).map(id).collect());
        let chunks = catalog.chunks_of(&all).map(|row| catalog.chunk(row).id.to_string()).collect();

        let mut edit = self.edit()?;
        edit.remove_documents(&all)?;
        edit.shredding = erasure.shred;
        let outcome = edit.commit()?;
        let backups = self.catalog.backups.iter().filter(|backup| backup.outdated);
        let snapshots = self.catalog.snapshots.iter().filter(|snapshot| snapshot.outdated);
        Ok(Receipt {
            documents,
            notes,
            chunks,
            removed: outcome.removed.into(),
            rewritten: outcome.changed.into(),
            shredded: erasure.shred,
            outdated_backups: backups.cloned().collect(),
            outdated_snapshots: snapshots.cloned().collect(),
        })
    }
}

impl From<Vec<Subject>> for Records {
    fn from(mut subjects: Vec<Subject>) -> Self {
        subjects.sort_unstable();
        let mut records = Self::default();
        for subject in subjects {
            match subject {
                Subject::Entity(name) => records.entities.push(name),
                Subject::Relation(source, target) => records.relations.push([source, target]),
            }
        }
        records
    }
}

fn named_documents(catalog: &Catalog, erasure: &Erasure) -> Result<BTreeSet<DocumentId>, Error> {
    let by_id: FxHashMap<_, _> =
        catalog.live_documents().map(|(row, document)| (&document.id, row)).collect();
    let mut rows = BTreeSet::new();
    for id in &erasure.documents {
        rows.insert(
            *by_id.get(id).ok_or_else(|| Error::NotFound { kind: "document", name: id.clone() })?,
        );
    }
    for label in erasure.labels.iter().map(|label| label.trim()) {
        let spellings = catalog.spellings_of_label(label);
        let has_it = |labels: &[String]| labels.iter().any(|own| spellings.contains(own));
        let labelled = catalog.live_documents().filter(|(_, document)| has_it(&document.labels));
        let labelled: Vec<_> = labelled.map(|(row, _)| row).collect();
        if labelled.is_empty() {
            return Err(Error::NotFound {
                kind: "document with the label",
                name: label.to_owned(),
            });
        }
        rows.extend(labelled);
    }
    Ok(rows)
}
