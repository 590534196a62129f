//! Evidence that no pinned root stands behind.

use rcgen::KeyPair;

use super::{IMAGE, judge, policy, revocation_list, simulator, year};
use crate::danger::{ASK_SERIAL, Simulator, root_key};
use crate::report::offset;
use crate::{
    Chain, Evidence, HexBytes, Link, MalformedReport, Platform, Policy, Product, Refusal,
    RevocationList, Stage, verify,
};

#[test]
fn each_product_passes_at_the_default_floors() {
    for product in Product::ALL {
        let policy = Policy { allow_milan: true, ..policy() };
        let evidence = Simulator::imitating(product, IMAGE, b"chip").sign(&[]);
        let verified = judge(&evidence, &policy).unwrap();
        assert_eq!((verified.product, verified.is_simulated), (product, true));
        assert_eq!((verified.measurement, verified.tcb), (IMAGE, policy.floors.of(product).tcb));
    }
}

#[test]
fn the_simulator_must_be_named() {
    let policy = Policy { danger_accept_simulated: false, ..policy() };
    assert_eq!(judge(&simulator().sign(&[]), &policy), Err(Refusal::Simulated));
}

#[test]
fn no_bit_of_a_report_can_change() {
    let good = simulator().sign(&[]);
    for bit in 0..good.report.len() * 8 {
        let mut evidence = good.clone();
        evidence.report[bit / 8] ^= 1 << (bit % 8);
        let refusal = judge(&evidence, &policy()).unwrap_err();
        assert!(!matches!(refusal, Refusal::Policy(_)), "bit {bit} was believed");
    }
}

#[test]
fn a_signed_report_of_another_form_is_refused() {
    let simulator = simulator();
    let refusal =
        |fields: &[(usize, &[u8])]| judge(&simulator.sign(fields), &policy()).unwrap_err();
    assert_eq!(refusal(&[(offset::VERSION, &[1])]), MalformedReport::Version(1).into());
    assert_eq!(refusal(&[(offset::VERSION, &[6])]), MalformedReport::Version(6).into());
    assert_eq!(refusal(&[(0x34, &[2])]), MalformedReport::Algorithm(2).into());
    assert_eq!(refusal(&[(offset::KEY_INFO, &[1 << 2])]), Refusal::Vlek);
    assert_eq!(refusal(&[(offset::KEY_INFO, &[7 << 2])]), Refusal::UnknownSigner(7));
    for at in [0x4c, 0x18b, 0x19f, 0x1eb, 0x1ef, 0x208, 0x29f] {
        assert_eq!(refusal(&[(at, &[1])]), MalformedReport::Reserved(at).into());
    }
    for (at, byte, field) in [(0x0a, 1, 0x08), (0x0b, 4, 0x08), (0x48, 32, 0x48), (0x3a, 1, 0x38)] {
        assert_eq!(refusal(&[(at, &[byte])]), MalformedReport::Reserved(field).into());
    }
    for (version, at) in [(2, 0x188), (4, 0x1f8)] {
        let fields = |version| simulator.sign(&[(offset::VERSION, &[version]), (at, &[1])]);
        assert_eq!(judge(&fields(version), &policy()), Err(MalformedReport::Reserved(at).into()));
        judge(&fields(version + 1), &policy()).unwrap();
    }
    let short = Evidence { report: vec![0; 1183], ..simulator.sign(&[]) };
    assert_eq!(judge(&short, &policy()), Err(MalformedReport::Length(1183).into()));
}

#[test]
fn a_key_cannot_speak_for_another_chip_or_for_newer_firmware() {
    let simulator = simulator();
    let refusal = |at, bytes| judge(&simulator.sign(&[(at, bytes)]), &policy()).unwrap_err();
    assert_eq!(refusal(offset::CHIP_ID, &[0; 64][..]), Refusal::OtherChip);
    for byte in [0, 1, 6, 7] {
        assert_eq!(refusal(Stage::Reported.offset() + byte, &[255]), Refusal::OtherFirmware);
    }
    let turin = Simulator::imitating(Product::Turin, IMAGE, b"chip");
    assert_eq!(
        judge(&turin.sign(&[(offset::CHIP_ID + 8, &[1])]), &policy()),
        Err(Refusal::OtherChip)
    );
}

