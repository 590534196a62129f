//! Reports from real processors, in the folder `sev-snp` of `VEILRAG_TEST_DATA`. Its
//! `expected.json` has another parser's reading of each.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use veilrag_attest::danger::Simulator;
use veilrag_attest::{
    Chain, Evidence, HexBytes, Link, Platform, Policy, Refusal, Verified, Violation, verify,
};

const GENOA: &str = "genoa-v3-vcek-microsoft";
const TURIN: &str = "turin-v5-vcek-microsoft";
const MILAN: &str = "milan-v3-vcek-microsoft";

#[derive(Clone)]
struct Sample {
    evidence: Evidence,
    /// The default, with the sample's measurement.
    policy: Policy,
    now: SystemTime,
    expected: Value,
}

impl Sample {
    fn read(name: &str) -> Self {
        let data =
            std::env::var("VEILRAG_TEST_DATA").expect("VEILRAG_TEST_DATA must name a folder");
        let folder = PathBuf::from(data).join("sev-snp");
        let all: Value =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let expected = all["reports"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let expected = expected.unwrap().clone();
        let measurements = vec![expected["measurement"].as_str().unwrap().parse().unwrap()];
        let seconds = expected["verify_at_unix"].as_u64().unwrap();
        Self {
            evidence: Evidence::read(&folder.join(name)).unwrap(),
            policy: Policy { measurements, ..Policy::default() },
            now: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds),
            expected,
        }
    }

    fn judge(&self) -> Result<Verified, Refusal> {
        verify(&self.evidence, &self.policy, None, self.now)
    }

    fn with_chain(&self, chain: Chain) -> Result<Verified, Refusal> {
        verify(&Evidence { chain, ..self.evidence.clone() }, &self.policy, None, self.now)
    }
}

#[test]
fn genoa_and_turin_pass_and_milan_only_when_allowed() {
    let mut milan = Sample::read(MILAN);
    assert_eq!(milan.judge(), Err(Refusal::Policy(vec![Violation::Milan])));
    milan.policy.allow_milan = true;

    for sample in [Sample::read(GENOA), Sample::read(TURIN), milan] {
        let (verified, expected) = (json!(sample.judge().unwrap()), &sample.expected);
        assert_eq!(verified["is_simulated"], false);
        for field in ["product", "measurement", "report_data", "chip_id"] {
            assert_eq!(verified[field], expected[field]);
        }
        for (component, level) in verified["tcb"].as_object().unwrap() {
            assert_eq!(level, expected["reported_tcb"].get(component).unwrap_or(&json!(0)));
        }
    }
}

#[test]
fn the_old_milans_are_authentic_and_fall_short() {
    for name in ["milan-v2-vcek-virtee", "milan-v2-vcek-gosevguest", "milan-v2-vcek-trustee"] {
        let mut sample = Sample::read(name);
        sample.policy.allow_milan = true;
        let Err(Refusal::Policy(violations)) = sample.judge() else { panic!("{name}") };
        assert_eq!(sample.expected["policy_debug_allowed"], violations.contains(&Violation::Debug));
        assert!(violations.contains(&Violation::NoAliasCheck));
        assert!(violations.iter().any(|it| matches!(it, Violation::Firmware { .. })));
    }
}

#[test]
fn a_providers_key_is_refused_by_name_and_cannot_pass_for_a_chips() {
    let mut sample = Sample::read("milan-v3-vlek-trustee");
    assert_eq!(sample.judge(), Err(Refusal::Vlek));
    sample.evidence.report[0x48] = 0;
    assert!(matches!(sample.judge(), Err(Refusal::WrongIntermediate(_))));
}

#[test]
fn no_bit_of_a_report_can_change() {
    for name in [GENOA, TURIN, MILAN] {
        let mut sample = Sample::read(name);
        for bit in 0..sample.evidence.report.len() * 8 {
            sample.evidence.report[bit / 8] ^= 1 << (bit % 8);
            let refusal = sample.judge().unwrap_err();
            assert!(!matches!(refusal, Refusal::Policy(_)), "{name}: bit {bit} was believed");
            sample.evidence.report[bit / 8] ^= 1 << (bit % 8);
        }
    }
}

#[test]
fn no_byte_of_a_certificate_can_change() {
    let sample = Sample::read(TURIN);
    let Chain { vcek, ask, ark } = sample.evidence.chain.clone();
    for link in 0..3 {
        let good = [vcek.clone(), ask.clone(), ark.clone()];
        for at in 0..good[link].len() {
            let mut altered = good.clone();
            altered[link][at] ^= 1 << (at % 8);
            let [vcek, ask, ark] = altered;
            assert!(sample.with_chain(Chain { vcek, ask, ark }).is_err(), "{link}: byte {at}");
        }
    }
}

#[test]
fn chains_do_not_mix_and_naming_the_simulator_loosens_nothing() {
    let (mut genoa, turin) = (Sample::read(GENOA), Sample::read(TURIN).evidence.chain);
    genoa.policy.danger_accept_simulated = true;
    assert!(!genoa.judge().unwrap().is_simulated);
    let own = genoa.evidence.chain.clone();
    let simulator = Simulator::new(genoa.policy.measurements[0], b"chip");
    let simulated = simulator.report(&HexBytes([0; 64])).unwrap().chain;

    for other in [turin, simulated] {
        assert_eq!(genoa.with_chain(other.clone()), Err(Refusal::Signature));
        for (chain, link) in [
            (Chain { ark: own.ark.clone(), ..other.clone() }, Link::Ask),
            (Chain { ark: other.ark, ..own.clone() }, Link::Ask),
            (Chain { vcek: other.vcek, ..own.clone() }, Link::Vcek),
        ] {
            assert_eq!(genoa.with_chain(chain), Err(Refusal::BrokenChain(link)));
        }
    }
    let rootless = Chain { ark: own.ask.clone(), ..own };
    assert_eq!(genoa.with_chain(rootless), Err(Refusal::UnknownRoot));

    let replayed = verify(&genoa.evidence, &genoa.policy, Some(&HexBytes::random()), genoa.now);
    assert!(matches!(replayed, Err(Refusal::ReportData { .. })));
    genoa.now += Duration::from_hours(8 * 365 * 24);
    assert!(matches!(genoa.judge(), Err(Refusal::OutOfDate { link: Link::Vcek, .. })));
}

#[test]
fn only_turins_report_has_mitigation_vectors() {
    let (mut genoa, mut turin) = (Sample::read(GENOA), Sample::read(TURIN));
    genoa.policy.floors.genoa.mitigations = 0x1;
    turin.policy.floors.turin.mitigations = 0x7f;
    for (sample, missing) in [(genoa, 0x1), (turin, 0x40)] {
        assert_eq!(sample.judge(), Err(Refusal::Policy(vec![Violation::Mitigations { missing }])));
    }
}
