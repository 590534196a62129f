//! What the rest of veilrag asks of an embedder.

use serde::{Deserialize, Serialize};

use crate::Error;

/// Turns text into vectors whose dot product measures likeness of meaning.
pub trait Embedder: Send + Sync {
    /// Which model this is.
    fn id(&self) -> &EmbedderId;

    /// How many tokens of a text it reads, special tokens left out. It ignores the rest.
    fn window(&self) -> usize;

    /// The length of the whole of `text`, in the unit of [`Self::window`].
    fn count_tokens(&self, text: &str) -> usize;

    /// One unit vector for each text, in order. No vector depends on the other texts.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error>;
}

/// Names a vector space. Vectors can be compared only if their fingerprints are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EmbedderId {
    /// For people to read. Two copies of one model may go by different names.
    pub name: String,
    /// A digest of the model's files, in hexadecimal, wherever they came from.
    pub fingerprint: String,
    /// The length of each vector.
    pub dimension: usize,
}
