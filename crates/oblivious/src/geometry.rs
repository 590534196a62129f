//! The public dimensions of one ORAM.
//!
//! The top of the tree is held as stash, so the store holds a forest of equal subtrees. Leaves
//! are numbered in eviction order: leaf `l` lies in subtree `l % subtrees`, and the bits of
//! `l / subtrees`, lowest first, spell the turns down from that subtree's root. Counting upwards
//! is therefore reverse-lexicographic order, for any number of subtrees.

use std::ops::Range;

use veilrag_crypto::TAG_BYTES;

/// Z: the most blocks that a bucket holds.
pub(crate) const REAL_SLOTS: usize = 32;
/// S: the most reads that a bucket serves between two writes.
pub(crate) const DUMMY_SLOTS: usize = 59;
/// Z + S.
pub const BUCKET_SLOTS: usize = REAL_SLOTS + DUMMY_SLOTS;
/// A: the reads that one eviction pays for.
const READS_PER_EVICTION: u32 = 46;
/// Ring ORAM's proof covers A / 2. This load stores less, and its stash bound is empirical.
const BLOCKS_PER_LEAF: u32 = 32;
/// How near a bucket may come to running out of reads, beyond one batch's average use of it.
const RESERVE_READS: u32 = 4;

/// The constants above, for the scheme identity.
pub const PARAMETERS: [(&str, u32); 5] = [
    ("ring-oram-z", REAL_SLOTS as u32),
    ("ring-oram-s", DUMMY_SLOTS as u32),
    ("ring-oram-a", READS_PER_EVICTION),
    ("ring-oram-load", BLOCKS_PER_LEAF),
    ("ring-oram-reserve", RESERVE_READS),
];

/// The public dimensions of one ORAM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    block_bytes: usize,
    levels: u32,
    subtrees: u32,
    reads: u32,
}

impl Geometry {
    /// The smallest ORAM with at least `blocks` blocks and `levels` levels on the store, for
    /// transactions that read `reads` blocks in all, or a multiple of that. With no levels,
    /// every block is resident.
    pub fn new(block_bytes: usize, blocks: u32, levels: u8, reads: u32) -> Self {
        assert!(block_bytes > 0 && levels <= 16 && reads > 0 && blocks.max(reads) <= 1 << 30);
        let levels = u32::from(levels);
        // Padding draws blocks until it has enough distinct ones, which needs some to spare.
        let subtrees = blocks.max(2 * reads).div_ceil(BLOCKS_PER_LEAF << levels.saturating_sub(1));
        Self { block_bytes, levels, subtrees, reads }
    }

    /// The size of a block.
    pub fn block_bytes(&self) -> usize {
        self.block_bytes
    }

    /// The size of a sealed block.
    pub fn slot_bytes(&self) -> usize {
        self.block_bytes + TAG_BYTES
    }

    /// How many blocks there are.
    pub fn blocks(&self) -> u32 {
        self.leaves() * BLOCKS_PER_LEAF
    }

    /// How many transactions' reads can be made as one: at least 1.
    pub fn widest(&self) -> u32 {
        self.blocks() / (2 * self.reads)
    }

    /// How many subtrees there are.
    pub fn subtrees(&self) -> u32 {
        self.subtrees
    }

    /// How many blocks a subtree has, on average.
    pub fn subtree_blocks(&self) -> u32 {
        self.blocks() / self.subtrees
    }

    /// The bytes that one subtree takes in the store.
    pub fn subtree_bytes(&self) -> usize {
        ((1 << self.levels) - 1) * self.bucket_bytes()
    }

    /// About the most that it takes in the store, spare cells included, for transactions that are
    /// up to `width` times as wide.
    pub fn stored_bytes(&self, width: u32) -> usize {
        let rewritten = 2 * (width * self.reads).div_ceil(READS_PER_EVICTION) * self.levels;
        (self.buckets() + rewritten.min(self.buckets())) as usize * self.bucket_bytes()
    }

