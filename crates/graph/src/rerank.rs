//! Chooses from a pool of chunks by a reranker's scores.

use crate::multihop::documents_first;
use crate::tokens::fit;
use crate::{ChunkText, Counter, FoundChunk, Mode, Retrieved, Step};

/// How many log-odds an e-fold of a chunk's weight in the graph is worth.
const GRAPH_ODDS: f32 = 4.0;
/// The share of a chunk's own score in its rank, if the chunk that led to it has a better one.
const OWN_SHARE: f32 = 0.3;

impl Retrieved {
    /// Orders its chunks by `scores`, which has one for each, and keeps the best `count` that fit.
    pub fn rerank(&mut self, scores: &[f32], count: u32) {
        let ranks = Vec::from_iter((0..scores.len()).map(|at| self.rank(at, scores)));
        let scored = self.chunks.drain(..).zip(scores);
        let scored = scored.map(|(chunk, &score)| FoundChunk { score: Some(score), ..chunk });
        let mut ranked = Vec::from_iter(ranks.into_iter().zip(scored));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.chunks = ranked.into_iter().map(|(_, chunk)| chunk).collect();
        if self.mode == Mode::Multihop {
            documents_first(&mut self.chunks, |chunk| chunk.document.clone());
        }
        self.chunks.truncate(count as usize);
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
