//! Drives the ORAMs against the store: the rounds, the eviction and the commit.

use std::ops::Range;
use std::sync::Arc;

use veilrag_crypto::{Label, Secret, Stream, WriteId};
use veilrag_oblivious::{BlockId, Fetch, Geometry};
use veilrag_store::{Gather, Store};

use crate::commit::Commit;
use crate::epoch::Epoch;
use crate::journal::{ChangePart, Entry, State};
use crate::pace::Pacer;
use crate::rewritten::{Divided, Rewritten};
use crate::sealed::{put, read_cells};
use crate::{AnchorError, AnchorState, BlockSink, Environment, Error, Feed, Shape};

/// How much of the store one request of a sweep or a rebuild moves.
const WINDOW_BYTES: usize = 16 << 20;

pub(crate) struct Engine {
    pub(crate) environment: Environment,
    /// As it will be once `commit` is done.
    pub(crate) anchor: AnchorState,
    pub(crate) epoch: Epoch,
    pub(crate) state: State,
    pub(crate) pacer: Pacer,
    /// An earlier engine may have shown leaves that are still in use, so only a rebuild may follow.
    pub(crate) is_exposed: bool,
    /// For each tree, shared with `commit` until that is done.
    rewritten: Arc<Vec<Rewritten>>,
    commit: Option<Commit>,
}

/// A transaction under way.
pub(crate) struct Underway {
    pub(crate) entry: Entry,
    /// Moves the ORAMs, and is replayed from the entry's seed.
    stream: Stream,
    /// Draws what the entry records outright.
    side_stream: Stream,
}

impl Engine {
    pub(crate) fn new(
        environment: Environment,
        anchor: AnchorState,
        epoch: Epoch,
        state: State,
    ) -> Self {
        let pacer = Pacer::new(environment.clock.clone());
        let rewritten = Rewritten::none(&epoch);
        let is_exposed = anchor.open;
        Self { environment, anchor, epoch, state, pacer, is_exposed, rewritten, commit: None }
    }

    /// Leaves the present epoch for one that a rebuild wrote.
    pub(crate) fn enter(&mut self, store: Arc<dyn Store>, epoch: Epoch, state: State) {
        (self.rewritten, self.is_exposed) = (Rewritten::none(&epoch), false);
        (self.environment.store, self.epoch, self.state) = (store, epoch, state);
    }

    /// Waits until the last commit is durable, and the anchor names it.
    pub(crate) fn await_commit(&mut self) -> Result<(), Error> {
        self.commit.take().map_or(Ok(()), Commit::finish)
    }

    /// Stores the anchor again as `change` leaves it. Success shows that no other engine has
    /// moved it, and stops any that tries later.
    pub(crate) fn move_anchor(
        &mut self,
        change: impl FnOnce(&mut AnchorState),
    ) -> Result<(), Error> {
        let mut next = self.anchor.clone();
        change(&mut next);
        next.sequence = self.anchor.sequence + 1;
        self.environment.anchor.swap(&next)?;
        self.anchor = next;
        Ok(())
    }

    /// Fails if another engine has moved the anchor. A commit would find that out too, but only
    /// after the answer, which could then hold what the other engine has erased.
    pub(crate) fn check_anchor(&self) -> Result<(), Error> {
        let present = self.environment.anchor.load()?.ok_or(AnchorError::Lost)?;
        if self.is_own(&present) { Ok(()) } else { Err(AnchorError::Moved.into()) }
    }

