//! A question as LightRAG's clients put it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use veilrag::{Filter, Keywords, Limits, Mode, Query, Retrieved};

use crate::Problem;

const MAX_KEYWORDS: usize = 64;

/// The body of the query routes. Other fields are ignored.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[allow(missing_docs, reason = "they are LightRAG's")]
pub struct QueryRequest {
    #[schema(required = true, max_length = 65_536)]
    pub query: String,
    /// naive, local, global, hybrid, mix, multihop or bypass.
    #[schema(pattern = "^(naive|local|global|hybrid|mix|multihop|bypass)$")]
    pub mode: Option<String>,
    pub top_k: Option<u32>,
    pub chunk_top_k: Option<u32>,
    pub max_entity_tokens: Option<u32>,
    pub max_relation_tokens: Option<u32>,
    pub max_total_tokens: Option<u32>,
    pub hl_keywords: Option<Vec<String>>,
    pub ll_keywords: Option<Vec<String>>,
    pub conversation_history: Option<Vec<Turn>>,
    pub user_prompt: Option<String>,
    pub response_type: Option<String>,
    pub only_need_context: Option<bool>,
    pub only_need_prompt: Option<bool>,
    pub include_references: Option<bool>,
    pub include_chunk_content: Option<bool>,
    pub include_progress: Option<bool>,
    pub stream: Option<bool>,
    /// On a server that reranks, false turns that off.
    pub enable_rerank: Option<bool>,
    /// Any of `documents`, `paths` and `labels`, as lists, and `since` and `until`, as dates.
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    /// The client's own embeddings. With them `query` may be left out, so that no text is sent.
    pub vectors: Option<Vectors>,
}

/// A request as the vault takes it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Search {
    pub(super) request: QueryRequest,
    pub(super) rerank: bool,
    /// Whether the sources of entities and relations are wanted.
    pub(super) has_sources: bool,
}

/// What the vault gives for it.
#[derive(Default, Serialize, Deserialize)]
pub struct Found {
    pub(super) found: Retrieved,
    /// Low-level, then high-level.
    pub(super) keywords: [Vec<String>; 2],
    pub(super) lowered_limits: BTreeMap<String, u32>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Turn {
    pub(super) role: String,
    #[serde(default)]
    pub(super) content: String,
}

/// Of the question, and of each level of its keywords. A missing level takes the question's.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Vectors {
    query: Vec<f32>,
    ll_keywords: Option<Vec<f32>>,
    hl_keywords: Option<Vec<f32>>,
}

/// The reply of `/query`.
#[derive(Clone, Default, Serialize, ToSchema)]
pub(super) struct Retrieval {
    /// The answer, or the context.
    pub(super) response: String,
    pub(super) references: Option<Vec<Reference>>,
    /// The limits that were asked for above the vault's own, and what they were lowered to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) lowered_limits: BTreeMap<String, u32>,
    pub(super) llm_generated: bool,
    /// In seconds.
    pub(super) response_time: f64,
}

#[derive(Clone, Serialize, ToSchema)]
pub(super) struct Reference {
    reference_id: String,
    file_path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Vec<String>>,
}

impl From<QueryRequest> for Search {
    fn from(request: QueryRequest) -> Self {
        Self { request, rerank: false, has_sources: false }
    }
}

impl Search {
    pub(super) fn to_query(&self, most: Limits) -> Result<(Query, BTreeMap<String, u32>), Problem> {
        let (query, lowered) = self.request.to_query(most)?;
        Ok((Query { rerank: self.rerank, ..query }, lowered))
    }
}

impl QueryRequest {
    pub(super) fn is_bypass(&self) -> bool {
        self.mode.as_deref().is_some_and(|mode| mode.eq_ignore_ascii_case("bypass"))
    }

    /// Clients send LightRAG's limits as a matter of course, so one above the vault's is lowered,
    /// and returned, where the command line would refuse it.
    fn to_query(&self, most: Limits) -> Result<(Query, BTreeMap<String, u32>), Problem> {
        let mut lowered = BTreeMap::new();
        let mut limit = |name: &str, asked: Option<u32>, most: u32, highest: u32| {
            let asked = asked.unwrap_or(most);
            lowered.extend((asked > most).then(|| (name.to_owned(), most)));
            let is_valid = (1..=highest).contains(&asked);
            let fault = || Problem::invalid(format!("{name} must be from 1 to {highest}"));
            is_valid.then_some(asked.min(most)).ok_or_else(fault)
        };
        let Limits { top_k: count, max_total_tokens: tokens, .. } = Limits::HIGHEST;
        let limits = Limits {
            top_k: limit("top_k", self.top_k, most.top_k, count)?,
            chunk_top_k: limit("chunk_top_k", self.chunk_top_k, most.chunk_top_k, count)?,
            max_entity_tokens: limit(
                "max_entity_tokens",
                self.max_entity_tokens,
                most.max_entity_tokens,
                tokens,
            )?,
            max_relation_tokens: limit(
                "max_relation_tokens",
                self.max_relation_tokens,
                most.max_relation_tokens,
                tokens,
            )?,
            max_total_tokens: limit(
                "max_total_tokens",
                self.max_total_tokens,
                most.max_total_tokens,
                tokens,
            )?,
            ..most
        };
        let mode = self.mode.as_deref().map_or(Ok(Mode::default()), str::parse);
        let mode = mode.map_err(|cause| Problem::invalid(cause.to_string()))?;
        let [mut low_level, mut high_level] =
            [&self.ll_keywords, &self.hl_keywords].map(|words| words.clone().unwrap_or_default());
        if low_level.len().max(high_level.len()) > MAX_KEYWORDS {
            return Err(Problem::invalid(format!("give up to {MAX_KEYWORDS} keywords of a level")));
        }
        let mut text = self.query.clone();
        let vectors = self.vectors.clone().map(|Vectors { query, ll_keywords, hl_keywords }| {
            // A search is made only for a level that has words, so these stand for the vectors.
            for words in [&mut low_level, &mut high_level].into_iter().filter(|it| it.is_empty()) {
                words.push("?".to_owned());
            }
            text.extend(text.trim().is_empty().then_some('?'));
            let [low, high] =
                [ll_keywords, hl_keywords].map(|it| it.unwrap_or_else(|| query.clone()));
            [query, low, high]
        });
        let keywords = Some(Keywords { low_level, high_level });
        let filter = self.filter.clone().unwrap_or_default();
        let query =
            Query { mode, limits: Some(limits), keywords, vectors, filter, ..Query::new(text) };
        query.check_text().map_err(|cause| Problem::invalid(cause.to_string()))?;
        Ok((query, lowered))
    }

    pub(super) fn references(&self, found: &Retrieved) -> Option<Vec<Reference>> {
        let reference = |(number, path): (usize, &String)| {
            let own = found.chunks.iter().filter(|chunk| chunk.reference == Some(number));
            let texts = || own.map(|chunk| chunk.content.clone()).collect();
            let content = self.include_chunk_content.unwrap_or(false).then(texts);
            Reference { reference_id: number.to_string(), file_path: path.clone(), content }
        };
        let all = || (1..).zip(&found.references).map(reference).collect();
        self.include_references.unwrap_or(true).then(all)
    }
}
