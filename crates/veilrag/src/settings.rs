//! What a vault is set up for. These lie sealed in its resident state.

use serde::{Deserialize, Serialize};
use veilrag_graph::Limits;
use veilrag_models::EmbedderId;

use crate::Error;

/// The most records that a vault may reserve room for, and the most blocks in one tree.
pub(crate) const MAX_BLOCKS: u32 = 800_000_000;

/// What a vault is set up for. [`Vault::configure`](crate::Vault::configure) changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The most that a query may ask for, and what it gets by default. Every query costs as much
    /// as the largest that these allow.
    pub limits: Limits,
    /// How much of the ORAM the engine keeps in memory.
    pub memory: Memory,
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
    #[default]
    Standard,
    /// Every block. The store holds only the journal and its checkpoints.
    All,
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
    },
}

impl Default for Settings {
    fn default() -> Self {
        Self { limits: Limits::default(), memory: Memory::default(), capacity: 4096 }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let limits = self.limits.named().into_iter().zip(Limits::HIGHEST.named());
        let mut all = limits.chain([(("capacity", self.capacity), ("", MAX_BLOCKS))]);
        match all.find(|&((_, asked), (_, most))| !(1..=most).contains(&asked)) {
            Some(((name, asked), (_, most))) => Err(Error::OutOfRange { name, asked, most }),
            None => Ok(()),
        }
    }
}

impl Memory {
    pub(crate) fn levels(self) -> u8 {
        match self {
            Self::Low => 7,
            Self::Standard => 5,
            Self::All => 0,
        }
    }
}

impl Embedding {
    /// The length of each vector.
    pub fn dimension(&self) -> usize {
        match self {
            Self::Model(id) => id.dimension,
            Self::Foreign { dimension } => *dimension,
        }
    }
}
