//! One function for each command.

pub mod anonymity;
pub mod ask;
pub mod attest;
pub mod audit;
pub mod contents;
pub mod eval;
pub mod graph;
pub mod ingest;
pub mod keys;
pub mod migrate;
pub mod query;
pub mod report;
pub mod serve;
pub mod snapshot;
pub mod tenant;
pub mod upkeep;

use veilrag::Counts;

/// Such as "1 entity" or "2 entities".
fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

fn describe(counts: Counts) -> String {
    let Counts { documents, chunks, entities, relations } = counts;
    let [documents, chunks] = [count(documents, "document"), count(chunks, "chunk")];
    format!(
        "{documents}, {chunks}, {} and {}",
        count(entities, "entity"),
        count(relations, "relation")
    )
}
