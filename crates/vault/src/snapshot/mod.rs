//! Read-only shelves of blocks and of lists, for any number of readers that keep no state.
//!
//! Invariants:
//! - A snapshot is written once, under a key of its own, so whatever is authentic is current.
//! - Every round asks each of its shelves for a count of items that the caller fixes, in the order
//!   of their addresses, and leaves a fixed time after the reply before it.
//! - A whole reply, padding included, is verified before any of it is used.
//! - An item's address never changes. **The store sees when two rounds ask for the same one.**

mod shelf;
mod write;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shelf::{Layout, Shelf};
use veilrag_crypto::{Label, Secret};
use veilrag_store::{Gather, Store};
pub use write::SnapshotWriter;

use crate::epoch::{fingerprint, manifest};
use crate::pace::Pacer;
use crate::sealed::Messages;
use crate::{Clock, Error};

/// How much one request of a sweep reads or writes.
const WINDOW_BYTES: usize = 16 << 20;

/// An open snapshot. Any number of threads can read it at once.
pub struct Snapshot {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    shelves: Vec<Shelf>,
    resident_bytes: u64,
}

/// The rounds of one query.
pub struct Reading<'a> {
    snapshot: &'a Snapshot,
    digest: [u8; 32],
    pacer: Pacer,
}

/// What a round wants of one shelf.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    /// The shelf's number, in the order of writing.
    pub shelf: usize,
    /// Its blocks or labels.
    pub wanted: &'a [u32],
    /// How many the store is to see.
    pub count: u32,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    layouts: Vec<Layout>,
    resident_bytes: u64,
}

struct Keys {
    key: Secret,
    prefix: String,
}

impl Snapshot {
    /// Opens the snapshot that was written under `root`, and reads its resident state.
    pub fn open(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        root: &Secret,
    ) -> Result<(Self, Vec<u8>), Error> {
        let keys = Keys::new(root);
        let bytes = manifest(&keys.prefix).read(&*store, &keys.of(Label::Manifest), 0)?;
        let Manifest { layouts, resident_bytes } =
            postcard::from_bytes(&bytes).map_err(|_| Error::Malformed("manifest"))?;
        let resident = keys.resident(resident_bytes).read(&*store, &keys.of(Label::Resident), 0)?;
        let shelves = layouts.into_iter().enumerate().map(|(at, it)| Shelf::new(&keys, at, it));
        Ok((Self { store, clock, shelves: shelves.collect(), resident_bytes }, resident))
    }

    /// What the names of its areas start with.
    pub fn prefix(root: &Secret) -> String {
        Keys::new(root).prefix
    }

    /// Reads and authenticates every slot, and returns their count. `advanced` is told how many
    /// bytes that has come to, and may stop the work.
    pub fn verify(&self, advanced: &dyn Fn(u64, u64) -> Result<(), Error>) -> Result<u64, Error> {
        let (mut done, total) = (0, self.stored_bytes() - self.resident_bytes);
        let mut advanced = |bytes: usize| {
            done += bytes as u64;
            advanced(done, total)
        };
        self.shelves.iter().map(|shelf| shelf.verify(&*self.store, &mut advanced)).sum()
    }

    /// Starts a query. Its padding follows from its `digest` and from what it wants, so a repeat
    /// does not show which items are padding, and two queries that want nothing do not look alike.
    pub fn begin(&self, digest: [u8; 32]) -> Reading<'_> {
        Reading { snapshot: self, digest, pacer: Pacer::new(self.clock.clone()) }
    }

    /// About what it takes in the store.
    pub fn stored_bytes(&self) -> u64 {
        self.shelves.iter().map(Shelf::stored_bytes).sum::<u64>() + self.resident_bytes
    }
}

impl Reading<'_> {
    /// One round trip, `think_micros` after the last. For each ask, gives each wanted item.
    pub fn round<const N: usize>(
        &mut self,
        think_micros: u32,
        asks: [Ask<'_>; N],
    ) -> Result<[Vec<Vec<u8>>; N], Error> {
        let Snapshot { store, shelves, .. } = self.snapshot;
        let plans =
            asks.iter().map(|ask| shelves[ask.shelf].plan(ask.wanted, ask.count, &self.digest));
        let plans: Vec<_> = plans.collect::<Option<_>>().ok_or(Error::PastShape)?;
        let gathers = asks.iter().zip(&plans).map(|(ask, plan)| Gather {
            area: &shelves[ask.shelf].area,
            slots: &plan.slots,
            groups: &plan.groups,
        });
        let gathers: Vec<_> = gathers.collect();
        self.pacer.allow_micros(think_micros);
        self.pacer.allow_planning(plans.iter().map(|plan| plan.items.len()).sum());
        self.pacer.allow_cipher(0, plans.iter().map(|plan| 40 * plan.slots.len()).sum());
        self.pacer.release();
        let mut replies = store.gather(&gathers)?;
        self.pacer.replied();
        replies.resize(N, Vec::new());

        let mut opened = [const { Vec::new() }; N];
        for (at, reply) in replies.iter_mut().enumerate() {
            let (shelf, plan) = (&shelves[asks[at].shelf], &plans[at]);
            self.pacer.allow_cipher(plan.slots.len(), reply.len());
            opened[at] = shelf.open(plan, asks[at].wanted, reply)?;
        }
        Ok(opened)
    }

    /// Its paced gaps so far, and those of them that the work overran.
    pub fn gaps(&self) -> [u64; 2] {
        [self.pacer.gaps, self.pacer.overruns]
    }
}

impl Keys {
    fn new(root: &Secret) -> Self {
        let key = root.derive(Label::Snapshot, &[crate::scheme().bytes()]);
        Self { prefix: format!("{:016x}-snapshot-", fingerprint(&key)), key }
    }

    fn of(&self, label: Label) -> Secret {
        self.key.derive(label, &[])
    }

    fn resident(&self, bytes: u64) -> Messages {
        Messages::new(format!("{}resident", self.prefix), bytes as usize)
    }
}
