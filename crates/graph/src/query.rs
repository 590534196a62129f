//! What a query asks of retrieval.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Table;

/// Which searches a query uses. All but the last are LightRAG's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Chunks near the question, with no graph.
    Naive,
    /// Entities near the low-level keywords, and their relations.
    Local,
    /// Relations near the high-level keywords, and their entities.
    Global,
    /// Local and global together.
    Hybrid,
    /// Hybrid and naive together.
    #[default]
    Mix,
    /// Chunks that the question's names, words and meaning lead to, and those that they lead to.
    Multihop,
}

/// How entities and relations choose among their source chunks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChunkPick {
    /// Those nearest the question.
    #[default]
    Vector,
    /// Those cited most, with more for the earlier records.
    Weight,
}

/// How much a query returns. A vault's limits are the most that its queries may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Entities, and relations, that a vector search returns.
    pub top_k: u32,
    /// Chunks in the result.
    pub chunk_top_k: u32,
    /// Tokens of entities.
    pub max_entity_tokens: u32,
    /// Tokens of relations.
    pub max_relation_tokens: u32,
    /// Tokens of the whole prompt that the result will go into.
    pub max_total_tokens: u32,
    /// Chunks that a reranker chooses among, unless `chunk_top_k` is more.
    pub rerank_pool: u32,
}

/// One retrieval.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Which searches to use.
    pub mode: Mode,
    /// How much to return.
    pub limits: Limits,
    /// For a reranker's pool: the tokens that its chunks may take, in place of what is left.
    pub pool_tokens: Option<u32>,
    /// How to choose source chunks.
    pub chunk_pick: ChunkPick,
    /// The question's length, which the total budget pays for.
    pub question_tokens: u32,
    /// Whether there are low-level keywords.
    pub has_low_level: bool,
    /// Whether there are high-level keywords.
    pub has_high_level: bool,
}

/// The text is not the name of a mode.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a mode; use naive, local, global, hybrid, mix or multihop")]
pub struct UnknownMode(String);

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 6] =
        [Self::Naive, Self::Local, Self::Global, Self::Hybrid, Self::Mix, Self::Multihop];

    /// Those that LightRAG has too.
    pub const LIGHTRAG: [Self; 5] =
        [Self::Naive, Self::Local, Self::Global, Self::Hybrid, Self::Mix];

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::Local => "local",
            Self::Global => "global",
            Self::Hybrid => "hybrid",
            Self::Mix => "mix",
            Self::Multihop => "multihop",
        }
    }
}

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        let named = |mode: &Self| mode.name().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(named).ok_or_else(|| UnknownMode(text.to_owned()))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// LightRAG's defaults.
impl Default for Limits {
    fn default() -> Self {
        Self {
            top_k: 40,
            chunk_top_k: 20,
            max_entity_tokens: 6000,
            max_relation_tokens: 8000,
            max_total_tokens: 30_000,
            rerank_pool: 20,
        }
    }
}

impl Limits {
    /// The most that any vault allows.
    pub const HIGHEST: Self = Self {
        top_k: 1000,
        chunk_top_k: 1000,
        max_entity_tokens: 1_000_000,
        max_relation_tokens: 1_000_000,
        max_total_tokens: 1_000_000,
        rerank_pool: 1000,
    };

    /// Each limit with its name.
    pub fn named(&self) -> [(&'static str, u32); 6] {
        [
            ("top-k", self.top_k),
            ("chunk-top-k", self.chunk_top_k),
            ("max-entity-tokens", self.max_entity_tokens),
            ("max-relation-tokens", self.max_relation_tokens),
            ("max-total-tokens", self.max_total_tokens),
            ("rerank-pool", self.rerank_pool),
        ]
    }

    /// The most tokens that a query can take of one table.
    pub fn tokens(&self, table: Table) -> u32 {
        match table {
            Table::Entities => self.max_entity_tokens,
            Table::Relations => self.max_relation_tokens,
            Table::Chunks => self.max_total_tokens,
        }
    }

    /// The most chunks that a query fetches.
    pub fn most_chunks(&self) -> u32 {
        self.chunk_top_k.max(self.rerank_pool)
    }

    /// The most entities in a result: one search's hits, and both ends of another's.
    pub fn most_entities(&self) -> u32 {
        3 * self.top_k
    }

    /// The most relations in a result. A line's keys and punctuation alone take 12 tokens.
    pub fn most_relations(&self) -> u32 {
        self.max_relation_tokens / 12 + 1
    }
}

impl Request {
    /// Whether it uses the entity search. A mode that lacks its own keywords borrows the other's.
    pub(crate) fn uses_entities(&self) -> bool {
        self.has_low_level && self.uses(Mode::Global, self.has_high_level)
    }

    pub(crate) fn uses_relations(&self) -> bool {
        self.has_high_level && self.uses(Mode::Local, self.has_low_level)
    }

    pub(crate) fn uses_chunks(&self) -> bool {
        matches!(self.mode, Mode::Naive | Mode::Mix)
    }

    fn uses(&self, other_mode: Mode, other_has_keywords: bool) -> bool {
        let has_search = !matches!(self.mode, Mode::Naive | Mode::Multihop);
        has_search && !(self.mode == other_mode && other_has_keywords)
    }
}
