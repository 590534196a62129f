//! Merges a corpus into an edit.

use std::mem;

use rustc_hash::FxHashMap;
use veilrag_graph::{
    Chunk, ChunkId, ChunkText, Corpus, DocumentId, Fragment, Origin, RecordText, Subject, Table,
    Vector, add_imported,
};

use super::{ChunkDraft, Draft, Edit};
use crate::Error;
use crate::catalog::{ChunkRow, Link};

impl Edit<'_> {
    /// Adds the chunks and the graph of `corpus`, whose documents have the rows `documents`.
    /// Imported records merge by exact name, and extracted ones in any spelling. A chunk that the
    /// vault has already is left as it is.
    pub(crate) fn add(&mut self, corpus: Corpus, documents: &[DocumentId]) -> Result<(), Error> {
        let Corpus { chunks, mut entities, relations, .. } = corpus;
        let chunk_rows = self.add_chunks(chunks, documents)?;

        let is_extracted = |it: &Fragment| it.origin == Origin::Extracted;
        let names =
            entities.iter().map(|it| (&*it.name, it.fragments.first().is_some_and(is_extracted)));
        let found = self.find_entities(names);
        let new_row = |found: Option<_>| found.unwrap_or_else(|| self.new_row(Table::Entities));
        let entity_rows: Vec<_> = found.into_iter().map(new_row).collect();
        let ends_of = |ends: [u32; 2]| ends.map(|end| entity_rows[end as usize]);
        let relation_rows = relations.iter().map(|relation| {
            let found = self.find_relation(ends_of(relation.ends));
            found.unwrap_or_else(|| self.new_row(Table::Relations))
        });
        let relation_rows: Vec<_> = relation_rows.collect();
        let rows = entity_rows.iter().map(|&row| (Table::Entities, row));
        self.load(rows.chain(relation_rows.iter().map(|&row| (Table::Relations, row))))?;

        for (entity, row) in entities.iter_mut().zip(&entity_rows) {
            if let Some(Draft { subject: Subject::Entity(own), .. }) =
                self.drafts[Table::Entities].get(row)
            {
                entity.name.clone_from(own);
            }
        }
        for (relation, row) in relations.into_iter().zip(relation_rows) {
            let [source, target] = relation.ends.map(|end| &entities[end as usize].name);
            let [one, other] = ends_of(relation.ends);
            let ends = if source <= target { [one, other] } else { [other, one] };
            let draft = || Draft::new(Subject::relation(source, target), ends);
            self.drafts[Table::Relations].entry(row).or_insert_with(draft);
            self.add_fragments(
                Table::Relations,
                row,
                relation.fragments,
                relation.vector,
                &chunk_rows,
            );
        }
        for (entity, row) in entities.into_iter().zip(entity_rows) {
            let draft = || Draft::new(Subject::Entity(entity.name), [row; 2]);
            self.drafts[Table::Entities].entry(row).or_insert_with(draft);
            self.add_fragments(Table::Entities, row, entity.fragments, entity.vector, &chunk_rows);
        }
        Ok(())
    }

    fn add_chunks(
        &mut self,
        chunks: Vec<Chunk>,
        documents: &[DocumentId],
    ) -> Result<Vec<ChunkId>, Error> {
        let mut known: FxHashMap<_, _> = chunks.iter().map(|chunk| (&*chunk.id, None)).collect();
        for (row, chunk) in self.catalog().live_chunks() {
            if let Some(found) =
                known.get_mut(&*chunk.id).filter(|_| !self.chunks.contains_key(&row))
            {
                *found = Some((row, chunk.document));
            }
        }
        let known: Vec<_> = chunks.iter().map(|chunk| known[&*chunk.id]).collect();

        let mut rows = Vec::with_capacity(chunks.len());
        for ((order, chunk), known) in (0..).zip(chunks).zip(known) {
            let document = chunk.document.map(|index| documents[index as usize]);
            let row = known.map_or_else(|| self.new_row(Table::Chunks), |(row, _)| row);
            rows.push(row);
            match known {
                Some((_, owner)) if owner == document || document.is_none() => continue,
                Some((_, Some(_))) => {
                    let mend = "it belongs to another document, so erase that or use another vault";
                    return Err(Error::Conflict { kind: "the chunk", name: chunk.id, mend });
                }
                // It is new, or it is the chunk that a dangling id was waiting for.
                _ => {}
            }
            let Chunk { id, path, headings, text, vector, .. } = chunk;
            if document.is_some() {
                self.passages.insert(row, ChunkText { headings, content: text });
            }
            let path = if document.is_some() { path.into() } else { Box::default() };
            let (terms, mentions) = Default::default();
            let chunk = ChunkRow { id: id.into(), path, document, order, terms, mentions };
            self.chunks.insert(row, Some(ChunkDraft { row: chunk, vector }));
        }
        Ok(rows)
    }

    fn add_fragments(
        &mut self,
        table: Table,
        row: u32,
        fragments: Vec<Fragment>,
        vector: Option<Vector>,
        chunk_rows: &[ChunkId],
    ) {
        let draft = self.draft(table, row);
        let (mut imported, mut extracted) =
            (mem::take(&mut draft.imported), mem::take(&mut draft.extracted));
        let before = imported.clone();
        imported.reserve_exact(usize::from(imported.is_empty()));
        for mut fragment in fragments {
            for source in fragment.sources.iter_mut().chain(&mut fragment.further_sources) {
                *source = chunk_rows[*source as usize];
            }
            if fragment.origin == Origin::Imported {
                add_imported(&mut imported, fragment);
            } else {
                let Fragment { sources, label, description, salience, .. } = fragment;
                extracted.push(Link::extracted(sources[0], salience));
                let subject = self.draft(table, row).subject.clone();
                let text = RecordText {
                    subject,
                    label,
                    description,
                    imported_weight: 0.0,
                    created_at: None,
                };
                self.mentions.insert((sources[0], table, row), text);
            }
        }
        extracted.sort_by_key(|link| (link.tier(), &self.chunk(link.chunk()).id));

        let draft = self.draft(table, row);
        draft.imported_changed |= imported != before;
        draft.vector = vector.filter(|_| imported.len() == 1 && extracted.is_empty());
        (draft.imported, draft.extracted) = (imported, extracted);
    }
}
