//! Documents in and out.

use std::path::{Path, PathBuf};

use serde_json::json;
use veilrag::{
    Documents, Erasure, ImportedVectors, IngestReport, Metadata, Receipt, Records, SourceDocument,
    Vault, read_documents, read_import,
};

use super::{count, describe};
use crate::failure::Failure;
use crate::meter::printable;
use crate::session::Session;

pub fn import(session: &Session, path: &Path, metadata: &Metadata) -> Result<(), Failure> {
    // Reading comes first, so that bad input does not even make a vault.
    let imported = read_import(path, &session.options)?;
    let report = session
        .with_vault_from(Vault::open_or_create, |vault| Ok(vault.import(imported, metadata)?))?;
    let mut lines = vec![format!("Imported {}.", describe(report.counts))];
    lines.extend(match report.vectors {
        ImportedVectors::Kept => None,
        ImportedVectors::EmbeddedAgain => Some(
            "Its vectors were missing or from another model, so it was embedded again.".to_owned(),
        ),
        ImportedVectors::Foreign => Some(
            "Its vectors are from another model, so the vault takes queries as vectors only. \
             To ask in words, run `configure --embed`."
                .to_owned(),
        ),
    });
    let dangling = report.dangling;
    for (number, noun, fate) in [
        (dangling.source_ids, "source id", "named no chunk"),
        (dangling.relation_ends, "relation end", "named no entity, and got one of unknown type"),
        (dangling.vector_rows, "vector", "belonged to nothing, and got left out"),
        (dangling.empty_documents, "document", "had no chunks, and got left out"),
    ] {
        lines.extend((number > 0).then(|| format!("Dangling: {} {fate}.", count(number, noun))));
    }
    session.report(&report, lines)
}

pub fn ingest(
    session: &Session,
    paths: &[PathBuf],
    prune: bool,
    metadata: &Metadata,
) -> Result<(), Failure> {
    let documents = read(session, paths, prune)?;
    let (report, vanished, receipt, counts) =
        session.with_vault_from(Vault::open_or_create, |vault| {
            let report = vault.ingest(&documents, metadata)?;
            let erasure =
                Erasure { documents: vault.vanished(paths, &documents)?, ..Erasure::default() };
            let receipt = (prune && !erasure.documents.is_empty()).then(|| vault.erase(&erasure));
            Ok((report, erasure.documents, receipt.transpose()?, vault.status()?.counts))
        })?;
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
    let mut value = json!(report);
    if !vanished.is_empty() {
        (value["vanished"], value["receipt"]) = (json!(vanished), json!(receipt));
    }
    session.report(&value, lines)
}

pub fn preview(session: &Session, paths: &[PathBuf]) -> Result<(), Failure> {
    read(session, paths, false)?.iter().try_for_each(|document| show(session, document))
}

pub fn note(session: &Session, id: &str, text: &str, metadata: &Metadata) -> Result<(), Failure> {
    let report = session.with_vault(|vault| Ok(vault.note(id, text, metadata)?))?;
    session.report(&report, ["Stored the note.".to_owned()])
}

pub fn erase(session: &Session, erasure: &Erasure) -> Result<(), Failure> {
    let receipt = session.with_vault(|vault| Ok(vault.erase(erasure)?))?;
    session.report(&receipt, itemise(&receipt))
}

fn read(
    session: &Session,
    paths: &[PathBuf],
    may_be_empty: bool,
) -> Result<Vec<SourceDocument>, Failure> {
    let Documents { documents, skipped } = read_documents(paths).map_err(veilrag::Error::from)?;
    for skipped in skipped {
        session.warn(&format!("Skipped {}: {}.", skipped.path.display(), skipped.reason));
    }
    if documents.is_empty() && !may_be_empty {
        let fault = "there is nothing to ingest there; give text, Markdown or JSON Lines files";
        return Err(veilrag::Error::BadRequest(fault.to_owned()).into());
    }
    Ok(documents)
}

fn itemise(receipt: &Receipt) -> Vec<String> {
    let Receipt { documents, notes, chunks, removed, rewritten, shredded, outdated_backups } =
        receipt;
    let pairs = |records: &Records| records.relations.iter().map(|ends| ends.join(" – ")).collect();
    let backups = outdated_backups
        .iter()
        .map(|backup| format!("{} ({:.0})", backup.path.display(), backup.made_at));
    let mut lines = Vec::new();
    for (title, items) in [
        ("Documents removed", documents),
        ("Notes removed", notes),
        ("Chunks removed, with their vectors", chunks),
        ("Entities removed", &removed.entities),
        ("Relations removed", &pairs(removed)),
        ("Entities that lost a source", &rewritten.entities),
        ("Relations that lost a source", &pairs(rewritten)),
        ("Backups that still hold erased data", &backups.collect()),
    ] {
        lines.extend((!items.is_empty()).then(|| format!("{title} ({}):", items.len())));
        lines.extend(items.iter().map(|item| format!("  {item}")));
    }
    lines.push(String::from(if *shredded {
        "Shredded: older ciphertext can no longer be opened, even with the vault's keys."
    } else {
        "Not shredded: run `erase --shred` to make older ciphertext useless too."
    }));
    lines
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
