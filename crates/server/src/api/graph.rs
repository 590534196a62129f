//! Looking around the graph.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;
use veilrag::parts::ingest::fold;
use veilrag::{FoundEntity, FoundRelation};

use super::{AtDesk, Reply};
use crate::Problem;
use crate::body::Parameters;

const MAX_NODES: usize = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Around {
    /// An entity's name, or `*` for those with the most relations.
    label: String,
    /// By default 3.
    max_depth: Option<usize>,
    /// By default, and at most, 1,000.
    max_nodes: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Top {
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Search {
    q: String,
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Named {
    name: String,
}

/// The entities near one, and the relations among them.
#[utoipa::path(get, path = "/graphs", params(Around), responses((status = 200, body = Object)))]
pub(super) async fn around(State(desk): AtDesk, Parameters(asked): Parameters<Around>) -> Reply {
    let (depth, most) = (asked.max_depth.unwrap_or(3), asked.max_nodes.unwrap_or(MAX_NODES));
    if depth == 0 || most == 0 {
        return Err(Problem::invalid("max_depth and max_nodes count from 1"));
    }
    desk.run(move |desk| {
        let centre = Some(&*asked.label).filter(|&label| label != "*");
        let found = desk.read(|vault| vault.neighbourhood(centre, depth, most.min(MAX_NODES)))?;
        let node = |it: &FoundEntity| json!({ "id": it.name, "labels": [it.name], "properties": properties(it) });
        let edge = |it @ FoundRelation { source, target, .. }: &FoundRelation| {
            let id = format!("{source}-{target}");
            json!({ "id": id, "type": "DIRECTED", "source": source, "target": target, "properties": it.data() })
        };
        Ok(Json(json!({
            "nodes": Value::from_iter(found.entities.iter().map(node)),
            "edges": Value::from_iter(found.relations.iter().map(edge)),
            "is_truncated": found.is_truncated,
        })))
    })
    .await
}

/// Every entity's name, in order.
#[utoipa::path(get, path = "/graph/label/list", responses((status = 200, body = Vec<String>)))]
pub(super) async fn names(State(desk): AtDesk) -> Result<Json<Vec<String>>, Problem> {
    desk.run(|desk| {
        let mut names = desk.read(|vault| vault.entity_names(usize::MAX))?;
        names.sort_unstable();
        Ok(Json(names))
    })
    .await
}

/// The names of the entities with the most relations: by default 300.
#[utoipa::path(get, path = "/graph/label/popular", params(Top),
    responses((status = 200, body = Vec<String>)))]
pub(super) async fn popular(
    State(desk): AtDesk,
    Parameters(Top { limit }): Parameters<Top>,
) -> Result<Json<Vec<String>>, Problem> {
    desk.run(move |desk| desk.read(|vault| vault.entity_names(limit.unwrap_or(300))))
        .await
        .map(Json)
}

/// The names that have `q` in any case, best first: by default 50.
#[utoipa::path(get, path = "/graph/label/search", params(Search),
    responses((status = 200, body = Vec<String>)))]
pub(super) async fn search(
    State(desk): AtDesk,
    Parameters(Search { q, limit }): Parameters<Search>,
) -> Result<Json<Vec<String>>, Problem> {
    desk.run(move |desk| {
        let (wanted, names) = (fold(q.trim()), desk.read(|vault| vault.entity_names(usize::MAX))?);
        let rank = |name: String| Some((fold(&name).find(&wanted)? > 0, name.len(), name));
        let mut found =
            Vec::from_iter(names.into_iter().filter(|_| !wanted.is_empty()).filter_map(rank));
        found.sort_unstable();
        Ok(Json(found.into_iter().take(limit.unwrap_or(50)).map(|(.., name)| name).collect()))
    })
    .await
}

/// Whether there is an entity of exactly this name.
#[utoipa::path(get, path = "/graph/entity/exists", params(Named), responses((status = 200, body = Object)))]
pub(super) async fn exists(
    State(desk): AtDesk,
    Parameters(Named { name }): Parameters<Named>,
) -> Reply {
    let exists = desk.run(move |desk| desk.read(|vault| vault.has_entity(&name))).await?;
    Ok(Json(json!({ "exists": exists })))
}

pub(super) fn properties(entity: &FoundEntity) -> Value {
    let mut properties = entity.data();
    properties["entity_id"] = entity.name.clone().into();
    properties
}
