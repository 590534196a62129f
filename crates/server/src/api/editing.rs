//! Changing the graph by hand.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;
use veilrag::parts::graph::SEPARATOR;
use veilrag::parts::ingest::check_name;
use veilrag::{Error, FoundRelation, RecordFields, Subject, Vault};

use super::graph::properties;
use super::{AtDesk, Reply};
use crate::Desk;
use crate::body::Body;

/// What to say of an entity or a relation. Other fields are ignored.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default)]
struct Fields {
    /// A new name for an entity.
    entity_name: Option<String>,
    entity_type: Option<String>,
    keywords: Option<String>,
    description: Option<String>,
    weight: Option<f64>,
    /// For a new record: the documents or chunks that it cites, and is erased with.
    source_id: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct EntityChange {
    entity_name: String,
    #[serde(default, alias = "updated_data")]
    entity_data: Fields,
    #[serde(default)]
    allow_rename: bool,
    #[serde(default)]
    allow_merge: bool,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RelationChange {
    #[serde(alias = "source_id")]
    source_entity: String,
    #[serde(alias = "target_id")]
    target_entity: String,
    #[serde(default, alias = "updated_data")]
    relation_data: Fields,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Merge {
    entities_to_change: Vec<String>,
    entity_to_change_into: String,
}

/// Adds an entity.
#[utoipa::path(post, path = "/graph/entity/create", request_body = EntityChange,
    responses((status = 200, body = Object)))]
pub(super) async fn create_entity(State(desk): AtDesk, Body(asked): Body<EntityChange>) -> Reply {
    create(desk, Subject::Entity(asked.entity_name), asked.entity_data).await
}

/// Changes an entity by its `updated_data`, and with permission renames or merges it.
#[utoipa::path(post, path = "/graph/entity/edit", request_body = EntityChange,
    responses((status = 200, body = Object)))]
pub(super) async fn edit_entity(State(desk): AtDesk, Body(asked): Body<EntityChange>) -> Reply {
    let EntityChange { entity_name: old, entity_data: fields, allow_rename, allow_merge } = asked;
    let new = fields.entity_name.clone().unwrap_or_else(|| old.clone());
    // The fields are stored before the name, which must not then be refused.
    check_name("the entity's name", new.trim())
        .map_err(|fault| crate::Problem::bad(fault.to_string()))?;
    let (is_renamed, names) = (new != old, [old.clone(), new.clone()]);
    let (mut reply, is_merged) = change(desk, 0, Subject::Entity(new.clone()), move |vault, _| {
        let is_merged = is_renamed && vault.has_entity(&new)?;
        if is_renamed && !allow_rename || is_merged && !allow_merge {
            let fault =
                "a new name needs allow_rename, and one that already exists allow_merge too";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        let subject = Subject::Entity(old.clone());
        if let fields @ (RecordFields { label: Some(_), .. }
        | RecordFields { description: Some(_), .. }) = fields.of(&subject)
        {
            vault.edit_record(&subject, &fields)?;
        }
        is_renamed.then(|| vault.merge_entities(&[&old], &new)).transpose()?;
        Ok(is_merged)
    })
    .await?;
    reply["operation_summary"] = json!({
        "merged": is_merged,
        "merge_status": if is_merged { "success" } else { "not_attempted" },
        "operation_status": "success",
        "renamed": is_renamed,
        "target_entity": is_merged.then_some(&names[1]),
        "final_entity": names[1],
    });
    Ok(reply)
}

/// Merges entities and their relations into one.
#[utoipa::path(post, path = "/graph/entities/merge", request_body = Merge,
    responses((status = 200, body = Object)))]
pub(super) async fn merge_entities(State(desk): AtDesk, Body(asked): Body<Merge>) -> Reply {
    let Merge { entities_to_change: names, entity_to_change_into: target } = asked;
    if names.is_empty() {
        return Err(crate::Problem::invalid("give at least one of entities_to_change"));
    }
    let subject = Subject::Entity(target.clone());
    let merge = move |vault: &mut Vault, _: &Subject| {
        vault.merge_entities(&Vec::from_iter(names.iter().map(String::as_str)), &target)
    };
    Ok(change(desk, 0, subject, merge).await?.0)
}

