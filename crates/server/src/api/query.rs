//! Retrieval, at the vault.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Json;
use axum::extract::State;
use veilrag::{Answer, Filter, Provenance};

use super::documents::{self, TextDocument};
use super::request::{Found, Search};
use super::{AtDesk, Backend};
use crate::body::Body;
use crate::{Desk, Problem};

/// What a question finds, in veilrag's own form. `connect` calls this in a service.
#[utoipa::path(post, path = "/lightrag/retrieve", request_body = Search,
    responses((status = 200, body = Object)))]
pub(super) async fn retrieve(
    State(desk): AtDesk,
    Body(search): Body<Search>,
) -> Result<Json<Found>, Problem> {
    let has_sources = search.has_sources;
    let mut all = desk.retrieve(search).await?;
    if !has_sources {
        // These lists are most of a result's bytes, and a paced link is slow.
        let entities = all.found.entities.iter_mut().map(|it| &mut it.provenance);
        let relations = all.found.relations.iter_mut().map(|it| &mut it.provenance);
        entities.chain(relations).for_each(|provenance| *provenance = Provenance::default());
    }
    Ok(Json(all))
}

#[async_trait]
impl Backend for Arc<Desk> {
    async fn retrieve(&self, search: Search) -> Result<Found, Problem> {
        let ask = move |desk: &Desk| {
            desk.with_open(|open| {
                let (query, lowered_limits) = search.to_query(open.limits)?;
                let Answer { found, keywords, .. } = open.vault.query(query)?;
                Ok(Found {
                    found,
                    keywords: [keywords.low_level, keywords.high_level],
                    lowered_limits,
                })
            })
        };
        self.run(ask).await
    }

    async fn enqueue(&self, documents: Vec<TextDocument>) -> Result<String, Problem> {
        documents::enqueue(self, documents, veilrag::Metadata::default()).await
    }

    async fn as_sent(&self, texts: Vec<String>, filter: Filter) -> Result<Vec<String>, Problem> {
        self.run(move |desk| {
            desk.read(|vault| texts.iter().map(|it| vault.as_sent(it, &filter)).collect())
        })
        .await
    }
}
