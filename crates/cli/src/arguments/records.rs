//! Changes to the graph by hand.

use clap::{Args, Subcommand};
use veilrag::{RecordFields, Subject};

#[derive(Subcommand)]
pub enum EntityCommand {
    /// Add an entity
    Create {
        /// The new entity's name
        name: String,
        #[command(flatten)]
        fields: EntityFields,
        /// The id of a document or chunk that it cites and is erased with (repeatable)
        #[arg(long = "source", value_name = "ID")]
        sources: Vec<String>,
    },
    /// Change an entity's type or description
    Edit {
        /// Its name, exactly as a query shows it
        name: String,
        #[command(flatten)]
        fields: EntityFields,
    },
    /// Merge entities and their relations into one, or rename one
    Merge {
        /// Their names, exactly as a query shows them
        #[arg(required = true)]
        names: Vec<String>,
        /// The entity that remains, which may be new
        #[arg(long, value_name = "NAME")]
        into: String,
    },
    /// Delete an entity and its relations
    Delete {
        /// Its name, exactly as a query shows it
        name: String,
    },
}

#[derive(Subcommand)]
pub enum RelationCommand {
    /// Add a relation between two entities
    Create {
        #[command(flatten)]
        ends: Ends,
        #[command(flatten)]
        fields: RelationFields,
        /// The id of a document or chunk that it cites and is erased with (repeatable)
        #[arg(long = "source", value_name = "ID")]
        sources: Vec<String>,
    },
    /// Change a relation's keywords, description or weight
    Edit {
        #[command(flatten)]
        ends: Ends,
        #[command(flatten)]
        fields: RelationFields,
    },
    /// Delete a relation
    Delete(Ends),
}

#[derive(Args)]
pub struct Ends {
    /// The entity at one end
    one: String,
    /// The entity at the other
    other: String,
}

#[derive(Args)]
#[group(required = true)]
pub struct EntityFields {
    /// Such as person or organization
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// What is known of it
    #[arg(long)]
    description: Option<String>,
}

#[derive(Args)]
#[group(required = true)]
pub struct RelationFields {
    /// What kind of relation it is, separated by commas
    #[arg(long)]
    keywords: Option<String>,
    /// What is known of it
    #[arg(long)]
    description: Option<String>,
    /// Its strength
    #[arg(long)]
    weight: Option<f64>,
}

impl From<Ends> for Subject {
    fn from(Ends { one, other }: Ends) -> Self {
        Self::Relation(one, other)
    }
}

impl From<EntityFields> for RecordFields {
    fn from(EntityFields { kind, description }: EntityFields) -> Self {
        Self { label: kind, description, weight: None }
    }
}

impl From<RelationFields> for RecordFields {
    fn from(RelationFields { keywords, description, weight }: RelationFields) -> Self {
        Self { label: keywords, description, weight }
    }
}