/// Deletes an entity and its relations.
#[utoipa::path(delete, path = "/graph/entity/delete", request_body = EntityChange,
    responses((status = 200, body = Object)))]
pub(super) async fn delete_entity(State(desk): AtDesk, Body(asked): Body<EntityChange>) -> Reply {
    delete(desk, Subject::Entity(asked.entity_name)).await
}

/// Adds a relation between two entities.
#[utoipa::path(post, path = "/graph/relation/create", request_body = RelationChange,
    responses((status = 200, body = Object)))]
pub(super) async fn create_relation(
    State(desk): AtDesk,
    Body(asked): Body<RelationChange>,
) -> Reply {
    create(desk, asked.subject(), asked.relation_data).await
}

/// Changes the relation between `source_id` and `target_id` by its `updated_data`.
#[utoipa::path(post, path = "/graph/relation/edit", request_body = RelationChange,
    responses((status = 200, body = Object)))]
pub(super) async fn edit_relation(State(desk): AtDesk, Body(asked): Body<RelationChange>) -> Reply {
    let subject = asked.subject();
    let fields = asked.relation_data.of(&subject);
    Ok(change(desk, 0, subject, move |vault, subject| vault.edit_record(subject, &fields)).await?.0)
}

/// Deletes a relation.
#[utoipa::path(delete, path = "/graph/relation/delete", request_body = RelationChange,
    responses((status = 200, body = Object)))]
pub(super) async fn delete_relation(
    State(desk): AtDesk,
    Body(asked): Body<RelationChange>,
) -> Reply {
    delete(desk, asked.subject()).await
}

async fn create(desk: Arc<Desk>, subject: Subject, fields: Fields) -> Reply {
    // LightRAG's own mark for a record with no source.
    let sources = fields.source_id.iter().flat_map(|ids| ids.split(SEPARATOR));
    let sources = Vec::from_iter(
        sources.filter(|id| !["", "manual_creation"].contains(id)).map(str::to_owned),
    );
    let fields = fields.of(&subject);
    let create =
        move |vault: &mut Vault, subject: &Subject| vault.create_record(subject, &fields, &sources);
    Ok(change(desk, 1, subject, create).await?.0)
}

async fn delete(desk: Arc<Desk>, subject: Subject) -> Reply {
    desk.run(move |desk| desk.update(None, |vault| vault.delete_record(&subject))).await?;
    Ok(Json(
        json!({ "status": "success", "doc_id": "", "message": "It is deleted.", "status_code": 200 }),
    ))
}

/// Does `work`, which adds so many `records`, and replies with `subject` as it then is.
async fn change<T: Send + 'static>(
    desk: Arc<Desk>,
    records: usize,
    subject: Subject,
    work: impl FnOnce(&mut Vault, &Subject) -> Result<T, Error> + Send + 'static,
) -> Result<(Json<serde_json::Value>, T), crate::Problem> {
    let work = move |vault: &mut Vault| Ok((work(vault, &subject)?, vault.record(&subject)?));
    let (outcome, found) = desk.run(move |desk| desk.update(Some(records), work)).await?;
    let data =
        found.entities.first().map(properties).or(found.relations.first().map(FoundRelation::data));
    Ok((Json(json!({ "status": "success", "message": "It is stored.", "data": data })), outcome))
}

impl RelationChange {
    fn subject(&self) -> Subject {
        Subject::relation(&self.source_entity, &self.target_entity)
    }
}

impl Fields {
    fn of(self, subject: &Subject) -> RecordFields {
        let Self { entity_type, keywords, description, weight, .. } = self;
        match subject {
            Subject::Entity(_) => RecordFields { label: entity_type, description, weight: None },
            Subject::Relation(..) => RecordFields { label: keywords, description, weight },
        }
    }
}
