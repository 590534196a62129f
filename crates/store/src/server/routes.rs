//! HTTP requests in, replies out.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::limits::{Memory, SERVER_MEMORY_BYTES};
use super::metrics::{self, Metrics, Visit};
use super::namespace::Refusal;
use super::tenants::{Tenant, Tenants};
use super::{Allowance, log};
use crate::wire::{Call, Checked, MAX_CALL_BYTES, MAX_PAYLOAD_BYTES, MEDIA_TYPE, Malformed, ROUTE};
use crate::{Error, Store, lock};

const MAX_BODY_BYTES: usize = MAX_CALL_BYTES + MAX_PAYLOAD_BYTES;
/// Enough for the largest body at 1 Mbit/s.
const BODY_TIME: Duration = Duration::from_mins(10);
const HEALTH_TIME: Duration = Duration::from_secs(5);
/// Health needs no token, so the store is asked no more often than this.
const HEALTH_PERIOD: Duration = Duration::from_secs(1);

type Reply = Response<Full<Bytes>>;
type Reserved = [OwnedSemaphorePermit; 2];
/// A status, and words for whoever is writing a client.
type Denial = (StatusCode, String);

pub(super) struct Routes {
    pub(super) tenants: Tenants,
    store: Arc<dyn Store>,
    memory: Memory,
    metrics: Metrics,
    public_metrics: bool,
    health: Arc<tokio::sync::Mutex<Option<(Instant, bool)>>>,
}

/// The other end of a connection.
pub(super) struct Peer {
    pub(super) address: IpAddr,
    /// Whether it has shown a token.
    pub(super) is_known: AtomicBool,
}