#[test]
fn every_link_must_lead_to_a_pinned_root() {
    let good = simulator().sign(&[]);
    let under = |root, name| Simulator::under(root, name, Product::Genoa, IMAGE, b"chip").sign(&[]);
    let (own_root, foreign_root) =
        (root_key(Product::Genoa), KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap());
    let foreign = under(&foreign_root, "SEV-Genoa");
    let refusal = |chain| judge(&Evidence { chain, ..foreign.clone() }, &policy()).unwrap_err();
    let Chain { vcek, ask, ark } = good.chain.clone();

    assert_eq!(refusal(foreign.chain.clone()), Refusal::UnknownRoot);
    let grafted = Chain { ark, ..foreign.chain.clone() };
    assert_eq!(refusal(grafted.clone()), Refusal::BrokenChain(Link::Ask));
    assert_eq!(refusal(Chain { ask, ..grafted }), Refusal::BrokenChain(Link::Vcek));
    assert_eq!(refusal(good.chain.clone()), Refusal::Signature);
    for vcek in [vcek[..100].to_vec(), [vcek, vec![0]].concat(), vec![0x30; 5000]] {
        let refusal = refusal(Chain { vcek, ..good.chain.clone() });
        assert!(matches!(refusal, Refusal::MalformedCertificate { link: Link::Vcek, .. }));
    }
    let provider = under(&own_root, "SEV-VLEK-Genoa");
    assert_eq!(judge(&provider, &policy()), Err(Refusal::WrongIntermediate(Product::Genoa)));
    let no_fmc =
        Simulator::under(&root_key(Product::Turin), "SEV-Turin", Product::Genoa, IMAGE, b"");
    assert_eq!(judge(&no_fmc.sign(&[]), &policy()), Err(Refusal::MissingExtensions));
    let mut unsigned_root = good;
    *unsigned_root.chain.ark.last_mut().unwrap() ^= 1;
    assert_eq!(judge(&unsigned_root, &policy()), Err(Refusal::BrokenChain(Link::Ark)));
}

#[test]
fn every_certificate_must_be_in_date() {
    let evidence = simulator().sign(&[]);
    let links = [(Link::Ark, 2019, 2120), (Link::Ask, 2020, 2119), (Link::Vcek, 2021, 2118)];
    for (expected, early, late) in links {
        for now in [year(early), year(late)] {
            let refusal = verify(&evidence, &policy(), None, now).unwrap_err();
            assert!(matches!(refusal, Refusal::OutOfDate { link, .. } if link == expected));
        }
    }
}

#[test]
fn revocation_lists_must_be_current_and_from_the_root() {
    let evidence = simulator().sign(&[]);
    let with = |lists: &[&Vec<u8>]| {
        let revocation_lists = lists.iter().map(|it| RevocationList::parse(it).unwrap()).collect();
        judge(&evidence, &Policy { revocation_lists, ..policy() }).map(drop)
    };
    let clean = revocation_list(Product::Genoa, &[ASK_SERIAL + 1], 2031);
    let stale = revocation_list(Product::Genoa, &[], 2030);
    let revoking = revocation_list(Product::Genoa, &[9, ASK_SERIAL], 2029);
    let for_turin = revocation_list(Product::Turin, &[ASK_SERIAL], 2031);

    assert_eq!(with(&[&for_turin, &stale, &clean]), Ok(()));
    assert_eq!(with(&[&clean, &revoking]), Err(Refusal::Revoked(Product::Genoa)));
    assert_eq!(with(&[&for_turin]), Err(Refusal::NoRevocationList(Product::Genoa)));
    assert!(with(&[&stale]).unwrap_err().to_string().contains("ran out at 2030-01-01T00:00:00Z"));
}

#[test]
fn report_data_is_checked_when_it_is_given() {
    let (asked, other) = (HexBytes([1; 64]), HexBytes([2; 64]));
    let evidence = simulator().report(&asked).unwrap();
    let with = |data| verify(&evidence, &policy(), data, year(2030)).map(|it| it.report_data);
    assert_eq!((with(None), with(Some(&asked))), (Ok(asked), Ok(asked)));
    assert_eq!(with(Some(&other)), Err(Refusal::ReportData { found: asked }));
}
