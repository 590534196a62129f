//! Why evidence is refused, in words for whoever must act on it.

#![expect(missing_docs, reason = "each variant's message is its documentation")]

use crate::{
    Component, HexBytes, Link, MalformedReport, Measurement, ModelHash, Product, ReportData, Stage,
};

const KDS: &str = "https://kdsintf.amd.com/vcek/v1";

/// Why evidence is refused. All but [`Refusal::Policy`] mean that it proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    #[error("this is not an SEV-SNP report: {0}")]
    MalformedReport(#[from] MalformedReport),
    #[error(
        "the report is signed by a cloud provider's key (VLEK), which names no chip and is not \
         supported; use a host that signs with the chip's own key (VCEK)"
    )]
    Vlek,
    #[error("the report is not signed by the chip's key (VCEK): its signer is of kind {0}")]
    UnknownSigner(u32),
    #[error("{link} cannot be read: {cause}")]
    MalformedCertificate { link: Link, cause: String },
    #[error("the root certificate is not AMD's for Milan, Genoa or Turin")]
    UnknownRoot,
    #[error(
        "the report is simulated, so anyone could have made it and nothing is hidden from the \
         host; for a test, accept it by name with danger_accept_simulated"
    )]
    Simulated,
    #[error("{0} is not signed by its issuer; it was altered, or belongs to another chain")]
    BrokenChain(Link),
    #[error("the intermediate is not the one that signs chips' keys; use {KDS}/{0}/cert_chain")]
    WrongIntermediate(Product),
    #[error("{link} is valid only from {from} to {until}; check the clock, or get a new one")]
    OutOfDate { link: Link, from: String, until: String },
    #[error("AMD has revoked the intermediate; the host needs new certificates from {KDS}/{0}")]
    Revoked(Product),
    #[error("no revocation list given is a dated one from the {0} root; get {KDS}/{0}/crl")]
    NoRevocationList(Product),
    #[error("the revocation list ran out at {until}; get {KDS}/{product}/crl again")]
    StaleRevocationList { product: Product, until: String },
    #[error("the chip's certificate does not name a chip and its firmware levels, as a VCEK does")]
    MissingExtensions,
    #[error(
        "the report's signature is wrong; it was altered, or the VCEK is for another chip or an \
         earlier firmware"
    )]
    Signature,
    #[error(
        "the report does not name the VCEK's chip; if the host masks the chip id, it must stop"
    )]
    OtherChip,
    #[error("the report's firmware levels are not those that its VCEK was issued for")]
    OtherFirmware,
    #[error(
        "the report was made for another request, as when an old one is replayed: its report \
         data is {found}"
    )]
    ReportData { found: ReportData },
    #[error(
        "the server sent no report; it is not a veilrag service, or a proxy ends TLS before it"
    )]
    NoEvidence,
    #[error("the server's evidence cannot be read ({0}); use the same veilrag on both sides")]
    MalformedEvidence(String),
    #[error(
        "the server does not hold the TLS key that the report names, so something is relaying \
         the handshake; a proxy on the way must pass TCP through"
    )]
    Relayed,
    /// The report is authentic and fresh. This is all that the policy holds against it.
    #[error("{}", Vec::from_iter(.0.iter().map(Violation::to_string)).join(". Also, "))]
    Policy(Vec<Violation>),
}

/// One way in which an authentic report falls short of a policy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    #[error("the VM allows debugging, so its host can read it; launch it with policy bit 19 clear")]
    Debug,
    #[error("the VM allows a migration agent to export it; launch it with policy bit 18 clear")]
    MigrationAgent,
    #[error(
        "the processor is a Milan, whose reports a published attack can forge; use Genoa or \
         later, or accept that with allow_milan"
    )]
    Milan,
    #[error(
        "the {stage} {component} level is {level}, under the floor of {floor}; the host must \
         update its firmware, commit it and launch again, or the policy lower that floor"
    )]
    Firmware { stage: Stage, component: Component, level: u8, floor: u8 },
    #[error(
        "the report lacks the mitigations {missing:#x}; the host must update its firmware and \
         launch again"
    )]
    Mitigations { missing: u64 },
    #[error(
        "the firmware has not checked memory for aliases, by which a host can alter a VM; the \
         host must update its BIOS and firmware"
    )]
    NoAliasCheck,
    #[error(
        "the VM may share a core with its host (SMT); turn SMT off and launch it with policy bit \
         16 clear, or set allow_smt"
    )]
    Smt,
    #[error(
        "the host can read the VM's ciphertext; enable ciphertext hiding and launch it with \
         policy bit 24 set, or unset require_ciphertext_hiding"
    )]
    CiphertextVisible,
    #[error(
        "the host can move the VM's pages; launch it with policy bit 25 set, or unset \
         require_page_swap_disabled"
    )]
    PageSwap,
    #[error("the report was asked for at VMPL {found}, and the policy's vmpl is {expected}")]
    Vmpl { found: u32, expected: u32 },
    #[error(
        "the policy lists no measurement, and so accepts nothing; compute that of the image which \
         you trust, and list it"
    )]
    NoMeasurements,
    #[error(
        "the VM's measurement is {0}, which the policy does not list; list it only if you have \
         computed the same from an image that you trust"
    )]
    Measurement(Measurement),
    #[error("the service's scheme is {found}, not {expected}; use the same veilrag on both sides")]
    Scheme { found: HexBytes<32>, expected: HexBytes<32> },
    #[error(
        "the service's {role} must have the hash {expected}, and it has {}",
        found.map_or_else(|| "no such model".to_owned(), |hash| hash.to_string())
    )]
    Model { role: String, found: Option<ModelHash>, expected: ModelHash },
}

impl Refusal {
    /// One explanation for each thing that is wrong.
    pub fn reasons(&self) -> Vec<String> {
        match self {
            Self::Policy(violations) => violations.iter().map(Violation::to_string).collect(),
            other => vec![other.to_string()],
        }
    }

    pub(crate) fn unless_empty(violations: Vec<Violation>) -> Result<(), Self> {
        if violations.is_empty() { Ok(()) } else { Err(Self::Policy(violations)) }
    }
}
