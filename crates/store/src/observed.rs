//! Shows what a store's operator sees, for audits, tests and benchmarks.

use std::sync::Arc;

use crate::{Area, Error, Gather, Put, Slot, Store};

/// A store that shows each request to an observer first. An error from the observer takes the
/// place of the reply, which is how tests make a store fail.
pub struct Observed<F> {
    inner: Arc<dyn Store>,
    observer: F,
    replied: Box<dyn Fn() + Send + Sync>,
}

/// One round trip, less the ciphertext.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Which call it was.
    pub operation: Operation,
    /// What it touched.
    pub accesses: Vec<Access>,
}

/// A method of [`Store`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Operation {
    Gather,
    Read,
    Write,
    List,
    Size,
    Remove,
}

/// A request's part in one area.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The area's name.
    pub area: String,
    /// The slots gathered, or slot 0 of each cell that is read or written whole.
    pub slots: Vec<Slot>,
    /// The sizes of a gather's groups.
    pub groups: Vec<u8>,
    /// The ciphertext that moved, in either direction.
    pub payload_bytes: usize,
}

impl Request {
    /// Ciphertext and addresses, at five bytes a slot and one a group.
    pub fn bytes(&self) -> usize {
        let bytes = |part: &Access| part.payload_bytes + 5 * part.slots.len() + part.groups.len();
        self.accesses.iter().map(bytes).sum()
    }
}

impl Access {
    fn named(name: &str) -> Self {
        Self { area: name.to_owned(), ..Self::default() }
    }

    fn whole(area: &Area, cells: &[u32]) -> Self {
        Self {
            slots: cells.iter().map(|&cell| (cell, 0)).collect(),
            payload_bytes: cells.len() * area.cell_bytes(),
            ..Self::named(&area.name)
        }
    }
}

impl<F: Fn(Request) -> Result<(), Error>> Observed<F> {
    /// Puts `observer` in front of `inner`.
    pub fn new(inner: Arc<dyn Store>, observer: F) -> Self {
        Self { inner, observer, replied: Box::new(|| ()) }
    }

    /// Also calls `replied` as each reply arrives, on the thread that made the request.
    #[must_use]
    pub fn on_reply(self, replied: impl Fn() + Send + Sync + 'static) -> Self {
        Self { replied: Box::new(replied), ..self }
    }

    fn show<T>(
        &self,
        operation: Operation,
        accesses: impl IntoIterator<Item = Access>,
        call: impl FnOnce(&dyn Store) -> Result<T, Error>,
    ) -> Result<T, Error> {
        (self.observer)(Request { operation, accesses: accesses.into_iter().collect() })?;
        call(&*self.inner).inspect(|_| (self.replied)())
    }
}

impl<F: Fn(Request) -> Result<(), Error> + Send + Sync> Store for Observed<F> {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        let accesses = gathers.iter().map(|gather| Access {
            area: gather.area.name.clone(),
            slots: gather.slots.to_vec(),
            groups: gather.groups.to_vec(),
            payload_bytes: if self.inner.can_xor() {
                gather.reply_bytes()
            } else {
                gather.slots.len() * gather.area.slot_bytes
            },
        });
        self.show(Operation::Gather, accesses, |store| store.gather(gathers))
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        self.show(Operation::Read, [Access::whole(area, cells)], |store| store.read(area, cells))
    }

    fn write(&self, puts: &[Put<'_>], version: u64) -> Result<(), Error> {
        let accesses = puts.iter().map(|put| Access::whole(put.area, put.cells));
        self.show(Operation::Write, accesses, |store| store.write(puts, version))
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        self.show(Operation::List, [Access::named(prefix)], |store| store.list(prefix))
    }

    fn size(&self, name: &str) -> Result<u64, Error> {
        self.show(Operation::Size, [Access::named(name)], |store| store.size(name))
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.show(Operation::Remove, [Access::named(name)], |store| store.remove(name))
    }

    fn can_xor(&self) -> bool {
        self.inner.can_xor()
    }

    fn bills_each_cell(&self) -> bool {
        self.inner.bills_each_cell()
    }
}
