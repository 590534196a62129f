//! Passphrases and recovery keys. They are never arguments, which other users can list.

use std::io::{IsTerminal, Write};
use std::path::Path;

use veilrag::{Error, RecoveryKey, Zeroizing};

use crate::failure::Failure;

pub const PASSPHRASE: &str = "VEILRAG_PASSPHRASE";
pub const NEW_PASSPHRASE: &str = "VEILRAG_NEW_PASSPHRASE";
const RECOVERY_KEY: &str = "VEILRAG_RECOVERY_KEY";

pub fn from_environment(variable: &str) -> Option<Zeroizing<String>> {
    std::env::var(variable).ok().filter(|value| !value.is_empty()).map(Zeroizing::new)
}

/// `None` without a terminal.
pub fn ask(prompt: &str) -> Option<Zeroizing<String>> {
    let answer = std::io::stdin().is_terminal().then(|| rpassword::prompt_password(prompt));
    answer?.ok().filter(|answer| !answer.is_empty()).map(Zeroizing::new)
}

/// A new passphrase is typed twice, since a slip would lock the vault for good.
pub fn new_passphrase(variable: &str) -> Result<Zeroizing<String>, Failure> {
    if let Some(passphrase) = from_environment(variable) {
        return Ok(passphrase);
    }
    let missing =
        || Failure::Usage(format!("no passphrase was given; type one, or set {variable}"));
    let passphrase = ask("New passphrase: ").ok_or_else(missing)?;
    if ask("Again: ").is_none_or(|again| again != passphrase) {
        return Err(Failure::Usage("the two passphrases differ; try again".to_owned()));
    }
    Ok(passphrase)
}

pub fn recovery_key(file: Option<&Path>) -> Result<RecoveryKey, Failure> {
    let text = match file {
        Some(path) => Zeroizing::new(std::fs::read_to_string(path).map_err(file_error(path))?),
        None => {
            from_environment(RECOVERY_KEY).or_else(|| ask("Recovery key: ")).ok_or_else(|| {
                Failure::Usage(format!(
                    "no recovery key was given; use --key-file, or set {RECOVERY_KEY}"
                ))
            })?
        }
    };
    Ok(text.parse()?)
}

/// The key in `path`, or else a new one that is first made durable there for its owner alone.
pub fn key_for_backup(path: &Path) -> Result<RecoveryKey, Failure> {
    if path.exists() {
        return recovery_key(Some(path));
    }
    let key = RecoveryKey::generate();
    let save = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        writeln!(file, "{}", *key.reveal())?;
        file.persist_noclobber(path)?.sync_all()?;
        std::fs::File::open(folder)?.sync_all()
    };
    save().map_err(file_error(path))?;
    Ok(key)
}

fn file_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}
