//! Takes in a graph that was extracted elsewhere.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;
use veilrag_graph::{ChunkText, Corpus, DocumentId, Subject, Vector, merge};
use veilrag_index::cosine;
use veilrag_ingest::{Dangling, ImportKind, Imported};

use crate::blocks::{encode, vector_bytes};
use crate::catalog::{Digest, DocumentRow};
use crate::edit::Edit;
use crate::embedder::embed;
use crate::{Counts, Embedding, Error, Metadata, Options, Vault};

/// How many records are embedded again to learn which model made an import's vectors.
const SAMPLE_RECORDS: usize = 32;
/// With a lower median cosine over the sample, it was another model.
const SAME_MODEL_COSINE: f32 = 0.95;
const EARLIER_BUNDLE: &str = "an earlier bundle's unknown model";

/// What an import held, and what was done with it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ImportReport {
    /// What it held.
    pub counts: Counts,
    /// What became of its vectors.
    pub vectors: ImportedVectors,
    /// Ids in it that named nothing.
    pub dangling: Dangling,
}

/// What became of an import's vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportedVectors {
    /// The vault's own model made them, so they were kept.
    Kept,
    /// They were missing, or another model made them, so the vault's model made new ones.
    EmbeddedAgain,
    /// Another model made a bundle's. They were kept, and the vault takes queries as vectors only.
    Foreign,
}

/// Reads and checks a LightRAG working directory or a bundle, for [`Vault::import`].
pub fn read_import(path: &Path, options: &Options) -> Result<Imported, Error> {
    Ok(veilrag_ingest::import(path, &options.progress("reading"))?)
}

impl Vault {
    /// Adds an import, all or nothing. Its entities and relations merge with the vault's by exact
    /// name, and importing it a second time changes nothing.
    pub fn import(
        &mut self,
        imported: Imported,
        metadata: &Metadata,
    ) -> Result<ImportReport, Error> {
        let Imported { mut corpus, kind, dimension, dangling, model: named } = imported;
        if self.catalog.anonymity.is_some() {
            let fault = "this vault is anonymised, and an import cannot be; ingest its documents";
            return Err(Error::BadRequest(fault.to_owned()));
        }
        let model = self.embedder.id()?;
        let vectors = match dimension {
            Some(dimension) if dimension == model.dimension && self.made(&corpus)? => {
                ImportedVectors::Kept
            }
            Some(_) if kind == ImportKind::Bundle => ImportedVectors::Foreign,
            _ => ImportedVectors::EmbeddedAgain,
        };
        let embedding = match (vectors, dimension) {
            (ImportedVectors::Foreign, Some(dimension)) => {
                Embedding::Foreign { dimension, model: named.clone() }
            }
            _ => Embedding::Model(model),
        };
        let is_foreign_again = vectors == ImportedVectors::Foreign
            && embedding == self.catalog.embedding
            && !self.catalog.is_empty();
        let embedding = if is_foreign_again { embedding } else { self.adoptable(embedding)? };
        match vectors {
            ImportedVectors::Kept => {}
            ImportedVectors::EmbeddedAgain => drop_vectors(&mut corpus),
            ImportedVectors::Foreign => lend_vectors_to_bare_ends(&mut corpus),
        }
        let counts = Counts {
            documents: corpus.documents.len(),
            chunks: corpus.chunks.iter().filter(|chunk| chunk.document.is_some()).count(),
            entities: corpus.entities.len(),
            relations: corpus.relations.len(),
        };

        let mut edit = self.edit()?;
        edit.embedding = embedding;
        let documents = put_documents(&mut edit, &corpus, metadata)?;
        let is_known =
            |&row: &u32| matches!(edit.catalog().documents.get(row as usize), Some(Some(_)));
        if !is_foreign_again || named.is_some() {
            edit.add(corpus, &documents)?;
        } else if !documents.iter().all(is_known) {
            return Err(unknown_model(EARLIER_BUNDLE));
        }
        edit.commit()?;
        Ok(ImportReport { counts, vectors, dangling })
    }

