//! How fast, and with how much of the server's memory, requests may come.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For the bodies and replies in flight: of all tokens, and of any one.
pub(super) const SERVER_MEMORY_BYTES: usize = 1 << 30;
pub(super) const TENANT_MEMORY_BYTES: usize = 256 << 20;
/// A query makes four requests, so this is many busy vaults.
const DEFAULT_RATE: u32 = 2000;
/// Each request counts as at least this much, which also bounds how many are in flight.
const LEAST_REQUEST_BYTES: usize = 4 << 20;

/// A rate with a burst of one second's requests.
pub(super) struct Rate {
    /// When the requests so far would have finished arriving, at exactly the rate.
    clear_at: Instant,
}

pub(super) struct Memory(Arc<Semaphore>);

impl Rate {
    pub(super) fn new(now: Instant) -> Self {
        Self { clear_at: now }
    }

    /// Counts a request, unless it is over the rate. Any that is refused fits a second later.
    pub(super) fn admits(&mut self, rate: Option<NonZeroU32>, now: Instant) -> bool {
        let second = Duration::from_secs(1);
        let clear_at = self.clear_at.max(now) + second / rate.map_or(DEFAULT_RATE, u32::from);
        let fits = clear_at <= now + second;
        if fits {
            self.clear_at = clear_at;
        }
        fits
    }
}

impl Memory {
    pub(super) fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    /// It never waits: a client that is refused tries again, and holds nothing meanwhile.
    pub(super) fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.0.clone().try_acquire_many_owned(bytes.max(LEAST_REQUEST_BYTES) as u32).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_one_second_of_requests_and_refusals_do_not_count() {
        let start = Instant::now();
        let mut rate = Rate::new(start);
        let mut admitted = |millis, asked| {
            let now = start + Duration::from_millis(millis);
            (0..asked).filter(|_| rate.admits(NonZeroU32::new(10), now)).count()
        };
        assert_eq!([admitted(0, 50), admitted(300, 50), admitted(60_000, 50)], [10, 3, 10]);
    }
}
