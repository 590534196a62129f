//! Entities and relations, changed by hand.

use veilrag::Subject;

use crate::arguments::{EntityCommand, RelationCommand};
use crate::failure::Failure;
use crate::session::Session;

pub fn entity(session: &Session, command: EntityCommand) -> Result<(), Failure> {
    session.with_vault(|vault| {
        Ok(match command {
            EntityCommand::Create { name, fields, sources } => {
                vault.create_record(&Subject::Entity(name), &fields.into(), &sources)
            }
            EntityCommand::Edit { name, fields } => {
                vault.edit_record(&Subject::Entity(name), &fields.into())
            }
            EntityCommand::Merge { names, into } => {
                vault.merge_entities(&names.iter().map(String::as_str).collect::<Vec<_>>(), &into)
            }
            EntityCommand::Delete { name } => vault.delete_record(&Subject::Entity(name)),
        }?)
    })?;
    session.done("Done.")
}

pub fn relation(session: &Session, command: RelationCommand) -> Result<(), Failure> {
    session.with_vault(|vault| {
        Ok(match command {
            RelationCommand::Create { ends, fields, sources } => {
                vault.create_record(&ends.into(), &fields.into(), &sources)
            }
            RelationCommand::Edit { ends, fields } => {
                vault.edit_record(&ends.into(), &fields.into())
            }
            RelationCommand::Delete(ends) => vault.delete_record(&ends.into()),
        }?)
    })?;
    session.done("Done.")
}
