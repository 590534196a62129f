//! A commit that runs alongside the next transaction's rounds.

use std::sync::{Arc, OnceLock};

use crate::{AnchorState, Clock, Error, Job};

/// Dropping it waits for it, so that no write outlives the engine that made it.
pub(crate) struct Commit {
    /// What the anchor holds until the commit is done.
    pub(crate) before: AnchorState,
    outcome: Arc<OnceLock<Result<(), Error>>>,
    wait: Option<Job>,
}

impl Commit {
    pub(crate) fn start(
        clock: &dyn Clock,
        before: AnchorState,
        work: impl FnOnce() -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        let outcome = Arc::new(OnceLock::new());
        let report = outcome.clone();
        let wait = clock.alongside(Box::new(move || drop(report.set(work()))));
        Self { before, outcome, wait: Some(wait) }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        let outcome = self.outcome.clone();
        drop(self);
        // There is no outcome only if the work panicked.
        outcome.get().cloned().unwrap_or(Err(Error::Spent))
    }
}

impl Drop for Commit {
    fn drop(&mut self) {
        if let Some(wait) = self.wait.take() {
            wait();
        }
    }
}
