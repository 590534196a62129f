//! Drives the ORAMs against the store: the rounds, the eviction and the commit.

use std::ops::Range;

use veilrag_crypto::{Label, Secret, Stream};
use veilrag_oblivious::{BlockId, Cells, Fetch, Geometry};
use veilrag_store::Gather;

use crate::epoch::Epoch;
use crate::journal::{ChangePart, Entry, State};
use crate::pace::Pacer;
use crate::sealed::{put, read_cells};
use crate::{AnchorError, AnchorState, BlockSink, Environment, Error, Feed, Shape};

/// How much of the store one request of a sweep or a rebuild moves.
const WINDOW_BYTES: usize = 16 << 20;

pub(crate) struct Engine {
    pub(crate) environment: Environment,
    pub(crate) anchor: AnchorState,
    pub(crate) epoch: Epoch,
    pub(crate) state: State,
    pub(crate) pacer: Pacer,
    /// For each tree, a buffer for its evictions.
    refills: Vec<Cells>,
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
        Self { environment, anchor, epoch, state, pacer, refills: Vec::new() }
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
        if present == self.anchor { Ok(()) } else { Err(AnchorError::Moved.into()) }
    }

    /// Tells a takeover from tampering.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.environment.blame(&self.anchor, error)
    }

    pub(crate) fn begin(&mut self) -> Result<Underway, Error> {
        if self.anchor.open {
            self.check_anchor()?;
        } else {
            self.move_anchor(|anchor| anchor.open = true)?;
        }
        let seed = self.environment.entropy.secret();
        Ok(Underway {
            stream: Stream::new(&seed),
            side_stream: Stream::new(&self.environment.entropy.secret()),
            entry: Entry { seed, change: ChangePart::default(), batches: Vec::new() },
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
        let oram = &mut self.state.orams[round.tree];
        let batch =
            oram.pad(wanted, round.blocks, &mut work.side_stream).ok_or(Error::PastShape)?;
        let fetch = oram.read(&batch, &mut work.stream);
        work.entry.batches.push(batch);
        self.pacer.allow_micros(round.think_micros);
        self.exchange(&[(round.tree, fetch)]).map_err(|error| self.blame(error))?;
        Ok(round.tree)
    }

    /// Evicts and commits, once all the rounds are made.
    pub(crate) fn settle(&mut self, work: Underway) -> Result<(), Error> {
        let Underway { entry, mut stream, mut side_stream } = work;
        let message = self.state.entry(&self.epoch, &self.anchor.head, &entry);
        self.pacer.allow_cipher(0, message.len());
        // The caller is putting its answer together meanwhile, perhaps on the same core.
        self.pacer
            .allow_micros(self.epoch.shape.rounds.last().map_or(0, |round| round.think_micros));
        self.state.note(&entry.change);

        let drains = self.state.orams.iter_mut().map(|oram| oram.drain(&mut stream));
        let drains: Vec<_> = drains.enumerate().collect();
        self.exchange(&drains).map_err(|error| self.blame(error))?;
        self.refills.resize_with(self.state.orams.len(), Cells::default);
        for (oram, cells) in self.state.orams.iter_mut().zip(&mut self.refills) {
            oram.refill(&mut stream, cells);
        }

        let (epoch, generation) = (&self.epoch, self.anchor.generation + 1);
        let next = AnchorState { generation, head: side_stream.write_id(), ..self.anchor.clone() };
        let (area, record) = match generation % epoch.checkpoint_period {
            0 => {
                // Its large buffers are fresh from the system, which costs more than sealing them.
                self.pacer.allow_cipher(0, 4 * epoch.checkpoints.sealed_bytes());
                (&epoch.checkpoints.area, self.state.checkpoint(epoch, &next)?)
            }
            position => {
                let key = epoch.write_key(Label::Journal, &next.head);
                (&epoch.journal.area, epoch.journal.seal(&key, position as u32 - 1, message))
            }
        };
        let mut puts: Vec<_> =
            epoch.trees.iter().zip(&self.refills).map(|(a, c)| put(a, c)).collect();
        puts.push(put(area, &record));
        for put in &puts {
            self.pacer.allow_cipher(put.cells.len() * put.area.cell_slots, put.bytes.len());
        }
        self.pacer.release();
        self.environment.store.write(&puts)?;
        self.environment.store.sync()?;
        self.move_anchor(|anchor| *anchor = next)
    }

    /// One paced round trip, verified whole.
    fn exchange(&mut self, fetches: &[(usize, Fetch)]) -> Result<(), Error> {
        let gathers = fetches.iter().map(|(tree, fetch)| Gather {
            area: &self.epoch.trees[*tree],
            slots: fetch.slots(),
            groups: fetch.groups(),
        });
        let gathers: Vec<_> = gathers.collect();
        self.pacer.allow_planning(gathers.iter().map(|gather| gather.slots.len()).sum());
        self.pacer.release();
        let mut replies = self.environment.store.gather(&gathers)?;
        self.pacer.replied();

        replies.resize(fetches.len(), Vec::new());
        for (((tree, fetch), Gather { area, slots, .. }), reply) in
            fetches.iter().zip(gathers).zip(&mut replies)
        {
            self.pacer.allow_cipher(slots.len(), slots.len() * area.slot_bytes);
            self.state.orams[*tree].absorb(fetch, reply).map_err(|_| Error::forged(area))?;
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
