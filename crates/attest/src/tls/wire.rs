//! Where the nonce and the attestation travel in a handshake.

use rcgen::CustomExtension;
use x509_cert::der::asn1::OctetStringRef;
use x509_cert::der::{Decode, Encode};

use crate::x509::Certificate;
use crate::{Attestation, BadHex, Nonce, Refusal};

pub(crate) const HTTP: &[u8] = b"http/1.1";
const NONCE_PREFIX: &str = "veilrag-attest/1/";

/// A random GUID under the arc that Microsoft sets aside for identifiers made that way.
const EXTENSION: [u64; 14] =
    [1, 2, 840, 113_556, 1, 8000, 2554, 10_967, 6910, 37_228, 17_779, 42_275, 7_149_237, 8_239_208];

/// Room for the largest chain and claims. rustls takes no handshake message over 64 KiB.
const MAX_CERTIFICATE_BYTES: usize = 48 << 10;

/// The ALPN protocols that ask for a report. The server never selects the first.
pub(crate) fn protocols(nonce: &Nonce) -> Vec<Vec<u8>> {
    vec![format!("{NONCE_PREFIX}{nonce}").into_bytes(), HTTP.to_vec()]
}

pub(crate) fn nonce<'a>(
    mut protocols: impl Iterator<Item = &'a [u8]>,
) -> Result<Option<Nonce>, BadHex> {
    let digits = protocols.find_map(|protocol| protocol.strip_prefix(NONCE_PREFIX.as_bytes()));
    digits.map(|digits| String::from_utf8_lossy(digits).parse()).transpose()
}

/// The attestation's JSON, in an OCTET STRING.
pub(crate) fn extension(attestation: &Attestation) -> CustomExtension {
    let json = serde_json::to_vec(attestation).expect("an attestation has only text and lists");
    let value = OctetStringRef::new(&json).and_then(|string| string.to_der());
    CustomExtension::from_oid_content(&EXTENSION, value.expect("it is far under DER's limit"))
}

/// The attestation in a server's certificate, if it names that certificate's key.
pub(crate) fn attestation(certificate: &[u8]) -> Result<Attestation, Refusal> {
    // A parser's message can quote the peer, at any length and with any characters.
    let malformed = |cause: &dyn ToString| {
        Refusal::MalformedEvidence(cause.to_string().escape_debug().take(200).collect())
    };
    if certificate.len() > MAX_CERTIFICATE_BYTES {
        return Err(malformed(&"its certificate is too large"));
    }
    let certificate = Certificate::parse(certificate).map_err(|cause| malformed(&cause))?;
    let value = certificate.extension(&EXTENSION).ok_or(Refusal::NoEvidence)?;
    let json = <&OctetStringRef>::from_der(value).map_err(|cause| malformed(&cause))?;
    let attestation: Attestation =
        serde_json::from_slice(json.as_bytes()).map_err(|cause| malformed(&cause))?;
    if certificate.key_info().map_err(|cause| malformed(&cause))? != attestation.tls_key {
        return Err(Refusal::Relayed);
    }
    Ok(attestation)
}
