//! The layout joined to contents and keys.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use veilrag_crypto::{Forged, Stream};

use crate::keys::WriteKeys;
use crate::layout::Layout;
use crate::plan::Probe;
use crate::{BlockId, BlockSource, Fetch, Geometry};

/// A thread verifies at least this many groups, which outweighs the cost of waking it.
const GROUPS_PER_TASK: usize = 60;

/// The engine's side of one Ring ORAM. The crate's documentation gives the order of calls.
///
/// After [`Forged`], or a reply that never came, it is spent: go back to the last durable
/// state, and do not read from that again before a rebuild.
pub struct Oram {
    pub(crate) layout: Layout,
    pub(crate) keys: WriteKeys,
    /// The blocks of the stash and of drained buckets.
    pub(crate) contents: FxHashMap<BlockId, Box<[u8]>>,
}

/// Sealed buckets for the store.
#[derive(Default)]
pub struct Cells {
    /// Where each goes.
    pub cells: Vec<u32>,
    /// Their slots, end to end.
    pub bytes: Vec<u8>,
}

impl Oram {
    /// The public dimensions.
    pub fn geometry(&self) -> Geometry {
        self.layout.geometry
    }

    /// Exactly `count` distinct blocks: the `wanted` ones, then others at random. `None` if too
    /// many are wanted. Padding with real reads gives every batch the same work to do.
    pub fn pad(&self, wanted: &[BlockId], count: u32, stream: &mut Stream) -> Option<Vec<BlockId>> {
        let (count, blocks) = (count as usize, self.geometry().blocks());
        assert!(count <= blocks as usize && wanted.iter().all(|&block| block < blocks));
        let mut seen = FxHashSet::default();
        seen.reserve(count);
        let mut batch: Vec<_> = wanted.iter().copied().filter(|&id| seen.insert(id)).collect();
        while batch.len() < count {
            batch.extend(Some(stream.below(blocks)).filter(|&id| seen.insert(id)));
        }
        (batch.len() == count).then_some(batch)
    }

    /// Asks for one slot from each bucket on the paths of a `batch` from [`Oram::pad`].
    pub fn read(&mut self, batch: &[BlockId], stream: &mut Stream) -> Fetch {
        self.layout.read(batch, stream)
    }

    /// Verifies the whole of `reply`, and only then takes in its blocks.
    ///
    /// Any change to the reply fails it, and none ends the work early, so neither the verdict
    /// nor its time says which slots were real.
    pub fn absorb(&mut self, fetch: &Fetch, reply: &mut [u8]) -> Result<(), Forged> {
        let (block_bytes, slot_bytes) =
            (self.geometry().block_bytes(), self.geometry().slot_bytes());
        if reply.len() != fetch.groups().len() * slot_bytes {
            return Err(Forged);
        }
        let groups: Vec<_> = fetch.probe_groups().collect();
        let scratch = || (vec![0; block_bytes], vec![0; slot_bytes]);
        let sums =
            reply.par_chunks_exact_mut(slot_bytes).zip(&groups).with_min_len(GROUPS_PER_TASK);
        let verdicts = sums.map_init(scratch, |(zeros, dummy), (sum, probes)| {
            let mut real = None;
            for &Probe { bucket, write, slot, block } in *probes {
                let key = self.keys.of(write, bucket);
                if block.is_some() {
                    real = Some((key, slot));
                } else {
                    key.seal(slot, zeros, dummy);
                    sum.iter_mut().zip(&*dummy).for_each(|(sum, byte)| *sum ^= byte);
                }
            }
            match real {
                Some((key, slot)) => key.open(slot, sum).is_ok(),
                None => sum.iter().fold(0, |bits, byte| bits | byte) == 0,
            }
        });
        if !verdicts.reduce(|| true, |one, other| one & other) {
            return Err(Forged);
        }
        for (opened, probes) in reply.chunks_exact(slot_bytes).zip(groups) {
            if let Some(block) = probes.iter().find_map(|probe| probe.block) {
                self.contents.insert(block, opened[..block_bytes].into());
            }
        }
        Ok(())
    }

    /// A block that this transaction has read.
    pub fn block(&self, block: BlockId) -> &[u8] {
        &self.contents[&block]
    }

    /// Changes a block that this transaction has read. Short contents are padded with zeros.
    pub fn replace(&mut self, block: BlockId, contents: &[u8]) {
        let stashed = self.contents.get_mut(&block).expect("the block was read");
        stashed.fill(0);
        stashed[..contents.len()].copy_from_slice(contents);
    }

    /// Starts the eviction: asks for Z slots from each bucket that it will rewrite.
    pub fn drain(&mut self, stream: &mut Stream) -> Fetch {
        self.layout.drain(stream)
    }

    /// Ends the eviction: refills, shuffles and seals the drained buckets under a fresh key.
    /// The buffers of `out` are reused, since fresh memory costs more than sealing does.
    pub fn refill(&mut self, stream: &mut Stream, out: &mut Cells) {
        let buckets = self.advance(stream);
        self.seal_buckets(&buckets, &|block, out| out.copy_from_slice(self.block(block)), out);
        self.forget(&buckets);
    }

