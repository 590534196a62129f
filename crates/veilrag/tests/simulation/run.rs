//! One seed's life of a vault: operations, faults, restarts, and the checks after each.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use veilrag::parts::store::Operation as Request;
use veilrag::{Error, Query, Retrieved};

use crate::dice::Dice;
use crate::engine::{Engine, is_interrupted, judge, start};
use crate::forgery::Forgery;
use crate::model::Model;
use crate::operation::{Answers, Operation, draw_query, draw_settings};
use crate::report::{Report, Violation};
use crate::world::{Armed, Call, Fault, Plant, SharedWorld};

const STEPS: usize = 18;
/// Opens that may meet a fault, before one that meets none and must succeed.
const TROUBLED_OPENS: usize = 3;

struct Run {
    world: SharedWorld,
    dice: Dice,
    /// One operation in this many has a fault armed.
    fault_odds: usize,
    serial: usize,
    /// All that was acknowledged.
    model: Model,
    /// The model with the update that failed, which may have been kept whole.
    in_doubt: Option<Model>,
    /// What a takeover would do, if one is armed.
    rival: Option<Arc<Operation>>,
    /// At most two, the newest last.
    engines: Vec<Engine>,
}

/// A violation was found, so nothing after it would mean anything.
struct Stop;

pub fn simulate(seed: u64, plant: Option<Plant>) -> Report {
    let (world, mut dice) = (SharedWorld::new(seed, plant), Dice::new(seed, "user"));
    let mut run = Run {
        world: world.clone(),
        fault_odds: dice.pick(&[1, 2, 2, 6]),
        serial: 0,
        model: Model { pages: [].into(), settings: draw_settings(0, &mut dice) },
        dice,
        in_doubt: None,
        rival: None,
        engines: Vec::new(),
    };
    let panicked = catch_unwind(AssertUnwindSafe(move || _ = run.live())).is_err();
    let mut world = world.lock();
    // An armed rival holds the world, which would then never be freed.
    world.calm();
    if panicked {
        world.report.violate(Violation::Panic, "its message is above");
    }
    std::mem::take(&mut world.report)
}

impl Run {
    fn live(&mut self) -> Result<(), Stop> {
        self.open()?;
        for _ in 0..STEPS {
            match self.dice.below(20) {
                0 | 1 => {
                    self.note("close");
                    let engine = self.engines.pop().expect("one is open between steps");
                    self.arm();
                    self.close(engine)?;
                    self.open()?;
                }
                2 => self.crash()?,
                3 | 4 => {
                    self.note("second engine");
                    self.open()?;
                }
                _ => self.operate_at_random()?,
            }
        }
        self.crash()?;
        self.audit()
    }

    fn crash(&mut self) -> Result<(), Stop> {
        self.note("power loss at rest");
        self.world.lock().lose_power();
        self.open()
    }

    fn operate_at_random(&mut self) -> Result<(), Stop> {
        self.serial += 1;
        let operation = Operation::draw(&self.model, self.serial, &mut self.dice);
        let index = if self.dice.one_in(5) { 0 } else { self.engines.len() - 1 };
        let before = self.model.clone();
        self.operate(index, &operation)?;

        // The older engine is most likely to mislead about what has only just changed.
        let is_changed = |(id, page): &(_, _)| self.model.pages.get(*id) != Some(*page);
        match before.pages.iter().find(is_changed) {
            Some((_, old)) if self.engines.len() > 1 && self.dice.one_in(2) => {
                self.operate(0, &Operation::Ask(vec![Query::new(&old.text)]))
            }
            _ => Ok(()),
        }
    }

