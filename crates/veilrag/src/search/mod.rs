//! Queries.

mod exact;
mod filter;
mod ready;
mod rerank;
mod rounds;
mod scan;
mod scope;
mod shared;
pub(crate) mod source;
mod visible;
mod walks;
mod worded;

use std::time::Duration;

pub use filter::Filter;
use rayon::prelude::*;
pub use rerank::{RerankModel, Unranked};
use rounds::Probes;
pub(crate) use rounds::Rounds;
pub(crate) use scope::Scopes;
pub use shared::SharedVault;
pub(crate) use source::SHOWN_MENTIONS;
use veilrag_graph::{ChunkPick, Limits, Mode, Retrieved, count_tokens};
use veilrag_ingest::{BatchQuery, Keywords};
pub(crate) use visible::Visible;
pub(crate) use worded::Foreseen;

use crate::catalog::ByTable;
use crate::embedder::checked;
use crate::{Error, Vault};

/// LightRAG's limit on a question, which also bounds its keywords here.
const MAX_QUESTION_CHARS: usize = 65_536;

/// A question, and how to answer it.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The question.
    pub text: String,
    /// Which searches to use.
    pub mode: Mode,
    /// How much to return: no more than the vault's limits, which are the default.
    pub limits: Option<Limits>,
    /// How entities and relations choose among their source chunks.
    pub chunk_pick: ChunkPick,
    /// By default they are taken from the question, by rule or by the options' LLM.
    pub keywords: Option<Keywords>,
    /// The vectors of the question, the low-level keywords and the high-level keywords, if the
    /// caller has embedded them.
    pub vectors: Option<[Vec<f32>; 3]>,
    /// Which documents it may draw on: by default all.
    pub filter: Filter,
    /// Whether a cross-encoder chooses its chunks, from a pool of the limit's size.
    pub rerank: bool,
}

/// What a query found.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The entities, relations and passages.
    pub found: Retrieved,
    /// The keywords that it searched for.
    pub keywords: Keywords,
    /// Where the time went.
    pub timings: Timings,
}

/// The stages of a query, up to its answer. Eviction and commit follow in the background.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timings {
    /// Checking the query, finding its keywords and embedding them.
    pub embed: Duration,
    /// Scanning the three indexes, or descending their upper layers.
    pub scan: Duration,
    /// The rounds that fetch exact vectors, after any wait for the last eviction.
    pub search: Duration,
    /// Propagating, expanding, ranking and truncating, with any rounds that those need.
    pub select: Duration,
    /// The rest of the fixed gap before the last round, and fetching the text.
    pub text: Duration,
    /// Decoding the text.
    pub assemble: Duration,
    /// Reranking, if it was asked for.
    pub rerank: Duration,
}

impl Query {
    /// A mix query with the vault's own limits.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn given_keywords(&self) -> Option<Keywords> {
        self.keywords.clone().filter(|given| *given != Keywords::default())
    }

    /// Whether it has a question, and neither that nor its keywords are too long.
    pub fn check_text(&self) -> Result<(), Error> {
        let words =
            self.keywords.iter().flat_map(|all| all.low_level.iter().chain(&all.high_level));
        let length = |text: &String| text.chars().take(MAX_QUESTION_CHARS + 1).count();
        if length(&self.text).max(words.map(length).sum()) > MAX_QUESTION_CHARS {
            let mend = format!(
                "the question or its keywords pass {MAX_QUESTION_CHARS} characters; shorten them"
            );
            return Err(Error::BadRequest(mend));
        }
        if self.text.trim().is_empty() {
            return Err(Error::BadRequest("the question is empty; ask something".to_owned()));
        }
        Ok(())
    }
}

impl From<BatchQuery> for Query {
    fn from(BatchQuery { query, keywords, vectors, .. }: BatchQuery) -> Self {
        Self { keywords, vectors, ..Self::new(query) }
    }
}

impl Answer {
    /// The context for an LLM.
    pub fn context(&self) -> String {
        self.found.context()
    }

