//! Sorts a tree's blocks by their new subtree, in bounded memory, without showing the order.
//!
//! Blocks queue by partition, a partition being as many new subtrees as fit in memory. On a
//! public schedule every queue gives up one padded, sealed parcel to the store. Parcels have
//! room for a little more than arrives, so queues stay short, and what is left at the end simply
//! stays in memory. The store sees the same writes and reads whatever the leaves are.

use std::ops::Range;

use rustc_hash::FxHashMap;
use veilrag_crypto::Secret;
use veilrag_oblivious::{BlockId, Geometry};
use veilrag_store::Store;

use crate::Error;
use crate::sealed::{FIRST_VERSION, Messages, put};

const PARCEL_BLOCKS: usize = 64;
/// How many blocks a queue gains, on average, between two parcels.
const ARRIVALS_PER_PARCEL: u64 = 56;
/// Marks padding in a parcel.
const NO_BLOCK: BlockId = BlockId::MAX;

pub(crate) struct Shuffle<'a> {
    store: &'a dyn Store,
    key: Secret,
    parcels: Messages,
    geometry: Geometry,
    partition_subtrees: u32,
    queues: Vec<Vec<(BlockId, Box<[u8]>)>>,
    /// How many parcels each partition has in the store.
    sent: u32,
}

impl<'a> Shuffle<'a> {
    /// For `blocks` old blocks on their way into a tree of `geometry`.
    pub(crate) fn new(
        store: &'a dyn Store,
        (name, key): (String, Secret),
        geometry: Geometry,
        blocks: u32,
        memory_bytes: usize,
    ) -> Self {
        let partitions = (blocks as usize * geometry.block_bytes()).div_ceil(memory_bytes).max(1);
        let partition_subtrees = geometry.subtrees().div_ceil(partitions as u32);
        let parcel_bytes = PARCEL_BLOCKS * (size_of::<BlockId>() + geometry.block_bytes());
        Self {
            store,
            key,
            parcels: Messages::new(name, parcel_bytes),
            geometry,
            partition_subtrees,
            queues: vec![Vec::new(); geometry.subtrees().div_ceil(partition_subtrees) as usize],
            sent: 0,
        }
    }

    pub(crate) fn push(&mut self, subtree: u32, block: BlockId, contents: &[u8]) {
        let mut resized = vec![0; self.geometry.block_bytes()];
        let kept = contents.len().min(resized.len());
        resized[..kept].copy_from_slice(&contents[..kept]);
        self.queues[(subtree / self.partition_subtrees) as usize].push((block, resized.into()));
    }

    /// Sends the parcels that are due when about `arrived` blocks have come. That count must be
    /// public, so it is the expected number and not the real one.
    pub(crate) fn send(&mut self, arrived: u64) -> Result<(), Error> {
        let partitions = self.queues.len() as u32;
        let due = (arrived / (ARRIVALS_PER_PARCEL * u64::from(partitions))) as u32;
        if partitions == 1 || due <= self.sent {
            return Ok(());
        }
        let mut parcels = Vec::new();
        for index in self.sent * partitions..due * partitions {
            let queue = &mut self.queues[(index % partitions) as usize];
            for _ in 0..PARCEL_BLOCKS {
                let padding = || (NO_BLOCK, vec![0; self.geometry.block_bytes()].into());
                let (block, contents) = queue.pop().unwrap_or_else(padding);
                parcels.extend(block.to_le_bytes());
                parcels.extend(&contents);
            }
        }
        let sealed = self.parcels.seal_each(&self.key, self.sent * partitions, &parcels);
        self.sent = due;
        Ok(self.store.write(&[put(&self.parcels.area, &sealed)], FIRST_VERSION)?)
    }

    /// Gives each partition's subtrees and blocks to `write` in turn, then clears the store.
    pub(crate) fn finish(
        self,
        mut write: impl FnMut(Range<u32>, &FxHashMap<BlockId, &[u8]>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let partitions = self.queues.len() as u32;
        for (partition, queue) in (0..).zip(&self.queues) {
            let mut blocks: FxHashMap<_, _> = queue.iter().map(|(id, b)| (*id, &**b)).collect();
            let indexes = (0..self.sent).map(|parcel| parcel * partitions + partition);
            let mut sealed = self.parcels.fetch(self.store, indexes.clone())?;
            for (sealed, index) in sealed.chunks_mut(self.parcels.sealed_bytes()).zip(indexes) {
                let parcel = self.parcels.open(&self.key, index, sealed)?;
                let items = parcel.chunks(parcel.len() / PARCEL_BLOCKS);
                let items = items.filter_map(|item| item.split_first_chunk());
                blocks.extend(items.map(|(id, block)| (BlockId::from_le_bytes(*id), block)));
            }
            let start = partition * self.partition_subtrees;
            write(start..self.geometry.subtrees().min(start + self.partition_subtrees), &blocks)?;
        }
        if self.sent > 0 {
            self.store.remove(&self.parcels.area.name)?;
        }
        Ok(())
    }
}
