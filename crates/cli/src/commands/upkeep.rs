//! The vault itself: making it, its settings, its keys and its copies.

use std::path::Path;

use serde_json::json;
use veilrag::{Model, Options, RecoveryKey, Settings, Vault, Zeroizing};

use super::describe;
use crate::arguments::{NewVault, SettingsArguments};
use crate::failure::Failure;
use crate::secrets;
use crate::session::Session;

pub fn init(
    session: &Session,
    place: &NewVault,
    settings: &SettingsArguments,
) -> Result<(), Failure> {
    let passphrase = passphrase_for(session, place)?;
    let create = |directory: &Path, options| {
        let options = Options { passphrase: passphrase.clone(), ..options };
        Vault::create(
            directory,
            place.store.as_deref(),
            settings.over(Settings::default()),
            options,
        )
    };
    session.with_vault_from(create, |_| Ok(()))?;
    session.done(format!("Made a vault in {}.", session.directory.display()))
}

pub fn configure(
    session: &Session,
    settings: &SettingsArguments,
    embed: bool,
) -> Result<(), Failure> {
    let open = |directory: &Path, options: Options| match options.model {
        Model::Remembered if embed => {
            Vault::open(directory, Options { model: Model::Hub, ..options })
        }
        _ => Vault::open(directory, options),
    };
    session.with_vault_from(open, |vault| {
        Ok(vault.configure(settings.over(vault.settings()), embed)?)
    })?;
    session.done("The vault is set up as asked.")
}

pub fn verify(session: &Session) -> Result<(), Failure> {
    let blocks = session.with_vault(|vault| Ok(vault.verify()?))?;
    let line = format!("The vault is whole: all {blocks} blocks are authentic and current.");
    session.report(&json!({ "status": "success", "blocks": blocks }), [line])
}

pub fn rotate(session: &Session) -> Result<(), Failure> {
    session.with_vault(|vault| Ok(vault.rotate()?))?;
    session.done("The vault has a new secret and new keys. Backups keep their recovery keys.")
}

pub fn passphrase(session: &Session, remove: bool) -> Result<(), Failure> {
    session.with_vault(|vault| {
        let passphrase = (!remove).then(|| secrets::new_passphrase(secrets::NEW_PASSPHRASE));
        Ok(vault.set_passphrase(passphrase.transpose()?)?)
    })?;
    session.done(if remove { "The vault needs no passphrase." } else { "The passphrase is set." })
}

pub fn backup(session: &Session, file: &Path, key_file: Option<&Path>) -> Result<(), Failure> {
    let key = session.with_vault(|vault| {
        let key =
            key_file.map_or_else(|| Ok(RecoveryKey::generate()), RecoveryKey::read_or_create)?;
        vault.backup(file, &key)?;
        Ok(key)
    })?;
    if let Some(key_file) = key_file {
        return session.done(format!(
            "Wrote {}. Its recovery key is in {}.",
            file.display(),
            key_file.display()
        ));
    }
    let key = key.reveal();
    let line = format!(
        "Wrote {}. Only this recovery key opens it, so keep the key elsewhere:",
        file.display()
    );
    let report = json!({ "status": "success", "recovery_key": *key });
    session.report(&report, [line, key.to_string()]).map_err(|failure| match failure {
        Failure::Output(cause) => Failure::KeyNotShown { backup: file.to_owned(), cause },
        other => other,
    })
}

pub fn restore(
    session: &Session,
    file: &Path,
    key_file: Option<&Path>,
    place: &NewVault,
) -> Result<(), Failure> {
    let (key, passphrase) = (secrets::recovery_key(key_file)?, passphrase_for(session, place)?);
    let restore = |directory: &Path, options| {
        let options = Options { passphrase: passphrase.clone(), ..options };
        Vault::restore(file, &key, directory, place.store.as_deref(), options)
    };
    let counts = session.with_vault_from(restore, |vault| Ok(vault.status()?.counts))?;
    session.report(&counts, [format!("Restored {}.", describe(counts))])
}

pub fn export(session: &Session, folder: &Path) -> Result<(), Failure> {
    session.with_vault(|vault| Ok(vault.export(folder)?))?;
    session.done(format!("Wrote the vault to {}, in plaintext.", folder.display()))
}

fn passphrase_for(
    session: &Session,
    place: &NewVault,
) -> Result<Option<Zeroizing<String>>, Failure> {
    if place.passphrase {
        secrets::new_passphrase(secrets::PASSPHRASE).map(Some)
    } else {
        Ok(session.options.passphrase.clone())
    }
}
