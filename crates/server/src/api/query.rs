//! Retrieval, at the vault.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use axum::Json;
use axum::extract::State;
use serde_json::json;
use veilrag::Answer;

use super::documents::{self, TextDocument};
use super::request::{QueryRequest, Retrieval};
use super::{AtDesk, Backend, Reply};
use crate::body::Body;
use crate::{Desk, Problem};

/// The entities, relations and passages for a question.
#[utoipa::path(post, path = "/query/data", request_body = QueryRequest,
    responses((status = 200, body = Object)))]
pub(super) async fn data(State(desk): AtDesk, Body(request): Body<QueryRequest>) -> Reply {
    if request.is_bypass() {
        let data = json!({ "entities": [], "relationships": [], "chunks": [], "references": [] });
        let (message, metadata) =
            ("This mode retrieves nothing.", json!({ "query_mode": "bypass" }));
        return Ok(Json(
            json!({ "status": "success", "message": message, "data": data, "metadata": metadata }),
        ));
    }
    desk.run(move |desk| {
        let (answer, lowered) = ask(desk, &request)?;
        let mut data = answer.data();
        if !lowered.is_empty() {
            data["metadata"]["lowered_limits"] = json!(lowered);
        }
        Ok(Json(data))
    })
    .await
}

/// The same as /query/data: for text, or for the client's own vectors.
#[utoipa::path(post, path = "/lightrag/query", request_body = QueryRequest,
    responses((status = 200, body = Object)))]
pub(super) async fn with_vectors(desk: AtDesk, request: Body<QueryRequest>) -> Reply {
    data(desk, request).await
}

#[async_trait]
impl Backend for Arc<Desk> {
    async fn retrieve(&self, request: QueryRequest) -> Result<Retrieval, Problem> {
        self.run(move |desk| {
            let (answer, lowered_limits) = ask(desk, &request)?;
            let (response, references) = (answer.context(), request.references(&answer));
            Ok(Retrieval { response, references, lowered_limits, ..Retrieval::default() })
        })
        .await
    }

    async fn enqueue(&self, documents: Vec<TextDocument>) -> Result<String, Problem> {
        documents::enqueue(self, documents, veilrag::Metadata::default()).await
    }

    async fn as_sent(&self, texts: Vec<String>) -> Result<Vec<String>, Problem> {
        self.run(move |desk| desk.read(|vault| texts.iter().map(|it| vault.as_sent(it)).collect()))
            .await
    }
}

fn ask(desk: &Desk, request: &QueryRequest) -> Result<(Answer, BTreeMap<String, u32>), Problem> {
    desk.with_open(|open| {
        let (query, lowered) = request.to_query(open.limits)?;
        Ok((open.vault.query(query)?, lowered))
    })
}
