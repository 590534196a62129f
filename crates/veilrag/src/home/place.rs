//! Where a vault's store is, and how that changes without a moment at which a crash would lose it.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use veilrag_store::{ConnectOptions, Location, Store};

use super::{Home, STORE, absolute};
use crate::{Error, Event, Options};

/// A location that means the same from any working directory.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Address(pub(super) Location);

/// A move that has begun. It has happened once the anchor has left `epoch`.
#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    to: Option<Address>,
    epoch: u64,
}

type Connect = fn(&Location, &ConnectOptions) -> Result<Arc<dyn Store>, veilrag_store::Error>;

impl Home {
    pub(crate) fn location(&self) -> Location {
        self.locate(self.profile.store.as_ref())
    }

    /// Where the store of the vault in `directory` is, or was before a move that is under way.
    pub(crate) fn location_in(directory: &Path) -> Result<Location, Error> {
        if !super::is_taken(directory) {
            return Err(Error::NoVault(directory.to_owned()));
        }
        let profile: super::Profile = super::read_json(&directory.join(super::PROFILE))?;
        Ok(locate(directory, profile.store.as_ref()))
    }

    pub(crate) fn leftovers(&self) -> &[String] {
        &self.profile.leftovers
    }

    /// Notes where the next rebuild will put the vault, and returns that store.
    pub(crate) fn begin_move(
        &mut self,
        store: &str,
        options: &Options,
    ) -> Result<Arc<dyn Store>, Error> {
        let to = self.address(store)?;
        let store = reach(&self.locate(to.as_ref()), Location::create, options)?;
        self.profile.moving = Some(Move { to, epoch: self.anchor_state()?.epoch() });
        self.save().map(|()| store)
    }

    /// Keeps whichever store the anchor names, and notes the other unless it `is_clear`. This must
    /// come before any other rebuild.
    pub(crate) fn end_move(&mut self, is_clear: bool) -> Result<(), Error> {
        let Some(Move { to: mut other, epoch }) = self.profile.moving.take() else { return Ok(()) };
        if self.anchor_state()?.epoch() != epoch {
            std::mem::swap(&mut self.profile.store, &mut other);
        }
        let [own, other] = [self.location(), self.locate(other.as_ref())].map(|it| it.to_string());
        self.profile.leftovers.retain(|store| ![&own, &other].contains(&store));
        self.profile.leftovers.extend((!is_clear).then_some(other));
        self.save()
    }

    /// Has `clear` empty `store`, and then forgets that it had leftovers.
    pub(crate) fn clear(
        &mut self,
        store: &str,
        options: &Options,
        clear: impl FnOnce(&dyn Store) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let location = self.locate(self.address(store)?.as_ref());
        clear(&*reach(&location, Location::open, options)?)?;
        self.profile.leftovers.retain(|store| *store != location.to_string());
        self.save()
    }

    /// `None` for the default folder, which then moves with the vault's own.
    pub(super) fn address(&self, store: &str) -> Result<Option<Address>, Error> {
        let address: Address = store.parse()?;
        address.check_apart(&self.directory)?;
        let default = absolute(&self.directory.join(STORE))?;
        Ok(Some(address).filter(|address| address.0.folder() != Some(&default)))
    }

    fn locate(&self, address: Option<&Address>) -> Location {
        locate(&self.directory, address)
    }
}

pub(super) fn locate(directory: &Path, address: Option<&Address>) -> Location {
    address.map_or_else(|| Location::in_folder(&directory.join(STORE)), |it| it.0.clone())
}

impl Address {
    /// Whoever runs the store reads all that lies in it.
    pub(super) fn check_apart(&self, directory: &Path) -> Result<(), Error> {
        match (directory.canonicalize(), self.0.folder().map(Path::canonicalize)) {
            (Ok(directory), Some(Ok(store))) if directory.starts_with(&store) => {
                Err(Error::BadRequest(format!(
                    "the store {} would hold the vault's secret; give it a folder of its own",
                    store.display()
                )))
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let location: Location = text.parse()?;
        match location.folder().map(absolute).transpose()? {
            None => Ok(Self(location.pinned())),
            Some(folder) if folder.to_str().is_some() => Ok(Self(Location::in_folder(&folder))),
            Some(folder) => Err(Error::BadRequest(format!(
                "the path {} is not Unicode; choose another folder for the store",
                folder.display()
            ))),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Ok(Self(zeroize::Zeroizing::new(text).parse()?))
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.0.expose().to_owned()
    }
}

/// The store at `location`, with the caller's listener and wrapper.
pub(super) fn reach(
    location: &Location,
    connect: Connect,
    options: &Options,
) -> Result<Arc<dyn Store>, Error> {
    let mut connection = options.connect.clone();
    if let (None, Some(tell)) = (&connection.on_retry, options.on_event.clone()) {
        connection.on_retry = Some(Arc::new(move |cause| tell(Event::Retrying { cause })));
    }
    let store = connect(location, &connection)?;
    Ok(options.wrap_store.as_ref().map_or(store.clone(), |wrap| wrap(store)))
}
