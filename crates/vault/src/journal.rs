//! Journal entries and checkpoints, whose sizes follow from the shape alone.
//!
//! An entry is the id of the write before it, the transaction's seed, its part of a change to
//! the resident state, and each round's blocks as they stood at the commit. A checkpoint is all
//! the changes so far and a snapshot of each ORAM.

use veilrag_crypto::{Label, Secret, Stream, WriteId};
use veilrag_oblivious::{BlockId, Cells, Oram};
use veilrag_store::Store;

use crate::epoch::Epoch;
use crate::shape::CHANGE_BYTES;
use crate::{AnchorState, Error, Shape};

/// The caller's state: what it gave the last rebuild, and each change since.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Resident {
    /// The state as of the last rebuild.
    pub base: Vec<u8>,
    /// The changes of each completed update, end to end.
    pub changes: Vec<u8>,
}

/// What the engine holds in memory, and the journal keeps.
pub(crate) struct State {
    pub(crate) orams: Vec<Oram>,
    pub(crate) changes: Vec<u8>,
    /// How much of `changes` belongs to completed updates.
    pub(crate) complete: usize,
}

/// One transaction's share of an update's change.
#[derive(Clone, Default)]
pub(crate) struct ChangePart {
    pub(crate) bytes: Vec<u8>,
    /// The first part takes the place of any update that was abandoned.
    pub(crate) first: bool,
    pub(crate) last: bool,
}

/// What a transaction did.
pub(crate) struct Entry {
    pub(crate) seed: Secret,
    pub(crate) change: ChangePart,
    /// The blocks of each round so far.
    pub(crate) batches: Vec<Vec<BlockId>>,
}

pub(crate) fn entry_bytes(shape: &Shape) -> usize {
    let rounds = shape.rounds.iter().map(|round| {
        round.blocks as usize
            * (size_of::<BlockId>() + shape.trees[round.tree].block_bytes as usize)
    });
    size_of::<WriteId>() + 32 + 2 * size_of::<u32>() + CHANGE_BYTES + rounds.sum::<usize>()
}

pub(crate) fn checkpoint_bytes(shape: &Shape) -> usize {
    let snapshots = shape.geometries().map(|geometry| geometry.snapshot_bytes());
    2 * size_of::<u32>() + shape.changes_bytes() + snapshots.sum::<usize>()
}

impl State {
    /// The plaintext of an entry. It must be taken before the eviction empties the stash.
    pub(crate) fn entry(&self, epoch: &Epoch, previous: &WriteId, entry: &Entry) -> Vec<u8> {
        let mut out = epoch.journal.buffer();
        out.extend(previous);
        out.extend(entry.seed.expose());
        let ChangePart { bytes, first, last } = &entry.change;
        put_padded(&mut out, u32::from(*first) | u32::from(*last) << 1, bytes, CHANGE_BYTES);
        for (round, batch) in epoch.shape.rounds.iter().zip(&entry.batches) {
            out.extend(batch.iter().flat_map(|block| block.to_le_bytes()));
            batch.iter().for_each(|&block| out.extend(self.orams[round.tree].block(block)));
        }
        out
    }

    pub(crate) fn note(&mut self, part: &ChangePart) {
        if part.first {
            self.changes.truncate(self.complete);
        }
        self.changes.extend(&part.bytes);
        if part.last {
            self.complete = self.changes.len();
        }
    }

    /// The checkpoint for the commit that `anchor` describes.
    pub(crate) fn checkpoint(&self, epoch: &Epoch, anchor: &AnchorState) -> Result<Cells, Error> {
        let mut out = epoch.checkpoints.buffer();
        put_padded(&mut out, self.complete as u32, &self.changes, epoch.shape.changes_bytes());
        self.orams.iter().try_for_each(|oram| oram.snapshot(&mut out))?;
        let key = epoch.write_key(Label::Checkpoint, &anchor.head);
        Ok(epoch.checkpoints.seal(&key, checkpoint_index(epoch, anchor), out))
    }

    /// The state at the commit that `anchor` names.
    pub(crate) fn load(
        store: &dyn Store,
        epoch: &Epoch,
        anchor: &AnchorState,
    ) -> Result<Self, Error> {
        // Each entry's key comes from the entry after it, so they open from the newest back.
        let count = (anchor.generation % epoch.checkpoint_period) as u32;
        let mut sealed = epoch.journal.fetch(store, 0..count)?;
        let (mut id, mut entries) = (anchor.head, Vec::new());
        for (sealed, index) in sealed.chunks_mut(epoch.journal.sealed_bytes()).zip(0..count).rev() {
            let mut entry =
                epoch.journal.open(&epoch.write_key(Label::Journal, &id), index, sealed)?;
            id = take_array(&mut entry);
            entries.push(entry);
        }
        let key = epoch.write_key(Label::Checkpoint, &id);
        let checkpoint = epoch.checkpoints.read(store, &key, checkpoint_index(epoch, anchor))?;

        let mut state = Self::restore(epoch, &checkpoint);
        entries.into_iter().rev().for_each(|entry| state.replay(&epoch.shape, entry));
        Ok(state)
    }

    fn restore(epoch: &Epoch, mut checkpoint: &[u8]) -> Self {
        let (complete, changes) = take_padded(&mut checkpoint, epoch.shape.changes_bytes());
        let orams = epoch.shape.geometries().enumerate().map(|(tree, geometry)| {
            let snapshot = take(&mut checkpoint, geometry.snapshot_bytes());
            Oram::restore(geometry, epoch.tree_key(Label::Tree, tree), snapshot)
        });
        Self { orams: orams.collect(), changes: changes.to_vec(), complete: complete as usize }
    }

    fn replay(&mut self, shape: &Shape, mut entry: &[u8]) {
        let mut stream = Stream::new(&Secret::from_bytes(take_array(&mut entry)));
        let (flags, bytes) = take_padded(&mut entry, CHANGE_BYTES);
        self.note(&ChangePart {
            bytes: bytes.to_vec(),
            first: flags & 1 != 0,
            last: flags & 2 != 0,
        });
        for round in &shape.rounds {
            let oram = &mut self.orams[round.tree];
            let batch: Vec<_> = (0..round.blocks).map(|_| take_number(&mut entry)).collect();
            let contents = take(&mut entry, batch.len() * oram.geometry().block_bytes());
            oram.replay_read(&batch, contents, &mut stream);
        }
        self.orams.iter_mut().for_each(|oram| drop(oram.drain(&mut stream)));
        self.orams.iter_mut().for_each(|oram| oram.replay_refill(&mut stream));
    }
}

fn checkpoint_index(epoch: &Epoch, anchor: &AnchorState) -> u32 {
    (anchor.generation / epoch.checkpoint_period % 2) as u32
}

/// Writes a number, then `bytes` with their length, in a field of `room` bytes.
fn put_padded(out: &mut Vec<u8>, number: u32, bytes: &[u8], room: usize) {
    out.extend(number.to_le_bytes());
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend(bytes);
    out.resize(out.len() + room - bytes.len(), 0);
}

fn take_padded<'a>(bytes: &mut &'a [u8], room: usize) -> (u32, &'a [u8]) {
    let (number, length) = (take_number(bytes), take_number(bytes));
    (number, &take(bytes, room)[..length as usize])
}

fn take_number(bytes: &mut &[u8]) -> u32 {
    u32::from_le_bytes(take_array(bytes))
}

fn take_array<const BYTES: usize>(bytes: &mut &[u8]) -> [u8; BYTES] {
    take(bytes, BYTES).try_into().expect("that many bytes were taken")
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    bytes.split_off(..count).expect("an authentic message is whole")
}
