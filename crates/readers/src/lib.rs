//! Reads people's files as documents: PDF, Office, HTML, mail, tables, JSON and text.
//!
//! A [`Reading`] yields the documents under some paths in bounded groups, and ends with a list of
//! what failed. Each document's text is Markdown or plain text that stands alone: pages, slides,
//! sheets and attachments are marked in the text itself, so it can be rewritten freely.
//!
//! The parsers of complex formats run in a child process, under limits of time and memory. Call
//! [`serve_if_parser`] first in `main` to let your own program be that child, or choose other
//! [`Parsers`].

#![forbid(unsafe_code)]

mod child;
mod draft;
mod escape;
mod file;
mod formats;
mod kind;
pub mod limits;
mod options;
mod reading;
mod refusal;
mod rewrite;
mod rows;
mod table;
mod walk;

pub use child::serve_if_parser;
pub use file::read_upload;
pub use kind::extensions;
pub use options::{Parsers, ProgressListener, ReadOptions};
pub use reading::{Outcome, Reading, Remark, read_documents};
pub use rewrite::{TextRow, read_rows};
