//! One question, or a batch of them.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use veilrag::{Error, Filter, Options, Query, SharedVault, Unranked, Vault, read_queries};

use crate::arguments::QueryArguments;
use crate::failure::Failure;
use crate::session::Session;

/// A query's id, what it fetched, and how long that took.
type Fetched = (Value, Unranked, Duration);

pub fn run(session: &Session, arguments: &QueryArguments) -> Result<(), Failure> {
    if let Some(path) = &arguments.batch {
        return batch(session, path, arguments);
    }
    let query = as_asked(Query::new(arguments.text.clone().unwrap_or_default()), arguments);
    let mut vault = open_for(session, std::slice::from_ref(&query))?;
    let fetched = vault
        .retrieve(&Query { limits: Some(arguments.search.limits(&vault, u32::MAX)), ..query })?;
    vault.close()?;
    let answer = fetched.finish()?;
    if session.json { session.print_json(&answer.data()) } else { session.print(&answer.context()) }
}

/// Opens the vault for queries that share a filter.
pub(super) fn open_for(session: &Session, upcoming: &[Query]) -> Result<Vault, Failure> {
    let open = |directory: &Path, options| {
        Vault::open(directory, Options { upcoming: upcoming.to_vec(), ..options })
    };
    let vault = session.open(open)?;
    let filter = upcoming.first().map(|query| &query.filter).filter(|it| **it != Filter::default());
    if filter.is_some_and(|filter| vault.count_documents(filter) == 0) {
        session
            .warn("No document passes the filter; `documents` lists ids, paths, labels and dates.");
    }
    Ok(vault)
}

fn batch(session: &Session, path: &Path, arguments: &QueryArguments) -> Result<(), Failure> {
    let rows = read_queries(path).map_err(Error::from)?.into_iter();
    let (ids, queries): (Vec<_>, Vec<_>) =
        rows.map(|row| (row.id.clone(), as_asked(row.into(), arguments))).unzip();
    let mut vault = open_for(session, &queries)?;
    let (limits, is_reranked) =
        (Some(arguments.search.limits(&vault, u32::MAX)), queries[0].rerank);
    let queries =
        Vec::from_iter(ids.into_iter().zip(queries.into_iter().map(|it| Query { limits, ..it })));
    for (id, query) in &queries {
        vault.check_query(query).map_err(|cause| Failure::InBatch { id: id.clone(), cause })?;
    }
    // The store could time any reranking between queries, so that waits until the vault is closed.
    let mut waiting = Vec::new();
    let mut take = |fetched: Fetched| {
        if is_reranked {
            waiting.push(fetched);
        } else {
            print_line(session, fetched)?;
        }
        Ok(())
    };
    if arguments.clients > 1 {
        let shared = SharedVault::new(vault);
        together(&shared, queries, arguments.clients.into(), take)?;
        vault = shared.into_inner();
    } else {
        for (id, query) in queries {
            let started = Instant::now();
            take((id, vault.retrieve(&query)?, started.elapsed()))?;
            vault.settle()?;
        }
    }
    vault.close()?;
    waiting.into_iter().try_for_each(|fetched| {
        session.carry_on()?;
        print_line(session, fetched)
    })
}

/// Keeps `clients` queries under way, and gives `take` their results in the batch's order.
fn together(
    vault: &SharedVault,
    queries: Vec<(Value, Query)>,
    clients: usize,
    mut take: impl FnMut(Fetched) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut asked =
        queries.into_iter().map(|(id, query)| (id, Instant::now(), vault.submit(query)));
    let mut under_way: VecDeque<_> = asked.by_ref().take(clients).collect();
    while let Some((id, started, answer)) = under_way.pop_front() {
        take((id, answer()?, started.elapsed()))?;
        under_way.extend(asked.next());
    }
    Ok(())
}

fn print_line(session: &Session, (id, fetched, elapsed): Fetched) -> Result<(), Failure> {
    let answer = fetched.finish()?;
    let (found, elapsed) = (answer.found, elapsed + answer.timings.rerank);
    let mut line = json!({
        "id": id,
        "mode": found.mode,
        "entities": Vec::from_iter(found.entities.iter().map(|entity| &entity.name)),
        "relations": Vec::from_iter(found.relations.iter().map(|edge| [&edge.source, &edge.target])),
        "chunks": Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.id)),
        "documents": Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.document)),
        "ms": (elapsed.as_secs_f64() * 1e5).round() / 100.0,
    });
    if found.mode == veilrag::Mode::Multihop {
        line["paths"] = json!(Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.trail)));
    }
    session.print_json(&line)
}

fn as_asked(query: Query, arguments: &QueryArguments) -> Query {
    arguments.search.shape(Query {
        mode: arguments.mode,
        chunk_pick: arguments.chunk_pick.into(),
        ..query
    })
}
