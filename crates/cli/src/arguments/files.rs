//! Which files to read, how, and what is known of them.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use veilrag::{Date, Metadata};

#[derive(Args)]
pub struct FileArguments {
    /// Files and folders
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub parsers: ParserArguments,
}

#[derive(Args, Clone)]
pub struct ParserArguments {
    /// Passwords to try on protected PDFs, one a line, besides VEILRAG_DOCUMENT_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// The most time that parsing one file may take
    #[arg(long, value_name = "SECONDS", default_value_t = veilrag::readers::limits::PARSER_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub parser_time: u32,
    /// The most memory that parsing one file may take
    #[arg(long, value_name = "MIB", default_value_t = veilrag::readers::limits::PARSER_MEBIBYTES)]
    #[arg(value_parser = clap::value_parser!(u32).range(16..))]
    pub parser_memory: u32,
}

#[derive(Args)]
pub struct MetadataArguments {
    /// A label to filter or erase by, such as a patient's number (repeatable)
    #[arg(long = "label", value_name = "LABEL", value_parser = NonEmpty::new())]
    labels: Vec<String>,
    /// Drop the labels that the documents have, and keep only those given
    #[arg(long)]
    relabel: bool,
    /// The documents' date
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<Date>,
}

impl From<MetadataArguments> for Metadata {
    fn from(MetadataArguments { labels, relabel, date }: MetadataArguments) -> Self {
        Self { labels, relabel, date, sources: Vec::new() }
    }
}
