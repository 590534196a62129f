//! Keeps the gaps between a transaction's requests from showing the work done in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// Time, as a vault needs it.
pub trait Clock: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;
    /// Returns as soon after `deadline` as it can.
    fn wait_until(&self, deadline: Duration);
    /// Has `job` run while the caller goes on. What it returns waits for the job's end.
    fn alongside(&self, job: Job) -> Job;
}

/// Work that can run on any thread.
pub type Job = Box<dyn FnOnce() + Send + Sync>;

/// The system's monotonic clock.
pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn wait_until(&self, deadline: Duration) {
        // Waking from sleep is late by an amount that depends on how long the sleep was.
        const SPIN: Duration = Duration::from_millis(2);
        std::thread::sleep(deadline.saturating_sub(self.now() + SPIN));
        while self.now() < deadline {
            // The last commit may be waiting for this core.
            std::thread::yield_now();
        }
    }

    fn alongside(&self, job: Job) -> Job {
        let thread = std::thread::spawn(job);
        Box::new(|| drop(thread.join()))
    }
}

/// Time that passes only when it is waited for, for tests and simulations.
#[derive(Default)]
pub struct VirtualClock(AtomicU64);

impl Clock for VirtualClock {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::SeqCst))
    }

    fn wait_until(&self, deadline: Duration) {
        self.0.fetch_max(deadline.as_nanos() as u64, Ordering::SeqCst);
    }

    /// Work takes no time here, so the job is done at once, and a run can be repeated exactly.
    fn alongside(&self, job: Job) -> Job {
        job();
        Box::new(|| ())
    }
}

/// Adds up an allowance for the work since the last reply, from public sizes alone, and holds
/// the next request until that much time has passed.
///
/// The rates are about twice what the work takes on a 2021 server core.
pub(crate) struct Pacer {
    clock: Arc<dyn Clock>,
    replied_at: Option<Duration>,
    allowance: Duration,
    pub(crate) gaps: u64,
    pub(crate) overruns: u64,
}

impl Pacer {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, replied_at: None, allowance: Duration::ZERO, gaps: 0, overruns: 0 }
    }

    pub(crate) fn replied(&mut self) {
        self.replied_at = Some(self.clock.now());
        self.allowance = Duration::from_micros(300);
    }

    pub(crate) fn allow_micros(&mut self, micros: u32) {
        self.allowance += Duration::from_micros(micros.into());
    }

    /// For choosing `slots`.
    pub(crate) fn allow_planning(&mut self, slots: usize) {
        self.allowance += Duration::from_nanos(220 * slots as u64);
    }

    /// For sealing or opening `slots`, of `bytes` in all.
    pub(crate) fn allow_cipher(&mut self, slots: usize, bytes: usize) {
        self.allowance += Duration::from_nanos((200 * slots + bytes / 2) as u64);
    }

    /// Waits out the gap. Work that overran waits for the next multiple of its allowance, so
    /// that the store learns no more than which multiple it was. A transaction's first request
    /// follows no reply, and leaves at once.
    pub(crate) fn release(&mut self) {
        if let Some(replied_at) = self.replied_at.take() {
            let taken = self.clock.now().saturating_sub(replied_at);
            let multiple = taken.as_nanos().div_ceil(self.allowance.as_nanos()).max(1) as u32;
            self.gaps += 1;
            self.overruns += u64::from(multiple > 1);
            self.clock.wait_until(replied_at + self.allowance * multiple);
        }
    }
}

/// The moments at which transactions may begin, when they are to leave at a constant rate.
pub(crate) struct Cadence {
    clock: Arc<dyn Clock>,
    period: Duration,
    next_beat: Duration,
}

impl Cadence {
    pub(crate) fn new(clock: Arc<dyn Clock>, period: Duration) -> Self {
        Self { next_beat: clock.now() + period, clock, period }
    }

    pub(crate) fn time_to_beat(&self) -> Duration {
        self.next_beat.saturating_sub(self.clock.now())
    }

    /// Waits for the next beat. One that is more than a tenth of the period past is given up.
    pub(crate) fn take_beat(&mut self) {
        let lateness = self.clock.now().saturating_sub(self.next_beat + self.period / 10);
        self.next_beat += self.period * lateness.as_nanos().div_ceil(self.period.as_nanos()) as u32;
        self.clock.wait_until(self.next_beat);
        self.next_beat += self.period;
    }
}
