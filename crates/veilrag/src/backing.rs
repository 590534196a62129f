//! Where a vault's blocks are: in its ORAMs, or in a snapshot.

use std::sync::{Arc, MutexGuard};

use veilrag_store::Store;
use veilrag_vault::{Error as BlocksError, Shape, Statistics, Vault as Orams};

use crate::Error;
use crate::paced::Paced;
use crate::snapshot::Reader;

/// A snapshot's queries share nothing, and this many run side by side.
const SNAPSHOT_QUERIES: usize = 16;

pub(crate) enum Backing {
    Orams(Paced),
    Snapshot(Box<Reader>),
}

impl Backing {
    /// All but a query goes through here, so a snapshot refuses it.
    pub(crate) fn lock(&self) -> Result<MutexGuard<'_, Orams>, Error> {
        match self {
            Self::Orams(paced) => Ok(paced.lock()),
            Self::Snapshot(_) => Err(Error::Snapshot),
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        match self {
            Self::Orams(paced) => paced.lock().shape().clone(),
            Self::Snapshot(reader) => reader.shape().clone(),
        }
    }

    pub(crate) fn store(&self) -> Result<Arc<dyn Store>, Error> {
        Ok(self.lock()?.store().clone())
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        match self {
            Self::Orams(_) => self.shape().stored_bytes(),
            Self::Snapshot(reader) => reader.stored_bytes(),
        }
    }

    /// The most queries that are answered together.
    pub(crate) fn widest(&self) -> usize {
        self.lock().map_or(SNAPSHOT_QUERIES, |orams| orams.widest() as usize)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.lock().map_or(true, |orams| orams.is_idle())
    }

    pub(crate) fn await_turn(&self) -> Result<(), BlocksError> {
        self.lock().map_or(Ok(()), |mut orams| orams.await_turn())
    }

    pub(crate) fn settle(&self) -> Result<Statistics, BlocksError> {
        match self {
            Self::Orams(paced) => paced.lock().settle(),
            Self::Snapshot(reader) => Ok(reader.statistics()),
        }
    }

    pub(crate) fn close(self) -> Result<(), BlocksError> {
        if let Self::Orams(paced) = self { paced.close() } else { Ok(()) }
    }
}
