//! A real SEV-SNP guest: reports from Linux's configfs-tsm, and the key from `/dev/sev-guest`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use veilrag_crypto::Secret;

use super::{Platform, PlatformError, table};
use crate::report::Report;
use crate::{Chain, Evidence, HexBytes, ReportData};

const REPORTS: &str = "/sys/kernel/config/tsm/report";

/// The VM that this process runs in.
pub struct SnpGuest {
    /// A request is a write and two reads of this folder, so requests take turns.
    entry: Mutex<Entry>,
    vmpl: u32,
    certificates: Option<PathBuf>,
}

/// A folder in configfs, which the kernel fills with files when it is made.
struct Entry(PathBuf);

impl SnpGuest {
    /// Opens the kernel's interface, and asks for one report so that a fault shows now.
    ///
    /// If the host supplies no chain, it is [read](Chain::read) from `certificates` for each
    /// report, so that a new VCEK needs no restart.
    pub fn open(certificates: Option<&Path>) -> Result<Self, PlatformError> {
        let entry = Path::new(REPORTS).join(format!("veilrag-{}", HexBytes::<8>::random()));
        fs::create_dir(&entry)
            .map_err(|cause| PlatformError::NotSnp(format!("{REPORTS}: {cause}")))?;
        Self::at(entry, certificates)
    }

    pub(crate) fn at(entry: PathBuf, certificates: Option<&Path>) -> Result<Self, PlatformError> {
        let entry = Entry(entry);
        let provider = entry.read_line("provider")?;
        if provider != "sev_guest" {
            return Err(PlatformError::NotSnp(format!("its reports come from {provider}")));
        }
        // The lowest level that a guest may ask for is the one that it runs at.
        entry.write("privlevel", entry.read_line("privlevel_floor")?.as_bytes())?;
        let certificates = certificates.map(Path::to_owned);
        let mut guest = Self { entry: Mutex::new(entry), vmpl: 0, certificates };
        guest.vmpl = Report::parse(&guest.report(&HexBytes([0; 64]))?.report)?.vmpl();
        Ok(guest)
    }
}

impl Platform for SnpGuest {
    fn report(&self, report_data: &ReportData) -> Result<Evidence, PlatformError> {
        let (report, table) = {
            let entry = self.entry.lock().unwrap_or_else(PoisonError::into_inner);
            entry.write("inblob", &report_data.0)?;
            (entry.read("outblob")?, entry.read("auxblob")?)
        };
        // The kernel takes the write when the file closes, and reports no failure then.
        if Report::parse(&report)?.report_data() != *report_data {
            return Err(PlatformError::Crossed);
        }
        let chain = match (table::chain(&table), &self.certificates) {
            (Some(chain), _) => chain,
            (None, Some(folder)) => Chain::read(folder)?,
            (None, None) => return Err(PlatformError::NoCertificates),
        };
        Ok(Evidence { report, chain })
    }

    fn sealing_key(&self) -> Result<Secret, PlatformError> {
        derived_key(self.vmpl).map_err(PlatformError::NoKey)
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn derived_key(vmpl: u32) -> Result<Secret, String> {
    use sev::firmware::guest::{DerivedKey, Firmware, GuestFieldSelect};

    let mut fields = GuestFieldSelect::default();
    fields.set_measurement(true);
    // Without this, the host could launch the same image with debugging on and read the key.
    fields.set_guest_policy(true);
    // The other root is drawn anew at each launch.
    let is_rooted_in_vmrk = false;
    let request = DerivedKey::new(is_rooted_in_vmrk, fields, vmpl, 0, 0, None);
    let mut firmware = Firmware::open().map_err(|cause| cause.to_string())?;
    // Version 2 of the message needs firmware 1.58, and adds nothing that is used here.
    let key = firmware.get_derived_key(Some(1), request).map_err(|cause| cause.to_string())?;
    let key = Secret::from_bytes(*zeroize::Zeroizing::new(key));
    // A refused request leaves the reply zero, and sealing under that would hide nothing.
    if key == Secret::from_bytes([0; 32]) { Err("the key is zero".to_owned()) } else { Ok(key) }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn derived_key(_vmpl: u32) -> Result<Secret, String> {
    Err("this build is not for Linux on x86-64".to_owned())
}

impl Entry {
    fn read(&self, name: &str) -> Result<Vec<u8>, PlatformError> {
        let path = self.0.join(name);
        fs::read(&path).map_err(|cause| PlatformError::Kernel { path, cause })
    }

    fn read_line(&self, name: &str) -> Result<String, PlatformError> {
        Ok(String::from_utf8_lossy(&self.read(name)?).trim().to_owned())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), PlatformError> {
        let path = self.0.join(name);
        fs::write(&path, bytes).map_err(|cause| PlatformError::Kernel { path, cause })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // One that stays costs the kernel a few pages until the VM stops.
        _ = fs::remove_dir(&self.0);
    }
}
