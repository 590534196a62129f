//! Passphrases, passwords and recovery keys. They are never arguments, which other users can list.

use std::io::{ErrorKind, IsTerminal};
use std::path::Path;

use veilrag::{Error, RecoveryKey, Zeroizing};

use crate::failure::Failure;

pub const PASSPHRASE: &str = "VEILRAG_PASSPHRASE";
pub const NEW_PASSPHRASE: &str = "VEILRAG_NEW_PASSPHRASE";
const RECOVERY_KEY: &str = "VEILRAG_RECOVERY_KEY";
const DOCUMENT_PASSWORD: &str = "VEILRAG_DOCUMENT_PASSWORD";
const MAX_PASSWORD_FILE_BYTES: u64 = 1 << 20;

pub fn from_environment(variable: &str) -> Option<Zeroizing<String>> {
    std::env::var(variable).ok().filter(|value| !value.is_empty()).map(Zeroizing::new)
}

/// `None` without a terminal, or without an answer.
pub fn ask(prompt: &str) -> Result<Option<Zeroizing<String>>, Error> {
    match std::io::stdin().is_terminal().then(|| rpassword::prompt_password(prompt)) {
        Some(Ok(answer)) if !answer.is_empty() => Ok(Some(Zeroizing::new(answer))),
        Some(Err(cause)) if cause.kind() == ErrorKind::Interrupted => Err(Error::Interrupted),
        _ => Ok(None),
    }
}

/// A new passphrase is typed twice, since a slip would lock the vault for good.
pub fn new_passphrase(variable: &str) -> Result<Zeroizing<String>, Failure> {
    if let Some(passphrase) = from_environment(variable) {
        return Ok(passphrase);
    }
    let missing =
        || Failure::Usage(format!("no passphrase was given; type one, or set {variable}"));
    let passphrase = ask("New passphrase: ")?.ok_or_else(missing)?;
    if ask("Again: ")?.is_none_or(|again| again != passphrase) {
        return Err(Failure::Usage("the two passphrases differ; try again".to_owned()));
    }
    Ok(passphrase)
}

/// The passwords to try on protected documents. Spaces around one are part of it.
pub fn document_passwords(file: Option<&Path>) -> Result<Vec<Zeroizing<String>>, Error> {
    let read = |path| veilrag::parts::ingest::read_text(path, MAX_PASSWORD_FILE_BYTES);
    let text = Zeroizing::new(file.map(read).transpose()?.unwrap_or_default());
    let lines = text.lines().filter(|line| !line.is_empty());
    let listed = lines.map(|line| Zeroizing::new(line.to_owned()));
    Ok(from_environment(DOCUMENT_PASSWORD).into_iter().chain(listed).collect())
}

pub fn recovery_key(file: Option<&Path>) -> Result<RecoveryKey, Failure> {
    let text = match (file, from_environment(RECOVERY_KEY)) {
        (Some(path), _) => return Ok(RecoveryKey::read(path)?),
        (None, None) => ask("Recovery key: ")?,
        (None, set) => set,
    };
    let missing = format!("no recovery key was given; use --key-file, or set {RECOVERY_KEY}");
    Ok(text.ok_or(Failure::Usage(missing))?.parse()?)
}
