//! Making, opening and closing a vault.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};
use std::time::Duration;

use rustc_hash::FxHashMap;
use veilrag_crypto::Label;
use veilrag_crypto::{Entropy, Secret, Stream};
use veilrag_vault::{Blueprint, Clock, Environment, Feed, Resident, Shape, Statistics};

use crate::backing::Backing;
use crate::blocks::encode;
use crate::catalog::{Catalog, Digest};
use crate::embedder::LazyEmbedder;
use crate::home::Home;
use crate::paced::Paced;
use crate::search::Foreseen;
use crate::snapshot::Reader;
use crate::tagger::LazyTagger;
use crate::{Embedding, Error, Event, Filter, Options, Settings};

/// The store can time work on questions that is done after the vault opens, so that work is made
/// to last a multiple of this, and a little more for each question.
const WORDING_TIME: Duration = Duration::from_millis(400);

/// An open vault: one corpus, whose store can neither read it nor see what is asked of it.
///
/// One process has a vault open at a time. Dropping it closes it, but only [`Vault::close`]
/// reports how that went. An update that fails is kept whole or not at all, and if it failed while
/// writing, the vault must be opened again.
pub struct Vault {
    pub(crate) blocks: Backing,
    pub(crate) catalog: Catalog,
    pub(crate) root: Secret,
    pub(crate) embedder: LazyEmbedder,
    pub(crate) tagger: LazyTagger,
    pub(crate) foreseen: Foreseen,
    /// The entities' names that browsing has fetched since the last removal.
    pub(crate) known_names: FxHashMap<Digest, String>,
    pub(crate) options: Options,
    pub(crate) entropy: Stream,
    /// Keys this session's nudges of query vectors.
    pub(crate) session_key: Secret,
    pub(crate) spent: bool,
    /// It holds the lock, so it comes last and is dropped after the vault has closed.
    pub(crate) home: Option<Home>,
}

impl Vault {
    /// Makes a vault in the folder `directory`, which will hold its secret, anchor and settings.
    /// Its ciphertext goes to `store`, a folder or a URL, or by default to `directory/store`.
    pub fn create(
        directory: &Path,
        store: Option<&str>,
        settings: Settings,
        options: Options,
    ) -> Result<Self, Error> {
        settings.check()?;
        Home::create(directory, store, options, |environment, root, options| {
            Self::create_in(environment, root, settings, options)
        })
    }

    /// Opens the vault in `directory`, waiting for any process that has it, and recovering it if
    /// it was not closed. It also opens a [snapshot](Vault::snapshot), which waits for nobody.
    pub fn open(directory: &Path, options: Options) -> Result<Self, Error> {
        Home::open(directory, None, options, Self::open_in)
    }

    /// Opens the vault in `directory`, or makes one there with the default settings.
    pub fn open_or_create(directory: &Path, options: Options) -> Result<Self, Error> {
        match Self::open(directory, options.clone()) {
            Err(Error::NoVault(_)) => {}
            opened => return opened,
        }
        match Self::create(directory, None, Settings::default(), options.clone()) {
            // Another process made it meanwhile.
            Err(Error::VaultExists(_)) => Self::open(directory, options),
            created => created,
        }
    }

    /// Makes a vault with no folder, from a store, an anchor and a root key of the caller's.
    pub fn create_in(
        mut environment: Environment,
        root: Secret,
        settings: Settings,
        options: Options,
    ) -> Result<Self, Error> {
        settings.check()?;
        let embedder = LazyEmbedder::new(&options);
        let embedding = Embedding::Model(embedder.id()?);
        let index = settings.index_for(0, embedding.dimension(), &*environment.store);
        let catalog = Catalog::new(settings, embedding, index, environment.entropy.secret());
        let resident = Resident { base: encode(&catalog), changes: Vec::new() };
        let shape = catalog.shape(resident.base.len(), None, &*environment.store);
        Self::write_first(environment, root, (&shape, &resident, None), embedder, options)
    }

    /// Opens a vault that [`Vault::create_in`] made.
    pub fn open_in(
        mut environment: Environment,
        root: Secret,
        options: Options,
    ) -> Result<Self, Error> {
        let (seed, clock) = (environment.entropy.secret(), environment.clock.clone());
        Self::open_by(root, (&seed, &*clock), options, |root, options| {
            let told = Once::new();
            let recovering = |done, total| {
                told.call_once(|| options.tell(Event::Recovering));
                options.progress("recovering")(done, total);
            };
            let opened = veilrag_vault::Vault::open(environment, root, &recovering);
            let (blocks, resident) = opened.map_err(|error| match error {
                veilrag_vault::Error::Store(cause) if told.is_completed() => {
                    Error::CannotRecover(cause)
                }
                other => other.into(),
            })?;
            in_orams(blocks, &resident, options)
        })
    }

