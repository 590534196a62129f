//! A store's bytes, with what is durable kept apart from what is only written.

use std::collections::BTreeMap;
use std::sync::Arc;

use veilrag::parts::store::{Area, Error, Gather, xor_into};

use crate::dice::Dice;
use crate::report::Report;

#[derive(Clone)]
pub struct Cell {
    /// Tells this write of the cell from every other write.
    pub version: u64,
    pub bytes: Arc<[u8]>,
}

/// A whole store at one moment. Copies share the areas in which they agree.
#[derive(Clone, Default)]
pub struct Image(pub BTreeMap<String, Arc<BTreeMap<u32, Cell>>>);

#[derive(Clone)]
enum Change {
    Create,
    Write(u32, Cell),
    Remove,
}

#[derive(Default)]
pub struct Disk {
    /// What an honest store would serve.
    pub written: Image,
    /// What a lying store serves instead. Dropping it puts the right bytes back.
    pub forged: Option<Image>,
    /// The operator's copy from each sync.
    pub history: Vec<Image>,
    durable: Image,
    unsynced: Vec<(String, Change)>,
    versions: u64,
}

impl Image {
    pub fn cell(&self, area: &str, index: u32) -> Option<&Cell> {
        self.0.get(area)?.get(&index)
    }

    pub fn cells_mut(&mut self, area: &str) -> &mut BTreeMap<u32, Cell> {
        Arc::make_mut(self.0.entry(area.to_owned()).or_default())
    }

    pub fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        let cells = cells.iter().map(|&index| self.bytes(area, index));
        Ok(cells.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub fn gather(&self, gather: &Gather<'_>) -> Result<Vec<u8>, Error> {
        let size = gather.area.slot_bytes;
        let (mut reply, mut slots) = (vec![0; gather.reply_bytes()], gather.slots.iter());
        for (sum, &count) in reply.chunks_mut(size).zip(gather.groups) {
            for &(index, slot) in slots.by_ref().take(count.into()) {
                let bytes = &self.bytes(gather.area, index)?[usize::from(slot) * size..];
                xor_into(sum, bytes);
            }
        }
        Ok(reply)
    }

    fn bytes(&self, area: &Area, index: u32) -> Result<&[u8], Error> {
        let bytes = self.cell(&area.name, index).map(|cell| &*cell.bytes);
        bytes.ok_or_else(|| Error::Missing { area: area.name.clone() })
    }

    fn apply(&mut self, area: &str, change: Change) {
        match change {
            Change::Create => _ = self.cells_mut(area),
            Change::Write(index, cell) => _ = self.cells_mut(area).insert(index, cell),
            Change::Remove => _ = self.0.remove(area),
        }
    }

    /// `cell` with its head or its tail as it was before the write.
    fn torn(&self, area: &str, index: u32, cell: &Cell, dice: &mut Dice) -> Cell {
        let mut bytes = cell.bytes.to_vec();
        let cut = dice.below(bytes.len());
        let stale = if dice.one_in(2) { 0..cut } else { cut..bytes.len() };
        match self.cell(area, index) {
            Some(old) => bytes[stale.clone()].copy_from_slice(&old.bytes[stale]),
            None => bytes[stale].fill(0),
        }
        Cell { bytes: bytes.into(), ..*cell }
    }
}

impl Disk {
    pub fn served(&self) -> &Image {
        self.forged.as_ref().unwrap_or(&self.written)
    }

    pub fn create(&mut self, area: &str) {
        if !self.written.0.contains_key(area) {
            self.change(area, Change::Create);
        }
    }

    pub fn write(&mut self, area: &str, index: u32, bytes: &[u8]) {
        let cell = self.new_cell(bytes);
        self.change(area, Change::Write(index, cell));
    }

    pub fn write_torn(&mut self, area: &str, index: u32, bytes: &[u8], dice: &mut Dice) {
        let cell = self.new_cell(bytes);
        self.change(area, Change::Write(index, self.written.torn(area, index, &cell, dice)));
    }

    pub fn remove(&mut self, area: &str) {
        self.change(area, Change::Remove);
    }

    pub fn sync(&mut self) {
        self.unsynced.clear();
        self.durable = self.written.clone();
        self.history.push(self.written.clone());
    }

    /// Each unsynced change is kept, dropped or torn, and they land in any order.
    pub fn lose_power(&mut self, dice: &mut Dice, report: &mut Report) {
        let mut changes = std::mem::take(&mut self.unsynced);
        let (mut happened, mut unnamed) = (Vec::new(), Vec::new());
        if changes.len() > 1 && dice.one_in(2) {
            (1..changes.len()).for_each(|end| changes.swap(end, dice.below(end + 1)));
            happened.push("power loss reorders changes");
        }
        let odds = dice.pick(&[2, 4, 30]);
        for (area, change) in changes {
            match (change, dice.one_in(odds)) {
                (change, false) => self.durable.apply(&area, change),
                (Change::Create, true) => {
                    unnamed.push(area);
                    happened.push("power loss drops a new area");
                }
                (Change::Remove, true) => happened.push("power loss undoes a removal"),
                (Change::Write(..), true) if dice.one_in(2) => {
                    happened.push("power loss drops a write");
                }
                (Change::Write(index, cell), true) => {
                    let torn = self.durable.torn(&area, index, &cell, dice);
                    self.durable.apply(&area, Change::Write(index, torn));
                    happened.push("power loss tears a write");
                }
            }
        }
        unnamed.iter().for_each(|area| self.durable.apply(area, Change::Remove));
        self.written = self.durable.clone();
        happened.sort_unstable();
        happened.dedup();
        happened.into_iter().for_each(|happening| report.note(happening));
    }

    fn new_cell(&mut self, bytes: &[u8]) -> Cell {
        self.versions += 1;
        Cell { version: self.versions, bytes: bytes.into() }
    }

    fn change(&mut self, area: &str, change: Change) {
        for image in self.forged.iter_mut().chain([&mut self.written]) {
            image.apply(area, change.clone());
        }
        self.unsynced.push((area.to_owned(), change));
    }
}
