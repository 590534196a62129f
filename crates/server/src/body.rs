//! What requests carry, within bounds.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use veilrag::parts::ingest::jsonl::standardise;

use crate::Problem;

/// Far above a question with its history.
pub(crate) const SMALL_BYTES: usize = 2 << 20;
/// LightRAG's limit on an upload.
pub(crate) const LARGE_BYTES: usize = 100 << 20;

/// A JSON body of at most `LIMIT` bytes, whatever its content type.
pub(crate) struct Body<T, const LIMIT: usize = SMALL_BYTES>(pub(crate) T);

/// A query string.
pub(crate) struct Parameters<T>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = bounded(request, LIMIT).await?;
        let text =
            str::from_utf8(&bytes).map_err(|_| Problem::invalid("send the body in UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if !text.starts_with('{') {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        let parsed =
            serde_json::from_str(text).or_else(|_| serde_json::from_str(&standardise(text)));
        parsed
            .map(Self)
            .map_err(|cause| Problem::invalid(format!("the body is not valid: {cause}")))
    }
}

impl<S: Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    fn from_request_parts(parts: &mut Parts, _: &S) -> impl Future<Output = Result<Self, Problem>> {
        let parsed = Query::try_from_uri(&parts.uri).map(|Query(it)| Self(it));
        std::future::ready(parsed.map_err(|cause| Problem::invalid(cause.body_text())))
    }
}

pub(crate) async fn bounded(request: Request, limit: usize) -> Result<Bytes, Problem> {
    check_length(&request, limit)?;
    axum::body::to_bytes(request.into_body(), limit).await.map_err(|_| too_large(limit))
}

/// Refuses a body by its stated length, before any of it is read.
pub(crate) fn check_length(request: &Request, limit: usize) -> Result<(), Problem> {
    let stated = request.headers().get(header::CONTENT_LENGTH);
    let stated = stated.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if stated.is_some_and(|stated| stated > limit as u64) { Err(too_large(limit)) } else { Ok(()) }
}

fn too_large(limit: usize) -> Problem {
    let detail = format!("this route takes a whole body of up to {} KiB; send less", limit >> 10);
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}
