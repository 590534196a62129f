//! Files in, a group of documents at a time.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};
use veilrag::readers::{Outcome, ReadOptions, Reading, Remark};
use veilrag::{Erasure, Error, IngestReport, Metadata, SourceDocument, Vault};

use super::contents::itemise;
use super::{count, describe};
use crate::arguments::FileArguments;
use crate::failure::Failure;
use crate::meter::printable;
use crate::secrets;
use crate::session::Session;

pub fn run(
    session: &Session,
    files: &FileArguments,
    prune: bool,
    metadata: &Metadata,
) -> Result<(), Failure> {
    let mut reading = start(session, files)?;
    let mut report = IngestReport::default();
    // Reading comes first, so that bad input does not even make a vault.
    let mut opened = None;
    for documents in &mut reading {
        let vault = match &mut opened {
            Some(vault) => vault,
            None => opened.insert(session.open(Vault::open_or_create)?),
        };
        let IngestReport { added, replaced, unchanged } = vault.ingest(&documents, metadata)?;
        report.added += added;
        report.replaced += replaced;
        report.unchanged += unchanged;
    }
    let Outcome { inventory, failed, .. } = finish(session, reading)?;
    let mut value = json!(report);
    if !failed.is_empty() {
        value["failed"] = listed(&failed);
    }
    let mut vault = match opened {
        Some(vault) => vault,
        None if prune && !inventory.roots.is_empty() => session.open(Vault::open_or_create)?,
        None if failed.is_empty() => return Err(nothing_to_ingest()),
        None => return session.report(&value, []).and(conclude(session, &failed)),
    };
    let erasure = Erasure { documents: vault.vanished(&inventory)?, ..Erasure::default() };
    let vanished = &erasure.documents;
    let receipt = (prune && !vanished.is_empty()).then(|| vault.erase(&erasure)).transpose()?;
    let counts = vault.status()?.counts;
    vault.close()?;

    let IngestReport { added, replaced, unchanged } = report;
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

pub fn preview(session: &Session, files: &FileArguments) -> Result<(), Failure> {
    let mut reading = start(session, files)?;
    reading.by_ref().flatten().try_for_each(|document| show(session, &document))?;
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
    let options = ReadOptions {
        passwords: secrets::document_passwords(files.password_file.as_deref())?,
        parser_time: Duration::from_secs(files.parser_time.into()),
        parser_memory_bytes: u64::from(files.parser_memory) << 20,
        on_progress: Some(session.reading_progress()),
        interrupt: session.options.interrupt.clone(),
        ..ReadOptions::default()
    };
    Ok(Reading::new(&files.paths, options))
}

fn finish(session: &Session, reading: Reading) -> Result<Outcome, Failure> {
    if session.options.interrupt.load(Ordering::Relaxed) {
        return Err(Error::Interrupted.into());
    }
    let outcome = reading.finish();
    outcome.skipped.iter().for_each(|skipped| session.warn(&format!("Skipped {skipped}.")));
    Ok(outcome)
}

fn conclude(session: &Session, failed: &[Remark]) -> Result<(), Failure> {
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

fn show(session: &Session, document: &SourceDocument) -> Result<(), Failure> {
    let SourceDocument { id, path, title, text, .. } = document;
    if session.json {
        return session
            .print_json(&json!({ "id": id, "path": path, "title": title, "text": text }));
    }
    let lines = title.iter().map(String::as_str).chain(text.trim_end().lines());
    let lines =
        lines.map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n");
    session.print(&format!("==> {} <==\n{}\n", printable(path), lines.collect::<String>()))
}
