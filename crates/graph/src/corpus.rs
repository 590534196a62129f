//! Documents and the records derived from them.

use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

/// Joins the items of a list that LightRAG keeps in one field.
pub const SEPARATOR: &str = "<SEP>";
/// The path of a chunk whose file is not known. It gets no reference.
pub const UNKNOWN_PATH: &str = "unknown_source";
/// The type of an entity that is known only as the end of a relation.
pub const UNKNOWN_TYPE: &str = "UNKNOWN";
/// The longest vector that a vault takes.
pub const MAX_DIMENSION: usize = 4096;

/// A document's row in [`Corpus::documents`].
pub type DocumentId = u32;
/// A chunk's row in [`Corpus::chunks`].
pub type ChunkId = u32;
/// An entity's row in [`Corpus::entities`].
pub type EntityId = u32;
/// A relation's row in [`Corpus::relations`].
pub type RelationId = u32;

/// A whole graph in plaintext: what a reader produces and what a vault is built from.
///
/// Document ids, chunk ids, entity names and relation ends are each unique, every row number
/// is in range, every record has a fragment, and all vectors have one dimension.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Corpus {
    /// The documents.
    pub documents: Vec<Document>,
    /// Each document's chunks are in reading order.
    pub chunks: Vec<Chunk>,
    /// The graph's nodes.
    pub entities: Vec<Entity>,
    /// The graph's edges. Their order breaks ties in retrieval, as it does in LightRAG.
    pub relations: Vec<Relation>,
}

/// The unit that users add, filter and erase.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// The id that users know it by.
    pub id: String,
}

/// Who wrote a fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// Another system, which merged what its sources said beyond taking apart.
    Imported,
    /// Our extractor, which makes one fragment for each source chunk.
    Extracted,
}

/// A passage of a document.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    /// The id that results show.
    pub id: String,
    /// `None` marks a dangling id: an imported record cites it, but it has no text or vector.
    /// It is kept because it changes which chunks LightRAG picks.
    pub document: Option<DocumentId>,
    /// The file that references cite.
    pub path: String,
    /// The headings above the passage, as LightRAG's `content_headings` shows them, or empty.
    pub headings: String,
    /// The passage.
    pub text: String,
    /// `None` until it is embedded.
    pub vector: Option<Vector>,
}

/// A node of the graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Entity {
    /// Compared exactly: folding spellings is the extractor's job.
    pub name: String,
    /// What each source says of it.
    pub fragments: Vec<Fragment>,
    /// `None` until it is embedded.
    pub vector: Option<Vector>,
}

/// An undirected edge of the graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    /// The entity with the smaller name comes first.
    pub ends: [EntityId; 2],
    /// What each source says of it.
    pub fragments: Vec<Fragment>,
    /// `None` until it is embedded.
    pub vector: Option<Vector>,
}

/// What one source says of an entity or a relation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    /// Who wrote it.
    pub origin: Origin,
    /// The chunks that retrieval follows, without repeats. An extracted fragment has one.
    pub sources: Vec<ChunkId>,
    /// Sources past LightRAG's cap, which it keeps for deletion and never retrieves.
    pub further_sources: Vec<ChunkId>,
    /// An entity's type, or a relation's keywords.
    pub label: String,
    /// What the source says.
    pub description: String,
    /// A relation's strength: finite. Zero for an entity.
    pub weight: f64,
    /// How well it defines the record. A merged description shows the highest first.
    pub salience: u8,
    /// Unix time, where the source gives one.
    pub created_at: Option<i64>,
}

impl Fragment {
    /// Its sources, then its further ones.
    pub fn all_sources(&self) -> impl Iterator<Item = ChunkId> {
        self.sources.iter().chain(&self.further_sources).copied()
    }
}

/// An embedding of unit length, in half precision.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector(Box<[f16]>);

/// Why numbers are not an embedding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VectorError {
    /// It is empty or too long.
    #[error("has {0} dimensions, and a vault takes 1 to {MAX_DIMENSION}")]
    Dimension(usize),
    /// It holds NaN or an infinity.
    #[error("holds NaN or an infinite value")]
    NotFinite,
    /// It has no direction.
    #[error("is all zeros")]
    Zero,
}

impl Vector {
    /// Checks `values` and scales them to unit length.
    pub fn new(values: &[f32]) -> Result<Self, VectorError> {
        let unit = Self::unit(values)?;
        let mut halves = vec![f16::ZERO; unit.len()].into_boxed_slice();
        halves.convert_from_f32_slice(&unit);
        Ok(Self(halves))
    }

    /// As [`Vector::new`], in full precision, for queries.
    pub fn unit(values: &[f32]) -> Result<Vec<f32>, VectorError> {
        if !(1..=MAX_DIMENSION).contains(&values.len()) {
            return Err(VectorError::Dimension(values.len()));
        }
        // Separate sums let the compiler use SIMD, and f64 cannot overflow on f32 squares.
        let mut sums = [0.0f64; 8];
        for group in values.chunks(sums.len()) {
            for (sum, &value) in sums.iter_mut().zip(group) {
                *sum += f64::from(value) * f64::from(value);
            }
        }
        match sums.iter().sum::<f64>().sqrt() {
            0.0 => Err(VectorError::Zero),
            norm if norm.is_finite() => {
                let scale = norm.recip();
                Ok(values.iter().map(|&value| (f64::from(value) * scale) as f32).collect())
            }
            _ => Err(VectorError::NotFinite),
        }
    }

    /// Takes back what [`Vector::halves`] gave.
    pub fn from_halves(halves: Box<[f16]>) -> Self {
        Self(halves)
    }

    /// The coordinates.
    pub fn halves(&self) -> &[f16] {
        &self.0
    }
}
