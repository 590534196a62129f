//! What documents there are, and how far each has come.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use veilrag::Timestamp;

use super::{AtDesk, Reply};
use crate::body::Body;
use crate::pipeline::Stage;
use crate::{Desk, Problem};

const SUMMARY_CHARS: usize = 200;
const STATUSES: [&str; 4] = ["pending", "processing", "processed", "failed"];

#[derive(Clone, Serialize)]
struct Row {
    id: String,
    file_path: String,
    content_summary: String,
    content_length: usize,
    status: &'static str,
    created_at: Timestamp,
    updated_at: Timestamp,
    track_id: Option<String>,
    chunks_count: Option<usize>,
    error_msg: Option<String>,
    metadata: Value,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default)]
pub(super) struct Page {
    /// From 1.
    page: Option<u32>,
    /// From 10 to 200.
    page_size: Option<u32>,
    status_filter: Option<String>,
    status_filters: Option<Vec<String>>,
    sort_field: SortField,
    sort_direction: Direction,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum SortField {
    CreatedAt,
    #[default]
    UpdatedAt,
    Id,
    FilePath,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Asc,
    #[default]
    Desc,
}

/// Every document, by status, without summaries.
#[utoipa::path(get, path = "/documents", responses((status = 200, body = Object)))]
pub(super) async fn all(State(desk): AtDesk) -> Reply {
    let mut statuses = BTreeMap::<_, Vec<_>>::new();
    for row in desk.run(rows).await? {
        statuses.entry(row.status).or_default().push(row);
    }
    Ok(Json(json!({ "statuses": statuses })))
}

/// The documents of one insertion.
#[utoipa::path(get, path = "/documents/track_status/{track_id}", params(("track_id" = String, Path)),
    responses((status = 200, body = Object)))]
pub(super) async fn tracked(
    State(desk): AtDesk,
    track: Result<Path<String>, PathRejection>,
) -> Reply {
    let Path(track) = track.map_err(|cause| Problem::bad(cause.body_text()))?;
    let mut rows = desk.run(rows).await?;
    rows.retain(|row| row.track_id.as_ref() == Some(&track));
    let mut summary = tally(&rows);
    summary.retain(|&status, count| *count > 0 && status != "all");
    Ok(Json(
        json!({ "track_id": track, "total_count": rows.len(), "documents": rows, "status_summary": summary }),
    ))
}

/// One page of the documents.
#[utoipa::path(post, path = "/documents/paginated", request_body = Page,
    responses((status = 200, body = Object)))]
pub(super) async fn page(State(desk): AtDesk, Body(asked): Body<Page>) -> Reply {
    let (page, size) = (asked.page.unwrap_or(1) as usize, asked.page_size.unwrap_or(50) as usize);
    if page == 0 || !(10..=200).contains(&size) {
        return Err(Problem::invalid("page counts from 1, and page_size is from 10 to 200"));
    }
    desk.run(move |desk| {
        let mut rows = rows(desk)?;
        let counts = tally(&rows);
        let wanted = asked.status_filters.unwrap_or_else(|| Vec::from_iter(asked.status_filter));
        rows.retain(|row| {
            wanted.is_empty() || wanted.iter().any(|it| it.eq_ignore_ascii_case(row.status))
        });
        rows.sort_by(|a, b| match asked.sort_field {
            SortField::CreatedAt => a.created_at.cmp(&b.created_at),
            SortField::UpdatedAt => a.updated_at.cmp(&b.updated_at),
            SortField::Id => a.id.cmp(&b.id),
            SortField::FilePath => a.file_path.cmp(&b.file_path),
        });
        if asked.sort_direction == Direction::Desc {
            rows.reverse();
        }
        let (total, pages) = (rows.len(), rows.len().div_ceil(size));
        let mut rows =
            Vec::from_iter(rows.into_iter().skip((page - 1).saturating_mul(size)).take(size));
        // Clients poll this while they wait, so it must not wait for the vault itself.
        if !desk.pipeline.is_busy() && !desk.is_snapshot() {
            let ids = Vec::from_iter(rows.iter().map(|row| &*row.id));
            let openings = desk.read(|vault| vault.openings(&ids))?;
            for row in &mut rows {
                let opening = openings.get(&row.id).into_iter().flat_map(|text| text.chars());
                row.content_summary = opening.take(SUMMARY_CHARS).collect();
            }
        }
        let pagination = json!({
            "page": page, "page_size": size, "total_count": total, "total_pages": pages,
            "has_next": page < pages, "has_prev": page > 1,
        });
        Ok(Json(json!({ "documents": rows, "pagination": pagination, "status_counts": counts })))
    })
    .await
}

