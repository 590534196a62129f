//! All that outlives an engine, and the fault that is about to strike.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use veilrag::parts::store::{Area, Operation, Slot};
use veilrag::parts::vault::AnchorState;

use crate::dice::Dice;
use crate::disk::Disk;
use crate::forgery::Forgery;
use crate::report::Report;
use crate::watch::Watch;

/// A request to the store or the anchor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Store(Operation),
    /// The second half of a write, which makes it durable.
    Sync,
    Load,
    Swap,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// One request fails.
    Error,
    /// Every request fails, until the operation ends.
    Outage,
    /// The engine's process dies, and its unsynced writes stay in the store's cache.
    Kill,
    /// Every engine dies, and unsynced writes are at risk.
    PowerLoss,
    Interrupt,
    /// Another engine opens the vault and changes it, between two requests of this one.
    Takeover,
    Lie(Forgery),
}

/// A fault that is yet to strike.
#[derive(Clone, Copy)]
pub struct Armed {
    pub fault: Fault,
    /// With a kind of request, it counts and strikes only those.
    pub aim: Option<Call>,
    /// How many requests it lets pass first.
    pub wait: usize,
}

/// A broken part, for showing that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plant {
    SyncDoesNothing,
    AnchorForgetsLastSwap,
    EntropyRepeatsAfterRestart,
    /// The store keeps removed areas, and each engine loads the anchor from its own cache.
    StaleCaches,
    CallerIgnoresErrors,
    StoreCallsOutageMissing,
}

/// What has gone wrong during the present operation, and so may be blamed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Troubles {
    pub failed_request: bool,
    pub false_reply: bool,
}

/// What the world knows of one engine.
#[derive(Default)]
pub struct Process {
    /// The anchor as the engine first loaded it or last swapped it.
    pub anchor: Option<AnchorState>,
    pub is_dead: bool,
    pub interrupt: Arc<AtomicBool>,
}

pub struct World {
    pub seed: u64,
    pub plant: Option<Plant>,
    /// Drawn from only within requests and between operations.
    pub dice: Dice,
    pub disk: Disk,
    /// Every state that the anchor has had. The last is its present one.
    pub anchors: Vec<AnchorState>,
    /// Whether the store and the anchor are in an outage.
    is_down: bool,
    pub processes: Vec<Process>,
    /// Sees every request that reaches the store.
    pub watch: Watch,
    pub report: Report,
    pub troubles: Troubles,
    pub armed: Option<Armed>,
    /// The other engine's work in a [`Fault::Takeover`].
    pub rival: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>);

/// What becomes of one request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Served,
    /// It arrives, may take effect in whole or in part, and reports an error.
    Fails,
    NeverSent,
}

impl SharedWorld {
    pub fn new(seed: u64, plant: Option<Plant>) -> Self {
        Self(Arc::new(Mutex::new(World {
            seed,
            plant,
            dice: Dice::new(seed, "world"),
            disk: Disk::default(),
            anchors: Vec::new(),
            is_down: false,
            processes: Vec::new(),
            watch: Watch::default(),
            report: Report::default(),
            troubles: Troubles::default(),
            armed: None,
            rival: None,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the armed fault strike if it is due, and then has `serve` answer the request.
    pub fn request<T>(
        &self,
        engine: usize,
        call: Call,
        serve: impl FnOnce(&mut World, Fate) -> T,
    ) -> T {
        let mut world = self.lock();
        if world.processes[engine].is_dead {
            world.troubles.failed_request = true;
            return serve(&mut world, Fate::NeverSent);
        }
        let fault = world.due_fault(call);
        match fault {
            Some(Fault::Takeover) => {
                let rival = world.rival.take().expect("a takeover is armed with its rival");
                drop(world);
                rival();
                world = self.lock();
            }
            Some(Fault::Interrupt) => {
                world.processes[engine].interrupt.store(true, Ordering::Relaxed);
            }
            Some(Fault::Outage) => world.is_down = true,
            _ => {}
        }
        let fails =
            world.is_down || matches!(fault, Some(Fault::Error | Fault::Kill | Fault::PowerLoss));
        world.troubles.failed_request |= fails;
        let reply = serve(&mut world, if fails { Fate::Fails } else { Fate::Served });
        match fault {
            Some(Fault::Kill) => world.processes[engine].is_dead = true,
            Some(Fault::PowerLoss) => world.lose_power(),
            _ => {}
        }
        reply
    }
}

impl World {
    pub fn lose_power(&mut self) {
        self.processes.iter_mut().for_each(|process| process.is_dead = true);
        self.disk.lose_power(&mut self.dice, &mut self.report);
        if self.plant == Some(Plant::AnchorForgetsLastSwap) && self.anchors.len() > 1 {
            self.anchors.pop();
        }
    }

    /// Tells the armed lie, if it is due, about a slot of a request.
    pub fn tamper(&mut self, area: &Area, target: Slot) {
        if let Some(Armed { fault: Fault::Lie(forgery), wait: 0, .. }) = self.armed {
            self.disk.forged = forgery.forge(&self.disk, area, target, &mut self.dice);
            if self.disk.forged.is_some() {
                self.armed = None;
                self.report.note(format!("lie: {forgery:?}"));
            }
        }
    }

    /// Ends any outage and disarms any fault. A lie lasts until its image is dropped.
    pub fn calm(&mut self) -> Troubles {
        (self.armed, self.rival, self.is_down) = (None, None, false);
        std::mem::take(&mut self.troubles)
    }

    pub fn is_superseded(&self, engine: usize) -> bool {
        self.processes[engine].anchor.as_ref().is_some_and(|own| Some(own) != self.anchors.last())
    }

    fn due_fault(&mut self, call: Call) -> Option<Fault> {
        let armed = self.armed.as_mut().filter(|armed| armed.aim.is_none_or(|aim| aim == call))?;
        let fault = armed.fault;
        if armed.wait > 0 {
            armed.wait -= 1;
            return None;
        }
        let must_wait = match fault {
            // A rival needs the thread pool, and could deadlock if it held up one of its threads.
            Fault::Takeover => rayon::current_thread_index().is_some(),
            // A lie needs a slot to aim at, so `tamper` tells it.
            Fault::Lie(_) => true,
            _ => false,
        };
        if must_wait {
            return None;
        }
        self.armed = None;
        self.report.note(format!("{fault:?} at {call:?}"));
        Some(fault)
    }
}
