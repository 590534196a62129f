//! LightRAG's model and retrieval rules, without I/O.

mod corpus;

pub use corpus::{
    Chunk, ChunkId, Corpus, Document, DocumentId, Entity, EntityId, Fragment, MAX_DIMENSION,
    Origin, Relation, RelationId, SEPARATOR, UNKNOWN_PATH, UNKNOWN_TYPE, Vector, VectorError,
};
