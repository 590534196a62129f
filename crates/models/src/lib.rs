//! The models that veilrag runs on the engine's own processor.
//!
//! [`LocalEmbedder`] turns text into unit vectors with a BERT encoder. Text never leaves the
//! process: the only network request is the one download of the default model.
//!
//! ```
//! use veilrag_models::{Embedder, LocalEmbedder, ModelSource, Precision};
//!
//! let embedder = LocalEmbedder::load(&ModelSource::Hub, Precision::Int8)?;
//! let vectors = embedder.embed(&["Who wrote the letter?"])?;
//! assert_eq!(vectors[0].len(), embedder.id().dimension);
//! # Ok::<(), veilrag_models::Error>(())
//! ```

// Inlining decides which instructions a loop may use: see `simd::vectorized`.
#![allow(clippy::inline_always)]

mod bert;
mod embedder;
mod error;
mod files;
mod hub;
mod local;
mod mapping;
mod pipeline;
mod product;
mod simd;
mod tokenizer;

pub use embedder::{Embedder, EmbedderId};
pub use error::Error;
pub use local::{LocalEmbedder, ModelSource};
pub use product::Precision;
