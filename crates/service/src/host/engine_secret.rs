//! The engine's half of every vault's key, sealed to this image on this chip.

use std::fs;
use std::path::Path;

use veilrag::parts::crypto::{Entropy, Secret, SystemEntropy, sha256};
use veilrag::parts::{read_json, write_json};
use veilrag_attest::{Platform, UnsealError, seal, unseal};

use super::{SetupError, setup_error};

/// Those of other images and chips stay in `folder`, so that going back needs no recovery.
pub(super) fn load(platform: &dyn Platform, folder: &Path) -> Result<Secret, SetupError> {
    let failed = |path: &Path, cause: &dyn std::fmt::Display| {
        setup_error(format!("{}: {cause}", path.display()))
    };
    let entries = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
    let mut doubt = None;
    for entry in entries.map_err(|cause| failed(folder, &cause))? {
        let path = entry.map_err(|cause| failed(folder, &cause))?.path();
        if path.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let sealed = read_json::<String>(&path).ok().and_then(|text| hex::decode(text).ok());
        match unseal(platform, &sealed.unwrap_or_default()) {
            Ok(secret) => return Ok(secret),
            Err(
                UnsealError::OtherMeasurement { .. }
                | UnsealError::OtherChip
                | UnsealError::OtherKey,
            ) => {}
            // It may be ours, and a new secret would send every tenant for its recovery key.
            Err(cause) => doubt = Some(failed(&path, &format!("{cause}, or delete it"))),
        }
    }
    doubt.map_or(Ok(()), Err)?;
    let secret = SystemEntropy.secret();
    let sealed = seal(platform, &secret).map_err(setup_error)?;
    let name = format!("{}.json", hex::encode(&sha256(&sealed)[..8]));
    write_json(&folder.join(name), &hex::encode(sealed)).map_err(setup_error)?;
    Ok(secret)
}
