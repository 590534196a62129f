//! What a search takes.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use clap::{Args, ValueEnum};
use veilrag::{ChunkPick, Date, Filter, Limits, Mode, Query, Vault};

use super::settings::LimitsArguments;

#[derive(Args)]
pub struct QueryArguments {
    /// The question
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    pub text: Option<String>,
    /// Run each query of a bundle, or of JSON Lines rows {id, query}, and print a line for each
    #[arg(long, value_name = "PATH")]
    pub batch: Option<PathBuf>,
    /// Keep this many of a batch's queries under way, so that they share rounds and commits
    #[arg(long, value_name = "N", default_value_t = 1, requires = "batch")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub clients: u16,
    /// naive, local, global, hybrid, mix or multihop
    #[arg(long, value_name = "M", default_value = "mix")]
    pub mode: Mode,
    /// How entities and relations choose among their source chunks
    #[arg(long, value_enum, ignore_case = true, default_value = "vector")]
    pub chunk_pick: Pick,
    #[command(flatten)]
    pub search: SearchArguments,
}

/// What all the commands that search have in common.
#[derive(Args)]
pub struct SearchArguments {
    /// Have a cross-encoder choose and order the chunks, from a pool of --rerank-pool
    #[arg(long)]
    rerank: bool,
    #[command(flatten)]
    limits: LimitsArguments,
    /// Only the document with this id (repeatable)
    #[arg(long = "document", value_name = "ID", help_heading = "Filters")]
    documents: Option<Vec<String>>,
    /// Only this file, or the files under this folder, as `documents` lists them (repeatable)
    #[arg(long = "path", value_name = "PATH", value_parser = NonEmpty::new(), help_heading = "Filters")]
    paths: Option<Vec<String>>,
    /// Only documents with this label, or any of several (repeatable)
    #[arg(long = "label", value_name = "LABEL", help_heading = "Filters")]
    labels: Option<Vec<String>>,
    /// Only documents of this date or later
    #[arg(long, value_name = "YYYY-MM-DD", help_heading = "Filters")]
    since: Option<Date>,
    /// Only documents of this date or earlier
    #[arg(long, value_name = "YYYY-MM-DD", help_heading = "Filters")]
    until: Option<Date>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Pick {
    /// Those nearest the question
    Vector,
    /// Those cited most
    Weight,
}

impl SearchArguments {
    /// `query` with all that does not depend on the vault.
    pub fn shape(&self, query: Query) -> Query {
        let filter = Filter {
            documents: self.documents.clone().map(FromIterator::from_iter),
            paths: self.paths.clone(),
            labels: self.labels.clone(),
            since: self.since,
            until: self.until,
            clearance: None,
        };
        Query { filter, rerank: self.rerank, ..query }
    }

    /// The limits for `vault`, with at most so many `chunks` unless more are asked for.
    pub fn limits(&self, vault: &Vault, chunks: u32) -> Limits {
        let most = vault.settings().limits;
        self.limits.over(Limits { chunk_top_k: most.chunk_top_k.min(chunks), ..most })
    }
}

impl From<Pick> for ChunkPick {
    fn from(pick: Pick) -> Self {
        match pick {
            Pick::Vector => Self::Vector,
            Pick::Weight => Self::Weight,
        }
    }
}
