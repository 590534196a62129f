//! Documents in and out.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use utoipa::ToSchema;
use veilrag::parts::crypto::sha256;
use veilrag::parts::ingest::{check_documents, check_name, import_rows};
use veilrag::{Error, Format, Metadata, SourceDocument};

use super::{AtDesk, Reply};
use crate::body::{Body, LARGE_BYTES};
use crate::pipeline::Stage;
use crate::{Desk, Problem};

/// A document as text.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TextDocument {
    /// By default it follows from `file_source`.
    id: Option<String>,
    /// What references cite. It is only a name. By default it is the id.
    file_source: Option<String>,
    title: Option<String>,
    #[schema(required = true)]
    text: String,
    /// Whether the text is Markdown.
    markdown: bool,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Texts {
    texts: Vec<String>,
    file_sources: Option<Vec<String>>,
}

/// Documents, or else the rows of a bundle, each with its `vector` or all with none.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Ingest {
    documents: Vec<TextDocument>,
    /// Queue the documents as `/documents/texts` does, and do not wait.
    background: bool,
    #[schema(value_type = Vec<Object>)]
    chunks: Vec<Box<RawValue>>,
    #[schema(value_type = Vec<Object>)]
    entities: Vec<Box<RawValue>>,
    #[schema(value_type = Vec<Object>)]
    relations: Vec<Box<RawValue>>,
    /// The name of the model that made the vectors. Later rows must give the same.
    embedding_model: Option<String>,
    labels: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Deletion {
    doc_ids: Vec<String>,
}

/// Queues one text.
#[utoipa::path(post, path = "/documents/text", request_body = TextDocument,
    responses((status = 200, body = Object)))]
pub(super) async fn text(
    State(desk): AtDesk,
    Body(text): Body<TextDocument, LARGE_BYTES>,
) -> Reply {
    Ok(queued(&enqueue(&desk, vec![text], Metadata::default()).await?))
}

/// Queues several texts.
#[utoipa::path(post, path = "/documents/texts", request_body = Texts,
    responses((status = 200, body = Object)))]
pub(super) async fn texts(State(desk): AtDesk, Body(body): Body<Texts, LARGE_BYTES>) -> Reply {
    let sources = body.file_sources.filter(|sources| sources.len() == body.texts.len());
    let sources = sources.ok_or_else(|| Problem::bad("give one of file_sources for each text"))?;
    let document = |(text, source)| TextDocument {
        text,
        file_source: Some(source),
        ..TextDocument::default()
    };
    let documents = body.texts.into_iter().zip(sources).map(document).collect();
    Ok(queued(&enqueue(&desk, documents, Metadata::default()).await?))
}

/// Adds or replaces documents, or adds a graph that the client made. It is durable on return.
#[utoipa::path(post, path = "/lightrag/ingest", request_body = Ingest,
    responses((status = 200, body = Object)))]
pub(super) async fn ingest(State(desk): AtDesk, Body(body): Body<Ingest, LARGE_BYTES>) -> Reply {
    let Ingest { documents, background, chunks, entities, relations, embedding_model, labels } =
        body;
    let (tables, metadata) =
        ([chunks, entities, relations], Metadata { labels, ..Metadata::default() });
    let rows = tables.iter().map(Vec::len).sum();
    if (rows == 0) == documents.is_empty() {
        return Err(Problem::bad("give either documents, or chunks, entities and relations"));
    }
    if background && rows == 0 {
        return Ok(queued(&enqueue(&desk, documents, metadata).await?));
    }
    desk.run(move |desk| {
        let report = if rows == 0 {
            json!(desk.ingest(&checked(documents)?, &metadata)?)
        } else {
            let tables =
                tables.each_ref().map(|rows| Vec::from_iter(rows.iter().map(|it| it.get())));
            let imported = import_rows(tables.each_ref().map(Vec::as_slice), embedding_model);
            let imported = imported.map_err(Problem::bad)?;
            json!(desk.update(Some(rows), |vault| vault.import(imported, &metadata))?)
        };
        let status = if report.get("unfinished").is_some() { "partial_success" } else { "success" };
        Ok(Json(json!({ "status": status, "report": report })))
    })
    .await
}

/// Queues the erasure of documents, and of all that was derived from them.
#[utoipa::path(delete, path = "/documents/delete_document", request_body = Deletion,
    responses((status = 200, body = Object)))]
pub(super) async fn delete(
    State(desk): AtDesk,
    Body(Deletion { doc_ids }): Body<Deletion>,
) -> Reply {
    let (queue, ids) = (desk.clone(), doc_ids.join(", "));
    desk.run(move |desk| {
        // In this order, a document that is finished meanwhile is in one or the other.
        let sent = Vec::from_iter(desk.pipeline.ledger().entries.iter().map(|it| it.id.clone()));
        let stored = desk.documents()?;
        let known: HashSet<_> = stored.iter().map(|it| &it.id).chain(&sent).collect();
        match doc_ids.iter().find(|id| !known.contains(id)) {
            Some(id) => Err(Error::NotFound { kind: "document", name: id.clone() }.into()),
            None if doc_ids.is_empty() => Err(Problem::invalid("give at least one of doc_ids")),
            None => queue.queue_erasure(doc_ids),
        }
    })
    .await?;
    Ok(Json(json!({ "status": "deletion_started", "message": "It is queued.", "doc_id": ids })))
}

