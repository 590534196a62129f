//! GraphRAG that its storage operator cannot read or watch.
//!
//! A [`Vault`] returns what LightRAG returns, through an oblivious RAM: whatever a query asks or
//! finds, the store sees the same rounds of reads, at random places in ciphertext.
//!
//! ```no_run
//! # #[cfg(feature = "readers")] {
//! use veilrag::readers::{self, ReadOptions, Reading};
//! use veilrag::{Metadata, Options, Query, Vault};
//!
//! readers::serve_if_parser();
//! let mut reading = Reading::new(&["notes".into()], ReadOptions::default());
//! let mut vault = Vault::open_or_create("vault".as_ref(), Options::default())?;
//! for documents in &mut reading {
//!     vault.ingest(&documents, &Metadata::default())?;
//! }
//! reading.finish().failed.iter().for_each(|failure| eprintln!("{failure}"));
//! println!("{}", vault.query(&Query::new("Who runs the pharmacy?"))?.context());
//! vault.close()?;
//! # }
//! # Ok::<(), veilrag::Error>(())
//! ```

#![forbid(unsafe_code)]

mod anonymity;
pub mod ask;
pub mod audit;
mod backing;
mod backup;
mod blocks;
mod browse;
mod catalog;
mod commit;
mod edit;
mod embedder;
mod erase;
mod error;
pub mod eval;
mod export;
mod home;
mod import;
mod ingest;
mod migrate;
mod options;
mod paced;
mod rebuild;
mod records;
mod reindex;
mod search;
mod settings;
mod snapshot;
mod status;
mod tagger;
mod upkeep;
mod vault;

pub use anonymity::{Miss, Scrubber};
pub use backup::{BackupRecord, RecoveryKey};
pub use browse::Neighbourhood;
pub use erase::{Erasure, Receipt, Records};
pub use error::Error;
pub use import::{ImportReport, ImportedVectors, read_import};
pub use ingest::{IngestReport, Metadata, Unfinished};
pub use jiff::Timestamp;
pub use jiff::civil::Date;
pub use migrate::Migration;
pub use options::{Event, EventListener, Model, Names, Options, StoreWrapper};
pub use records::RecordFields;
pub use search::{Answer, Filter, Query, RerankModel, SharedVault, Timings, Unranked};
pub use settings::{Embedding, Index, Memory, Settings};
pub use snapshot::{Deletion, SnapshotRecord};
pub use status::{Counts, DocumentInfo, Status};
pub use vault::Vault;
pub use veilrag_anonymize::{Doubt, Kind as IdentifierKind, Rules};
pub use veilrag_graph::{
    ChunkPick, FoundChunk, FoundEntity, FoundRelation, Limits, Mode, Provenance, Retrieved, Step,
    Subject,
};
pub use veilrag_ingest::{
    BatchQuery, Dangling, Format, GoldQuery, Imported, Inventory, Keywords, SourceDocument,
    read_gold_queries, read_queries,
};
pub use veilrag_models::{
    Embedder, EmbedderId, Endpoint, Llm, Message, RemoteLlm, Reranker, Tagger,
};
#[cfg(feature = "readers")]
pub use veilrag_readers as readers;
pub use veilrag_store::{ConnectOptions, Location, Token};
pub use zeroize::Zeroizing;

/// The parts under a [`Vault`], for callers that bring their own store, anchor, keys or corpus.
pub mod parts {
    pub use crate::home::{read_json, write_json};
    pub use {veilrag_crypto as crypto, veilrag_graph as graph, veilrag_ingest as ingest};
    pub use {veilrag_models as models, veilrag_store as store, veilrag_vault as vault};
}
