//! A vault whose documents are anonymised: its rules, its questions, and the way back.

mod scrubber;
mod second_look;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
pub use scrubber::Scrubber;
pub use second_look::Miss;
use serde::{Deserialize, Serialize};
use veilrag_anonymize::{Anonymizer, Directory, Kind, Part, Pseudonym, Scrubbed};
use veilrag_graph::DocumentId;
use veilrag_ingest::{Format, Keywords, SourceDocument};

use crate::catalog::{AnnexKey, Digest};
use crate::edit::Edit;
use crate::ingest::Item;
use crate::{Error, Filter, Metadata, Query, Vault};

/// What a document's pseudonyms stand for.
pub(crate) type Secrets = BTreeMap<Pseudonym, String>;

/// The names of a document's two annexes. No keyed digest is either.
const SECRETS: Digest = [1; 16];
const TEXT: Digest = [2; 16];

/// A scrubbed document, kept whole so that it can be scrubbed again without its file.
#[derive(Serialize, Deserialize)]
struct Kept {
    path: String,
    title: Option<String>,
    text: String,
    format: Format,
}

impl Vault {
    /// `text` with what each of this vault's pseudonyms stands for. The store sees more
    /// transactions for more pseudonyms.
    pub fn reveal(&mut self, text: &str) -> Result<String, Error> {
        self.check_writable()?;
        let mut wanted: BTreeSet<_> = Pseudonym::all_in(text).map(|(_, it)| it).collect();
        let mut keys = Vec::new();
        for (row, document) in self.catalog.live_documents() {
            let labels =
                document.labels.iter().flat_map(|it| Pseudonym::all_in(it).map(|(_, it)| it));
            let own = document.aliases.iter().map(|alias| alias.pseudonym).chain(labels);
            if own.filter(|pseudonym| wanted.remove(pseudonym)).count() > 0 {
                keys.push((row, SECRETS));
            }
        }
        let secrets = self.edit()?.load_annexes::<Secrets>(&keys)?;
        let original = |it| secrets.iter().flatten().find_map(|secrets| secrets.get(&it)).cloned();
        Ok(Pseudonym::reveal_in(text, original))
    }

