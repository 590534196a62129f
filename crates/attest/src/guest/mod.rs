//! The side that runs in the confidential VM.

mod sealing;
mod snp;
pub(crate) mod table;

use std::io;
use std::path::PathBuf;

pub use sealing::{UnsealError, seal, unseal};
pub use snp::SnpGuest;
use veilrag_crypto::Secret;

use crate::{Evidence, FileError, MalformedReport, ReportData};

/// A processor's services to its guest. Both block, for as long as the host likes.
pub trait Platform: Send + Sync {
    /// A report that holds `report_data`, with its certificates.
    fn report(&self, report_data: &ReportData) -> Result<Evidence, PlatformError>;

    /// A key that only this chip gives, and only to this measurement under this guest policy.
    fn sealing_key(&self) -> Result<Secret, PlatformError>;
}

/// The guest could not get a report or a key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlatformError {
    /// The kernel offers no SEV-SNP reports.
    #[error(
        "this is not an SEV-SNP guest ({0}); it needs Linux 6.7 or later, the sev-guest driver, \
         configfs at /sys/kernel/config, and root"
    )]
    NotSnp(String),
    /// A file of the kernel's failed.
    #[error("the kernel gave no report: {}: {cause}", path.display())]
    #[expect(missing_docs, reason = "the message shows the fields")]
    Kernel { path: PathBuf, cause: io::Error },
    /// The report cannot be read.
    #[error("the firmware's report cannot be read: {0}")]
    Malformed(#[from] MalformedReport),
    /// The report answers another request.
    #[error("the kernel gave a report for other data; something else is using this one's entry")]
    Crossed,
    /// Neither the host nor the operator gave certificates.
    #[error(
        "the host does not supply the VCEK, ASK and ARK; get them from https://kdsintf.amd.com \
         and name their folder"
    )]
    NoCertificates,
    /// The operator's certificates cannot be read.
    #[error(transparent)]
    Certificates(#[from] FileError),
    /// The firmware derived no key.
    #[error("/dev/sev-guest gave no sealing key: {0}")]
    NoKey(String),
    /// The firmware is busy or stuck.
    #[error("no report came in time; the host limits their rate, so try again later")]
    Busy,
}
