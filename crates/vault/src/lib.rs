//! Same-shaped transactions over opaque blocks in an untrusted store.
//!
//! A [`Vault`] keeps a few ORAM trees of blocks, and a resident state that its caller holds in
//! memory. It knows nothing of what either means. A [`Snapshot`] is read-only, and hides less.
//!
//! Invariants:
//! - Every transaction makes the rounds of the [`Shape`], then one eviction and one commit.
//!   Each request leaves a fixed time after the reply before it. Several transactions can be
//!   made as one, whose rounds are that many times as wide.
//! - A transaction's rounds may overlap the last commit. They never ask the store for a cell of
//!   it, and their own commit waits for it.
//! - The [`Anchor`] is marked open before the first leaf is shown. A vault found open is rebuilt
//!   before it is read, so no leaf is shown twice.
//! - A transaction or a sweep starts only if the anchor is where this engine left it, so an
//!   engine that another has superseded gives no stale answer.
//! - A commit writes only to cells that the last commit does not use, and happens when the
//!   anchor moves. The anchor names the newest write, which names all that it depends on.
//! - Every write is sealed under a key drawn for it alone.
//! - After any failure within a transaction the handle is spent.

#![forbid(unsafe_code)]

mod anchor;
mod commit;
mod engine;
mod epoch;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod journal;
mod pace;
mod rebuild;
mod rewritten;
mod sealed;
mod shape;
mod shuffle;
mod snapshot;
mod vault;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use anchor::{Anchor, AnchorError, AnchorState, FileAnchor, MemoryAnchor};
pub use epoch::scheme;
pub use error::Error;
pub use journal::Resident;
pub use pace::{Clock, Job, SystemClock, VirtualClock};
pub use rebuild::{Blueprint, Feed};
pub use shape::{RoundShape, Shape, TreeShape, ladder};
pub use snapshot::{Ask, Reading, Snapshot, SnapshotWriter};
pub use vault::{BlockWrite, Statistics, Transaction, Vault};
pub use veilrag_oblivious::BlockId;

/// Everything outside a vault that it depends on.
pub struct Environment {
    /// Holds the ciphertext, and is not trusted.
    pub store: Arc<dyn veilrag_store::Store>,
    /// Says which ciphertext is current, and is trusted.
    pub anchor: Arc<dyn Anchor>,
    /// Times the gaps between requests.
    pub clock: Arc<dyn Clock>,
    /// Seeds each transaction and each rebuild.
    pub entropy: Box<dyn veilrag_crypto::Entropy>,
    /// About how much plaintext a rebuild may hold at once. It parks the rest in the store.
    pub rebuild_bytes: usize,
    /// Once this is set, work stops at the next point where the vault can close cleanly.
    pub interrupt: Arc<AtomicBool>,
}

impl Environment {
    fn carry_on(&self) -> Result<(), Error> {
        if self.interrupt.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// An engine that takes over overwrites and removes what this one reads. So the store is to
    /// blame for `error` only while the anchor is still its own.
    fn blame(&self, is_own: impl Fn(&AnchorState) -> bool, error: Error) -> Error {
        let has_moved = || matches!(self.anchor.load(), Ok(Some(present)) if !is_own(&present));
        match error {
            Error::Tampered(_) if has_moved() => AnchorError::Moved.into(),
            other => other,
        }
    }
}

/// Told the work done so far and the work in all, in one unit.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Takes a block and its contents.
pub type BlockSink<'a> = &'a mut dyn FnMut(BlockId, &[u8]);
