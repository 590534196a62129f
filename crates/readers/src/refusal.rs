//! Why a file gave no document.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use veilrag_ingest::{Error, Fault};

use crate::limits::{MAX_DOCUMENT_BYTES, MAX_NESTING, MAX_UNPACKED_BYTES};

/// Each message names the cause and the mend.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this type of file is not supported; save it as {0}")]
    Unsupported(String),
    #[error("the file is empty of text; leave it out")]
    Empty,
    #[error("the file is binary; if it is text, save it as UTF-8")]
    Binary,
    #[error(
        "the PDF has no text layer, so it is probably scanned; run OCR on it, such as ocrmypdf"
    )]
    Scanned,
    #[error("the PDF is password-protected; set VEILRAG_DOCUMENT_PASSWORD, or use --password-file")]
    PasswordNeeded,
    #[error("the PDF is password-protected, and no password that was given opens it; check them")]
    WrongPassword,
    #[error("it is password-protected, which only a PDF may be; save a copy without the password")]
    Protected,
    #[error("it is damaged, or not what its name says ({0}); copy or export it again")]
    Damaged(String),
    #[error("its text is over the limit of {} MiB; split it", MAX_DOCUMENT_BYTES >> 20)]
    TooMuchText,
    #[error("it unpacks to more than the limit of {} MiB; split it", MAX_UNPACKED_BYTES >> 20)]
    UnpacksTooLarge,
    #[error("it lies within more than {MAX_NESTING} messages or archives; save it as a file")]
    TooDeep,
    #[error("parsing took more than {0} s; split the file, or raise --parser-time")]
    TooSlow(f64),
    #[error("parsing took more than {0} MiB of memory; split the file, or raise --parser-memory")]
    OutOfMemory(u64),
    #[error("the parser failed on it; export it again, or save it in another format")]
    Crashed,
    #[error("{0}")]
    Other(String),
}

impl Refusal {
    pub fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    /// Such a file is no document, so among others it is skipped and does not fail.
    pub fn is_harmless(&self) -> bool {
        matches!(self, Self::Unsupported(_) | Self::Empty)
    }
}

impl From<std::io::Error> for Refusal {
    fn from(cause: std::io::Error) -> Self {
        Self::Other(format!("cannot read it: {cause}; check its path and permissions"))
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Other(fault.to_string())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Io { cause, .. } => cause.into(),
            Error::Invalid { cause, mend, .. } => Self::Other(format!("{cause}; {mend}")),
            other => Self::Other(other.to_string()),
        }
    }
}
