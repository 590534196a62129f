//! The handle that callers hold.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use veilrag_crypto::Secret;
use veilrag_oblivious::BlockId;
use veilrag_store::Store;

use crate::engine::{Engine, Underway};
use crate::epoch::Epoch;
use crate::journal::{ChangePart, State};
use crate::pace::Cadence;
use crate::shape::CHANGE_BYTES;
use crate::{AnchorError, Blueprint, Environment, Error, Feed, Progress, Resident, Shape, rebuild};

/// An open vault. Dropping it closes it, but only [`Vault::close`] reports how that went.
pub struct Vault {
    phase: Phase,
    shape: Shape,
    store: Arc<dyn Store>,
    cadence: Option<Cadence>,
}

enum Phase {
    /// Its last commit may still be under way.
    Idle(Box<Engine>),
    /// Another thread is evicting, so that neither the caller's answer nor the eviction's
    /// timing waits on the other.
    Settling(JoinHandle<Result<Box<Engine>, Error>>),
    Spent,
}

/// The rounds of one transaction. Dropping it makes any rounds that are left, with nothing
/// wanted, and starts the eviction and the commit.
pub struct Transaction<'a> {
    vault: &'a mut Vault,
    running: Option<(Box<Engine>, Underway)>,
}

/// A block and its new contents, which are padded with zeros.
pub type BlockWrite<'a> = (BlockId, &'a [u8]);

/// Counts that say nothing of what was asked, except for `overruns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// Journal entries and checkpoints since the last rebuild: about one for each transaction.
    pub generation: u64,
    /// Paced gaps between requests, since the vault was opened.
    pub gaps: u64,
    /// Those in which the work outlasted its allowance.
    pub overruns: u64,
    /// Blocks in the stashes.
    pub stash_blocks: usize,
}

impl Vault {
    /// Makes a vault whose anchor is still empty, from the blocks of `feed` if there is one.
    pub fn create(
        environment: Environment,
        root: &Secret,
        blueprint: &Blueprint<'_>,
        feed: Option<&dyn Feed>,
        progress: Progress<'_>,
    ) -> Result<Self, Error> {
        rebuild::create(environment, root, blueprint, feed, progress).map(Self::around)
    }

    /// Opens a vault. If it was not closed, this rebuilds it first and calls `recovering`.
    pub fn open(
        environment: Environment,
        root: &Secret,
        recovering: Progress<'_>,
    ) -> Result<(Self, Resident), Error> {
        let (mut vault, resident) = Self::open_to_rebuild(environment, root)?;
        if vault.idle_engine()?.is_exposed {
            let shape = &vault.shape.clone();
            recovering(0, shape.bytes());
            let unchanged = Blueprint { shape, resident: &resident, edit: &|_, _, _| () };
            vault.rebuild(None, root, &unchanged, recovering)?;
        }
        Ok((vault, resident))
    }

    /// Opens a vault and writes nothing. If it was not closed, it makes no transaction until the
    /// caller has rebuilt it, which can be in another store.
    pub fn open_to_rebuild(
        environment: Environment,
        root: &Secret,
    ) -> Result<(Self, Resident), Error> {
        let anchor = environment.anchor.load()?.ok_or(AnchorError::Lost)?;
        if !anchor.answers_to(root) {
            return Err(Error::ForeignAnchor);
        }
        let store = &*environment.store;
        let blame = |error| environment.blame(|present| *present == anchor, error);
        let epoch = Epoch::load(store, root, &anchor).map_err(blame)?;
        let base = epoch.load_resident(store).map_err(blame)?;
        let state = State::load(store, &epoch, &anchor).map_err(blame)?;
        let resident = Resident { base, changes: state.changes[..state.complete].to_vec() };
        Ok((Self::around(Engine::new(environment, anchor, epoch, state)), resident))
    }

