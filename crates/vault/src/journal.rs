//! Journal entries and checkpoints, whose sizes follow from the shape alone.
//!
//! An entry is the id of the write before it, the transaction's seed, its part of a change to
//! the resident state, each round's blocks as they stood at the commit, and last its width. One
//! of width N takes the room of N. A checkpoint is all the changes so far and a snapshot of each
//! ORAM.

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
    /// How many transactions were made as this one.
    pub(crate) width: u32,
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
    size_of::<WriteId>() + 32 + 3 * size_of::<u32>() + CHANGE_BYTES + rounds.sum::<usize>()
}

pub(crate) fn checkpoint_bytes(shape: &Shape) -> usize {
    let snapshots = shape.geometries().map(|geometry| geometry.snapshot_bytes());
    2 * size_of::<u32>() + shape.changes_bytes() + snapshots.sum::<usize>()
}

impl State {
    /// The plaintext of an entry. It must be taken before the eviction empties the stash.
    pub(crate) fn entries(&self, shape: &Shape, previous: &WriteId, entry: &Entry) -> Vec<u8> {
        let length = entry.width as usize * entry_bytes(shape);
        let mut out = Vec::with_capacity(length);
        out.extend(previous);
        out.extend(entry.seed.expose());
        let ChangePart { bytes, first, last } = &entry.change;
        put_padded(&mut out, u32::from(*first) | u32::from(*last) << 1, bytes, CHANGE_BYTES);
        for (round, batch) in shape.rounds.iter().zip(&entry.batches) {
            out.extend(batch.iter().flat_map(|block| block.to_le_bytes()));
            batch.iter().for_each(|&block| out.extend(self.orams[round.tree].block(block)));
        }
        out.resize(length - size_of::<u32>(), 0);
        out.extend(entry.width.to_le_bytes());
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

    /// Appends the plaintext of a checkpoint to `out`.
    pub(crate) fn snapshot(&self, shape: &Shape, out: &mut Vec<u8>) -> Result<(), Error> {
        put_padded(out, self.complete as u32, &self.changes, shape.changes_bytes());
        Ok(self.orams.iter().try_for_each(|oram| oram.snapshot(out))?)
    }

    /// The checkpoint for the commit that `anchor` describes.
    pub(crate) fn checkpoint(&self, epoch: &Epoch, anchor: &AnchorState) -> Result<Cells, Error> {
        let mut out = epoch.checkpoints.buffer();
        self.snapshot(&epoch.shape, &mut out)?;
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
        let mut sealed = sealed.chunks_mut(epoch.journal.sealed_bytes()).zip(0..count).rev();
        let (mut id, mut entries) = (anchor.head, Vec::new());
        while let Some((last, index)) = sealed.next() {
            let key = epoch.write_key(Label::Journal, &id);
            let mut parts = vec![epoch.journal.open(&key, index, last)?];
            let width = width_of(parts[0], &epoch.shape).ok_or(Error::Malformed("journal"))?;
            for (part, index) in sealed.by_ref().take(width as usize - 1) {
                parts.insert(0, epoch.journal.open(&key, index, part)?);
            }
            id = *parts[0].first_chunk().ok_or(Error::Malformed("journal"))?;
            entries.push(parts);
        }
        let key = epoch.write_key(Label::Checkpoint, &id);
        let checkpoint = epoch.checkpoints.read(store, &key, checkpoint_index(epoch, anchor))?;

        let tree_key = |tree| epoch.tree_key(Label::Tree, tree);
        let state = Self::restore(&epoch.shape, tree_key, &checkpoint);
        let mut state = state.ok_or(Error::Malformed("checkpoint"))?;
        for parts in entries.iter().rev() {
            state.replay(&epoch.shape, &parts.concat()).ok_or(Error::Malformed("journal"))?;
        }
        Ok(state)
    }

    pub(crate) fn restore(
        shape: &Shape,
        tree_key: impl Fn(usize) -> Secret,
        mut checkpoint: &[u8],
    ) -> Option<Self> {
        let (complete, changes) = take_padded(&mut checkpoint, shape.changes_bytes())?;
        let complete = changes.get(..complete as usize)?.len();
        let orams = shape.geometries().enumerate().map(|(tree, geometry)| {
            Oram::restore(
                geometry,
                tree_key(tree),
                checkpoint.split_off(..geometry.snapshot_bytes())?,
            )
        });
        Some(Self { orams: orams.collect::<Option<_>>()?, changes: changes.to_vec(), complete })
    }

    /// After `None` the state is of no use.
    pub(crate) fn replay(&mut self, shape: &Shape, mut entry: &[u8]) -> Option<()> {
        let width = width_of(entry, shape)?;
        let _previous: WriteId = take_array(&mut entry)?;
        let mut stream = Stream::new(&Secret::from_bytes(take_array(&mut entry)?));
        let (flags, bytes) = take_padded(&mut entry, CHANGE_BYTES)?;
        let (first, last) = (flags & 1 != 0, flags & 2 != 0);
        self.note(&ChangePart { bytes: bytes.to_vec(), first, last });
        (flags < 4 && self.changes.len() <= shape.changes_bytes()).then_some(())?;
        for round in &shape.rounds {
            let oram = &mut self.orams[round.tree];
            let batch = (0..width * round.blocks).map(|_| take_number(&mut entry));
            let batch: Vec<_> = batch.collect::<Option<_>>()?;
            let contents = entry.split_off(..batch.len() * oram.geometry().block_bytes())?;
            oram.replay_read(&batch, contents, &mut stream)?;
        }
        self.orams.iter_mut().for_each(|oram| drop(oram.drain(&mut stream)));
        self.orams.iter_mut().for_each(|oram| oram.replay_refill(&mut stream));
        Some(())
    }
}

fn width_of(entry: &[u8], shape: &Shape) -> Option<u32> {
    Some(u32::from_le_bytes(*entry.last_chunk()?)).filter(|it| (1..=shape.widest()).contains(it))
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

fn take_padded<'a>(bytes: &mut &'a [u8], room: usize) -> Option<(u32, &'a [u8])> {
    let (number, length) = (take_number(bytes)?, take_number(bytes)?);
    Some((number, bytes.split_off(..room)?.get(..length as usize)?))
}

fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    take_array(bytes).map(u32::from_le_bytes)
}

fn take_array<const BYTES: usize>(bytes: &mut &[u8]) -> Option<[u8; BYTES]> {
    bytes.split_off(..BYTES)?.try_into().ok()
}
