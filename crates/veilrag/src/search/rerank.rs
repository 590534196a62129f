//! Reranking, which follows the last round and needs nothing of the vault.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};
use veilrag_graph::ChunkText;
use veilrag_models::{LocalReranker, ModelSource, Precision, Reranker};

use super::Answer;
use crate::Error;

/// Evictions use the process's pool, and the store can time them. So a reranker has threads of its
/// own, which give way to any others.
static THREADS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let give_way = |_| {
        // Only Linux gives each thread a priority.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, 19);
    };
    ThreadPoolBuilder::new().start_handler(give_way).build().expect("a few threads can start")
});

/// What reranks: by default ms-marco-MiniLM-L6-v2, downloaded once. It is loaded when it is first
/// needed, and its clones share it.
#[derive(Clone, Default)]
pub struct RerankModel {
    source: ModelSource,
    loaded: Arc<Mutex<Option<Arc<dyn Reranker>>>>,
}

/// What a query fetched. The vault may go on to other work, or close, before it is finished.
pub struct Unranked {
    pub(super) answer: Answer,
    pub(super) reranking: Option<Reranking>,
}

pub(super) struct Reranking {
    pub(super) model: RerankModel,
    pub(super) question: String,
    pub(super) count: u32,
}

impl RerankModel {
    /// A BERT cross-encoder in this folder.
    pub fn folder(folder: PathBuf) -> Self {
        Self { source: ModelSource::Folder(folder), ..Self::default() }
    }

    /// The caller's own.
    pub fn custom(reranker: Arc<dyn Reranker>) -> Self {
        Self { loaded: Arc::new(Mutex::new(Some(reranker))), ..Self::default() }
    }

    /// Loads it now, so that a fault shows before the first query.
    pub fn load(&self) -> Result<Arc<dyn Reranker>, Error> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(reranker) = &*loaded {
            return Ok(reranker.clone());
        }
        let local = THREADS.install(|| LocalReranker::load(&self.source, Precision::Int8))?;
        Ok(loaded.insert(Arc::new(local)).clone())
    }
}

impl Unranked {
    /// The answer: reranked, if the query asked for that.
    pub fn finish(self) -> Result<Answer, Error> {
        let Some(reranking) = &self.reranking else { return Ok(self.answer) };
        let reranker = reranking.model.load()?;
        self.finish_with(&*reranker)
    }

    pub(crate) fn chunks_only(mut self) -> Self {
        (self.answer.found.entities, self.answer.found.relations) = Default::default();
        self
    }

    pub(crate) fn finish_with(self, reranker: &dyn Reranker) -> Result<Answer, Error> {
        let (Self { mut answer, reranking }, started) = (self, Instant::now());
        let Some(Reranking { question, count, .. }) = reranking else { return Ok(answer) };
        let texts = answer.found.chunks.iter().map(|chunk| ChunkText::from(chunk).embedded());
        let texts = Vec::from_iter(texts);
        let texts = Vec::from_iter(texts.iter().map(String::as_str));
        let scores = THREADS.install(|| reranker.score(&question, &texts))?;
        if scores.len() != texts.len() || !scores.iter().all(|score| score.is_finite()) {
            let fault = "the reranker must give one finite score for each passage";
            return Err(veilrag_models::Error::Reply(fault).into());
        }
        answer.found.rerank(&scores, count);
        answer.timings.rerank = started.elapsed();
        Ok(answer)
    }
}
