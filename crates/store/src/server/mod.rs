//! The `veilrag-store` server: any other store, behind one HTTP request a round.
//!
//! Invariants:
//! - A token reaches only the areas of its own namespace.
//! - A write is acknowledged once it is durable.
//! - Memory, connections and waits are bounded, whatever clients send.
//! - Nothing of a request is logged but its token's name and why it failed.

mod limits;
mod metrics;
mod namespace;
mod routes;
mod tenants;
mod tokens;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use routes::{Peer, Routes};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tenants::Tenants;
pub use tokens::{Allowance, issue_token};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;

use crate::remote::tls;
use crate::{Store, TOKEN_VARIABLE, Token};

/// With the store's own files, this stays within the usual limit of 1,024.
const MAX_CONNECTIONS: usize = 400;
/// How long a connection may stay without showing a token.
const STRANGER_TIME: Duration = Duration::from_secs(10);
const IDLE_TIME: Duration = Duration::from_mins(3);
/// How long a client may leave a reply unread.
const STALL_TIME: Duration = Duration::from_secs(30);
const SHUTDOWN_TIME: Duration = Duration::from_secs(10);
const RELOAD_PERIOD: Duration = Duration::from_secs(1);
const LEAST_PUBLIC_TOKEN_BYTES: usize = 16;

/// What a server serves, and to whom.
pub struct Config {
    /// Where the data lies.
    pub store: Arc<dyn Store>,
    /// Off loopback it needs `tls`.
    pub listen: SocketAddr,
    /// PEM files of the certificate chain and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// A token whose areas lie in the store under their own names.
    pub token: Option<Token>,
    /// A file of named tokens, which is read again when it changes.
    pub tokens_file: Option<PathBuf>,
    /// For each token that has none of its own.
    pub allowance: Allowance,
    /// Whether other machines may read `/metrics`.
    pub public_metrics: bool,
}

/// Why a server cannot start, or a token cannot be issued.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);

/// A server that has its address, and has not begun to answer.
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Arc<Routes>,
}

impl Server {
    /// Checks `config` and takes its address.
    pub async fn bind(config: Config) -> Result<Self, SetupError> {
        let Config { store, listen, tls, token, tokens_file, allowance, public_metrics } = config;
        let is_public = !listen.ip().is_loopback();
        if is_public && tls.is_none() {
            return Err(SetupError(format!(
                "{listen} is open to other machines, so it needs TLS; give --tls-cert and \
                 --tls-key, or listen on 127.0.0.1 behind a proxy that has TLS"
            )));
        }
        if is_public
            && token.as_ref().is_some_and(|it| it.expose().len() < LEAST_PUBLIC_TOKEN_BYTES)
        {
            return Err(SetupError(format!(
                "{TOKEN_VARIABLE} is short enough to guess; use `openssl rand -hex 32`"
            )));
        }
        let tenants = Tenants::new(store.clone(), token.as_ref(), tokens_file, allowance)?;
        let tls = tls.map(|(chain, key)| acceptor(&chain, &key)).transpose()?;
        let listener = TcpListener::bind(listen).await.map_err(|cause| {
            SetupError(format!("cannot listen on {listen}: {cause}; choose another with --listen"))
        })?;
        Ok(Self { listener, tls, routes: Arc::new(Routes::new(store, tenants, public_metrics)) })
    }

    /// Where clients find it.
    pub fn url(&self) -> String {
        let address = self.listener.local_addr().expect("a bound socket has an address");
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Answers until `stop`, and then finishes the requests that are under way.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let (shutdown, places) =
            (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let accepting = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let Ok((socket, address)) = self.listener.accept().await else {
                    // Out of descriptors, most likely, until some connection ends.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let peer = Peer { address: address.ip(), is_known: AtomicBool::new(false) };
                let (tls, routes) = (self.tls.clone(), self.routes.clone());
                let connection = attend(socket, tls, routes, Arc::new(peer), shutdown.watcher());
                tokio::spawn(async move { (connection.await, drop(place)) });
            }
        };
        let reloading = async {
            loop {
                tokio::time::sleep(RELOAD_PERIOD).await;
                self.routes.tenants.reload_if_changed();
            }
        };
        tokio::select! { () = accepting => {}, () = reloading => {}, () = stop => {} }
        drop(self.listener);
        let _ = tokio::time::timeout(SHUTDOWN_TIME, shutdown.shutdown()).await;
    }
}

/// Serves one connection. Its failures are the client's to notice.
async fn attend(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Arc<Routes>,
    peer: Arc<Peer>,
    watcher: Watcher,
) {
    let _ = socket.set_nodelay(true);
    let mut socket = Box::pin(TimeoutStream::new(socket));
    socket.as_mut().set_write_timeout_pinned(Some(STALL_TIME));
    let serving = async {
        match tls {
            None => speak_http(socket, &routes, &peer, watcher).await,
            Some(tls) => {
                if let Ok(socket) = tls.accept(socket).await {
                    speak_http(socket, &routes, &peer, watcher).await;
                }
            }
        }
    };
    let is_stranger = async {
        tokio::time::sleep(STRANGER_TIME).await;
        !peer.is_known.load(Ordering::Relaxed)
    };
    tokio::select! { () = serving => {}, true = is_stranger => {} }
}

async fn speak_http(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: &Arc<Routes>,
    peer: &Arc<Peer>,
    watcher: Watcher,
) {
    let service = service_fn(|request| routes.clone().answer(request, peer.clone()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).auto_date_header(false);
    let _ = watcher.watch(http.serve_connection(TokioIo::new(socket), service)).await;
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor, SetupError> {
    let certificates = tls::read_certificates(chain).map_err(SetupError)?;
    let private_key = PrivateKeyDer::from_pem_file(key).map_err(|_| {
        SetupError(format!(
            "cannot read a key from {}; give an unencrypted PEM file",
            key.display()
        ))
    })?;
    let config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder.with_no_client_auth().with_single_cert(certificates, private_key)
        })
        .map_err(|cause| SetupError(format!("{cause}; give a certificate and its own key")))?;
    Ok(Arc::new(config).into())
}

/// A closed log must not stop the server.
fn log(line: std::fmt::Arguments<'_>) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{line}");
}