    /// The body of LightRAG's `/query/data`.
    pub fn data(&self) -> serde_json::Value {
        self.found.data(&self.keywords.low_level, &self.keywords.high_level)
    }
}

impl Vault {
    /// Answers `query` in round trips that look like those of any other. To ask from several
    /// threads, see [`SharedVault`].
    pub fn query(&mut self, query: &Query) -> Result<Answer, Error> {
        self.retrieve(query)?.finish()
    }

    /// As [`Vault::query`], but leaves any reranking for later. The store cannot time that work
    /// if it follows the vault's close.
    pub fn retrieve(&mut self, query: &Query) -> Result<Unranked, Error> {
        self.retrieve_from(query, None)
    }

    /// Answers `queries` in as few transactions as the shape allows. Up to sixteen share their
    /// rounds, their eviction and their commit.
    pub fn query_all(&mut self, queries: &[Query]) -> Result<Vec<Answer>, Error> {
        let mut answers = Vec::with_capacity(queries.len());
        for queries in queries.chunks(self.blocks.widest()) {
            let ready = queries.par_iter().map(|query| self.prepare(query, None));
            answers.extend(self.answer_together(ready.collect::<Result<_, _>>()?)?);
        }
        answers.into_iter().map(Unranked::finish).collect()
    }

    /// How many documents pass `filter`. The store sees nothing of this.
    pub fn count_documents(&self, filter: &Filter) -> usize {
        filter.passed(&self.catalog).into_iter().filter(|&passed| passed).count()
    }

    /// Says whether [`Vault::query`] would take `query`, without touching the store.
    pub fn check_query(&self, query: &Query) -> Result<(), Error> {
        self.check_request(query)?;
        // Loading the vocabulary here keeps it out of the first answer's time.
        count_tokens("");
        self.catalog.scope(&query.filter);
        match &query.vectors {
            Some(_) => self.probes(query).map(drop),
            None => self.embedder.matching(&self.catalog.embedding).map(drop),
        }
    }

    /// The checks that [`Vault::probes`] does not make.
    fn check_request(&self, query: &Query) -> Result<(), Error> {
        self.check_usable()?;
        let limits = self.catalog.settings.limits;
        let asked = query.limits.unwrap_or(limits);
        for ((name, asked), (_, limit)) in asked.named().into_iter().zip(limits.named()) {
            if !(1..=limit).contains(&asked) {
                return Err(Error::PastLimit { name, asked, limit });
            }
        }
        let is_filtered = ![Filter::default(), Filter::nothing()].contains(&query.filter);
        if self.is_snapshot() && (is_filtered || query.mode == Mode::Multihop) {
            let fault = "a snapshot's reader holds no sources to filter by or to hop along; ask the \
                         vault itself";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        query.filter.check()?;
        query.check_text()
    }

    fn probes(&self, query: &Query) -> Result<(Keywords, Probes), Error> {
        let question = query.text.trim();
        let given = query.given_keywords();
        let (keywords, vectors) = if let Some([asked, low, high]) = &query.vectors {
            // A level with no keywords has no meaningful vector, so the question stands in.
            let level = |words: &[String], vector| if words.is_empty() { asked } else { vector };
            let stated = given.clone().unwrap_or_default();
            let vectors = [asked, level(&stated.low_level, low), level(&stated.high_level, high)];
            let vectors = vectors.map(|vector| checked(vector, self.catalog.embedding.dimension()));
            let whole =
                || Keywords { low_level: vec![question.to_owned()], high_level: Vec::new() };
            (given.unwrap_or_else(whole), vectors.into_iter().collect::<Result<_, _>>()?)
        } else {
            self.foreseen.word(
                query,
                &*self.embedder.matching(&self.catalog.embedding)?,
                &self.options,
            )?
        };
        let [question, low_level, high_level] = vectors.try_into().expect("there are three");
        let vectors = ByTable([low_level, high_level, question]);
        Ok((keywords, Probes { vectors, session_key: self.session_key.clone() }))
    }
}
