//! Runs veilrag, with default settings and the directory store.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use veilrag::parts::graph::count_tokens;
use veilrag::parts::vault::Statistics;
use veilrag::{BatchQuery, Metadata, Mode, Options, Query, Status, Timings, Vault};

use crate::figures::folder_bytes;
use crate::peer::{Line, Load};
use crate::{Arguments, Failure, memory};

/// Queries that fill the caches before any is timed.
const WARM_UP_QUERIES: usize = 30;

pub struct Ours {
    pub status: Status,
    pub load: Load,
    pub open: Duration,
    pub resident_bytes: Option<u64>,
    pub bundle_bytes: u64,
    pub stored_bytes: u64,
    pub samples: Vec<Sample>,
    /// The mean time of the last mode's queries, one after another with no pause.
    pub sustained: Duration,
    pub statistics: Statistics,
}

pub struct Sample {
    pub line: Line,
    pub timings: Timings,
    /// With eviction and commit.
    pub settled: Duration,
}

pub fn import(bundle: &Path, directory: &Path, options: Options) -> Result<Load, Failure> {
    let started = Instant::now();
    let imported = veilrag::read_import(bundle, &options)?;
    let mut vault = Vault::open_or_create(directory, options)?;
    vault.import(imported, &Metadata::default())?;
    vault.close()?;
    Ok(Load { load_seconds: started.elapsed().as_secs_f64(), peak_bytes: memory::peak_bytes() })
}

/// Imports in a process of its own, so that its memory is not counted with the queries'.
pub fn import_apart(bundle: &Path, directory: &Path) -> Result<Load, Failure> {
    let mut child = Command::new(std::env::current_exe()?);
    child.arg(bundle).arg("--import-into").arg(directory).stderr(Stdio::inherit());
    child.env("VEILRAG_STORE_TOKEN", crate::places::TOKEN);
    Ok(serde_json::from_slice(&child.output()?.stdout).map_err(|_| "the import failed")?)
}

pub fn run(arguments: &Arguments, queries: &[BatchQuery]) -> Result<Ours, Failure> {
    eprintln!("Running veilrag");
    let folder = tempfile::tempdir()?;
    if arguments.compass {
        Vault::create(folder.path(), None, arguments.settings(), Options::default())?.close()?;
    }
    let load = import_apart(&arguments.bundle, folder.path())?;

    count_tokens("");
    let (before, started) = (memory::private_bytes(), Instant::now());
    let mut vault = Vault::open(folder.path(), Options::default())?;
    let open = started.elapsed();
    let resident_bytes =
        memory::private_bytes().zip(before).map(|(now, before)| now.saturating_sub(before));

    let last_mode = *arguments.modes.last().ok_or("give a mode")?;
    for row in queries.iter().cycle().take(WARM_UP_QUERIES) {
        vault.query(&Query { mode: last_mode, ..row.clone().into() })?;
    }
    vault.settle()?;
    let mut samples = Vec::new();
    for row in queries {
        for &mode in &arguments.modes {
            samples.push(sample(&mut vault, row, mode)?);
        }
    }
    let started = Instant::now();
    for row in queries {
        vault.query(&Query { mode: last_mode, ..row.clone().into() })?;
    }
    let statistics = vault.settle()?;
    let sustained = started.elapsed() / queries.len().max(1) as u32;
    let status = vault.status()?;
    vault.close()?;

    Ok(Ours {
        bundle_bytes: folder_bytes(&arguments.bundle)?,
        stored_bytes: folder_bytes(&folder.path().join("store"))?,
        status,
        load,
        open,
        resident_bytes,
        samples,
        sustained,
        statistics,
    })
}

fn sample(vault: &mut Vault, row: &BatchQuery, mode: Mode) -> Result<Sample, Failure> {
    let query = Query { mode, ..row.clone().into() };
    let started = Instant::now();
    let answer = vault.query(&query)?;
    let answered = started.elapsed();
    vault.settle()?;
    let (settled, found) = (started.elapsed(), answer.found);
    let line = Line {
        id: row.id.clone(),
        mode,
        entities: found.entities.into_iter().map(|entity| entity.name).collect(),
        relations: found.relations.into_iter().map(|edge| [edge.source, edge.target]).collect(),
        chunks: found.chunks.into_iter().map(|chunk| chunk.id).collect(),
        ms: answered.as_secs_f64() * 1e3,
    };
    Ok(Sample { line, timings: answer.timings, settled })
}
