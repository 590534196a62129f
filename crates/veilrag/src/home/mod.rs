//! A vault's folder on the user's own device: its secret, its anchor and where its store is.

mod files;
mod place;
mod snapshot;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use files::{beside, persist};
use files::{lock, sync_folder_of};
pub use files::{read_json, write_json};
use place::{Address, Move};
use serde::{Deserialize, Serialize};
use veilrag_crypto::{Credentials, Entropy, FORMAT_VERSION, KeyWrap, Secret, SystemEntropy};
use veilrag_store::{Location, Store};
use veilrag_vault::{
    Anchor, AnchorError, AnchorState, Environment, FileAnchor, Snapshot, SystemClock,
};

use crate::{Endpoint, Error, Model, Options, Vault};

const PROFILE: &str = "vault.json";
/// Where the profile lies until the vault is whole, so that a crash leaves no half of one.
const UNFINISHED_PROFILE: &str = "vault.json.unfinished";
const SECRET: &str = "secret";
const ANCHOR: &str = "anchor";
const LOCK: &str = "lock";
const STORE: &str = "store";
const REBUILD_BYTES: usize = 64 << 20;

pub(crate) struct Home {
    directory: PathBuf,
    profile: Profile,
    /// More than one only while keys are being rotated.
    credentials: Vec<Credentials>,
    /// A snapshot needs none.
    _lock: Option<File>,
}

/// What must be known before the vault is open. It holds no key, but a URL may have a password.
#[derive(Serialize, Deserialize)]
struct Profile {
    format: u32,
    /// By default it is the folder `store` beside this file.
    store: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moving: Option<Move>,
    /// Stores that a move may have left ciphertext in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    leftovers: Vec<String>,
    /// By default it is MiniLM, downloaded once.
    model: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    endpoint: Option<Endpoint>,
    /// If it is a snapshot, what the names of its areas start with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    snapshot: Option<String>,
    tenant: String,
    passphrase: bool,
    wraps: Vec<KeyWrap>,
}

impl Home {
    /// Lays out a new folder, and has `start` write the vault itself.
    pub(crate) fn create(
        directory: &Path,
        store: Option<&str>,
        options: Options,
        start: impl FnOnce(Environment, Secret, Options) -> Result<Vault, Error>,
    ) -> Result<Vault, Error> {
        let own = options.clone();
        let start =
            |home: &Self, store, root| start(home.environment(store, &options), root, options);
        let (home, mut vault) = Self::lay_out(directory, store, false, &own, start)?;
        vault.home = Some(home);
        Ok(vault)
    }

    fn lay_out<T>(
        directory: &Path,
        store: Option<&str>,
        is_snapshot: bool,
        options: &Options,
        fill: impl FnOnce(&Self, Arc<dyn Store>, Secret) -> Result<T, Error>,
    ) -> Result<(Self, T), Error> {
        let root = SystemEntropy.secret();
        let profile = Profile {
            snapshot: is_snapshot.then(|| Snapshot::prefix(&root)),
            format: FORMAT_VERSION,
            store: store.map(str::parse).transpose()?,
            moving: None,
            leftovers: Vec::new(),
            model: model_folder(&options.model)?,
            endpoint: endpoint_of(&options.model),
            tenant: hex::encode(&SystemEntropy.secret().expose()[..16]),
            passphrase: options.passphrase.is_some(),
            wraps: Vec::new(),
        };
        fs::create_dir_all(directory).map_err(Error::file(directory))?;
        sync_folder_of(directory)?;
        profile.store.iter().try_for_each(|store| store.check_apart(directory))?;
        // The vault that is making a snapshot has its own lock, and must not wait for that.
        let lock =
            (!is_taken(directory)).then(|| lock(&directory.join(LOCK), options)).transpose()?;
        if lock.is_none() || is_taken(directory) {
            return Err(Error::VaultExists(directory.to_owned()));
        }
        let [finished, unfinished, secret, anchor] =
            [PROFILE, UNFINISHED_PROFILE, SECRET, ANCHOR].map(|name| directory.join(name));
        if anchor.exists() {
            fs::remove_file(&anchor).map_err(Error::file(&anchor))?;
        }

        let mut home = Self {
            directory: directory.to_owned(),
            profile,
            credentials: vec![Credentials::generate(&mut SystemEntropy)],
            _lock: lock,
        };
        home.profile.wraps = vec![home.wrap(&root, options)];
        let write = || {
            write_json(&unfinished, &home.profile)?;
            write_json(&secret, &home.credentials)?;
            let store = place::reach(&home.location(), Location::create, options)?;
            fill(&home, store, root)
        };
        let filled = write().inspect_err(|_| {
            // The lock stays, since another process may be waiting on it.
            for file in [&anchor, &secret, &unfinished] {
                let _ = fs::remove_file(file);
            }
            let _ = fs::remove_dir(directory.join(STORE));
        })?;
        sync_folder_of(&anchor)?;
        fs::rename(&unfinished, &finished).map_err(Error::file(&finished))?;
        sync_folder_of(&finished)?;
        Ok((home, filled))
    }

