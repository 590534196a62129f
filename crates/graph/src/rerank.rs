//! Chooses from a pool of chunks by a reranker's scores.

use crate::multihop::{documents_first, exact_places};
use crate::tokens::fit;
use crate::{ChunkText, Counter, FoundChunk, Mode, Retrieved, Step};

/// How many log-odds an e-fold of a chunk's weight in the graph is worth.
const GRAPH_ODDS: f32 = 3.0;
/// The share of a chunk's own score in its rank, if the chunk that led to it has a better one.
const OWN_SHARE: f32 = 0.1;

impl Retrieved {
    /// Orders its chunks by `scores`, which has one for each, and keeps the best `count` that fit.
    pub fn rerank(&mut self, scores: &[f32], count: u32) {
        let count = count as usize;
        let ranks = Vec::from_iter((0..scores.len()).map(|at| self.rank(at, scores)));
        let mut order = Vec::from_iter(0..scores.len());
        order.sort_by(|&a, &b| ranks[b].total_cmp(&ranks[a]));
        let choose = |order: &mut Vec<usize>| {
            if self.mode == Mode::Multihop {
                let document = |at: usize| &self.chunks[at].document;
                documents_first(order, count, document, |at| ranks[at] / GRAPH_ODDS);
            }
            order.truncate(count);
        };
        let mut chosen = order.clone();
        choose(&mut chosen);
        // The model may make as little of an exact term as an embedder does.
        let terms = |at: usize| self.chunks[at].exact_terms;
        let mut held = chosen.iter().fold(0, |held, &at| held | terms(at));
        order.retain(|&at| {
            let is_needed = terms(at) & !held != 0;
            held |= terms(at);
            is_needed
        });
        order.truncate(exact_places(count));
        chosen.truncate(count - order.len());
        chosen.extend(order);
        choose(&mut chosen);
        let scored = |at: usize| FoundChunk { score: Some(scores[at]), ..self.chunks[at].clone() };
        self.chunks = chosen.into_iter().map(scored).collect();
        self.fit_chunks();
        if self.mode == Mode::Multihop {
            let steps = || self.chunks.iter().flat_map(|chunk| &chunk.trail);
            let is_on_trail = |name| steps().any(|step| *step == Step::Entity(String::clone(name)));
            self.entities =
                self.entities.iter().filter(|it| is_on_trail(&it.name)).cloned().collect();
        }
        self.number_references();
    }

    /// A later hop answers a question that was not asked in so many words, so a reranker alone
    /// would drop it. It stands partly on the chunk that led to it, and on its weight.
    fn rank(&self, at: usize, scores: &[f32]) -> f32 {
        let FoundChunk { trail, score: weight, .. } = &self.chunks[at];
        let is_on_trail = |chunk: &FoundChunk| trail.contains(&Step::Chunk(chunk.id.clone()));
        let on_trail = self.chunks.iter().zip(scores).filter(|(chunk, _)| is_on_trail(chunk));
        let best = on_trail.map(|(_, &score)| score).fold(scores[at], f32::max);
        best + OWN_SHARE * (scores[at] - best) + weight.map_or(0.0, |it| GRAPH_ODDS * it.ln())
    }

    fn fit_chunks(&mut self) {
        let (budget, counter) = (self.counts.chunk_tokens, &mut Counter::default());
        let costs = self.chunks.iter().map(|it| ChunkText::from(it).cost(&it.path, counter));
        let (count, _) = fit(costs, budget);
        self.chunks.truncate(count);
        if let [only] = &mut self.chunks[..] {
            let mut text = ChunkText::from(&*only);
            let fits = text.cut_to(&only.path, budget);
            only.content = text.content;
            self.chunks.truncate(fits.into());
        }
    }
}

impl From<&FoundChunk> for ChunkText {
    fn from(chunk: &FoundChunk) -> Self {
        Self { headings: chunk.headings.clone(), content: chunk.content.clone() }
    }
}
