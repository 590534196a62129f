//! Turns a few documents into one commit.

use rayon::prelude::*;
use veilrag_graph::{Corpus, DocumentId};
use veilrag_ingest::{SourceDocument, Window, assemble, cut, extract};

use super::{IngestReport, Unfinished};
use crate::anonymity::Secrets;
use crate::catalog::{AnnexKey, DocumentRow};
use crate::{Embedding, Error, Vault};

/// A document as it will be indexed.
pub(crate) struct Item {
    pub(crate) document: SourceDocument,
    /// Its row, if the vault has one for it.
    pub(crate) row: Option<DocumentId>,
    /// What that row is to be.
    pub(crate) new: DocumentRow,
    /// If it is anonymised.
    pub(crate) secrets: Option<Secrets>,
    /// Where an LLM's replies about it are kept.
    pub(crate) replies: Vec<AnnexKey>,
}

impl Vault {
    pub(crate) fn index_batch(
        &mut self,
        mut items: Vec<Item>,
        embedding: &Embedding,
        report: &mut IngestReport,
    ) -> Result<(), Error> {
        let embedder = self.embedder.matching(embedding)?;
        let window =
            Window { tokens: embedder.window(), count: &|text| embedder.count_tokens(text) };
        let llm = self.options.llm.clone();
        let corpus = if llm.is_some() {
            self.extract_by_llm(&mut items, window, report)?
        } else {
            // Anonymising has run the tagger already, and left it nothing to find.
            let is_tagged = self.catalog.anonymity.is_some();
            let tagger = if is_tagged { None } else { self.tagger.load()? };
            extract(
                &documents(&items),
                window,
                tagger.as_deref(),
                &self.options.progress("extracting"),
            )?
        };

        let mut edit = self.edit()?;
        edit.embedding = embedding.clone();
        edit.remove_chunks_of(&items.iter().filter_map(|item| item.row).collect())?;
        let (mut rows, mut replaced) = (Vec::new(), 0);
        for Item { document, row, new, secrets, replies } in items {
            replaced +=
                usize::from(row.is_some_and(|row| edit.catalog().document(row).is_finished()));
            let reader = llm.as_ref().map(|llm| llm.name().to_owned());
            let row = edit.put_document(row, DocumentRow { reader, ..new });
            edit.drop_annexes_of(row);
            replies.iter().for_each(|key| edit.keep_annex(key));
            secrets.iter().for_each(|secrets| edit.put_secrets(row, &document, secrets));
            rows.push(row);
        }
        edit.add(corpus, &rows)?;
        let summaries = edit.due_summaries();
        edit.commit()?;
        report.replaced += replaced;
        report.added += rows.len() - replaced;
        if let Some(llm) = &llm {
            report.unsummarized += self.summarize(llm, &summaries)?;
        }
        Ok(())
    }

    /// Takes the documents that fail out of `items`, and reports them.
    fn extract_by_llm(
        &mut self,
        items: &mut Vec<Item>,
        window: Window<'_>,
        report: &mut IngestReport,
    ) -> Result<Corpus, Error> {
        let llm = self.options.llm.clone().expect("the caller has checked");
        let chunks = cut(&documents(items), window)?;
        // The replies need a document to be erased with, by its id or by its labels.
        let mut edit = self.edit()?;
        for item in items.iter_mut().filter(|item| item.row.is_none()) {
            let unfinished =
                DocumentRow { digest: [0; 16], aliases: Vec::new(), ..item.new.clone() };
            item.row = Some(edit.put_document(None, unfinished));
        }
        edit.commit()?;

        let rows = items.iter().filter_map(|item| item.row);
        let readings = self.read_by_llm(&llm, rows.zip(chunks).collect())?;
        let mut found = Vec::new();
        for (mut item, reading) in std::mem::take(items).into_iter().zip(readings) {
            match reading {
                Ok(chunks) => {
                    item.replies = chunks.iter().map(|(.., key)| *key).collect();
                    found
                        .push(chunks.into_iter().map(|(chunk, found, _)| (chunk, found)).collect());
                    items.push(item);
                }
                Err(cause) => {
                    let SourceDocument { id, path, .. } = item.document;
                    report.unfinished.push(Unfinished { id, path, cause });
                }
            }
        }
        Ok(assemble(&documents(items), found))
    }
}

fn documents(items: &[Item]) -> Vec<SourceDocument> {
    items.par_iter().map(|item| item.document.clone()).collect()
}
