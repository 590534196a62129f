//! One area of a snapshot: where its items lie, and how they open.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use veilrag_crypto::{Cipher, Forged, Label, Place, Secret, Stream, TAG_BYTES};
use veilrag_oblivious::{MapShape, MultiMap};
use veilrag_store::{Area, Slot, Store};

use super::{Keys, WINDOW_BYTES};
use crate::Error;
use crate::sealed::read_cells;

/// An object store takes a request for each cell, and a database reads a cell to find a slot.
const CELL_SLOTS: usize = 64;
/// A thread opens at least this many slots, which outweighs the cost of waking it.
const SLOTS_PER_TASK: usize = 512;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Layout {
    Blocks { blocks: u32, block_bytes: u32 },
    Lists { labels: u32, shape: MapShape, attempt: u32 },
}

pub(super) struct Shelf {
    pub(super) area: Area,
    items: u32,
    padding_key: Secret,
    kind: Kind,
}

enum Kind {
    Blocks(Box<Blocks>),
    Lists(Box<MultiMap>, MapShape),
}

/// Sealed blocks, in an order that only the key tells.
pub(super) struct Blocks {
    pub(super) cipher: Cipher,
    pub(super) addresses: Vec<u32>,
}

/// One shelf's part in a request.
pub(super) struct Plan {
    /// Each item, and for a list its cells.
    pub(super) items: Vec<(u32, Vec<[u32; 3]>)>,
    pub(super) slots: Vec<Slot>,
    pub(super) groups: Vec<u8>,
}

impl Keys {
    pub(super) fn of_shelf(&self, shelf: usize, purpose: &str) -> Secret {
        self.key.derive(Label::Snapshot, &[&(shelf as u32).to_le_bytes(), purpose.as_bytes()])
    }

    pub(super) fn area(&self, shelf: usize, slot_bytes: usize) -> Area {
        Area { name: format!("{}shelf-{shelf}", self.prefix), slot_bytes, cell_slots: CELL_SLOTS }
    }
}

impl Blocks {
    pub(super) fn new(keys: &Keys, shelf: usize, blocks: u32) -> Self {
        let (mut addresses, mut stream) =
            (Vec::from_iter(0..blocks), Stream::new(&keys.of_shelf(shelf, "order")));
        (1..blocks).for_each(|end| addresses.swap(end as usize, stream.below(end + 1) as usize));
        Self { cipher: Cipher::new(&keys.of_shelf(shelf, "blocks")), addresses }
    }

    /// The block at each address.
    pub(super) fn owners(&self) -> Vec<u32> {
        let mut owners = vec![0; self.addresses.len()];
        (0..).zip(&self.addresses).for_each(|(block, &at)| owners[at as usize] = block);
        owners
    }
}

impl Shelf {
    pub(super) fn new(keys: &Keys, shelf: usize, layout: Layout) -> Self {
        let (items, slot_bytes, kind) = match layout {
            Layout::Blocks { blocks, block_bytes } => {
                let kind = Kind::Blocks(Box::new(Blocks::new(keys, shelf, blocks)));
                (blocks, block_bytes as usize + TAG_BYTES, kind)
            }
            Layout::Lists { labels, shape, attempt } => {
                let map = MultiMap::new(&keys.of_shelf(shelf, "lists"), shape, attempt);
                (labels, shape.cell_bytes(), Kind::Lists(Box::new(map), shape))
            }
        };
        let padding_key = keys.of_shelf(shelf, "padding");
        Self { area: keys.area(shelf, slot_bytes), items, padding_key, kind }
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        (self.slots().next_multiple_of(CELL_SLOTS) * self.area.slot_bytes) as u64
    }