    /// The public numbers.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Where the ciphertext lies.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// From now on transactions begin only at multiples of `period`, one at each, and never
    /// before the last has committed. The caller fills the beats that it has no work for.
    pub fn keep_cadence(&mut self, period: Duration) -> Result<(), Error> {
        self.cadence = Some(Cadence::new(self.idle_engine()?.environment.clock.clone(), period));
        Ok(())
    }

    /// How long it is until the cadence next lets a transaction begin.
    pub fn time_to_beat(&self) -> Duration {
        self.cadence.as_ref().map_or(Duration::ZERO, Cadence::time_to_beat)
    }

    /// The most transactions that can be made as one. A cadence would show their count.
    pub fn widest(&self) -> u32 {
        if self.cadence.is_some() { 1 } else { self.shape.widest() }
    }

    /// Starts a transaction, once the last one has evicted.
    pub fn begin(&mut self) -> Result<Transaction<'_>, Error> {
        self.begin_shared(1)
    }

    /// Starts up to [`Vault::widest`] transactions as one. Each round reads `width` times as many
    /// blocks, so the store learns the width, as it would have learnt their count.
    pub fn begin_shared(&mut self, width: u32) -> Result<Transaction<'_>, Error> {
        if !(1..=self.widest()).contains(&width) {
            return Err(Error::PastShape);
        }
        self.await_turn()?;
        if self.cadence.is_some() {
            self.committed_engine()?;
        }
        self.cadence.iter_mut().for_each(Cadence::take_beat);
        let mut engine = self.take_engine()?;
        let work = engine.begin(width)?;
        Ok(Transaction { vault: self, running: Some((engine, work)) })
    }

    /// Whether the last transaction has evicted.
    pub fn is_idle(&self) -> bool {
        !matches!(&self.phase, Phase::Settling(thread) if !thread.is_finished())
    }

    /// Waits until a transaction could begin at once.
    pub fn await_turn(&mut self) -> Result<(), Error> {
        self.idle_engine()?.environment.carry_on()
    }

    /// Replaces the [interrupt](Environment::interrupt).
    pub fn heed(&mut self, interrupt: Arc<AtomicBool>) -> Result<(), Error> {
        let mut engine = self.take_engine()?;
        engine.environment.interrupt = interrupt;
        self.phase = Phase::Idle(engine);
        Ok(())
    }

    /// Fails if another engine has taken the vault over. The store sees nothing of this.
    pub fn check_current(&mut self) -> Result<(), Error> {
        // With a cadence the last beat has checked, and a wait here could hold up the next.
        if self.cadence.is_some() { Ok(()) } else { self.committed_engine()?.check_anchor() }
    }

    /// Waits for the last transaction to commit, and reports any failure of it.
    pub fn settle(&mut self) -> Result<Statistics, Error> {
        let Engine { anchor, pacer, state, .. } = self.committed_engine()?;
        Ok(Statistics {
            generation: anchor.generation,
            gaps: pacer.gaps,
            overruns: pacer.overruns,
            stash_blocks: state.orams.iter().map(veilrag_oblivious::Oram::stash_blocks).sum(),
        })
    }

    /// For each tree, the contents of any number of its blocks, end to end, by a run of
    /// transactions.
    pub fn read(
        &mut self,
        wanted: &[Vec<BlockId>],
        progress: Progress<'_>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let count = self.transactions_for(wanted.iter().map(Vec::len), 0);
        let mut wanted: Vec<_> = wanted.iter().map(Vec::as_slice).collect();
        let mut contents = vec![Vec::new(); wanted.len()];
        for done in 1..=count {
            let rounds = self.shape.rounds.clone();
            let mut transaction = self.begin()?;
            for round in rounds {
                let blocks = take_up_to(&mut wanted[round.tree], round.blocks as usize);
                contents[round.tree].extend(transaction.read(blocks)?);
            }
            progress(done as u64, count as u64);
        }
        Ok(contents)
    }

    /// Whether an update has room for a change of this size. If not, rebuild.
    pub fn has_room_for(&mut self, change_bytes: usize) -> Result<bool, Error> {
        Ok(self.idle_engine()?.state.complete + change_bytes <= self.shape.changes_bytes())
    }

    /// How many transactions it takes to touch so many blocks of each tree, and to carry a change.
    fn transactions_for(&self, blocks: impl Iterator<Item = usize>, change: usize) -> usize {
        let each = blocks.enumerate().map(|(tree, n)| n.div_ceil(self.shape.reads(tree) as usize));
        each.fold(change.div_ceil(CHANGE_BYTES), usize::max)
    }

    /// Writes blocks of each tree and adds `change` to the resident state, by a run of
    /// transactions. It is durable on return.
    ///
    /// A crash keeps all of the change or none, but may keep some of the writes without it. So
    /// write only to blocks that nothing uses until the change says so.
    pub fn update(
        &mut self,
        writes: &[Vec<BlockWrite<'_>>],
        mut change: &[u8],
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        if !self.has_room_for(change.len())? {
            return Err(Error::PastShape);
        }
        let count = self.transactions_for(writes.iter().map(Vec::len), change.len());
        let mut writes: Vec<_> = writes.iter().map(Vec::as_slice).collect();
        for done in 1..=count {
            let bytes = take_up_to(&mut change, CHANGE_BYTES).to_vec();
            let part = ChangePart { bytes, first: done == 1, last: done == count };
            let rounds = self.shape.rounds.clone();
            let mut transaction = self.begin()?;
            transaction.running()?.1.entry.change = part;
            for round in rounds {
                transaction.write(take_up_to(&mut writes[round.tree], round.blocks as usize))?;
            }
            progress(done as u64, count as u64);
        }
        self.settle().map(drop)
    }

    /// Reads and verifies every slot of `tree`, and gives each block to `sink` in an order that
    /// is as secret as the leaves. The store sees that it was swept, and nothing else.
    pub fn sweep(
        &mut self,
        tree: usize,
        sink: crate::BlockSink<'_>,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        let engine = self.committed_engine()?;
        engine.check_anchor()?;
        let (mut done, total) = (0, engine.state.orams[tree].geometry().blocks());
        let mut advanced = |blocks| {
            done += blocks;
            progress(done.into(), total.into());
            Ok(())
        };
        engine.pour(tree, sink, &mut advanced).map_err(|error| engine.blame(error))
    }

    /// Writes the vault afresh under `root` and a new state key, and with `destination` moves it
    /// there. What the store held before can then no longer be opened. Says whether all of that
    /// could also be removed.
    pub fn rebuild(
        &mut self,
        destination: Option<Arc<dyn Store>>,
        root: &Secret,
        blueprint: &Blueprint<'_>,
        progress: Progress<'_>,
    ) -> Result<bool, Error> {
        self.committed_engine()?;
        let mut engine = self.take_engine()?;
        let outcome = rebuild::rebuild(&mut engine, destination, root, blueprint, progress);
        // After a failure the last commit still stands, unless the anchor's state is in doubt.
        if !matches!(outcome, Err(Error::Anchor(_))) {
            let cadence = self.cadence.take();
            *self = Self::around(*engine);
            self.cadence = cadence;
        }
        outcome
    }

    /// Deletes what `store` has of this vault's other epochs, as after a move that was cut short.
    pub fn clear_from(&mut self, store: &dyn Store) -> Result<(), Error> {
        let engine = self.committed_engine()?;
        let listed = store.list(&engine.anchor.area_prefix())?;
        // As in a rebuild, this stops any other engine whose areas were listed.
        let mut engine = self.take_engine()?;
        engine.move_anchor(|_| ())?;
        let mut abandoned = listed.iter().filter(|name| !name.starts_with(&engine.epoch.prefix));
        let removed = abandoned.try_for_each(|name| store.remove(name));
        self.phase = Phase::Idle(engine);
        Ok(removed?)
    }

    /// Waits for the last commit and marks the anchor clean.
    pub fn close(mut self) -> Result<(), Error> {
        self.mark_clean()
    }

    fn around(engine: Engine) -> Self {
        let (shape, store) = (engine.epoch.shape.clone(), engine.environment.store.clone());
        Self { shape, store, phase: Phase::Idle(Box::new(engine)), cadence: None }
    }

    fn mark_clean(&mut self) -> Result<(), Error> {
        let mut engine = self.take_engine()?;
        engine.await_commit()?;
        if engine.anchor.open && !engine.is_exposed {
            engine.move_anchor(|anchor| anchor.open = false)
        } else {
            Ok(())
        }
    }

    /// The vault is spent until the engine is put back, so no error path can forget to spend it.
    fn take_engine(&mut self) -> Result<Box<Engine>, Error> {
        match mem::replace(&mut self.phase, Phase::Spent) {
            Phase::Idle(engine) => Ok(engine),
            Phase::Settling(thread) => thread.join().unwrap_or(Err(Error::Spent)),
            Phase::Spent => Err(Error::Spent),
        }
    }

    fn committed_engine(&mut self) -> Result<&Engine, Error> {
        let mut engine = self.take_engine()?;
        engine.await_commit()?;
        self.phase = Phase::Idle(engine);
        self.idle_engine()
    }

    fn idle_engine(&mut self) -> Result<&Engine, Error> {
        self.phase = Phase::Idle(self.take_engine()?);
        let Phase::Idle(engine) = &self.phase else { unreachable!("it was just made idle") };
        Ok(engine)
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        // A failure leaves the anchor open, and the next open recovers. So does a panic, which
        // may have cut an update short.
        let _ = if thread::panicking() { self.take_engine().map(drop) } else { self.mark_clean() };
    }
}

