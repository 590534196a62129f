//! A snapshot beside its vault: mix queries from one reader and from several.

use std::path::Path;
use std::time::Instant;

use veilrag::{Query, Vault};
use veilrag_relay::{Link, Relay};

use crate::figures::{millis, percentiles};
use crate::places::{Kind, Place, open_at};
use crate::{Arguments, Failure};

const READERS: [usize; 3] = [1, 2, 8];
const WARM_UP_QUERIES: usize = 10;

pub fn run(arguments: &Arguments, queries: &[Query]) -> Result<(), Failure> {
    println!("store      asked of     ms, p50 / p95    queries a second");
    for &kind in &arguments.stores {
        let (place, folder) = (Place::new(kind, arguments)?, tempfile::tempdir()?);
        let mut vault = place.open()?;
        report(kind, "the vault", std::slice::from_mut(&mut vault), queries)?;
        vault.close()?;

        let (mut vault, started) =
            (place.open_at(&place.direct_url, place.options.clone())?, Instant::now());
        let store = Some(&*place.direct_url);
        vault.snapshot(folder.path(), store, &place.options.connect)?;
        let (seconds, vault_bytes) = (started.elapsed().as_secs_f64(), vault.status()?.store_bytes);
        let open = || open_at(folder.path(), &place.url, place.options.clone());
        for count in READERS {
            let mut readers: Vec<_> = (0..count).map(|_| open()).collect::<Result<_, _>>()?;
            report(kind, &format!("{count} readers"), &mut readers, queries)?;
        }
        let (own, started) = (open()?.status()?.store_bytes, Instant::now());
        let opening = open().map(|_| millis(started.elapsed()))?;
        println!(
            "Written in {seconds:.1} s, and opened in {opening:.0} ms. It takes {} MB, and the vault up to {}.",
            own / 1_000_000,
            vault_bytes / 1_000_000,
        );
        if !matches!(kind, Kind::Memory | Kind::Directory) {
            wire(&place, folder.path(), &queries[0])?;
        }
    }
    Ok(())
}

/// Each reader has a thread, and asks every query in turn.
fn report(kind: Kind, name: &str, readers: &mut [Vault], queries: &[Query]) -> Result<(), Failure> {
    let ask_all = |reader: &mut Vault, queries: &[Query]| {
        let ask = |query| {
            let started = Instant::now();
            reader.query(query).map(|_| millis(started.elapsed())).map_err(|it| it.to_string())
        };
        queries.iter().map(ask).collect::<Vec<_>>()
    };
    let warm_up = &queries[..WARM_UP_QUERIES.min(queries.len())];
    ask_all(&mut readers[0], warm_up);
    let started = Instant::now();
    let times: Result<Vec<_>, _> = std::thread::scope(|scope| {
        let threads =
            Vec::from_iter(readers.iter_mut().map(|it| scope.spawn(|| ask_all(it, queries))));
        threads.into_iter().flat_map(|it| it.join().expect("a reader does not panic")).collect()
    });
    let (times, statistics) = (times?, readers[0].settle()?);
    let rate = times.len() as f64 / started.elapsed().as_secs_f64();
    let [p50, p95] = percentiles(times.into_iter());
    println!("{:10} {name:12} {p50:6.1} / {p95:<7.1} {rate:.1}", format!("{kind:?}"));
    eprintln!("  {} of {} gaps overran", statistics.overruns, statistics.gaps);
    Ok(())
}

/// Every query to a snapshot asks for the same sizes.
fn wire(place: &Place, folder: &Path, query: &Query) -> Result<(), Failure> {
    let (relay, url) = Relay::in_front_of(&place.direct_url, Link::default())?;
    let mut reader = open_at(folder, &url, place.options.clone())?;
    relay.take_traffic();
    reader.query(query)?;
    let traffic = relay.take_traffic();
    let megabytes = (traffic.sent + traffic.received) as f64 / 1e6;
    println!(
        "A query takes {megabytes:.2} MB on the wire, in {} requests.",
        traffic.requests.len()
    );
    Ok(())
}
