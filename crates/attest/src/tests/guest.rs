//! Sealing, and the kernel's interface as a folder of ordinary files.

use std::fs;

use tempfile::TempDir;
use veilrag_crypto::Secret;

use super::files::folder;
use super::{IMAGE, UPGRADE, simulator};
use crate::danger::Simulator;
use crate::guest::table;
use crate::report::offset;
use crate::{
    Chain, Evidence, HexBytes, Platform, PlatformError, ReportData, SnpGuest, UnsealError, seal,
    unseal,
};

fn secret() -> Secret {
    Secret::from_bytes([0x5a; 32])
}

#[test]
fn a_secret_survives_a_restart_but_no_upgrade_or_move() {
    let sealed = seal(&simulator(), &secret()).unwrap();
    assert_eq!(unseal(&simulator(), &sealed).unwrap(), secret());
    assert!(!sealed.windows(8).any(|window| window == [0x5a; 8]));
    assert_ne!(seal(&simulator(), &secret()).unwrap(), sealed);

    assert!(matches!(
        unseal(&Simulator::new(UPGRADE, b"chip"), &sealed),
        Err(UnsealError::OtherMeasurement { sealed: IMAGE, running: UPGRADE })
    ));
    let moved = Simulator::new(IMAGE, b"another chip");
    assert!(matches!(unseal(&moved, &sealed), Err(UnsealError::OtherChip)));
}

#[test]
fn a_changed_launch_is_told_from_a_changed_key() {
    /// The same image and chip, with another key and this guest policy.
    struct Relaunched(u64);
    impl Platform for Relaunched {
        fn report(&self, _: &ReportData) -> Result<Evidence, PlatformError> {
            Ok(simulator().sign(&[(offset::POLICY, &self.0.to_le_bytes())]))
        }
        fn sealing_key(&self) -> Result<Secret, PlatformError> {
            Ok(Secret::from_bytes([1; 32]))
        }
    }
    let sealed = seal(&simulator(), &secret()).unwrap();
    assert!(matches!(
        unseal(&Relaunched(0xb_0000), &sealed),
        Err(UnsealError::OtherGuestPolicy { sealed: 0x3_0000, running: 0xb_0000 })
    ));
    assert!(matches!(unseal(&Relaunched(0x3_0000), &sealed), Err(UnsealError::OtherKey)));
}

#[test]
fn damage_is_never_taken_for_an_upgrade() {
    let simulator = simulator();
    let sealed = seal(&simulator, &secret()).unwrap();
    for at in 0..sealed.len() {
        let mut altered = sealed.clone();
        altered[at] ^= 1;
        for bytes in [&altered[..], &sealed[..at]] {
            assert!(matches!(unseal(&simulator, bytes), Err(UnsealError::Damaged)));
        }
    }
}

fn host_table(chain: &Chain) -> Vec<u8> {
    let parts = [
        ("c0b406a4a803495297433fb6014cd0ae", &chain.ark),
        ("11111111111111111111111111111111", &vec![1, 2, 3]),
        ("63da758de6644564adc5f4b93be8accd", &chain.vcek),
        ("4ab7b379bbac4fe4a02f05aef327c782", &chain.ask),
    ];
    let mut table = vec![0; 24 * (parts.len() + 1)];
    for (index, (guid, bytes)) in parts.into_iter().enumerate() {
        let place = [table.len(), bytes.len()].map(|number| (number as u32).to_le_bytes());
        let entry = [&hex::decode(guid).unwrap(), place.as_flattened()].concat();
        table[24 * index..][..24].copy_from_slice(&entry);
        table.extend(bytes);
    }
    table
}

fn kernel(provider: &str, report: &[u8], table: &[u8]) -> TempDir {
    let (provider, floor) = (provider.as_bytes(), b"1\n");
    folder(&[
        ("provider", provider),
        ("privlevel_floor", floor),
        ("outblob", report),
        ("auxblob", table),
    ])
}

#[test]
fn a_table_that_points_outside_itself_gives_no_chain() {
    let chain = simulator().sign(&[]).chain;
    let whole = host_table(&chain);
    assert_eq!(table::chain(&whole), Some(chain));
    assert!((0..whole.len()).all(|length| table::chain(&whole[..length]).is_none()));
    for field in [16, 20] {
        let mut wild = whole.clone();
        wild[field..][..4].fill(255);
        assert_eq!(table::chain(&wild), None);
    }
}

#[test]
fn a_guest_passes_on_the_report_that_it_asked_for() {
    let (simulator, asked) = (simulator(), HexBytes([3; 64]));
    let (first, second) = (simulator.sign(&[]), simulator.report(&asked).unwrap());
    let entry = kernel("sev_guest\n", &first.report, &host_table(&first.chain));
    let guest = SnpGuest::at(entry.path().to_owned(), None).unwrap();

    assert!(matches!(guest.report(&asked), Err(PlatformError::Crossed)));
    fs::write(entry.path().join("outblob"), &second.report).unwrap();
    assert_eq!(guest.report(&asked).unwrap(), second);
    assert_eq!(fs::read(entry.path().join("inblob")).unwrap(), asked.0);
    assert_eq!(fs::read(entry.path().join("privlevel")).unwrap(), b"1");
}

#[test]
fn a_guest_needs_snp_and_certificates_from_someone() {
    let evidence = simulator().sign(&[]);
    let Chain { vcek, ask, ark } = &evidence.chain;
    let certificates = folder(&[("vcek.der", vcek), ("ask.der", ask), ("ark.der", ark)]);
    let first_report = |provider, certificates| {
        let entry = kernel(provider, &evidence.report, &[]);
        SnpGuest::at(entry.path().to_owned(), certificates)?.report(&HexBytes([0; 64]))
    };
    assert_eq!(first_report("sev_guest", Some(certificates.path())).unwrap(), evidence);
    assert!(matches!(first_report("sev_guest", None), Err(PlatformError::NoCertificates)));
    assert!(matches!(first_report("tdx_guest", None), Err(PlatformError::NotSnp(_))));
}
