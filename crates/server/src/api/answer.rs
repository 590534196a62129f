//! The routes that answer a question.

use std::convert::Infallible;
use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::request::{Found, QueryRequest, Retrieval};
use super::{AtFront, MaybeGuest, Reply};
use crate::Problem;
use crate::body::Body;

/// An answer to a question.
#[utoipa::path(post, path = "/query", request_body = QueryRequest,
    responses((status = 200, body = Retrieval)))]
pub(super) async fn whole(
    State(front): AtFront,
    guest: MaybeGuest,
    Body(request): Body<QueryRequest>,
) -> Result<Json<Retrieval>, Problem> {
    let started = Instant::now();
    let (head, pieces) = front.answer(request, None, guest).await?;
    let response = pieces.try_collect().await?;
    Ok(Json(Retrieval { response, response_time: started.elapsed().as_secs_f64(), ..head }))
}

/// The same, as lines of JSON: the references, and then each piece of the answer.
#[utoipa::path(post, path = "/query/stream", request_body = QueryRequest,
    responses((status = 200, body = String, content_type = "application/x-ndjson")))]
pub(super) async fn streamed(
    State(front): AtFront,
    guest: MaybeGuest,
    Body(request): Body<QueryRequest>,
) -> Result<Response, Problem> {
    let (started, is_timed) = (Instant::now(), request.include_progress == Some(true));
    let is_streamed = request.stream != Some(false);
    let (head, mut pieces) = front.answer(request, None, guest).await?;
    let mut first = json!(head);
    let fields = first.as_object_mut().expect("it is an object");
    fields.retain(|name, value| !name.starts_with("response") && !value.is_null());
    if !(head.llm_generated && is_streamed) {
        first["response"] = pieces.try_collect::<String>().await?.into();
        pieces = stream::empty().boxed();
    }
    let rest = pieces.map(|piece| match piece {
        Ok(text) => json!({ "response": text }),
        Err(problem) => json!({ "error": problem.detail }),
    });
    let last = stream::iter(is_timed.then_some(started));
    let last = last.map(|started| json!({ "response_time": started.elapsed().as_secs_f64() }));
    Ok(lines(stream::iter([first]).chain(rest).chain(last)))
}

/// The entities, relations and passages for a question.
#[utoipa::path(post, path = "/query/data", request_body = QueryRequest,
    responses((status = 200, body = Object)))]
pub(super) async fn data(
    State(front): AtFront,
    guest: MaybeGuest,
    Body(request): Body<QueryRequest>,
) -> Reply {
    if request.is_bypass() {
        let data = json!({ "entities": [], "relationships": [], "chunks": [], "references": [] });
        let (message, metadata) =
            ("This mode retrieves nothing.", json!({ "query_mode": "bypass" }));
        return Ok(Json(
            json!({ "status": "success", "message": message, "data": data, "metadata": metadata }),
        ));
    }
    let Found { found, keywords: [low_level, high_level], lowered_limits } =
        front.retrieve(&request, &guest, true).await?;
    let (found, _) = front.release(found, String::new(), &guest).await?;
    let mut data = found.data(&low_level, &high_level);
    if !lowered_limits.is_empty() {
        data["metadata"]["lowered_limits"] = json!(lowered_limits);
    }
    Ok(Json(data))
}

/// The same as /query/data: for text, or for the client's own vectors.
#[utoipa::path(post, path = "/lightrag/query", request_body = QueryRequest,
    responses((status = 200, body = Object)))]
pub(super) async fn with_vectors(
    front: AtFront,
    guest: MaybeGuest,
    request: Body<QueryRequest>,
) -> Reply {
    data(front, guest, request).await
}

pub(super) fn lines(values: impl Stream<Item = Value> + Send + 'static) -> Response {
    let body =
        axum::body::Body::from_stream(values.map(|it| Ok::<_, Infallible>(format!("{it}\n"))));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response()
}
