//! TLS 1.3 in which a fresh report, and no certificate authority, vouches for the server's key.

mod acceptor;
mod attested;
mod key;
mod verifier;
pub(crate) mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use acceptor::{AcceptError, Accepted, Acceptor};
pub use attested::Attested;
pub(crate) use key::TlsKey;
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
pub use tokio_rustls::client::TlsStream as ClientStream;
pub use tokio_rustls::server::TlsStream as ServerStream;
pub use verifier::{ConnectError, Verifier};

/// How long either side gives a handshake by default. It includes the wait for a report.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn provider() -> Arc<CryptoProvider> {
    // A tenant's secret crosses this link and outlives it, so the hybrid exchange comes first.
    let kx_groups = vec![kx_group::X25519MLKEM768, kx_group::X25519, kx_group::SECP256R1];
    Arc::new(CryptoProvider { kx_groups, ..default_provider() })
}
