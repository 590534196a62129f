//! What retrieval needs of wherever the graph is kept.

use crate::{ChunkId, ChunkText, Cost, EntityId, Leads, RecordText, RelationId};

/// The three tables of records.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[allow(missing_docs)]
pub enum Table {
    Entities,
    Relations,
    Chunks,
}

/// A graph, as one query may see it. Nothing that a filter hides is found, listed or counted.
///
/// The caller searches before the [`outline`](crate::outline) and fetches text after it, so that
/// many queries can share those round trips. Methods that may cost one of their own take batches.
pub trait Source {
    /// Why a round trip failed.
    type Error;

    /// The relations of each of `entities`, and each of `relations` itself.
    fn edges(
        &mut self,
        entities: &[EntityId],
        relations: &[RelationId],
    ) -> Result<Edges, Self::Error>;

    /// The source chunks of each entity, then of each relation.
    fn sources(&mut self, rows: &Rows) -> Result<Vec<Sources>, Self::Error>;

    /// How many relations an entity has. A loop counts twice.
    fn degree(&self, entity: EntityId) -> u32;

    /// What a row's line costs.
    fn cost(&self, table: Table, row: u32) -> Cost;

    /// What a chunk is known by.
    fn name(&self, chunk: ChunkId) -> ChunkName<'_>;
}

/// What the searches found, best first, each with its cosine.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    /// Nearest the low-level keywords.
    pub entities: Vec<(EntityId, f32)>,
    /// Nearest the high-level keywords.
    pub relations: Vec<(RelationId, f32)>,
    /// Nearest the question.
    pub chunks: Vec<(ChunkId, f32)>,
    /// What its words and names lead to.
    pub leads: Leads,
}

/// What [`Source::edges`] finds.
pub struct Edges {
    /// For each entity, in the order that they entered the graph.
    pub around: Vec<Vec<Edge>>,
    /// One for each relation.
    pub named: Vec<Edge>,
}

/// A relation, as integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// Its row.
    pub relation: RelationId,
    /// The entity with the smaller name comes first.
    pub ends: [EntityId; 2],
    /// Its weight, near enough to rank by.
    pub weight: f32,
}

/// Where a record came from.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Sources {
    /// The chunks that retrieval follows, without repeats.
    pub chunks: Vec<ChunkId>,
    /// How many extracted fragments it has.
    pub extracted: u32,
}

/// Rows of each table.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Rows {
    pub entities: Vec<EntityId>,
    pub relations: Vec<RelationId>,
    pub chunks: Vec<ChunkId>,
}

/// The text of some [`Rows`], in their order.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    /// The entities', then the relations'.
    pub records: Vec<RecordText>,
    /// The chunks'.
    pub chunks: Vec<ChunkText>,
}

/// What a chunk is known by.
#[derive(Clone, Copy, Debug)]
pub struct ChunkName<'a> {
    /// Its own id.
    pub id: &'a str,
    /// Its file, or empty for a dangling id.
    pub path: &'a str,
    /// Its document's id, or empty for a dangling id.
    pub document: &'a str,
}
