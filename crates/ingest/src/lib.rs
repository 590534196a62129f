//! Turns files, bundles and LightRAG directories into a corpus.
//!
//! There are two ways in. [`import`] takes a graph that was extracted elsewhere, as it is.
//! [`read_documents`] and then [`extract`] make one from text, with no model. [`keywords`] reads
//! a question by the same rules, so that it finds what they extracted.

mod documents;
mod error;
mod extract;
mod graph;
mod headings;
mod import;
mod jsonl;
mod keywords;
mod language;
pub mod limits;
mod npy;
mod progress;
mod queries;
mod text;

pub use documents::{Documents, Format, Skipped, SourceDocument, read_documents};
pub use error::{Error, Place};
pub use extract::{Window, extract};
pub use import::{Dangling, ImportKind, Imported, import};
pub use keywords::{Keywords, keywords};
pub use queries::{BatchQuery, read_queries};
