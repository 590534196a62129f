//! A service's answer to a nonce: a report that binds its TLS key and its claims.

use aws_lc_rs::digest::{SHA512, digest};
use serde::{Deserialize, Serialize};

use crate::{Claims, Evidence, HexBytes, Nonce, ReportData};

const LABEL: &[u8] = b"veilrag attested tls 1";

/// Evidence with all that its report data covers but the nonce, which the client must supply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attestation {
    /// The report and its certificates.
    pub evidence: Evidence,
    /// What the service says of itself.
    pub claims: Claims,
    /// The service's TLS key, as a SubjectPublicKeyInfo.
    #[serde(with = "hex")]
    pub tls_key: Vec<u8>,
}

impl Attestation {
    /// What the report must hold if it answers `nonce`.
    pub fn report_data(&self, nonce: &Nonce) -> ReportData {
        report_data(&self.tls_key, nonce, &self.claims)
    }
}

pub(crate) fn report_data(tls_key: &[u8], nonce: &Nonce, claims: &Claims) -> ReportData {
    let message = length_prefixed([LABEL, tls_key, &nonce.0, &claims.digest()]);
    HexBytes(digest(&SHA512, &message).as_ref().try_into().expect("SHA-512 gives 64 bytes"))
}

/// Each part after its length, so that no two lists give the same bytes.
pub(crate) fn length_prefixed<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut message = Vec::new();
    for part in parts {
        message.extend((part.len() as u64).to_le_bytes());
        message.extend(part);
    }
    message
}