    /// Tells a takeover from tampering.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.environment.blame(|present| self.is_own(present), error)
    }

    fn is_own(&self, present: &AnchorState) -> bool {
        *present == self.anchor || self.commit.as_ref().is_some_and(|it| it.before == *present)
    }

    /// Starts `width` transactions as one.
    pub(crate) fn begin(&mut self, width: u32) -> Result<Underway, Error> {
        if self.is_exposed {
            return Err(Error::Spent);
        }
        if self.commit.as_ref().is_some_and(Commit::is_done) {
            self.await_commit()?;
        }
        if self.anchor.open {
            self.check_anchor()?;
        } else {
            self.move_anchor(|anchor| anchor.open = true)?;
        }
        let seed = self.environment.entropy.secret();
        Ok(Underway {
            stream: Stream::new(&seed),
            side_stream: Stream::new(&self.environment.entropy.secret()),
            entry: Entry { width, seed, change: ChangePart::default(), batches: Vec::new() },
        })
    }

    /// Makes the next round, and brings `wanted` into the stash. Returns the tree that it read.
    pub(crate) fn round(
        &mut self,
        work: &mut Underway,
        wanted: &[BlockId],
    ) -> Result<usize, Error> {
        let round = self.epoch.shape.rounds.get(work.entry.batches.len());
        let round = *round.ok_or(Error::PastShape)?;
        let (oram, width) = (&mut self.state.orams[round.tree], work.entry.width);
        let batch = oram.pad(wanted, width * round.blocks, &mut work.side_stream);
        let batch = batch.ok_or(Error::PastShape)?;
        let fetches = [(round.tree, oram.read(&batch, &mut work.stream))];
        work.entry.batches.push(batch);
        self.pacer.allow_micros(width * round.think_micros);
        let replies = self.send(&fetches)?;
        self.absorb(&fetches, replies)?;
        Ok(round.tree)
    }

    /// Evicts and starts the commit, once all the rounds are made.
    pub(crate) fn settle(&mut self, work: Underway) -> Result<(), Error> {
        let Underway { entry, mut stream, mut side_stream } = work;
        let messages = self.state.entries(&self.epoch.shape, &self.anchor.head, &entry);
        self.pacer.allow_cipher(0, messages.len());
        // The caller is putting its answers together meanwhile, perhaps on the same core.
        let last_round = self.epoch.shape.rounds.last();
        self.pacer.allow_micros(last_round.map_or(0, |round| entry.width * round.think_micros));
        self.state.note(&entry.change);

        let drains = self.state.orams.iter_mut().map(|oram| oram.drain(&mut stream));
        let drains: Vec<_> = drains.enumerate().collect();
        let replies = self.send(&drains)?;
        // The refill reuses the cells that the last commit vacates, so that must be durable. The
        // wait is the store's own doing, and the next gap counts from its end.
        self.await_commit()?;
        self.pacer.replied();
        self.absorb(&drains, replies)?;
        let rewritten = Arc::get_mut(&mut self.rewritten).expect("no commit is under way");
        for (oram, rewritten) in self.state.orams.iter_mut().zip(rewritten) {
            rewritten.refill(oram, &mut stream);
        }
        self.start_commit(entry.width, &messages, side_stream.write_id())
    }

    fn start_commit(&mut self, width: u32, messages: &[u8], head: WriteId) -> Result<(), Error> {
        let (epoch, period) = (&self.epoch, self.epoch.checkpoint_period);
        let position = self.anchor.generation % period;
        let generation = self.anchor.generation + u64::from(width).min(period - position);
        let sequence = self.anchor.sequence + 1;
        let next = AnchorState { sequence, generation, head, ..self.anchor.clone() };
        let (area, record) = if generation.is_multiple_of(period) {
            // Its large buffers are fresh from the system, which costs more than sealing them.
            self.pacer.allow_cipher(0, 4 * epoch.checkpoints.sealed_bytes());
            (epoch.checkpoints.area.clone(), self.state.checkpoint(epoch, &next)?)
        } else {
            let key = epoch.write_key(Label::Journal, &head);
            (epoch.journal.area.clone(), epoch.journal.seal_each(&key, position as u32, messages))
        };
        for put in self.rewritten.iter().map(Rewritten::put).chain([put(&area, &record)]) {
            self.pacer.allow_cipher(put.cells.len() * put.area.cell_slots, put.bytes.len());
        }

        let Environment { store, anchor, clock, .. } = &self.environment;
        let (store, anchor, rewritten) = (store.clone(), anchor.clone(), self.rewritten.clone());
        let before = std::mem::replace(&mut self.anchor, next.clone());
        self.pacer.release();
        self.commit = Some(Commit::start(&**clock, before, move || {
            let puts = rewritten.iter().map(Rewritten::put).chain([put(&area, &record)]);
            store.write(&puts.collect::<Vec<_>>(), generation)?;
            Ok(anchor.swap(&next)?)
        }));
        Ok(())
    }

    /// One paced round trip.
    fn send(&mut self, fetches: &[(usize, Fetch)]) -> Result<Vec<(Divided, Vec<u8>)>, Error> {
        let divide = |(tree, fetch): &(usize, Fetch)| self.rewritten[*tree].divide(fetch);
        let divided: Vec<_> = fetches.iter().map(divide).collect();
        let gathers = fetches.iter().zip(&divided).map(|((tree, _), divided)| Gather {
            area: &self.epoch.trees[*tree],
            slots: &divided.slots,
            groups: &divided.groups,
        });
        let gathers: Vec<_> = gathers.collect();
        self.pacer.allow_planning(fetches.iter().map(|(_, fetch)| fetch.slots().len()).sum());
        self.pacer.release();
        let replies = self.environment.store.gather(&gathers);
        let mut replies = replies.map_err(|error| self.blame(error.into()))?;
        self.pacer.replied();
        replies.resize(fetches.len(), Vec::new());
        Ok(divided.into_iter().zip(replies).collect())
    }

    /// Verifies the replies whole, and takes in their blocks.
    fn absorb(
        &mut self,
        fetches: &[(usize, Fetch)],
        replies: Vec<(Divided, Vec<u8>)>,
    ) -> Result<(), Error> {
        for ((tree, fetch), (divided, reply)) in fetches.iter().zip(replies) {
            let (area, slots) = (&self.epoch.trees[*tree], fetch.slots().len());
            self.pacer.allow_cipher(slots, slots * area.slot_bytes);
            let reply = self.rewritten[*tree].complete(&divided, reply);
            let verdict =
                reply.and_then(|mut it| self.state.orams[*tree].absorb(fetch, &mut it).ok());
            verdict.ok_or_else(|| self.blame(Error::forged(area)))?;
        }
        Ok(())
    }
}

