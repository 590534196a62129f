//! What anonymising may have missed, and putting that right.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use veilrag_anonymize::{Anonymizer, Doubt, Part, Rules, StoredRules};
use veilrag_graph::DocumentId;
use veilrag_ingest::SourceDocument;

use super::{Kept, SECRETS, Secrets, TEXT, parts};
use crate::catalog::TEXT_BLOCK_BYTES;
use crate::ingest::{BATCH_BYTES, Item, batches};
use crate::{Error, IngestReport, Vault};

/// How much is shown on each side of a miss.
const CONTEXT_BYTES: usize = 40;

/// Words that are still in a vault's documents, and may be an identifier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Miss {
    /// The words, as first written.
    pub text: String,
    /// Why they are suspect.
    pub doubt: Doubt,
    /// The ids of the documents that have them.
    pub documents: Vec<String>,
    /// Their first use.
    pub context: String,
}

impl Vault {
    /// Has the vault anonymise all that it ingests from now on, with `rules` beside those that it
    /// has. Documents that new rules affect are indexed again, and their old form is shredded.
    /// Returns their ids. A vault that has plain documents refuses.
    pub fn anonymize(&mut self, rules: &Rules) -> Result<Vec<String>, Error> {
        self.check_writable()?;
        let (catalog, key) = (&self.catalog, self.catalog.pseudonym_key());
        if catalog.anonymity.is_none()
            && (!catalog.is_empty() || catalog.live_documents().next().is_some())
        {
            let fault = "this vault has contents that are not anonymised, and a question cannot be \
                         put to both kinds; ingest into a new vault";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        let new = catalog.anonymity.clone().unwrap_or_default().with(rules, &key)?;
        self.tagger.for_anonymizing()?;
        if self.catalog.anonymity.as_ref() == Some(&new) {
            return Ok(Vec::new());
        }
        let (affected, is_used) = (self.scrub_again(&new)?, !self.catalog.annexes.is_empty());
        // The rules go in last, so after a crash the same call finishes the work and shreds.
        let mut edit = self.edit()?;
        let unfinished = edit.catalog().live_documents().filter(|(_, it)| !it.is_finished());
        let hides_more = is_used && !(rules.hide.is_empty() && rules.patterns.is_empty());
        let unfinished = Vec::from_iter(unfinished.filter(|_| hides_more).map(|(row, _)| row));
        unfinished.into_iter().for_each(|row| edit.drop_annexes_of(row));
        (edit.anonymity, edit.shredding) = (Some(new), hides_more);
        edit.commit().map(|_| affected)
    }

    /// Reads every document again with a lower bar, and gives the likeliest misses first.
    pub fn misses(&mut self) -> Result<Vec<Miss>, Error> {
        self.check_writable()?;
        let rules = self.catalog.anonymity.clone().ok_or(Error::NotAnonymized)?;
        let (tagger, key) = (self.tagger.for_anonymizing()?, self.catalog.pseudonym_key());
        let mut misses = BTreeMap::new();
        self.for_each_batch(|vault, items| {
            let anonymizer = Anonymizer::new(&key, &rules, &*tagger, vault.catalog.directory())?;
            let texts =
                items.iter().flat_map(|it| parts(&it.document).map(|part| (&it.document.id, part)));
            let sweep = |(id, part): (_, Part<'_>)| {
                Ok((id, part.text().to_owned(), anonymizer.sweep(part)?))
            };
            let swept: Result<Vec<_>, Error> =
                Vec::from_iter(texts).into_par_iter().map(sweep).collect();
            for (id, text, suspects) in swept? {
                for suspect in suspects {
                    let (span, words) = (&suspect.span, &text[suspect.span.clone()]);
                    let start = text.floor_char_boundary(span.start.saturating_sub(CONTEXT_BYTES));
                    let context = &text[start..text.floor_char_boundary(span.end + CONTEXT_BYTES)];
                    let miss = misses.entry(key.mark(words)).or_insert_with(|| Miss {
                        text: words.to_owned(),
                        doubt: suspect.doubt,
                        documents: Vec::new(),
                        context: Vec::from_iter(context.split_whitespace()).join(" "),
                    });
                    miss.doubt = miss.doubt.min(suspect.doubt);
                    miss.documents
                        .extend(Some(id).filter(|&id| miss.documents.last() != Some(id)).cloned());
                }
            }
            Ok(())
        })?;
        let mut misses = Vec::from_iter(misses.into_values());
        misses.sort_by(|a, b| (a.doubt, &a.text).cmp(&(b.doubt, &b.text)));
        Ok(misses)
    }

    fn scrub_again(&mut self, rules: &StoredRules) -> Result<Vec<String>, Error> {
        let (tagger, key) = (self.tagger.for_anonymizing()?, self.catalog.pseudonym_key());
        let mut affected = Vec::new();
        self.for_each_batch(|vault, items| {
            let anonymizer = Anonymizer::new(&key, rules, &*tagger, vault.catalog.directory())?;
            let mut changed = Vec::new();
            for mut item in items {
                let scrubbed = anonymizer.apply_rules(&parts(&item.document))?;
                if !scrubbed.originals.is_empty() {
                    item.take_in(scrubbed);
                    affected.push(item.document.id.clone());
                    changed.push(item);
                }
            }
            if changed.is_empty() {
                return Ok(());
            }
            let reader = changed.iter().find_map(|item| item.new.reader.as_ref());
            if let (Some(reader), None) = (reader, &vault.options.llm) {
                return Err(Error::BadRequest(format!(
                    "{reader} drew the graph of documents that must be indexed again; run this with \
                     --llm-url and --llm-model, so that it is not lost"
                )));
            }
            let (embedding, mut report) =
                (vault.catalog.embedding.clone(), IngestReport::default());
            vault.index_batch(changed, &embedding, &mut report)?;
            report.unfinished.first().map_or(Ok(()), |first| {
                let fault = format!("{} still has its old form, since {}", first.path, first.cause);
                Err(Error::BadRequest(fault))
            })
        })?;
        Ok(affected)
    }

    /// Gives `visit` every anonymised document as it is kept, a few at a time.
    fn for_each_batch(
        &mut self,
        mut visit: impl FnMut(&mut Self, Vec<Item>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let texts = self.catalog.annexes.iter().filter(|((_, name), _)| *name == TEXT);
        let sizes = Vec::from_iter(texts.map(|((row, _), it)| (*row, it.len() * TEXT_BLOCK_BYTES)));
        let (total, mut done) = (sizes.len() as u64, 0);
        for batch in batches(sizes, BATCH_BYTES, |(_, bytes)| *bytes) {
            let rows: Vec<DocumentId> = batch.iter().map(|(row, _)| *row).collect();
            let keys = |name| Vec::from_iter(rows.iter().map(|&row| (row, name)));
            let kept = self.edit()?.load_annexes::<Kept>(&keys(TEXT))?.into_iter().flatten();
            let secrets = self.edit()?.load_annexes::<Secrets>(&keys(SECRETS))?;
            let item = |((&row, Kept { path, title, text, format }), secrets)| {
                let new = self.catalog.document(row).clone();
                let document = SourceDocument {
                    id: new.id.clone(),
                    path,
                    file: None,
                    title,
                    text,
                    format,
                    is_partial: false,
                };
                Item { document, row: Some(row), new, secrets, replies: Vec::new() }
            };
            let items = rows.iter().zip(kept).zip(secrets).map(item).collect();
            visit(self, items)?;
            done += rows.len() as u64;
            self.options.progress("sweeping")(done, total);
        }
        Ok(())
    }
}
