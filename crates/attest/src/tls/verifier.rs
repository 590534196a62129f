//! The client, which finishes a handshake only with a service that its policy accepts.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::{Attested, ClientStream, HANDSHAKE_TIMEOUT, provider, wire};
use crate::{Attestation, Claims, Nonce, Policy, Refusal, Verified, verify};

/// Opens attested connections. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Verifier {
    policy: Arc<Policy>,
    expected: Arc<Claims>,
    timeout: Duration,
}

/// No connection was made, and nothing but a handshake was sent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The server answered, and is not to be trusted.
    #[error("the service is refused: {0}")]
    Refused(#[from] Refusal),
    /// The server left, could get no report, or does not speak TLS 1.3.
    #[error("the handshake failed: {0}; check the address, and the service's log")]
    Handshake(io::Error),
    /// The server was too slow.
    #[error("the service did not finish the handshake in {0:?}; it may be waiting for a report")]
    TimedOut(Duration),
}

impl Verifier {
    /// A service must have the scheme of `expected`, its models, and those that `policy` pins.
    pub fn new(policy: Policy, expected: Claims) -> Self {
        Self { policy: Arc::new(policy), expected: Arc::new(expected), timeout: HANDSHAKE_TIMEOUT }
    }

    /// With another limit than [`HANDSHAKE_TIMEOUT`].
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Does the handshake under a fresh nonce. Certificates must be valid at `now`.
    pub async fn connect<S>(
        &self,
        stream: S,
        now: SystemTime,
    ) -> Result<Attested<ClientStream<S>>, ConnectError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let (nonce, accepted) = (Nonce::random(), OnceLock::new());
        let challenge = Arc::new(Challenge { verifier: self.clone(), nonce, now, accepted });
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider has TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(challenge.clone())
            .with_no_client_auth();
        config.alpn_protocols = wire::protocols(&nonce);
        config.resumption = Resumption::disabled();
        // A service is known by its measurement, so the name is neither sent nor checked.
        config.enable_sni = false;
        let name = ServerName::try_from("veilrag.invalid").expect("it is a DNS name");

        let handshake = TlsConnector::from(Arc::new(config)).connect(name, stream);
        let stream = timeout(self.timeout, handshake)
            .await
            .map_err(|_| ConnectError::TimedOut(self.timeout))?
            .map_err(explain)?;
        let (verified, attestation) = challenge.accepted.get().ok_or(Refusal::NoEvidence)?;
        Ok(Attested::new(stream, verified.clone(), attestation.claims.clone()))
    }

    /// Checks an answer to `nonce` that came outside a handshake. It vouches for a connection only
    /// if that connection's key is [`Attestation::tls_key`].
    pub fn verify(
        &self,
        attestation: &Attestation,
        nonce: &Nonce,
        now: SystemTime,
    ) -> Result<Verified, Refusal> {
        let report_data = attestation.report_data(nonce);
        let verified = verify(&attestation.evidence, &self.policy, Some(&report_data), now)?;
        Refusal::unless_empty(attestation.claims.violations(&self.expected, &self.policy))?;
        Ok(verified)
    }
}

/// The checks of one handshake, which rustls calls in this order.
#[derive(Debug)]
struct Challenge {
    verifier: Verifier,
    nonce: Nonce,
    now: SystemTime,
    accepted: OnceLock<(Verified, Attestation)>,
}

impl ServerCertVerifier for Challenge {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let attestation = wire::attestation(certificate).map_err(abort)?;
        let verified = self.verifier.verify(&attestation, &self.nonce, self.now).map_err(abort)?;
        self.accepted.get_or_init(|| (verified, attestation));
        Ok(ServerCertVerified::assertion())
    }

    /// Under the very bytes that the report binds, so no second parser can find another key.
    fn verify_tls13_signature(
        &self,
        transcript: &[u8],
        _certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let (_, attestation) = self.accepted.get().ok_or_else(|| abort(Refusal::NoEvidence))?;
        let (key, algorithms) =
            (attestation.tls_key[..].into(), provider().signature_verification_algorithms);
        verify_tls13_signature_with_raw_key(transcript, &key, signature, &algorithms)
            .map_err(|_| abort(Refusal::Relayed))
    }

    fn verify_tls12_signature(
        &self,
        _transcript: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        // All of them, so that an ordinary server gets far enough to be refused in plain words.
        provider().signature_verification_algorithms.supported_schemes()
    }
}

/// Ends the handshake with an error from which [`explain`] takes the refusal back.
fn abort(refusal: Refusal) -> rustls::Error {
    CertificateError::Other(OtherError(Arc::new(refusal))).into()
}

fn explain(failure: io::Error) -> ConnectError {
    if let Some(cause) = failure.get_ref().and_then(|cause| cause.downcast_ref())
        && let rustls::Error::InvalidCertificate(CertificateError::Other(OtherError(cause))) = cause
        && let Some(refusal) = cause.downcast_ref::<Refusal>()
    {
        return refusal.clone().into();
    }
    ConnectError::Handshake(failure)
}
