//! What is asked of a store, and the answers of one whose areas are plain bytes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A row of equal cells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Area {
    /// Lower-case ASCII letters, digits and hyphens.
    pub name: String,
    /// The size of a slot.
    pub slot_bytes: usize,
    /// How many slots make a cell.
    pub cell_slots: usize,
}

/// A cell, and a slot within it.
pub type Slot = (u32, u8);

/// Slots to read from one area.
#[derive(Clone, Copy, Debug)]
pub struct Gather<'a> {
    /// Where they lie.
    pub area: &'a Area,
    /// The slots of all groups, end to end.
    pub slots: &'a [Slot],
    /// How many slots each group has: at least one.
    pub groups: &'a [u8],
}

/// Cells to replace in one area.
#[derive(Clone, Copy, Debug)]
pub struct Put<'a> {
    /// Where they lie.
    pub area: &'a Area,
    /// Which they are.
    pub cells: &'a [u32],
    /// Their contents, end to end.
    pub bytes: &'a [u8],
}

impl Area {
    /// The size of a cell.
    pub fn cell_bytes(&self) -> usize {
        self.slot_bytes * self.cell_slots
    }

    /// Whether `name` has the letters that every back end takes, and at most 100 of them.
    pub fn is_name(name: &str) -> bool {
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        (1..=100).contains(&name.len()) && name.bytes().all(is_plain)
    }

    pub(crate) fn missing(&self) -> Error {
        Error::Missing { area: self.name.clone() }
    }

    /// Joins neighbouring `cells`, so that each run takes one call to the system. Gives each
    /// run's offset in the area, and its range in the cells' contents laid end to end.
    pub(crate) fn runs(&self, cells: &[u32]) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut end = 0;
        cells.chunk_by(|&a, &b| a.checked_add(1) == Some(b)).map(move |run| {
            let start = end;
            end += run.len() * self.cell_bytes();
            (run[0] as usize * self.cell_bytes(), start..end)
        })
    }
}

impl<'a> Put<'a> {
    /// Each cell with its contents.
    pub fn each_cell(&self) -> impl Iterator<Item = (u32, &'a [u8])> + use<'a> {
        self.cells.iter().copied().zip(self.bytes.chunks(self.area.cell_bytes()))
    }
}

impl<'a> Gather<'a> {
    /// The slots of each group.
    pub fn each_group(&self) -> impl Iterator<Item = &'a [Slot]> + use<'a> {
        let mut rest = self.slots;
        self.groups.iter().filter_map(move |&count| rest.split_off(..usize::from(count)))
    }

    /// The size of the reply.
    pub fn reply_bytes(&self) -> usize {
        self.groups.len() * self.area.slot_bytes
    }

    /// Where each slot starts in the area.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = usize> {
        let Area { slot_bytes, cell_slots, .. } = *self.area;
        self.slots
            .iter()
            .map(move |&(cell, slot)| (cell as usize * cell_slots + usize::from(slot)) * slot_bytes)
    }

    /// The reply, given all the `contents` of the area.
    pub(crate) fn answer(&self, contents: &[u8]) -> Result<Vec<u8>, Error> {
        let size = self.area.slot_bytes;
        let locate = |start| contents.get(start..start + size).ok_or_else(|| self.area.missing());
        let slots: Vec<&[u8]> = self.offsets().map(locate).collect::<Result<_, _>>()?;
        let mut reply = vec![0; self.reply_bytes()];
        let mut next = 0;
        for (sum, &count) in reply.chunks_exact_mut(size).zip(self.groups) {
            for _ in 0..count {
                // Slots are scattered, so each one would otherwise wait for memory in turn.
                if let Some(later) = slots.get(next + 8) {
                    crate::mapping::prefetch(later);
                }
                xor_into(sum, slots[next]);
                next += 1;
            }
        }
        Ok(reply)
    }
}

/// Adds one slot to a group's sum.
pub fn xor_into(sum: &mut [u8], slot: &[u8]) {
    sum.iter_mut().zip(slot).for_each(|(sum, byte)| *sum ^= byte);
}
