//! One tenant's session, from its hello to the close of its vault.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http2;
use hyper::upgrade::Upgraded;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use tokio::sync::Semaphore;
use veilrag::parts::crypto::{SystemEntropy, sha256};
use veilrag::parts::vault::{Anchor, AnchorError, Environment, Error as VaultError, SystemClock};
use veilrag::{Error, Memory, Options, Vault};
use veilrag_server::{Answering, Desk, Front, Problem, Quota, blocking, vault_routes};

use super::registry::{Admission, refused};
use super::seats::Seat;
use super::{IsAttested, Service};
use crate::anchor_lane::TenantsAnchor;
use crate::hello::{self, Hello, Purpose};
use crate::link::{Link, Pace, REQUESTS_AT_ONCE, SERVICE_FRAME_BYTES, windows};

/// The bodies that a session has in flight, and the text that it has queued, each take this much.
const BODY_BYTES: u32 = 32 << 20;
/// So small a body never waits for a large one.
const SMALL_BYTES: u64 = 256 << 10;
const REBUILD_BYTES: usize = 32 << 20;

pub(super) async fn open(
    State(service): State<Arc<Service>>,
    Extension(IsAttested(is_attested)): Extension<IsAttested>,
    mut request: Request,
) -> Result<Response, Problem> {
    if !is_attested {
        return Err(refused("this connection did not verify the service; use `veilrag connect`"));
    }
    let hello = service.hello(&std::mem::take(request.headers_mut()))?;
    let (pace, own) = (hello.pace, service.clone());
    let admission = blocking(move || own.registry.admit(hello, own.config.quota_records)).await?;
    let (tenant, stopping) = (admission.tenant, service.stopping.subscribe());
    service.seats.reserve(tenant)?;
    tokio::spawn(async move {
        match hyper::upgrade::on(request).await {
            Ok(stream) => service.attend(stream, admission, pace, stopping).await,
            Err(_) => service.seats.leave(tenant),
        }
    });
    let headers = [(header::CONNECTION, "upgrade"), (header::UPGRADE, hello::PROTOCOL)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}

impl Service {
    fn hello(&self, headers: &HeaderMap) -> Result<Hello, Problem> {
        let hello =
            headers.get(hello::HEADER).and_then(|it| serde_json::from_slice(it.as_bytes()).ok());
        let is_known = headers.get(header::UPGRADE).is_some_and(|it| it == hello::PROTOCOL);
        let hello: Hello = hello.filter(|_| is_known).ok_or_else(|| {
            Problem::new(
                StatusCode::BAD_REQUEST,
                "use a `veilrag connect` of the service's version",
            )
        })?;
        let Purpose::Enrol { settings, .. } = &hello.purpose else { return Ok(hello) };
        let token = headers.get(header::AUTHORIZATION);
        let digest = token.and_then(|it| it.as_bytes().strip_prefix(b"Bearer ")).map(sha256);
        if digest.is_none() || digest != self.config.creators.map(|it| it.0) {
            return Err(refused(
                "making a tenant needs the operator's token in VEILRAG_ENROL_TOKEN",
            ));
        }
        let Some(settings) = settings else { return Ok(hello) };
        settings.check()?;
        if matches!(settings.memory, Memory::High | Memory::All) {
            return Err(refused("tenants share the service's memory; leave out --memory"));
        }
        match self.config.quota_records {
            most if settings.capacity as usize > most => {
                Err(refused(&format!("the quota is {most} records; ask for a smaller --capacity")))
            }
            _ => Ok(hello),
        }
    }

    async fn attend(
        self: &Arc<Self>,
        stream: Upgraded,
        admission: Admission,
        pace: Option<Pace>,
        mut stopping: tokio::sync::watch::Receiver<bool>,
    ) {
        let (link, lanes) = Link::start(TokioIo::new(stream), pace, SERVICE_FRAME_BYTES);
        let anchor: Arc<dyn Anchor> = Arc::new(TenantsAnchor::new(lanes.anchor));
        let quota = Quota { records: admission.quota_records, queued_bytes: BODY_BYTES as usize };
        let (tenant, service) = (admission.tenant, self.clone());
        let open =
            move || service.seats.with_room(|| service.open_vault(&admission, &anchor, pace));
        let desk = Desk::new(open, quota);
        if pace.is_some() {
            desk.keep_open();
        }
        self.seats.occupy(tenant, Seat { desk: desk.clone(), is_paced: pace.is_some() });

        let front = Front {
            backend: Arc::new(desk.clone()),
            answering: Answering::default(),
            parser: None,
        };
        let room = Arc::new(Semaphore::new(BODY_BYTES as usize));
        let routes =
            front.before(vault_routes(desk.clone())).layer(from_fn_with_state(room, ration));
        let mut http = http2::Builder::new(TokioExecutor::new());
        let [stream_window, whole_window] = windows(pace);
        http.max_concurrent_streams(REQUESTS_AT_ONCE);
        http.initial_stream_window_size(stream_window).initial_connection_window_size(whole_window);
        let serving =
            http.serve_connection(TokioIo::new(lanes.data), TowerToHyperService::new(routes));
        let mut serving = Box::pin(serving);
        if tokio::select! { _ = &mut serving => false, _ = stopping.wait_for(|&it| it) => true } {
            serving.as_mut().graceful_shutdown();
            let _ = tokio::time::timeout(veilrag_server::GRACE, &mut serving).await;
        }
        drop(serving);
        // If the tenant has gone, so has the anchor, and the next session recovers.
        let _ = blocking(move || Ok(desk.retire()?)).await;
        self.seats.leave(tenant);
        drop(link);
    }

    fn open_vault(
        &self,
        Admission { tenant, root, settings, .. }: &Admission,
        anchor: &Arc<dyn Anchor>,
        pace: Option<Pace>,
    ) -> Result<Vault, Problem> {
        let environment = Environment {
            store: self.config.store.clone(),
            anchor: anchor.clone(),
            clock: Arc::new(SystemClock::default()),
            entropy: Box::new(SystemEntropy),
            rebuild_bytes: REBUILD_BYTES,
            interrupt: Arc::default(),
        };
        let options = Options { pace: pace.map(Pace::period), ..self.config.options.clone() };
        let failed = |cause: AnchorError| Error::from(VaultError::from(cause));
        let anchored = || Ok::<_, Error>(anchor.load().map_err(failed)?.map(|it| it.area_prefix()));
        let registered = self.registry.load(*tenant)?.prefix;
        let vault = match (anchored()?, &registered, settings) {
            (None, None, Some(settings)) => {
                Vault::create_in(environment, root.clone(), *settings, options)
            }
            (None, None, None) => {
                return Err(refused("this tenant has no vault yet; run `enrol` again"));
            }
            (None, Some(_), _) => Err(failed(AnchorError::Lost)),
            (Some(found), Some(own), _) if found != *own => Err(VaultError::ForeignAnchor.into()),
            (Some(_), ..) => Vault::open_in(environment, root.clone(), options),
        }?;
        if registered.is_none() {
            self.registry.note_prefix(*tenant, anchored()?.ok_or(failed(AnchorError::Lost))?)?;
        }
        if pace.is_some() && !self.seats.has_room_to_pace(vault.memory_bytes()) {
            return Err(Problem::unavailable(
                "the service has no room for another paced vault; try later",
            ));
        }
        Ok(vault)
    }
}

/// A body waits, unread, until the session has room for it.
async fn ration(State(room): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    let stated = request.body().size_hint().upper().unwrap_or(BODY_BYTES.into());
    if stated > BODY_BYTES.into() {
        let detail =
            format!("the service takes up to {} MiB at a time; send less", BODY_BYTES >> 20);
        return Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail).into_response();
    }
    let _room =
        if stated > SMALL_BYTES { room.acquire_many(stated as u32).await.ok() } else { None };
    next.run(request.map(|body| Body::new(http_body_util::Limited::new(body, stated as usize))))
        .await
}
