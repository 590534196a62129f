//! Mix queries on each back end, with one client and with sixteen.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use veilrag::parts::store::Observed;
use veilrag::{Options, Query, SharedVault};
use veilrag_relay::{Link, Relay, Traffic};

use crate::figures::{mean, millis, percentiles};
use crate::places::{Kind, Place};
use crate::{Arguments, Failure};

const CLIENTS: usize = 16;
const WARM_UP_QUERIES: usize = 10;

/// What a query costs on the wire, on average.
#[derive(Clone, Copy)]
struct Wire {
    bytes_to_answer: f64,
    requests_to_answer: f64,
    bytes: f64,
    requests: f64,
    puts: f64,
}

pub fn run(arguments: &Arguments, queries: &[Query]) -> Result<(), Failure> {
    println!(
        "                    ms, p50 / p95            queries   MB a query     requests a query"
    );
    println!(
        "store      clients  answer        committed  a second  answer  all    answer  all     PUT"
    );
    for &kind in &arguments.stores {
        let started = Instant::now();
        let place = Place::new(kind, arguments)?;
        eprintln!("{kind:?}: imported in {:.1} s", started.elapsed().as_secs_f64());
        for clients in [1, CLIENTS] {
            let times =
                if clients == 1 { alone(&place, queries)? } else { together(&place, queries)? };
            let is_local = matches!(kind, Kind::Memory | Kind::Directory);
            let wire = (!is_local).then(|| wire(&place, queries, clients)).transpose()?;
            println!("{:10} {clients:<8} {times}  {}", format!("{kind:?}"), show(wire));
            if let (Some(wire), [to_answer, in_all], Kind::Server) =
                (wire, &arguments.max_bytes[..], kind)
                && (wire.bytes_to_answer > *to_answer
                    || wire.bytes > *in_all
                    || wire.requests_to_answer > 2.0)
                && clients == 1
            {
                return Err("a query took more than two rounds, or more than --max-bytes".into());
            }
        }
    }
    Ok(())
}

/// Latency is taken with a pause for each commit, and the rate without.
fn alone(place: &Place, queries: &[Query]) -> Result<String, Failure> {
    let mut vault = place.open()?;
    let mut times = Vec::new();
    for query in queries.iter().cycle().take(WARM_UP_QUERIES + queries.len()) {
        let started = Instant::now();
        let answered = vault.query(query).map(|_| started.elapsed())?;
        times.push([answered, vault.settle().map(|_| started.elapsed())?].map(millis));
    }
    let [answered, committed] =
        [0, 1].map(|stage| percentiles(times[WARM_UP_QUERIES..].iter().map(|time| time[stage])));
    let started = Instant::now();
    queries.iter().try_for_each(|query| vault.query(query).map(drop))?;
    let statistics = vault.settle()?;
    let rate = queries.len() as f64 / started.elapsed().as_secs_f64();
    eprintln!("  {} of {} gaps overran", statistics.overruns, statistics.gaps);
    vault.close()?;
    Ok(format!("{:13} {:11} {rate:7.1}", pair(answered), pair(committed)))
}

/// Each client asks again as soon as it is answered.
fn together(place: &Place, queries: &[Query]) -> Result<String, Failure> {
    let (shared, next, started) =
        (SharedVault::new(place.open()?), AtomicUsize::new(0), Instant::now());
    let client = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let ask = |turn: usize| {
            let (query, started) = (queries[turn % queries.len()].clone(), Instant::now());
            shared
                .query(query)
                .map(|_| millis(started.elapsed()))
                .map_err(|error| error.to_string())
        };
        turns.take_while(|&turn| turn < 3 * queries.len()).map(ask).collect::<Vec<_>>()
    };
    let times: Result<Vec<_>, _> = std::thread::scope(|scope| {
        let clients = [(); CLIENTS].map(|()| scope.spawn(client));
        clients.into_iter().flat_map(|it| it.join().expect("a client does not panic")).collect()
    });
    let (times, mut vault) = (times?, shared.into_inner());
    let statistics = vault.settle()?;
    let rate = times.len() as f64 / started.elapsed().as_secs_f64();
    let widest = vault.status()?.shape.widest();
    eprintln!("  {} of {} gaps overran, up to {widest} wide", statistics.overruns, statistics.gaps);
    vault.close()?;
    Ok(format!("{:13} {:11} {rate:7.1}", pair(percentiles(times.into_iter())), ""))
}

/// Counts in a pass of its own, since the relay takes time. With a pause for each commit, what has
/// passed when a call starts belongs to the calls before it.
fn wire(place: &Place, queries: &[Query], clients: usize) -> Result<Wire, Failure> {
    let (relay, url) = Relay::in_front_of(&place.url, Link::default())?;
    let (relay, calls) = (Arc::new(relay), Arc::new(Mutex::new(Vec::<Traffic>::new())));
    let (counter, log) = (relay.clone(), calls.clone());
    let wrap = move |store| {
        let (counter, log) = (counter.clone(), log.clone());
        let note =
            move || log.lock().unwrap_or_else(PoisonError::into_inner).push(counter.take_traffic());
        Arc::new(Observed::new(store, |_| Ok(())).on_reply(note)) as _
    };
    let options = Options { wrap_store: Some(Arc::new(wrap)), ..place.options.clone() };
    let mut vault = place.open_at(&url, options)?;
    let take = || std::mem::take(&mut *calls.lock().unwrap_or_else(PoisonError::into_inner));
    take();
    let shape = vault.status()?.shape;
    let (width, mut transactions) = (clients.min(shape.widest() as usize), Vec::new());
    for queries in queries.chunks_exact(width.min(queries.len())) {
        vault.query_all(queries)?;
        vault.settle()?;
        transactions.push(take());
    }
    vault.close()?;

    let per_query = |calls: usize, of: &dyn Fn(&Traffic) -> usize| {
        let sums = transactions.iter().map(|all| all.iter().take(calls).map(of).sum::<usize>());
        mean(sums.map(|sum| sum as f64)) / width.min(queries.len()) as f64
    };
    let bytes = |traffic: &Traffic| (traffic.sent + traffic.received) as usize;
    let requests = |traffic: &Traffic| traffic.requests.len();
    let puts =
        |traffic: &Traffic| traffic.requests.iter().filter(|it| it.starts_with(b"PUT ")).count();
    Ok(Wire {
        bytes_to_answer: per_query(shape.rounds.len(), &bytes),
        requests_to_answer: per_query(shape.rounds.len(), &requests),
        bytes: per_query(usize::MAX, &bytes),
        requests: per_query(usize::MAX, &requests),
        puts: per_query(usize::MAX, &puts),
    })
}

fn pair([p50, p95]: [f64; 2]) -> String {
    let digits = usize::from(p50 < 20.0);
    format!("{p50:.digits$} / {p95:.digits$}")
}

fn show(wire: Option<Wire>) -> String {
    let Some(wire) = wire else { return String::new() };
    let Wire { requests_to_answer, requests, puts, .. } = wire;
    let (to_answer, in_all) = (wire.bytes_to_answer / 1e6, wire.bytes / 1e6);
    format!("{to_answer:<7.2} {in_all:<6.2} {requests_to_answer:<7.2} {requests:<7.2} {puts:.2}")
}
