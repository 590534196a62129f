//! A cross-encoder, which reads a question and a passage together.

use rayon::prelude::*;

use crate::bert::{Config, Encoder, Task, classifier, pooler};
use crate::files::ModelFiles;
use crate::hub::{PinnedFile, PinnedModel};
use crate::product::Product;
use crate::tokenizer::Tokenizer;
use crate::{Error, ModelSource, Precision};

const MS_MARCO: PinnedModel = PinnedModel {
    repository: "cross-encoder/ms-marco-MiniLM-L6-v2",
    revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    files: [
        PinnedFile {
            bytes: 794,
            sha256: "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc",
        },
        PinnedFile {
            bytes: 90_870_598,
            sha256: "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
        },
        PinnedFile {
            bytes: 711_396,
            sha256: "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
        },
    ],
};

const SEQUENCE_LIMIT: usize = 512;
/// A long passage is read in parts, up to this many tokens in all.
const PASSAGE_TOKENS: usize = 2048;

/// Judges how well passages answer a question.
pub trait Reranker: Send + Sync {
    /// One score for each passage, in order: the log-odds that it answers `question`.
    fn score(&self, question: &str, passages: &[&str]) -> Result<Vec<f32>, Error>;
}

/// A cross-encoder on this machine's processor: by default ms-marco-MiniLM-L6-v2, which knows English.
pub struct LocalReranker {
    tokenizer: Tokenizer,
    encoder: Encoder,
    pooler: Box<dyn Product>,
    classifier: Box<dyn Product>,
    /// The special tokens that open a sequence, and that close each of its two texts.
    frame: [u32; 2],
    /// How many tokens the two texts may have together.
    room: usize,
    files: ModelFiles,
}

impl LocalReranker {
    /// Loads a model, downloading it first if it is the default and is not in the cache.
    pub fn load(source: &ModelSource, precision: Precision) -> Result<Self, Error> {
        let parse = |files: &ModelFiles| {
            let config = Config::parse(&files.config, Task::Pairs)?;
            let tokenizer = Tokenizer::load(&files.tokenizer, PASSAGE_TOKENS, config.vocabulary)?;
            Ok((Encoder::load(&config, &files.weights, precision)?, tokenizer, config))
        };
        let (files, (encoder, tokenizer, config)) = MS_MARCO.load(source, parse)?;
        let is_scorer = config.labels.len() == 1 && config.segments > Some(1);
        let frame = tokenizer.sequence("")?.try_into().ok();
        let frame = frame.filter(|_| is_scorer && config.positions >= SEQUENCE_LIMIT / 8);
        Ok(Self {
            frame: frame
                .ok_or(Error::unsupported(&files.config.path, "more than one score a pair"))?,
            room: config.positions.min(SEQUENCE_LIMIT) - 3,
            pooler: pooler(&config, &files.weights)?,
            classifier: classifier(&config, &files.weights)?,
            tokenizer,
            encoder,
            files,
        })
    }

    /// Identifies the model's files, as [`LocalTagger::fingerprint`](crate::LocalTagger::fingerprint) does.
    pub fn fingerprint(&self) -> String {
        self.files.fingerprint()
    }

    fn words(&self, text: &str) -> Result<Vec<u32>, Error> {
        self.tokenizer.sequence(text).map(|ids| ids[1..ids.len() - 1].to_vec())
    }

    fn score_pair(&self, question: &[u32], part: &[u32]) -> f32 {
        let (open, close) = self.frame.split_at(1);
        let ids = [open, question, close, part, close].concat();
        let states = self.encoder.encode_pair(&self.files.weights, &ids, question.len() + 2);
        let (mut pooled, mut score) = (vec![0.0; self.encoder.width()], [0.0]);
        self.pooler.apply(&states[..pooled.len()], &mut pooled);
        pooled.iter_mut().for_each(|value| *value = value.tanh());
        self.classifier.apply(&pooled, &mut score);
        score[0]
    }
}

impl Reranker for LocalReranker {
    fn score(&self, question: &str, passages: &[&str]) -> Result<Vec<f32>, Error> {
        let mut question = self.words(question)?;
        question.truncate(self.room / 4);
        // A passage is as good as its best part.
        let score = |passage: &&str| {
            let words = self.words(passage)?;
            let count = words.len().div_ceil(self.room - question.len()).max(1);
            let part = |at: usize| &words[at * words.len() / count..(at + 1) * words.len() / count];
            let scores = (0..count).map(|at| self.score_pair(&question, part(at)));
            Ok(scores.fold(f32::MIN, f32::max))
        };
        passages.par_iter().with_max_len(1).map(score).collect()
    }
}
