//! A store that lasts as long as the process.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use crate::{Area, Error, Gather, Put, Store, lock};

/// A store in memory.
#[derive(Default)]
pub struct MemoryStore(Mutex<BTreeMap<String, Vec<u8>>>);

impl MemoryStore {
    /// Every area's bytes by name, to inspect or alter as an operator could.
    pub fn areas(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        lock(&self.0)
    }
}

impl Store for MemoryStore {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        let areas = self.areas();
        let answer = |gather: &Gather<'_>| {
            gather.answer(areas.get(&gather.area.name).map_or(&[], Vec::as_slice))
        };
        gathers.iter().map(answer).collect()
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        let areas = self.areas();
        let contents = areas.get(&area.name).ok_or_else(|| area.missing())?;
        let mut bytes = Vec::with_capacity(cells.len() * area.cell_bytes());
        for (offset, range) in area.runs(cells) {
            let run = contents.get(offset..offset + range.len());
            bytes.extend_from_slice(run.ok_or_else(|| area.missing())?);
        }
        Ok(bytes)
    }

    fn write(&self, puts: &[Put<'_>], _: u64) -> Result<(), Error> {
        let mut areas = self.areas();
        for put in puts {
            let contents = areas.entry(put.area.name.clone()).or_default();
            for (offset, range) in put.area.runs(put.cells) {
                let end = offset + range.len();
                contents.resize(end.max(contents.len()), 0);
                contents[offset..end].copy_from_slice(&put.bytes[range]);
            }
        }
        Ok(())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        Ok(self.areas().keys().filter(|name| name.starts_with(prefix)).cloned().collect())
    }

    fn size(&self, name: &str) -> Result<u64, Error> {
        Ok(self.areas().get(name).map_or(0, |contents| contents.len() as u64))
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.areas().remove(name);
        Ok(())
    }
}
