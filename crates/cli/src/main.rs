//! The `veilrag` command. It reads arguments, calls the library and prints.

#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod failure;
mod meter;
mod models;
mod secrets;
mod session;

use std::process::ExitCode;
use std::time::Duration;

use arguments::{Arguments, Command};
use commands::{
    anonymity, audit, contents, graph, ingest, migrate, query, report, snapshot, upkeep,
};
use failure::Failure;
use session::Session;
use veilrag::Rules;

fn main() -> ExitCode {
    veilrag::readers::serve_if_parser();
    let Arguments { vault, models, patience, json, command } = Arguments::read();
    let mut session = Session::new(vault, Duration::from_secs(patience.into()), json);
    match models.apply_to(&mut session.options).and_then(|()| run(&session, command)) {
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
        Command::Ingest { files, dry_run, prune, metadata, anonymize, rules } => {
            let rules = Some(rules.read()?).filter(|it| anonymize || *it != Rules::default());
            if dry_run {
                return ingest::preview(session, &files, rules.as_ref(), true);
            }
            ingest::run(session, &files, rules.as_ref(), prune, &metadata.into())
        }
        Command::Note { id, text, sources, metadata } => {
            contents::note(session, &id, &text, &veilrag::Metadata { sources, ..metadata.into() })
        }
        Command::Erase { documents, labels, shred } => {
            contents::erase(session, &veilrag::Erasure { documents, labels, shred })
        }
        Command::Anonymize { file, rules } => anonymity::anonymize(session, &file, &rules.read()?),
        Command::Misses => anonymity::misses(session),
        Command::Scrub { rules, misses } => anonymity::scrub(session, rules.read()?, misses),
        Command::Reveal { text } => anonymity::reveal(session, text),
        Command::Query(arguments) => query::run(session, &arguments),
        Command::Ask(arguments) => commands::ask::run(session, &arguments),
        Command::Eval(arguments) => commands::eval::run(session, &arguments),
        Command::Key(command) => commands::keys::run(session, command),
        Command::Serve(arguments) => commands::serve::run(session, arguments),
        Command::Enrol(arguments) => commands::tenant::enrol(session, arguments),
        Command::Connect(arguments) => commands::tenant::connect(session, arguments),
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
        Command::Snapshot { folder, delete: true, .. } => snapshot::delete(session, &folder),
        Command::Snapshot { folder, store, .. } => {
            snapshot::make(session, &folder, store.as_deref())
        }
        Command::Export { folder } => upkeep::export(session, &folder),
    }
}
