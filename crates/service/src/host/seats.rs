//! One session for each tenant, and the memory that their open vaults share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use veilrag_server::{Desk, Problem};

use crate::hello::TenantId;

/// What a vault is taken to need until it is open.
const OPENING_BYTES: u64 = 24 << 20;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(20);
const LONGEST_IDLE: Duration = Duration::from_mins(10);
const MAX_SESSIONS: usize = 400;

pub(super) struct Seats {
    /// A seat has no desk until its link is up.
    seats: Mutex<HashMap<[u8; 16], Option<Seat>>>,
    budget_bytes: u64,
    opening_bytes: AtomicU64,
}

#[derive(Clone)]
pub(super) struct Seat {
    pub(super) desk: Arc<Desk>,
    /// Closing its vault would show the store that the tenant is idle.
    pub(super) is_paced: bool,
}

impl Seats {
    pub(super) fn new(budget_bytes: u64) -> Self {
        Self { seats: Mutex::default(), budget_bytes, opening_bytes: AtomicU64::new(0) }
    }

    pub(super) fn reserve(&self, tenant: TenantId) -> Result<(), Problem> {
        let mut seats = self.seats();
        if seats.contains_key(&tenant.0) {
            let detail = "this tenant has a session already; end the other `connect`, or wait \
                          20 seconds if it has died";
            return Err(Problem::new(StatusCode::CONFLICT, detail));
        }
        if seats.len() >= MAX_SESSIONS {
            return Err(Problem::unavailable("the service has no room for a session; try later"));
        }
        seats.insert(tenant.0, None);
        Ok(())
    }

    pub(super) fn occupy(&self, tenant: TenantId, seat: Seat) {
        self.seats().insert(tenant.0, Some(seat));
    }

    pub(super) fn leave(&self, tenant: TenantId) {
        let _seat = self.seats().remove(&tenant.0);
    }

    /// Runs `open` once the budget has room for another vault. It blocks.
    pub(super) fn with_room<T>(
        &self,
        open: impl FnOnce() -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let started = Instant::now();
        loop {
            self.opening_bytes.fetch_add(OPENING_BYTES, SeqCst);
            if self.fit() {
                let opened = open();
                self.opening_bytes.fetch_sub(OPENING_BYTES, SeqCst);
                return opened;
            }
            self.opening_bytes.fetch_sub(OPENING_BYTES, SeqCst);
            if started.elapsed() > WAIT_FOR_ROOM {
                return Err(Problem::unavailable("the service's memory is all in use; try later"));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Paced vaults are never closed, so they must leave a quarter of the budget to the rest.
    pub(super) fn has_room_to_pace(&self, bytes: u64) -> bool {
        let paced = self.taken().into_iter().filter(|seat| seat.is_paced);
        bytes + paced.map(|seat| seat.desk.memory_bytes()).sum::<u64>() <= self.budget_bytes / 4 * 3
    }

    /// It blocks.
    pub(super) fn tidy(&self) {
        for seat in
            self.taken().iter().filter(|it| !it.is_paced && it.desk.idle_time() > LONGEST_IDLE)
        {
            seat.desk.close_if_idle();
        }
        self.fit();
    }

    /// Closes the vaults that have been idle longest until the rest fit, and says whether they do.
    fn fit(&self) -> bool {
        let mut seats = self.taken();
        seats.sort_by_cached_key(|seat| std::cmp::Reverse(seat.desk.idle_time()));
        let fits = || {
            let open: u64 = seats.iter().map(|seat| seat.desk.memory_bytes()).sum();
            open + self.opening_bytes.load(SeqCst) <= self.budget_bytes
        };
        let mut closable = seats.iter().filter(|seat| !seat.is_paced);
        fits() || closable.any(|seat| seat.desk.close_if_idle() && fits())
    }

    fn taken(&self) -> Vec<Seat> {
        self.seats().values().flatten().cloned().collect()
    }

    fn seats(&self) -> MutexGuard<'_, HashMap<[u8; 16], Option<Seat>>> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