    fn operate(&mut self, index: usize, operation: &Operation) -> Result<(), Stop> {
        let name = operation.name(&self.model);
        self.note(name);
        let mut engine = self.engines.remove(index);
        if self.world.lock().is_superseded(engine.number) {
            self.note("a superseded engine is used");
        }
        let room_of = |engine: &Engine| engine.vault.status().map(|status| status.shape.bytes());
        let (room, mut answers) = (room_of(&engine).ok(), Answers::new());

        if operation.has_long_change() && self.dice.one_in(2) {
            // Only an interrupt leaves part of a change in the journal with no recovery after it.
            let (aim, wait) = (Some(Call::Sync), self.dice.below(3));
            self.world.lock().armed = Some(Armed { fault: Fault::Interrupt, aim, wait });
        } else {
            self.arm();
        }
        let mut outcome = operation.perform(&mut engine.vault, &mut answers);
        // The engine may still be evicting, and would race with whatever came next.
        let settled = engine.vault.settle();
        outcome = outcome.and(settled.map(drop));
        if self.world.lock().plant == Some(Plant::CallerIgnoresErrors) {
            outcome = Ok(());
        }
        answers.iter().for_each(|(query, found)| self.check_answer(query, found));
        if outcome.is_ok() {
            operation.apply(&mut self.model);
        } else {
            let mut changed = self.model.clone();
            operation.apply(&mut changed);
            self.in_doubt = Some(changed).filter(|changed| *changed != self.model);
        }
        self.conclude(engine.number, outcome.as_ref().err())?;

        let is_dead = self.world.lock().processes[engine.number].is_dead;
        if is_interrupted(&self.world.lock(), engine.number) {
            // Nothing else failed, so the verdict on this close allows it no error.
            if matches!(outcome, Ok(()) | Err(Error::Interrupted)) {
                self.close(engine)?;
            } else {
                drop(engine);
            }
            self.open()
        } else if outcome.is_err() || is_dead {
            self.restart(engine)
        } else {
            if name != "configure" && room_of(&engine).ok() > room {
                self.note("growth");
            }
            self.world.lock().disk.forged = None;
            self.engines.insert(index, engine);
            Ok(())
        }
    }

    /// Asks once more first, as a careless caller would. That may fail, but must not mislead.
    fn restart(&mut self, mut failed: Engine) -> Result<(), Stop> {
        let query = draw_query(&self.model, &mut self.dice);
        let answer = failed.vault.query(&query).ok();
        drop(failed);
        let Some(answer) = answer else { return self.open() };
        // Only the next open shows which model the answer had to agree with.
        self.note("a failed engine answers");
        self.open_after(0)?;
        self.check_answer(&query, &answer.found);
        self.unless_violated()
    }

    fn close(&mut self, engine: Engine) -> Result<(), Stop> {
        let outcome = engine.vault.close();
        self.conclude(engine.number, outcome.err().as_ref())
    }

    fn open(&mut self) -> Result<(), Stop> {
        self.open_after(TROUBLED_OPENS)
    }

    /// Starts engines until one has the vault. The first may meet the last operation's lie.
    fn open_after(&mut self, troubled_opens: usize) -> Result<(), Stop> {
        for attempt in 0..=troubled_opens {
            self.drop_spare_engines();
            if attempt > 0 || troubled_opens == 0 || self.dice.one_in(2) {
                self.world.lock().disk.forged = None;
            }
            if attempt < troubled_opens && self.world.lock().disk.forged.is_none() {
                self.arm();
            }
            let (number, opened) = start(&self.world, self.model.settings);
            self.conclude(number, opened.as_ref().err())?;
            let Ok(vault) = opened else { continue };
            let world = self.world.lock();
            let is_fit = !(world.processes[number].is_dead || is_interrupted(&world, number));
            let is_current = !world.is_superseded(number);
            drop(world);
            self.engines.extend(is_fit.then_some(Engine { number, vault }));
            if is_fit && is_current {
                self.world.lock().disk.forged = None;
                return self.check_holdings();
            }
        }
        self.violate(Violation::LostWrite, "the vault does not open")
    }

    /// Leaves room for one more.
    fn drop_spare_engines(&mut self) {
        self.engines.retain(|engine| !self.world.lock().processes[engine.number].is_dead);
        self.engines.drain(..self.engines.len().saturating_sub(1));
        self.world.lock().calm();
    }

