//! The `veilrag` command. It reads arguments, calls the library and prints.

#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod failure;
mod meter;
mod secrets;
mod session;

use std::process::ExitCode;
use std::time::Duration;

use arguments::{Arguments, Command};
use commands::{audit, contents, graph, migrate, query, report, upkeep};
use failure::Failure;
use session::Session;

fn main() -> ExitCode {
    let Arguments { vault, model, patience, json, command } = Arguments::read();
    let session = Session::new(vault, model, Duration::from_secs(patience.into()), json);
    match run(&session, command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) if failure.is_closed_pipe() => ExitCode::SUCCESS,
        Err(failure) => {
            session.warn(&format!("error: {failure}"));
            failure.exit_code().into()
        }
    }
}

fn run(session: &Session, command: Command) -> Result<(), Failure> {
    match command {
        Command::Init { place, settings } => upkeep::init(session, &place, &settings),
        Command::Import { path, metadata } => contents::import(session, &path, &metadata.into()),
        Command::Ingest { paths, dry_run: true, .. } => contents::preview(session, &paths),
        Command::Ingest { paths, prune, metadata, .. } => {
            contents::ingest(session, &paths, prune, &metadata.into())
        }
        Command::Note { id, text, sources, metadata } => {
            contents::note(session, &id, &text, &veilrag::Metadata { sources, ..metadata.into() })
        }
        Command::Erase { documents, labels, shred } => {
            contents::erase(session, &veilrag::Erasure { documents, labels, shred })
        }
        Command::Query(arguments) => query::run(session, &arguments),
        Command::Status => report::status(session),
        Command::Documents => report::documents(session),
        Command::Entity(command) => graph::entity(session, command),
        Command::Relation(command) => graph::relation(session, command),
        Command::Configure { settings, embed } => upkeep::configure(session, &settings, embed),
        Command::Verify => upkeep::verify(session),
        Command::Audit { questions, trials } => audit::run(session, &questions, trials),
        Command::Migrate { store, moved: true, .. } => migrate::follow(session, &store),
        Command::Migrate { store, clear: true, .. } => migrate::clear(session, &store),
        Command::Migrate { store, .. } => migrate::copy(session, &store),
        Command::Attest(command) => commands::attest::run(session, command),
        Command::Rotate => upkeep::rotate(session),
        Command::Passphrase { remove } => upkeep::passphrase(session, remove),
        Command::Backup { file, key_file } => upkeep::backup(session, &file, key_file.as_deref()),
        Command::Restore { file, key_file, place } => {
            upkeep::restore(session, &file, key_file.as_deref(), &place)
        }
        Command::Export { folder } => upkeep::export(session, &folder),
    }
}
