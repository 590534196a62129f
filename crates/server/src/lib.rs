//! LightRAG's REST API over a veilrag vault.
//!
//! The API has two layers, so that they can run on different machines. [`vault_routes`] need the
//! vault itself, on a [`Desk`]. [`Front`] adds all that needs a file parser or an LLM, and reaches
//! the vault through a [`Backend`]. [`Gate`] stands before both.
//!
//! Nothing here logs a request or writes one to disk.

#![forbid(unsafe_code)]

mod api;
mod body;
mod desk;
mod gate;
mod keys;
mod listen;
mod login;
mod pipeline;
mod problem;

pub use api::documents::TextDocument;
pub use api::request::{Found, QueryRequest, Search};
pub use api::{Answering, Backend, Front, Parser, vault_routes};
pub use axum::Router;
pub use desk::{Desk, Quota};
pub use gate::Gate;
pub use keys::{Grant, Keys};
pub use listen::{Ending, GRACE, accept_all, bind, serve, signalled, speak_http};
pub use problem::Problem;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Runs `work` off the runtime's threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Problem::bug()))
}
