//! Work on the whole vault. The store sees that it is such work, and nothing of the contents.

use veilrag_crypto::{Entropy, SystemEntropy};
use zeroize::Zeroizing;

use crate::backing::Backing;
use crate::catalog::{TEXT, VECTORS};
use crate::commit::Contents;
use crate::home::Home;
use crate::{Embedding, Error, Settings, Vault};

impl Vault {
    /// Reads and authenticates every slot that is in use, and returns how many blocks they hold.
    /// Opening the vault has already checked the rest.
    pub fn verify(&mut self) -> Result<u64, Error> {
        if let Backing::Snapshot(reader) = &self.blocks {
            return Ok(reader.verify(&self.options)?);
        }
        let mut blocks = 0;
        for tree in [VECTORS, TEXT] {
            self.blocks.lock()?.sweep(
                tree,
                &mut |_, _| blocks += 1,
                &self.options.progress("verifying"),
            )?;
        }
        Ok(blocks)
    }

    /// Changes the vault's settings by a rebuild. With `embed`, it also makes all vectors again
    /// with the model of its [`Options`](crate::Options), unless that model made them.
    pub fn configure(&mut self, settings: Settings, embed: bool) -> Result<(), Error> {
        settings.check()?;
        let embedding = embed.then(|| self.embedder.id().map(Embedding::Model)).transpose()?;
        let mut edit = self.edit()?;
        edit.sweeping = true;
        edit.settings = settings;
        if let Some(embedding) = embedding {
            edit.embedding = embedding;
        }
        edit.rewrite_affected()?;
        edit.commit()?;
        match &mut self.home {
            Some(home) if embed => home.remember(&self.options.model),
            _ => Ok(()),
        }
    }

    /// Replaces the secret, the root key and every key below it, and writes the vault again.
    /// Older copies of the secret then open nothing.
    pub fn rotate(&mut self) -> Result<(), Error> {
        self.check_writable()?;
        self.guarded(|vault| {
            vault.root = SystemEntropy.secret();
            home(&mut vault.home)?.add_keys(&vault.root, &vault.options)?;
            vault.rebuild(&Contents::default(), false)?;
            home(&mut vault.home)?.keep_only(&vault.root, &vault.options)
        })
    }

    /// Sets, changes or removes the passphrase that is needed together with the secret.
    pub fn set_passphrase(&mut self, passphrase: Option<Zeroizing<String>>) -> Result<(), Error> {
        self.guarded(|vault| {
            vault.options.passphrase = passphrase;
            home(&mut vault.home)?.keep_only(&vault.root, &vault.options)
        })
    }
}

pub(crate) fn home(home: &mut Option<Home>) -> Result<&mut Home, Error> {
    let fault = "this vault has no folder, so its keys and its store are the caller's to manage";
    home.as_mut().ok_or_else(|| Error::BadRequest(fault.to_owned()))
}
