//! Why a model could not be fetched, loaded or run.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to fetch, load or run a model. None of these holds any of the text being embedded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The environment gives no place to keep downloads.
    #[error("there is no home folder to keep the model in; set HF_HOME to a writable folder")]
    NoCache,

    /// A download could not be saved.
    #[error("cannot save the model in {path}: {cause}; set HF_HOME to a writable folder with room")]
    Cache {
        /// The folder being written.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// The hub did not deliver a pinned file.
    #[error(
        "cannot download {url}: {cause}; check the connection, set HF_ENDPOINT to a mirror, \
         or load the model from a folder"
    )]
    Download {
        /// The address that was asked for.
        url: String,
        /// What went wrong.
        cause: String,
    },

    /// A cached file is not the one that this release pins.
    #[error("{path} does not have its pinned SHA-256; delete it, and it will be downloaded again")]
    Altered {
        /// The cached file.
        path: PathBuf,
    },

    /// A file of the model is missing or cannot be read.
    #[error(
        "cannot read {path}: {cause}; a model's folder must hold config.json, tokenizer.json \
         and model.safetensors"
    )]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// A file of the model is damaged, or disagrees with the others.
    #[error("{path} is not valid: {cause}; copy the model's files again, all from one revision")]
    Malformed {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },

    /// The model is sound, but this encoder would compute something else than its authors did.
    #[error(
        "{path} asks for {feature}, which veilrag does not run; choose a float32 BERT model \
         like sentence-transformers/all-MiniLM-L6-v2 to embed (with mean pooling), like \
         dslim/distilbert-NER to find names, or like cross-encoder/ms-marco-MiniLM-L6-v2 to rerank"
    )]
    Unsupported {
        /// The file that describes the feature.
        path: PathBuf,
        /// The feature.
        feature: String,
    },

    /// A model's server is badly named, refused the request, or kept failing.
    #[error("{endpoint}: {cause}")]
    Endpoint {
        /// Its address, without credentials.
        endpoint: String,
        /// What went wrong, and the mend.
        cause: String,
    },

    /// A model's server works, but gave nothing usable for this text. Others may do better.
    #[error("the model's reply is not usable: {0}")]
    Reply(&'static str),
}

impl Error {
    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::Unreadable { path: path.to_owned(), cause }
    }

    pub(crate) fn malformed(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::Malformed { path: path.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn unsupported(path: &Path, feature: impl Into<String>) -> Self {
        Self::Unsupported { path: path.to_owned(), feature: feature.into() }
    }
}
