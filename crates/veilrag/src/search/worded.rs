//! A question's keywords and vectors, which take a time that grows with its length.

use std::collections::HashMap;

use veilrag_ingest::{Keywords, keywords};
use veilrag_models::Embedder;

use super::Query;
use crate::embedder::{LazyEmbedder, embed};
use crate::{Error, Options};

/// A query's keywords, and the vectors of its question and of both levels.
pub(super) type Worded = (Keywords, Vec<Vec<f32>>);

/// Queries that were embedded before the store saw anything, so that it cannot time that work.
#[derive(Default)]
pub(crate) struct Foreseen(HashMap<(String, Option<Keywords>), Worded>);

impl Foreseen {
    /// Embeds the upcoming queries of `options`. Any failure shows again when the query is made.
    pub(crate) fn new(embedder: &LazyEmbedder, options: &Options) -> Result<Self, Error> {
        let is_text = |query: &&Query| query.vectors.is_none() && query.check_text().is_ok();
        let queries: Vec<_> = options.upcoming.iter().filter(is_text).collect();
        let mut foreseen = Self::default();
        if queries.is_empty() {
            return Ok(foreseen);
        }
        std::thread::spawn(|| veilrag_graph::count_tokens(""));
        let Ok(embedder) = embedder.load() else { return Ok(foreseen) };
        for (done, query) in (1..).zip(&queries) {
            options.carry_on()?;
            if !foreseen.0.contains_key(&key(query)) {
                foreseen.0.extend(word(query, &*embedder).map(|worded| (key(query), worded)));
            }
            options.progress("embedding")(done, queries.len() as u64);
        }
        Ok(foreseen)
    }

    pub(super) fn word(&self, query: &Query, embedder: &dyn Embedder) -> Result<Worded, Error> {
        self.0.get(&key(query)).cloned().map_or_else(|| word(query, embedder), Ok)
    }
}

fn key(query: &Query) -> (String, Option<Keywords>) {
    (query.text.clone(), query.keywords.clone())
}

fn word(query: &Query, embedder: &dyn Embedder) -> Result<Worded, Error> {
    let question = query.text.trim();
    let keywords = query.given_keywords().unwrap_or_else(|| keywords(question));
    let (low, high) = (keywords.low_level.join(", "), keywords.high_level.join(", "));
    Ok((keywords, embed(embedder, &[question, &low, &high])?))
}
