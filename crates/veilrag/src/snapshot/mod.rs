//! Read-only copies of a vault, which show their store when two queries touch the same record.
//!
//! A reader holds a catalog without its graph. Each entity's relations and each record's sources
//! lie in two multi-maps, and the vault's own blocks under pseudonymous addresses.

mod reader;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
pub(crate) use reader::Reader;
use serde::{Deserialize, Serialize};
use veilrag_graph::{EntityId, RelationId};
use veilrag_vault::{Shape, Snapshot};

use crate::backing::Backing;
use crate::catalog::Change;
use crate::commit::Contents;
use crate::home::Home;
use crate::{ConnectOptions, Error, Location, Options, Vault};

/// The shelves after the two that have the numbers of the vault's trees.
const ENDS: usize = 2;
const ADJACENCY: usize = 3;
const SOURCES: usize = 4;

/// A snapshot that was begun.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotRecord {
    /// The folder that its key was written to.
    pub path: PathBuf,
    /// Where its ciphertext was written, without any credentials.
    pub store: String,
    /// What the names of its areas there start with.
    pub prefix: String,
    /// When.
    pub made_at: Timestamp,
    /// Whether it holds something that the vault has since erased, replaced or deleted.
    pub outdated: bool,
}

/// What became of a [deletion](Vault::delete_snapshot).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Deletion {
    /// The ciphertext and that folder's key are gone, and the vault has forgotten the snapshot.
    Whole,
    /// That folder had a copy of the ciphertext, which is gone. The original stays on record.
    OfCopy(SnapshotRecord),
    /// The folder was gone already, so the vault has only forgotten this snapshot.
    Forgotten(SnapshotRecord),
}

impl SnapshotRecord {
    /// Only of a store in a folder is it known that it has gone.
    fn may_remain(&self) -> bool {
        self.store.parse::<Location>().map_or(true, |it| it.folder().is_none_or(Path::exists))
    }
}

/// What a reader holds beside its catalog.
#[derive(Serialize, Deserialize)]
struct Header {
    /// The vault's, whose rounds a reader also makes.
    shape: Shape,
    /// For each entity. A relation's label among the sources comes after all of theirs.
    degrees: Vec<u32>,
    /// The most entities and relations that a query keeps.
    most_records: u32,
}

/// A relation in the list of one of its ends.
#[derive(Serialize, Deserialize)]
struct Spoke {
    relation: RelationId,
    /// The other end, doubled, plus one if it comes first.
    other: u64,
    weight: f32,
}

/// A relation's ends and weight, in a block of their own.
type Ends = ([EntityId; 2], f32);
const ENDS_BYTES: u32 = 14;

impl Vault {
    /// Writes a read-only copy of the vault to `store`, by default `directory/store`, and its key
    /// to the new folder `directory`. [`Vault::open`] opens that folder, in any number of processes
    /// at once and with no write. It has the vault's passphrase, if the vault has one.
    ///
    /// **Its store sees when two queries touch the same record**, which a vault's never does.
    pub fn snapshot(
        &mut self,
        directory: &Path,
        store: Option<&str>,
        connect: &ConnectOptions,
    ) -> Result<SnapshotRecord, Error> {
        self.check_writable()?;
        let directory = &std::path::absolute(directory).map_err(Error::file(directory))?;
        self.home.iter().try_for_each(|home| home.check_apart_from(directory, store))?;
        let cut_short = Home::snapshot_in(directory)?.filter(|it| !it.is_finished);
        if cut_short.is_some_and(|it| self.snapshots().iter().any(|own| own.prefix == it.prefix)) {
            self.delete_snapshot(directory, connect)?;
        }
        let options = Options { connect: connect.clone(), ..self.options.clone() };
        Home::create_snapshot(directory, store, &options, |location, store, root| {
            let (path, prefix) = (recorded_path(directory)?, Snapshot::prefix(root));
            let (store_name, made_at) = (location.to_string(), Timestamp::now());
            let record =
                SnapshotRecord { path, store: store_name, prefix, made_at, outdated: false };
            // It is recorded first, so that there is never a snapshot which a receipt would not name.
            let earlier = self.catalog.snapshots.clone();
            self.record_snapshots([&earlier[..], std::slice::from_ref(&record)].concat())?;
            self.write_snapshot(store, root).inspect_err(|_| {
                // Its key is about to be deleted, so none of these needs to succeed.
                let _ = store.remove_all(&record.prefix);
                let interrupt = self.options.interrupt.clone();
                let _ = self.heed(Arc::default()).and_then(|()| self.record_snapshots(earlier));
                let _ = self.heed(interrupt);
            })?;
            Ok(record)
        })
    }

    /// Deletes the snapshot in `directory`: its ciphertext, and then its key.
    pub fn delete_snapshot(
        &mut self,
        directory: &Path,
        connect: &ConnectOptions,
    ) -> Result<Deletion, Error> {
        self.check_writable()?;
        let directory = &std::path::absolute(directory).map_err(Error::file(directory))?;
        let (found, path) = (Home::snapshot_in(directory)?, recorded_path(directory)?);
        let is_it = |record: &SnapshotRecord| {
            found.as_ref().map_or(record.path == path, |found| record.prefix == found.prefix)
        };
        let (own, others): (Vec<_>, Vec<_>) = self.snapshots().iter().cloned().partition(is_it);
        let outcome = match (&found, own.into_iter().next_back()) {
            (None, None) => {
                let name = directory.display();
                let fault = format!("{name} is not a snapshot of this vault; `status` lists those");
                return Err(Error::BadRequest(fault));
            }
            (None, Some(record)) => Deletion::Forgotten(record),
            (Some(found), record) => {
                found.delete(&Options { connect: connect.clone(), ..self.options.clone() })?;
                let is_elsewhere = |it: &SnapshotRecord| it.store != found.location.to_string();
                match record.filter(|it| is_elsewhere(it) && it.may_remain()) {
                    Some(original) => return Ok(Deletion::OfCopy(original)),
                    None => Deletion::Whole,
                }
            }
        };
        self.record_snapshots(others).map(|()| outcome)
    }

    /// The snapshots that were made of the vault, and not deleted.
    pub fn snapshots(&self) -> &[SnapshotRecord] {
        &self.catalog.snapshots
    }

    /// Whether this is a [snapshot](Vault::snapshot), which only answers queries.
    pub fn is_snapshot(&self) -> bool {
        matches!(self.blocks, Backing::Snapshot(_))
    }

    fn record_snapshots(&mut self, snapshots: Vec<SnapshotRecord>) -> Result<(), Error> {
        let change = Change { snapshots: Some(snapshots), ..Change::default() };
        self.store_change(change, &Contents::default())
    }
}

/// A path as the catalog keeps it.
pub(crate) fn recorded_path(path: &Path) -> Result<PathBuf, Error> {
    let absolute = std::path::absolute(path).map_err(Error::file(path))?;
    Ok(PathBuf::from(&*absolute.to_string_lossy()))
}
