//! Runs veilrag, with default settings and the directory store.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use veilrag::parts::graph::count_tokens;
use veilrag::parts::store::{Observed, Request};
use veilrag::parts::vault::Statistics;
use veilrag::{BatchQuery, Metadata, Mode, Options, Query, Status, Timings, Vault};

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
    pub traffic: Vec<Traffic>,
}

pub struct Sample {
    pub line: Line,
    pub timings: Timings,
    /// With eviction and commit.
    pub settled: Duration,
}

/// What one query cost in the store.
pub struct Traffic {
    pub rounds_to_answer: usize,
    pub bytes_to_answer: usize,
    pub bytes: usize,
}

/// Runs in a process of its own, so that its peak memory is its own.
pub fn import(bundle: &Path, directory: &Path) -> Result<(), Failure> {
    let started = Instant::now();
    let imported = veilrag::read_import(bundle, &Options::default())?;
    let mut vault = Vault::open_or_create(directory, Options::default())?;
    vault.import(imported, &Metadata::default())?;
    vault.close()?;
    let seconds = started.elapsed().as_secs_f64();
    println!(
        "{}",
        serde_json::json!({ "load_seconds": seconds, "peak_bytes": memory::peak_bytes() })
    );
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<Ours, Failure> {
    eprintln!("Running veilrag");
    let mut queries = veilrag::read_queries(&arguments.bundle)?;
    queries.truncate(arguments.limit.unwrap_or(usize::MAX));
    let folder = tempfile::tempdir()?;
    let mut child = Command::new(std::env::current_exe()?);
    child.arg(&arguments.bundle).arg("--import-into").arg(folder.path()).stderr(Stdio::inherit());
    let load = serde_json::from_slice(&child.output()?.stdout).map_err(|_| "the import failed")?;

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
    for row in &queries {
        for &mode in &arguments.modes {
            samples.push(sample(&mut vault, row, mode)?);
        }
    }
    let started = Instant::now();
    for row in &queries {
        vault.query(&Query { mode: last_mode, ..row.clone().into() })?;
    }
    let statistics = vault.settle()?;
    let sustained = started.elapsed() / queries.len().max(1) as u32;
    let status = vault.status()?;
    vault.close()?;

    Ok(Ours {
        traffic: traffic(folder.path(), &queries, last_mode)?,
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

/// Counts requests in a pass of its own, since watching them takes time. Those that the asking
/// thread makes are the ones that the answer waits for.
fn traffic(directory: &Path, queries: &[BatchQuery], mode: Mode) -> Result<Vec<Traffic>, Failure> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (log, asker) = (seen.clone(), std::thread::current().id());
    let observer = move |request: Request| {
        let is_awaited = std::thread::current().id() == asker;
        log.lock().unwrap_or_else(PoisonError::into_inner).push((is_awaited, request.bytes()));
        Ok(())
    };
    let wrap = move |store| Arc::new(Observed::new(store, observer.clone())) as _;
    let mut vault =
        Vault::open(directory, Options { wrap_store: Some(Arc::new(wrap)), ..Options::default() })?;
    let take = || std::mem::take(&mut *seen.lock().unwrap_or_else(PoisonError::into_inner));
    take();
    let mut all = Vec::new();
    for row in queries {
        vault.query(&Query { mode, ..row.clone().into() })?;
        vault.settle()?;
        let requests = take();
        let awaited = || requests.iter().filter(|(is_awaited, _)| *is_awaited);
        all.push(Traffic {
            rounds_to_answer: awaited().count(),
            bytes_to_answer: awaited().map(|(_, bytes)| bytes).sum(),
            bytes: requests.iter().map(|(_, bytes)| bytes).sum(),
        });
    }
    vault.close()?;
    Ok(all)
}

fn folder_bytes(folder: &Path) -> std::io::Result<u64> {
    std::fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len())).sum()
}