    /// The most blocks that the stash may hold between transactions.
    ///
    /// A subtree gains at most A blocks between its evictions, so A / 2 wait for it on average,
    /// beside those that its buckets had no room for. The simulation in the tests measures that.
    pub fn stash_limit(&self) -> u32 {
        if self.levels == 0 {
            return self.blocks();
        }
        self.blocks().min(30 * self.subtrees + self.reads + 256)
    }

    pub(crate) fn bucket_bytes(&self) -> usize {
        BUCKET_SLOTS * self.slot_bytes()
    }

    pub(crate) fn leaves(&self) -> u32 {
        self.subtrees << self.levels.saturating_sub(1)
    }

    pub(crate) fn buckets(&self) -> u32 {
        self.first_bucket(self.levels)
    }

    /// The leaves whose paths are evicted while the count of all reads goes through `reads`.
    pub(crate) fn evictions(self, reads: Range<u64>) -> impl Iterator<Item = u32> {
        let turn = |reads: u64| reads.div_ceil(READS_PER_EVICTION.into());
        (turn(reads.start)..turn(reads.end))
            .map(move |turn| (turn % u64::from(self.leaves())) as u32)
    }

    /// How many writes can have live buckets: every bucket is rewritten once all leaves have
    /// had their turn, and one more write is under way.
    pub(crate) fn live_writes(&self) -> u32 {
        (self.leaves() * READS_PER_EVICTION).div_ceil(self.reads) + 1
    }

    /// The buckets from a subtree's root down to `leaf`.
    pub(crate) fn path(self, leaf: u32) -> impl Iterator<Item = u32> {
        let (turns, subtree) = (leaf / self.subtrees, self.subtree_of(leaf));
        (0..self.levels).map(move |level| {
            self.first_bucket(level) + (turns & ((1 << level) - 1)) * self.subtrees + subtree
        })
    }

    /// The subtree of a leaf or of a bucket, which are numbered alike.
    pub(crate) fn subtree_of(&self, leaf_or_bucket: u32) -> u32 {
        leaf_or_bucket % self.subtrees
    }

    /// A test of whether the path to a leaf in the same subtree passes through `bucket`.
    pub(crate) fn passes_through(&self, bucket: u32) -> impl Fn(u32) -> bool {
        let level = self.level_of(bucket);
        let (width, index) = (self.subtrees << level, bucket - self.first_bucket(level));
        move |leaf| leaf % width == index
    }

    /// All the buckets of `subtrees`, in ascending order.
    pub(crate) fn buckets_of(self, subtrees: Range<u32>) -> impl Iterator<Item = u32> {
        (0..(1 << self.levels) - 1).flat_map(move |node| {
            subtrees.clone().map(move |subtree| node * self.subtrees + subtree)
        })
    }

    /// With fewer reads left than this, `bucket` is reshuffled after the transaction.
    pub(crate) fn reserve(&self, bucket: u32) -> u32 {
        RESERVE_READS + self.reads / (self.subtrees << self.level_of(bucket))
    }

    fn first_bucket(&self, level: u32) -> u32 {
        self.subtrees * ((1 << level) - 1)
    }

    fn level_of(&self, bucket: u32) -> u32 {
        (bucket / self.subtrees + 1).ilog2()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_leaves_visits_the_buckets_of_each_level_in_turn() {
        let geometry = Geometry::new(8, 3 * 4 * 32, 3, 10);
        let paths: Vec<Vec<u32>> = (0..12).map(|leaf| geometry.path(leaf).collect()).collect();
        for (level, first, width) in [(0, 0, 3), (1, 3, 6), (2, 9, 12)] {
            for (leaf, path) in (0..).zip(&paths) {
                assert_eq!(path[level], first + leaf % width);
            }
        }
        for bucket in 0..geometry.buckets() {
            for (leaf, path) in (0..).zip(&paths) {
                assert_eq!(geometry.passes_through(bucket)(leaf), path.contains(&bucket));
            }
        }
    }
}
