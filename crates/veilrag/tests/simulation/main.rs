//! Random operations against a plain model, over a store and an anchor that fail and lie.
//!
//! A seed fixes a whole run. `VEILRAG_SIMULATION_RUNS=10000` runs that many seeds in place of the
//! quick share, and `VEILRAG_SIMULATION_SEED=7` runs one. `--nocapture` shows what they did.

mod dice;
mod disk;
mod engine;
mod forgery;
mod model;
mod operation;
mod port;
mod report;
mod run;
#[path = "../support/mod.rs"]
mod support;
mod watch;
mod world;

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use forgery::Forgery;
use report::{Report, Tally, Violation};
use run::simulate;
use world::Plant;

const QUICK_RUNS: u64 = 200;

/// What the quick share must reach, beside each fault at each kind of request.
const HAPPENINGS: [&str; 33] = [
    "ask",
    "ask together",
    "answer",
    "add",
    "replace",
    "ingest a long change",
    "erase",
    "shred",
    "configure",
    "verify",
    "close",
    "audit",
    "growth",
    "recovery",
    "rebuild spills",
    "commit writes a checkpoint",
    "update of many transactions",
    "second engine",
    "a superseded engine is used",
    "a failed engine answers",
    "a failed update is kept whole",
    "a failed update leaves nothing",
    "anchor fails after applying a swap",
    "power loss at rest",
    "power loss drops a write",
    "power loss tears a write",
    "power loss reorders changes",
    "power loss drops a new area",
    "power loss undoes a removal",
    "result: tampered",
    "result: unavailable",
    "result: moved",
    "result: interrupted",
];

#[test]
fn no_fault_loses_a_write_gives_a_wrong_answer_or_repeats_a_secret() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = match number("VEILRAG_SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("VEILRAG_SIMULATION_RUNS").unwrap_or(QUICK_RUNS),
    };
    let (tally, failure) = simulate_all(seeds.clone());
    println!("{tally}");
    if let Some((seed, report)) = failure {
        panic!("VEILRAG_SIMULATION_SEED={seed} reproduces this:\n{report}");
    }
    if seeds.end - seeds.start >= QUICK_RUNS {
        let faults = ["Error", "Outage", "Kill", "PowerLoss", "Interrupt", "Takeover"];
        let calls = ["Store(Gather)", "Store(Read)", "Store(Write)", "Sync", "Load", "Swap"];
        let strikes =
            faults.iter().flat_map(|fault| calls.map(|call| format!("{fault} at {call}")));
        let lies = Forgery::ALL.map(|forgery| format!("lie: {forgery:?}"));
        let all = strikes.chain(lies).chain(HAPPENINGS.map(str::to_owned));
        let missed = Vec::from_iter(all.filter(|name| !tally.0.contains_key(name)));
        assert!(missed.is_empty(), "no run reached {missed:?}");
    }
}

#[test]
fn a_seed_fixes_the_whole_run() {
    for seed in 0..6 {
        assert_eq!(simulate(seed, None), simulate(seed, None), "seed {seed}");
    }
}

#[test]
fn a_sync_that_does_nothing_loses_a_write() {
    assert_found(Plant::SyncDoesNothing, &[Violation::LostWrite]);
}

#[test]
fn an_anchor_that_forgets_a_swap_loses_a_write_and_shows_leaves_twice() {
    let violations = [Violation::LostWrite, Violation::StateReadTwice, Violation::SlotReadTwice];
    assert_found(Plant::AnchorForgetsLastSwap, &violations);
}

#[test]
fn entropy_that_repeats_after_a_restart_reuses_a_nonce() {
    assert_found(Plant::EntropyRepeatsAfterRestart, &[Violation::NonceReused]);
}

#[test]
fn stale_caches_of_the_store_and_the_anchor_give_a_wrong_answer() {
    assert_found(Plant::StaleCaches, &[Violation::WrongAnswer]);
}

#[test]
fn a_caller_that_ignores_errors_misses_a_lie_and_loses_a_write() {
    assert_found(Plant::CallerIgnoresErrors, &[Violation::UnnoticedLie, Violation::LostWrite]);
}

#[test]
fn a_store_that_calls_an_outage_missing_data_gives_a_wrong_error() {
    assert_found(Plant::StoreCallsOutageMissing, &[Violation::WrongError]);
}

/// The quick share is enough to make each of `violations` show.
fn assert_found(plant: Plant, violations: &[Violation]) {
    let (mut unseen, mut seeds) = (violations.to_vec(), 0..QUICK_RUNS);
    while !unseen.is_empty() {
        let seed = seeds.next().unwrap_or_else(|| panic!("{plant:?} never showed {unseen:?}"));
        let report = simulate(seed, Some(plant));
        unseen.retain(|&violation| !report.shows(violation));
    }
}

/// Runs `seeds` on all cores, up to the first that fails.
fn simulate_all(seeds: Range<u64>) -> (Tally, Option<(u64, Report)>) {
    let (seeds, totals) = (Mutex::new(seeds), Mutex::new((Tally::default(), Vec::new())));
    let next_seed = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let report = simulate(seed, None);
            let (tally, failures) = &mut *totals.lock().unwrap();
            if report.violations.is_empty() {
                tally.add(report.tally);
            } else {
                failures.push((seed, report));
                *seeds.lock().unwrap() = 0..0;
            }
        }
    };
    // A run often waits for the thread pool, so it takes two of them to keep a core busy.
    let threads = 2 * thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    let (tally, failures) = totals.into_inner().unwrap();
    (tally, failures.into_iter().min_by_key(|(seed, _)| *seed))
}
