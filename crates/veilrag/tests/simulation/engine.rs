//! One process with the vault open, and the verdict on each of its results.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use veilrag::parts::vault::{AnchorError, Error as VaultError};
use veilrag::{Error, Event, Options, Settings, Vault};

use crate::model::options;
use crate::port::connect;
use crate::report::Violation;
use crate::support;
use crate::world::{SharedWorld, World};

pub struct Engine {
    pub number: usize,
    pub vault: Vault,
}

/// Opens the vault, or makes it with `settings` if there is none yet. Gives the engine's number.
pub fn start(world: &SharedWorld, settings: Settings) -> (usize, Result<Vault, Error>) {
    let (number, environment) = connect(world);
    let listener = world.clone();
    let on_event = move |event: Event<'_>| match event {
        Event::Recovering => listener.lock().report.note("recovery"),
        // An update in place counts transactions. A rebuild counts bytes, and never just one.
        Event::Progress { stage: "writing", done: 1, total: 2.. } => {
            listener.lock().report.count("update of many transactions");
        }
        _ => {}
    };
    let options = Options { on_event: Some(Arc::new(on_event)), ..options() };
    let (root, exists) = (support::World::root(), !world.lock().anchors.is_empty());
    let vault = if exists {
        Vault::open_in(environment, root, options)
    } else {
        Vault::create_in(environment, root, settings, options)
    };
    (number, vault)
}

/// Ends an operation's faults, and checks that its `error` tells the truth about them.
pub fn judge(world: &mut World, engine: usize, error: Option<&Error>) {
    let troubles = world.calm();
    let is_superseded = world.is_superseded(engine);
    let (name, is_true) = match error {
        None => ("ok", true),
        Some(Error::Vault(VaultError::Tampered(_))) => ("tampered", troubles.false_reply),
        Some(
            Error::CannotRecover(_)
            | Error::Vault(VaultError::Store(_) | VaultError::Anchor(AnchorError::Unavailable(_))),
        ) => ("unavailable", troubles.failed_request),
        Some(Error::Vault(VaultError::Anchor(AnchorError::Moved))) => ("moved", is_superseded),
        // A superseded engine has not heard of what the other one added.
        Some(Error::NotFound { .. }) => ("not found", is_superseded),
        Some(Error::Interrupted) => ("interrupted", is_interrupted(world, engine)),
        Some(_) => ("other", false),
    };
    world.report.note(format!("result: {name}"));
    if !is_true {
        // With nothing else to blame, the store lacks what the anchor says was committed.
        let is_lost = name == "tampered" && !troubles.failed_request && !is_superseded;
        let violation = if is_lost { Violation::LostWrite } else { Violation::WrongError };
        world.report.violate(violation, format!("{error:?} after {troubles:?}"));
    }
    if troubles.false_reply && !matches!(name, "tampered" | "moved") {
        world.report.violate(Violation::UnnoticedLie, format!("{error:?}"));
    }
}

pub fn is_interrupted(world: &World, engine: usize) -> bool {
    world.processes[engine].interrupt.load(Ordering::Relaxed)
}
