//! The bounds on reading.

pub use veilrag_ingest::limits::{MAX_DOCUMENT_BYTES, MAX_LINE_BYTES};

/// The largest file that goes to the parser process.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// The most that the archives in one file may unpack to, all together.
pub const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// How many messages and archives may lie one within another.
pub const MAX_NESTING: usize = 8;
/// The default for [`ReadOptions::parser_time`](crate::ReadOptions::parser_time).
pub const PARSER_SECONDS: u32 = 120;
/// The default for [`ReadOptions::parser_memory_bytes`](crate::ReadOptions::parser_memory_bytes).
pub const PARSER_MEBIBYTES: u32 = 2048;
/// A group of documents is closed once it holds this much.
pub const GROUP_BYTES: usize = 4 << 20;
