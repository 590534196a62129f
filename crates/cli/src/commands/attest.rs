//! Whether a policy accepts a confidential VM's report, and why not.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::{Args, Subcommand};
use serde_json::json;
use veilrag_attest::{
    DEFAULT_POLICY, Evidence, FileError, Measurement, Policy, ReportData, RevocationList, Verified,
};

use crate::failure::Failure;
use crate::session::Session;

/// The end of the year 9999, where certificates' dates end.
const LAST_SECOND: u64 = 253_402_300_799;

#[derive(Subcommand)]
pub enum AttestCommand {
    /// Check a saved report, and explain each reason to refuse it
    Verify {
        /// A folder with report.bin, vcek.der or vcek.pem, and cert_chain.pem
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        policy: PolicyArguments,
        /// When the certificates must be valid, in seconds since 1970 [default: now]
        #[arg(long, value_name = "UNIX_TIME")]
        #[arg(value_parser = clap::value_parser!(u64).range(..=LAST_SECOND))]
        at: Option<u64>,
        /// The 64 bytes that the report must hold. Without them it may be of any age
        #[arg(long, value_name = "HEX")]
        report_data: Option<ReportData>,
    },
    /// Print the default policy as a file to edit
    Policy,
}

/// A policy file, and what the command line adds to it.
#[derive(Args)]
pub struct PolicyArguments {
    /// A policy file, as `veilrag attest policy` prints, in place of the default
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// An image to accept, beside those that the policy lists (repeatable)
    #[arg(long = "measurement", value_name = "HEX", required_unless_present = "policy")]
    measurements: Vec<Measurement>,
    /// Accept a Milan processor, whose reports a published attack can forge
    #[arg(long)]
    allow_milan: bool,
    /// A revocation list from AMD, in DER or PEM (repeatable)
    #[arg(long = "crl", value_name = "FILE")]
    revocation_lists: Vec<PathBuf>,
    /// Accept simulated reports, which anyone can make. For tests only
    #[arg(long)]
    danger_accept_simulated: bool,
}

impl PolicyArguments {
    pub fn read(&self) -> Result<Policy, FileError> {
        let mut policy = self.policy.as_deref().map(Policy::read).transpose()?.unwrap_or_default();
        policy.measurements.extend(&self.measurements);
        policy.allow_milan |= self.allow_milan;
        policy.danger_accept_simulated |= self.danger_accept_simulated;
        for path in &self.revocation_lists {
            policy.revocation_lists.push(RevocationList::read(path)?);
        }
        Ok(policy)
    }
}

pub fn run(session: &Session, command: AttestCommand) -> Result<(), Failure> {
    match command {
        AttestCommand::Verify { folder, policy, at, report_data } => {
            let at = at.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
            let now = at.unwrap_or_else(SystemTime::now);
            verify(session, &folder, &policy.read()?, report_data.as_ref(), now)
        }
        AttestCommand::Policy => session
            .report(&json!({ "policy": DEFAULT_POLICY }), DEFAULT_POLICY.lines().map(String::from)),
    }
}

fn verify(
    session: &Session,
    folder: &Path,
    policy: &Policy,
    report_data: Option<&ReportData>,
    now: SystemTime,
) -> Result<(), Failure> {
    let verdict = veilrag_attest::verify(&Evidence::read(folder)?, policy, report_data, now);
    let verified = verdict.map_err(|refusal| {
        let reasons = refusal.reasons();
        if session.json {
            // A closed pipe counts as success, and must not turn a refusal into one.
            _ = session.print_json(&json!({ "accepted": false, "reasons": reasons }));
        }
        reasons.iter().for_each(|reason| session.warn(&format!("refused: {reason}")));
        Failure::NotAttested
    })?;

    let omissions = [
        (
            report_data.is_none(),
            "report_data",
            "the report data, and so its age; give --report-data",
        ),
        (policy.revocation_lists.is_empty(), "revocation", "a revocation list; give --crl"),
        (!policy.models.is_empty(), "models", "the policy's models, which only a service claims"),
    ];
    let omitted = || omissions.iter().filter(|(is_omitted, ..)| *is_omitted);
    let names = Vec::from_iter(omitted().map(|(_, name, _)| name));
    let warnings = omitted().map(|(.., what)| format!("Not checked: {what}."));
    session.report(
        &json!({ "accepted": true, "report": verified, "not_checked": names }),
        describe(&verified).into_iter().chain(warnings),
    )
}

fn describe(verified: &Verified) -> [String; 5] {
    let Verified { product, is_simulated, measurement, report_data, chip_id, tcb, .. } = verified;
    [
        if *is_simulated {
            format!("Accepted: a SIMULATED {product}, which proves nothing.")
        } else {
            format!("Accepted: signed by an AMD {product} processor.")
        },
        format!("measurement  {measurement}"),
        format!("report data  {report_data}"),
        format!("chip         {chip_id}"),
        format!("firmware     {tcb}"),
    ]
}