    /// Unlocks a folder, and has `start` open the vault itself, in the store `moved` if given.
    pub(crate) fn open(
        directory: &Path,
        moved: Option<&str>,
        mut options: Options,
        start: impl FnOnce(Environment, Secret, Options) -> Result<Vault, Error>,
    ) -> Result<Vault, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
            snapshot: Option<serde::de::IgnoredAny>,
        }
        let path = directory.join(PROFILE);
        if !is_taken(directory) {
            return Err(Error::NoVault(directory.to_owned()));
        }
        let Version { format, snapshot } = read_json(&path)?;
        let lock = snapshot.is_none().then(|| lock(&directory.join(LOCK), &options)).transpose()?;
        match format {
            FORMAT_VERSION => {}
            0 => return Err(Error::damaged(&path)("there is no format 0")),
            found => return Err(Error::NewerFormat { path, found }),
        }
        let (profile, credentials) = (read_json(&path)?, read_json(&directory.join(SECRET))?);
        let mut home = Self { directory: directory.to_owned(), profile, credentials, _lock: lock };
        match (home.profile.passphrase, &options.passphrase) {
            (true, None) => return Err(Error::PassphraseNeeded),
            (false, _) => options.passphrase = None,
            (true, Some(_)) => {}
        }
        if let (Model::Remembered, Some(folder)) = (&options.model, &home.profile.model) {
            options.model = Model::Folder(folder.clone());
        }
        if let (Model::Remembered, Some(endpoint)) = (&options.model, &home.profile.endpoint) {
            options.model = Model::Remote(endpoint.clone());
        }
        let root = home.root(&options)?;
        home.end_move(false)?;
        if let Some(moved) = moved {
            home.profile.store = home.address(moved)?;
        }
        let location = home.location();
        if let Some(folder) = location.folder().filter(|it| matches!(it.try_exists(), Ok(false))) {
            return Err(Error::NoStore(folder.to_owned()));
        }
        let store = place::reach(&location, Location::open, &options)?;
        let environment = home.environment(store.clone(), &options);
        let (prefix, opened) = match home.profile.snapshot.clone() {
            Some(prefix) => {
                let verified = |mut it: Vault| moved.map(|_| it.verify()).transpose().map(|_| it);
                (prefix, Vault::open_snapshot(environment, root, options).and_then(verified))
            }
            None => (home.anchor_state()?.area_prefix(), start(environment, root, options)),
        };
        let mut vault = opened.map_err(|error| match error {
            Error::Vault(veilrag_vault::Error::Tampered(_))
                if store.list(&prefix).is_ok_and(|names| names.is_empty()) =>
            {
                Error::NotInStore(location.to_string())
            }
            other => other,
        })?;
        if moved.is_some() {
            home.save()?;
        }
        vault.home = Some(home);
        Ok(vault)
    }

    /// Stores a new secret and a wrap of `root` beside the present ones, so that a crash finds a
    /// key for whichever root the anchor names.
    pub(crate) fn add_keys(&mut self, root: &Secret, options: &Options) -> Result<(), Error> {
        self.credentials.insert(0, Credentials::generate(&mut SystemEntropy));
        self.profile.wraps.insert(0, self.wrap(root, options));
        write_json(&self.directory.join(SECRET), &self.credentials)?;
        self.save()
    }

    /// Keeps only the newest secret, and one wrap of `root` under the passphrase of `options`.
    pub(crate) fn keep_only(&mut self, root: &Secret, options: &Options) -> Result<(), Error> {
        self.profile.passphrase = options.passphrase.is_some();
        self.profile.wraps = vec![self.wrap(root, options)];
        self.save()?;
        self.credentials.truncate(1);
        write_json(&self.directory.join(SECRET), &self.credentials)
    }

    pub(crate) fn remember(&mut self, model: &Model) -> Result<(), Error> {
        (self.profile.model, self.profile.endpoint) = (model_folder(model)?, endpoint_of(model));
        self.save()
    }

    fn save(&self) -> Result<(), Error> {
        write_json(&self.directory.join(PROFILE), &self.profile)
    }

    fn hardened(&self, credentials: &Credentials, options: &Options) -> Credentials {
        match &options.passphrase {
            Some(passphrase) => credentials.with_passphrase(passphrase, &self.profile.tenant),
            None => credentials.clone(),
        }
    }

    fn wrap(&self, root: &Secret, options: &Options) -> KeyWrap {
        self.hardened(&self.credentials[0], options).wrap(
            &self.profile.tenant,
            root,
            &mut SystemEntropy,
        )
    }

    /// The root key that the anchor answers to.
    fn root(&self, options: &Options) -> Result<Secret, Error> {
        let Profile { tenant, wraps, .. } = &self.profile;
        let unwrap = |credentials| self.hardened(credentials, options).unwrap(tenant, wraps);
        let mut roots: Vec<_> = self.credentials.iter().flat_map(unwrap).collect();
        if self.profile.snapshot.is_none() {
            let anchor = self.anchor_state()?;
            roots.sort_by_key(|root| anchor.answers_to(root));
        }
        roots.pop().ok_or(Error::WrongKey)
    }

    fn anchor(&self) -> FileAnchor {
        FileAnchor::new(&self.directory.join(ANCHOR))
    }

    fn anchor_state(&self) -> Result<AnchorState, veilrag_vault::Error> {
        Ok(self.anchor().load()?.ok_or(AnchorError::Lost)?)
    }

    fn environment(&self, store: Arc<dyn Store>, options: &Options) -> Environment {
        Environment {
            store,
            anchor: Arc::new(self.anchor()),
            clock: Arc::new(SystemClock::default()),
            entropy: Box::new(SystemEntropy),
            rebuild_bytes: REBUILD_BYTES,
            interrupt: options.interrupt.clone(),
        }
    }
}

/// Whether the folder has a vault, or what is left of one that was once whole.
fn is_taken(directory: &Path) -> bool {
    let has = |name| directory.join(name).exists();
    (has(SECRET) || has(ANCHOR)) && !has(UNFINISHED_PROFILE) || has(PROFILE)
}

fn model_folder(model: &Model) -> Result<Option<PathBuf>, Error> {
    if let Model::Folder(folder) = model { absolute(folder).map(Some) } else { Ok(None) }
}

fn endpoint_of(model: &Model) -> Option<Endpoint> {
    if let Model::Remote(endpoint) = model { Some(endpoint.clone()) } else { None }
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(Error::file(path))
}
