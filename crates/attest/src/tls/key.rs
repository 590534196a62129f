//! The server's TLS key, which is made in memory and never leaves it.

use std::sync::Arc;

use rcgen::{CertificateParams, DnType, KeyPair, PublicKeyData};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::sign::any_ecdsa_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use zeroize::Zeroizing;

use super::{provider, wire};
use crate::Attestation;

/// One P-256 key, in the forms that sign certificates and handshakes.
pub(crate) struct TlsKey {
    pair: Zeroizing<KeyPair>,
    signer: Arc<dyn SigningKey>,
}

impl TlsKey {
    pub fn generate() -> Self {
        let pair = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let pair = Zeroizing::new(pair.expect("the system has a random generator"));
        let signer = any_ecdsa_type(&PrivateKeyDer::Pkcs8(pair.serialized_der().into()));
        Self { signer: signer.expect("the key was just made"), pair }
    }

    /// As a SubjectPublicKeyInfo.
    pub fn public(&self) -> Vec<u8> {
        self.pair.subject_public_key_info()
    }

    /// Its dates mean nothing, since a guest has no clock that it can trust.
    pub fn certificate(&self, attestation: Option<&Attestation>) -> CertificateDer<'static> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "veilrag");
        params.custom_extensions.extend(attestation.map(wire::extension));
        params.self_signed(&*self.pair).expect("the certificate is well formed").into()
    }

    pub fn server_config(&self, certificate: CertificateDer<'static>) -> Arc<ServerConfig> {
        let certified = CertifiedKey::new(vec![certificate], self.signer.clone());
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider has TLS 1.3")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        config.alpn_protocols = vec![wire::HTTP.to_vec()];
        // A resumed session has no certificate, and so no report. Early data needs a resumption.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Arc::new(config)
    }
}
