//! Cuts documents into chunks and draws a first graph from them, by a tagger and rules or
//! from what an LLM found.
//!
//! What a document gives depends on that document and the models alone, so a vault can add and
//! erase documents in any order.

mod by_llm;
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
use veilrag_models::Tagger;

pub use self::by_llm::{Extraction, summary_from_reply, summary_prompt};
use self::findings::{Finding, Subject};
use self::outline::Outline;
use crate::documents::SourceDocument;
use crate::error::{Error, Fault, check_name};
use crate::graph::Graph;
use crate::limits::MIN_WINDOW_TOKENS;
use crate::progress::Progress;
use crate::{fold, text};

/// How much text the embedder takes at once.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The most that `count` may give for a chunk's headings, a newline and its text.
    pub tokens: usize,
    /// The embedder's own count of a text's tokens.
    pub count: &'a (dyn Fn(&str) -> usize + Sync),
}

/// Makes a corpus with no vectors. Blank documents and repeated ids are refused. With no
/// `tagger`, names are found by their capitals alone.
///
/// `progress` is told the bytes of text done and the bytes in all, from any thread.
pub fn extract(
    documents: &[SourceDocument],
    window: Window<'_>,
    tagger: Option<&dyn Tagger>,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Corpus, Error> {
    let read = |outline: &Outline<'_>, cuts: &[_]| passages::read(outline, cuts, window, tagger);
    Ok(join(documents, cut_and(documents, window, progress, read)?))
}

/// Each document's chunks, for an LLM to read. It refuses what [`extract`] does.
pub fn cut(documents: &[SourceDocument], window: Window<'_>) -> Result<Vec<Vec<Chunk>>, Error> {
    let all = cut_and(documents, window, &|_, _| (), |_, cuts| Ok(vec![(); cuts.len()]))?;
    Ok(all
        .into_iter()
        .map(|chunks| chunks.into_iter().map(|(chunk, ())| chunk).collect())
        .collect())
}

/// The corpus of `documents`, from each one's chunks and what an LLM found in them.
pub fn assemble(documents: &[SourceDocument], found: Vec<Vec<(Chunk, Extraction)>>) -> Corpus {
    let findings = |chunks: Vec<(Chunk, Extraction)>| {
        chunks.into_iter().map(|(chunk, extraction)| (chunk, extraction.findings())).collect()
    };
    join(documents, found.into_iter().map(findings).collect())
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

/// Each document's chunks, with what `read` makes of each.
fn cut_and<T: Send>(
    documents: &[SourceDocument],
    window: Window<'_>,
    progress: &(dyn Fn(u64, u64) + Sync),
    read: impl Fn(&Outline<'_>, &[chunks::Cut]) -> Result<Vec<T>, Error> + Sync,
) -> Result<Vec<Vec<(Chunk, T)>>, Error> {
    if window.tokens < MIN_WINDOW_TOKENS {
        return Err(Error::WindowTooSmall(window.tokens));
    }
    check_documents(documents)?;
    let total = documents.iter().map(|document| document.text.len() as u64).sum();
    let progress = Progress::start(total, progress);
    let one = |document: &SourceDocument| {
        let text = text::tidy(&document.text);
        let outline = Outline::new(&text, document.title.as_deref(), document.format);
        let cuts = chunks::cut(&outline, window, &progress);
        let findings = read(&outline, &cuts)?;
        let chunks = cuts.into_iter().enumerate().map(|(index, cut)| Chunk {
            id: format!("{}-chunk-{index:03}", document.id),
            path: document.path.clone(),
            headings: cut.headings,
            text: [&text[cut.table_header], &text[cut.span]].concat(),
            ..Chunk::default()
        });
        Ok(chunks.zip(findings).collect())
    };
    let all = documents.par_iter().map(one).collect();
    progress.finish();
    all
}

fn join(documents: &[SourceDocument], extracted: Vec<Vec<(Chunk, Vec<Finding>)>>) -> Corpus {
    let (mut graph, mut spellings, mut chunks) =
        (Graph::default(), FxHashMap::default(), Vec::new());
    // The first spelling of a name stands for the others.
    let mut spelled = |name: String| spellings.entry(fold(&name)).or_insert(name).clone();
    for (row, document_chunks) in extracted.into_iter().enumerate() {
        for (chunk, findings) in document_chunks {
            for finding in findings {
                let subject = match finding.subject {
                    Subject::Entity(name) => Subject::Entity(spelled(name)),
                    Subject::Relation(ends) => Subject::Relation(ends.map(&mut spelled)),
                };
                add(&mut graph, Finding { subject, ..finding }, chunks.len() as ChunkId);
            }
            chunks.push(Chunk { document: Some(row as DocumentId), ..chunk });
        }
    }
    let ids = documents.iter().map(|document| Document { id: document.id.clone() });
    graph.into_corpus(ids.collect(), chunks)
}

fn add(graph: &mut Graph, finding: Finding, chunk: ChunkId) {
    let Finding { subject, label, description, salience } = finding;
    let (record, weight) = match subject {
        Subject::Entity(name) => {
            let row = graph.entity(&name);
            (&mut graph.entities[row], 0.0)
        }
        Subject::Relation([a, b]) if a == b => return,
        Subject::Relation([a, b]) => {
            let row = graph.relation([&a, &b]);
            (&mut graph.relations[row], 1.0)
        }
    };
    if record.fragments.last().is_some_and(|last| last.sources == [chunk]) {
        return;
    }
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
