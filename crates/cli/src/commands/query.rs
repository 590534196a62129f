//! One question, or a batch of them.

use std::path::Path;
use std::time::Instant;

use serde_json::json;
use veilrag::{Options, Query, Vault, read_queries};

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
    session.with_vault_from(open_for(texts.collect()), |vault| {
        let queries = rows.into_iter().map(|row| (row.id.clone(), as_asked(row.into(), arguments, vault)));
        let queries: Vec<_> = queries.collect();
        for (id, query) in &queries {
            vault.check_query(query).map_err(|cause| Failure::InBatch { id: id.clone(), cause })?;
        }
        for (id, query) in queries {
            let started = Instant::now();
            let found = vault.query(&query)?.found;
            let elapsed = started.elapsed();
            session.print_json(&json!({
                "id": id,
                "mode": found.mode,
                "entities": Vec::from_iter(found.entities.iter().map(|entity| &entity.name)),
                "relations": Vec::from_iter(found.relations.iter().map(|edge| [&edge.source, &edge.target])),
                "chunks": Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.id)),
                "documents": Vec::from_iter(found.chunks.iter().map(|chunk| &chunk.document)),
                "ms": (elapsed.as_secs_f64() * 1e5).round() / 100.0,
            }))?;
            vault.settle()?;
        }
        Ok(())
    })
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
