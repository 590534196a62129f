//! `attest`, on the simulator's reports.

use std::process::Stdio;

use serde_json::{Value, json};
use veilrag_attest::danger::Simulator;
use veilrag_attest::{Evidence, HexBytes, Platform, Product};

use crate::support::{BINARY, Site};

const VERIFY: [&str; 3] = ["attest", "verify", "vm"];
const SIMULATED: &str = "--danger-accept-simulated";

/// With a report of the measurement `ab…` and the report data `01…` in the folder `vm`.
fn site(product: Product) -> Site {
    let simulator = Simulator::imitating(product, HexBytes([0xab; 48]), b"chip");
    let Evidence { report, chain } = simulator.report(&HexBytes([1; 64])).unwrap();
    let site = Site::new();
    site.write("vm/report.bin", report);
    site.write("vm/vcek.der", chain.vcek);
    site.write("vm/ask.der", chain.ask);
    site.write("vm/ark.der", chain.ark);
    site
}

#[test]
fn an_accepted_report_says_what_was_not_checked() {
    let (site, image, data) = (site(Product::Turin), "AB".repeat(48), "01".repeat(64));
    let verify = [&VERIFY[..], &["--measurement", &image, SIMULATED]].concat();
    let text = site.ok(&verify);
    for words in ["SIMULATED Turin", "Not checked: the report data", "Not checked: a revocation"] {
        assert!(text.contains(words), "{text}");
    }
    let verdict = site.json(&[&verify[..], &["--report-data", &data]].concat());
    assert_eq!(
        (&verdict["accepted"], &verdict["not_checked"]),
        (&json!(true), &json!(["revocation"]))
    );
    assert_eq!(verdict["report"]["measurement"], image.to_lowercase());

    let with = |more: &[&str], code, words| site.refuses(&[&verify, more].concat(), code, words);
    with(&["--report-data", &"02".repeat(64)], 7, "replayed");
    with(&["--at", "0"], 7, "valid only from 2020-01-01");
    with(&["--at", "18446744073709551615"], 2, "--at");
    with(&["--measurement", "abc"], 2, "expected 96 hexadecimal digits, and found 3");
    with(&["--crl", "vm/ark.der"], 1, "not a revocation list");
    site.refuses(&verify[..5], 7, "the report is simulated");
    site.refuses(&["attest", "verify", ".", "--measurement", &image], 1, "lacks report.bin");
}

#[test]
fn the_printed_policy_accepts_nothing_until_it_is_added_to() {
    let (site, image) = (site(Product::Milan), "ab".repeat(48));
    let printed = site.ok(&["attest", "policy"]);
    site.write("policy.toml", &printed);
    let verify = [&VERIFY[..], &["--policy", "policy.toml", SIMULATED]].concat();

    let ended = site.run(&[&verify[..], &["--json"]].concat());
    for words in ["refused: the processor is a Milan", "refused: the policy lists no measurement"] {
        ended.assert_failed(7, words);
    }
    let verdict: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!(
        (&verdict["accepted"], verdict["reasons"].as_array().unwrap().len()),
        (&json!(false), 2)
    );

    site.ok(&[&verify[..], &["--allow-milan", "--measurement", &image]].concat());
    let edited =
        printed.replace("[]", &format!("['{image}']")).replace("milan = false", "milan = true");
    site.write("policy.toml", edited);
    site.ok(&verify);
    site.write("policy.toml", "allow_rome = true");
    site.refuses(&verify, 1, "policy.toml: line 1: unknown field `allow_rome`");
}

#[test]
fn a_refusal_that_nobody_reads_is_still_a_failure() {
    let (site, (reader, writer)) = (site(Product::Genoa), std::io::pipe().unwrap());
    drop(reader);
    let mut command = site.command(BINARY);
    command.args(VERIFY).args(["--json", "--measurement", &"ab".repeat(48)]);
    assert_eq!(command.stdout(writer).stderr(Stdio::null()).status().unwrap().code(), Some(7));
}
