//! How well each mode finds the passages that answer some questions, and what privacy costs.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use veilrag_graph::Table;
use veilrag_models::Reranker;

use crate::{Error, FoundChunk, GoldQuery, Mode, Query, Unranked, Vault};

/// One way of asking, over all the questions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    /// The mode.
    pub mode: Mode,
    /// Whether it was reranked.
    pub reranked: bool,
    /// By the vault's own search.
    pub private: Scores,
    /// By a search of every exact vector, with no codes, nudge or walk.
    pub exact: Scores,
    /// The mean Jaccard overlap of the chunks that those two return.
    pub overlap: f64,
}

/// Means over the questions, of the chunks that each returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    /// The share of a question's gold that is there.
    pub recall: f64,
    /// Normalised discounted cumulative gain, with a gain of one at each gold's first chunk.
    pub ndcg: f64,
    /// Whether all of it is there.
    pub all_gold: f64,
}

/// The modes return many of the same passages for a question, and each is scored once.
struct Remembering(Arc<dyn Reranker>, Mutex<FxHashMap<String, f32>>);

impl Vault {
    /// Asks each of `questions` as `like` is asked, in each of `modes`. If `like` is reranked, each
    /// mode has a row without that too. It holds all the vault's vectors in memory, and all that it finds.
    pub fn evaluate(
        &mut self,
        questions: &[GoldQuery],
        like: &Query,
        modes: &[Mode],
    ) -> Result<Vec<Row>, Error> {
        self.check_writable()?;
        self.check_gold(questions)?;
        let asked = |it: &GoldQuery| Query { text: it.question.clone(), ..like.clone() };
        questions.iter().try_for_each(|it| self.check_query(&asked(it)))?;
        let reranker = like.rerank.then(|| self.options.reranker.load()).transpose()?;
        let ways = modes.iter().flat_map(|&mode| [(mode, false), (mode, true)]);
        let (private, exact) = Default::default();
        let ways = ways.filter(|&(_, reranked)| like.rerank || !reranked);
        let mut rows = Vec::from_iter(ways.map(|(mode, reranked)| Row {
            mode,
            reranked,
            private,
            exact,
            overlap: 0.0,
        }));
        let (vectors, share) = (self.exact_vectors()?, 1.0 / questions.len() as f64);
        let count = like.limits.unwrap_or(self.settings().limits).chunk_top_k as usize;

        // The store could time any reranking between queries, so that waits for the last of them.
        let mut fetched = Vec::new();
        for (done, question) in (1..).zip(questions) {
            for row in &rows {
                let query = Query { mode: row.mode, rerank: row.reranked, ..asked(question) };
                let [private, exact] = [None, Some(&vectors)]
                    .map(|vectors| self.retrieve_from(&query, vectors).map(Unranked::chunks_only));
                fetched.push([private?, exact?]);
            }
            self.options.advance("asking", done, questions.len() as u64)?;
        }
        let mut fetched = fetched.into_iter();
        for (done, question) in (1..).zip(questions) {
            let reranker = reranker.clone().map(|it| Remembering(it, Mutex::default()));
            for (row, pair) in rows.iter_mut().zip(&mut fetched) {
                let [private, exact] = pair.map(|fetched| match &reranker {
                    Some(reranker) => fetched.finish_with(reranker),
                    None => fetched.finish(),
                });
                let (private, exact) = (private?.found.chunks, exact?.found.chunks);
                row.private.add(Scores::of(&private, &question.gold, count), share);
                row.exact.add(Scores::of(&exact, &question.gold, count), share);
                row.overlap += share * overlap(&private, &exact);
            }
            self.options.advance("scoring", done, questions.len() as u64)?;
        }
        Ok(rows)
    }

    /// Gold that the vault lacks would count against every mode alike, and hide a slip.
    fn check_gold(&self, questions: &[GoldQuery]) -> Result<(), Error> {
        let names = self.catalog.rows(Table::Chunks).map(|(row, _)| self.catalog.chunk_name(row));
        let known = FxHashSet::from_iter(names.flat_map(|it| [it.id, it.document, it.path]));
        let mut gold = questions.iter().flat_map(|it| it.gold.iter().map(move |gold| (it, gold)));
        match gold.find(|(_, gold)| !known.contains(gold.as_str())) {
            Some((GoldQuery { question, .. }, gold)) => Err(Error::BadRequest(format!(
                "the gold {gold:?} of {question:?} is no document, chunk or file of the vault; \
                 `documents` lists the ids"
            ))),
            None => Ok(()),
        }
    }
}

impl Scores {
    fn of(chunks: &[FoundChunk], gold: &[String], count: usize) -> Self {
        let place = |gold: &String| {
            chunks.iter().position(|it| [&it.id, &it.document, &it.path].contains(&gold))
        };
        let mut places = Vec::from_iter(gold.iter().filter_map(place));
        let recall = places.len() as f64 / gold.len() as f64;
        let all_gold = f64::from(places.len() == gold.len());
        places.sort_unstable();
        places.dedup();
        let gain = |place: usize| 1.0 / (place as f64 + 2.0).log2();
        let best: f64 = (0..gold.len().min(count)).map(gain).sum();
        Self {
            recall,
            all_gold,
            ndcg: places.into_iter().map(gain).fold(0.0, |sum, it| sum + it) / best,
        }
    }

    fn add(&mut self, other: Self, share: f64) {
        self.recall += share * other.recall;
        self.ndcg += share * other.ndcg;
        self.all_gold += share * other.all_gold;
    }
}

fn overlap(one: &[FoundChunk], other: &[FoundChunk]) -> f64 {
    let both = one.iter().filter(|chunk| other.iter().any(|it| it.id == chunk.id)).count();
    let either = one.len() + other.len() - both;
    if either == 0 { 1.0 } else { both as f64 / either as f64 }
}

impl Reranker for Remembering {
    fn score(&self, question: &str, passages: &[&str]) -> Result<Vec<f32>, veilrag_models::Error> {
        let mut known = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        let new = Vec::from_iter(passages.iter().copied().filter(|&it| !known.contains_key(it)));
        let scores = self.0.score(question, &new)?;
        known.extend(new.into_iter().map(str::to_owned).zip(scores));
        Ok(passages.iter().filter_map(|&it| known.get(it).copied()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gold_counts_once_at_its_first_chunk() {
        let chunks =
            ["x", "a", "a"].map(|id| FoundChunk { document: id.into(), ..FoundChunk::default() });
        let scores = Scores::of(&chunks, &["a".into(), "b".into()], 3);
        assert_eq!((scores.recall, scores.all_gold), (0.5, 0.0));
        assert!((scores.ndcg - 0.386_853).abs() < 1e-6);
    }
}
