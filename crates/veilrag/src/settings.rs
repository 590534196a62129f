//! What a vault is set up for. These lie sealed in its resident state.

use serde::{Deserialize, Serialize};
use veilrag_graph::Limits;
use veilrag_index::code_bytes;
use veilrag_models::EmbedderId;
use veilrag_store::Store;
use veilrag_vault::{Shape, ladder};

use crate::Error;

/// The most records that a vault may reserve room for, and the most blocks in one tree.
pub(crate) const MAX_BLOCKS: u32 = 800_000_000;
/// Opening a vault reads all that is resident, which at this size takes about a second.
const ALL_RESIDENT_BYTES: u64 = 64 << 20;
/// With more codes than these, a scan takes longer than a walk does: nearby, and 80 ms away.
const NEAR_SCAN_BYTES: u64 = 1 << 30;
const FAR_SCAN_BYTES: u64 = 8 << 30;
/// With fewer than this, a walk's larger buffers would take what its sketches save.
const LOW_SCAN_BYTES: u64 = 16 << 20;

/// What a vault is set up for. [`Vault::configure`](crate::Vault::configure) changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The most that a query may ask for, and what it gets by default. Every query costs as much
    /// as the largest that these allow.
    pub limits: Limits,
    /// How much of the ORAM the engine keeps in memory.
    pub memory: Memory,
    /// How vectors are searched.
    pub index: Index,
    /// The least number of records to have room for. The vault grows past it by itself; below it,
    /// the store cannot tell how full the vault is.
    pub capacity: u32,
}

/// How much of the ORAM the engine keeps in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    /// Under 1/64 of the blocks. A read touches seven slots.
    Low,
    /// Under 1/16 of the blocks. A read touches five slots.
    Standard,
    /// Every block. The store holds only the journal and its checkpoints.
    All,
    /// Under 1/4 of the blocks. A read touches three slots.
    High,
    /// As `Standard`, except in an object store, where each slot costs a request. There it is as
    /// `All` up to 64 MiB of blocks, and as `High` above that.
    #[default]
    Auto,
}

/// How a vault's three indexes of vectors are searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Index {
    /// Each rebuild chooses `Scan`, unless its codes would pass 1 GiB at the vault's capacity:
    /// 16 MiB with [`Memory::Low`], and 8 GiB with more memory than [`Memory::Standard`].
    #[default]
    Auto,
    /// A scan of resident codes. A query takes two round trips, and time in proportion to the
    /// vault's size.
    Scan,
    /// A walk over a graph in the ORAM. A query takes eight round trips and hardly more time in a
    /// larger vault, and a record takes less memory.
    Compass,
}

/// Where a vault's vectors come from. A vault never mixes the vectors of two models.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Embedding {
    /// This model, so it takes questions and documents as text.
    Model(EmbedderId),
    /// A model that made an imported bundle and is not known. It takes queries as vectors only.
    Foreign {
        /// The length of each vector.
        dimension: usize,
        /// What its maker called it. Only imports that give the same name can add to the vault.
        model: Option<String>,
    },
}

impl Default for Settings {
    fn default() -> Self {
        Self { limits: Limits::default(), memory: Memory::Auto, index: Index::Auto, capacity: 4096 }
    }
}

impl Settings {
    /// Whether a vault can have them.
    pub fn check(&self) -> Result<(), Error> {
        let limits = self.limits.named().into_iter().zip(Limits::HIGHEST.named());
        let mut all = limits.chain([(("capacity", self.capacity), ("", MAX_BLOCKS))]);
        match all.find(|&((_, asked), (_, most))| !(1..=most).contains(&asked)) {
            Some(((name, asked), (_, most))) => Err(Error::OutOfRange { name, asked, most }),
            None => Ok(()),
        }
    }

    /// The index for a vault with room for `capacity` vectors. It follows from public numbers.
    pub(crate) fn index_for(&self, capacity: u32, dimension: usize, store: &dyn Store) -> Index {
        let most_bytes = match self.memory {
            Memory::Low => LOW_SCAN_BYTES,
            Memory::Auto if !store.bills_each_cell() => NEAR_SCAN_BYTES,
            Memory::Standard => NEAR_SCAN_BYTES,
            Memory::Auto | Memory::High | Memory::All => FAR_SCAN_BYTES,
        };
        let capacity = ladder(capacity.max(self.capacity).into());
        match self.index {
            Index::Auto if capacity * code_bytes(dimension) as u64 > most_bytes => Index::Compass,
            Index::Auto => Index::Scan,
            chosen => chosen,
        }
    }
}

impl Memory {
    /// The choice follows from public numbers, so it shows the store nothing.
    pub(crate) fn set_levels(self, shape: &mut Shape, store: &dyn Store) {
        let levels = match self {
            Self::Auto if !store.bills_each_cell() => 5,
            Self::Auto if shape.bytes() <= ALL_RESIDENT_BYTES => 0,
            Self::Low => 7,
            Self::Standard => 5,
            Self::Auto | Self::High => 3,
            Self::All => 0,
        };
        shape.trees.iter_mut().for_each(|tree| tree.levels = levels);
    }
}

impl Embedding {
    /// The length of each vector.
    pub fn dimension(&self) -> usize {
        match self {
            Self::Model(id) => id.dimension,
            Self::Foreign { dimension, .. } => *dimension,
        }
    }
}
