//! Why a request failed, as LightRAG says it: a status and `{detail}`.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use veilrag::Error;

/// A failed request. The detail names the cause and the mend.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Whose fault it is.
    pub status: StatusCode,
    /// In words.
    pub detail: String,
}

impl Problem {
    /// Any problem.
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }

    /// One that may pass.
    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub(crate) fn bad(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn bug() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "veilrag failed; report this as a fault")
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::BadRequest(_)
            | Error::BadVector(_)
            | Error::Input(_)
            | Error::OutOfRange { .. }
            | Error::PastLimit { .. }
            | Error::VectorsOnly
            | Error::OtherEmbedder { .. }
            | Error::Full => StatusCode::BAD_REQUEST,
            Error::Snapshot => StatusCode::FORBIDDEN,
            Error::NotFound { .. } => StatusCode::NOT_FOUND,
            Error::Conflict { .. } => StatusCode::CONFLICT,
            Error::Model(_) => StatusCode::BAD_GATEWAY,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        // Ollama's clients look for `error`.
        (self.status, Json(json!({ "detail": self.detail, "error": self.detail }))).into_response()
    }
}
