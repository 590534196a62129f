//! One vault, opened when it is needed and opened again after a failure.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use tokio::sync::Semaphore;
use veilrag::{Counts, DocumentInfo, Limits, SharedVault, Status, Vault};

use crate::pipeline::Pipeline;
use crate::{Problem, blocking, lock};

/// More requests wait without a thread.
const REQUESTS_AT_ONCE: usize = 32;
const CHECK_PERIOD: Duration = Duration::from_secs(1);
/// A record may be of any length, so the quota also bounds the store: at twice what records
/// usually take there, beyond what an empty vault does.
const STORED_BYTES_PER_RECORD: u64 = 16 << 10;
const EMPTY_STORE_BYTES: u64 = 256 << 20;

/// What one vault may take of its server.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// Chunks, entities and relations. Nothing is added to a vault that has this many.
    pub records: usize,
    /// Text that waits to be ingested.
    pub queued_bytes: usize,
}

impl Default for Quota {
    fn default() -> Self {
        Self { records: usize::MAX, queued_bytes: 512 << 20 }
    }
}

type Opener = dyn Fn() -> Result<Vault, Problem> + Send + Sync;

/// A vault, and the work that waits for it.
pub struct Desk {
    opener: Box<Opener>,
    /// Its users share the lock, and whoever opens or closes it has it alone.
    slot: RwLock<Slot>,
    turns: Arc<Semaphore>,
    last_used: Mutex<Instant>,
    memory_bytes: AtomicU64,
    /// Whether a timer opens the vault, and requests do not.
    is_kept_open: AtomicBool,
    is_snapshot: AtomicBool,
    /// As of the last update, so that listing them never waits for the next.
    documents: Mutex<Option<Arc<[DocumentInfo]>>>,
    pub(crate) pipeline: Pipeline,
    pub(crate) quota: Quota,
}

enum Slot {
    Closed,
    Open(Open),
    Retired,
}

pub(crate) struct Open {
    pub(crate) vault: SharedVault,
    pub(crate) limits: Limits,
}

