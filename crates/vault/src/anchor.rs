//! The one small register that the store's operator cannot roll back.

mod file;

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

pub use file::FileAnchor;
use serde::{Deserialize, Serialize};
use veilrag_crypto::{FORMAT_VERSION, Secret, WriteId};
use zeroize::Zeroizing;

/// A compare-and-swap register. Its calls may cross a network, and may fail.
pub trait Anchor: Send + Sync {
    /// The present state, or `None` before the first swap.
    fn load(&self) -> Result<Option<AnchorState>, AnchorError>;

    /// Durably stores `next` if it [follows](AnchorState::follows) the present state. After any
    /// error but [`AnchorError::Moved`], it may or may not have been stored.
    fn swap(&self, next: &AnchorState) -> Result<(), AnchorError>;
}

/// What an anchor holds. It is secret: its key is what shredding destroys.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AnchorState {
    /// How many swaps came before this one.
    pub(crate) sequence: u64,
    /// Whether leaves may have been shown since the last commit.
    pub(crate) open: bool,
    /// Names the vault's areas in the store.
    pub(crate) vault: u64,
    /// Tells the right root key from a wrong one.
    pub(crate) root_check: u64,
    /// Drawn at each rebuild. Every key for the store's data needs it and the root key.
    pub(crate) state_key: Secret,
    /// How far the journal has come since the last rebuild, in entries.
    pub(crate) generation: u64,
    /// The newest journal entry or checkpoint.
    pub(crate) head: WriteId,
}

/// Why an anchor did not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AnchorError {
    /// The present state is not the one that the swap follows.
    #[error("another engine has taken over this vault; close that one, then open the vault again")]
    Moved,
    /// There is no state.
    #[error("the vault's anchor is missing or damaged; put it back, or restore a backup")]
    Lost,
    /// A later release wrote it.
    #[error(
        "the vault has format version {0}, and this veilrag reads up to {FORMAT_VERSION}; \
         upgrade veilrag"
    )]
    NewerFormat(u32),
    /// It could not be reached or used.
    #[error("the anchor failed: {0}. Nothing is lost; mend that and try again")]
    Unavailable(Arc<io::Error>),
}

impl From<io::Error> for AnchorError {
    fn from(cause: io::Error) -> Self {
        Self::Unavailable(cause.into())
    }
}

impl AnchorState {
    /// Its bytes at rest, which start with the format's version.
    pub fn encode(&self) -> Zeroizing<Vec<u8>> {
        // It never grows, which would leave a copy of the key behind.
        let mut bytes = Zeroizing::new(Vec::with_capacity(256));
        postcard::to_extend(&(FORMAT_VERSION, self), &mut *bytes).expect("it has no maps");
        bytes
    }

    /// Reads what [`AnchorState::encode`] gave, whatever follows it.
    pub fn decode(bytes: &[u8]) -> Result<Self, AnchorError> {
        match postcard::take_from_bytes::<u32>(bytes).map_err(|_| AnchorError::Lost)? {
            (FORMAT_VERSION, state) => postcard::from_bytes(state).or(Err(AnchorError::Lost)),
            (version, _) => Err(AnchorError::NewerFormat(version)),
        }
    }

    /// How many swaps came before this one.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// A public number that changes with each rebuild.
    pub fn epoch(&self) -> u64 {
        crate::epoch::fingerprint(&self.state_key)
    }

    /// What the names of all the vault's areas start with.
    pub fn area_prefix(&self) -> String {
        format!("{:016x}-", self.vault)
    }

    /// Whether this state may replace `present`.
    pub fn follows(&self, present: Option<&Self>) -> bool {
        self.sequence == present.map_or(0, |present| present.sequence + 1)
    }

    /// Whether the vault's data is sealed under `root`.
    pub fn answers_to(&self, root: &Secret) -> bool {
        self.root_check == crate::epoch::fingerprint(root)
    }
}

/// An anchor that lasts as long as the process.
#[derive(Default)]
pub struct MemoryAnchor(Mutex<Option<AnchorState>>);

/// A copy goes its own way, which is the rollback that a real anchor must never allow.
impl Clone for MemoryAnchor {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()))
    }
}

impl Anchor for MemoryAnchor {
    fn load(&self) -> Result<Option<AnchorState>, AnchorError> {
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    fn swap(&self, next: &AnchorState) -> Result<(), AnchorError> {
        let mut present = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !next.follows(present.as_ref()) {
            return Err(AnchorError::Moved);
        }
        *present = Some(next.clone());
        Ok(())
    }
}
