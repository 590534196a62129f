//! The ORAMs, with a thread that makes a dummy transaction on each beat that no real one takes.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use veilrag_vault::{Error, Vault};

/// Whoever holds the lock past a beat must make that beat's transaction, so hold it for nothing
/// but transactions.
pub(crate) struct Paced {
    /// It comes first, so that it has ended when the vault closes.
    filler: Option<Filler>,
    vault: Arc<Mutex<Vault>>,
}

struct Filler {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Paced {
    /// With no `period`, transactions begin when they are asked for.
    pub(crate) fn new(mut vault: Vault, period: Option<Duration>) -> Result<Self, Error> {
        period.map(|period| vault.keep_cadence(period)).transpose()?;
        let vault = Arc::new(Mutex::new(vault));
        let filler = period.map(|period| {
            let (vault, (stop, stopped)) = (vault.clone(), mpsc::channel());
            Filler {
                stop,
                thread: Some(thread::spawn(move || fill(&vault, period / 20, &stopped))),
            }
        });
        Ok(Self { filler, vault })
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Vault> {
        lock(&self.vault)
    }

    pub(crate) fn close(self) -> Result<(), Error> {
        drop(self.filler);
        let vault = Arc::into_inner(self.vault).expect("the filler has ended");
        vault.into_inner().unwrap_or_else(PoisonError::into_inner).close()
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Takes each beat that is still free `margin` before it. A failure spends the vault, so the next
/// real transaction reports it.
fn fill(vault: &Mutex<Vault>, margin: Duration, stopped: &mpsc::Receiver<()>) {
    loop {
        let pause = lock(vault).time_to_beat().saturating_sub(margin);
        // With no pause at all, a vault that cannot keep up would never be let go.
        if stopped.recv_timeout(pause.max(margin / 4)) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let mut vault = lock(vault);
        if vault.time_to_beat() <= margin && vault.begin().is_err() {
            return;
        }
    }
}

/// A panic within a transaction leaves the vault spent, so poison adds nothing.
fn lock(vault: &Mutex<Vault>) -> MutexGuard<'_, Vault> {
    vault.lock().unwrap_or_else(PoisonError::into_inner)
}
