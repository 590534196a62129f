//! Files in. They are parsed from memory, and their names are only ever text.

use axum::Json;
use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request, State};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use utoipa::ToSchema;

use super::documents::queued;
use super::{AtFront, Reply};
use crate::body::{LARGE_BYTES, check_length};
use crate::{Problem, blocking};

/// Each may hold a large file and run a parser, so the rest wait unread.
static UPLOADS: Semaphore = Semaphore::const_new(4);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct Upload {
    #[schema(format = Binary)]
    file: String,
}

/// Reads a file, and queues its documents.
#[utoipa::path(post, path = "/documents/upload", responses((status = 200, body = Object)),
    request_body(content = Upload, content_type = "multipart/form-data"))]
pub(super) async fn upload(State(front): AtFront, request: Request) -> Reply {
    check_length(&request, LARGE_BYTES)?;
    let _turn = UPLOADS.acquire().await;
    let (name, bytes) = file_in(request).await?;
    let parsing = front.clone();
    let (documents, failed) = blocking(move || {
        let parser = parsing.parser.as_ref();
        let parser = parser.ok_or_else(|| Problem::bad("this server reads no files; send text"))?;
        (parser.read)(&name, &bytes).map_err(|cause| Problem::bad(format!("{name}: {cause}")))
    })
    .await?;
    let mut reply =
        queued(&front.backend.enqueue(documents.into_iter().map(Into::into).collect()).await?);
    if !failed.is_empty() {
        reply["status"] = "partial_success".into();
        reply["message"] = format!("Some of it could not be read: {}", failed.join("; ")).into();
    }
    Ok(reply)
}

/// The extensions of the files that can be uploaded.
#[utoipa::path(get, path = "/documents/supported_file_types", responses((status = 200, body = Object)))]
pub(super) async fn file_types(State(front): AtFront) -> Json<Value> {
    let all = front.parser.iter().flat_map(|parser| &parser.extensions);
    let all = Vec::from_iter(all.map(|extension| format!(".{extension}")));
    Json(json!({ "supported_extensions": all, "engines": {} }))
}

async fn file_in(request: Request) -> Result<(String, axum::body::Bytes), Problem> {
    let missing = || Problem::invalid("send a multipart form with a named `file`");
    let broken = |cause: MultipartError| match cause.status() {
        status if status.is_client_error() => Problem::new(status, cause.body_text()),
        _ => missing(),
    };
    let mut form = Multipart::from_request(request, &()).await.map_err(|_| missing())?;
    while let Some(field) = form.next_field().await.map_err(broken)? {
        if let (Some("file"), Some(path)) = (field.name(), field.file_name()) {
            let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
            return Ok((name, field.bytes().await.map_err(broken)?));
        }
    }
    Err(missing())
}
