//! An ORAM's state between transactions, as bytes whose length follows from its geometry.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_collect_to_vec, pod_read_unaligned};
use veilrag_crypto::{Secret, WriteId};

use crate::bucket::Bucket;
use crate::keys::WriteKeys;
use crate::layout::Layout;
use crate::{BlockId, Geometry, Oram};

#[cfg(target_endian = "big")]
compile_error!("veilrag stores its tables as they lie in little-endian memory");

/// The stash is larger than a snapshot has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the ORAM's stash passed its limit")]
pub struct StashOverflow;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    refills: u64,
    reads: u64,
    cells: u32,
    stash_blocks: u32,
}

impl Geometry {
    /// The length of every snapshot.
    pub fn snapshot_bytes(&self) -> usize {
        size_of::<Header>()
            + self.blocks() as usize * size_of::<u32>()
            + self.buckets() as usize * size_of::<Bucket>()
            + self.live_writes() as usize * size_of::<WriteId>()
            + self.stash_limit() as usize * (size_of::<BlockId>() + self.block_bytes())
    }
}

impl Oram {
    /// Appends [`Geometry::snapshot_bytes`] of plaintext to `out`.
    pub fn snapshot(&self, out: &mut Vec<u8>) -> Result<(), StashOverflow> {
        let (layout, end) = (&self.layout, out.len() + self.geometry().snapshot_bytes());
        let stash = layout.waiting.concat();
        assert!(layout.due.is_empty() && stash.len() == self.contents.len());
        let stash_blocks = stash.len() as u32;
        if stash_blocks > layout.geometry.stash_limit() {
            return Err(StashOverflow);
        }
        out.extend(bytes_of(&Header {
            refills: layout.refills,
            reads: layout.reads.end,
            cells: layout.cells,
            stash_blocks,
        }));
        out.extend(cast_slice::<_, u8>(&layout.leaves));
        out.extend(cast_slice::<_, u8>(&layout.buckets));
        out.extend(self.keys.ids().as_flattened());
        out.extend(cast_slice::<_, u8>(&stash));
        for &block in &stash {
            out.extend(self.block(block));
        }
        out.resize(end, 0);
        Ok(())
    }

    /// The ORAM that made `snapshot`, or `None` if no ORAM of this geometry could have.
    pub fn restore(geometry: Geometry, tree_key: Secret, mut snapshot: &[u8]) -> Option<Self> {
        let bytes = &mut snapshot;
        let header: Header = pod_read_unaligned(bytes.split_off(..size_of::<Header>())?);
        let leaves = take(bytes, geometry.blocks())?;
        let buckets: Vec<Bucket> = take(bytes, geometry.buckets())?;
        let keys = WriteKeys::new(tree_key, take(bytes, geometry.live_writes())?);
        let stash: Vec<BlockId> = take(bytes, header.stash_blocks)?;
        let contents = bytes.get(..stash.len() * geometry.block_bytes())?;
        let is_possible = header.refills.max(header.reads) < 1 << 62
            && header.cells <= 2 * geometry.buckets()
            && is_placed(geometry, &leaves, &buckets, &stash);
        is_possible.then_some(())?;

        let mut in_use = vec![false; header.cells as usize];
        buckets.iter().try_for_each(|bucket| mark_once(&mut in_use, bucket.cell))?;
        let mut layout = Layout {
            geometry,
            leaves,
            buckets,
            waiting: vec![Vec::new(); geometry.subtrees() as usize],
            refills: header.refills,
            reads: header.reads..header.reads,
            cells: header.cells,
            spare: (0..header.cells).rev().filter(|&cell| !in_use[cell as usize]).collect(),
            due: Vec::new(),
        };
        for &block in &stash {
            layout.waiting_list(block).push(block);
        }
        let blocks = contents.chunks_exact(geometry.block_bytes()).map(Box::from);
        Some(Self { layout, keys, contents: stash.into_iter().zip(blocks).collect() })
    }
}

/// Whether every block lies exactly once, in the stash or on the path to its leaf.
fn is_placed(geometry: Geometry, leaves: &[u32], buckets: &[Bucket], stash: &[BlockId]) -> bool {
    let mut seen = vec![false; leaves.len()];
    let holds_its_own = |(id, bucket): (u32, &Bucket)| {
        let passes = geometry.passes_through(id);
        let belongs =
            |block| mark_once(&mut seen, block).is_some() && passes(leaves[block as usize]);
        bucket.is_sound()
            && bucket.write < geometry.live_writes()
            && bucket.blocks().map(|(_, block)| block).all(belongs)
    };
    (0..).zip(buckets).all(holds_its_own)
        && stash.iter().all(|&block| mark_once(&mut seen, block).is_some())
        && seen.iter().all(|&seen| seen)
        && leaves.iter().all(|&leaf| leaf < geometry.leaves())
}

fn mark_once(marks: &mut [bool], index: u32) -> Option<()> {
    (!std::mem::replace(marks.get_mut(index as usize)?, true)).then_some(())
}

fn take<T: Pod>(bytes: &mut &[u8], count: u32) -> Option<Vec<T>> {
    bytes.split_off(..count as usize * size_of::<T>()).map(pod_collect_to_vec)
}
