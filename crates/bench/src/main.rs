//! Times veilrag beside LightRAG on one bundle, in one run, and compares what they return.

#![forbid(unsafe_code)]

mod memory;
mod ours;
mod peer;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use veilrag::Mode;

type Failure = Box<dyn std::error::Error>;

/// Times veilrag beside LightRAG on one bundle, and compares what they return.
#[derive(Parser)]
struct Arguments {
    /// A bundle with queries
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
    /// Fail if any overlap is lower
    #[arg(long, value_name = "JACCARD", default_value_t = 0.0)]
    min_overlap: f64,
    /// Import into this vault and print the peak memory: the part that runs in a process of its own
    #[arg(long, hide = true)]
    import_into: Option<PathBuf>,
}

fn main() -> ExitCode {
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
        return ours::import(&arguments.bundle, vault);
    }
    let ours = ours::run(arguments)?;
    let peer = peer::run(arguments)?;
    match report::print(&ours, &peer)? {
        overlap if overlap >= arguments.min_overlap => Ok(()),
        overlap => {
            Err(format!("an overlap of {overlap:.4} is below {}", arguments.min_overlap).into())
        }
    }
}
