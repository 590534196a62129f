//! Opening a session, and asking within it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::Response;
use hyper::client::conn::{http1, http2};
use hyper::upgrade::Upgraded;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use veilrag::parts::vault::{Anchor, scheme};
use veilrag::{RecoveryKey, Settings};
use veilrag_attest::{Attested, Claims, ClientStream, ConnectError, Policy, Verifier};
use veilrag_server::Problem;

use super::{Error, Membership};
use crate::anchor_lane;
use crate::hello::{self, Hello, Purpose};
use crate::link::{Link, Pace, TENANT_FRAME_BYTES, windows};

const CONNECT_TIME: Duration = Duration::from_secs(45);
const MAX_REPLY_BYTES: usize = 64 << 20;

/// Takes a line for the tenant's operator, on any thread.
pub type Reporter = Arc<dyn Fn(&str) + Send + Sync>;

/// All that it takes to open a tenant's sessions.
pub struct Connector {
    membership: Membership,
    verifier: Verifier,
    anchor: Arc<dyn Anchor>,
    pub(super) report: Reporter,
}

pub(super) struct Session {
    pub(super) sender: Sender,
    connection: JoinHandle<hyper::Result<()>>,
    pub(super) link: Link,
}

#[derive(Clone)]
pub(super) struct Sender(http2::SendRequest<Body>);

impl Connector {
    /// The service must have this version's scheme, and pass `policy`.
    pub fn new(membership: Membership, policy: Policy, report: Reporter) -> Result<Self, Error> {
        let expected =
            Claims::new(scheme(), Vec::new()).expect("there are no models to be at fault");
        let (verifier, anchor) = (Verifier::new(policy, expected), membership.anchor()?);
        Ok(Self { membership, verifier, anchor, report })
    }

    /// Has the service make the tenant and its vault, by the operator's `token`. For a tenant that
    /// it has already, this only adds the recovery key.
    pub async fn enrol(
        &self,
        token: &str,
        key: &RecoveryKey,
        settings: Settings,
    ) -> Result<(), Error> {
        let anchor = self.anchor.clone();
        let load = move || Ok(anchor.load().map_err(|it| veilrag::Error::Vault(it.into()))?);
        // With an anchor it has a vault, which a service that has forgotten it must not replace.
        let settings = veilrag_server::blocking(load).await?.is_none().then_some(settings);
        let purpose = Purpose::Enrol { recovery_key: key.secret().clone(), settings };
        self.open(purpose, Some(token), None).await?.close().await;
        Ok(self.membership.save()?)
    }

    /// Lets in an engine that has a new image or a new chip.
    pub async fn recover(&self, key: &RecoveryKey) -> Result<(), Error> {
        let purpose = Purpose::Recover { recovery_key: key.secret().clone() };
        self.open(purpose, None, None).await?.close().await;
        Ok(())
    }

    /// It returns once the vault is open.
    pub(super) async fn open(
        &self,
        purpose: Purpose,
        token: Option<&str>,
        pace: Option<Pace>,
    ) -> Result<Session, Error> {
        let Membership { tenant, secret, .. } = &self.membership;
        let hello = Hello { tenant: *tenant, secret: secret.clone(), pace, purpose };
        let opening = async { self.greet(self.attested().await?, &hello, token).await };
        let stream = tokio::time::timeout(CONNECT_TIME, opening)
            .await
            .map_err(|it| self.unreachable(it))??;
        let (link, lanes) = Link::start(TokioIo::new(stream), pace, TENANT_FRAME_BYTES);
        let report = self.report.clone();
        tokio::spawn(anchor_lane::keep(lanes.anchor, self.anchor.clone(), move |line| {
            report(line);
        }));
        let [stream_window, whole_window] = windows(pace);
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.initial_stream_window_size(stream_window).initial_connection_window_size(whole_window);
        let opened = http.handshake(TokioIo::new(lanes.data)).await;
        let (sender, connection) = opened.map_err(|it| self.unreachable(it))?;
        let session =
            Session { sender: Sender(sender), connection: tokio::spawn(connection), link };
        let counts = Request::get("/documents/status_counts").body(Body::empty());
        match session.sender.json::<Value>(counts.expect("it is valid")).await {
            Ok(_) => Ok(session),
            Err(problem) => {
                session.close().await;
                Err(problem.into())
            }
        }
    }

    async fn attested(&self) -> Result<Attested<ClientStream<TcpStream>>, Error> {
        let socket = TcpStream::connect(&self.membership.service.0).await;
        let socket = socket
            .and_then(|it| it.set_nodelay(true).map(|()| it))
            .map_err(|it| self.unreachable(it))?;
        self.verifier.connect(socket, SystemTime::now()).await.map_err(|error| match error {
            ConnectError::Refused(refusal) => Error::Refused(refusal),
            other => self.unreachable(other),
        })
    }

    /// The one place where a tenant's secrets are sent.
    async fn greet(
        &self,
        stream: Attested<ClientStream<TcpStream>>,
        hello: &Hello,
        token: Option<&str>,
    ) -> Result<Upgraded, Error> {
        let (mut sender, connection) =
            http1::handshake(TokioIo::new(stream)).await.map_err(|it| self.unreachable(it))?;
        tokio::spawn(connection.with_upgrades());
        let mut request = Request::post(hello::ROUTE)
            .header(header::HOST, &self.membership.service.0)
            .header(header::CONNECTION, "upgrade")
            .header(header::UPGRADE, hello::PROTOCOL)
            .header(hello::HEADER, serde_json::to_vec(hello).expect("it has no maps"));
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let bad = |_| {
            veilrag::Error::BadRequest("the token is not one line of text; copy it again".into())
        };
        let reply = sender.send_request(request.body(Body::empty()).map_err(bad)?).await;
        let reply = reply.map_err(|it| self.unreachable(it))?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(problem_in(reply.map(Body::new)).await.into());
        }
        hyper::upgrade::on(reply).await.map_err(|it| self.unreachable(it))
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unreachable(format!("cannot reach {}: {cause}", self.membership.service))
    }
}

impl Session {
    /// Asks no more, and keeps the anchor until the service has closed the vault.
    pub(super) async fn close(mut self) {
        self.connection.abort();
        drop(self.sender);
        self.link.ended().await;
    }
}

impl Sender {
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, Problem> {
        let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let uri = format!("http://service{path}").parse();
        *request.uri_mut() =
            uri.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the path is not valid"))?;
        let reply = self.0.clone().send_request(request).await;
        reply.map(|reply| reply.map(Body::new)).map_err(|_| cut_off())
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T, Problem> {
        let reply = self.send(request).await?;
        if reply.status().is_success() { parsed(reply).await } else { Err(problem_in(reply).await) }
    }
}

async fn parsed<T: DeserializeOwned>(reply: Response) -> Result<T, Problem> {
    let bytes = axum::body::to_bytes(reply.into_body(), MAX_REPLY_BYTES).await;
    bytes.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(cut_off)
}

async fn problem_in(reply: Response) -> Problem {
    let (status, body) = (reply.status(), parsed::<Value>(reply).await.unwrap_or_default());
    Problem::new(status, body["detail"].as_str().unwrap_or(status.as_str()))
}

fn cut_off() -> Problem {
    Problem::unavailable(
        "the session ended before the reply, so this may or may not be done; try again",
    )
}
