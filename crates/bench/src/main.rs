//! Times veilrag beside LightRAG on one bundle, in one run, and compares what they return.

#![forbid(unsafe_code)]

mod figures;
mod flat;
mod http;
mod indexes;
mod ingest;
mod memory;
mod ours;
mod peer;
mod places;
mod plot;
mod report;
mod snapshots;
mod soak;
mod stores;
mod tenants;
mod vectors;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use veilrag::{Index, Mode, Settings};

type Failure = Box<dyn std::error::Error>;

/// Times veilrag beside LightRAG on one bundle, and compares what they return.
#[derive(Parser)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
struct Arguments {
    /// A bundle with queries, or with --ingest a file or a folder of documents
    #[arg(required_unless_present = "tenants", default_value = ".", hide_default_value = true)]
    bundle: PathBuf,
    /// The modes to run, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "naive,local,global,hybrid,mix")]
    modes: Vec<Mode>,
    /// Only the first N queries
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// A Python that has the packages of bench/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Read LightRAG's lines from an earlier run. Its times are then not from this one
    #[arg(long, value_name = "FILE")]
    peer_lines: Option<PathBuf>,
    /// Give the vault the Compass index
    #[arg(long)]
    compass: bool,
    /// Fail if any overlap is lower
    #[arg(long, value_name = "JACCARD", default_value_t = 0.0)]
    min_overlap: f64,
    /// In place of the comparison, time mix queries in these stores, with 1 and 16 clients
    #[arg(long, value_delimiter = ',', value_name = "KINDS")]
    stores: Vec<places::Kind>,
    /// Fail if a query to the server takes more bytes on the wire: to the answer, and in all
    #[arg(long, num_args = 2, value_names = ["ANSWER", "ALL"], requires = "stores")]
    max_bytes: Vec<f64>,
    /// Run this many queries in a row in each store, and report what grows
    #[arg(long, value_name = "N", requires = "stores")]
    soak: Option<usize>,
    /// Time a snapshot beside its vault in each store, with one reader and with several
    #[arg(long, requires = "stores")]
    snapshot: bool,
    /// In place of the comparison, search one index of each kind at these sizes, such as 100000x384
    #[arg(long, value_delimiter = ',', value_name = "SIZES")]
    indexes: Vec<indexes::Size>,
    /// Draw them in this SVG file, with those of earlier runs, which a .jsonl file beside it keeps
    #[arg(long, value_name = "FILE", requires = "indexes")]
    plot: Option<PathBuf>,
    /// In place of the comparison, time each stage of an ingest
    #[arg(long)]
    ingest: bool,
    /// Anonymise what is ingested
    #[arg(long, requires = "ingest")]
    anonymize: bool,
    /// In place of the comparison, time text queries through the library and through HTTP
    #[arg(long)]
    http: bool,
    /// In place of the comparison, load a simulated service that has this many tenants
    #[arg(long, value_name = "N")]
    tenants: Option<usize>,
    /// For how long
    #[arg(long, default_value_t = 600, requires = "tenants")]
    seconds: u64,
    /// Import into this vault and print the peak memory: the part that runs in a process of its own
    #[arg(long, hide = true)]
    import_into: Option<PathBuf>,
    /// Open an index under this key and print its memory, likewise
    #[arg(long, hide = true)]
    open_flat: Option<String>,
}

impl Arguments {
    fn settings(&self) -> Settings {
        let index = if self.compass { Index::Compass } else { Index::Auto };
        Settings { index, ..Settings::default() }
    }
}

fn main() -> ExitCode {
    veilrag::readers::serve_if_parser();
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<(), Failure> {
    if let Some(vault) = &arguments.import_into {
        let load = ours::import(&arguments.bundle, vault, veilrag::Options::default())?;
        return Ok(serde_json::to_writer(std::io::stdout(), &load)?);
    }
    if let Some(root) = &arguments.open_flat {
        return indexes::print_memory(&arguments.bundle, root);
    }
    if let Some(count) = arguments.tenants {
        return tenants::run(count, std::time::Duration::from_secs(arguments.seconds));
    }
    if arguments.ingest {
        return ingest::run(&arguments.bundle, arguments.anonymize);
    }
    let mut rows = veilrag::read_queries(&arguments.bundle)?;
    rows.truncate(arguments.limit.unwrap_or(usize::MAX));
    if rows.is_empty() {
        return Err("there are no queries to run".into());
    }
    if arguments.http || !arguments.stores.is_empty() || !arguments.indexes.is_empty() {
        let queries = Vec::from_iter(rows.into_iter().map(Into::into));
        return match arguments.soak {
            _ if arguments.http => http::run(arguments, &queries),
            _ if arguments.snapshot => snapshots::run(arguments, &queries),
            _ if !arguments.indexes.is_empty() => indexes::run(arguments, &queries),
            Some(count) => soak::run(arguments, &queries, count),
            None => stores::run(arguments, &queries),
        };
    }
    let ours = ours::run(arguments, &rows)?;
    let peer = peer::run(arguments)?;
    match report::print(&ours, &peer)? {
        overlap if overlap >= arguments.min_overlap => Ok(()),
        overlap => {
            Err(format!("an overlap of {overlap:.4} is below {}", arguments.min_overlap).into())
        }
    }
}
