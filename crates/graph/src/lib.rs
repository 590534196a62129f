//! LightRAG's model and retrieval rules, and multi-hop retrieval, without I/O.

#![forbid(unsafe_code)]

mod best;
mod bound;
mod corpus;
mod lists;
mod merge;
mod multihop;
mod pick;
mod query;
mod render;
mod rerank;
mod result;
mod retrieve;
mod source;
mod text;
mod tokens;

pub use best::keep_best;
pub use bound::worst_fetch;
pub use corpus::{
    Chunk, ChunkId, Corpus, Document, DocumentId, Entity, EntityId, Fragment, MAX_DIMENSION,
    Origin, Relation, RelationId, SEPARATOR, UNKNOWN_PATH, UNKNOWN_TYPE, Vector, VectorError,
};
pub use lists::Lists;
pub use merge::{CITED_SOURCES, SHOWN_FRAGMENTS, add_imported, merge, sort_imported};
pub use multihop::{Cues, Facts, Hop, Leads, Matches, Oddity, Role, Step, Term, Web};
pub use query::{ChunkPick, Limits, Mode, Request, UnknownMode};
pub use result::{
    Counts, FoundChunk, FoundEntity, FoundRelation, Provenance, Retrieved, Selection,
};
pub use retrieve::{Outline, outline};
pub use source::{ChunkName, Edge, Edges, Hits, Rows, Source, Sources, Table, Texts};
pub use text::{ChunkText, RecordText, Subject, is_citable};
pub use tokens::{Cost, Counter, count_tokens};
