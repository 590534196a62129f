//! Times a default ingest of text files into a new vault, stage by stage.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use veilrag::parts::graph::count_tokens;
use veilrag::readers::{ReadOptions, Reading};
use veilrag::{Event, Metadata, Options, Rules, Vault};

use crate::{Failure, memory};

/// All that no other stage claims: merging, loading models, and the vault's transactions.
const STORING: &str = "storing";
const TIMED: [&str; 3] = ["anonymising", "extracting", "embedding"];

struct Stopwatch {
    stage: &'static str,
    since: Instant,
    totals: BTreeMap<&'static str, Duration>,
}

impl Stopwatch {
    fn enter(&mut self, stage: &'static str) {
        *self.totals.entry(self.stage).or_default() += self.since.elapsed();
        (self.stage, self.since) = (stage, Instant::now());
    }
}

pub fn run(path: &Path, anonymizes: bool) -> Result<(), Failure> {
    let read = || Reading::new(&[path.to_owned()], ReadOptions::default());
    let tokens: f64 = read().flatten().map(|it| f64::from(count_tokens(&it.text))).sum();

    let (start, folder) = (Instant::now(), tempfile::tempdir()?);
    let watch = Stopwatch { stage: STORING, since: start, totals: BTreeMap::new() };
    let watch = Arc::new(Mutex::new(watch));
    let shared = watch.clone();
    let enter = move |stage| shared.lock().unwrap_or_else(PoisonError::into_inner).enter(stage);
    let told = enter.clone();
    let on_event = move |event: Event<'_>| {
        if let Event::Progress { stage, done, total } = event {
            told(if done < total && TIMED.contains(&stage) { stage } else { STORING });
        }
    };
    let options = Options { on_event: Some(Arc::new(on_event)), ..Options::default() };
    let mut vault = Vault::open_or_create(folder.path(), options)?;
    if anonymizes {
        vault.anonymize(&Rules::default())?;
    }
    enter("reading");
    for documents in read() {
        enter(STORING);
        vault.ingest(&documents, &Metadata::default())?;
        enter("reading");
    }
    enter(STORING);
    let counts = vault.status()?.counts;
    vault.close()?;
    enter(STORING);

    println!(
        "{tokens} tokens: {counts:?}\n{:12} {:>8} {:>16}",
        "stage", "seconds", "tokens a second"
    );
    let totals = std::mem::take(&mut watch.lock().unwrap_or_else(PoisonError::into_inner).totals);
    for (stage, time) in totals.into_iter().chain([("all", start.elapsed())]) {
        println!("{stage:12} {:8.2} {:16.0}", time.as_secs_f64(), tokens / time.as_secs_f64());
    }
    memory::peak_bytes().inspect(|bytes| println!("Peak memory: {} MB", bytes / 1_000_000));
    Ok(())
}
