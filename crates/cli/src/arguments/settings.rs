//! A vault's store, limits and other settings.

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use clap::{Args, ValueEnum};
use veilrag::{Index, Limits, Memory, Settings};

#[derive(Args)]
pub struct NewVault {
    /// Where the ciphertext goes: a folder, a veilrag-store server at https:// or http://,
    /// postgres://USER@HOST/DATABASE, or s3://, gs:// or az://BUCKET/FOLDER [default: DIR/store]
    #[arg(long, value_name = "URL", value_parser = NonEmpty::new())]
    pub store: Option<String>,
    /// Also need a passphrase to open the vault, from VEILRAG_PASSPHRASE or the terminal
    #[arg(long)]
    pub passphrase: bool,
}

#[derive(Args)]
pub struct LimitsArguments {
    /// Entities, and relations, that a vector search returns [a new vault: 40]
    #[arg(long, value_name = "N")]
    top_k: Option<u32>,
    /// Chunks in a result [a new vault: 20]
    #[arg(long, value_name = "N")]
    chunk_top_k: Option<u32>,
    /// Tokens of entities in a result [a new vault: 6000]
    #[arg(long, value_name = "N")]
    max_entity_tokens: Option<u32>,
    /// Tokens of relations in a result [a new vault: 8000]
    #[arg(long, value_name = "N")]
    max_relation_tokens: Option<u32>,
    /// Tokens of the whole prompt [a new vault: 30000]
    #[arg(long, value_name = "N")]
    max_total_tokens: Option<u32>,
    /// Chunks that the reranker chooses among [a new vault: 20]
    #[arg(long, value_name = "N")]
    rerank_pool: Option<u32>,
}

#[derive(Args)]
pub struct SettingsArguments {
    #[command(flatten)]
    limits: LimitsArguments,
    /// How much of the ORAM stays in memory [a new vault: auto]
    #[arg(long, value_enum, ignore_case = true)]
    memory: Option<MemoryArgument>,
    /// How vectors are searched [a new vault: auto]
    #[arg(long, value_enum, ignore_case = true)]
    index: Option<IndexArgument>,
    /// Reserve room for this many records, so that growth up to it does not show [a new vault: 4096]
    #[arg(long, value_name = "N")]
    capacity: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MemoryArgument {
    /// Standard; in an object store, all up to 64 MiB of blocks, and high above that
    Auto,
    /// Under 1/64 of the blocks
    Low,
    /// Under 1/16 of the blocks
    Standard,
    /// Under 1/4 of the blocks
    High,
    /// Every block
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum IndexArgument {
    /// A scan, until the vault is too large for one or for its memory setting
    Auto,
    /// Resident codes, and two round trips
    Scan,
    /// A graph in the ORAM: eight round trips, less memory, and little more time at any size
    Compass,
}

impl LimitsArguments {
    pub(super) fn over(&self, base: Limits) -> Limits {
        Limits {
            top_k: self.top_k.unwrap_or(base.top_k),
            chunk_top_k: self.chunk_top_k.unwrap_or(base.chunk_top_k),
            max_entity_tokens: self.max_entity_tokens.unwrap_or(base.max_entity_tokens),
            max_relation_tokens: self.max_relation_tokens.unwrap_or(base.max_relation_tokens),
            max_total_tokens: self.max_total_tokens.unwrap_or(base.max_total_tokens),
            rerank_pool: self.rerank_pool.unwrap_or(base.rerank_pool),
        }
    }
}

impl SettingsArguments {
    pub fn over(&self, base: Settings) -> Settings {
        let memory = self.memory.map_or(base.memory, |memory| match memory {
            MemoryArgument::Low => Memory::Low,
            MemoryArgument::Standard => Memory::Standard,
            MemoryArgument::Auto => Memory::Auto,
            MemoryArgument::High => Memory::High,
            MemoryArgument::All => Memory::All,
        });
        let index = self.index.map_or(base.index, |index| match index {
            IndexArgument::Auto => Index::Auto,
            IndexArgument::Scan => Index::Scan,
            IndexArgument::Compass => Index::Compass,
        });
        Settings {
            limits: self.limits.over(base.limits),
            memory,
            index,
            capacity: self.capacity.unwrap_or(base.capacity),
        }
    }
}
