//! The service, which runs in the confidential VM.

mod engine_secret;
mod registry;
mod seats;
mod session;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use registry::Registry;
use seats::Seats;
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use veilrag::Options;
use veilrag::parts::store::Store;
use veilrag_attest::{Acceptor, Attestation, Claims, HexBytes, Nonce, Platform};
use veilrag_server::{Problem, accept_all, speak_http};

use crate::hello;

/// How often vaults are checked against the budget, since they grow.
const UPKEEP_PERIOD: Duration = Duration::from_secs(1);

/// What a service runs on, and what it allows.
pub struct Config {
    /// The processor, or the simulator.
    pub platform: Arc<dyn Platform>,
    /// The scheme and the models of `options`.
    pub claims: Claims,
    /// For the sealed secret and the tenants' wrapped keys. It is the host's, and is not trusted.
    pub folder: PathBuf,
    /// For every tenant's ciphertext.
    pub store: Arc<dyn Store>,
    /// The models, which all vaults share.
    pub options: Options,
    /// The SHA-256 of the token that creates tenants. With none, nobody can.
    pub creators: Option<HexBytes<32>>,
    /// The most records that a new tenant may have.
    pub quota_records: usize,
    /// About the most that open vaults may take together.
    pub memory_bytes: u64,
}

/// Why a service cannot start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);

/// A service that has its secret, and has not begun to answer.
pub struct Service {
    acceptor: Acceptor,
    registry: Registry,
    seats: Seats,
    stopping: watch::Sender<bool>,
    config: Config,
}

/// Whether a connection's client asked for a report, and went on.
#[derive(Clone, Copy)]
struct IsAttested(bool);

#[derive(Deserialize)]
struct Challenge {
    nonce: Nonce,
}

impl Service {
    /// Unseals the engine's secret, or seals a new one if this image has none on this chip.
    pub fn new(config: Config) -> Result<Arc<Self>, SetupError> {
        let secret = engine_secret::load(&*config.platform, &config.folder.join("engines"))?;
        Ok(Arc::new(Self {
            acceptor: Acceptor::new(config.platform.clone(), config.claims.clone()),
            registry: Registry::open(config.folder.join("tenants"), secret)?,
            seats: Seats::new(config.memory_bytes),
            stopping: watch::Sender::new(false),
            config,
        }))
    }

    /// Answers until `stop`, and then closes every vault while its tenant is still there.
    pub async fn run(self: Arc<Self>, listener: TcpListener, stop: impl Future<Output = ()>) {
        let elsewhere = async || {
            let detail = "a vault is reached only within a session; run `veilrag connect`";
            Problem::new(StatusCode::NOT_FOUND, detail)
        };
        let routes = Router::new()
            .route("/health", get(async || Json(json!({ "status": "healthy" }))))
            .route("/lightrag/attest", get(attest))
            .route(hello::ROUTE, post(session::open))
            .fallback(elsewhere)
            .with_state(self.clone());
        let attend = |socket, ending| {
            let (acceptor, routes) = (self.acceptor.clone(), routes.clone());
            async move {
                if let Ok(it) = acceptor.accept(socket).await {
                    let routes = routes.layer(Extension(IsAttested(it.is_attested)));
                    speak_http(it.stream, routes, ending).await;
                }
            }
        };
        let upkeep = async {
            loop {
                tokio::time::sleep(UPKEEP_PERIOD).await;
                let service = self.clone();
                let _ = tokio::task::spawn_blocking(move || service.seats.tidy()).await;
            }
        };
        tokio::select! { () = accept_all(listener, stop, attend) => {}, () = upkeep => {} }
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }
}

async fn attest(
    State(service): State<Arc<Service>>,
    challenge: Result<Query<Challenge>, QueryRejection>,
) -> Result<Json<Attestation>, Problem> {
    let fault =
        |_| Problem::new(StatusCode::BAD_REQUEST, "give ?nonce= 32 fresh bytes in hexadecimal");
    let evidence = service.acceptor.evidence(&challenge.map_err(fault)?.nonce).await;
    evidence.map(Json).map_err(|cause| Problem::unavailable(cause.to_string()))
}

fn setup_error(cause: impl std::fmt::Display) -> SetupError {
    SetupError(cause.to_string())
}
