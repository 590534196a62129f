//! Moves between stores.

use std::path::Path;

use serde::Serialize;

use crate::home::Home;
use crate::upkeep::home;
use crate::{ConnectOptions, Error, Location, Options, Vault};

/// What became of a [move](Vault::migrate).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Migration {
    /// The old store.
    pub from: String,
    /// The new store.
    pub to: String,
    /// Whether the old store deleted its copy. No key opens that copy either way.
    pub cleared: bool,
}

impl Vault {
    /// Where the vault in `directory` has its store. This needs neither the store nor a key.
    pub fn location(directory: &Path) -> Result<Location, Error> {
        Home::location_in(directory)
    }

    /// Moves the vault in `directory` to `store`, a folder or a URL that it reaches by `connect`,
    /// under new positions and a new state key. A failure or a crash leaves the vault whole in one
    /// of the two. It only reads the old store until it clears it, so that one may be full.
    pub fn migrate(
        directory: &Path,
        store: &str,
        connect: &ConnectOptions,
        options: Options,
    ) -> Result<(Self, Migration), Error> {
        let there = Options { connect: connect.clone(), ..options.clone() };
        let mut vault = Home::open(directory, None, options, Self::open_to_rebuild)?;
        vault.check_writable()?;
        let from = home(&mut vault.home)?.location().to_string();
        let destination = home(&mut vault.home)?.begin_move(store, &there)?;
        let cleared = vault.rebuild_in(destination);
        let home = home(&mut vault.home)?;
        let recorded = home.end_move(matches!(cleared, Ok(true)));
        let migration = Migration { from, to: home.location().to_string(), cleared: cleared? };
        recorded.map(|()| (vault, migration))
    }

    /// Opens a vault whose store has a new address or new credentials, or was copied by other
    /// means. The vault remembers `store` only if all of it is there and [verifies](Self::verify).
    pub fn open_moved(directory: &Path, store: &str, options: Options) -> Result<Self, Error> {
        Home::open(directory, Some(store), options, |environment, root, options| {
            let mut vault = Self::open_in(environment, root, options)?;
            vault.verify().map(|_| vault)
        })
    }

    /// Deletes from `store` whatever it has of this vault that is no longer in use.
    pub fn clear(&mut self, store: &str, connect: &ConnectOptions) -> Result<(), Error> {
        self.check_writable()?;
        let (options, blocks) =
            (Options { connect: connect.clone(), ..self.options.clone() }, &self.blocks);
        home(&mut self.home)?
            .clear(store, &options, |store| Ok(blocks.lock()?.clear_from(store)?))
    }
}
