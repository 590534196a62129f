//! The attestation report of AMD's SNP firmware ABI (publication 56860), read where it lies.

use std::fmt;
use std::ops::Range;

use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED, UnparsedPublicKey};

use crate::{HexBytes, Measurement, Product, ReportData, Tcb};

pub(crate) const REPORT_BYTES: usize = 0x4a0;
/// A P-384 scalar, which lies little-endian at the start of a 72-byte field.
pub(crate) const SCALAR_BYTES: usize = 48;

/// Where the fields start. Numbers are little-endian.
pub(crate) mod offset {
    pub const VERSION: usize = 0x00;
    pub const POLICY: usize = 0x08;
    pub const VMPL: usize = 0x30;
    pub const SIGNATURE_ALGORITHM: usize = 0x34;
    pub const PLATFORM_INFO: usize = 0x40;
    pub const KEY_INFO: usize = 0x48;
    pub const REPORT_DATA: usize = 0x50;
    pub const MEASUREMENT: usize = 0x90;
    pub const CHIP_ID: usize = 0x1a0;
    pub const LAUNCH_MITIGATIONS: usize = 0x1f8;
    pub const CURRENT_MITIGATIONS: usize = 0x200;
    /// All that comes before this is signed.
    pub const SIGNATURE_R: usize = 0x2a0;
    pub const SIGNATURE_S: usize = 0x2e8;
}

/// Bits of POLICY, which the host fixes at launch and the firmware enforces.
pub(crate) mod guest_policy {
    pub const SMT: u64 = 1 << 16;
    pub const ALWAYS_SET: u64 = 1 << 17;
    pub const MIGRATION_AGENT: u64 = 1 << 18;
    pub const DEBUG: u64 = 1 << 19;
    pub const CIPHERTEXT_HIDING: u64 = 1 << 24;
    pub const PAGE_SWAP_DISABLED: u64 = 1 << 25;
    /// A later bit might grant the host something, so none is ignored.
    pub const RESERVED: u64 = !0 << 26;
}

/// Bits of PLATFORM_INFO. Unknown ones are ignored: Turin sets bit 6, which is listed as reserved.
pub(crate) mod platform_info {
    pub const SMT: u64 = 1 << 0;
    pub const CIPHERTEXT_HIDING: u64 = 1 << 4;
    pub const ALIAS_CHECK: u64 = 1 << 5;
}

/// A report whose form is right. Its signature is another matter.
#[derive(Clone, Copy)]
pub(crate) struct Report<'a>(&'a [u8; REPORT_BYTES]);

/// One of the four sets of firmware levels in a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// What is running.
    Current,
    /// What the signing key was derived for.
    Reported,
    /// The lowest that the host can go back to.
    Committed,
    /// What the VM was launched on.
    Launch,
}

/// The bytes are not a report that this version can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MalformedReport {
    /// It has another length.
    #[error("it has {0} bytes, not {REPORT_BYTES}; give the raw report, not hex or a wrapper")]
    Length(usize),
    /// It has an unknown version.
    #[error("its version is {0}, and only 2 to 5 are known; a newer veilrag may read it")]
    Version(u32),
    /// It has an unknown kind of signature.
    #[error("its signature algorithm is {0}, and only 1 (ECDSA P-384) is known")]
    Algorithm(u32),
    /// The field at this offset uses reserved bits.
    #[error("reserved bits at offset {0:#x} are in use; it is damaged, or needs a newer veilrag")]
    Reserved(usize),
}

