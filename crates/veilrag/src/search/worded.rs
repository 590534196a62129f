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
    /// Works on `queries` ahead of time. A query that is at fault is told so when it is made.
    pub(crate) fn new(
        queries: &[Query],
        embedder: &LazyEmbedder,
        options: &Options,
    ) -> Result<Self, Error> {
        let is_text = |query: &&Query| query.vectors.is_none() && query.check_text().is_ok();
        let queries: Vec<_> = queries.iter().filter(is_text).collect();
        let mut foreseen = Self::default();
        if queries.is_empty() {
            return Ok(foreseen);
        }
        std::thread::spawn(|| veilrag_graph::count_tokens(""));
        let Ok(embedder) = embedder.load() else { return Ok(foreseen) };
        for (done, query) in (1..).zip(&queries) {
            options.carry_on()?;
            match foreseen.word(query, &*embedder, options) {
                Ok(worded) => foreseen.0.insert(key(query), worded),
                Err(error @ Error::Model(_)) => return Err(error),
                Err(_) => None,
            };
            options.progress("embedding")(done, queries.len() as u64);
        }
        Ok(foreseen)
    }

    pub(super) fn word(
        &self,
        query: &Query,
        embedder: &dyn Embedder,
        options: &Options,
    ) -> Result<Worded, Error> {
        if let Some(worded) = self.0.get(&key(query)) {
            return Ok(worded.clone());
        }
        let question = query.text.trim();
        let keywords = match (query.given_keywords(), &options.llm) {
            (Some(given), _) => given,
            (None, None) => keywords(question),
            (None, Some(llm)) => {
                Keywords::from_reply(question, &llm.ask(&Keywords::prompt(question))?)?
            }
        };
        let (low, high) = (keywords.low_level.join(", "), keywords.high_level.join(", "));
        Ok((keywords, embed(embedder, &[question, &low, &high])?))
    }
}

fn key(query: &Query) -> (String, Option<Keywords>) {
    (query.text.clone(), query.keywords.clone())
}
