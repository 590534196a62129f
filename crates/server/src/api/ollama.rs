//! The vault as a model of Ollama's, for chat clients.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use veilrag::Timestamp;

use super::answer::lines;
use super::answering::Pieces;
use super::request::{QueryRequest, Turn};
use super::{AtFront, MaybeGuest};
use crate::Problem;
use crate::body::Body;

const MODEL: &str = "lightrag:latest";
/// Chat clients check this against the oldest that they support.
const OLLAMA_VERSION: &str = "0.9.3";

#[derive(Deserialize, ToSchema)]
pub(super) struct Chat {
    /// The last is the user's question. It may start with a mode, such as `/local `.
    messages: Vec<Turn>,
    system: Option<String>,
    /// By default true.
    stream: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Generation {
    prompt: String,
    system: Option<String>,
    /// By default false.
    stream: Option<bool>,
}

/// The version of Ollama's API.
#[utoipa::path(get, path = "/api/version", responses((status = 200, body = Object)))]
pub(super) async fn version() -> Json<Value> {
    Json(json!({ "version": OLLAMA_VERSION }))
}

/// The one model.
#[utoipa::path(get, path = "/api/tags", responses((status = 200, body = Object)))]
pub(super) async fn tags() -> Json<Value> {
    Json(json!({ "models": [model()] }))
}

/// The one model.
#[utoipa::path(get, path = "/api/ps", responses((status = 200, body = Object)))]
pub(super) async fn running() -> Json<Value> {
    tags().await
}

/// What the one model can do.
#[utoipa::path(post, path = "/api/show", responses((status = 200, body = Object)))]
pub(super) async fn show() -> Json<Value> {
    Json(json!({ "details": model()["details"], "model_info": {}, "capabilities": ["completion"] }))
}

/// Answers the last message from the vault.
#[utoipa::path(post, path = "/api/chat", request_body = Chat, responses((status = 200)))]
pub(super) async fn chat(
    State(front): AtFront,
    guest: MaybeGuest,
    Body(chat): Body<Chat>,
) -> Result<Response, Problem> {
    let Chat { mut messages, system, stream } = chat;
    let last = messages.pop().filter(|last| last.role == "user");
    let last = last.ok_or_else(|| Problem::bad("the last message must be the user's"))?;
    let mut request =
        QueryRequest { conversation_history: Some(messages), ..prefixed(&last.content) };
    // Open WebUI asks in this way for a chat's title and tags, which need no search.
    if stream == Some(false) && last.content.contains("<chat_history>") {
        request.mode = Some("bypass".to_owned());
    }
    let (started, (_, pieces)) = (Instant::now(), front.answer(request, system, guest).await?);
    let wrap = |text| json!({ "message": { "role": "assistant", "content": text } });
    reply(pieces, stream.unwrap_or(true), started, wrap).await
}

/// Passes a prompt to the LLM, with no search.
#[utoipa::path(post, path = "/api/generate", request_body = Generation, responses((status = 200)))]
pub(super) async fn generate(
    State(front): AtFront,
    guest: MaybeGuest,
    Body(Generation { prompt, system, stream }): Body<Generation>,
) -> Result<Response, Problem> {
    let request =
        QueryRequest { query: prompt, mode: Some("bypass".into()), ..QueryRequest::default() };
    let (started, (_, pieces)) = (Instant::now(), front.answer(request, system, guest).await?);
    reply(pieces, stream.unwrap_or(false), started, |text| json!({ "response": text })).await
}

async fn reply(
    pieces: Pieces,
    is_streamed: bool,
    started: Instant,
    wrap: fn(String) -> Value,
) -> Result<Response, Problem> {
    let line = move |text, is_last: bool| {
        let mut line = wrap(text);
        (line["model"], line["created_at"]) = (MODEL.into(), json!(Timestamp::now()));
        line["done"] = is_last.into();
        if is_last {
            line["done_reason"] = "stop".into();
            line["total_duration"] = json!(started.elapsed().as_nanos() as u64);
        }
        line
    };
    if !is_streamed {
        return Ok(Json(line(pieces.try_collect().await?, true)).into_response());
    }
    let pieces = pieces.map(move |piece| {
        piece.map_or_else(|problem| json!({ "error": problem.detail }), |text| line(text, false))
    });
    Ok(lines(pieces.chain(stream::once(async move { line(String::new(), true) }))))
}

fn model() -> Value {
    let details = json!({
        "format": "veilrag", "family": "lightrag", "families": ["lightrag"],
        "parent_model": "", "parameter_size": "", "quantization_level": "",
    });
    json!({
        "name": MODEL, "model": MODEL, "details": details, "size": 0, "size_vram": 0,
        "digest": veilrag::parts::vault::scheme().to_string(),
        "modified_at": Timestamp::UNIX_EPOCH, "expires_at": "9999-01-01T00:00:00Z",
    })
}

/// Reads a prefix such as `/local `, `/context `, `/mixcontext ` or `/mix[Be brief] `.
fn prefixed(message: &str) -> QueryRequest {
    let read = || {
        let rest = message.strip_prefix('/')?;
        let (word, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_lowercase())?);
        let (wish, question) = match rest.strip_prefix('[') {
            Some(rest) => rest.split_once(']').map(|(wish, rest)| (Some(wish.to_owned()), rest))?,
            None => (None, rest.strip_prefix(char::is_whitespace).filter(|_| !word.is_empty())?),
        };
        let mode = word.strip_suffix("context").unwrap_or(word);
        (mode.is_empty() || word == "bypass" || mode.parse::<veilrag::Mode>().is_ok()).then(|| {
            QueryRequest {
                query: question.trim_start().to_owned(),
                mode: Some(mode.to_owned()).filter(|mode| !mode.is_empty()),
                only_need_context: Some(mode != word),
                user_prompt: wish,
                ..QueryRequest::default()
            }
        })
    };
    read().unwrap_or_else(|| QueryRequest { query: message.to_owned(), ..QueryRequest::default() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prefix_chooses_the_mode_and_anything_else_is_the_question() {
        let read = |message| {
            let it = super::prefixed(message);
            let is_context = it.only_need_context == Some(true);
            format!(
                "{}|{is_context}|{}|{}",
                it.mode.unwrap_or_default(),
                it.user_prompt.unwrap_or_default(),
                it.query
            )
        };
        assert_eq!(read("/local Who?"), "local|false||Who?");
        assert_eq!(read("/context Who?"), "|true||Who?");
        assert_eq!(read("/naivecontext[Be brief] Who?"), "naive|true|Be brief|Who?");
        assert_eq!(read("/[Be brief]Who?"), "|false|Be brief|Who?");
        for plain in ["/etc is where?", "/local", "/mix[open", "/ é", "/mixé x"] {
            assert_eq!(read(plain), format!("|false||{plain}"));
        }
    }
}
