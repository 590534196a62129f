//! Cuts documents into chunks and draws a first graph from them, with no model.
//!
//! What a document gives depends on that document and the window alone, so a vault can add and
//! erase documents in any order.

mod chunks;
mod findings;
mod outline;
mod passages;
mod selection;
mod surnames;

use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use veilrag_graph::{Chunk, ChunkId, Corpus, Document, DocumentId, Fragment, Origin};

use self::findings::{Finding, Subject};
use self::outline::Outline;
use crate::documents::SourceDocument;
use crate::error::{Error, Fault, check_name};
use crate::graph::Graph;
use crate::limits::MIN_WINDOW_TOKENS;
use crate::progress::Progress;
use crate::text;

/// How much text the embedder takes at once.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The most that `count` may give for a chunk's headings, a newline and its text.
    pub tokens: usize,
    /// The embedder's own count of a text's tokens.
    pub count: &'a (dyn Fn(&str) -> usize + Sync),
}

/// Makes a corpus with no vectors. Blank documents and repeated ids are refused.
///
/// `progress` is told the bytes of text done and the bytes in all, from any thread.
pub fn extract(
    documents: &[SourceDocument],
    window: Window<'_>,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Corpus, Error> {
    if window.tokens < MIN_WINDOW_TOKENS {
        return Err(Error::WindowTooSmall(window.tokens));
    }
    check_documents(documents)?;
    let total = documents.iter().map(|document| document.text.len() as u64).sum();
    let progress = Progress::start(total, progress);
    let extracted: Vec<_> =
        documents.par_iter().map(|document| extract_one(document, window, &progress)).collect();

    let mut graph = Graph::default();
    let mut chunks = Vec::new();
    for (row, document_chunks) in extracted.into_iter().enumerate() {
        for (chunk, findings) in document_chunks {
            for finding in findings {
                add(&mut graph, finding, chunks.len() as ChunkId);
            }
            chunks.push(Chunk { document: Some(row as DocumentId), ..chunk });
        }
    }
    progress.finish();
    let ids = documents.iter().map(|document| document.id.clone());
    let documents = ids.map(|id| Document { id }).collect();
    Ok(graph.into_corpus(documents, chunks))
}

/// Refuses what [`extract`] would: blank documents, and ids that are repeated, empty or too long.
pub fn check_documents(documents: &[SourceDocument]) -> Result<(), Error> {
    let mut paths_by_id = FxHashMap::default();
    for SourceDocument { id, path, text, .. } in documents {
        check_name("the document id", id).map_err(|fault| fault.in_file(Path::new(path)))?;
        if text::is_blank(&text::tidy(text)) {
            return Err(
                Fault::new("the document is blank", "leave it out").in_file(Path::new(path))
            );
        }
        if let Some(first) = paths_by_id.insert(id, path) {
            let [id, first, second] = [id, first, path].map(String::clone);
            return Err(Error::ClashingIds { id, first, second });
        }
    }
    Ok(())
}

fn extract_one(
    document: &SourceDocument,
    window: Window<'_>,
    progress: &Progress<'_>,
) -> Vec<(Chunk, Vec<Finding>)> {
    let text = text::tidy(&document.text);
    let outline = Outline::new(&text, document.title.as_deref(), document.format);
    let cuts = chunks::cut(&outline, window, progress);
    let findings = passages::read(&outline, &cuts, window);
    let chunks = cuts.into_iter().enumerate().map(|(index, cut)| Chunk {
        id: format!("{}-chunk-{index:03}", document.id),
        path: document.path.clone(),
        headings: cut.headings,
        text: [&text[cut.table_header], &text[cut.span]].concat(),
        ..Chunk::default()
    });
    chunks.zip(findings).collect()
}

fn add(graph: &mut Graph, finding: Finding, chunk: ChunkId) {
    let Finding { subject, label, description, salience } = finding;
    let (record, weight) = match subject {
        Subject::Entity(name) => {
            let row = graph.entity(&name);
            (&mut graph.entities[row], 0.0)
        }
        Subject::Relation([a, b]) => {
            let row = graph.relation([&a, &b]);
            (&mut graph.relations[row], 1.0)
        }
    };
    // Most records have one source, and a vector's first growth is to four.
    if record.fragments.is_empty() {
        record.fragments.reserve_exact(1);
    }
    record.fragments.push(Fragment {
        origin: Origin::Extracted,
        sources: vec![chunk],
        further_sources: Vec::new(),
        label,
        description,
        weight,
        salience,
        created_at: None,
    });
}
