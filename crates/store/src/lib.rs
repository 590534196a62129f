//! Where a veilrag vault's ciphertext lies. Nothing here is trusted, and nothing holds a key.
//!
//! A store keeps named [`Area`]s. An area is a row of equal cells, which are written whole, and
//! a cell is a row of equal slots, which can be read singly.

mod directory;
mod mapping;
mod memory;
mod observed;
mod request;

use std::io;

pub use directory::DirectoryStore;
pub use memory::MemoryStore;
pub use observed::{Access, Observed, Operation, Request};
pub use request::{Area, Gather, Put, Slot};

/// Storage for ciphertext. Each call is one round trip.
pub trait Store: Send + Sync {
    /// For each of `gathers`, the XOR of each of its groups of slots, end to end.
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error>;

    /// Whole cells, end to end.
    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error>;

    /// Replaces cells, creating areas and cells as needed. Until [`Store::sync`] returns, a
    /// crash may leave any of these cells in any state, and must leave all others as they were.
    fn write(&self, puts: &[Put<'_>]) -> Result<(), Error>;

    /// Makes all earlier writes durable.
    fn sync(&self) -> Result<(), Error>;

    /// The names of the areas that start with `prefix`.
    fn list(&self, prefix: &str) -> Result<Vec<String>, Error>;

    /// Deletes an area, if it is there.
    fn remove(&self, name: &str) -> Result<(), Error>;
}

/// Why a store did not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store works, but lacks a cell that was asked for.
    #[error("part of {area} is missing")]
    Missing {
        /// The area's name.
        area: String,
    },
    /// The store could not be reached or used.
    #[error("{location}: {cause}")]
    Unavailable {
        /// The file or address, without credentials.
        location: String,
        /// What went wrong there.
        cause: io::Error,
    },
}