impl Desk {
    /// `opener` is called for the first request, and for the first after each close.
    pub fn new(
        opener: impl Fn() -> Result<Vault, Problem> + Send + Sync + 'static,
        quota: Quota,
    ) -> Arc<Self> {
        Arc::new(Self {
            opener: Box::new(opener),
            slot: RwLock::new(Slot::Closed),
            turns: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)),
            last_used: Mutex::new(Instant::now()),
            memory_bytes: AtomicU64::new(0),
            is_kept_open: AtomicBool::new(false),
            is_snapshot: AtomicBool::new(false),
            documents: Mutex::default(),
            pipeline: Pipeline::default(),
            quota,
        })
    }

    /// Opens the vault now. It blocks.
    pub fn open(&self) -> Result<(), Problem> {
        self.with_open(|_| Ok(()))
    }

    /// For a paced vault: once it has been open, a timer opens it again after any failure. If the
    /// next request did, a store that failed on purpose would learn when that came.
    pub fn keep_open(self: &Arc<Self>) {
        let desk = Arc::downgrade(self);
        std::thread::spawn(move || {
            while desk.upgrade().is_some_and(|desk| desk.tend()) {
                std::thread::sleep(CHECK_PERIOD);
            }
        });
    }

    /// How long it is since a request began or ended.
    pub fn idle_time(&self) -> Duration {
        lock(&self.last_used).elapsed()
    }

    /// About what the vault takes while it is open, and zero while it is not.
    pub fn memory_bytes(&self) -> u64 {
        self.memory_bytes.load(Ordering::SeqCst)
    }

    /// Closes the vault unless it is in use, and says whether it did. It blocks.
    pub fn close_if_idle(&self) -> bool {
        match self.slot.try_write() {
            Ok(slot) if matches!(*slot, Slot::Open(_)) && !self.pipeline.is_busy() => {
                // After a failure the next open recovers, and reports whatever is still wrong.
                let _ = self.close(slot, Slot::Closed);
                true
            }
            _ => false,
        }
    }

    /// Takes no more work, finishes what is queued, and closes the vault for good. It blocks.
    pub fn retire(&self) -> Result<(), veilrag::Error> {
        self.pipeline.drain();
        self.close(self.alone(), Slot::Retired)
    }

    pub(crate) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let turn = self.turns.clone().acquire_owned().await.map_err(|_| Problem::bug())?;
        let desk = self.clone();
        blocking(move || (work(&desk), drop(turn)).0).await
    }

    pub(crate) fn with_open<T>(
        &self,
        work: impl FnOnce(&Open) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        *lock(&self.last_used) = Instant::now();
        let mut slot = self.shared();
        if matches!(*slot, Slot::Closed) && !self.is_kept_open.load(Ordering::SeqCst) {
            drop(slot);
            slot = RwLockWriteGuard::downgrade(self.opened()?);
        }
        let Slot::Open(open) = &*slot else {
            return Err(Problem::unavailable(
                "the vault is closing, or its store has failed; try again",
            ));
        };
        let outcome = work(open);
        drop(slot);
        *lock(&self.last_used) = Instant::now();
        if outcome.as_ref().is_err_and(|problem| problem.status.is_server_error()) {
            self.close_if_spent();
        }
        outcome
    }

    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&mut Vault) -> Result<T, veilrag::Error>,
    ) -> Result<T, Problem> {
        self.with_open(|open| Ok(work(&mut open.vault.lock())?))
    }

    /// An update that adds about so many `records`, or with `None` only removes. It has threads of
    /// its own, since queries of every vault share the process's, and would queue behind it there.
    pub(crate) fn update<T: Send>(
        &self,
        records: Option<usize>,
        work: impl FnOnce(&mut Vault) -> Result<T, veilrag::Error> + Send,
    ) -> Result<T, Problem> {
        let threads = rayon::ThreadPoolBuilder::new().build();
        let threads =
            threads.map_err(|it| Problem::unavailable(format!("no thread started: {it}")))?;
        self.with_open(|open| {
            let vault = &mut *open.vault.lock();
            let Status { counts: Counts { chunks, entities, relations, .. }, store_bytes, .. } =
                vault.status()?;
            let most = self.quota.records;
            let stored = store_bytes.saturating_sub(EMPTY_STORE_BYTES) / STORED_BYTES_PER_RECORD;
            if records.is_some_and(|more| {
                chunks + entities + relations + more > most || stored > most as u64
            }) {
                let detail = format!("that would pass the quota of {most} records; erase some");
                return Err(Problem::new(StatusCode::FORBIDDEN, detail));
            }
            let outcome = threads.install(|| work(vault));
            self.take_stock(vault);
            Ok(outcome?)
        })
    }

    /// Whether the vault, when it was last open, took nothing but queries.
    pub(crate) fn is_snapshot(&self) -> bool {
        self.is_snapshot.load(Ordering::SeqCst)
    }

    pub(crate) fn documents(&self) -> Result<Arc<[DocumentInfo]>, Problem> {
        let known = lock(&self.documents).clone();
        known.map_or_else(|| self.read(|vault| Ok(vault.documents()?.into())), Ok)
    }

    fn opened(&self) -> Result<RwLockWriteGuard<'_, Slot>, Problem> {
        let mut slot = self.alone();
        if matches!(*slot, Slot::Closed) {
            let vault = (self.opener)()?;
            self.take_stock(&vault);
            *slot = Slot::Open(Open {
                limits: vault.settings().limits,
                vault: SharedVault::new(vault),
            });
        }
        Ok(slot)
    }

    fn close_if_spent(&self) {
        let is_spent =
            |slot: &Slot| matches!(slot, Slot::Open(open) if open.vault.lock().is_spent());
        let was_spent = is_spent(&self.shared());
        if let Some(slot) = was_spent.then(|| self.alone()).filter(|slot| is_spent(slot)) {
            let _ = self.close(slot, Slot::Closed);
        }
    }

    /// Says whether to go on.
    fn tend(&self) -> bool {
        let is_open = || matches!(*self.shared(), Slot::Open(_));
        self.is_kept_open.fetch_or(is_open(), Ordering::SeqCst);
        self.close_if_spent();
        if self.is_kept_open.load(Ordering::SeqCst) && !is_open() {
            drop(self.opened());
        }
        !matches!(*self.shared(), Slot::Retired)
    }

    fn shared(&self) -> RwLockReadGuard<'_, Slot> {
        self.slot.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_stock(&self, vault: &Vault) {
        *lock(&self.documents) = vault.documents().ok().map(Into::into);
        self.is_snapshot.store(vault.is_snapshot(), Ordering::SeqCst);
        self.memory_bytes.store(vault.memory_bytes(), Ordering::SeqCst);
    }

    fn alone(&self) -> RwLockWriteGuard<'_, Slot> {
        self.slot.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(
        &self,
        mut slot: RwLockWriteGuard<'_, Slot>,
        next: Slot,
    ) -> Result<(), veilrag::Error> {
        *lock(&self.documents) = None;
        self.memory_bytes.store(0, Ordering::SeqCst);
        match std::mem::replace(&mut *slot, next) {
            Slot::Open(open) => open.vault.into_inner().close(),
            Slot::Closed | Slot::Retired => Ok(()),
        }
    }
}
