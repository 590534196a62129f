//! The tenant's side: its secret and its anchor, and a proxy that keeps a session open.

mod membership;
mod proxy;
mod session;

use axum::http::StatusCode;
pub use membership::{Address, Membership};
pub use proxy::Proxy;
pub use session::{Connector, Reporter};
use veilrag_server::Problem;

/// Why there is no session.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The tenant's own files, or its anchor.
    #[error(transparent)]
    Local(#[from] veilrag::Error),
    /// The service did not prove itself, and was sent nothing.
    #[error("the service is refused: {0}")]
    Refused(veilrag_attest::Refusal),
    /// The service could not be reached, or hung up.
    #[error("{0}")]
    Unreachable(String),
    /// The service said no.
    #[error("{0}")]
    Service(#[from] Problem),
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        match error {
            Error::Service(problem) if problem.status == StatusCode::GONE => problem.clone(),
            other => Self::unavailable(other.to_string()),
        }
    }
}
