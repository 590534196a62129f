//! Files in, a group of documents at a time.

use std::cell::OnceCell;

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};
use veilrag::readers::{Outcome, ReadOptions, Reading, Remark};
use veilrag::{Erasure, Error, IngestReport, Metadata, Rules, SourceDocument, Vault};

use super::contents::itemise;
use super::{anonymity, count, describe};
use crate::arguments::{FileArguments, ParserArguments};
use crate::failure::Failure;
use crate::meter::printable;
use crate::secrets;
use crate::session::Session;

const SHOWN_AT_ONCE: usize = 32;

pub fn run(
    session: &Session,
    files: &FileArguments,
    rules: Option<&Rules>,
    prune: bool,
    metadata: &Metadata,
) -> Result<(), Failure> {
    let mut reading = start(session, files)?;
    let mut report = IngestReport::default();
    // Reading comes first, so that bad input does not even make a vault.
    let (mut opened, snapshots) = (None, OnceCell::new());
    let open = || -> Result<_, Failure> {
        rules.map(Rules::check).transpose().map_err(Error::from)?;
        let mut vault = session.open(Vault::open_or_create)?;
        snapshots.get_or_init(|| vault.snapshots().to_vec());
        rules.map(|rules| vault.anonymize(rules)).transpose()?;
        Ok(vault)
    };
    for documents in &mut reading {
        let vault = match &mut opened {
            Some(vault) => vault,
            None => opened.insert(open()?),
        };
        report += vault.ingest(&documents, metadata)?;
    }
    let Outcome { inventory, mut failed, .. } = finish(session, reading)?;
    let unfinished = report.unfinished.drain(..);
    failed.extend(unfinished.map(|it| Remark { path: it.path.into(), reason: it.cause }));
    let mut value = json!(report);
    if !failed.is_empty() {
        value["failed"] = listed(&failed);
    }
    let mut vault = match opened {
        Some(vault) => vault,
        None if prune && !inventory.roots.is_empty() => open()?,
        None if failed.is_empty() => return Err(nothing_to_ingest()),
        None => return session.report(&value, []).and(conclude(session, &failed)),
    };
    snapshots.get().inspect(|earlier| session.name_outdated(&vault, earlier));
    let erasure = Erasure { documents: vault.vanished(&inventory)?, ..Erasure::default() };
    let vanished = &erasure.documents;
    let receipt = (prune && !vanished.is_empty()).then(|| vault.erase(&erasure)).transpose()?;
    let counts = vault.status()?.counts;
    vault.close()?;

    let IngestReport { added, replaced, unchanged, unsummarized, .. } = report;
    if unsummarized > 0 {
        let records = count(unsummarized, "record");
        session.warn(&format!("The LLM could not summarise {records}; each shows its statements."));
    }
    let mut lines = vec![format!(
        "Documents: {added} added, {replaced} replaced, {unchanged} unchanged. The vault has {}.",
        describe(counts)
    )];
    match &receipt {
        Some(receipt) => lines.extend(itemise(receipt)),
        None if vanished.is_empty() => {}
        None => lines.push(format!(
            "Gone from there but still in the vault: {}. Add --prune to erase what is gone.",
            count(vanished.len(), "document")
        )),
    }
    if !vanished.is_empty() {
        (value["vanished"], value["receipt"]) = (json!(vanished), json!(receipt));
    }
    let printed = session.report(&value, lines);
    conclude(session, &failed).and(printed)
}

/// Prints what would be indexed, and with `is_headed` each document's path above it.
pub fn preview(
    session: &Session,
    files: &FileArguments,
    rules: Option<&Rules>,
    is_headed: bool,
) -> Result<(), Failure> {
    let mut reading = start(session, files)?;
    let mut scrubber = rules.map(|rules| anonymity::scrubber(session, rules)).transpose()?;
    for mut documents in &mut reading {
        for documents in documents.chunks_mut(SHOWN_AT_ONCE) {
            scrubber.as_mut().map(|it| it.scrub_documents(documents)).transpose()?;
            documents.iter().try_for_each(|document| show(session, document, is_headed))?;
        }
    }
    let Outcome { inventory, failed, .. } = finish(session, reading)?;
    if failed.is_empty() && inventory.ids.is_empty() {
        return Err(nothing_to_ingest());
    }
    if session.json && !failed.is_empty() {
        session.print_json(&json!({ "failed": listed(&failed) }))?;
    }
    conclude(session, &failed)
}

fn start(session: &Session, files: &FileArguments) -> Result<Reading, Failure> {
    Ok(Reading::new(&files.paths, read_options(session, &files.parsers)?))
}

pub fn read_options(session: &Session, parsers: &ParserArguments) -> Result<ReadOptions, Failure> {
    Ok(ReadOptions {
        passwords: secrets::document_passwords(parsers.password_file.as_deref())?,
        parser_time: Duration::from_secs(parsers.parser_time.into()),
        parser_memory_bytes: u64::from(parsers.parser_memory) << 20,
        on_progress: Some(session.reading_progress()),
        interrupt: session.options.interrupt.clone(),
        ..ReadOptions::default()
    })
}

fn finish(session: &Session, reading: Reading) -> Result<Outcome, Failure> {
    if session.options.interrupt.load(Ordering::Relaxed) {
        return Err(Error::Interrupted.into());
    }
    let outcome = reading.finish();
    outcome.skipped.iter().for_each(|skipped| session.warn(&format!("Skipped {skipped}.")));
    Ok(outcome)
}

pub fn conclude(session: &Session, failed: &[Remark]) -> Result<(), Failure> {
    if let [only] = failed {
        return Err(Error::BadRequest(only.to_string()).into());
    }
    failed.iter().for_each(|failure| session.warn(&format!("Failed: {failure}.")));
    let mut files: Vec<_> = failed.iter().map(|failure| &failure.path).collect();
    files.dedup();
    if files.is_empty() { Ok(()) } else { Err(Failure::Unread(count(files.len(), "file"))) }
}

fn listed(failed: &[Remark]) -> Value {
    let row = |Remark { path, reason }: &Remark| json!({ "path": path.to_string_lossy(), "reason": reason });
    failed.iter().map(row).collect()
}

fn nothing_to_ingest() -> Failure {
    let fault =
        "there is nothing to ingest there; give PDF, Office, HTML, mail, table or text files";
    Error::BadRequest(fault.to_owned()).into()
}

fn show(session: &Session, document: &SourceDocument, is_headed: bool) -> Result<(), Failure> {
    let SourceDocument { id, path, title, text, .. } = document;
    if session.json {
        return session
            .print_json(&json!({ "id": id, "path": path, "title": title, "text": text }));
    }
    let lines = title.iter().map(String::as_str).chain(text.trim_end().lines());
    let lines =
        lines.map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n");
    let text: String = lines.collect();
    session.print(&if is_headed { format!("==> {} <==\n{text}\n", printable(path)) } else { text })
}