    pub(super) fn verify(
        &self,
        store: &dyn Store,
        advanced: &mut dyn FnMut(usize) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let owners =
            if let Kind::Blocks(blocks) = &self.kind { blocks.owners() } else { Vec::new() };
        let is_authentic = |(slot, at): (&mut [u8], usize)| match &self.kind {
            Kind::Blocks(blocks) => blocks.cipher.open(Place(owners[at].into(), 0), slot).is_ok(),
            Kind::Lists(map, _) => map.is_authentic(at as u32, slot),
        };
        let cells = Vec::from_iter(0..self.slots().div_ceil(CELL_SLOTS) as u32);
        for window in cells.chunks((WINDOW_BYTES / self.area.cell_bytes()).max(1)) {
            let mut bytes = read_cells(store, &self.area, window)?;
            let slots = bytes.par_chunks_mut(self.area.slot_bytes);
            if !slots.zip(window[0] as usize * CELL_SLOTS..self.slots()).all(is_authentic) {
                return Err(Error::forged(&self.area));
            }
            advanced(bytes.len())?;
        }
        Ok(self.slots() as u64)
    }

    fn slots(&self) -> usize {
        match &self.kind {
            Kind::Blocks(_) => self.items as usize,
            Kind::Lists(_, shape) => shape.cells(),
        }
    }

    /// Asks for exactly `count` distinct items, or is `None` if too many are wanted.
    pub(super) fn plan(&self, wanted: &[u32], count: u32, digest: &[u8; 32]) -> Option<Plan> {
        let mut items = wanted.to_vec();
        items.sort_unstable();
        items.dedup();
        let fits = items.len() <= count as usize && count <= self.items;
        (fits && items.last() < Some(&self.items)).then_some(())?;
        let mut stream = Stream::new(
            &self.padding_key.authenticate(&[digest, bytemuck::cast_slice(&items)].concat()),
        );
        let mut seen = FxHashSet::from_iter(items.iter().copied());
        while items.len() < count as usize {
            items.extend(Some(stream.below(self.items)).filter(|&item| seen.insert(item)));
        }

        let slot = |at: u32| (at / CELL_SLOTS as u32, (at % CELL_SLOTS as u32) as u8);
        Some(match &self.kind {
            Kind::Blocks(blocks) => {
                let address = |&block: &u32| blocks.addresses[block as usize];
                items.sort_by_cached_key(address);
                Plan {
                    slots: items.iter().map(address).map(slot).collect(),
                    groups: vec![1; items.len()],
                    items: items.into_iter().map(|block| (block, Vec::new())).collect(),
                }
            }
            Kind::Lists(map, _) => {
                let mut items = Vec::from_iter(items.into_iter().map(|it| (it, map.cells_of(it))));
                items.sort_unstable_by(|a, b| a.1.cmp(&b.1));
                let cells = items.iter().flat_map(|(_, cells)| cells.as_flattened());
                let slots: Vec<_> = cells.copied().map(slot).collect();
                Plan { groups: vec![3; slots.len() / 3], slots, items }
            }
        })
    }

    /// Verifies all of `reply`, and only then gives each of `wanted`.
    pub(super) fn open(
        &self,
        plan: &Plan,
        wanted: &[u32],
        reply: &mut [u8],
    ) -> Result<Vec<Vec<u8>>, Error> {
        if reply.len() != plan.groups.len() * self.area.slot_bytes {
            return Err(Error::forged(&self.area));
        }
        let open = |((item, cells), sealed): (&(u32, Vec<_>), &mut [u8])| match &self.kind {
            Kind::Blocks(blocks) => {
                blocks.cipher.open(Place((*item).into(), 0), sealed).map(|it| it.to_vec())
            }
            Kind::Lists(map, _) => map.open(*item, cells, sealed),
        };
        let count = plan.items.len().max(1);
        let items = plan.items.par_iter().zip(reply.par_chunks_mut((reply.len() / count).max(1)));
        let least = SLOTS_PER_TASK / (plan.slots.len() / count).max(1);
        let opened: Vec<Result<_, Forged>> = items.with_min_len(least).map(open).collect();
        let opened = plan.items.iter().zip(opened).map(|((item, _), it)| Ok((item, it?)));
        let opened: FxHashMap<_, _> =
            opened.collect::<Result<_, Forged>>().map_err(|_| Error::forged(&self.area))?;
        Ok(wanted.iter().map(|item| opened[item].clone()).collect())
    }
}
