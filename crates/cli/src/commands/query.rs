//! One question, or a batch of them.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use veilrag::{Options, Query, Retrieved, SharedVault, Vault, read_queries};

use crate::arguments::QueryArguments;
use crate::failure::Failure;
use crate::session::Session;

pub fn run(session: &Session, arguments: &QueryArguments) -> Result<(), Failure> {
    if let Some(path) = &arguments.batch {
        return batch(session, path, arguments);
    }
    let question = Query::new(arguments.text.clone().unwrap_or_default());
    session.with_vault_from(open_for(vec![question.clone()]), |vault| {
        let answer = vault.query(&as_asked(question, arguments, vault))?;
        if session.json {
            session.print_json(&answer.data())
        } else {
            session.print(&answer.context())
        }
    })
}

fn batch(session: &Session, path: &Path, arguments: &QueryArguments) -> Result<(), Failure> {
    let rows = read_queries(path).map_err(veilrag::Error::from)?;
    let texts = rows.iter().filter(|row| row.vectors.is_none()).cloned().map(Query::from);
    let mut vault = session.open(open_for(texts.collect()))?;
    let queries =
        rows.into_iter().map(|row| (row.id.clone(), as_asked(row.into(), arguments, &vault)));
    let queries: Vec<_> = queries.collect();
    for (id, query) in &queries {
        vault.check_query(query).map_err(|cause| Failure::InBatch { id: id.clone(), cause })?;
    }
    if arguments.clients > 1 {
        let shared = SharedVault::new(vault);
        together(session, &shared, queries, arguments.clients.into())?;
        return Ok(shared.into_inner().close()?);
    }
    for (id, query) in queries {
        let started = Instant::now();
        print_line(session, &id, &vault.query(&query)?.found, started)?;
        vault.settle()?;
    }
    Ok(vault.close()?)
}

/// Keeps `clients` queries under way, and prints their lines in the batch's order.
fn together(
    session: &Session,
    vault: &SharedVault,
    queries: Vec<(Value, Query)>,
    clients: usize,
) -> Result<(), Failure> {
    let mut asked =
        queries.into_iter().map(|(id, query)| (id, Instant::now(), vault.submit(query)));
    let mut under_way: VecDeque<_> = asked.by_ref().take(clients).collect();
    while let Some((id, started, answer)) = under_way.pop_front() {
        print_line(session, &id, &answer()?.found, started)?;
        under_way.extend(asked.next());
    }
    Ok(())
}

fn print_line(
    session: &Session,
    id: &Value,
    found: &Retrieved,
    started: Instant,
) -> Result<(), Failure> {
    let elapsed = started.elapsed();
    session.print_json(&json!({
        "id": id,
        "mode": found.mode,
        "entities": Vec::from_iter(found.entities.iter().map(|entity| &entity.name)),
        "relations": Vec::from_iter(found.relations.iter().map(|edge| [&edge.source, &edge.target])),
        "chunks": Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.id)),
        "documents": Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.document)),
        "ms": (elapsed.as_secs_f64() * 1e5).round() / 100.0,
    }))
}

fn open_for(upcoming: Vec<Query>) -> impl Fn(&Path, Options) -> Result<Vault, veilrag::Error> {
    move |directory, options| {
        Vault::open(directory, Options { upcoming: upcoming.clone(), ..options })
    }
}

fn as_asked(query: Query, arguments: &QueryArguments, vault: &Vault) -> Query {
    let limits = Some(arguments.limits.over(vault.settings().limits));
    Query { mode: arguments.mode, chunk_pick: arguments.chunk_pick.into(), limits, ..query }
}
