//! The judgement of one report: first whether it is authentic, then whether it is acceptable.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::report::{Report, guest_policy, platform_info};
use crate::{
    Chain, Component, HexBytes, Measurement, Policy, Product, Refusal, ReportData, Stage, Tcb,
    Violation,
};

/// A report and the certificates that vouch for it, not yet believed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// The bytes that the firmware returned.
    #[serde(with = "hex")]
    pub report: Vec<u8>,
    /// The certificates.
    pub chain: Chain,
}

/// What an accepted report says. Only [`verify`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The processor's generation, or the one that the simulator imitates.
    pub product: Product,
    /// If so, the report proves nothing.
    pub is_simulated: bool,
    /// What was launched.
    pub measurement: Measurement,
    /// What the guest put in the report.
    pub report_data: ReportData,
    /// Which processor it runs on.
    pub chip_id: HexBytes<64>,
    /// The firmware levels that the signing key stands for.
    pub tcb: Tcb,
}

/// Accepts `evidence` only if it is authentic at `now` and meets `policy`.
///
/// Without `report_data` the report may be of any age, and made for anyone.
pub fn verify(
    evidence: &Evidence,
    policy: &Policy,
    report_data: Option<&ReportData>,
    now: SystemTime,
) -> Result<Verified, Refusal> {
    let report = Report::parse(&evidence.report)?;
    match report.signer() {
        0 => {}
        1 => return Err(Refusal::Vlek),
        other => return Err(Refusal::UnknownSigner(other)),
    }
    let endorsed = evidence.chain.verify(policy, now)?;
    let product = endorsed.product;
    if !report.is_signed_by(&endorsed.key) {
        return Err(Refusal::Signature);
    }
    if report.chip_id() != endorsed.chip_id {
        return Err(Refusal::OtherChip);
    }
    // A key that leaked from old firmware can sign any levels. Its certificate cannot lie.
    if report.tcb(product, Stage::Reported)? != endorsed.tcb {
        return Err(Refusal::OtherFirmware);
    }
    if report_data.is_some_and(|expected| *expected != report.report_data()) {
        return Err(Refusal::ReportData { found: report.report_data() });
    }

    let mut violations = launch_violations(report, policy, product);
    violations.extend(firmware_violations(report, policy, product)?);
    Refusal::unless_empty(violations)?;
    Ok(Verified {
        product,
        is_simulated: endorsed.is_simulated,
        measurement: report.measurement(),
        report_data: report.report_data(),
        chip_id: endorsed.chip_id,
        tcb: endorsed.tcb,
    })
}

fn launch_violations(report: Report<'_>, policy: &Policy, product: Product) -> Vec<Violation> {
    let guest = |bit| report.guest_policy() & bit != 0;
    let platform = |bit| report.platform_info() & bit != 0;
    let has_smt = guest(guest_policy::SMT) || platform(platform_info::SMT);
    let is_hidden =
        guest(guest_policy::CIPHERTEXT_HIDING) && platform(platform_info::CIPHERTEXT_HIDING);
    let can_swap = !guest(guest_policy::PAGE_SWAP_DISABLED);
    let (measurement, vmpl) = (report.measurement(), report.vmpl());
    let unlisted = if policy.measurements.is_empty() {
        Violation::NoMeasurements
    } else {
        Violation::Measurement(measurement)
    };
    let rules = [
        (guest(guest_policy::DEBUG), Violation::Debug),
        (guest(guest_policy::MIGRATION_AGENT), Violation::MigrationAgent),
        (product == Product::Milan && !policy.allow_milan, Violation::Milan),
        (!policy.measurements.contains(&measurement), unlisted),
        (vmpl != policy.vmpl, Violation::Vmpl { found: vmpl, expected: policy.vmpl }),
        (!platform(platform_info::ALIAS_CHECK), Violation::NoAliasCheck),
        (has_smt && !policy.allow_smt, Violation::Smt),
        (!is_hidden && policy.require_ciphertext_hiding, Violation::CiphertextVisible),
        (can_swap && policy.require_page_swap_disabled, Violation::PageSwap),
    ];
    rules.into_iter().filter_map(|(is_broken, rule)| is_broken.then_some(rule)).collect()
}

/// For each component that is too old, the stage at which it is oldest.
fn firmware_violations(
    report: Report<'_>,
    policy: &Policy,
    product: Product,
) -> Result<Vec<Violation>, Refusal> {
    let floors = policy.floors.of(product);
    let mut stages = Vec::new();
    for stage in Stage::ALL {
        stages.push((stage, report.tcb(product, stage)?));
    }
    let mut violations = Vec::from_iter(Component::ALL.into_iter().filter_map(|component| {
        let levels = stages.iter().map(|&(stage, tcb)| (stage, tcb.level(component)));
        let (stage, level) = levels.min_by_key(|&(_, level)| level)?;
        let floor = floors.tcb.level(component);
        (level < floor).then_some(Violation::Firmware { stage, component, level, floor })
    }));
    let missing = floors.mitigations & !report.mitigations();
    violations.extend((missing != 0).then_some(Violation::Mitigations { missing }));
    Ok(violations)
}
