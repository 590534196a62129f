//! The buckets of the last eviction, which the next transaction reads from memory.
//!
//! So it need not wait for the store to have them. It does so whether or not it would have had to
//! wait. The store knows both those cells and the paths, so it learns nothing from what is left out.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use veilrag_crypto::Stream;
use veilrag_oblivious::{Cells, Fetch, Oram};
use veilrag_store::{Area, Gather, Put, Slot, xor_into};

use crate::epoch::Epoch;
use crate::sealed::put;

pub(crate) struct Rewritten {
    area: Area,
    sealed: Cells,
    /// Where each cell starts in `sealed`.
    starts: FxHashMap<u32, usize>,
}

/// A fetch, less the slots that are in memory.
#[derive(Default)]
pub(crate) struct Divided {
    pub(crate) slots: Vec<Slot>,
    pub(crate) groups: Vec<u8>,
    /// For each group of the whole fetch, whether the store has a part in it.
    is_asked: Vec<bool>,
    /// For each slot in memory, its group and where it starts.
    kept: Vec<(usize, usize)>,
}

impl Rewritten {
    /// One for each tree, before any eviction.
    pub(crate) fn none(epoch: &Epoch) -> Arc<Vec<Self>> {
        let empty = |area: &Area| Self {
            area: area.clone(),
            sealed: Cells::default(),
            starts: FxHashMap::default(),
        };
        Arc::new(epoch.trees.iter().map(empty).collect())
    }

    pub(crate) fn refill(&mut self, oram: &mut Oram, stream: &mut Stream) {
        oram.refill(stream, &mut self.sealed);
        let starts = (0..).step_by(self.area.cell_bytes());
        self.starts = self.sealed.cells.iter().copied().zip(starts).collect();
    }

    pub(crate) fn put(&self) -> Put<'_> {
        put(&self.area, &self.sealed)
    }

    pub(crate) fn divide(&self, fetch: &Fetch) -> Divided {
        let whole = Gather { area: &self.area, slots: fetch.slots(), groups: fetch.groups() };
        let mut divided = Divided::default();
        for (group, slots) in whole.each_group().enumerate() {
            let asked_before = divided.slots.len();
            for &(cell, slot) in slots {
                let within = usize::from(slot) * self.area.slot_bytes;
                match self.starts.get(&cell) {
                    Some(start) => divided.kept.push((group, start + within)),
                    None => divided.slots.push((cell, slot)),
                }
            }
            let asked = (divided.slots.len() - asked_before) as u8;
            divided.groups.extend((asked > 0).then_some(asked));
            divided.is_asked.push(asked > 0);
        }
        divided
    }

    /// The reply to the whole fetch, unless the store's part has the wrong length.
    pub(crate) fn complete(&self, divided: &Divided, mut reply: Vec<u8>) -> Option<Vec<u8>> {
        let (size, mut unmoved) = (self.area.slot_bytes, reply.len());
        (unmoved == divided.groups.len() * size).then_some(())?;
        reply.resize(divided.is_asked.len() * size, 0);
        for (group, &is_asked) in divided.is_asked.iter().enumerate().rev() {
            if !is_asked {
                reply[group * size..][..size].fill(0);
                continue;
            }
            unmoved -= size;
            if unmoved == group * size {
                break;
            }
            reply.copy_within(unmoved..unmoved + size, group * size);
        }
        for &(group, start) in &divided.kept {
            xor_into(&mut reply[group * size..][..size], &self.sealed.bytes[start..]);
        }
        Some(reply)
    }
}
