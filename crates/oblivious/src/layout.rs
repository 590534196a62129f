//! Where every block lies: Ring ORAM's moves, with no contents and no keys.
//!
//! Each move is a function of the layout, the blocks asked for and the random stream.

use std::ops::Range;

use rustc_hash::FxHashMap;
use veilrag_crypto::Stream;

use crate::bucket::Bucket;
use crate::geometry::REAL_SLOTS;
use crate::{BlockId, Fetch, Geometry};

pub(crate) struct Layout {
    pub(crate) geometry: Geometry,
    /// The position map.
    pub(crate) leaves: Vec<u32>,
    pub(crate) buckets: Vec<Bucket>,
    /// The stash: for each subtree, the blocks that wait to enter it.
    pub(crate) waiting: Vec<Vec<BlockId>>,
    /// How many refills there have been.
    pub(crate) refills: u64,
    /// The reads that no eviction has paid for yet, counted from the first of all.
    pub(crate) reads: Range<u64>,
    /// How many cells the store holds, spare ones included.
    pub(crate) cells: u32,
    /// Cells that no bucket of the last commit uses, in descending order.
    pub(crate) spare: Vec<u32>,
    /// The buckets that the next refill rewrites.
    pub(crate) due: Vec<u32>,
}

impl Layout {
    /// Gives every block a random leaf, and puts it as deep as it goes.
    pub(crate) fn new(geometry: Geometry, stream: &mut Stream) -> Self {
        let mut layout = Self {
            geometry,
            leaves: (0..geometry.blocks()).map(|_| stream.below(geometry.leaves())).collect(),
            buckets: (0..geometry.buckets()).map(Bucket::empty).collect(),
            waiting: vec![Vec::new(); geometry.subtrees() as usize],
            refills: 0,
            reads: 0..0,
            cells: geometry.buckets(),
            spare: Vec::new(),
            due: Vec::new(),
        };
        for block in 0..geometry.blocks() {
            layout.waiting_list(block).push(block);
        }
        layout.place(&(0..geometry.buckets()).collect::<Vec<_>>(), stream);
        layout
    }

    /// Moves `blocks`, which are distinct, to the stash under new leaves.
    pub(crate) fn read(&mut self, blocks: &[BlockId], stream: &mut Stream) -> Fetch {
        let geometry = self.geometry;
        let mut fetch = Fetch::default();
        self.reads.end += blocks.len() as u64;

        // The paths are public, so draining the buckets that they would overdraw shows nothing.
        let mut demand = FxHashMap::<u32, u32>::default();
        demand.reserve(blocks.len() * 4);
        let mut overdrawn = Vec::new();
        let paths = blocks.iter().flat_map(|&block| geometry.path(self.leaves[block as usize]));
        let paths: Vec<_> = paths.collect();
        paths.iter().for_each(|&id| self.buckets[id as usize].warm());
        for id in paths {
            let wanted = demand.entry(id).or_default();
            if *wanted == self.buckets[id as usize].reads_left() {
                overdrawn.push(id);
            }
            *wanted += 1;
        }
        overdrawn.sort_unstable();
        self.drain_buckets(&overdrawn, &mut fetch, stream);
        self.due.extend(overdrawn);

        for &block in blocks {
            let (mut in_tree, mut count) = (false, 0);
            for id in geometry.path(self.leaves[block as usize]) {
                let bucket = &mut self.buckets[id as usize];
                let held = bucket.take(block);
                in_tree |= held.is_some();
                if !bucket.is_drained() {
                    let slot = held.unwrap_or_else(|| bucket.take_dummy(stream));
                    fetch.push(id, bucket, slot, held.map(|_| block));
                    count += 1;
                    if bucket.reads_left() < geometry.reserve(id) {
                        self.due.push(id);
                    }
                }
            }
            fetch.group(count);
            if !in_tree {
                self.waiting_list(block).retain(|&other| other != block);
            }
            self.leaves[block as usize] = stream.below(geometry.leaves());
            self.waiting_list(block).push(block);
        }
        fetch
    }

    /// Empties the next paths in eviction order, and the buckets due for an early reshuffle.
    pub(crate) fn drain(&mut self, stream: &mut Stream) -> Fetch {
        let geometry = self.geometry;
        let mut due = std::mem::take(&mut self.due);
        due.extend(geometry.evictions(self.reads.clone()).flat_map(|leaf| geometry.path(leaf)));
        self.reads.start = self.reads.end;
        due.sort_unstable();
        due.dedup();
        let mut fetch = Fetch::default();
        self.drain_buckets(&due, &mut fetch, stream);
        self.due = due;
        fetch
    }

