//! An operator who kept every byte is later handed the vault's keys.

mod support;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use support::{World, ingest, small};
use veilrag::parts::store::{MemoryStore, Observed};
use veilrag::parts::vault::{self, Environment, MemoryAnchor};
use veilrag::{Erasure, Query, Vault};

type Areas = BTreeMap<String, Vec<u8>>;

const SECRET: &str = "Zorvex";
const SECRET_ID: &str = "case-4471";

/// Erases a document, and returns every state that the store was ever in.
fn history(world: &World, shred: bool) -> Vec<Areas> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let (copies, store) = (kept.clone(), world.store.clone());
    let keep = move || copies.lock().unwrap().push(store.areas().clone());
    let environment = Environment {
        store: Arc::new(Observed::new(world.store.clone(), |_| Ok(())).on_reply(keep)),
        ..world.environment()
    };
    let mut vault =
        Vault::create_in(environment, World::root(), small(), support::options()).unwrap();
    ingest(&mut vault, &[("rota", "Ada Quill works with Ben Marsh.")]);
    ingest(&mut vault, &[(SECRET_ID, "Ada Quill takes Zorvex.")]);
    vault.query(&Query::new(SECRET)).unwrap();
    vault
        .erase(&Erasure { documents: vec![SECRET_ID.into()], shred, ..Erasure::default() })
        .unwrap();
    vault.close().unwrap();
    std::mem::take(&mut kept.lock().unwrap())
}

/// All the plaintext that the present keys get out of `areas`, below the level of rows: the
/// resident state, its changes, and every block whether it is in use or not.
fn plaintext(world: &World, areas: Areas) -> Option<Vec<u8>> {
    let store = Arc::new(MemoryStore::default());
    *store.areas() = areas;
    let anchor = Arc::new(MemoryAnchor::clone(&world.anchor));
    let environment = Environment { store, anchor, ..world.environment() };
    let (mut vault, resident) = vault::Vault::open(environment, &World::root(), &|_, _| ()).ok()?;
    let mut all = [resident.base, resident.changes].concat();
    for tree in 0..2 {
        vault.sweep(tree, &mut |_, block| all.extend(block), &|_, _| ()).ok()?;
    }
    Some(all)
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// Whether any kept state gives up the document, with its areas under today's names or their own.
fn is_recoverable(world: &World, history: Vec<Areas>) -> bool {
    let present = world.store.areas().keys().next().unwrap()[..34].to_owned();
    let mut attempts = Vec::new();
    for areas in history {
        for epoch in areas.keys().filter_map(|name| name.strip_suffix("manifest")) {
            let of_epoch = areas.iter().filter(|(name, _)| name.starts_with(epoch));
            attempts.push(
                of_epoch
                    .map(|(name, bytes)| (name.replace(epoch, &present), bytes.clone()))
                    .collect(),
            );
        }
    }
    let opened = Vec::from_iter(attempts.into_iter().filter_map(|areas| plaintext(world, areas)));
    assert!(
        opened.iter().any(|bytes| holds(bytes, "Ben Marsh")),
        "what was not erased still opens"
    );
    opened.iter().any(|bytes| holds(bytes, SECRET) || holds(bytes, SECRET_ID))
}

#[test]
fn a_document_that_is_only_removed_can_be_recovered_with_the_keys() {
    let world = World::default();
    assert!(is_recoverable(&world, history(&world, false)));
}

#[test]
fn a_shredded_document_cannot() {
    let world = World::default();
    assert!(!is_recoverable(&world, history(&world, true)));
}

#[test]
fn the_store_never_holds_plaintext() {
    for areas in history(&World::default(), false) {
        assert!(areas.values().all(|bytes| !holds(bytes, SECRET) && !holds(bytes, SECRET_ID)));
    }
}
