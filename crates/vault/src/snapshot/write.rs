//! Writes a snapshot, a shelf at a time. Each is held in memory, so that it goes out in the order
//! of its addresses.

use rayon::prelude::*;
use veilrag_crypto::{Label, Place, Secret, TAG_BYTES};
use veilrag_oblivious::{BlockId, MapShape, MultiMap};
use veilrag_store::{Area, Put, Store};

use super::shelf::{Blocks, Layout};
use super::{Keys, Manifest, WINDOW_BYTES};
use crate::epoch::manifest;
use crate::sealed::FIRST_VERSION;
use crate::shape::ladder;
use crate::{BlockSink, Error};

const LEAST_PAGE_BYTES: u32 = 32;

/// A snapshot that is being written. It cannot be opened until it is finished.
pub struct SnapshotWriter<'a> {
    store: &'a dyn Store,
    keys: Keys,
    layouts: Vec<Layout>,
    advanced: &'a dyn Fn(u64, u64) -> Result<(), Error>,
}

impl<'a> SnapshotWriter<'a> {
    /// `root` must be new. `advanced` is told how much of a shelf is written, and may stop the work.
    pub fn new(
        store: &'a dyn Store,
        root: &Secret,
        advanced: &'a dyn Fn(u64, u64) -> Result<(), Error>,
    ) -> Self {
        Self { store, keys: Keys::new(root), layouts: Vec::new(), advanced }
    }

    /// Adds a shelf of at least `blocks` blocks. Those that `pour` does not give are zeros.
    pub fn blocks(
        &mut self,
        blocks: u32,
        block_bytes: u32,
        pour: impl FnOnce(BlockSink<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (shelf, blocks) = (self.layouts.len(), ladder(blocks.into()) as u32);
        let order = Blocks::new(&self.keys, shelf, blocks);
        let Blocks { cipher, addresses } = &order;
        let area = self.keys.area(shelf, block_bytes as usize + TAG_BYTES);
        let mut slots =
            vec![0; (blocks as usize).next_multiple_of(area.cell_slots) * area.slot_bytes];
        pour(&mut |block, contents| {
            let start = addresses[block as usize] as usize * area.slot_bytes;
            slots[start..][..block_bytes as usize][..contents.len()].copy_from_slice(contents);
        })?;
        let seal = |plain: &mut Vec<u8>, (slot, block): (&mut [u8], BlockId)| {
            plain.copy_from_slice(&slot[..block_bytes as usize]);
            cipher.seal(Place(block.into(), 0), plain, slot);
        };
        let owned = slots.par_chunks_mut(area.slot_bytes).zip(order.owners());
        owned.for_each_init(|| vec![0; block_bytes as usize], seal);
        self.add(Layout::Blocks { blocks, block_bytes }, &area, slots)
    }

    /// Adds a multi-map of at least `labels` lists. Those after `lists` are empty.
    pub fn lists(&mut self, labels: u32, mut lists: Vec<Vec<u8>>) -> Result<(), Error> {
        let round_up = |size: usize| ladder(size as u64) as usize;
        lists.resize(round_up(lists.len().max(labels as usize)), Vec::new());
        // Each list takes a whole page in the store, and each lookup three slots for each page of
        // the longest. An object store bills for slots, and hardly for room.
        let (pages, most_bytes) = if self.store.bills_each_cell() { (1, 4096) } else { (4, 512) };
        let longest = round_up(lists.iter().map(Vec::len).max().unwrap_or(0)) + size_of::<u32>();
        let page_bytes = (longest.div_ceil(pages).min(most_bytes) as u32).max(LEAST_PAGE_BYTES);
        let shape = MapShape::new(lists.iter().map(Vec::len), page_bytes, round_up);

        let shelf = self.layouts.len();
        let (table, attempt) = MultiMap::build(&self.keys.of_shelf(shelf, "lists"), shape, &lists);
        let layout = Layout::Lists { labels: lists.len() as u32, shape, attempt };
        self.add(layout, &self.keys.area(shelf, shape.cell_bytes()), table)
    }

    /// Writes what each reader loads at its start, which it gets back with zeros after it.
    pub fn finish(self, resident: Vec<u8>) -> Result<(), Error> {
        let Self { store, keys, layouts, .. } = self;
        let resident_bytes = ladder(resident.len() as u64);
        keys.resident(resident_bytes).write(store, &keys.of(Label::Resident), 0, resident)?;
        let encoded = postcard::to_vec(&Manifest { layouts, resident_bytes });
        let encoded = encoded.expect("a manifest can be encoded");
        manifest(&keys.prefix).write(store, &keys.of(Label::Manifest), 0, encoded)
    }

    fn add(&mut self, layout: Layout, area: &Area, mut slots: Vec<u8>) -> Result<(), Error> {
        slots.resize(slots.len().next_multiple_of(area.cell_bytes()), 0);
        let cells = Vec::from_iter(0..(slots.len() / area.cell_bytes()) as u32);
        let width = (WINDOW_BYTES / area.cell_bytes()).max(1);
        for (window, bytes) in cells.chunks(width).zip(slots.chunks(width * area.cell_bytes())) {
            self.store.write(&[Put { area, cells: window, bytes }], FIRST_VERSION)?;
            (self.advanced)(u64::from(window[0]) + window.len() as u64, cells.len() as u64)?;
        }
        self.layouts.push(layout);
        Ok(())
    }
}
