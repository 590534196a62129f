//! Runs queries, records all that the store sees of them, and tries to tell them apart by it.
//!
//! ```no_run
//! use veilrag::audit::Auditor;
//! use veilrag::{Options, Query, Vault};
//!
//! let auditor = Auditor::default();
//! let mut vault = Vault::open("vault".as_ref(), auditor.watching(Options::default()))?;
//! let queries = [Query::new("Who has diabetes?"), Query::new("When is the fire drill?")];
//! assert!(auditor.run(&mut vault, &queries, 40)?.differences.is_empty());
//! # Ok::<(), veilrag::Error>(())
//! ```

mod distinguish;
mod view;

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use distinguish::{Difference, Features, Seen, differences, features};
use serde::Serialize;
use veilrag_crypto::{Entropy, sha256};
use veilrag_store::{Access, Observed, Operation, Request, Store};
pub use view::{PLACES, RequestView, View};

use crate::{Error, Options, Query, Retrieved, Vault};

/// With fewer trials the test could find nothing, however plain.
pub const TRIALS: RangeInclusive<u32> = 25..=10_000;
/// How many queries one audit takes.
pub const QUERIES: RangeInclusive<usize> = 2..=16;
/// How often, at most, an audit of a sound vault reports a difference.
pub const FALSE_ALARMS: f64 = 1e-3;

/// Stands between a vault and its store, where the operator stands.
#[derive(Clone, Default)]
pub struct Auditor(Arc<Mutex<Log>>);

#[derive(Default)]
struct Log {
    seen: Vec<Seen>,
    replied_at: Option<Instant>,
    is_unsent: bool,
}

/// What an audit found.
#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    /// How often each query was tried. A trial runs it twice, so that a repetition can show.
    pub trials: u32,
    /// How many numbers were taken from each trial.
    pub measures: usize,
    /// What the store saw of each query.
    pub views: Vec<View>,
    /// The measures by which a query stands out from the others. There should be none.
    pub differences: Vec<Difference>,
    /// What a store with encryption alone would have seen: each result at an address of its own.
    pub control_views: Vec<View>,
    /// What the same test finds in that. It finds nothing only if the results are all the same.
    pub control_differences: Vec<Difference>,
}

impl Auditor {
    /// `options`, for opening the vault that is to be audited.
    pub fn watching(&self, options: Options) -> Options {
        let (auditor, inner) = (self.clone(), options.wrap_store.clone());
        let wrap = move |store: Arc<dyn Store>| -> Arc<dyn Store> {
            let store = inner.as_ref().map_or(store.clone(), |wrap| wrap(store));
            let (asked, answered) = (auditor.clone(), auditor.clone());
            let observer = move |request: Request| {
                let mut log = asked.log();
                // With every block resident there is nothing to gather, and no store is asked.
                log.is_unsent = request.accesses.iter().all(|access| access.slots.is_empty());
                if log.is_unsent {
                    return Ok(());
                }
                let gap = log.replied_at.map_or(Duration::ZERO, |at| at.elapsed());
                log.seen.push(Seen { gap, request });
                Ok(())
            };
            let replied = move || {
                let mut log = answered.log();
                log.replied_at = (!log.is_unsent).then(Instant::now).or(log.replied_at);
            };
            Arc::new(Observed::new(store, observer).on_reply(replied))
        };
        Options { wrap_store: Some(Arc::new(wrap)), ..options }
    }

    /// Tries each of `queries` so many times, in random order, on a vault that it is watching.
    pub fn run(&self, vault: &mut Vault, queries: &[Query], trials: u32) -> Result<Audit, Error> {
        if !QUERIES.contains(&queries.len()) {
            let (least, most) = QUERIES.into_inner();
            return Err(Error::BadRequest(format!("an audit compares {least} to {most} queries")));
        }
        if !TRIALS.contains(&trials) {
            let (least, most) = TRIALS.into_inner();
            return Err(Error::BadRequest(format!("an audit takes {least} to {most} trials")));
        }
        queries.iter().try_for_each(|query| vault.check_query(query))?;
        let mut order: Vec<_> =
            (0..queries.len()).cycle().take(queries.len() * trials as usize).collect();
        let mut stream = veilrag_crypto::Stream::new(&vault.entropy.secret());
        (1..order.len()).for_each(|end| order.swap(end, stream.below(end as u32 + 1) as usize));

        let (mut real, mut control) = (Record::new(queries.len()), Record::new(queries.len()));
        for (done, &index) in (1..).zip(&order) {
            let (first, first_found) = self.watch(vault, &queries[index])?;
            let (second, second_found) = self.watch(vault, &queries[index])?;
            real.add(index, &[first, second]);
            control.add(index, &[first_found, second_found].map(|it| by_stable_addresses(&it)));
            vault.options.progress("auditing")(done, order.len() as u64);
        }
        Ok(Audit {
            trials,
            measures: real.trials.iter().map(|(_, features)| features.len()).max().unwrap_or(0),
            differences: differences(&real.trials, FALSE_ALARMS),
            control_differences: differences(&control.trials, FALSE_ALARMS),
            views: view::side_by_side(&real.tallies),
            control_views: view::side_by_side(&control.tallies),
        })
    }

    fn watch(&self, vault: &mut Vault, query: &Query) -> Result<(Vec<Seen>, Retrieved), Error> {
        // When a query is asked is no secret, so the time before its first round is left out.
        *self.log() = Log::default();
        let found = vault.query(query)?.found;
        vault.settle()?;
        match std::mem::take(&mut self.log().seen) {
            seen if seen.is_empty() => Err(Error::BadRequest(
                "the auditor saw nothing; open the vault with the options of its `watching`".into(),
            )),
            seen => Ok((seen, found)),
        }
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Record {
    trials: Vec<(usize, Features)>,
    tallies: Vec<view::Tally>,
}

impl Record {
    fn new(queries: usize) -> Self {
        Self { trials: Vec::new(), tallies: vec![view::Tally::default(); queries] }
    }

    fn add(&mut self, query: usize, traces: &[Vec<Seen>; 2]) {
        self.trials.push((query, features(traces)));
        traces.iter().for_each(|trace| self.tallies[query].add(trace));
    }
}

fn by_stable_addresses(found: &Retrieved) -> Vec<Seen> {
    let entities = found.entities.iter().map(|entity| entity.name.clone());
    let relations = found.relations.iter().map(|it| format!("{}\0{}", it.source, it.target));
    let names = entities.chain(relations).chain(found.chunks.iter().map(|chunk| chunk.id.clone()));
    let address = |name: String| {
        let [high, low, ..] = sha256(name.as_bytes());
        (u16::from_be_bytes([high, low]).into(), 0)
    };
    let access = Access { slots: names.map(address).collect(), ..Access::default() };
    let request = Request { operation: Operation::Gather, accesses: vec![access] };
    vec![Seen { gap: Duration::ZERO, request }]
}
