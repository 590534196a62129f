//! A snapshot's folder. It is a vault's with no anchor, and readers take no lock on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use veilrag_crypto::Secret;
use veilrag_store::{Location, Store};

use super::place::{Address, locate, reach};
use super::{Home, LOCK, PROFILE, Profile, SECRET, STORE, UNFINISHED_PROFILE, read_json};
use crate::{Error, Options};

pub(crate) struct SnapshotFolder {
    directory: PathBuf,
    pub(crate) location: Location,
    pub(crate) prefix: String,
    pub(crate) is_finished: bool,
}

impl Home {
    /// Lays out a new folder, and has `write` fill its store under its root key.
    pub(crate) fn create_snapshot<T>(
        directory: &Path,
        store: Option<&str>,
        options: &Options,
        write: impl FnOnce(&Location, &dyn Store, &Secret) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let write =
            |home: &Self, store: Arc<dyn Store>, root| write(&home.location(), &*store, &root);
        Ok(Self::lay_out(directory, store, true, options, write)?.1)
    }

    /// Neither this vault's store nor that of a snapshot in `directory` may hold the other's secret.
    pub(crate) fn check_apart_from(
        &self,
        directory: &Path,
        store: Option<&str>,
    ) -> Result<(), Error> {
        store
            .iter()
            .try_for_each(|store| store.parse::<Address>()?.check_apart(&self.directory))?;
        let directory = super::absolute(directory)?;
        let nearest = directory.ancestors().find(|folder| folder.exists()).unwrap_or(&directory);
        Address(self.location()).check_apart(nearest)
    }

    /// The snapshot in `directory`, if it has one. This needs no key.
    pub(crate) fn snapshot_in(directory: &Path) -> Result<Option<SnapshotFolder>, Error> {
        let mut names = [PROFILE, UNFINISHED_PROFILE].into_iter();
        let Some(name) = names.find(|name| directory.join(name).exists()) else { return Ok(None) };
        let Profile { snapshot, store, .. } = read_json(&directory.join(name))?;
        let (location, is_finished) = (locate(directory, store.as_ref()), name == PROFILE);
        let directory = directory.to_owned();
        Ok(snapshot.map(|prefix| SnapshotFolder { directory, location, prefix, is_finished }))
    }
}

impl SnapshotFolder {
    pub(crate) fn delete(&self, options: &Options) -> Result<(), Error> {
        let (Self { directory, location, .. }, own) = (self, self.directory.join(STORE));
        match location.folder().filter(|folder| !folder.exists()) {
            None => reach(location, Location::open, options)?.remove_all(&self.prefix)?,
            // Its disk may not be mounted, and the ciphertext would then stay.
            Some(folder) if folder != own && self.is_finished => {
                return Err(Error::NoStore(folder.to_owned()));
            }
            Some(_) => {}
        }
        for file in [SECRET, LOCK, PROFILE, UNFINISHED_PROFILE].map(|name| directory.join(name)) {
            if file.exists() {
                fs::remove_file(&file).map_err(Error::file(&file))?;
            }
        }
        // Either stays if it holds anything else.
        let _ = fs::remove_dir(own);
        let _ = fs::remove_dir(directory);
        Ok(())
    }
}
