//! The routes.

mod answer;
mod answering;
pub(crate) mod documents;
mod editing;
mod graph;
mod listing;
mod ollama;
mod query;
pub(crate) mod request;
mod upload;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::Router;
use axum::http::StatusCode;
use documents::TextDocument;
use request::{Found, Search};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use veilrag::{Filter, Options, Scrubber, SourceDocument};

use crate::keys::Guest;
use crate::{Desk, Problem};

type AtDesk = axum::extract::State<Arc<Desk>>;
type AtFront = axum::extract::State<Arc<Front>>;
type MaybeGuest = Option<axum::Extension<Guest>>;
type Reply = Result<axum::Json<serde_json::Value>, Problem>;

/// What the front of the API needs of a vault, wherever that is.
#[async_trait]
pub trait Backend: Send + Sync {
    /// What a question finds.
    async fn retrieve(&self, search: Search) -> Result<Found, Problem>;

    /// Queues documents whose files the vault does not have yet, and returns an id to track them by.
    async fn enqueue(&self, documents: Vec<TextDocument>) -> Result<String, Problem>;

    /// `texts` as an LLM may be sent them, by someone who sees what passes the filter.
    async fn as_sent(&self, texts: Vec<String>, _: Filter) -> Result<Vec<String>, Problem> {
        Ok(texts)
    }
}

/// Reads the files that are uploaded.
pub struct Parser {
    /// Those that it reads, with no dot.
    pub extensions: Vec<&'static str>,
    /// Takes a file's name and bytes, and blocks.
    pub read: Box<Read>,
}

type Read = dyn Fn(&str, &[u8]) -> Result<(Vec<SourceDocument>, Vec<String>), String> + Send + Sync;

/// The routes that answer questions and take files.
pub struct Front {
    /// The vault.
    pub backend: Arc<dyn Backend>,
    /// What becomes of what it finds.
    pub answering: Answering,
    /// With none, uploads are refused.
    pub parser: Option<Parser>,
}

/// What becomes of what a question finds. By default it is the answer, as it is.
#[derive(Default)]
pub struct Answering {
    /// Its LLM, if any, writes the answers, and its tagger anonymises them for guests.
    options: Options,
    reranks: bool,
    scrubber: Mutex<Option<Scrubber>>,
}

impl Answering {
    /// With the models of `options`. If it `reranks`, it does so unless a request says not to.
    pub fn new(options: Options, reranks: bool) -> Self {
        Self { options, reranks, scrubber: Mutex::default() }
    }
}

impl Front {
    /// Its routes, before those of the vault.
    pub fn before(self, vault_routes: Router) -> Router {
        Router::from(front().with_state(Arc::new(self)))
            .method_not_allowed_fallback(wrong_method)
            .fallback_service(vault_routes)
    }
}

/// The routes that need the vault itself.
pub fn vault_routes(desk: Arc<Desk>) -> Router {
    let unknown = async || Problem::new(StatusCode::NOT_FOUND, "no such route; see /openapi.json");
    Router::from(vault().with_state(desk))
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown)
}

async fn wrong_method() -> Problem {
    Problem::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "this route takes another method; see /openapi.json",
    )
}

pub(crate) fn document() -> OpenApi {
    front().into_openapi().merge_from(vault().into_openapi())
}

fn front() -> OpenApiRouter<Arc<Front>> {
    OpenApiRouter::new()
        .routes(routes!(answer::whole))
        .routes(routes!(answer::streamed))
        .routes(routes!(answer::data))
        .routes(routes!(answer::with_vectors))
        .routes(routes!(upload::upload))
        .routes(routes!(upload::file_types))
        .routes(routes!(ollama::version))
        .routes(routes!(ollama::tags))
        .routes(routes!(ollama::running))
        .routes(routes!(ollama::show))
        .routes(routes!(ollama::chat))
        .routes(routes!(ollama::generate))
        .layer(axum::extract::DefaultBodyLimit::max(crate::body::LARGE_BYTES))
}

fn vault() -> OpenApiRouter<Arc<Desk>> {
    OpenApiRouter::new()
        .routes(routes!(query::retrieve))
        .routes(routes!(documents::text))
        .routes(routes!(documents::texts))
        .routes(routes!(documents::ingest))
        .routes(routes!(documents::delete))
        .routes(routes!(documents::clear, listing::all))
        .routes(routes!(documents::cancel))
        .routes(routes!(documents::scan))
        .routes(routes!(documents::clear_cache))
        .routes(routes!(documents::reprocess))
        .routes(routes!(listing::tracked))
        .routes(routes!(listing::page))
        .routes(routes!(listing::counts))
        .routes(routes!(listing::pipeline))
        .routes(routes!(graph::around))
        .routes(routes!(graph::names))
        .routes(routes!(graph::popular))
        .routes(routes!(graph::search))
        .routes(routes!(graph::exists))
        .routes(routes!(editing::create_entity))
        .routes(routes!(editing::edit_entity))
        .routes(routes!(editing::merge_entities))
        .routes(routes!(editing::delete_entity))
        .routes(routes!(editing::create_relation))
        .routes(routes!(editing::edit_relation))
        .routes(routes!(editing::delete_relation))
}
