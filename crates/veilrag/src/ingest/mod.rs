//! Takes in text: new documents, changed ones, and notes derived from others.

mod batch;
mod by_llm;

use std::collections::BTreeSet;
use std::path::Path;

pub(crate) use batch::Item;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use veilrag_graph::DocumentId;
use veilrag_ingest::{Format, Inventory, SourceDocument, check_documents};

use crate::blocks::encode;
use crate::catalog::{Catalog, DocumentRow};
use crate::{Date, Embedding, Error, Event, Vault};

/// About this much text is committed at a time: about twenty seconds of the local models on two
/// cores, and so the most that an interruption loses.
pub(crate) const BATCH_BYTES: usize = 128 << 10;

/// What is known of documents beside their text.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// Such as a patient's or a matter's number, to erase by or to grant access by. They add to
    /// those that a document has, so that no later ingest hides it from an erasure.
    pub labels: Vec<String>,
    /// Whether those take the place of the labels that a document has.
    pub relabel: bool,
    /// With none, a document that the vault has keeps its own.
    pub date: Option<Date>,
    /// For a note or a conversation's memory: the ids of the documents or chunks that it draws
    /// on. Erasing any of them erases it too.
    pub sources: Vec<String>,
}

/// What an ingest did with its documents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct IngestReport {
    /// Those with a new id.
    pub added: usize,
    /// Those that took the place of another text under their id.
    pub replaced: usize,
    /// Those whose text the vault had already.
    pub unchanged: usize,
    /// Those for which an LLM gave no usable reply. The same call asks again only what failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<Unfinished>,
    /// Records whose summary failed, and which show their first statements in its place.
    #[serde(skip)]
    pub unsummarized: usize,
}

impl std::ops::AddAssign for IngestReport {
    fn add_assign(&mut self, more: Self) {
        self.added += more.added;
        self.replaced += more.replaced;
        self.unchanged += more.unchanged;
        self.unfinished.extend(more.unfinished);
        self.unsummarized += more.unsummarized;
    }
}

/// A document that is not indexed, or still has its earlier text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unfinished {
    /// Its id.
    pub id: String,
    /// Its file.
    pub path: String,
    /// Why.
    pub cause: String,
}

/// A document, its row if the vault has it, and what that row is to be.
type Planned<'a> = (&'a SourceDocument, Option<DocumentId>, DocumentRow);

impl Vault {
    /// Adds `documents`, replaces those whose text has changed, and passes over the rest.
    ///
    /// It commits whole documents as it goes, so after an interruption the same call does only
    /// what is left.
    pub fn ingest<'a>(
        &mut self,
        documents: &'a [SourceDocument],
        metadata: &Metadata,
    ) -> Result<IngestReport, Error> {
        self.check_writable()?;
        check_documents(documents)?;
        let embedding = self.adoptable(Embedding::Model(self.embedder.id()?))?;
        let catalog = &self.catalog;
        let sources = metadata.source_rows(catalog)?;
        let (metadata, labels) = self.with_hidden_labels(metadata);
        let known: FxHashMap<_, _> =
            catalog.live_documents().map(|(row, known)| (&known.id, row)).collect();
        let is_note =
            |id| known.get(id).is_some_and(|&row| !catalog.document(row).derived_from.is_empty());
        if let Some(document) =
            documents.iter().find(|document| sources.is_empty() && is_note(&document.id))
        {
            let mend = "give the document an id of its own, or erase the note";
            return Err(Error::Conflict { kind: "the note", name: document.id.clone(), mend });
        }
        let plan = |document: &'a SourceDocument| -> Planned<'a> {
            let SourceDocument { id, file, title, text, format, .. } = document;
            let row = known.get(id).copied();
            let earlier = row.map(|row| catalog.document(row)).filter(|old| old.is_finished());
            let digest = match earlier {
                Some(earlier) if document.is_partial => earlier.digest,
                _ => catalog.digest(&encode(&(title, text, *format == Format::Markdown))),
            };
            let file = file.as_ref().map(|file| file.to_string_lossy().into_owned());
            let new = DocumentRow { file, ..DocumentRow::new(id, digest, text.chars().count()) };
            (document, row, metadata.describe(new, row.map(|row| catalog.document(row)), &sources))
        };
        // What an LLM has read is not given up for what rules would find.
        let reader = self.options.llm.as_ref().map(|llm| llm.name());
        let is_unchanged = |(document, row, new): &Planned<'_>| {
            let old = row.map(|row| catalog.document(row)).filter(|old| old.digest == new.digest);
            old.is_some_and(|old| {
                reader.is_none() || document.is_partial || old.reader.as_deref() == reader
            })
        };
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            documents.iter().map(plan).partition(is_unchanged);
        if let Some((document, ..)) = changed.iter().find(|it| metadata.changes_hands(catalog, it))
        {
            let mend = "it has other text and other labels, whose holders would see the new text. \
                        Give the new one an id of its own, or give all the labels, or use --relabel";
            return Err(Error::Conflict { kind: "a document", name: document.id.clone(), mend });
        }
        let mut report = IngestReport { unchanged: unchanged.len(), ..IngestReport::default() };

        let (mut edit, mut relabelled) = (self.edit()?, Vec::new());
        for (row, new) in unchanged.into_iter().filter_map(|(_, row, new)| Some((row?, new))) {
            let DocumentRow { reader, aliases, labels, .. } = edit.catalog().document(row).clone();
            relabelled.extend((labels != new.labels).then_some(row));
            edit.put_document(Some(row), DocumentRow { reader, aliases, ..new });
        }
        edit.add_secrets(&relabelled, &labels)?;
        edit.commit()?;

        let (total, mut done) = (changed.len() as u64, 0);
        for batch in batches(changed, BATCH_BYTES, |(document, ..)| document.text.len()) {
            self.options.tell(Event::Documents { done, total });
            done += batch.len() as u64;
            let item = |(document, row, new): Planned<'_>| Item {
                document: document.clone(),
                row,
                new,
                secrets: None,
                replies: Vec::new(),
            };
            let mut items: Vec<_> = batch.into_iter().map(item).collect();
            self.scrub_items(&mut items, &labels)?;
            self.index_batch(items, &embedding, &mut report)?;
        }
        self.options.tell(Event::Documents { done, total });
        Ok(report)
    }

    /// The ids of documents that were once read from where `found` searched, and whose file is
    /// gone or no longer has them. A file that was skipped, or that failed, is not gone.
    pub fn vanished(&self, found: &Inventory) -> Result<Vec<String>, Error> {
        self.check_usable()?;
        let Inventory { roots, files: read, ids: present } = found;
        let roots: FxHashSet<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
        let is_within = |file: &String| {
            Path::new(file).ancestors().any(|part| roots.contains(&part.to_string_lossy()))
        };
        let is_accounted_for = |file: &String| {
            read.contains(Path::new(file)) || matches!(Path::new(file).try_exists(), Ok(false))
        };
        let known = self.catalog.live_documents().map(|(_, known)| known);
        let gone = known.filter(|known| {
            !present.contains(&known.id)
                && known.file.as_ref().is_some_and(|file| is_within(file) && is_accounted_for(file))
        });
        Ok(gone.map(|known| known.id.clone()).collect())
    }

    /// Stores `text` as a note that draws on the sources of `metadata`, and is erased with any of
    /// them. It may replace an earlier note, but never a document.
    pub fn note(
        &mut self,
        id: &str,
        text: &str,
        metadata: &Metadata,
    ) -> Result<IngestReport, Error> {
        if metadata.sources.is_empty() || metadata.sources.iter().any(|source| source == id) {
            let fault = "a note needs sources other than itself; give the ids of what it draws on";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        if self
            .catalog
            .live_documents()
            .any(|(_, known)| known.id == id && known.derived_from.is_empty())
        {
            let mend = "give the note an id of its own";
            return Err(Error::Conflict { kind: "the document", name: id.to_owned(), mend });
        }
        let (path, id, text) = (format!("note:{id}"), id.to_owned(), text.to_owned());
        self.ingest(
            &[SourceDocument {
                id,
                path,
                file: None,
                title: None,
                text,
                format: Format::Plain,
                is_partial: false,
            }],
            metadata,
        )
    }
}

