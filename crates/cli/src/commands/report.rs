//! What the vault holds.

use veilrag::{DocumentInfo, Embedding, Status};

use super::{count, describe};
use crate::failure::Failure;
use crate::session::Session;

pub fn status(session: &Session) -> Result<(), Failure> {
    let status = session.with_vault(|vault| Ok(vault.status()?))?;
    let Status {
        counts,
        settings,
        anonymized,
        embedding,
        shape,
        store,
        store_bytes,
        leftovers,
        backups,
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
    let rounds = shape.rounds.iter().map(|round| round.blocks.to_string());
    let memory = format!("{:?}", settings.memory).to_lowercase();
    let mut lines = vec![
        format!("Holds     {}{}", describe(*counts), if *anonymized { ", anonymised" } else { "" }),
        format!("Embedder  {embedder}, {} dimensions", embedding.dimension()),
        format!("Limits    {}", limits.join(", ")),
        format!("Memory    {memory}, with {} levels in the store", shape.trees[0].levels),
        format!("Capacity  {}", Vec::from_iter(trees).join(" and ")),
        format!("A query   reads {} blocks", Vec::from_iter(rounds).join(" and then ")),
        format!("Format    {format}, scheme {}", &scheme[..16]),
    ];
    lines.extend(store.iter().map(|store| format!("Store     {store}")));
    lines.push(format!(
        "Size      up to {} MB, and as much again in a rebuild",
        store_bytes.div_ceil(1_000_000)
    ));
    lines.extend(
        leftovers.iter().map(|it| format!("Leftovers perhaps in {it}; see `migrate --clear`")),
    );
    lines.extend(backups.iter().map(|backup| {
        let state = if backup.outdated { ", holds erased data" } else { "" };
        format!("Backup    {} ({:.0}{state})", backup.path.display(), backup.made_at)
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