/// How many documents have each status.
#[utoipa::path(get, path = "/documents/status_counts", responses((status = 200, body = Object)))]
pub(super) async fn counts(State(desk): AtDesk) -> Reply {
    Ok(Json(json!({ "status_counts": tally(&desk.run(rows).await?) })))
}

/// What the background worker is doing.
#[utoipa::path(get, path = "/documents/pipeline_status", responses((status = 200, body = Object)))]
pub(super) async fn pipeline(State(desk): AtDesk) -> Json<Value> {
    let ledger = desk.pipeline.ledger();
    let waiting =
        ledger.entries.iter().filter(|it| matches!(it.stage, Stage::Pending | Stage::Processing));
    Json(json!({
        "busy": ledger.busy_since.is_some(),
        "job_name": "Ingesting and erasing",
        "job_start": ledger.busy_since,
        "docs": waiting.count(),
        "cur_batch": ledger.progress[0],
        "batchs": ledger.progress[1],
        "latest_message": ledger.messages.back().map_or("", String::as_str),
        "history_messages": ledger.messages,
    }))
}

/// The vault's documents, and over them what the ledger last said of each.
fn rows(desk: &Desk) -> Result<Vec<Row>, Problem> {
    // In this order, an entry that is processed is sure to be among the documents.
    let entries = desk.pipeline.ledger().entries.clone();
    let documents = desk.documents()?;
    let stored = documents.iter().map(|it| Row {
        id: it.id.clone(),
        file_path: it.path.clone(),
        content_summary: String::new(),
        content_length: it.characters as usize,
        status: if it.chunks > 0 { "processed" } else { "failed" },
        created_at: it.created_at,
        updated_at: it.updated_at,
        track_id: None,
        chunks_count: Some(it.chunks),
        error_msg: (it.chunks == 0).then(|| "an LLM has not finished it; send it again".to_owned()),
        metadata: json!({ "labels": it.labels }),
    });
    let mut rows = BTreeMap::from_iter(stored.map(|row| (row.id.clone(), row)));
    for entry in entries {
        let (status, error_msg) = match entry.stage {
            Stage::Pending => ("pending", None),
            Stage::Processing => ("processing", None),
            Stage::Failed(cause) => ("failed", Some(cause)),
            Stage::Processed => ("processed", None),
        };
        let known = rows.remove(&entry.id).filter(|row| row.chunks_count > Some(0));
        let row = known.or_else(|| {
            (status != "processed").then(|| Row {
                id: entry.id.clone(),
                file_path: entry.path,
                content_summary: String::new(),
                content_length: entry.characters,
                status,
                created_at: entry.sent_at,
                updated_at: entry.sent_at,
                track_id: None,
                chunks_count: None,
                error_msg: None,
                metadata: json!({}),
            })
        });
        rows.extend(
            row.map(|row| (entry.id, Row { track_id: Some(entry.track), error_msg, ..row })),
        );
    }
    Ok(rows.into_values().collect())
}

fn tally(rows: &[Row]) -> BTreeMap<&'static str, usize> {
    let count = |status| (status, rows.iter().filter(|row| row.status == status).count());
    STATUSES.map(count).into_iter().chain([("all", rows.len())]).collect()
}