    pub(crate) fn open_snapshot(
        Environment { store, clock, mut entropy, .. }: Environment,
        root: Secret,
        options: Options,
    ) -> Result<Self, Error> {
        if options.pace.is_some_and(|period| !period.is_zero()) {
            let fault = "a snapshot cannot be paced, since its store could tell dummy queries from \
                         real ones; use the vault that it was made from";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        Self::open_by(root, (&entropy.secret(), &*clock.clone()), options, |root, _| {
            let (reader, catalog) = Reader::open(store, clock, root)?;
            Ok((Backing::Snapshot(Box::new(reader)), catalog))
        })
    }

    /// Does the work on upcoming questions where the store cannot time it.
    fn open_by(
        root: Secret,
        (seed, clock): (&Secret, &dyn Clock),
        options: Options,
        load: impl FnOnce(&Secret, &Options) -> Result<(Backing, Catalog), Error>,
    ) -> Result<Self, Error> {
        let embedder = LazyEmbedder::new(&options);
        // Only the open vault can say whether a question must be anonymised before it is sent.
        let is_local = !options.uses_server();
        let early = if is_local { &options.upcoming[..] } else { &[] };
        let foreseen = Foreseen::new(early, &embedder, &options)?;
        let loaded = load(&root, &options)?;
        let mut vault = Self { foreseen, ..Self::assemble(loaded, root, seed, embedder, options) };
        let upcoming = &vault.options.upcoming;
        if upcoming.is_empty() {
            return Ok(vault);
        }
        // A filter is resolved from the whole, and sooner than that was, however busy the machine is.
        let started = clock.now();
        vault.catalog.scope(&Filter::default());
        let opened_at = clock.now();
        let mut step = opened_at.saturating_sub(started) + Duration::from_millis(5);
        upcoming.iter().for_each(|query| drop(vault.catalog.scope(&query.filter)));
        if !is_local || vault.catalog.anonymity.is_some() {
            let mapped = upcoming.iter().map(|it| Ok(vault.pseudonymized(it)?.into_owned()));
            let mapped: Vec<_> = mapped.collect::<Result<_, Error>>()?;
            vault.foreseen = Foreseen::new(&mapped, &vault.embedder, &vault.options)?;
            step += WORDING_TIME + WORDING_TIME / 32 * mapped.len() as u32;
        }
        let steps = clock.now().saturating_sub(opened_at).div_duration_f64(step).ceil();
        clock.wait_until(opened_at + step.mul_f64(steps.max(1.0)));
        Ok(vault)
    }

    /// Whether a failure has left this handle unable to do more, so that the vault must be opened
    /// again.
    pub fn is_spent(&self) -> bool {
        self.spent || self.blocks.await_turn().is_err()
    }

    /// Waits for the last query's eviction and commit, and reports any failure of them.
    pub fn settle(&mut self) -> Result<Statistics, Error> {
        Ok(self.blocks.settle()?)
    }

    /// Waits for the last commit, and marks the vault as cleanly closed.
    pub fn close(self) -> Result<(), Error> {
        Ok(self.blocks.close()?)
    }

    /// As [`Vault::open_in`], but leaves any recovery to the rebuild that is to follow.
    pub(crate) fn open_to_rebuild(
        mut environment: Environment,
        root: Secret,
        options: Options,
    ) -> Result<Self, Error> {
        let (seed, embedder) = (environment.entropy.secret(), LazyEmbedder::new(&options));
        let (blocks, resident) = veilrag_vault::Vault::open_to_rebuild(environment, &root)?;
        Ok(Self::assemble(in_orams(blocks, &resident, &options)?, root, &seed, embedder, options))
    }

    pub(crate) fn write_first(
        mut environment: Environment,
        root: Secret,
        (shape, resident, feed): (&Shape, &Resident, Option<&dyn Feed>),
        embedder: LazyEmbedder,
        options: Options,
    ) -> Result<Self, Error> {
        let seed = environment.entropy.secret();
        let blueprint = Blueprint { shape, resident, edit: &|_, _, _| () };
        let blocks = veilrag_vault::Vault::create(
            environment,
            &root,
            &blueprint,
            feed,
            &options.progress("writing"),
        )?;
        Ok(Self::assemble(in_orams(blocks, resident, &options)?, root, &seed, embedder, options))
    }

    /// Has all work on the vault stop for `interrupt`, and for no other.
    pub(crate) fn heed(&mut self, interrupt: Arc<AtomicBool>) -> Result<(), Error> {
        self.options.interrupt = interrupt.clone();
        Ok(self.blocks.lock()?.heed(interrupt)?)
    }

    pub(crate) fn check_usable(&self) -> Result<(), Error> {
        if self.spent { Err(veilrag_vault::Error::Spent.into()) } else { Ok(()) }
    }

    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        if self.is_snapshot() { Err(Error::Snapshot) } else { self.check_usable() }
    }

    fn assemble(
        (blocks, catalog): (Backing, Catalog),
        root: Secret,
        seed: &Secret,
        embedder: LazyEmbedder,
        options: Options,
    ) -> Self {
        let mut entropy = Stream::new(seed);
        let session_key =
            root.derive(Label::Perturbation, &[]).authenticate(entropy.secret().expose());
        Self {
            blocks,
            known_names: FxHashMap::default(),
            catalog,
            root,
            embedder,
            tagger: LazyTagger::new(&options),
            options,
            entropy,
            session_key,
            foreseen: Foreseen::default(),
            spent: false,
            home: None,
        }
    }
}

fn in_orams(
    blocks: veilrag_vault::Vault,
    resident: &Resident,
    options: &Options,
) -> Result<(Backing, Catalog), Error> {
    let catalog = Catalog::decode(resident);
    let paced = Paced::new(blocks, options.pace.filter(|period| !period.is_zero()))?;
    Ok((Backing::Orams(paced), catalog))
}
