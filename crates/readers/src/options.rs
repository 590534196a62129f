//! How files are read.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use zeroize::Zeroizing;

use crate::limits::{PARSER_MEBIBYTES, PARSER_SECONDS};

/// How files are read.
#[derive(Clone)]
pub struct ReadOptions {
    /// Each is tried on a protected PDF.
    pub passwords: Vec<Zeroizing<String>>,
    /// Where complex formats are parsed.
    pub parsers: Parsers,
    /// The most time that the parser process may take over one file.
    pub parser_time: Duration,
    /// The most memory that it may take, on Linux.
    pub parser_memory_bytes: u64,
    /// Told how far reading has come.
    pub on_progress: Option<Arc<ProgressListener>>,
    /// Once this is set, no more is read.
    pub interrupt: Arc<AtomicBool>,
}

/// Takes the bytes of files read and the bytes in all, on any thread.
pub type ProgressListener = dyn Fn(u64, u64) + Send + Sync;

/// Where PDF, Office, HTML, mail and ZIP files are parsed.
#[derive(Clone, Debug, Default)]
pub enum Parsers {
    /// In a child that runs this same program, whose `main` must begin with
    /// [`serve_if_parser`](crate::serve_if_parser). If it does not, those files fail.
    #[default]
    ThisProgram,
    /// In a child that runs another program of this version that does, such as `veilrag`.
    Program(PathBuf),
    /// In this process, with no limit on time or memory. A hostile file can hang or end it.
    UnconfinedInThisProcess,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            passwords: Vec::new(),
            parsers: Parsers::default(),
            parser_time: Duration::from_secs(PARSER_SECONDS.into()),
            parser_memory_bytes: u64::from(PARSER_MEBIBYTES) << 20,
            on_progress: None,
            interrupt: Arc::default(),
        }
    }
}