/// Erases every document, and the whole graph.
#[utoipa::path(delete, path = "/documents", responses((status = 200, body = Object)))]
pub(super) async fn clear(State(desk): AtDesk) -> Reply {
    if desk.pipeline.is_busy() {
        return Ok(outcome("busy", "Work is queued; wait for it, or cancel it."));
    }
    let count = desk.run(|desk| desk.erase(None)).await?;
    Ok(outcome("success", &format!("Erased: {count}")))
}

/// Fails the queued documents that have not been begun.
#[utoipa::path(post, path = "/documents/cancel_pipeline", responses((status = 200, body = Object)))]
pub(super) async fn cancel(State(desk): AtDesk) -> Json<Value> {
    if desk.pipeline.cancel() {
        outcome("cancellation_requested", "The documents that had not been begun are cancelled.")
    } else {
        outcome("not_busy", "Nothing is queued.")
    }
}

/// Refused: the server has no input folder.
#[utoipa::path(post, path = "/documents/scan", responses((status = 400)))]
pub(super) async fn scan() -> Problem {
    Problem::bad("this server watches no folder; upload the files, or run `veilrag ingest`")
}

/// Refused: the server does not keep the text of what failed.
#[utoipa::path(post, path = "/documents/reprocess_failed", responses((status = 400)))]
pub(super) async fn reprocess() -> Problem {
    Problem::bad("this server does not keep the text of a failed document; send it again")
}

/// Does nothing: answers are not cached.
#[utoipa::path(post, path = "/documents/clear_cache", responses((status = 200, body = Object)))]
pub(super) async fn clear_cache() -> Json<Value> {
    outcome("success", "No answer is cached. An LLM's extractions are erased with their document.")
}

/// As in LightRAG, a source that the vault has is refused, so that nothing is replaced by mistake.
pub(super) async fn enqueue(
    desk: &Arc<Desk>,
    documents: Vec<TextDocument>,
    metadata: Metadata,
) -> Result<String, Problem> {
    let queue = desk.clone();
    desk.run(move |desk| {
        let documents = checked(documents)?;
        let ledger = desk.pipeline.ledger();
        let waiting = ledger
            .entries
            .iter()
            .filter(|it| matches!(it.stage, Stage::Pending | Stage::Processing));
        let waiting = Vec::from_iter(waiting.map(|it| [it.id.clone(), it.path.clone()]));
        drop(ledger);
        let stored = desk.documents()?;
        let stored = stored.iter().filter(|it| it.chunks > 0).flat_map(|it| [&it.id, &it.path]);
        let taken: HashSet<_> = stored.chain(waiting.iter().flatten()).collect();
        if let Some(again) =
            documents.iter().find(|it| taken.contains(&it.id) || taken.contains(&it.path))
        {
            let detail =
                format!("the vault already has {:?}; delete it, or use another name", again.path);
            return Err(Problem::new(StatusCode::CONFLICT, detail));
        }
        queue.queue_ingest(documents, &metadata)
    })
    .await
}

pub(super) fn queued(track: &str) -> Json<Value> {
    let mut reply = outcome("success", "It is queued.");
    reply["track_id"] = track.into();
    reply
}

fn outcome(status: &str, message: &str) -> Json<Value> {
    Json(json!({ "status": status, "message": message }))
}

fn checked(documents: Vec<TextDocument>) -> Result<Vec<SourceDocument>, Problem> {
    let convert = |TextDocument { id, file_source, title, text, markdown }| {
        let path = file_source.filter(|it| !it.trim().is_empty()).or_else(|| id.clone());
        let path =
            path.ok_or_else(|| Problem::bad("give each text a file_source, to cite it by"))?;
        check_name("the file_source", &path).map_err(|fault| Problem::bad(fault.to_string()))?;
        let id =
            id.unwrap_or_else(|| format!("doc-{}", hex::encode(&sha256(path.as_bytes())[..16])));
        let format = if markdown { Format::Markdown } else { Format::Plain };
        Ok(SourceDocument { id, path, file: None, title, text, format, is_partial: false })
    };
    let documents: Vec<_> = documents.into_iter().map(convert).collect::<Result<_, Problem>>()?;
    check_documents(&documents).map_err(Error::from)?;
    Some(documents).filter(|it| !it.is_empty()).ok_or_else(|| Problem::invalid("give some text"))
}

impl From<SourceDocument> for TextDocument {
    fn from(SourceDocument { id, path, title, text, format, .. }: SourceDocument) -> Self {
        Self {
            id: Some(id),
            file_source: Some(path),
            title,
            text,
            markdown: format == Format::Markdown,
        }
    }
}
