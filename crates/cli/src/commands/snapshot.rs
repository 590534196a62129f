//! Read-only copies for many readers.

use std::path::Path;

use veilrag::{Deletion, SnapshotRecord};

use super::migrate::connection_to;
use crate::failure::Failure;
use crate::session::Session;

pub fn make(session: &Session, folder: &Path, store: Option<&str>) -> Result<(), Failure> {
    let connect = store.map(|store| connection_to(session, store)).transpose()?;
    let connect = connect.unwrap_or_else(|| session.options.connect.clone());
    let record = session.with_vault(|vault| Ok(vault.snapshot(folder, store, &connect)?))?;
    let lines = [
        format!("Wrote a snapshot to {}, and its key to {}.", record.store, folder.display()),
        format!("Readers use it with --vault {}.", folder.display()),
        "Its store can see when two queries touch the same record; `audit` shows that.".to_owned(),
    ];
    session.report(&record, lines)
}

pub fn delete(session: &Session, folder: &Path) -> Result<(), Failure> {
    let connect = match veilrag::Vault::location(folder) {
        Ok(store) => connection_to(session, store.expose())?,
        Err(_) => session.options.connect.clone(),
    };
    let deletion = session.with_vault(|vault| Ok(vault.delete_snapshot(folder, &connect)?))?;
    let line = match &deletion {
        Deletion::Whole => "Deleted the snapshot's ciphertext, and the key in that folder.".into(),
        Deletion::OfCopy(SnapshotRecord { path, store, .. }) => format!(
            "Deleted that copy. The original may remain in {store}; `snapshot --delete {}` ends it.",
            path.display()
        ),
        Deletion::Forgotten(SnapshotRecord { store, prefix, .. }) => format!(
            "That folder is gone, so the snapshot is only forgotten. Delete any {prefix}* in {store}."
        ),
    };
    session.report(&serde_json::json!({ "status": "success", "deletion": deletion }), [line])
}
