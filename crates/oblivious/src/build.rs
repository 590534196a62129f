//! Writes a whole ORAM at once, a few subtrees at a time.

use std::ops::Range;

use rustc_hash::FxHashMap;
use veilrag_crypto::{Secret, Stream};

use crate::keys::WriteKeys;
use crate::layout::Layout;
use crate::{BlockId, Cells, Geometry, Oram};

/// Writes a block's contents over a buffer of zeros.
pub type BlockSource<'a> = dyn Fn(BlockId, &mut [u8]) + Sync + 'a;

/// An ORAM whose layout is drawn, and whose buckets are not all sealed yet.
pub struct Builder {
    oram: Oram,
    sealed_subtrees: u32,
}

impl Builder {
    /// Draws a layout, under keys derived from `tree_key`.
    pub fn new(geometry: Geometry, tree_key: Secret, stream: &mut Stream) -> Self {
        let layout = Layout::new(geometry, stream);
        let ids = (0..geometry.live_writes()).map(|_| stream.write_id()).collect();
        let keys = WriteKeys::new(tree_key, ids);
        Self { oram: Oram { layout, keys, contents: FxHashMap::default() }, sealed_subtrees: 0 }
    }

    /// The public dimensions.
    pub fn geometry(&self) -> Geometry {
        self.oram.geometry()
    }

    /// The subtree whose sealing needs `block`. This is as secret as a leaf.
    pub fn subtree_of(&self, block: BlockId) -> u32 {
        self.geometry().subtree_of(self.oram.layout.leaves[block as usize])
    }

    /// Seals the next `subtrees` into `out`, whose buffers are reused.
    pub fn seal(&mut self, subtrees: Range<u32>, source: &BlockSource<'_>, out: &mut Cells) {
        // Sealing a subtree twice could use its nonces on other contents.
        assert_eq!(subtrees.start, self.sealed_subtrees, "subtrees are sealed once, in order");
        self.sealed_subtrees = subtrees.end;

        let (geometry, oram) = (self.geometry(), &mut self.oram);
        for &block in subtrees.clone().flat_map(|index| &oram.layout.waiting[index as usize]) {
            let mut contents = vec![0; geometry.block_bytes()];
            source(block, &mut contents);
            oram.contents.insert(block, contents.into());
        }
        oram.seal_buckets(&geometry.buckets_of(subtrees).collect::<Vec<_>>(), source, out);
    }

    /// The ORAM, once every subtree is sealed.
    pub fn finish(self) -> Oram {
        assert_eq!(self.sealed_subtrees, self.geometry().subtrees());
        self.oram
    }
}
