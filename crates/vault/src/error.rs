//! Why a vault stopped, by whose fault it was.

use std::sync::Arc;

use crate::AnchorError;

/// Why a vault stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store gave back something other than what was last written.
    #[error(
        "the store's data was altered, lost or rolled back ({0}); nothing wrong was used. \
         Put the store's latest files back, or restore a backup"
    )]
    Tampered(String),
    /// The store's data is authentic, but no veilrag of this format could have written it.
    #[error("the vault's {0} is authentic but malformed; restore a backup, and report this fault")]
    Malformed(&'static str),
    /// The store did not answer, or could not write.
    #[error("the store failed: {0}. Nothing is lost; mend that and try again")]
    Store(veilrag_store::Error),
    /// The anchor did not answer, or another engine moved it.
    #[error(transparent)]
    Anchor(#[from] AnchorError),
    /// The anchor belongs to another root key.
    #[error("the anchor belongs to another vault or key; put this vault's own anchor back")]
    ForeignAnchor,
    /// An earlier failure has spent this handle.
    #[error("an earlier failure closed this vault; open it again to recover")]
    Spent,
    /// The caller set the interrupt.
    #[error("interrupted; the vault is whole")]
    Interrupted,
    /// The blocks that a new vault was to be made of could not be read.
    #[error(transparent)]
    Feed(Arc<std::io::Error>),
    /// The caller asked for more than the shape allows.
    #[error("the request is larger than the vault's shape allows")]
    PastShape,
    /// The stash passed its limit, which only a rebuild mends.
    #[error("{0}; open the vault again to recover")]
    Stash(#[from] veilrag_oblivious::StashOverflow),
}

impl Error {
    pub(crate) fn forged(area: &veilrag_store::Area) -> Self {
        Self::Tampered(format!("part of {} is not authentic", area.name))
    }
}

impl From<veilrag_store::Error> for Error {
    fn from(error: veilrag_store::Error) -> Self {
        match error {
            veilrag_store::Error::Missing { .. } => Self::Tampered(error.to_string()),
            _ => Self::Store(error),
        }
    }
}
