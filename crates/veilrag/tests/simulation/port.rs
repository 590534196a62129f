//! The store and the anchor, as one engine reaches them.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use veilrag::parts::store::{Area, Error, Gather, Operation, Put, Store};
use veilrag::parts::vault::{
    Anchor, AnchorError, AnchorState, Clock, Environment, Job, VirtualClock,
};

use crate::dice::stream;
use crate::disk::Image;
use crate::world::{Call, Fate, Plant, Process, SharedWorld, World};

struct Port {
    world: SharedWorld,
    engine: usize,
}

/// Holds each commit back until the engine waits for it, so that the next transaction's rounds
/// overlap it for as long as they can.
#[derive(Default)]
struct LateClock(VirtualClock);

impl Clock for LateClock {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn wait_until(&self, deadline: Duration) {
        self.0.wait_until(deadline);
    }

    fn alongside(&self, job: Job) -> Job {
        job
    }
}

/// A new engine's number, and its environment.
pub fn connect(shared: &SharedWorld) -> (usize, Environment) {
    let mut world = shared.lock();
    let engine = world.processes.len();
    world.processes.push(Process::default());
    let start = if world.plant == Some(Plant::EntropyRepeatsAfterRestart) { 0 } else { engine };
    let port = Arc::new(Port { world: shared.clone(), engine });
    let environment = Environment {
        store: port.clone(),
        anchor: port,
        clock: if world.dice.one_in(2) {
            Arc::new(LateClock::default())
        } else {
            Arc::new(VirtualClock::default())
        },
        entropy: Box::new(stream(world.seed, &format!("engine {start}"))),
        rebuild_bytes: world.dice.pick(&[8 << 10, 24 << 10, 1 << 20]),
        interrupt: world.processes[engine].interrupt.clone(),
    };
    (engine, environment)
}

impl Store for Port {
    fn gather(&self, gathers: &[Gather<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        self.world.request(self.engine, Call::Store(Operation::Gather), |world, fate| {
            if fate != Fate::NeverSent {
                let state = world.processes[self.engine].anchor.as_ref().expect("it has opened");
                let image = &world.disk.written;
                world.watch.gather((self.engine, state), gathers, image, &mut world.report);
            }
            outcome(world, fate)?;
            let slots = gathers.iter().flat_map(|one| one.slots.iter().map(|&at| (one.area, at)));
            if let Some((area, target)) = world.dice.pick_any(slots) {
                world.tamper(area, target);
            }
            reply(world, |image| gathers.iter().map(|gather| image.gather(gather)).collect())
        })
    }

    fn read(&self, area: &Area, cells: &[u32]) -> Result<Vec<u8>, Error> {
        self.world.request(self.engine, Call::Store(Operation::Read), |world, fate| {
            outcome(world, fate)?;
            if let Some(&index) = world.dice.pick_any(cells.iter()) {
                let slot = world.dice.below(area.cell_slots) as u8;
                world.tamper(area, (index, slot));
            }
            reply(world, |image| image.read(area, cells))
        })
    }

    fn write(&self, puts: &[Put<'_>], _: u64) -> Result<(), Error> {
        self.world.request(self.engine, Call::Store(Operation::Write), |world, fate| {
            for put in puts.iter().filter(|_| fate != Fate::NeverSent) {
                let name = &put.area.name;
                world.watch.write(put, &mut world.report);
                if name.contains("spill") {
                    world.report.note("rebuild spills");
                } else if name.ends_with("checkpoints") && puts.len() > 1 {
                    world.report.note("commit writes a checkpoint");
                }
                world.disk.create(name);
                for (&index, bytes) in put.cells.iter().zip(put.bytes.chunks(put.area.cell_bytes()))
                {
                    if fate == Fate::Served || world.dice.one_in(2) {
                        world.disk.write(name, index, bytes);
                    } else if world.dice.one_in(2) {
                        world.disk.write_torn(name, index, bytes, &mut world.dice);
                    }
                }
            }
            outcome(world, fate)
        })?;
        self.world.request(self.engine, Call::Sync, |world, fate| {
            if takes_effect(world, fate) && world.plant != Some(Plant::SyncDoesNothing) {
                world.disk.sync();
            }
            outcome(world, fate)
        })
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        self.world.request(self.engine, Call::Store(Operation::List), |world, fate| {
            outcome(world, fate)?;
            let names = world.disk.served().0.keys();
            Ok(names.filter(|name| name.starts_with(prefix)).cloned().collect())
        })
    }

    fn size(&self, _: &str) -> Result<u64, Error> {
        unreachable!("only a server asks for sizes")
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.world.request(self.engine, Call::Store(Operation::Remove), |world, fate| {
            if takes_effect(world, fate) && world.plant != Some(Plant::StaleCaches) {
                world.disk.remove(name);
            }
            outcome(world, fate)
        })
    }
}

impl Anchor for Port {
    fn load(&self) -> Result<Option<AnchorState>, AnchorError> {
        self.world.request(self.engine, Call::Load, |world, fate| {
            if fate != Fate::Served {
                return Err(AnchorError::from(std::io::Error::from(ErrorKind::TimedOut)));
            }
            let (present, own) = (world.anchors.last(), &mut world.processes[self.engine].anchor);
            if own.is_none() {
                *own = present.cloned();
            }
            Ok(if world.plant == Some(Plant::StaleCaches) { own.clone() } else { present.cloned() })
        })
    }

    fn swap(&self, next: &AnchorState) -> Result<(), AnchorError> {
        self.world.request(self.engine, Call::Swap, |world, fate| {
            let applies = takes_effect(world, fate) && next.follows(world.anchors.last());
            if applies {
                world.anchors.push(next.clone());
                world.processes[self.engine].anchor = Some(next.clone());
            }
            if fate == Fate::Served {
                return if applies { Ok(()) } else { Err(AnchorError::Moved) };
            }
            if applies {
                world.report.note("anchor fails after applying a swap");
            }
            Err(AnchorError::from(std::io::Error::from(ErrorKind::TimedOut)))
        })
    }
}

fn takes_effect(world: &mut World, fate: Fate) -> bool {
    fate == Fate::Served || fate == Fate::Fails && world.dice.one_in(2)
}

fn outcome(world: &World, fate: Fate) -> Result<(), Error> {
    let location = "the simulated store".to_owned();
    match (fate, world.plant) {
        (Fate::Served, _) => Ok(()),
        (_, Some(Plant::StoreCallsOutageMissing)) => Err(Error::Missing { area: location }),
        _ => Err(Error::Unavailable { location, cause: "it timed out".to_owned() }),
    }
}

/// Answers from the image that is served, and notes whether an honest store would differ.
fn reply<T: PartialEq>(
    world: &mut World,
    answer: impl Fn(&Image) -> Result<T, Error>,
) -> Result<T, Error> {
    let served = answer(world.disk.served());
    if world.disk.forged.is_some() {
        world.troubles.false_reply |=
            served.as_ref().ok() != answer(&world.disk.written).ok().as_ref();
    }
    served
}
