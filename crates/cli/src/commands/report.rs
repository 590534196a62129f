//! What the vault holds.

use veilrag::{DocumentInfo, Embedding, Index, Status};

use super::{count, describe};
use crate::failure::Failure;
use crate::session::Session;

pub fn status(session: &Session) -> Result<(), Failure> {
    let status = session.with_vault(|vault| Ok(vault.status()?))?;
    let Status {
        counts,
        settings,
        index,
        is_snapshot,
        anonymized,
        embedding,
        shape,
        store,
        store_bytes,
        leftovers,
        backups,
        snapshots,
        format,
        scheme,
    } = &status;
    let embedder = match embedding {
        Embedding::Model(id) => id.name.as_str(),
        Embedding::Foreign { .. } => "a bundle's unknown model (queries as vectors only)",
    };
    let limits = settings.limits.named().map(|(name, limit)| format!("{name} {limit}"));
    let trees = shape
        .trees
        .iter()
        .map(|tree| format!("{} blocks of {} bytes", tree.blocks, tree.block_bytes));
    let rounds = shape.rounds.chunk_by(|a, b| a == b).map(|same| match same {
        [one] => one.blocks.to_string(),
        _ => format!("{} × {}", same.len(), same[0].blocks),
    });
    let lower = |name: &dyn std::fmt::Debug| format!("{name:?}").to_lowercase();
    let chosen = if settings.index == Index::Auto { ", chosen by size" } else { "" };
    let mut lines = vec![
        format!("Holds     {}{}", describe(*counts), if *anonymized { ", anonymised" } else { "" }),
        format!("Embedder  {embedder}, {} dimensions", embedding.dimension()),
        format!("Limits    {}", limits.join(", ")),
        format!("Index     {}{chosen}", lower(index)),
        format!("Format    {format}, scheme {}", &scheme[..16]),
    ];
    lines.extend(store.iter().map(|store| format!("Store     {store}")));
    let megabytes = store_bytes.div_ceil(1_000_000);
    if *is_snapshot {
        lines.push(format!("Size      {megabytes} MB"));
        lines.push("Snapshot  read-only; its store sees when queries touch the same record".into());
    } else {
        let (memory, levels) = (lower(&settings.memory), shape.trees[0].levels);
        lines.extend([
            format!("Size      up to {megabytes} MB, and as much again in a rebuild"),
            format!("Memory    {memory}, with {levels} levels in the store"),
            format!("Capacity  {}", Vec::from_iter(trees).join(" and ")),
            format!("A query   reads {} blocks", Vec::from_iter(rounds).join(" and then ")),
        ]);
    }
    lines.extend(
        leftovers.iter().map(|it| format!("Leftovers perhaps in {it}; see `migrate --clear`")),
    );
    let backups = backups.iter().map(|it| ("Backup", &it.path, it.made_at, it.outdated));
    let snapshots = snapshots.iter().map(|it| ("Snapshot", &it.path, it.made_at, it.outdated));
    lines.extend(backups.chain(snapshots).map(|(kind, path, made_at, outdated)| {
        let state = if outdated { ", holds erased data" } else { "" };
        format!("{kind:<10}{} ({made_at:.0}{state})", path.display())
    }));
    session.report(&status, lines)
}

pub fn documents(session: &Session) -> Result<(), Failure> {
    let documents = session.with_vault(|vault| Ok(vault.documents()?))?;
    let line = |DocumentInfo { id, path, chunks, labels, date, sources, .. }: &DocumentInfo| {
        let mut fields = match chunks {
            0 => vec![id.clone(), "an LLM has not finished it; ingest it again".to_owned()],
            _ => vec![id.clone(), path.clone(), count(*chunks, "chunk")],
        };
        fields.extend(date.map(|date| date.to_string()));
        fields.extend((!labels.is_empty()).then(|| format!("[{}]", labels.join(", "))));
        fields.extend((!sources.is_empty()).then(|| format!("from {}", sources.join(", "))));
        fields.join("  ")
    };
    session.report(&documents, documents.iter().map(line))
}
