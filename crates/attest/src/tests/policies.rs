//! Authentic reports that a policy turns down, and the policy's file.

use super::{IMAGE, UPGRADE, judge, policy, simulator};
use crate::danger::Simulator;
use crate::report::offset;
use crate::{Component, DEFAULT_POLICY, Evidence, Policy, Product, Refusal, Stage, Tcb, Violation};

#[track_caller]
fn violations(evidence: &Evidence, policy: &Policy) -> Vec<Violation> {
    match judge(evidence, policy) {
        Ok(_) => Vec::new(),
        Err(Refusal::Policy(violations)) => violations,
        Err(other) => panic!("{other}"),
    }
}

/// With these bits of the guest policy and the platform's information, by AMD's numbers.
fn launched(guest: &[u32], platform: &[u32]) -> Evidence {
    let word = |bits: &[u32]| bits.iter().map(|bit| 1_u64 << bit).sum::<u64>().to_le_bytes();
    simulator().sign(&[(0x08, &word(&[guest, &[17]].concat())), (0x40, &word(platform))])
}

#[test]
fn debugging_migration_and_unchecked_memory_are_always_refused() {
    assert_eq!(violations(&launched(&[16], &[0, 5, 6]), &policy()), []);
    assert_eq!(violations(&launched(&[19], &[5]), &policy()), [Violation::Debug]);
    assert_eq!(violations(&launched(&[18], &[5]), &policy()), [Violation::MigrationAgent]);
    assert_eq!(violations(&launched(&[], &[]), &policy()), [Violation::NoAliasCheck]);
    assert_eq!(judge(&launched(&[18, 19], &[]), &policy()).unwrap_err().reasons().len(), 3);
}

#[test]
fn a_strict_policy_needs_both_the_guest_and_the_platform() {
    let strict = Policy {
        allow_smt: false,
        require_ciphertext_hiding: true,
        require_page_swap_disabled: true,
        ..policy()
    };
    let of = |guest: &[u32], platform: &[u32]| violations(&launched(guest, platform), &strict);
    assert_eq!(of(&[24, 25], &[4, 5]), []);
    assert_eq!(of(&[16, 24, 25], &[4, 5]), [Violation::Smt]);
    assert_eq!(of(&[24, 25], &[0, 4, 5]), [Violation::Smt]);
    assert_eq!(of(&[25], &[4, 5]), [Violation::CiphertextVisible]);
    assert_eq!(of(&[24, 25], &[5]), [Violation::CiphertextVisible]);
    assert_eq!(of(&[24], &[4, 5]), [Violation::PageSwap]);
}

#[test]
fn the_measurement_the_level_and_the_product_must_be_allowed() {
    let evidence = simulator().sign(&[]);
    let listing = |measurements| violations(&evidence, &Policy { measurements, ..policy() });
    assert_eq!(listing(vec![UPGRADE, IMAGE]), []);
    assert_eq!(listing(vec![UPGRADE]), [Violation::Measurement(IMAGE)]);
    assert_eq!(listing(vec![]), [Violation::NoMeasurements]);

    // A host can ask for a report too, and gets this level.
    let by_host = simulator().sign(&[(offset::VMPL, &[255; 4])]);
    assert_eq!(violations(&by_host, &policy()), [Violation::Vmpl { found: u32::MAX, expected: 0 }]);
    let milan = Simulator::imitating(Product::Milan, IMAGE, b"chip").sign(&[]);
    assert_eq!(violations(&milan, &policy()), [Violation::Milan]);
}

#[test]
fn each_component_has_its_own_floor_at_each_stage() {
    for product in [Product::Genoa, Product::Turin] {
        let simulator = Simulator::imitating(product, IMAGE, b"chip");
        let floors = policy().floors.of(product).tcb;
        for &(component, _) in product.components() {
            let floor = floors.level(component);
            let Some(level) = floor.checked_sub(1) else { continue };
            let mut tcb = Tcb { fmc: 255, bootloader: 255, tee: 255, snp: 255, microcode: 255 };
            *tcb.level_mut(component) = level;
            for stage in [Stage::Current, Stage::Committed, Stage::Launch] {
                let evidence = simulator.sign(&[(stage.offset(), &tcb.pack(product))]);
                let expected = Violation::Firmware { stage, component, level, floor };
                assert_eq!(violations(&evidence, &policy()), [expected]);
            }
        }
    }
}

#[test]
fn a_raised_floor_retires_the_old_key_and_old_mitigations() {
    let mut raised = policy();
    raised.floors.genoa.tcb.snp = 24;
    let newer = raised.floors.genoa.tcb.pack(Product::Genoa);
    let stages = [Stage::Current, Stage::Committed, Stage::Launch];
    let evidence = simulator().sign(&stages.map(|stage| (stage.offset(), &newer[..])));
    let (stage, component) = (Stage::Reported, Component::Snp);
    let too_old = Violation::Firmware { stage, component, level: 23, floor: 24 };
    assert_eq!(violations(&evidence, &raised), [too_old]);

    let mut raised = policy();
    raised.floors.genoa.mitigations = 0b111;
    let evidence = simulator().sign(&[(0x1f8, &[0b1011]), (0x200, &[0b1110])]);
    assert_eq!(violations(&evidence, &raised), [Violation::Mitigations { missing: 0b101 }]);
}

#[test]
fn the_printed_policy_is_the_default_and_so_is_what_a_file_leaves_out() {
    assert_eq!(DEFAULT_POLICY.parse(), Ok(Policy::default()));
    let mut expected = Policy { measurements: vec![IMAGE], ..Policy::default() };
    expected.floors.turin.tcb.snp = 9;
    let text = format!("measurements = ['0x{}']\r\n[floors.turin]\r\nsnp = 9", "aB".repeat(48));
    assert_eq!(text.parse(), Ok(expected));
}

#[test]
fn a_bad_policy_names_the_cause() {
    for (text, cause) in [
        ("\nalow_smt = true", "line 2: unknown field `alow_smt`, expected one of `measurements`"),
        ("[floors.turin]\nallow_milan = true", "unknown field `allow_milan`"),
        ("[floors.rome]", "unknown field `rome`"),
        ("revocation_lists = []", "unknown field `revocation_lists`"),
        ("measurements = ['abcd']", "expected 96 hexadecimal digits, and found 4"),
        ("[models]\nembedder = 'MiniLM'", "expected 64 hexadecimal digits, and found 'm'"),
        ("[floors.genoa]\nsnp = 256", "256"),
        ("[floors.genoa]\nfmc = 1", "only Turin"),
        ("vmpl = 4", "levels end at 3"),
    ] {
        let message = text.parse::<Policy>().unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("veilrag attest policy"), "{message}");
    }
}
