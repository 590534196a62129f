//! Many queries in a row, and whether anything grows.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use veilrag::parts::store::Store;
use veilrag::{Options, Query};

use crate::places::Place;
use crate::{Arguments, Failure, memory};

const REPORTS: usize = 10;

pub fn run(arguments: &Arguments, queries: &[Query], count: usize) -> Result<(), Failure> {
    for &kind in &arguments.stores {
        let place = Place::new(kind, arguments)?;
        let (store, inner) = (Arc::new(OnceLock::new()), place.options.wrap_store.clone());
        let kept = store.clone();
        let keep = move |opened: Arc<dyn Store>| {
            kept.get_or_init(|| inner.as_ref().map_or(opened.clone(), |wrap| wrap(opened))).clone()
        };
        let options = Options { wrap_store: Some(Arc::new(keep)), ..place.options.clone() };
        let mut vault = place.open_at(&place.url, options)?;
        let store = store.get().ok_or("the vault has no store")?;

        println!(
            "{kind:?}\n queries  a second  engine, MB  server, MB  most in the stash  stored, MB"
        );
        let (mut queries, step) = (queries.iter().cycle(), count.div_ceil(REPORTS));
        for report in 1..=REPORTS {
            let (started, mut stash) = (Instant::now(), 0);
            for (index, query) in (1..=step).zip(&mut queries) {
                vault.query(query)?;
                // Looking waits for the commit, so most queries are left to overlap.
                if index % 10 == 0 || index == step {
                    stash = stash.max(vault.settle()?.stash_blocks);
                }
            }
            let rate = step as f64 / started.elapsed().as_secs_f64();
            let stored: Result<u64, _> = store.list("")?.iter().map(|name| store.size(name)).sum();
            let server =
                place.server.as_ref().and_then(|it| memory::private_bytes_of(it.process.id()));
            let [engine, server, stored] = [memory::private_bytes(), server, Some(stored?)]
                .map(|it| it.unwrap_or(0) as f64 / 1e6);
            println!(
                "{:8} {rate:9.1} {engine:11.1} {server:11.1} {stash:18} {stored:11.1}",
                report * step
            );
        }
        vault.close()?;
    }
    Ok(())
}
