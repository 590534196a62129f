//! GraphRAG that its storage operator cannot read or watch.
//!
//! A [`Vault`] returns what LightRAG returns, through an oblivious RAM: whatever a query asks or
//! finds, the store sees the same two rounds of reads, at random places in ciphertext.
//!
//! ```no_run
//! use veilrag::{Metadata, Options, Query, Vault, read_documents};
//!
//! let files = read_documents(&["notes".into()])?;
//! let mut vault = Vault::open_or_create("vault".as_ref(), Options::default())?;
//! vault.ingest(&files.documents, &Metadata::default())?;
//! println!("{}", vault.query(&Query::new("Who runs the pharmacy?"))?.context());
//! vault.close()?;
//! # Ok::<(), veilrag::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod audit;
mod backup;
mod blocks;
mod catalog;
mod commit;
mod edit;
mod embedder;
mod erase;
mod error;
mod export;
mod home;
mod import;
mod ingest;
mod migrate;
mod options;
mod rebuild;
mod records;
mod search;
mod settings;
mod status;
mod upkeep;
mod vault;

pub use backup::{BackupRecord, RecoveryKey};
pub use erase::{Erasure, Receipt, Records};
pub use error::Error;
pub use import::{ImportReport, ImportedVectors, read_import};
pub use ingest::{IngestReport, Metadata};
pub use jiff::civil::Date;
pub use migrate::Migration;
pub use options::{Event, EventListener, Model, Options, StoreWrapper};
pub use records::RecordFields;
pub use search::{Answer, Query, SharedVault, Timings};
pub use settings::{Embedding, Memory, Settings};
pub use status::{Counts, DocumentInfo, Status};
pub use vault::Vault;
pub use veilrag_graph::{
    ChunkPick, FoundChunk, FoundEntity, FoundRelation, Limits, Mode, Provenance, Retrieved, Subject,
};
pub use veilrag_ingest::{
    BatchQuery, Dangling, Documents, Format, Imported, Keywords, Skipped, SourceDocument,
    read_documents, read_queries,
};
pub use veilrag_models::{Embedder, EmbedderId};
pub use veilrag_store::{ConnectOptions, Location, Token};
pub use zeroize::Zeroizing;

/// The parts under a [`Vault`], for callers that bring their own store, anchor, keys or corpus.
pub mod parts {
    pub use {veilrag_crypto as crypto, veilrag_graph as graph, veilrag_ingest as ingest};
    pub use {veilrag_models as models, veilrag_store as store, veilrag_vault as vault};
}
