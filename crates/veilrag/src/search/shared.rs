//! One vault for many threads.

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use rayon::prelude::*;

use super::Unranked;
use super::ready::Ready;
use crate::{Answer, Error, Query, Vault};

/// A vault that many threads ask at once.
///
/// Queries that wait together share their rounds, their eviction and their commit, up to
/// sixteen at a time. None is held back to wait for company.
pub struct SharedVault {
    queue: Option<Sender<Asked>>,
    worker: Option<JoinHandle<()>>,
    turns: Option<Arc<Turns>>,
}

type Reply = SyncSender<Result<Unranked, Error>>;
type Asked = (Query, Reply);

struct Turns {
    /// Held by whoever is next, so that a busy worker cannot keep an update out.
    next: Mutex<()>,
    vault: Mutex<Vault>,
}

impl SharedVault {
    /// Starts the thread that runs `vault`'s queries.
    pub fn new(vault: Vault) -> Self {
        let (queue, waiting) = channel();
        let turns = Arc::new(Turns { next: Mutex::default(), vault: Mutex::new(vault) });
        let own = turns.clone();
        let worker = thread::spawn(move || {
            while let Ok(first) = waiting.recv() {
                answer_waiting(&mut own.take(), first, &waiting);
            }
        });
        Self { queue: Some(queue), worker: Some(worker), turns: Some(turns) }
    }

    /// As [`Vault::query`].
    pub fn query(&self, query: Query) -> Result<Answer, Error> {
        // With nobody to share with, this thread need not wake the worker and wait to be woken.
        let vault = self.turns.as_ref().and_then(|turns| turns.try_take());
        let alone = vault.map(|mut vault| vault.retrieve(&query));
        alone.unwrap_or_else(|| self.submit(query)())?.finish()
    }

    /// Queues `query`. What it returns waits for its rounds, so one thread can ask many at once.
    pub fn submit(&self, query: Query) -> impl FnOnce() -> Result<Unranked, Error> + use<> {
        let (reply, answer) = sync_channel(1);
        // Either end fails only if the worker has panicked.
        if let Some(queue) = &self.queue {
            let _ = queue.send((query, reply));
        }
        move || answer.recv().unwrap_or(Err(veilrag_vault::Error::Spent.into()))
    }

    /// The vault alone, for anything but a query. Queries wait until the guard is dropped.
    pub fn lock(&self) -> MutexGuard<'_, Vault> {
        self.turns.as_ref().expect("only `into_inner` takes it").take()
    }

    /// Answers what is queued, and gives the vault back.
    pub fn into_inner(mut self) -> Vault {
        self.stop();
        let turns = self.turns.take().and_then(Arc::into_inner).expect("the worker has ended");
        turns.vault.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop(&mut self) {
        self.queue = None;
        let _ = self.worker.take().map(JoinHandle::join);
    }
}

impl Drop for SharedVault {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Turns {
    fn try_take(&self) -> Option<MutexGuard<'_, Vault>> {
        let _next = self.next.try_lock().ok()?;
        self.vault.try_lock().ok().filter(|vault| vault.blocks.is_idle())
    }

    /// A panic in the middle of any work leaves the vault spent, so poison adds nothing.
    fn take(&self) -> MutexGuard<'_, Vault> {
        let _next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        self.vault.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn answer_waiting(vault: &mut Vault, first: Asked, waiting: &Receiver<Asked>) {
    let widest = vault.blocks.widest();
    // The first are prepared during the last eviction, and those that come meanwhile still join.
    let mut batch = prepare(vault, [first].into_iter().chain(waiting.try_iter()).take(widest));
    let turn = vault.blocks.await_turn();
    batch.extend(prepare(vault, waiting.try_iter().take(widest - batch.len())));
    let (queries, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    if queries.is_empty() {
        return;
    }
    match turn.and_then(|()| vault.answer_together(queries)) {
        Ok(answers) => replies.iter().zip(answers).for_each(|(to, it)| drop(to.send(Ok(it)))),
        Err(error) => replies.iter().for_each(|to| drop(to.send(Err(error.clone().into())))),
    }
}

/// A query that is refused is told so at once, and the others go on without it.
fn prepare(vault: &Vault, asked: impl Iterator<Item = Asked>) -> Vec<(Ready, Reply)> {
    let prepare = |(query, reply): Asked| match vault.prepare(&query, None) {
        Ok(ready) => Some((ready, reply)),
        Err(error) => reply.send(Err(error)).ok().and(None),
    };
    asked.collect::<Vec<_>>().into_par_iter().filter_map(prepare).collect()
}
