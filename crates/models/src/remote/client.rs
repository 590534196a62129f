//! JSON to a model's server and back, with retries.

use std::io::{self, BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use ureq::Body;
use ureq::http::{HeaderMap, HeaderValue};
use zeroize::Zeroizing;

use super::Endpoint;
use crate::{Error, hub};

const ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that asks for a longer wait has run out of quota, in effect.
const LONGEST_WAIT: Duration = Duration::from_mins(5);
const CONNECT_TIME: Duration = Duration::from_secs(15);
/// A model on a processor may take minutes, with other requests queued before this one.
const REPLY_TIME: Duration = Duration::from_mins(15);
const MAX_REPLY_BYTES: u64 = 32 << 20;

pub(super) struct Client {
    pub(super) endpoint: Endpoint,
    agent: ureq::Agent,
    authorization: Option<HeaderValue>,
    /// One thread's throttling holds all of them back.
    quiet_until: Mutex<Instant>,
    pub(super) interrupt: Arc<AtomicBool>,
}

pub(super) enum Failure {
    /// The server found fault with this request, in these words. They may quote the user's text.
    Rejected(Zeroizing<String>),
    Other(Error),
}

enum Setback {
    Passing(String, Option<Duration>),
    Lasting(Failure),
}

impl Client {
    pub(super) fn new(endpoint: Endpoint, key: Option<&str>) -> Result<Self, Error> {
        let bearer = key.map(|key| Zeroizing::new(format!("Bearer {}", key.trim())));
        let authorization = bearer.map(|bearer| HeaderValue::from_str(&bearer)).transpose();
        let mut authorization =
            authorization.map_err(|_| endpoint.failure("its key is not one line"))?;
        authorization.iter_mut().for_each(|header| header.set_sensitive(true));
        let config = ureq::Agent::config_builder()
            .tls_config(hub::tls())
            .http_status_as_error(false)
            // A redirect or a proxy would take the text to a host that nobody allowed.
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_global(Some(REPLY_TIME));
        let is_direct = endpoint.is_local || endpoint.url.starts_with("http:");
        let agent = if is_direct { config.proxy(None) } else { config }.build().into();
        Ok(Self {
            endpoint,
            agent,
            authorization,
            quiet_until: Mutex::new(Instant::now()),
            interrupt: Arc::default(),
        })
    }

    pub(super) fn post(&self, route: &str, body: &Value) -> Result<Value, Failure> {
        self.retry(route, body, |reply| {
            let senseless = |_| Setback::Lasting(self.fail("its reply is not JSON; check the URL"));
            serde_json::from_str(&self.whole(reply)?).map_err(senseless)
        })
    }

    /// The lines of a reply, as they arrive. Once it has begun, a failure is not retried.
    pub(super) fn post_for_lines(
        &self,
        route: &str,
        body: &Value,
    ) -> Result<impl Iterator<Item = io::Result<String>>, Failure> {
        let reader =
            self.retry(route, body, Ok)?.into_with_config().limit(MAX_REPLY_BYTES).reader();
        Ok(BufReader::new(reader).lines())
    }

    fn retry<T>(
        &self,
        route: &str,
        body: &Value,
        read: impl Fn(Body) -> Result<T, Setback>,
    ) -> Result<T, Failure> {
        let (body, quiet_until) =
            (body.to_string(), || self.quiet_until.lock().unwrap_or_else(PoisonError::into_inner));
        for attempt in 1.. {
            while *quiet_until() > Instant::now() {
                if self.interrupt.load(Ordering::Relaxed) {
                    return Err(self.fail("the wait for it was interrupted"));
                }
                std::thread::sleep(Duration::from_millis(20));
            }
            match self.attempt(route, &body).and_then(&read) {
                Ok(reply) => return Ok(reply),
                Err(Setback::Lasting(failure)) => return Err(failure),
                Err(Setback::Passing(cause, asked)) => {
                    if attempt == ATTEMPTS || asked.is_some_and(|asked| asked > LONGEST_WAIT) {
                        return Err(self.fail(format!("{cause}; check the server, and try again")));
                    }
                    let until =
                        Instant::now() + asked.unwrap_or(FIRST_PAUSE * (1 << (attempt - 1)));
                    let mut quiet_until = quiet_until();
                    *quiet_until = until.max(*quiet_until);
                }
            }
        }
        unreachable!("the last attempt returns")
    }

    fn whole(&self, body: Body) -> Result<Zeroizing<String>, Setback> {
        match body.into_with_config().limit(MAX_REPLY_BYTES).lossy_utf8(true).read_to_string() {
            Ok(words) => Ok(words.into()),
            Err(ureq::Error::BodyExceedsLimit(_)) => {
                Err(Setback::Lasting(self.fail("its reply is too long; check the URL")))
            }
            Err(other) => Err(Setback::Passing(other.to_string(), None)),
        }
    }

    fn attempt(&self, route: &str, body: &str) -> Result<Body, Setback> {
        let lasting = |cause: &str| Setback::Lasting(self.fail(cause));
        let mut request = self.agent.post(format!("{}{route}", self.endpoint.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let reply = request.content_type("application/json").send(body);
        let (head, body) = reply.map_err(|it| Setback::Passing(it.to_string(), None))?.into_parts();
        if head.status == 200 {
            return Ok(body);
        }
        let (words, answer) = (self.whole(body)?, format!("it answered {}", head.status));
        Err(match head.status.as_u16() {
            429 if words.contains("insufficient_quota") => {
                lasting("its quota is used up; add credit")
            }
            400 | 413 | 422 => Setback::Lasting(Failure::Rejected(words)),
            // llama.cpp says this of an input that passes its batch size.
            500 if words.contains("too large") => Setback::Lasting(Failure::Rejected(words)),
            408 | 409 | 429 | 500 | 502..=504 | 529 => {
                Setback::Passing(answer, retry_after(&head.headers, SystemTime::now()))
            }
            401 | 403 => {
                lasting(&format!("{answer}; set its key in the environment, or correct it"))
            }
            _ => lasting(&format!("{answer}; check the URL and the model's name")),
        })
    }

    fn fail(&self, cause: impl Into<String>) -> Failure {
        Failure::Other(self.endpoint.failure(cause))
    }
}

/// The header has seconds or a date.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |value: &str| {
            let headers =
                HeaderMap::from_iter([("retry-after".parse().unwrap(), value.parse().unwrap())]);
            retry_after(&headers, SystemTime::UNIX_EPOCH + Duration::from_secs(10))
                .map(|it| it.as_millis())
        };
        let values =
            ["7", "0.5", "Thu, 01 Jan 1970 00:01:00 GMT", "Thu, 01 Jan 1970 00:00:01 GMT", "-1"];
        assert_eq!(values.map(wait), [Some(7000), Some(500), Some(50_000), Some(0), None]);
    }
}
