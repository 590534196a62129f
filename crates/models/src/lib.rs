//! The models that veilrag uses.
//!
//! [`LocalEmbedder`] turns text into unit vectors, [`LocalTagger`] finds names in it, and
//! [`LocalReranker`] judges passages. With them text never leaves the process: the only network
//! request is a default model's one download.
//! [`RemoteLlm`] and [`RemoteEmbedder`] send text to an [`Endpoint`] that the user has named.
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
mod remote;
mod reranker;
mod simd;
mod tagger;
mod tokenizer;

pub use embedder::{Embedder, EmbedderId};
pub use error::Error;
pub use local::{LocalEmbedder, ModelSource};
pub use product::Precision;
pub use remote::{Api, Endpoint, Llm, Message, Prompt, RemoteEmbedder, RemoteLlm};
pub use reranker::{LocalReranker, Reranker};
pub use tagger::{
    AFTER_CHINESE_NAMES, CHINESE_SURNAMES, LocalTagger, NameKind, Tag, Tagger, is_wrapped,
};