    /// Repeats a [`Oram::read`] from its stream, given what its blocks held at the commit. `None`
    /// if they are not distinct blocks of this ORAM.
    pub fn replay_read(
        &mut self,
        batch: &[BlockId],
        contents: &[u8],
        stream: &mut Stream,
    ) -> Option<()> {
        let (mut seen, blocks) = (FxHashSet::default(), self.geometry().blocks());
        seen.reserve(batch.len());
        batch.iter().all(|&block| block < blocks && seen.insert(block)).then_some(())?;
        let _ = self.layout.read(batch, stream);
        let blocks = contents.chunks_exact(self.geometry().block_bytes());
        self.contents.extend(batch.iter().zip(blocks).map(|(&id, block)| (id, block.into())));
        Some(())
    }

    /// Repeats a [`Oram::refill`] from its stream, after a [`Oram::drain`] that was not sent.
    /// It seals nothing, so it uses no nonce again.
    pub fn replay_refill(&mut self, stream: &mut Stream) {
        let buckets = self.advance(stream);
        self.forget(&buckets);
    }

    /// The cells that hold `subtrees`, between transactions. Reading them whole shows no leaf.
    pub fn sweep(&self, subtrees: Range<u32>) -> Vec<u32> {
        self.cells_of(self.geometry().buckets_of(subtrees))
    }

    /// Verifies every slot of a [sweep](Oram::sweep), spent and dummy ones too, then gives each
    /// block of those subtrees to `sink`.
    pub fn absorb_sweep(
        &self,
        subtrees: Range<u32>,
        reply: &mut [u8],
        sink: &mut dyn FnMut(BlockId, &[u8]),
    ) -> Result<(), Forged> {
        let geometry = self.geometry();
        let ids: Vec<_> = geometry.buckets_of(subtrees.clone()).collect();
        let verify = |(sealed, &id): (&mut [u8], &u32)| {
            let key = self.keys.of(self.layout.buckets[id as usize].write, id);
            let mut slots = (0..).zip(sealed.chunks_exact_mut(geometry.slot_bytes()));
            slots.all(|(slot, sealed)| key.open(slot, sealed).is_ok())
        };
        if reply.len() != ids.len() * geometry.bucket_bytes()
            || !reply.par_chunks_exact_mut(geometry.bucket_bytes()).zip(&ids).all(verify)
        {
            return Err(Forged);
        }
        for (opened, &id) in reply.chunks_exact(geometry.bucket_bytes()).zip(&ids) {
            for (slot, block) in self.layout.buckets[id as usize].blocks() {
                let start = usize::from(slot) * geometry.slot_bytes();
                sink(block, &opened[start..start + geometry.block_bytes()]);
            }
        }
        for &block in subtrees.flat_map(|subtree| &self.layout.waiting[subtree as usize]) {
            sink(block, self.block(block));
        }
        Ok(())
    }

    /// How many blocks the stash holds.
    pub fn stash_blocks(&self) -> usize {
        self.contents.len()
    }

    /// Seals every slot of the buckets `ids`, with `source` giving the contents of their blocks.
    pub(crate) fn seal_buckets(&self, ids: &[u32], source: &BlockSource<'_>, out: &mut Cells) {
        let bucket_bytes = self.geometry().bucket_bytes();
        out.cells = self.cells_of(ids.iter().copied());
        out.bytes.resize(ids.len() * bucket_bytes, 0);
        let buckets = out.bytes.par_chunks_exact_mut(bucket_bytes).zip(ids);
        buckets.for_each(|(sealed, &id)| self.seal_bucket(id, sealed, source));
    }

    fn seal_bucket(&self, id: u32, out: &mut [u8], source: &BlockSource<'_>) {
        let (geometry, bucket) = (self.geometry(), &self.layout.buckets[id as usize]);
        let key = self.keys.of(bucket.write, id);
        let mut blocks = bucket.blocks().peekable();
        let mut contents = vec![0; geometry.block_bytes()];
        for (slot, sealed) in (0..).zip(out.chunks_exact_mut(geometry.slot_bytes())) {
            contents.fill(0);
            if let Some((_, block)) = blocks.next_if(|&(real, _)| real == slot) {
                source(block, &mut contents);
            }
            key.seal(slot, &contents, sealed);
        }
    }

    fn advance(&mut self, stream: &mut Stream) -> Vec<u32> {
        let buckets = self.layout.refill(stream);
        self.keys.renew(self.layout.latest_write(), stream.write_id());
        buckets
    }

    fn forget(&mut self, buckets: &[u32]) {
        for (_, block) in buckets.iter().flat_map(|&id| self.layout.buckets[id as usize].blocks()) {
            self.contents.remove(&block);
        }
    }

    fn cells_of(&self, buckets: impl IntoIterator<Item = u32>) -> Vec<u32> {
        buckets.into_iter().map(|id| self.layout.buckets[id as usize].cell).collect()
    }
}