/// A reply counts against memory until the client has taken it.
struct Held(Vec<u8>, #[expect(dead_code, reason = "it is held to be dropped")] Reserved);

impl Routes {
    pub(super) fn new(store: Arc<dyn Store>, tenants: Tenants, public_metrics: bool) -> Self {
        let (memory, metrics) = (Memory::new(SERVER_MEMORY_BYTES), Metrics::new());
        Self { tenants, store, memory, metrics, public_metrics, health: Arc::default() }
    }

    pub(super) async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: Arc<Peer>,
    ) -> Result<Reply, Infallible> {
        let is_get = [Method::GET, Method::HEAD].contains(request.method());
        Ok(match request.uri().path() {
            ROUTE if request.method() == Method::POST => self.call(request, &peer).await,
            "/health" if is_get && self.is_healthy().await => text(StatusCode::OK, "ok\n"),
            "/health" if is_get => text(StatusCode::SERVICE_UNAVAILABLE, "the store is down\n"),
            "/metrics" if is_get && (self.public_metrics || is_local(&peer, request.headers())) => {
                let tenants = self.tenants.all();
                let report = self.metrics.render(tenants.iter().map(|tenant| &**tenant));
                reply(StatusCode::OK, metrics::MEDIA_TYPE, report)
            }
            "/metrics" if is_get => text(StatusCode::FORBIDDEN, "see --public-metrics\n"),
            _ => text(StatusCode::NOT_FOUND, "there are POST /v1/call, /health and /metrics\n"),
        })
    }

    async fn is_healthy(&self) -> bool {
        let check = async {
            let (mut last, store) = (self.health.clone().lock_owned().await, self.store.clone());
            match *last {
                Some((at, verdict)) if at.elapsed() < HEALTH_PERIOD => Ok(verdict),
                _ => {
                    let ask = move || store.list("health-").is_ok();
                    spawn_blocking(move || last.insert((Instant::now(), ask())).1).await
                }
            }
        };
        matches!(timeout(HEALTH_TIME, check).await, Ok(Ok(true)))
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, peer: &Peer) -> Reply {
        let (started, mut visit) = (Instant::now(), Visit::default());
        let (head, mut body) = request.into_parts();
        let outcome = match self.admit(&head.headers, &body, peer, &mut visit) {
            Ok(admitted) => self.clone().carry_out(admitted, body, &mut visit).await,
            Err(denial) => {
                // A client that is still sending would see a reset in place of the reason.
                if body.size_hint().upper().is_some_and(|length| length <= MAX_BODY_BYTES as u64) {
                    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
                    tokio::spawn(timeout(BODY_TIME, drain));
                }
                Err(denial)
            }
        };
        let (status, body) = match outcome {
            Ok(bytes) => (StatusCode::OK, Bytes::from_owner(bytes)),
            Err((status, words)) => (status, words.into()),
        };
        self.metrics.count(visit, status.as_u16(), body.len() as u64, started.elapsed());
        let mut reply = reply(status, MEDIA_TYPE, body);
        let (name, value) = match status {
            StatusCode::TOO_MANY_REQUESTS => (RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            _ => return reply,
        };
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
        reply
    }

    /// All that can be decided before the body is read.
    fn admit(
        &self,
        headers: &HeaderMap,
        body: &Incoming,
        peer: &Peer,
        visit: &mut Visit,
    ) -> Result<(Arc<Tenant>, Allowance, Reserved), Denial> {
        let given = headers.get(AUTHORIZATION).and_then(|it| it.as_bytes().split_at_checked(7));
        let token = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        let found = token.and_then(|(_, token)| self.tenants.find(token.trim_ascii()));
        let (tenant, allowance) = found.ok_or(denial(401, "the token is missing or unknown"))?;
        peer.is_known.store(true, Ordering::Relaxed);
        visit.token.clone_from(&tenant.name);

        let length = body.size_hint().exact().ok_or(denial(411, "give a Content-Length"))?;
        if length > MAX_BODY_BYTES as u64 {
            return Err(denial(413, Malformed::TooLarge));
        }
        if !lock(&tenant.rate).admits(allowance.rate, Instant::now()) {
            return Err(denial(429, "this token is over its rate"));
        }
        let reserved = self.reserve(&tenant, length as usize)?;
        Ok((tenant, allowance, reserved))
    }

    async fn carry_out(
        self: Arc<Self>,
        (tenant, allowance, reserved): (Arc<Tenant>, Allowance, Reserved),
        body: Incoming,
        visit: &mut Visit,
    ) -> Result<Held, Denial> {
        let body = timeout(BODY_TIME, receive(body)).await.ok().flatten();
        let body = body.ok_or(denial(408, "the body did not arrive whole"))?;
        visit.received_bytes = body.len();
        // This runs to its end even if the client goes, so it holds the reservation.
        let work = spawn_blocking(move || match Checked::parse(&body) {
            Ok(request) => {
                (name_of(request.call()), self.serve(&tenant, allowance, &request, reserved))
            }
            Err(fault @ Malformed::TooLarge) => ("", Err(denial(413, fault))),
            Err(fault) => ("", Err(denial(400, fault))),
        });
        let outcome;
        (visit.call, outcome) = work.await.map_err(|_| denial(500, "the server failed"))?;
        outcome
    }

    fn serve(
        &self,
        tenant: &Tenant,
        allowance: Allowance,
        request: &Checked<'_>,
        mut reserved: Reserved,
    ) -> Result<Held, Denial> {
        if allowance.read_only && matches!(request.call(), Call::Write { .. } | Call::Remove(_)) {
            return Err(denial(403, "this token may only read"));
        }
        if matches!(request.call(), Call::Gather(_) | Call::Read(_)) {
            drop(reserved);
            reserved = self.reserve(tenant, request.call().touched_bytes())?;
        }
        let quota = allowance.quota.map_or(u64::MAX, |quota| quota.as_u64());
        let served = tenant.namespace.serve(request, quota);
        served.map(|reply| Held(reply, reserved)).map_err(|refusal| match refusal {
            Refusal::Missing(area) => denial(410, area),
            Refusal::Busy => denial(503, "an earlier write to this area is under way"),
            Refusal::Stale => {
                log(format_args!("{} sent a write that a later one has overtaken", tenant.name));
                denial(409, "the area has a later version, or other cells")
            }
            Refusal::OverQuota => {
                log(format_args!("{} is at its quota", tenant.name));
                denial(507, "this token's quota is used up")
            }
            Refusal::Store(error) => {
                log(format_args!("error: for {}: {error}", tenant.name));
                match error {
                    Error::Full { .. } => denial(507, "the server's disk is full"),
                    _ => denial(503, "the server's store failed"),
                }
            }
        })
    }

    fn reserve(&self, tenant: &Tenant, bytes: usize) -> Result<Reserved, Denial> {
        let both = tenant.memory.reserve(bytes).zip(self.memory.reserve(bytes));
        both.map(Into::into).ok_or(denial(503, "too much is in flight"))
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A proxy on this machine makes every client look local, but says that it has forwarded.
fn is_local(peer: &Peer, headers: &HeaderMap) -> bool {
    let is_forwarded = ["forwarded", "x-forwarded-for"].iter().any(|&it| headers.contains_key(it));
    peer.address.to_canonical().is_loopback() && !is_forwarded
}

async fn receive(mut body: Incoming) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(body.size_hint().lower() as usize);
    while let Some(frame) = timeout(super::STALL_TIME, body.frame()).await.ok()? {
        bytes.extend_from_slice(frame.ok()?.data_ref()?);
    }
    Some(bytes)
}

fn name_of(call: &Call<'_>) -> &'static str {
    match call {
        Call::Gather(_) => "gather",
        Call::Read(_) => "read",
        Call::Write { .. } => "write",
        Call::List(_) => "list",
        Call::Size(_) => "size",
        Call::Remove(_) => "remove",
    }
}

fn denial(status: u16, words: impl std::fmt::Display) -> Denial {
    (StatusCode::from_u16(status).expect("it is a status"), words.to_string())
}

fn text(status: StatusCode, words: &'static str) -> Reply {
    reply(status, "text/plain", words)
}

fn reply(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let reply = Response::builder().status(status).header(CONTENT_TYPE, media_type);
    reply.body(Full::new(body.into())).expect("the status and the header are valid")
}
