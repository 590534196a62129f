//! Documents in and out.

use std::path::Path;

use veilrag::{
    Erasure, ImportedVectors, Metadata, Receipt, Records, Timestamp, Vault, read_import,
};

use super::{count, describe};
use crate::failure::Failure;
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

pub fn note(session: &Session, id: &str, text: &str, metadata: &Metadata) -> Result<(), Failure> {
    let report = session.with_vault(|vault| Ok(vault.note(id, text, metadata)?))?;
    session.report(&report, ["Stored the note.".to_owned()])
}

pub fn erase(session: &Session, erasure: &Erasure) -> Result<(), Failure> {
    let mut vault = session.open(Vault::open)?;
    let receipt = vault.erase(erasure)?;
    vault.close()?;
    session.report(&receipt, itemise(&receipt))
}

pub(super) fn itemise(receipt: &Receipt) -> Vec<String> {
    let Receipt { documents, notes, chunks, removed, rewritten, shredded, .. } = receipt;
    let pairs = |records: &Records| records.relations.iter().map(|ends| ends.join(" – ")).collect();
    let dated = |path: &Path, made_at: Timestamp| format!("{} ({made_at:.0})", path.display());
    let backups = receipt.outdated_backups.iter().map(|it| dated(&it.path, it.made_at));
    let snapshots = receipt.outdated_snapshots.iter().map(|it| dated(&it.path, it.made_at));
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
        ("Snapshots to replace, which still return erased data", &snapshots.collect()),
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
