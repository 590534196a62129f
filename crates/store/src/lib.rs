//! Where a veilrag vault's ciphertext lies. Nothing here is trusted, and nothing holds a key.
//!
//! A store keeps named [`Area`]s. An area is a row of equal cells, which are written whole, and
//! a cell is a row of equal slots, which can be read singly.

mod directory;
#[cfg(all(feature = "remote", any(test, fuzzing)))]
pub mod fuzzing;
mod mapping;
mod memory;
mod observed;
#[cfg(feature = "remote")]
mod remote;
mod request;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "remote")]
pub mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use directory::DirectoryStore;
pub use memory::MemoryStore;
pub use observed::{Access, Observed, Operation, Request};
#[cfg(feature = "remote")]
pub use remote::{
    BadLocation, ConnectOptions, Location, Register, RetryListener, TOKEN_VARIABLE, Token,
};
pub use request::{Area, Gather, Put, Slot, xor_into};

/// Storage for ciphertext. Each call stands alone, so any call can be made again.
pub trait Store: Send + Sync {
    /// For each of `gathers`, the XOR of each of its groups of slots, end to end.
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error>;

    /// Whole cells, end to end.
    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error>;

    /// Durably replaces distinct cells, creating areas and cells as needed. A failure or a crash
    /// may leave any of these cells in any state, and must leave all others as they were.
    ///
    /// An area is filled at `version` 0, and each later write to it has a higher one. That lets a
    /// store ignore a request which timed out, was sent again, and arrives after all.
    fn write(&self, puts: &[Put<'_>], version: u64) -> Result<(), Error>;

    /// The names of the areas that start with `prefix`, in order.
    fn list(&self, prefix: &str) -> Result<Vec<String>, Error>;

    /// The bytes that an area holds, or zero if it is not there.
    fn size(&self, name: &str) -> Result<u64, Error>;

    /// Deletes an area, if it is there.
    fn remove(&self, name: &str) -> Result<(), Error>;

    /// Deletes the areas that start with `prefix`.
    fn remove_all(&self, prefix: &str) -> Result<(), Error> {
        self.list(prefix)?.iter().try_for_each(|name| self.remove(name))
    }

    /// Whether a gather's XOR is done where the data lies. If not, every slot travels.
    fn can_xor(&self) -> bool {
        true
    }

    /// Whether each cell that is touched costs a request of its own, as in an object store.
    fn bills_each_cell(&self) -> bool {
        false
    }
}

/// Why a store did not do what was asked. No location or cause holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "a location is a file or an address, and a cause is in words")]
pub enum Error {
    /// The store works, but lacks a cell that was asked for.
    #[error("part of {area} is missing")]
    Missing { area: String },
    /// The store could not be reached or used, which may pass by itself.
    #[error("{location}: {cause}")]
    Unavailable { location: String, cause: String },
    /// The store's disk or the vault's quota is used up.
    #[error("{location}: {cause}")]
    Full { location: String, cause: String },
    /// The store refused the request or gave a senseless reply, and would do so again.
    #[error("{location}: {cause}")]
    Refused { location: String, cause: String },
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
