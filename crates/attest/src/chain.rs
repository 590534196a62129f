//! From a pinned root to the key of one chip at one firmware level (AMD publication 57230).

use std::fmt;
use std::time::SystemTime;

use aws_lc_rs::signature::{ED25519, RSA_PSS_2048_8192_SHA384, VerificationAlgorithm};
use serde::{Deserialize, Serialize};
use veilrag_crypto::sha256;
use x509_cert::der::Decode;
use x509_cert::der::asn1::OctetStringRef;

use crate::x509::{Authority, Certificate};
use crate::{Component, HexBytes, Policy, Product, Refusal, Tcb, danger, revocation};

/// AMD's are under half of this.
const MAX_CERTIFICATE_BYTES: usize = 4096;
pub(crate) const CHIP_ID_EXTENSION: [u64; 9] = [1, 3, 6, 1, 4, 1, 3704, 1, 4];

/// The certificates that vouch for a report, in DER. They may come from anyone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    /// The chip's key.
    #[serde(with = "hex")]
    pub vcek: Vec<u8>,
    /// The product's signing key.
    #[serde(with = "hex")]
    pub ask: Vec<u8>,
    /// The product's root key.
    #[serde(with = "hex")]
    pub ark: Vec<u8>,
}

/// One certificate of a [`Chain`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The chip's.
    Vcek,
    /// The intermediate.
    Ask,
    /// The root.
    Ark,
}

/// What a pinned root says of a key.
pub(crate) struct Endorsement {
    pub product: Product,
    pub is_simulated: bool,
    pub key: Vec<u8>,
    pub chip_id: HexBytes<64>,
    pub tcb: Tcb,
}

impl Chain {
    pub(crate) fn verify(&self, policy: &Policy, now: SystemTime) -> Result<Endorsement, Refusal> {
        let ark = parse(Link::Ark, &self.ark)?;
        let (product, is_simulated) = recognise(&ark).ok_or(Refusal::UnknownRoot)?;
        if is_simulated && !policy.danger_accept_simulated {
            return Err(Refusal::Simulated);
        }
        let algorithm: &'static dyn VerificationAlgorithm =
            if is_simulated { &ED25519 } else { &RSA_PSS_2048_8192_SHA384 };
        let (ask, vcek) = (parse(Link::Ask, &self.ask)?, parse(Link::Vcek, &self.vcek)?);
        let root = Authority { algorithm, key: ark.key() };

        // The pin covers only the root's key. Its own signature covers its dates.
        check(Link::Ark, &ark, root, now)?;
        check(Link::Ask, &ask, root, now)?;
        // The root also signs an intermediate for keys that cloud providers load.
        if !ask.has_common_name(&ask_name(product)) {
            return Err(Refusal::WrongIntermediate(product));
        }
        check(Link::Vcek, &vcek, Authority { algorithm, key: ask.key() }, now)?;
        if !policy.revocation_lists.is_empty() {
            revocation::check(&policy.revocation_lists, product, root, &ask, now)?;
        }

        let (chip_id, tcb) =
            chip_id(&vcek, product).zip(tcb(&vcek, product)).ok_or(Refusal::MissingExtensions)?;
        Ok(Endorsement { product, is_simulated, key: vcek.key().to_vec(), chip_id, tcb })
    }
}

pub(crate) fn ask_name(product: Product) -> String {
    format!("SEV-{product}")
}

pub(crate) fn level_extension(component: Component) -> [u64; 10] {
    let last = match component {
        Component::Bootloader => 1,
        Component::Tee => 2,
        Component::Snp => 3,
        Component::Microcode => 8,
        Component::Fmc => 9,
    };
    [1, 3, 6, 1, 4, 1, 3704, 1, 3, last]
}

fn parse(link: Link, der: &[u8]) -> Result<Certificate<'_>, Refusal> {
    let malformed = |cause| Refusal::MalformedCertificate { link, cause };
    if der.len() > MAX_CERTIFICATE_BYTES {
        return Err(malformed(format!("it has over {MAX_CERTIFICATE_BYTES} bytes")));
    }
    Certificate::parse(der).map_err(|cause| malformed(cause.to_string()))
}

/// The product whose root this is, and whether it is the simulator's root for that product.
fn recognise(ark: &Certificate<'_>) -> Option<(Product, bool)> {
    let key_info = ark.key_info().ok()?;
    let digest = hex::encode(sha256(&key_info));
    let real = Product::ALL.into_iter().find(|product| product.root_digest() == digest);
    real.map(|product| (product, false))
        .or_else(|| danger::imitated_product(&key_info).map(|product| (product, true)))
}

fn check(
    link: Link,
    certificate: &Certificate<'_>,
    issuer: Authority<'_>,
    now: SystemTime,
) -> Result<(), Refusal> {
    if !certificate.is_signed_by(issuer) {
        return Err(Refusal::BrokenChain(link));
    }
    let validity = certificate.contents.validity();
    let (from, until) = (validity.not_before, validity.not_after);
    if !(from.to_system_time()..=until.to_system_time()).contains(&now) {
        return Err(Refusal::OutOfDate { link, from: from.to_string(), until: until.to_string() });
    }
    Ok(())
}

fn chip_id(vcek: &Certificate<'_>, product: Product) -> Option<HexBytes<64>> {
    let (value, length) = (vcek.extension(&CHIP_ID_EXTENSION)?, product.chip_id_bytes());
    // AMD issues the bare bytes, where X.509 calls for an OCTET STRING. The length tells which.
    let id = if value.len() == length {
        value
    } else {
        <&OctetStringRef>::from_der(value).ok()?.as_bytes()
    };
    let mut padded = [0; 64];
    (id.len() == length).then(|| {
        padded[..length].copy_from_slice(id);
        HexBytes(padded)
    })
}

fn tcb(vcek: &Certificate<'_>, product: Product) -> Option<Tcb> {
    let mut tcb = Tcb::default();
    for &(component, _) in product.components() {
        let value = vcek.extension(&level_extension(component))?;
        *tcb.level_mut(component) = u8::from_der(value).ok()?;
    }
    Some(tcb)
}

impl fmt::Display for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Vcek => "the chip's certificate (VCEK)",
            Self::Ask => "the intermediate certificate (ASK)",
            Self::Ark => "the root certificate (ARK)",
        })
    }
}