    /// `query` in the words of the vault's documents. If it is to go to a server, so do the names
    /// in it that no document has.
    pub(crate) fn pseudonymized<'a>(&self, query: &'a Query) -> Result<Cow<'a, Query>, Error> {
        if self.catalog.anonymity.is_none() || query.check_text().is_err() {
            return Ok(Cow::Borrowed(query));
        }
        let map = |text: &String| {
            if self.options.uses_server() {
                self.as_sent(text, &query.filter)
            } else {
                Ok(self.mapped(
                    text,
                    self.catalog.scope(&query.filter).visible.directory(&self.catalog),
                ))
            }
        };
        let mut mapped = Query { text: map(&query.text)?, ..query.clone() };
        if let Some(Keywords { low_level, high_level }) = &mut mapped.keywords {
            for word in low_level.iter_mut().chain(high_level) {
                *word = map(word)?;
            }
        }
        Ok(Cow::Owned(mapped))
    }

    /// `text` as it may be sent to a model's server: anonymised, if the vault is, in the words of
    /// the documents that pass `filter`.
    pub fn as_sent(&self, text: &str, filter: &Filter) -> Result<String, Error> {
        if self.catalog.anonymity.is_none() {
            return Ok(text.to_owned());
        }
        let scope = self.catalog.scope(filter);
        let directory = scope.visible.directory(&self.catalog);
        self.scrubbed(&self.mapped(text, directory), directory)
    }

    /// `text` with the pseudonyms that the vault's documents have, if it is anonymised.
    pub(crate) fn as_documents_say(&self, text: &str) -> String {
        self.mapped(text, self.catalog.directory())
    }

    fn mapped(&self, text: &str, directory: &Directory) -> String {
        let map = |rules| directory.map(text, &self.catalog.pseudonym_key(), rules);
        self.catalog.anonymity.as_ref().map_or_else(|| text.to_owned(), map)
    }

    /// As [`Vault::as_documents_say`], for text that is to be stored with no document to keep the
    /// way back. So it may have no other identifier.
    pub(crate) fn as_storable(&self, text: &str) -> Result<String, Error> {
        let text = self.as_documents_say(text);
        if self.catalog.anonymity.is_some()
            && self.scrubbed(&text, self.catalog.directory())? != text
        {
            let fault = "this vault is anonymised, and that text seems to name what none of its \
                         documents do; put it in a note, or allow the words with `scrub --allow`";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        Ok(text)
    }

    fn scrubbed(&self, text: &str, directory: &Directory) -> Result<String, Error> {
        let (key, rules) = (self.catalog.pseudonym_key(), self.catalog.anonymity.clone());
        let (rules, tagger) = (rules.unwrap_or_default(), self.tagger.for_anonymizing()?);
        let anonymizer = Anonymizer::new(&key, &rules, &*tagger, directory)?;
        Ok(anonymizer.scrub(&[Part::Prose(text)])?.texts.concat())
    }

    /// `metadata` as this vault stores it, and what its labels stand for.
    pub(crate) fn with_hidden_labels(&self, metadata: &Metadata) -> (Metadata, Secrets) {
        let (mut hidden, mut secrets) = (metadata.clone(), Secrets::new());
        let rules = self.catalog.anonymity.as_ref();
        for label in hidden.labels.iter_mut().filter(|_| rules.is_some()) {
            let pseudonym = self.catalog.pseudonym_key().label(label.trim());
            secrets.insert(pseudonym, label.trim().to_owned());
            *label = pseudonym.to_string();
        }
        (hidden, secrets)
    }

    /// Scrubs each item's text, title and path, if the vault is anonymised.
    pub(crate) fn scrub_items(
        &mut self,
        items: &mut [Item],
        labels: &Secrets,
    ) -> Result<(), Error> {
        let Some(rules) = self.catalog.anonymity.clone() else { return Ok(()) };
        let known = Vec::from_iter(items.iter().filter_map(|item| Some((item.row?, SECRETS))));
        let mut known = self.edit()?.load_annexes::<Secrets>(&known)?.into_iter();
        let (tagger, key) = (self.tagger.for_anonymizing()?, self.catalog.pseudonym_key());
        let anonymizer = Anonymizer::new(&key, &rules, &*tagger, self.catalog.directory())?;
        let (done, progress) = (AtomicU64::new(0), self.options.progress("anonymising"));
        progress(0, items.len() as u64);
        let scrub = |item: &Item| {
            self.options.carry_on()?;
            let scrubbed = anonymizer.scrub(&parts(&item.document))?;
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, items.len() as u64);
            Ok(scrubbed)
        };
        let all: Vec<_> = items.par_iter().map(scrub).collect::<Result<_, Error>>()?;
        let mut kinds = BTreeMap::new();
        for (item, mut scrubbed) in items.iter_mut().zip(all) {
            scrubbed.agree_on_kinds(&mut kinds);
            let mut secrets = item.row.and_then(|_| known.next()?).unwrap_or_default();
            secrets.retain(|pseudonym, _| pseudonym.kind == Kind::Label);
            secrets.extend(labels.clone());
            (item.secrets, item.new.aliases) = (Some(secrets), Vec::new());
            item.take_in(scrubbed);
        }
        Ok(())
    }
}

impl Item {
    /// Takes on the outcome of scrubbing its [`parts`].
    fn take_in(&mut self, Scrubbed { texts, originals, aliases, .. }: Scrubbed) {
        put_parts(&mut self.document, texts);
        self.secrets.get_or_insert_default().extend(originals);
        self.new.aliases.extend(aliases);
    }
}

impl Edit<'_> {
    pub(crate) fn put_secrets(
        &mut self,
        row: DocumentId,
        document: &SourceDocument,
        secrets: &Secrets,
    ) {
        let SourceDocument { path, title, text, format, .. } = document.clone();
        self.put_annex((row, TEXT), &Kept { path, title, text, format });
        self.put_annex((row, SECRETS), secrets);
    }

    /// Adds what `labels` stand for to the secrets of documents that have just been given them.
    pub(crate) fn add_secrets(
        &mut self,
        rows: &[DocumentId],
        labels: &Secrets,
    ) -> Result<(), Error> {
        let keys: Vec<AnnexKey> =
            rows.iter().filter(|_| !labels.is_empty()).map(|&row| (row, SECRETS)).collect();
        for (&key, secrets) in keys.iter().zip(self.load_annexes::<Secrets>(&keys)?) {
            self.put_annex(
                key,
                &Secrets::from_iter(secrets.into_iter().flatten().chain(labels.clone())),
            );
        }
        Ok(())
    }
}

fn parts(document: &SourceDocument) -> [Part<'_>; 3] {
    let title = document.title.as_deref().unwrap_or_default();
    [Part::Prose(&document.text), Part::Prose(title), Part::Path(&document.path)]
}

fn put_parts(document: &mut SourceDocument, texts: Vec<String>) {
    let [text, title, path] = texts.try_into().expect("a document has three parts");
    (document.text, document.path) = (text, path);
    document.title = document.title.as_ref().map(|_| title);
}
