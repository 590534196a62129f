//! What must hold of the parsers for any input. Each function panics if it does not.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use veilrag_crypto::{SchemeId, Secret, sha256};

use crate::danger::Simulator;
use crate::guest::table;
use crate::report::offset;
use crate::tls::{TlsKey, wire};
use crate::{
    Attestation, Claims, Evidence, HexBytes, Measurement, Policy, RevocationList, seal, unseal,
    verify,
};

const MEASUREMENT: Measurement = HexBytes([7; 48]);
static SIMULATOR: LazyLock<Simulator> = LazyLock::new(|| Simulator::new(MEASUREMENT, b"chip"));

/// `damage` to good evidence, to the certificate that carries it, and to a sealed secret. Each
/// three bytes of it are a place and the bits to flip there.
pub fn evidence(damage: &[u8]) {
    static GOOD: LazyLock<(Attestation, Vec<u8>, Vec<u8>)> = LazyLock::new(|| {
        let (key, claims) = (TlsKey::generate(), Claims::new(SchemeId::new(&[]), vec![]).unwrap());
        let good = Attestation { evidence: SIMULATOR.sign(&[]), claims, tls_key: key.public() };
        let certificate = key.certificate(Some(&good)).to_vec();
        (good, certificate, seal(&*SIMULATOR, &Secret::from_bytes([1; 32])).unwrap())
    });
    let (Attestation { evidence: good, .. }, certificate, sealed) = &*GOOD;
    let Some((&target, damage)) = damage.split_first() else { return };
    let spoil = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        for &[low, high, bits] in damage.as_chunks().0 {
            let at = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
            bytes[at] ^= bits;
        }
        bytes
    };

    let mut evidence = good.clone();
    match target % 7 {
        0 => evidence.report = spoil(&good.report),
        1 => evidence.chain.vcek = spoil(&good.chain.vcek),
        2 => evidence.chain.ask = spoil(&good.chain.ask),
        3 => evidence.chain.ark = spoil(&good.chain.ark),
        4 => match wire::attestation(&spoil(certificate)) {
            Ok(attestation) => evidence = attestation.evidence,
            Err(_) => return,
        },
        5 => {
            // The chip signs whatever the host launched, so the checks after the signature count.
            let evidence = SIMULATOR.sign(&[(0, &spoil(&good.report[..offset::SIGNATURE_R]))]);
            let is_listed = evidence.report[offset::MEASUREMENT..].starts_with(&MEASUREMENT.0);
            return assert!(is_listed || !is_accepted(&evidence));
        }
        _ => {
            // A host can mend the checksum.
            let mut bytes = spoil(&sealed[..sealed.len() - 32]);
            bytes.extend(sha256(&bytes));
            return assert_eq!(unseal(&*SIMULATOR, &bytes).is_ok(), bytes == *sealed);
        }
    }
    assert_eq!(is_accepted(&evidence), evidence == *good);
}

/// `bytes` as a host's table, a server's certificate, a revocation list, a nonce and a policy.
pub fn parsers(bytes: &[u8]) {
    if let Some(chain) = table::chain(bytes) {
        assert!([chain.vcek, chain.ask, chain.ark].iter().all(|it| it.len() <= bytes.len()));
    }
    if let Err(refusal) = wire::attestation(bytes) {
        assert!(!refusal.to_string().contains(char::is_control));
    }
    drop(RevocationList::parse(bytes));
    if let Ok(Some(nonce)) = wire::nonce([bytes].into_iter()) {
        assert_eq!(wire::nonce(wire::protocols(&nonce).iter().map(Vec::as_slice)), Ok(Some(nonce)));
    }
    let text = String::from_utf8_lossy(bytes);
    if let Ok(policy) = text.parse::<Policy>() {
        assert!(!policy.danger_accept_simulated || text.contains("true"));
    }
}

fn is_accepted(evidence: &Evidence) -> bool {
    let measurements = vec![MEASUREMENT];
    let policy = Policy { measurements, danger_accept_simulated: true, ..Policy::default() };
    verify(evidence, &policy, None, SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 31)).is_ok()
}

#[test]
fn no_change_to_one_byte_breaks_a_parser() {
    for target in 0..7 {
        for [low, high] in (0..1200_u16).step_by(3).map(u16::to_le_bytes) {
            evidence(&[target, low, high, low | 1]);
        }
        evidence(&[target]);
    }
    let nonce = wire::protocols(&HexBytes([9; 32])).remove(0);
    for mut sample in [crate::DEFAULT_POLICY.into(), nonce, SIMULATOR.sign(&[]).chain.vcek] {
        for at in 0..sample.len() {
            sample[at] ^= 0x81;
            parsers(&sample);
            sample[at] ^= 0x81;
            parsers(&sample[..=at]);
        }
    }
}
