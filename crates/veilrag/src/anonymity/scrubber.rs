//! Anonymising with no ingest.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use veilrag_anonymize::{Anonymizer, Directory, Key, Part, Rules, StoredRules};
use veilrag_crypto::{Entropy, SystemEntropy};
use veilrag_ingest::SourceDocument;
use veilrag_models::Tagger;

use super::parts;
use crate::{
    Error, FoundChunk, FoundEntity, FoundRelation, Options, Provenance, Retrieved, Step, Vault,
};

/// Replaces identifiers with pseudonyms, and keeps no record of what they stood for.
pub struct Scrubber {
    key: Key,
    rules: StoredRules,
    tagger: Arc<dyn Tagger>,
    directory: Directory,
}

impl Vault {
    /// Gives the pseudonyms that this vault would, by its own rules and `rules`.
    pub fn scrubber(&mut self, rules: &Rules) -> Result<Scrubber, Error> {
        let key = self.catalog.pseudonym_key();
        Ok(Scrubber {
            rules: self.catalog.anonymity.clone().unwrap_or_default().with(rules, &key)?,
            tagger: self.tagger.for_anonymizing()?,
            directory: self.catalog.directory().clone(),
            key,
        })
    }
}

impl Scrubber {
    /// With a key that is thrown away with it.
    pub fn new(rules: &Rules, options: &Options) -> Result<Self, Error> {
        let key = Key(SystemEntropy.secret());
        Ok(Self {
            rules: StoredRules::default().with(rules, &key)?,
            tagger: crate::tagger::LazyTagger::new(options).for_anonymizing()?,
            directory: Directory::default(),
            key,
        })
    }

    /// Scrubs each list of texts as one document, on all cores.
    pub fn scrub<'a>(
        &mut self,
        documents: impl IntoIterator<Item = &'a mut [String]>,
    ) -> Result<(), Error> {
        let documents = Vec::from_iter(documents);
        let parts = documents.iter().map(|texts| texts.iter().map(|it| Part::Prose(it)).collect());
        let all = self.scrub_parts(&Vec::from_iter(parts))?;
        documents.into_iter().zip(all).for_each(|(old, mut new)| old.swap_with_slice(&mut new));
        Ok(())
    }

    /// Scrubs each document's text, title and path, as an ingest would.
    pub fn scrub_documents(&mut self, documents: &mut [SourceDocument]) -> Result<(), Error> {
        let all =
            self.scrub_parts(&Vec::from_iter(documents.iter().map(|it| parts(it).to_vec())))?;
        documents
            .iter_mut()
            .zip(all)
            .for_each(|(document, texts)| super::put_parts(document, texts));
        Ok(())
    }

    /// Scrubs a result and an `answer` that was written from it, as one document. The result loses
    /// its lists of sources, whose ids may name people.
    pub fn scrub_result(
        &mut self,
        found: &mut Retrieved,
        answer: &mut String,
    ) -> Result<(), Error> {
        let (mut prose, mut paths) = (vec![answer], Vec::from_iter(&mut found.references));
        for FoundEntity { name, description, provenance, .. } in &mut found.entities {
            *provenance = Provenance::default();
            prose.extend([description, name]);
        }
        for FoundRelation { source, target, keywords, description, provenance, .. } in
            &mut found.relations
        {
            *provenance = Provenance::default();
            prose.extend([description, source, target, keywords]);
        }
        for FoundChunk { id, document, path, headings, content, trail, .. } in &mut found.chunks {
            prose.extend([content, headings]);
            paths.extend([id, document, path]);
            for step in trail {
                match step {
                    Step::Entity(name) => prose.push(name),
                    Step::Chunk(id) => paths.push(id),
                    Step::Meaning | Step::Words | Step::Title => {}
                }
            }
        }
        let parts =
            prose.iter().map(|it| Part::Prose(it)).chain(paths.iter().map(|it| Part::Path(it)));
        let scrubbed = self.scrub_parts(&[parts.collect()])?.concat();
        prose.into_iter().chain(paths).zip(scrubbed).for_each(|(old, new)| *old = new);
        Ok(())
    }

    fn scrub_parts(&mut self, documents: &[Vec<Part<'_>>]) -> Result<Vec<Vec<String>>, Error> {
        let anonymizer = Anonymizer::new(&self.key, &self.rules, &*self.tagger, &self.directory)?;
        let all: Result<Vec<_>, _> =
            documents.par_iter().map(|parts| anonymizer.scrub(parts)).collect();
        let (mut kinds, mut texts) = (BTreeMap::new(), Vec::new());
        for mut scrubbed in all? {
            scrubbed.agree_on_kinds(&mut kinds);
            self.directory.extend(scrubbed.aliases);
            texts.push(scrubbed.texts);
        }
        Ok(texts)
    }
}