/// Cuts `items` into runs that each end with the one that takes them past `limit`.
pub(crate) fn batches<T>(
    items: Vec<T>,
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter();
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(item) = (bytes < limit).then(|| items.next()).flatten() {
            bytes += size(&item);
            batch.push(item);
        }
        Some(batch).filter(|batch| !batch.is_empty())
    })
}

impl Metadata {
    /// The documents that `sources` names, outright or by a chunk.
    pub(crate) fn source_rows(&self, catalog: &Catalog) -> Result<BTreeSet<DocumentId>, Error> {
        if self.labels.iter().any(|label| label.trim().is_empty()) {
            return Err(Error::BadRequest("a label is empty; give it some text".to_owned()));
        }
        let chunks = catalog.chunks_named(&self.sources)?;
        Ok(chunks.into_iter().filter_map(|row| catalog.chunk(row).document).collect())
    }

    /// Whether new text comes with a new label and without an old one, as when two wards number
    /// their rows alike.
    fn changes_hands(&self, catalog: &Catalog, (_, row, new): &Planned<'_>) -> bool {
        row.map(|row| catalog.document(row)).is_some_and(|old| {
            let is_given = |label: &String| self.labels.iter().any(|it| it.trim() == label);
            let is_swapped =
                new.labels.len() > old.labels.len() && !old.labels.iter().all(is_given);
            !self.relabel && old.is_finished() && old.digest != new.digest && is_swapped
        })
    }

    /// Fills in a document's row, keeping the labels, the sources and any date of the `old` one.
    pub(crate) fn describe(
        &self,
        mut new: DocumentRow,
        old: Option<&DocumentRow>,
        sources: &BTreeSet<DocumentId>,
    ) -> DocumentRow {
        let mut seen = FxHashSet::default();
        let kept = old.iter().filter(|_| !self.relabel).flat_map(|old| &old.labels);
        let labels = kept.chain(&self.labels);
        let labels = labels.map(|label| label.trim()).filter(|&label| seen.insert(label));
        (new.labels, new.date) = (labels.map(str::to_owned).collect(), self.date);
        let mut sources = sources.clone();
        if let Some(old) = old {
            new.date = new.date.or(old.date);
            new.stored_at[0] = old.stored_at[0];
            if new.digest == old.digest {
                (new.stored_at, new.characters) = (old.stored_at, old.characters);
            }
            sources.extend(&old.derived_from);
        }
        DocumentRow { derived_from: sources.into_iter().collect(), ..new }
    }
}
