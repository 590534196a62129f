//! Turns documents, bundles and LightRAG directories into a corpus.
//!
//! There are two ways in. [`import`] takes a graph that was extracted elsewhere, as it is.
//! [`extract`] makes one from text, with no LLM. [`keywords`] reads
//! a question by the same rules, so that it finds what they extracted.

mod documents;
mod error;
mod export;
mod extract;
mod folding;
mod graph;
mod headings;
mod import;
pub mod jsonl;
mod keywords;
mod language;
pub mod limits;
mod naming;
mod npy;
mod progress;
mod queries;
mod terms;
pub mod text;

pub use documents::{Format, Inventory, SourceDocument};
pub use error::{Error, Fault, Place, check_name};
pub use export::{check_bundle_folder, write_bundle};
pub use extract::{
    Extraction, Window, assemble, check_documents, cut, extract, summary_from_reply, summary_prompt,
};
pub use folding::fold;
pub use import::{Dangling, ImportKind, Imported, import, import_rows};
pub use keywords::{Keywords, is_follow_up, keywords};
pub use naming::sentences_naming;
pub use queries::{BatchQuery, GoldQuery, read_gold_queries, read_queries};
pub use terms::{chunk_terms, question_terms};
pub use text::read as read_text;
