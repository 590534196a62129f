//! Which reports a tenant accepts, and the file that says so.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use crate::{Measurement, ModelHash, Product, RevocationList, Tcb};

/// [`Policy::default`] as a file, with a comment on each key.
pub const DEFAULT_POLICY: &str = include_str!("default-policy.toml");

/// What a report must say. The default lists no measurement, and so accepts nothing.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "they are the file's independent switches")]
pub struct Policy {
    /// The images to accept.
    pub measurements: Vec<Measurement>,
    /// Whether to accept a processor whose reports can be forged.
    pub allow_milan: bool,
    /// Whether the VM may share cores with its host.
    pub allow_smt: bool,
    /// Whether the host must be unable to read ciphertext.
    pub require_ciphertext_hiding: bool,
    /// Whether the host must be unable to move pages.
    pub require_page_swap_disabled: bool,
    /// The privilege level that the service runs at.
    pub vmpl: u32,
    /// Whether to accept the [simulator's](crate::danger) roots too. It relaxes no other check.
    pub danger_accept_simulated: bool,
    /// The hash that a service must claim for each of these roles.
    pub models: BTreeMap<String, ModelHash>,
    /// The oldest firmware to accept.
    pub floors: Floors,
    /// If there are any, one must be current and from the report's root. Not part of the file.
    #[serde(skip)]
    pub revocation_lists: Vec<RevocationList>,
}

/// A [`Floor`] for each product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "WrittenFloors")]
#[expect(missing_docs, reason = "each field is a Product")]
pub struct Floors {
    pub milan: Floor,
    pub genoa: Floor,
    pub turin: Floor,
}

/// The oldest firmware to accept on one product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Floor {
    /// The lowest level of each component.
    pub tcb: Tcb,
    /// The bits that both mitigation vectors must have.
    pub mitigations: u64,
}

/// The text is not a policy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}; `veilrag attest policy` prints a valid policy, with every key in its place")]
pub struct BadPolicy(String);

impl Default for Policy {
    fn default() -> Self {
        Self {
            measurements: Vec::new(),
            allow_milan: false,
            allow_smt: true,
            require_ciphertext_hiding: false,
            require_page_swap_disabled: false,
            vmpl: 0,
            danger_accept_simulated: false,
            models: BTreeMap::new(),
            floors: Floors::default(),
            revocation_lists: Vec::new(),
        }
    }
}

impl FromStr for Policy {
    type Err = BadPolicy;

    fn from_str(text: &str) -> Result<Self, BadPolicy> {
        let policy: Self = toml::from_str(text).map_err(|cause| {
            let before = &text.as_bytes()[..cause.span().map_or(0, |it| it.start).min(text.len())];
            let line = before.split(|&byte| byte == b'\n').count();
            BadPolicy(format!("line {line}: {}", cause.message()))
        })?;
        if policy.vmpl > 3 {
            return Err(BadPolicy(format!("vmpl is {}, and levels end at 3", policy.vmpl)));
        }
        if policy.floors.milan.tcb.fmc != 0 || policy.floors.genoa.tcb.fmc != 0 {
            return Err(BadPolicy("only Turin has an fmc level".to_owned()));
        }
        Ok(policy)
    }
}

impl Floors {
    /// The floor for `product`.
    pub fn of(&self, product: Product) -> Floor {
        match product {
            Product::Milan => self.milan,
            Product::Genoa => self.genoa,
            Product::Turin => self.turin,
        }
    }
}

/// The levels of real machines whose certificates date from February 2026.
impl Default for Floors {
    fn default() -> Self {
        let floor = |tcb| Floor { tcb, mitigations: 0 };
        Self {
            milan: floor(Tcb { fmc: 0, bootloader: 4, tee: 0, snp: 24, microcode: 219 }),
            genoa: floor(Tcb { fmc: 0, bootloader: 10, tee: 0, snp: 23, microcode: 84 }),
            turin: floor(Tcb { fmc: 1, bootloader: 1, tee: 1, snp: 4, microcode: 81 }),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table for each product")]
struct WrittenFloors {
    milan: WrittenFloor,
    genoa: WrittenFloor,
    turin: WrittenFloor,
}

/// Raising one level must not drop the others to zero, so a missing one keeps its default.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of levels")]
struct WrittenFloor {
    fmc: Option<u8>,
    bootloader: Option<u8>,
    tee: Option<u8>,
    snp: Option<u8>,
    microcode: Option<u8>,
    mitigations: Option<u64>,
}

impl From<WrittenFloors> for Floors {
    fn from(written: WrittenFloors) -> Self {
        let Self { milan, genoa, turin } = Self::default();
        Self {
            milan: written.milan.over(milan),
            genoa: written.genoa.over(genoa),
            turin: written.turin.over(turin),
        }
    }
}

impl WrittenFloor {
    fn over(&self, Floor { tcb, mitigations }: Floor) -> Floor {
        let tcb = Tcb {
            fmc: self.fmc.unwrap_or(tcb.fmc),
            bootloader: self.bootloader.unwrap_or(tcb.bootloader),
            tee: self.tee.unwrap_or(tcb.tee),
            snp: self.snp.unwrap_or(tcb.snp),
            microcode: self.microcode.unwrap_or(tcb.microcode),
        };
        Floor { tcb, mitigations: self.mitigations.unwrap_or(mitigations) }
    }
}
