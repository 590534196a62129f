//! Whom a client trusts.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::retry::Fault;

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// The certificates in a PEM file: at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(format!("{} has no certificate; give a PEM file", path.display())),
        Err(cause) => Err(format!("cannot read certificates from {}: {cause}", path.display())),
    }
}

/// Trusts the certificates in the file `authorities`, or else the system's.
pub(super) fn client(authorities: Option<&Path>) -> Result<ClientConfig, Fault> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider has TLS 1.2 and 1.3");
    let builder = if let Some(path) = authorities {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(read_certificates(path).map_err(Fault::Lasting)?);
        builder.with_root_certificates(roots)
    } else {
        builder.with_platform_verifier().map_err(|cause| Fault::of_transport(&cause))?
    };
    Ok(builder.with_no_client_auth())
}