impl Transaction<'_> {
    /// Makes the shape's next round, and returns the contents of `wanted`, end to end.
    pub fn read(&mut self, wanted: &[BlockId]) -> Result<Vec<u8>, Error> {
        let oram = self.round(wanted)?;
        let mut contents = Vec::with_capacity(wanted.len() * oram.geometry().block_bytes());
        wanted.iter().for_each(|&block| contents.extend(oram.block(block)));
        Ok(contents)
    }

    fn write(&mut self, writes: &[BlockWrite<'_>]) -> Result<(), Error> {
        let oram = self.round(&writes.iter().map(|&(block, _)| block).collect::<Vec<_>>())?;
        writes.iter().for_each(|&(block, contents)| oram.replace(block, contents));
        Ok(())
    }

    fn round(&mut self, wanted: &[BlockId]) -> Result<&mut veilrag_oblivious::Oram, Error> {
        let (engine, work) = self.running()?;
        match engine.round(work, wanted) {
            Ok(tree) => Ok(&mut self.running()?.0.state.orams[tree]),
            // Nothing was sent or moved, so the transaction can still keep its shape.
            Err(Error::PastShape) => Err(Error::PastShape),
            Err(error) => {
                self.running = None;
                Err(error)
            }
        }
    }

    fn running(&mut self) -> Result<&mut (Box<Engine>, Underway), Error> {
        self.running.as_mut().ok_or(Error::Spent)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let running = self.running.take().filter(|_| !thread::panicking());
        let Some((mut engine, mut work)) = running else { return };
        self.vault.phase = Phase::Settling(thread::spawn(move || {
            while work.entry.batches.len() < engine.epoch.shape.rounds.len() {
                engine.round(&mut work, &[])?;
            }
            engine.settle(work)?;
            Ok(engine)
        }));
    }
}

fn take_up_to<'a, T>(items: &mut &'a [T], count: usize) -> &'a [T] {
    let (taken, rest) = items.split_at(count.min(items.len()));
    *items = rest;
    taken
}
