//! Entities and relations, changed by hand.

use veilrag_graph::{Fragment, Subject};
use veilrag_ingest::limits::MAX_NAME_BYTES;

use crate::{Error, Vault};

/// What to say of an entity or a relation. A field that is `None` stays as it is.
#[derive(Clone, Debug, Default)]
pub struct RecordFields {
    /// An entity's type, or a relation's keywords.
    pub label: Option<String>,
    /// Its description.
    pub description: Option<String>,
    /// A relation's strength.
    pub weight: Option<f64>,
}

impl Vault {
    /// Adds an entity, or a relation between two that exist. It cites `sources`, which are ids
    /// of documents or chunks, and is erased with them. With none it stays until it is deleted.
    pub fn create_record(
        &mut self,
        subject: &Subject,
        fields: &RecordFields,
        sources: &[String],
    ) -> Result<(), Error> {
        self.check_record(subject, fields)?;
        let sources = self.catalog.chunks_named(sources)?;
        let (subject, fields) = match subject {
            Subject::Entity(name) => {
                (Subject::Entity(self.as_storable(name)?), self.storable(fields)?)
            }
            Subject::Relation(..) => (self.as_stored(subject), self.storable(fields)?),
        };
        let mut edit = self.edit()?;
        edit.create(&subject, &fields, sources)?;
        edit.commit().map(drop)
    }

    /// Changes an entity or a relation. Erasing or replacing any source that it has now undoes
    /// the change, since the new text may repeat what that source said.
    pub fn edit_record(&mut self, subject: &Subject, fields: &RecordFields) -> Result<(), Error> {
        self.check_record(subject, fields)?;
        let (subject, fields) = (self.as_stored(subject), self.storable(fields)?);
        let mut edit = self.edit()?;
        edit.overwrites = true;
        edit.change(&subject, &fields)?;
        edit.commit().map(drop)
    }

    /// Deletes a relation, or an entity with its relations. Their source chunks stay.
    pub fn delete_record(&mut self, subject: &Subject) -> Result<(), Error> {
        let subject = self.as_stored(subject);
        let mut edit = self.edit()?;
        edit.delete(&subject)?;
        edit.commit().map(drop)
    }

    /// Deletes every entity and relation. Chunks stay.
    pub fn delete_graph(&mut self) -> Result<(), Error> {
        let mut edit = self.edit()?;
        edit.delete_all()?;
        edit.commit().map(drop)
    }

    /// Merges the entities `names`, with their relations, into `target`. If that is a new name,
    /// merging one entity renames it. An erasure does not undo a merge: `target` keeps its name
    /// while any merged entity has a source left.
    pub fn merge_entities(&mut self, names: &[&str], target: &str) -> Result<(), Error> {
        self.check_record(&Subject::Entity(target.to_owned()), &RecordFields::default())?;
        let names = Vec::from_iter(names.iter().map(|name| self.as_documents_say(name)));
        let target = self.as_storable(target)?;
        let mut edit = self.edit()?;
        edit.merge(&Vec::from_iter(names.iter().map(String::as_str)), &target)?;
        edit.commit().map(drop)
    }

    pub(crate) fn as_stored(&self, subject: &Subject) -> Subject {
        let name = |name| self.as_documents_say(name);
        match subject {
            Subject::Relation(one, other) => Subject::relation(&name(one), &name(other)),
            Subject::Entity(own) => Subject::Entity(name(own)),
        }
    }

    fn storable(&self, fields: &RecordFields) -> Result<RecordFields, Error> {
        let text = |text: &Option<String>| text.as_ref().map(|it| self.as_storable(it)).transpose();
        Ok(RecordFields {
            label: text(&fields.label)?,
            description: text(&fields.description)?,
            ..*fields
        })
    }

    fn check_record(&self, subject: &Subject, fields: &RecordFields) -> Result<(), Error> {
        let fault = match (subject, fields.weight) {
            (Subject::Entity(name), _) if name.trim().is_empty() || name.len() > MAX_NAME_BYTES => {
                format!("an entity's name must have from 1 to {MAX_NAME_BYTES} bytes")
            }
            (Subject::Entity(_), Some(_)) => {
                "only a relation has a weight; leave it out".to_owned()
            }
            (_, Some(weight)) if !(weight as f32).is_finite() => {
                "a weight must be a finite number between -3e38 and 3e38".to_owned()
            }
            _ => return self.embedder.matching(&self.catalog.embedding).map(drop),
        };
        Err(Error::BadRequest(fault))
    }
}

impl RecordFields {
    pub(crate) fn apply_to(&self, fragment: &mut Fragment) {
        if let Some(label) = &self.label {
            fragment.label.clone_from(label);
        }
        if let Some(description) = &self.description {
            fragment.description.clone_from(description);
        }
        fragment.weight = self.weight.unwrap_or(fragment.weight);
    }
}
