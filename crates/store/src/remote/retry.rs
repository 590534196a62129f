//! Which failures are worth another try, and for how long.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::HeaderMap;

use super::{ConnectOptions, causes};
use crate::Error;

/// A store that has never answered is more likely a wrong address than an outage.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// An outage that is shorter than this is not worth a word.
const QUIET_OUTAGE: Duration = Duration::from_secs(1);
const SLOWEST_BYTES_PER_MILLISECOND: u64 = 125;

/// How one attempt failed.
#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// It may pass, and the store may have said when.
    Passing(String, Option<Duration>),
    Lasting(String),
    Full(String),
}

/// One store's record of answering.
pub(super) struct Retries {
    location: String,
    options: ConnectOptions,
    has_answered: AtomicBool,
    has_told: AtomicBool,
}

/// The attempts at one request.
pub(super) struct Attempts<'a> {
    retries: &'a Retries,
    first_failure: Option<Instant>,
    pause: Duration,
}

impl Fault {
    pub(super) fn passing(cause: impl Into<String>) -> Self {
        Self::Passing(cause.into(), None)
    }

    pub(super) fn timed_out() -> Self {
        Self::passing("it did not answer in time")
    }

    pub(super) fn senseless() -> Self {
        let cause = "its reply is malformed or too long; check that the address is the store's, \
                     and has https:// if it has TLS";
        Self::Lasting(cause.to_owned())
    }

    /// An HTTP status that says to come back later.
    pub(super) fn busy(status: http::StatusCode, headers: &HeaderMap) -> Option<Self> {
        let seconds = headers.get("retry-after").and_then(|value| value.to_str().ok());
        let wait = seconds.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
            .then(|| Self::Passing(format!("it answered {status}"), wait))
    }

    /// A failure to connect, send or receive.
    pub(super) fn of_transport(error: &(dyn std::error::Error + 'static)) -> Self {
        match causes(error).find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(cause)) => Self::Lasting(format!(
                "its certificate is not trusted ({}); set VEILRAG_STORE_CA to its authority's. A \
                 self-signed one must have the host among its alternative names, and CA:FALSE",
                cleaned(cause.to_string().split('{').next().unwrap_or_default().trim())
            )),
            Some(cause) => Self::Lasting(format!("TLS failed ({cause}); check that it speaks TLS")),
            None => Self::passing(cleaned(&causes(error).last().unwrap_or(error).to_string())),
        }
    }

    pub(super) fn at(self, location: &str) -> Error {
        let location = location.to_owned();
        match self {
            Self::Passing(cause, _) => Error::Unavailable { location, cause },
            Self::Lasting(cause) => Error::Refused { location, cause },
            Self::Full(cause) => Error::Full { location, cause },
        }
    }
}

impl Retries {
    pub(super) fn new(location: String, options: &ConnectOptions) -> Self {
        let (has_answered, has_told) = Default::default();
        Self { location, options: options.clone(), has_answered, has_told }
    }

    pub(super) fn error(&self, fault: Fault) -> Error {
        fault.at(&self.location)
    }

    /// How long an attempt that moves `bytes` may take.
    pub(super) fn time_for(&self, bytes: usize) -> Duration {
        self.options.timeout + Duration::from_millis(bytes as u64 / SLOWEST_BYTES_PER_MILLISECOND)
    }

    pub(super) fn attempts(&self) -> Attempts<'_> {
        Attempts { retries: self, first_failure: None, pause: FIRST_PAUSE }
    }

    /// Repeats `attempt` on this thread until it succeeds or is not worth repeating.
    pub(super) fn run<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Error> {
        let mut attempts = self.attempts();
        loop {
            match attempt() {
                Ok(value) => return Ok(attempts.succeed(value)),
                Err(fault) => std::thread::sleep(attempts.fail(fault)?),
            }
        }
    }
}

impl Attempts<'_> {
    pub(super) fn succeed<T>(self, value: T) -> T {
        self.retries.has_answered.store(true, Ordering::Relaxed);
        self.retries.has_told.store(false, Ordering::Relaxed);
        value
    }

    /// The pause before the next attempt, if there is to be one.
    pub(super) fn fail(&mut self, fault: Fault) -> Result<Duration, Error> {
        let Retries { options, has_answered, has_told, .. } = self.retries;
        let Fault::Passing(_, asked) = fault else { return Err(self.retries.error(fault)) };
        let error = self.retries.error(fault);
        let patience = if has_answered.load(Ordering::Relaxed) || asked.is_some() {
            options.patience
        } else {
            options.patience.min(FIRST_PATIENCE)
        };
        let outage = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = patience.saturating_sub(outage);
        if left.is_zero() || asked.is_some_and(|asked| asked > left) {
            return Err(error);
        }
        if let Some(on_retry) = options.on_retry.as_ref().filter(|_| outage > QUIET_OUTAGE)
            && !has_told.swap(true, Ordering::Relaxed)
        {
            on_retry(&error);
        }
        // Clients that failed together should not come back together.
        let share = 0.5 + f64::from(RandomState::new().hash_one(()) as u8) / 512.0;
        let pause = self.pause.mul_f64(share).min(left).max(asked.unwrap_or_default());
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        Ok(pause)
    }
}

/// A short line with no control characters, from words that a store may have chosen.
pub(super) fn cleaned(words: &str) -> String {
    let shown = |letter: char| if letter.is_control() { ' ' } else { letter };
    words.chars().take(200).map(shown).collect()
}