    /// Fills the drained buckets and moves them to spare cells. Returns them.
    pub(crate) fn refill(&mut self, stream: &mut Stream) -> Vec<u32> {
        let due = std::mem::take(&mut self.due);
        self.refills += 1;
        self.place(&due, stream);
        let mut vacated = Vec::with_capacity(due.len());
        for &id in &due {
            let cell = self.spare.pop().unwrap_or_else(|| {
                self.cells += 1;
                self.cells - 1
            });
            vacated.push(std::mem::replace(&mut self.buckets[id as usize].cell, cell));
        }
        // Only the next refill may reuse these, when this one is durable.
        self.spare.extend(vacated);
        self.spare.sort_unstable_by(|a, b| b.cmp(a));
        due
    }

    /// The place of the latest refill among the live writes.
    pub(crate) fn latest_write(&self) -> u32 {
        (self.refills % u64::from(self.geometry.live_writes())) as u32
    }

    pub(crate) fn waiting_list(&mut self, block: BlockId) -> &mut Vec<BlockId> {
        &mut self.waiting[self.geometry.subtree_of(self.leaves[block as usize]) as usize]
    }

    fn drain_buckets(&mut self, ids: &[u32], fetch: &mut Fetch, stream: &mut Stream) {
        for &id in ids {
            let bucket = &mut self.buckets[id as usize];
            if !bucket.is_drained() {
                for (slot, block) in bucket.drain(stream) {
                    fetch.push(id, bucket, slot, block);
                    fetch.group(1);
                }
            }
        }
    }

    /// Fills the drained buckets `ids`, deepest first, from their own blocks and the stash.
    fn place(&mut self, ids: &[u32], stream: &mut Stream) {
        let (geometry, write) = (self.geometry, self.latest_write());
        let mut ids = ids.to_vec();
        ids.sort_unstable_by_key(|&id| (geometry.subtree_of(id), std::cmp::Reverse(id)));
        let mut chosen = Vec::with_capacity(REAL_SLOTS);
        for ids in ids.chunk_by(|&a, &b| geometry.subtree_of(a) == geometry.subtree_of(b)) {
            let waiting = &mut self.waiting[geometry.subtree_of(ids[0]) as usize];
            // A bucket meets its own blocks before any from above, so none is ever lifted.
            let held = ids.iter().flat_map(|&id| self.buckets[id as usize].blocks());
            let blocks = held.map(|(_, block)| block).chain(waiting.iter().copied());
            let mut pool: Vec<_> =
                blocks.map(|block| (block, self.leaves[block as usize])).collect();
            for &id in ids {
                let passes = geometry.passes_through(id);
                chosen.clear();
                pool.retain(|&(block, leaf)| {
                    let fits = chosen.len() < REAL_SLOTS && passes(leaf);
                    if fits {
                        chosen.push(block);
                    }
                    !fits
                });
                let bucket = &mut self.buckets[id as usize];
                bucket.write = write;
                bucket.fill(&chosen, stream);
            }
            *waiting = pool.iter().map(|&(block, _)| block).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use veilrag_crypto::Secret;

    use super::*;

    /// The largest stash between transactions, under the worst workload: no block is read again
    /// until all have been, so no read ever finds its block in the stash.
    fn peak_stash(geometry: Geometry, reads: u32, unpaid: u64, transactions: u32) -> u32 {
        let mut stream = Stream::new(&Secret::from_bytes([9; 32]));
        let mut layout = Layout::new(geometry, &mut stream);
        let mut blocks = (0..geometry.blocks()).cycle();
        let transact = |_| {
            let batch: Vec<_> = blocks.by_ref().take(reads as usize).collect();
            let _ = layout.read(&batch, &mut stream);
            layout.reads.end -= unpaid;
            let _ = layout.drain(&mut stream);
            layout.refill(&mut stream);
            layout.waiting.iter().map(Vec::len).sum::<usize>() as u32
        };
        (0..transactions).map(transact).max().unwrap()
    }

    #[test]
    fn ten_million_reads_leave_the_stash_far_below_its_limit() {
        for (blocks, levels, reads, width) in [
            (2_048, 5, 184, 1),
            (20_000, 5, 743, 1),
            (20_000, 5, 743, 13),
            (300_000, 5, 743, 1),
            (300_000, 5, 743, 16),
            (100_000, 3, 280, 1),
            (100_000, 7, 30, 1),
            (9_000, 1, 92, 1),
        ] {
            let geometry = Geometry::new(1, blocks, levels, reads);
            let peak = peak_stash(geometry, width * reads, 0, 1_250_000 / reads / width);
            let limit = geometry.stash_limit();
            println!("{blocks} blocks, {levels} levels, {width} wide: peak {peak}, limit {limit}");
            assert!(peak + 200 < limit, "{geometry:?}: peak {peak}, limit {limit}");
            if levels >= 5 {
                assert!(peak < geometry.blocks() / 16, "{geometry:?}: peak {peak}");
            }
        }
    }

    #[test]
    fn the_simulation_notices_too_few_evictions() {
        let geometry = Geometry::new(1, 20_000, 5, 460);
        assert!(peak_stash(geometry, 736, 276, 500) > geometry.stash_limit());
    }
}
