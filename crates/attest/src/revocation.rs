//! AMD's revocation lists. A root signs them, and they name intermediates: every VCEK has the
//! serial number 0, and is retired by raising a firmware floor.

use std::time::SystemTime;

use x509_cert::crl::CertificateList;
use x509_cert::der::{self, Decode};

use crate::x509::{Authority, Certificate, signed_part};
use crate::{Product, Refusal};

/// A list whose form is right. Its signature is checked at each use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RevocationList {
    signed: Vec<u8>,
    list: CertificateList,
}

impl RevocationList {
    pub(crate) fn parse(der: &[u8]) -> der::Result<Self> {
        Ok(Self { signed: signed_part(der)?.to_vec(), list: CertificateList::from_der(der)? })
    }
}

/// No list of this root's may name `ask`, and one of them must be current.
pub(crate) fn check(
    lists: &[RevocationList],
    product: Product,
    root: Authority<'_>,
    ask: &Certificate<'_>,
    now: SystemTime,
) -> Result<(), Refusal> {
    let authentic = lists.iter().filter(|it| root.signed(&it.signed, &it.list.signature));
    let lists = Vec::from_iter(authentic.map(|it| &it.list.tbs_cert_list));
    let mut revoked = lists.iter().flat_map(|list| list.revoked_certificates.iter().flatten());
    if revoked.any(|entry| entry.serial_number == *ask.contents.serial_number()) {
        return Err(Refusal::Revoked(product));
    }
    let ends = lists.iter().filter_map(|list| list.next_update);
    match ends.max_by_key(x509_cert::time::Time::to_system_time) {
        None => Err(Refusal::NoRevocationList(product)),
        Some(end) if end.to_system_time() < now => {
            Err(Refusal::StaleRevocationList { product, until: end.to_string() })
        }
        Some(_) => Ok(()),
    }
}
