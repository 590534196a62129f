//! Messages of one public size, each sealed across as many cells as it needs.

use rayon::prelude::*;
use veilrag_crypto::{Cipher, Place, Secret, TAG_BYTES};
use veilrag_oblivious::Cells;
use veilrag_store::{Area, Put, Store};

use crate::Error;

/// Cells stay small enough for a database row or one request to an object store.
const MAX_PART_BYTES: usize = 1 << 20;

/// The version of all that a rebuild writes. A commit's version is its generation.
pub(crate) const FIRST_VERSION: u64 = 0;

/// An area whose cells hold a numbered row of messages.
pub(crate) struct Messages {
    pub(crate) area: Area,
    message_bytes: usize,
    parts: usize,
}

impl Messages {
    pub(crate) fn new(name: String, message_bytes: usize) -> Self {
        let parts = message_bytes.div_ceil(MAX_PART_BYTES);
        let slot_bytes = message_bytes.div_ceil(parts) + TAG_BYTES;
        Self { area: Area { name, slot_bytes, cell_slots: 1 }, message_bytes, parts }
    }

    /// An empty buffer with room for one message.
    pub(crate) fn buffer(&self) -> Vec<u8> {
        Vec::with_capacity(self.parts * self.part_bytes())
    }

    /// Pads `message` and seals it as number `index`. A key may seal each index once.
    pub(crate) fn seal(&self, key: &Secret, index: u32, mut message: Vec<u8>) -> Cells {
        assert!(message.len() <= self.message_bytes, "the shape covers every message");
        message.resize(self.parts * self.part_bytes(), 0);
        let (cipher, cells) = (Cipher::new(key), self.cells(index));
        let mut bytes = vec![0; self.parts * self.area.slot_bytes];
        let parts = message.par_chunks(self.part_bytes()).zip(&cells);
        parts.zip(bytes.par_chunks_mut(self.area.slot_bytes)).for_each(|((part, &cell), out)| {
            cipher.seal(Place(cell.into(), 0), part, out);
        });
        Cells { cells, bytes }
    }

    pub(crate) fn write(
        &self,
        store: &dyn Store,
        key: &Secret,
        index: u32,
        message: Vec<u8>,
    ) -> Result<(), Error> {
        Ok(store.write(&[put(&self.area, &self.seal(key, index, message))], FIRST_VERSION)?)
    }

    /// Seals `messages`, which lie end to end, under the numbers from `first`.
    pub(crate) fn seal_each(&self, key: &Secret, first: u32, messages: &[u8]) -> Cells {
        let mut all = Cells::default();
        for (index, message) in (first..).zip(messages.chunks(self.message_bytes)) {
            let sealed = self.seal(key, index, message.to_vec());
            all.cells.extend(sealed.cells);
            all.bytes.extend(sealed.bytes);
        }
        all
    }

    /// The sealed messages `indexes`, in one round trip.
    pub(crate) fn fetch(
        &self,
        store: &dyn Store,
        indexes: impl Iterator<Item = u32>,
    ) -> Result<Vec<u8>, Error> {
        let cells: Vec<_> = indexes.flat_map(|index| self.cells(index)).collect();
        if cells.is_empty() { Ok(Vec::new()) } else { read_cells(store, &self.area, &cells) }
    }

    /// The length of each message in what [`Messages::fetch`] returns.
    pub(crate) fn sealed_bytes(&self) -> usize {
        self.parts * self.area.slot_bytes
    }

    /// Opens a fetched message where it lies.
    pub(crate) fn open<'a>(
        &self,
        key: &Secret,
        index: u32,
        sealed: &'a mut [u8],
    ) -> Result<&'a [u8], Error> {
        let (cipher, slot_bytes) = (Cipher::new(key), self.area.slot_bytes);
        let parts = sealed.par_chunks_mut(slot_bytes).zip(self.cells(index));
        if !parts.all(|(part, cell)| cipher.open(Place(cell.into(), 0), part).is_ok()) {
            return Err(Error::forged(&self.area));
        }
        for part in 1..self.parts {
            let start = part * slot_bytes;
            sealed.copy_within(start..start + self.part_bytes(), part * self.part_bytes());
        }
        Ok(&sealed[..self.message_bytes])
    }

    pub(crate) fn read(
        &self,
        store: &dyn Store,
        key: &Secret,
        index: u32,
    ) -> Result<Vec<u8>, Error> {
        let mut message = self.fetch(store, [index].into_iter())?;
        self.open(key, index, &mut message)?;
        message.truncate(self.message_bytes);
        Ok(message)
    }

    fn part_bytes(&self) -> usize {
        self.area.slot_bytes - TAG_BYTES
    }

    fn cells(&self, index: u32) -> Vec<u32> {
        (index * self.parts as u32..).take(self.parts).collect()
    }
}

pub(crate) fn put<'a>(area: &'a Area, cells: &'a Cells) -> Put<'a> {
    Put { area, cells: &cells.cells, bytes: &cells.bytes }
}

pub(crate) fn read_cells(store: &dyn Store, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
    let bytes = store.read(area, cells)?;
    if bytes.len() == cells.len() * area.cell_bytes() {
        Ok(bytes)
    } else {
        Err(Error::forged(area))
    }
}