impl<'a> Report<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, MalformedReport> {
        let report = Self(bytes.try_into().map_err(|_| MalformedReport::Length(bytes.len()))?);
        if !(2..=5).contains(&report.version()) {
            return Err(MalformedReport::Version(report.version()));
        }
        match report.u32(offset::SIGNATURE_ALGORITHM) {
            1 => {}
            other => return Err(MalformedReport::Algorithm(other)),
        }
        let fixed_bits = guest_policy::RESERVED | guest_policy::ALWAYS_SET;
        if report.guest_policy() & fixed_bits != guest_policy::ALWAYS_SET {
            return Err(MalformedReport::Reserved(offset::POLICY));
        }
        if report.u32(offset::KEY_INFO) >> 5 != 0 {
            return Err(MalformedReport::Reserved(offset::KEY_INFO));
        }
        match report.reserved().into_iter().flatten().find(|&at| bytes[at] != 0) {
            Some(at) => Err(MalformedReport::Reserved(at)),
            None => Ok(report),
        }
    }

    /// `key` is a P-384 point.
    pub fn is_signed_by(self, key: &[u8]) -> bool {
        let scalars = [offset::SIGNATURE_R, offset::SIGNATURE_S].map(|at| {
            let mut scalar = self.field::<SCALAR_BYTES>(at);
            scalar.reverse();
            scalar
        });
        UnparsedPublicKey::new(&ECDSA_P384_SHA384_FIXED, key)
            .verify(&self.0[..offset::SIGNATURE_R], scalars.as_flattened())
            .is_ok()
    }

    /// 0 for a VCEK, 1 for a VLEK, and 7 for none.
    pub fn signer(self) -> u32 {
        (self.u32(offset::KEY_INFO) >> 2) & 0b111
    }

    pub fn guest_policy(self) -> u64 {
        self.u64(offset::POLICY)
    }

    pub fn platform_info(self) -> u64 {
        self.u64(offset::PLATFORM_INFO)
    }

    pub fn vmpl(self) -> u32 {
        self.u32(offset::VMPL)
    }

    pub fn report_data(self) -> ReportData {
        HexBytes(self.field(offset::REPORT_DATA))
    }

    pub fn measurement(self) -> Measurement {
        HexBytes(self.field(offset::MEASUREMENT))
    }

    pub fn chip_id(self) -> HexBytes<64> {
        HexBytes(self.field(offset::CHIP_ID))
    }

    pub fn tcb(self, product: Product, stage: Stage) -> Result<Tcb, MalformedReport> {
        Tcb::unpack(product, self.field(stage.offset()))
            .ok_or(MalformedReport::Reserved(stage.offset()))
    }

    /// Those in force both at launch and now. Before version 5 these bytes are zero.
    pub fn mitigations(self) -> u64 {
        self.u64(offset::LAUNCH_MITIGATIONS) & self.u64(offset::CURRENT_MITIGATIONS)
    }

    fn version(self) -> u32 {
        self.u32(offset::VERSION)
    }

    fn reserved(self) -> [Range<usize>; 7] {
        // Version 3 added the CPUID, and version 5 the mitigation vectors.
        let after_cpuid = if self.version() >= 3 { 0x18b } else { 0x188 };
        let after_mitigations = if self.version() >= 5 { 0x208 } else { 0x1f8 };
        [
            0x4c..0x50,
            after_cpuid..offset::CHIP_ID,
            0x1eb..0x1ec,
            0x1ef..0x1f0,
            after_mitigations..offset::SIGNATURE_R,
            offset::SIGNATURE_R + SCALAR_BYTES..offset::SIGNATURE_S,
            offset::SIGNATURE_S + SCALAR_BYTES..REPORT_BYTES,
        ]
    }

    fn u32(self, at: usize) -> u32 {
        u32::from_le_bytes(self.field(at))
    }

    fn u64(self, at: usize) -> u64 {
        u64::from_le_bytes(self.field(at))
    }

    fn field<const N: usize>(self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("every field lies within the report")
    }
}

impl Stage {
    pub(crate) const ALL: [Self; 4] =
        [Self::Current, Self::Reported, Self::Committed, Self::Launch];

    pub(crate) fn offset(self) -> usize {
        match self {
            Self::Current => 0x38,
            Self::Reported => 0x180,
            Self::Committed => 0x1e0,
            Self::Launch => 0x1f0,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
