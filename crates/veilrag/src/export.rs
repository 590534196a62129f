//! The whole vault in plaintext.

use std::path::Path;

use rustc_hash::FxHashMap;
use veilrag_graph::{Chunk, Corpus, Document, Entity, Relation, Subject, Table};

use crate::catalog::TABLES;
use crate::{Error, Vault};

impl Vault {
    /// Writes the vault as a plaintext bundle into `folder`, which must be new or empty.
    pub fn export(&mut self, folder: &Path) -> Result<(), Error> {
        veilrag_ingest::check_bundle_folder(folder)?;
        let corpus = self.corpus()?;
        Ok(veilrag_ingest::write_bundle(&corpus, self.catalog.embedding.dimension(), folder)?)
    }

    /// Everything that the vault holds, with each entity and relation merged to one fragment.
    pub fn corpus(&mut self) -> Result<Corpus, Error> {
        let mut edit = self.edit()?;
        edit.sweeping = true;
        let catalog = edit.catalog();
        let rows = TABLES
            .into_iter()
            .flat_map(|table| catalog.rows(table).map(move |(row, _)| (table, row)));
        let rows: Vec<_> = rows.collect();
        edit.load(rows.iter().copied())?;
        edit.load_shown(|_, _, _, _| true)?;
        let vectors = edit.load_vectors(&rows)?;
        let mut vectors: FxHashMap<_, _> = rows.into_iter().zip(vectors).collect();

        // A corpus has no gaps between its rows.
        let catalog = edit.catalog();
        let mut chunks: Vec<_> = catalog.live_chunks().collect();
        chunks.sort_by_key(|(_, chunk)| (chunk.document.is_none(), chunk.document, chunk.order));
        let document_at = renumber(catalog.live_documents().map(|(row, _)| row));
        let chunk_at = renumber(chunks.iter().map(|&(row, _)| row));
        let entity_at = renumber(edit.drafts[Table::Entities].keys().copied());

        let mut corpus = Corpus::default();
        for (_, document) in catalog.live_documents() {
            corpus.documents.push(Document { id: document.id.clone() });
        }
        for (row, chunk) in chunks {
            let text = edit.passages.get(&row).cloned().unwrap_or_default();
            corpus.chunks.push(Chunk {
                id: chunk.id.to_string(),
                document: chunk.document.map(|row| document_at[&row]),
                path: chunk.path.to_string(),
                headings: text.headings,
                text: text.content,
                vector: vectors.remove(&(Table::Chunks, row)),
            });
        }
        for (table, row, draft) in edit.all_drafts() {
            let mut fragment = edit.flattened(table, row);
            for source in fragment.sources.iter_mut().chain(&mut fragment.further_sources) {
                *source = chunk_at[source];
            }
            let (fragments, vector) = (vec![fragment], vectors.remove(&(table, row)));
            if let Subject::Entity(name) = &draft.subject {
                corpus.entities.push(Entity { name: name.clone(), fragments, vector });
            } else {
                corpus.relations.push(Relation {
                    ends: draft.ends.map(|end| entity_at[&end]),
                    fragments,
                    vector,
                });
            }
        }
        Ok(corpus)
    }
}

fn renumber(rows: impl Iterator<Item = u32>) -> FxHashMap<u32, u32> {
    rows.zip(0..).collect()
}
