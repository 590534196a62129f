//! Texts to be indexed, and where they were found.

use std::path::PathBuf;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

/// The markup of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// None.
    Plain,
    /// CommonMark, with tables and front matter. A line `<!-- page 3 -->` says where the text
    /// after it lies in its file, as do `slide`, `sheet`, `attachment`, `file` and `part`. Chunks
    /// end their headings with it. A place within another is `<!-- file a.pdf → page 3 -->`.
    Markdown,
}

/// A text to be indexed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceDocument {
    /// The id that erases it.
    pub id: String,
    /// What references cite: the file as the user spelled it, or `FILE#id` for a row.
    pub path: String,
    /// The full path of the file that it was read from, if it was.
    pub file: Option<PathBuf>,
    /// With none, [`extract`](crate::extract) looks for one at the top of the text.
    pub title: Option<String>,
    /// The whole text.
    pub text: String,
    /// How to read it.
    pub format: Format,
    /// Whether a part of its file could not be read. It then replaces no earlier version.
    pub is_partial: bool,
}

/// What a reading of files and folders found, without its text. It tells what is gone from them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// The full paths of the files and folders that were searched.
    pub roots: FxHashSet<PathBuf>,
    /// The full paths of the files that were read to their end without a fault.
    pub files: FxHashSet<PathBuf>,
    /// The ids of the documents.
    pub ids: FxHashSet<String>,
}