    /// The newest engine must hold all that was acknowledged, and all or none of what failed.
    fn check_holdings(&mut self) -> Result<(), Stop> {
        let vault = &self.engines.last().expect("one was just opened").vault;
        let is_held = |model: &Model| model.is_listed_by(vault).unwrap();
        let was_in_doubt = self.in_doubt.is_some();
        if let Some(changed) = self.in_doubt.take().filter(is_held) {
            self.model = changed;
            self.note("a failed update is kept whole");
        } else if !is_held(&self.model) {
            return self
                .violate(Violation::LostWrite, "its documents or settings are not the model's");
        } else if was_in_doubt {
            self.note("a failed update leaves nothing");
        }
        if self.dice.one_in(if was_in_doubt { 2 } else { 10 }) { self.audit() } else { Ok(()) }
    }

    fn audit(&mut self) -> Result<(), Stop> {
        self.note("audit");
        let vault = &mut self.engines.last_mut().expect("one was just opened").vault;
        let verdict = self.model.audit(vault);
        vault.settle().unwrap();
        verdict.or_else(|difference| self.violate(Violation::LostWrite, &difference))?;
        self.unless_violated()
    }

    fn check_answer(&self, query: &Query, found: &Retrieved) {
        let verdict = self.model.check_answer(query, found);
        let report = &mut self.world.lock().report;
        report.count(if found.is_empty() { "empty answer" } else { "answer" });
        if let Err(difference) = verdict {
            report.violate(Violation::WrongAnswer, difference);
        }
    }

    /// Now and then, sets a fault to strike at one of the next requests.
    fn arm(&mut self) {
        if !self.dice.one_in(self.fault_odds) {
            return;
        }
        let fault = match self.dice.below(13) {
            0 | 1 => Fault::Error,
            2 => Fault::Outage,
            3 => Fault::Kill,
            4..=6 => Fault::PowerLoss,
            7 => Fault::Interrupt,
            8 if !self.world.lock().anchors.is_empty() => Fault::Takeover,
            _ => Fault::Lie(self.dice.pick(&Forgery::ALL)),
        };
        if matches!(fault, Fault::Takeover) {
            self.prepare_rival();
        }
        let (aim, horizon) = if self.dice.one_in(3) {
            // The requests that sweep or commit are few, and matter most.
            let [read, write] = [Request::Read, Request::Write].map(Call::Store);
            (Some(self.dice.pick(&[read, write, Call::Sync, Call::Swap, Call::Swap])), 4)
        } else {
            // A query makes seven requests, and an update that rebuilds about forty.
            (None, self.dice.pick(&[7, 16, 28, 48]))
        };
        self.world.lock().armed = Some(Armed { fault, aim, wait: self.dice.below(horizon) });
    }

    fn prepare_rival(&mut self) {
        self.serial += 1;
        let operation = Arc::new(Operation::draw_rival(self.serial, &mut self.dice));
        self.rival = Some(operation.clone());
        let (world, settings) = (self.world.clone(), self.model.settings);
        self.world.lock().rival = Some(Box::new(move || {
            let outcome = start(&world, settings).1.and_then(|mut vault| {
                operation.perform(&mut vault, &mut Answers::new())?;
                vault.close()
            });
            if let Err(error) = outcome {
                world.lock().report.violate(Violation::LostWrite, format!("the rival: {error}"));
            }
        }));
    }

    /// Judges a call's result, and tells the model what any rival did during the call.
    fn conclude(&mut self, engine: usize, error: Option<&Error>) -> Result<(), Stop> {
        let mut world = self.world.lock();
        if let Some(rival) = self.rival.take().filter(|_| world.rival.is_none()) {
            self.in_doubt.iter_mut().chain([&mut self.model]).for_each(|model| rival.apply(model));
        }
        judge(&mut world, engine, error);
        drop(world);
        self.unless_violated()
    }

    fn note(&self, happening: &str) {
        self.world.lock().report.note(happening);
    }

    fn violate(&self, violation: Violation, detail: &str) -> Result<(), Stop> {
        self.world.lock().report.violate(violation, detail);
        Err(Stop)
    }

    fn unless_violated(&self) -> Result<(), Stop> {
        if self.world.lock().report.violations.is_empty() { Ok(()) } else { Err(Stop) }
    }
}
