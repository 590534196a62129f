//! The sizes past which input is refused.

pub use veilrag_graph::MAX_DIMENSION;

/// The most text in one document, and the largest file that is text throughout.
pub const MAX_DOCUMENT_BYTES: u64 = 128 << 20;
/// The largest JSON Lines file of queries. Documents and imports stream, and have no such limit.
pub const MAX_TABLE_BYTES: u64 = 1 << 30;
/// The longest row of a JSON Lines file, and the longest run of text in a GraphML file.
pub const MAX_LINE_BYTES: u64 = 64 << 20;
/// The longest entity name, chunk id or document id.
pub const MAX_NAME_BYTES: usize = 4 << 10;
/// The smallest window, in tokens, that leaves room for both headings and text.
pub const MIN_WINDOW_TOKENS: usize = 16;
