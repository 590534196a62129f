//! One count of bytes done, shared by the threads of a job.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

/// Reports a count that never falls and never passes its total.
pub(crate) struct Progress<'a> {
    done: Mutex<u64>,
    total: u64,
    report: &'a (dyn Fn(u64, u64) + Sync),
}

impl<'a> Progress<'a> {
    pub fn start(total: u64, report: &'a (dyn Fn(u64, u64) + Sync)) -> Self {
        report(0, total);
        Self { done: Mutex::new(0), total, report }
    }

    pub fn silent() -> Self {
        Self::start(0, &|_, _| {})
    }

    pub fn advance(&self, bytes: u64) {
        // Reporting under the lock keeps the reports in order.
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done = done.saturating_add(bytes).min(self.total);
        (self.report)(*done, self.total);
    }

    pub fn finish(self) {
        self.advance(self.total);
    }
}

/// A reader whose bytes count as progress.
pub(crate) struct Metered<'a, R>(pub R, pub &'a Progress<'a>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1.advance(bytes as u64);
        Ok(bytes)
    }
}