    /// The embedding that the vault has once it takes vectors of `offered`. Only an empty vault
    /// can change it, and two unknown models cannot be shown to be one.
    pub(crate) fn adoptable(&self, offered: Embedding) -> Result<Embedding, Error> {
        match (&self.catalog.embedding, offered) {
            (_, offered) if self.catalog.is_empty() => Ok(offered),
            (Embedding::Model(own), Embedding::Foreign { .. }) => Err(unknown_model(&own.name)),
            (Embedding::Foreign { model, .. }, Embedding::Foreign { .. }) => {
                Err(unknown_model(model.as_deref().unwrap_or(EARLIER_BUNDLE)))
            }
            (own, _) => self.embedder.matching(own).map(|_| own.clone()),
        }
    }

    /// Whether the vault's embedder made the vectors of `corpus`, by a sample of its entities or,
    /// since veilrag blends those that it extracts, of its chunks.
    fn made(&self, corpus: &Corpus) -> Result<bool, Error> {
        let entities = spread(&corpus.entities).filter_map(|entity| {
            let text = merge(Subject::Entity(entity.name.clone()), &entity.fragments, &[]);
            Some((text.embedded(), entity.vector.as_ref()?))
        });
        let chunks = spread(&corpus.chunks).filter_map(|chunk| {
            let text = ChunkText { headings: chunk.headings.clone(), content: chunk.text.clone() };
            Some((text.embedded(), chunk.vector.as_ref()?))
        });
        Ok(self.agrees_with(&Vec::from_iter(entities))?
            || self.agrees_with(&Vec::from_iter(chunks))?)
    }

    fn agrees_with(&self, sample: &[(String, &Vector)]) -> Result<bool, Error> {
        let texts: Vec<_> = sample.iter().map(|(text, _)| text.as_str()).collect();
        let ours = embed(&*self.embedder.load()?, &texts)?;
        let pairs = ours.iter().zip(sample);
        let mut cosines: Vec<_> =
            pairs.map(|(ours, (_, theirs))| cosine(ours, vector_bytes(theirs))).collect();
        cosines.sort_by(f32::total_cmp);
        Ok(cosines.get(cosines.len() / 2).is_some_and(|&median| median >= SAME_MODEL_COSINE))
    }
}

fn unknown_model(vault: &str) -> Error {
    Error::BadRequest(format!(
        "this vault's vectors are from {vault}, and the bundle's cannot be shown to be from the \
         same; import it into a new vault"
    ))
}

fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(SAMPLE_RECORDS).max(1))
}

fn drop_vectors(corpus: &mut Corpus) {
    corpus.chunks.iter_mut().for_each(|chunk| chunk.vector = None);
    corpus.entities.iter_mut().for_each(|entity| entity.vector = None);
    corpus.relations.iter_mut().for_each(|relation| relation.vector = None);
}

/// An entity known only as the end of a relation has that relation's description, so with no
/// model to embed it, it takes that relation's vector too.
fn lend_vectors_to_bare_ends(corpus: &mut Corpus) {
    for relation in &corpus.relations {
        for end in relation.ends {
            let vector = &mut corpus.entities[end as usize].vector;
            if vector.is_none() {
                vector.clone_from(&relation.vector);
            }
        }
    }
}

/// A row for each document. One that the vault has must have the same chunks.
fn put_documents(
    edit: &mut Edit<'_>,
    corpus: &Corpus,
    metadata: &Metadata,
) -> Result<Vec<DocumentId>, Error> {
    let catalog = edit.catalog();
    let mut digests = vec![(Digest::default(), 0); corpus.documents.len()];
    for chunk in &corpus.chunks {
        if let Some((digest, characters)) = chunk.document.map(|index| &mut digests[index as usize])
        {
            *characters += chunk.text.chars().count();
            *digest = catalog.digest(&encode(&(*digest, &chunk.id, &chunk.text)));
        }
    }
    let known: FxHashMap<_, _> =
        catalog.live_documents().map(|(row, known)| (&known.id, row)).collect();
    let sources = metadata.source_rows(catalog)?;
    let mut rows = Vec::new();
    for (document, (digest, characters)) in corpus.documents.iter().zip(digests) {
        let row = known.get(&document.id).copied();
        let old = row.map(|row| catalog.document(row));
        if old.is_some_and(|old| old.digest != digest) {
            let mend = "its text differs, so erase it first or import into another vault";
            return Err(Error::Conflict { kind: "the document", name: document.id.clone(), mend });
        }
        let new = DocumentRow::new(&document.id, digest, characters);
        rows.push((row, metadata.describe(new, old, &sources)));
    }
    Ok(rows.into_iter().map(|(row, document)| edit.put_document(row, document)).collect())
}
