//! How this process uses a vault. None of it is stored.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use veilrag_models::{Embedder, Endpoint, Llm, Tagger};
use veilrag_store::{ConnectOptions, Store};
use zeroize::Zeroizing;

use crate::{Error, Query, RerankModel};

/// How this process uses a vault.
#[derive(Clone, Default)]
pub struct Options {
    /// Where the embedder comes from.
    pub model: Model,
    /// The key for an embedder on a server.
    pub model_key: Option<Zeroizing<String>>,
    /// What finds names, for the graph and for anonymising.
    pub names: Names,
    /// What reranks, for queries that ask for it.
    pub reranker: RerankModel,
    /// Draws the graph, writes summaries and finds questions' keywords, in place of rules.
    pub llm: Option<Arc<dyn Llm>>,
    /// How many requests the LLM has at once. By default 4.
    pub llm_requests: Option<NonZeroUsize>,
    /// Queries that will follow. They are embedded, and their filters resolved, as the vault opens,
    /// so that the wait before a first round shows neither a question's length nor its filter.
    pub upcoming: Vec<Query>,
    /// Makes a transaction at this interval for as long as the vault is open, real or dummy, so
    /// that the store cannot tell when it is used. It also bounds the rate of queries.
    pub pace: Option<Duration>,
    /// The passphrase, if the vault has one or is to be made with one.
    pub passphrase: Option<Zeroizing<String>>,
    /// The token, the trusted certificates and the time-outs for a store on another machine.
    pub connect: ConnectOptions,
    /// Puts something of the caller's, such as an observer, in front of the store.
    pub wrap_store: Option<Arc<StoreWrapper>>,
    /// Told of long work and of anything that a user should know.
    pub on_event: Option<Arc<EventListener>>,
    /// Once this is set, work ends with [`Error::Interrupted`] at the next safe point.
    pub interrupt: Arc<AtomicBool>,
}

/// Given the vault's store, returns the one to use.
pub type StoreWrapper = dyn Fn(Arc<dyn Store>) -> Arc<dyn Store> + Send + Sync;

/// Takes each [`Event`], on any thread.
pub type EventListener = dyn Fn(Event<'_>) + Send + Sync;

/// Where the embedder comes from.
#[derive(Clone, Default)]
pub enum Model {
    /// The folder or the server that the vault was set up with, or else MiniLM, downloaded once.
    #[default]
    Remembered,
    /// MiniLM, downloaded once.
    Hub,
    /// A sentence-transformers model in this folder.
    Folder(PathBuf),
    /// A model on a server.
    Remote(Endpoint),
    /// The caller's own.
    Custom(Arc<dyn Embedder>),
}

/// What finds names.
#[derive(Clone, Default)]
pub enum Names {
    /// distilbert-NER, downloaded once.
    #[default]
    Hub,
    /// A BERT or DistilBERT token classifier in this folder.
    Folder(PathBuf),
    /// The caller's own.
    Custom(Arc<dyn Tagger>),
    /// No model: the graph has the names that capitals show, and nothing can be anonymised.
    ByRule,
}

/// Something that a user may want to see. It never holds a vault's contents.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Long work has come this far.
    Progress {
        /// What the work is.
        stage: &'static str,
        /// How much is done.
        done: u64,
        /// How much there is.
        total: u64,
    },
    /// An ingest has committed this many of the documents that are new or changed.
    Documents {
        /// How many are committed.
        done: u64,
        /// How many there are.
        total: u64,
    },
    /// Another process has the vault, and this one waits for it.
    Waiting {
        /// What that process said of itself.
        holder: &'a str,
    },
    /// The vault was not closed cleanly, and is being rebuilt before use.
    Recovering,
    /// The store keeps failing, and the request is being sent again.
    Retrying {
        /// The latest failure.
        cause: &'a veilrag_store::Error,
    },
}

impl Options {
    pub(crate) fn uses_server(&self) -> bool {
        self.llm.is_some() || matches!(self.model, Model::Remote(_))
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        if let Some(on_event) = &self.on_event {
            on_event(event);
        }
    }

    pub(crate) fn progress(&self, stage: &'static str) -> impl Fn(u64, u64) + Sync {
        move |done, total| self.tell(Event::Progress { stage, done, total })
    }

    /// Tells of progress, at a point where the work can stop.
    pub(crate) fn advance(
        &self,
        stage: &'static str,
        done: u64,
        total: u64,
    ) -> Result<(), veilrag_vault::Error> {
        self.progress(stage)(done, total);
        self.carry_on().or(Err(veilrag_vault::Error::Interrupted))
    }

    pub(crate) fn carry_on(&self) -> Result<(), Error> {
        if self.interrupt.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
