//! What can be wrong with input, said so that its owner can mend it.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::limits::{MAX_NAME_BYTES, MIN_WINDOW_TOKENS};

/// Why input was refused. Each message is complete: it has no source to print after it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model that finds names failed.
    #[error(transparent)]
    Model(#[from] veilrag_models::Error),
    /// The system could not read a file or a folder.
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The system could not write a bundle.
    #[error("cannot write to {}: {cause}; empty that folder and try again", path.display())]
    Write {
        /// The bundle's folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is missing, damaged, past a limit or not of the kind expected.
    #[error("{place}: {cause}; {mend}")]
    Invalid {
        /// Where the fault is.
        place: Place,
        /// What it is.
        cause: String,
        /// What to do about it.
        mend: &'static str,
    },
    /// A directory has several workspaces to choose from.
    #[error("{} holds several workspaces ({}); name one of them", path.display(), names.join(", "))]
    SeveralWorkspaces {
        /// The parent directory.
        path: PathBuf,
        /// Its workspaces, sorted.
        names: Vec<String>,
    },
    /// Two documents claim one id.
    #[error("{first} and {second} both have the document id {id:?}; give each its own")]
    ClashingIds {
        /// The id.
        id: String,
        /// Where the earlier document is.
        first: String,
        /// Where the later one is.
        second: String,
    },
    /// The embedder takes too little text at once.
    #[error("a window of {0} tokens is too small: chunks need at least {MIN_WINDOW_TOKENS}")]
    WindowTooSmall(usize),
}

/// A file, and the part of it that is at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A whole file or folder.
    File(PathBuf),
    /// A line, counted from 1.
    Line(PathBuf, u64),
    /// A matrix row, counted from 1 as the lines of its table are.
    Row(PathBuf, u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Line(path, line) => write!(f, "{}, line {line}", path.display()),
            Self::Row(path, row) => write!(f, "{}, row {row}", path.display()),
        }
    }
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

/// The mend for a file that was cut short or altered.
pub(crate) const COPY_AGAIN: &str = "copy or export it again";

/// The mend for a row whose fields are not those expected.
pub(crate) const MEND_THE_ROW: &str = "mend the row or remove it";

/// A fault found by code that does not know where its input came from.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {mend}")]
pub struct Fault {
    pub(crate) cause: String,
    mend: &'static str,
}

impl Fault {
    pub(crate) fn new(cause: impl Into<String>, mend: &'static str) -> Self {
        Self { cause: cause.into(), mend }
    }

    pub(crate) fn at(self, place: Place) -> Error {
        Error::Invalid { place, cause: self.cause, mend: self.mend }
    }

    pub(crate) fn in_file(self, path: &Path) -> Error {
        self.at(Place::File(path.to_owned()))
    }
}

/// Refuses an empty or overlong name. `what` says what it names, such as "the chunk id".
pub fn check_name(what: &str, name: &str) -> Result<(), Fault> {
    match name.len() {
        0 => Err(Fault::new(format!("{what} is empty"), "fill it in")),
        1..=MAX_NAME_BYTES => Ok(()),
        bytes => Err(Fault::new(
            format!("{what} has {bytes} bytes, and the limit is {MAX_NAME_BYTES}"),
            "shorten it",
        )),
    }
}
