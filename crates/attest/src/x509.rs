//! The little of X.509 that a chain of three fixed links needs.

use aws_lc_rs::signature::{UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::der::asn1::{AnyRef, BitString, ObjectIdentifier};
use x509_cert::der::{self, Decode, Encode, Reader, SliceReader};

/// A parsed certificate, beside the bytes that were signed.
pub(crate) struct Certificate<'a> {
    signed: &'a [u8],
    signature: BitString,
    pub contents: x509_cert::TbsCertificate,
}

/// A key that signs certificates. Its algorithm comes from the pinned root, never from a peer.
#[derive(Clone, Copy)]
pub(crate) struct Authority<'a> {
    pub algorithm: &'static dyn VerificationAlgorithm,
    pub key: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> der::Result<Self> {
        let whole = x509_cert::Certificate::from_der(der)?;
        let (contents, signature) = (whole.tbs_certificate().clone(), whole.signature().clone());
        // This copy of the algorithm is the one part that no signature covers.
        if whole.signature_algorithm() != contents.signature() {
            return Err(der::Tag::Sequence.value_error().into());
        }
        Ok(Self { signed: signed_part(der)?, signature, contents })
    }

    pub fn is_signed_by(&self, issuer: Authority<'_>) -> bool {
        issuer.signed(self.signed, &self.signature)
    }

    /// The bare key.
    pub fn key(&self) -> &[u8] {
        self.contents.subject_public_key_info().subject_public_key.raw_bytes()
    }

    /// The key with its algorithm: a SubjectPublicKeyInfo.
    pub fn key_info(&self) -> der::Result<Vec<u8>> {
        self.contents.subject_public_key_info().to_der()
    }

    pub fn has_common_name(&self, name: &str) -> bool {
        let common_name = ObjectIdentifier::new_unwrap("2.5.4.3");
        let mut parts = self.contents.subject().iter();
        parts.any(|part| part.oid == common_name && part.value.value() == name.as_bytes())
    }

    /// The value of the extension `id`, unless there is none or more than one.
    pub fn extension(&self, id: &[u64]) -> Option<&[u8]> {
        let all = self.contents.extensions().into_iter().flatten();
        let mut found = all.filter(|it| it.extn_id.arcs().map(u64::from).eq(id.iter().copied()));
        found.next().filter(|_| found.next().is_none()).map(|it| it.extn_value.as_bytes())
    }
}

impl Authority<'_> {
    pub fn signed(self, message: &[u8], signature: &BitString) -> bool {
        let key = UnparsedPublicKey::new(self.algorithm, self.key);
        signature.as_bytes().is_some_and(|signature| key.verify(message, signature).is_ok())
    }
}

/// What the signature of a certificate or a revocation list covers, as it was received.
pub(crate) fn signed_part(der: &[u8]) -> der::Result<&[u8]> {
    SliceReader::new(AnyRef::from_der(der)?.value())?.tlv_bytes()
}
