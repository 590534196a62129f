//! Keeps a session open, and offers its API as that of a local vault.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::Response;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use veilrag_server::{Backend, Found, Problem, Search, TextDocument};

use super::session::{Sender, Session};
use super::{Connector, Error};
use crate::Pace;
use crate::hello::Purpose;

/// How long a request waits for a service that is restarting.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A session that is opened again whenever it ends: at once, and not for the next request, which
/// would show when that came.
pub struct Proxy {
    line: Line,
    stop: oneshot::Sender<()>,
    keeper: JoinHandle<()>,
}

/// The present session, or why there is none.
#[derive(Clone)]
struct Line(watch::Receiver<Result<Sender, Problem>>);

impl Proxy {
    /// Fails if the first session cannot be opened.
    pub async fn start(connector: Connector, pace: Option<Pace>) -> Result<Self, Error> {
        let session = connector.open(Purpose::Open, None, pace).await?;
        let (present, line) = watch::channel(Ok(session.sender.clone()));
        let (stop, stopped) = oneshot::channel();
        let keeper = tokio::spawn(keep(connector, pace, session, present, stopped));
        Ok(Self { line: Line(line), stop, keeper })
    }

    /// The vault, for a [`Front`](veilrag_server::Front) on this side.
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.line.clone())
    }

    /// Passes every request to the service.
    pub fn routes(&self) -> Router {
        Router::new().fallback(forward).with_state(self.line.clone())
    }

    /// Waits until the service has finished what is queued, and closed the vault.
    pub async fn close(self) {
        drop(self.stop);
        let _ = self.keeper.await;
    }
}

async fn keep(
    connector: Connector,
    pace: Option<Pace>,
    mut session: Session,
    present: watch::Sender<Result<Sender, Problem>>,
    mut stopped: oneshot::Receiver<()>,
) {
    loop {
        let is_stopped =
            tokio::select! { () = session.link.ended() => false, _ = &mut stopped => true };
        let mut last = Problem::unavailable("the session has ended");
        drop(present.send_replace(Err(last.clone())));
        if is_stopped {
            return session.close().await;
        }
        (connector.report)("The session has ended. Opening another.");
        session = loop {
            let attempt = async {
                tokio::time::sleep(RETRY_PAUSE).await;
                connector.open(Purpose::Open, None, pace).await
            };
            match tokio::select! { opened = attempt => opened, _ = &mut stopped => return } {
                Ok(session) => break session,
                Err(error) if error.to_string() == last.detail => {}
                Err(error) => {
                    last = Problem::from(&error);
                    (connector.report)(&last.detail);
                    drop(present.send_replace(Err(last.clone())));
                }
            }
        };
        (connector.report)("The session is open again.");
        drop(present.send_replace(Ok(session.sender.clone())));
    }
}

/// Only the body and its length go on, so the local key stays here.
async fn forward(State(line): State<Line>, request: Request) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut()) = (head.method, head.uri);
    let length = head.headers.get(header::CONTENT_LENGTH).cloned();
    request.headers_mut().extend(length.map(|length| (header::CONTENT_LENGTH, length)));
    let mut reply = line.sender().await?.send(request).await?;
    *reply.version_mut() = head.version;
    Ok(reply)
}

impl Line {
    async fn sender(&self) -> Result<Sender, Problem> {
        let mut present = self.0.clone();
        let is_settled = |it: &Result<_, Problem>| {
            it.as_ref().err().is_none_or(|it| it.status == StatusCode::GONE)
        };
        let _ = tokio::time::timeout(PATIENCE, present.wait_for(is_settled)).await;
        present.borrow().clone()
    }

    async fn post<T: DeserializeOwned>(&self, route: &str, body: Value) -> Result<T, Problem> {
        let request = Request::post(route).body(Body::from(body.to_string())).expect("it is valid");
        self.sender().await?.json(request).await
    }
}

#[async_trait]
impl Backend for Line {
    async fn retrieve(&self, search: Search) -> Result<Found, Problem> {
        self.post("/lightrag/retrieve", json!(search)).await
    }

    async fn enqueue(&self, documents: Vec<TextDocument>) -> Result<String, Problem> {
        let body = json!({ "documents": documents, "background": true });
        let reply: Value = self.post("/lightrag/ingest", body).await?;
        Ok(reply["track_id"].as_str().unwrap_or_default().to_owned())
    }
}
