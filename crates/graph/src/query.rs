//! What a query asks of retrieval.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Which of LightRAG's searches a query uses.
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
}

/// One retrieval.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Which searches to use.
    pub mode: Mode,
    /// How much to return.
    pub limits: Limits,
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
#[error("{0:?} is not a mode; use naive, local, global, hybrid or mix")]
pub struct UnknownMode(String);

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 5] = [Self::Naive, Self::Local, Self::Global, Self::Hybrid, Self::Mix];

    /// LightRAG's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::Local => "local",
            Self::Global => "global",
            Self::Hybrid => "hybrid",
            Self::Mix => "mix",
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
    };

    /// Each limit with its name.
    pub fn named(&self) -> [(&'static str, u32); 5] {
        [
            ("top-k", self.top_k),
            ("chunk-top-k", self.chunk_top_k),
            ("max-entity-tokens", self.max_entity_tokens),
            ("max-relation-tokens", self.max_relation_tokens),
            ("max-total-tokens", self.max_total_tokens),
        ]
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
        self.mode != Mode::Naive && !(self.mode == other_mode && other_has_keywords)
    }
}