/// Sweeps the store, verifying every slot. It counts the blocks that subtrees hold on average.
impl Feed for Engine {
    fn shape(&self) -> &Shape {
        &self.epoch.shape
    }

    fn pour(
        &self,
        tree: usize,
        sink: BlockSink<'_>,
        advanced: &mut dyn FnMut(u32) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (oram, area) = (&self.state.orams[tree], &self.epoch.trees[tree]);
        let geometry = oram.geometry();
        for window in windows(geometry, 0..geometry.subtrees()) {
            self.environment.carry_on()?;
            let cells = oram.sweep(window.clone());
            let mut reply = read_cells(&*self.environment.store, area, &cells)?;
            oram.absorb_sweep(window.clone(), &mut reply, sink).map_err(|_| Error::forged(area))?;
            advanced((window.end - window.start) * geometry.subtree_blocks())?;
        }
        Ok(())
    }
}

/// Cuts `subtrees` into runs of about one request's size.
pub(crate) fn windows(
    geometry: Geometry,
    subtrees: Range<u32>,
) -> impl Iterator<Item = Range<u32>> {
    let width = (WINDOW_BYTES / geometry.subtree_bytes().max(1 << 16)).max(1);
    subtrees.clone().step_by(width).map(move |start| start..subtrees.end.min(start + width as u32))
}

/// The anchor that a rebuild aims at: clean, and under a fresh state key.
pub(crate) fn fresh_anchor(
    environment: &mut Environment,
    root: &Secret,
    vault: u64,
) -> AnchorState {
    AnchorState {
        sequence: 0,
        open: false,
        vault,
        root_check: crate::epoch::fingerprint(root),
        state_key: environment.entropy.secret(),
        generation: 0,
        head: Stream::new(&environment.entropy.secret()).write_id(),
    }
}
