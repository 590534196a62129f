//! What the engine remembers of one bucket.

use bytemuck::{Pod, Zeroable};
use veilrag_crypto::Stream;

use crate::BlockId;
use crate::geometry::{BUCKET_SLOTS, REAL_SLOTS};

const NOBODY: BlockId = BlockId::MAX;

/// One bucket's secret layout. The default is a drained bucket with no blocks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bucket {
    /// Where it lies in the store.
    pub(crate) cell: u32,
    /// Which of the live writes sealed it.
    pub(crate) write: u32,
    /// Empty once the bucket is drained, when its blocks wait in memory for the refill.
    unread: Slots,
    /// The slots that were given a block.
    real: Slots,
    /// The block in each of `real`, in slot order, until it is read.
    owners: [BlockId; REAL_SLOTS],
}

impl Bucket {
    pub(crate) fn empty(cell: u32) -> Self {
        Self { cell, owners: [NOBODY; REAL_SLOTS], ..Self::zeroed() }
    }

    /// Lays `blocks` out in uniformly random slots.
    pub(crate) fn fill(&mut self, blocks: &[BlockId], stream: &mut Stream) {
        assert!(blocks.len() <= REAL_SLOTS);
        let mut slots = [NOBODY; BUCKET_SLOTS];
        // An inside-out Fisher-Yates shuffle, whose leading steps would only move dummies.
        for (end, &block) in (BUCKET_SLOTS - blocks.len()..).zip(blocks) {
            let slot = stream.below(end as u32 + 1) as usize;
            slots[end] = slots[slot];
            slots[slot] = block;
        }
        *self = Self { write: self.write, ..Self::empty(self.cell) };
        self.unread = Slots::from((1 << BUCKET_SLOTS) - 1);
        let placed = (0..).zip(slots).filter(|&(_, block)| block != NOBODY);
        for (owner, (slot, block)) in self.owners.iter_mut().zip(placed) {
            *owner = block;
            self.real = Slots::from(self.real.bits() | 1 << slot);
        }
    }

    /// Touches each of its cache lines. In a tight loop over many buckets the misses overlap.
    pub(crate) fn warm(&self) {
        std::hint::black_box(self.cell ^ self.owners[8] ^ self.owners[20] ^ self.owners[31]);
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.unread.bits() == 0
    }

    /// Whether it is as a bucket can be between transactions.
    pub(crate) fn is_sound(&self) -> bool {
        let (unread, real) = (self.unread.bits(), self.real.bits());
        let held = self.blocks().fold(0, |bits, (slot, _)| bits | 1 << slot);
        let owners = self.owners.iter().filter(|&&owner| owner != NOBODY).count();
        (unread | real) >> BUCKET_SLOTS == 0
            && real.count_ones() as usize <= REAL_SLOTS
            && unread.count_ones() as usize >= REAL_SLOTS
            && unread & real == held
            && owners == held.count_ones() as usize
    }

    /// How many more paths it can serve, keeping Z slots for the drain.
    pub(crate) fn reads_left(&self) -> u32 {
        self.unread.bits().count_ones().saturating_sub(REAL_SLOTS as u32)
    }

    /// The blocks that it still holds, with their slots.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (u8, BlockId)> {
        self.real.iter().zip(self.owners).filter(|&(_, block)| block != NOBODY)
    }

    /// Gives up `block`, and returns the slot that held it.
    pub(crate) fn take(&mut self, block: BlockId) -> Option<u8> {
        // This tests all the owners at once, which is faster than a search that can stop early.
        if !self.owners.contains(&block) {
            return None;
        }
        let rank = self.owners.iter().position(|&owner| owner == block)?;
        self.owners[rank] = NOBODY;
        Some(self.spend(self.real.nth(rank as u32)))
    }

    /// Spends a uniformly chosen unread dummy.
    pub(crate) fn take_dummy(&mut self, stream: &mut Stream) -> u8 {
        let dummies = Slots::from(self.unread.bits() & !self.real.bits());
        self.spend(dummies.nth(stream.below(dummies.bits().count_ones())))
    }

    /// Spends exactly Z slots, in ascending order: every remaining block, and random dummies.
    pub(crate) fn drain(&mut self, stream: &mut Stream) -> Vec<(u8, Option<BlockId>)> {
        let mut slots: Vec<_> = self.blocks().map(|(slot, block)| (slot, Some(block))).collect();
        slots.resize_with(REAL_SLOTS, || (self.take_dummy(stream), None));
        slots.sort_unstable_by_key(|&(slot, _)| slot);
        self.unread = Slots::from(0);
        slots
    }

    fn spend(&mut self, slot: u8) -> u8 {
        self.unread = Slots::from(self.unread.bits() & !(1 << slot));
        slot
    }
}

/// A set of slots, as three words so that a bucket has no padding.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Slots([u32; 3]);

impl Slots {
    fn from(bits: u128) -> Self {
        Self([bits as u32, (bits >> 32) as u32, (bits >> 64) as u32])
    }

    fn bits(self) -> u128 {
        u128::from(self.0[0]) | u128::from(self.0[1]) << 32 | u128::from(self.0[2]) << 64
    }

    fn iter(self) -> impl Iterator<Item = u8> {
        let mut bits = self.bits();
        std::iter::from_fn(move || {
            let slot = (bits != 0).then(|| bits.trailing_zeros() as u8)?;
            bits &= bits - 1;
            Some(slot)
        })
    }

    /// The member with `rank` smaller ones, by halving without branches.
    fn nth(self, mut rank: u32) -> u8 {
        let bits = self.bits();
        let low_count = (bits as u64).count_ones();
        let high = u32::from(rank >= low_count);
        rank -= high * low_count;
        let (mut slot, mut word) = (high * 64, (bits >> (high * 64)) as u64);
        for width in [32, 16, 8, 4, 2, 1] {
            let count = (word & ((1 << width) - 1)).count_ones();
            let skip = u32::from(rank >= count);
            rank -= skip * count;
            slot += skip * width;
            word >>= skip * width;
        }
        slot as u8
    }
}

#[cfg(test)]
mod tests {
    use veilrag_crypto::Secret;

    use super::*;

    #[test]
    fn nth_agrees_with_iteration() {
        let slots = Slots::from(0x0400_0001_8000_00f0_0001_0003);
        for (rank, slot) in (0..).zip(slots.iter()) {
            assert_eq!(slots.nth(rank), slot);
        }
    }

    #[test]
    fn a_real_read_and_a_dummy_read_both_land_on_uniform_slots() {
        let mut stream = Stream::new(&Secret::from_bytes([1; 32]));
        let mut counts = [[0.0f64; BUCKET_SLOTS]; 3];
        let mut bucket = Bucket::empty(0);
        for _ in 0..BUCKET_SLOTS * 500 {
            bucket.fill(&[10, 11, 12, 13, 14, 15, 16, 17], &mut stream);
            counts[0][usize::from(bucket.take(10).unwrap())] += 1.0;
            counts[1][usize::from(bucket.take_dummy(&mut stream))] += 1.0;
            counts[2][usize::from(bucket.take(17).unwrap())] += 1.0;
        }
        for counts in counts {
            let chi_square: f64 = counts.iter().map(|count| (count - 500.0).powi(2) / 500.0).sum();
            // With 90 degrees of freedom, chance passes 160 once in 100,000 times.
            assert!(chi_square < 160.0, "{chi_square}");
        }
    }
}
