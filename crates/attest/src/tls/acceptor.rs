//! The server, which answers each nonce with a new report.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;

use super::{HANDSHAKE_TIMEOUT, ServerStream, TlsKey, wire};
use crate::attestation::report_data;
use crate::{Attestation, BadHex, Claims, Nonce, Platform, PlatformError};

/// Answers handshakes. Its clones share one key and one queue for the firmware.
#[derive(Clone)]
pub struct Acceptor {
    platform: Arc<dyn Platform>,
    claims: Arc<Claims>,
    key: Arc<TlsKey>,
    without_evidence: Arc<ServerConfig>,
    /// The firmware serves one request at a time, so the rest wait here, holding no thread.
    firmware: Arc<Semaphore>,
    timeout: Duration,
}

/// A finished handshake.
#[derive(Debug)]
pub struct Accepted<S> {
    /// The connection.
    pub stream: ServerStream<S>,
    /// Whether the client sent a nonce, and went on after it was given a report. If not, it cannot
    /// know whom it is talking to. Anyone can send a nonce, so this says nothing of who it is.
    pub is_attested: bool,
}

/// A handshake did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AcceptError {
    /// The client left, refused the report, or does not speak TLS 1.3.
    #[error("the handshake failed: {0}")]
    Handshake(#[from] io::Error),
    /// The client's nonce cannot be read.
    #[error("the client's nonce is malformed: {0}")]
    Nonce(#[from] BadHex),
    /// The fault is the server's.
    #[error(transparent)]
    Platform(#[from] PlatformError),
    /// The client or the firmware was too slow.
    #[error("the handshake did not finish in {0:?}")]
    TimedOut(Duration),
}

impl Acceptor {
    /// Makes a new TLS key.
    pub fn new(platform: Arc<dyn Platform>, claims: Claims) -> Self {
        let key = TlsKey::generate();
        Self {
            platform,
            claims: Arc::new(claims),
            without_evidence: key.server_config(key.certificate(None)),
            key: Arc::new(key),
            firmware: Arc::new(Semaphore::new(1)),
            timeout: HANDSHAKE_TIMEOUT,
        }
    }

    /// With another limit than [`HANDSHAKE_TIMEOUT`].
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Does the handshake. It may wait for the firmware, so give each connection its own task.
    pub async fn accept<S>(&self, stream: S) -> Result<Accepted<S>, AcceptError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let handshake = async {
            let start =
                LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
            let nonce = wire::nonce(start.client_hello().alpn().into_iter().flatten())?;
            let config = match &nonce {
                Some(nonce) => {
                    let attestation = self.attest(nonce).await?;
                    self.key.server_config(self.key.certificate(Some(&attestation)))
                }
                None => self.without_evidence.clone(),
            };
            Ok(Accepted { stream: start.into_stream(config).await?, is_attested: nonce.is_some() })
        };
        timeout(self.timeout, handshake).await.map_err(|_| AcceptError::TimedOut(self.timeout))?
    }

    /// What a handshake with `nonce` would carry, for a client that asks over HTTP.
    pub async fn evidence(&self, nonce: &Nonce) -> Result<Attestation, PlatformError> {
        timeout(self.timeout, self.attest(nonce)).await.map_err(|_| PlatformError::Busy)?
    }

    async fn attest(&self, nonce: &Nonce) -> Result<Attestation, PlatformError> {
        let tls_key = self.key.public();
        let report_data = report_data(&tls_key, nonce, &self.claims);
        let turn = self.firmware.clone().acquire_owned().await.expect("nothing closes the queue");
        let platform = self.platform.clone();
        let request = tokio::task::spawn_blocking(move || {
            // The thread keeps the turn, so callers that give up cannot pile threads behind it.
            let _turn = turn;
            platform.report(&report_data)
        });
        let evidence = request.await.map_err(|cause| match cause.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => PlatformError::Busy,
        })??;
        Ok(Attestation { evidence, claims: Claims::clone(&self.claims), tls_key })
    }
}
