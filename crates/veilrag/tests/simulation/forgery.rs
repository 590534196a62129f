//! The lies that the store's operator can tell.

use std::sync::Arc;

use veilrag::parts::store::{Area, Slot};

use crate::dice::Dice;
use crate::disk::{Disk, Image};

#[derive(Clone, Copy, Debug)]
pub enum Forgery {
    FlipBit,
    SwapSlots,
    DropCell,
    ReplayCell,
    ReplayArea,
    ReplayStore,
}

impl Forgery {
    pub const ALL: [Self; 6] = [
        Self::FlipBit,
        Self::SwapSlots,
        Self::DropCell,
        Self::ReplayCell,
        Self::ReplayArea,
        Self::ReplayStore,
    ];

    /// The store as this lie leaves it, aimed at a slot that is about to be read. `None` if the
    /// operator has nothing yet to tell it with.
    pub fn forge(self, disk: &Disk, area: &Area, target: Slot, dice: &mut Dice) -> Option<Image> {
        let (name, size, (index, slot)) = (&area.name, area.slot_bytes, target);
        let mut image = disk.written.clone();
        let present = disk.written.cell(name, index)?.version;
        let is_older =
            |past: &&Image| past.cell(name, index).is_none_or(|cell| cell.version != present);
        let older = disk.history.iter().filter(is_older);
        match self {
            Self::FlipBit => {
                slot_mut(&mut image, area, target)[dice.below(size)] ^= 1 << dice.below(8);
            }
            Self::SwapSlots => {
                let other_index = dice.pick_any(image.0[name].keys().copied())?;
                let other = (other_index, dice.below(area.cell_slots) as u8);
                if other == (index, slot) {
                    return None;
                }
                let mut held = slot_mut(&mut image, area, target).to_vec();
                slot_mut(&mut image, area, other).swap_with_slice(&mut held);
                slot_mut(&mut image, area, target).copy_from_slice(&held);
            }
            Self::DropCell => _ = image.cells_mut(name).remove(&index),
            Self::ReplayCell => {
                let cell = dice.pick_any(older.filter_map(|past| past.cell(name, index)))?;
                image.cells_mut(name).insert(index, cell.clone());
            }
            Self::ReplayArea => {
                let cells = dice.pick_any(older.filter_map(|past| past.0.get(name)))?;
                image.0.insert(name.clone(), cells.clone());
            }
            Self::ReplayStore => image = dice.pick_any(older.rev().take(4))?.clone(),
        }
        Some(image)
    }
}

fn slot_mut<'a>(image: &'a mut Image, area: &Area, (index, slot): Slot) -> &'a mut [u8] {
    let cell = image.cells_mut(&area.name).get_mut(&index).expect("the cell was just seen");
    &mut Arc::make_mut(&mut cell.bytes)[usize::from(slot) * area.slot_bytes..][..area.slot_bytes]
}
