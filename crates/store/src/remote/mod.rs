//! Stores on other machines.
//!
//! Invariants:
//! - A request that may have failed by chance is sent again, byte for byte.
//! - Nothing that a store sends is read past a bound that follows from the request.
//! - No error shows a credential, or more of a store's own words than a short, cleaned line.

mod client;
mod location;
mod objects;
mod options;
mod postgres;
mod retry;
mod spans;
pub(crate) mod tls;

use std::sync::LazyLock;

pub use location::{BadLocation, Location};
pub use options::{ConnectOptions, RetryListener, TOKEN_VARIABLE, Token};
pub use postgres::Register;
use tokio::runtime::{Builder, Runtime};

/// Waits for `future` on this thread, whether or not it belongs to a runtime of the caller's.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        runtime.expect("the system has threads to spare")
    });
    let _context = RUNTIME.enter();
    futures::executor::block_on(tokio::task::unconstrained(future))
}

/// An error and each error behind it.
fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<std::io::Error>() {
        // Its own `source` passes over the error that it wraps.
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// Cuts `items` into runs that weigh at most `limit`, or are one item.
fn runs_within<T>(
    mut items: &[T],
    limit: usize,
    weight: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fitting = items.iter().take_while(|item| {
            total += weight(item);
            total <= limit
        });
        items.split_off(..fitting.count().max(1))
    })
}
