//! Turns files, bundles and LightRAG directories into a corpus.
//!
//! There are two ways in. [`import`] takes a graph that was extracted elsewhere, as it is.

mod error;
mod graph;
mod headings;
mod import;
mod jsonl;
pub mod limits;
mod npy;
mod progress;
mod queries;
mod text;

pub use error::{Error, Place};
pub use import::{Dangling, ImportKind, Imported, import};
pub use queries::{BatchQuery, Keywords, read_queries};
