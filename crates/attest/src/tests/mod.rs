//! The whole crate against the simulator, whose keys let a test sign what a chip never would.

mod authenticity;
mod files;
mod guest;
mod handshake;
mod policies;

use std::time::{Duration, SystemTime};

use rcgen::{
    CertificateParams, CertificateRevocationListParams, Issuer, KeyIdMethod, RevokedCertParams,
    date_time_ymd,
};

use crate::danger::{Simulator, root_key};
use crate::{Evidence, HexBytes, Measurement, Policy, Product, Refusal, Verified, verify};

const IMAGE: Measurement = HexBytes([0xab; 48]);
const UPGRADE: Measurement = HexBytes([0xcd; 48]);

fn year(year: i32) -> SystemTime {
    SystemTime::from(date_time_ymd(year, 1, 1)) + Duration::from_secs(1)
}

fn simulator() -> Simulator {
    Simulator::new(IMAGE, b"chip")
}

fn policy() -> Policy {
    Policy { measurements: vec![IMAGE], danger_accept_simulated: true, ..Policy::default() }
}

fn judge(evidence: &Evidence, policy: &Policy) -> Result<Verified, Refusal> {
    verify(evidence, policy, None, year(2030))
}

/// A list from the simulated root of `product`, which runs out as the year `until` begins.
fn revocation_list(product: Product, serials: &[u64], until: i32) -> Vec<u8> {
    let revoked = serials.iter().map(|&serial| RevokedCertParams {
        serial_number: serial.into(),
        revocation_time: date_time_ymd(2025, 1, 1),
        reason_code: None,
        invalidity_date: None,
    });
    let list = CertificateRevocationListParams {
        this_update: date_time_ymd(2025, 1, 1),
        next_update: date_time_ymd(until, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: revoked.collect(),
        key_identifier_method: KeyIdMethod::Sha256,
    };
    let root = Issuer::new(CertificateParams::default(), root_key(product));
    list.signed_by(&root).unwrap().der().to_vec()
}
