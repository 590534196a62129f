//! The engine's secret at rest, where only the same image on the same chip can open it.
//!
//! The bytes are a header, the sealed secret and a checksum. The whole header goes into the key.
//! Its fields and the checksum serve only to say why opening failed, and a host can forge them.

use veilrag_crypto::{Cipher, Label, Place, Secret, TAG_BYTES, sha256};
use zeroize::Zeroizing;

use super::{Platform, PlatformError};
use crate::report::Report;
use crate::{HexBytes, Measurement};

const MAGIC: &[u8] = b"veilrag sealed 1";
const SEALED_BYTES: usize = 32 + TAG_BYTES;

/// Why a sealed secret does not open.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UnsealError {
    /// The image has changed, as in an upgrade.
    #[error(
        "the engine's secret was sealed by the image {sealed}, and this is {running}; run that \
         image, or let each tenant in again with its recovery key"
    )]
    #[expect(missing_docs, reason = "the message shows the fields")]
    OtherMeasurement { sealed: Measurement, running: Measurement },
    /// The VM has moved.
    #[error(
        "the engine's secret was sealed on another chip; go back to it, or let each tenant in \
         again with its recovery key"
    )]
    OtherChip,
    /// The VM was launched with other permissions.
    #[error(
        "the engine's secret was sealed under the guest policy {sealed:#x}, and this VM has \
         {running:#x}; launch it as before"
    )]
    #[expect(missing_docs, reason = "the message shows the fields")]
    OtherGuestPolicy { sealed: u64, running: u64 },
    /// Something else that the firmware puts into its key has changed.
    #[error(
        "the image and the chip are those that sealed the engine's secret, but the key is not; \
         restore the VM's host data, ID block and firmware, or let each tenant in again with its \
         recovery key"
    )]
    OtherKey,
    /// The bytes are not what [`seal`] returned.
    #[error("the engine's sealed secret is damaged, or is another file; restore it from a copy")]
    Damaged,
    /// Nothing could be tried.
    #[error(transparent)]
    Platform(#[from] PlatformError),
}

/// Who sealed, and a salt that gives each sealing its own key.
struct Header {
    measurement: Measurement,
    guest_policy: u64,
    chip_id: HexBytes<64>,
    salt: HexBytes<16>,
}

/// Seals `secret` to the platform's chip, measurement and guest policy. The result is not secret.
pub fn seal(platform: &dyn Platform, secret: &Secret) -> Result<Vec<u8>, PlatformError> {
    let header = Header::of(platform)?.encode();
    let mut sealed = [0; SEALED_BYTES];
    cipher(platform, &header)?.seal(Place(0, 0), secret.expose(), &mut sealed);
    let mut bytes = [&header[..], &sealed].concat();
    bytes.extend(sha256(&bytes));
    Ok(bytes)
}

/// Opens what [`seal`] returned.
///
/// The host keeps the bytes, so it can offer any that this image has ever sealed on this chip.
pub fn unseal(platform: &dyn Platform, bytes: &[u8]) -> Result<Secret, UnsealError> {
    let (header, sealed) = split(bytes).ok_or(UnsealError::Damaged)?;
    let mut sealed = Zeroizing::new(sealed);
    if let Ok(secret) = cipher(platform, &header.encode())?.open(Place(0, 0), &mut *sealed) {
        return Ok(Secret::from_bytes(*secret.first_chunk().expect("only the tag was removed")));
    }
    let own = Header::of(platform)?;
    Err(if header.measurement != own.measurement {
        UnsealError::OtherMeasurement { sealed: header.measurement, running: own.measurement }
    } else if header.chip_id != own.chip_id {
        UnsealError::OtherChip
    } else if header.guest_policy != own.guest_policy {
        UnsealError::OtherGuestPolicy { sealed: header.guest_policy, running: own.guest_policy }
    } else {
        UnsealError::OtherKey
    })
}

fn cipher(platform: &dyn Platform, header: &[u8]) -> Result<Cipher, PlatformError> {
    Ok(Cipher::new(&platform.sealing_key()?.derive(Label::Platform, &[header])))
}

fn split(bytes: &[u8]) -> Option<(Header, [u8; SEALED_BYTES])> {
    let (body, _) = bytes.split_last_chunk().filter(|(body, sum)| sha256(body) == **sum)?;
    let (measurement, rest) = body.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (guest_policy, rest) = rest.split_first_chunk()?;
    let (chip_id, rest) = rest.split_first_chunk()?;
    let (salt, sealed) = rest.split_first_chunk()?;
    let header = Header {
        measurement: HexBytes(*measurement),
        guest_policy: u64::from_le_bytes(*guest_policy),
        chip_id: HexBytes(*chip_id),
        salt: HexBytes(*salt),
    };
    Some((header, sealed.try_into().ok()?))
}

impl Header {
    fn of(platform: &dyn Platform) -> Result<Self, PlatformError> {
        let evidence = platform.report(&HexBytes([0; 64]))?;
        let report = Report::parse(&evidence.report)?;
        Ok(Self {
            measurement: report.measurement(),
            guest_policy: report.guest_policy(),
            chip_id: report.chip_id(),
            salt: HexBytes::random(),
        })
    }

    fn encode(&self) -> Vec<u8> {
        let Self { measurement, guest_policy, chip_id, salt } = self;
        [MAGIC, &measurement.0, &guest_policy.to_le_bytes(), &chip_id.0, &salt.0].concat()
    }
}
