//! Turns an edit into rows that are ready to store, and commits them.

use std::mem;

use rayon::prelude::*;
use veilrag_anonymize::StoredRules;
use veilrag_graph::{
    ChunkText, Cost, Counter, DocumentId, RecordText, Subject, Table, Term, Vector,
};
use veilrag_ingest::chunk_terms;

use super::render::{self, Rendered};
use super::{Annexes, ChunkDraft, Draft, Edit};
use crate::catalog::{Detail, DocumentRow, GRAPH_TABLES, Splice};
use crate::embedder::{Blend, embed_all};
use crate::{Embedding, Error, Settings};

/// All that an edit changes.
pub(crate) struct Prepared {
    pub(crate) settings: Settings,
    pub(crate) embedding: Embedding,
    pub(crate) shredding: bool,
    pub(crate) overwrites: bool,
    pub(crate) documents: Vec<(DocumentId, Option<DocumentRow>)>,
    pub(crate) rows: Vec<PreparedRow>,
    pub(crate) removed: Vec<(Table, u32)>,
    pub(crate) annexes: Annexes,
    pub(crate) anonymity: Option<StoredRules>,
}

/// A new or changed row. It keeps the text or the vector that is `None`.
pub(crate) struct PreparedRow {
    pub(crate) row: u32,
    pub(crate) detail: Detail,
    pub(crate) text: Option<Rendered>,
    pub(crate) vector: Option<Vector>,
    /// What its vector is to be made from.
    to_embed: Option<Blend>,
}

/// What became of records that the vault had.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) removed: Vec<Subject>,
    pub(crate) changed: Vec<Subject>,
}

impl Edit<'_> {
    /// Stores again the text of every row that the new settings cut differently, or of every row
    /// if the embedding is new.
    pub(crate) fn rewrite_affected(&mut self) -> Result<(), Error> {
        let (catalog, limits) = (self.catalog(), &self.settings.limits);
        let mut rows = Vec::new();
        for table in crate::catalog::TABLES {
            let (old, new) = (catalog.settings.limits.tokens(table), limits.tokens(table));
            let is_cut = |cost: Cost| old != new && cost.alone() > old.min(new);
            let affected = catalog
                .rows(table)
                .filter(|(_, stored)| self.is_new_embedding() || is_cut(stored.cost));
            rows.extend(affected.map(|(row, _)| (table, row)));
        }
        self.load(rows.iter().copied())?;
        let mut mentions = Vec::new();
        for (table, row) in rows {
            if table == Table::Chunks {
                mentions.extend(
                    self.catalog().chunk(row).mentions.iter().map(|it| (row, it.table, it.row)),
                );
                let draft = ChunkDraft { row: self.catalog().chunk(row).clone(), vector: None };
                self.chunks.insert(row, Some(draft));
            } else {
                self.draft(table, row).rewrite = true;
            }
        }
        self.load_mentions(mentions)
    }

    /// Makes the edit durable, whole or not at all.
    pub(crate) fn commit(mut self) -> Result<Outcome, Error> {
        self.remove_orphans()?;
        self.load_shown(|edit, table, row, draft| {
            draft.rewrite || edit.is_retold(table, row, draft)
        })?;

        let (mut rows, mut removed, mut outcome) = (Vec::new(), Vec::new(), Outcome::default());
        for table in GRAPH_TABLES {
            let (gone, kept): (Vec<_>, Vec<_>) = mem::take(&mut self.drafts[table])
                .into_iter()
                .partition(|(_, draft)| draft.is_gone());
            for (row, draft) in gone.into_iter().filter(|(_, draft)| draft.stored.is_some()) {
                removed.push((table, row));
                outcome.removed.push(draft.subject);
            }
            let prepare = |counter: &mut _, (row, draft): (u32, Draft)| {
                let subject = draft.stored.is_some().then(|| draft.subject.clone());
                Some((self.prepare_record(table, row, draft, counter)?, subject))
            };
            let (prepared, subjects): (Vec<_>, Vec<_>) =
                in_shares(kept).map_init(Counter::default, prepare).flatten_iter().unzip();
            rows.extend(prepared);
            outcome.changed.extend(subjects.into_iter().flatten());
        }
        let mut chunks = Vec::new();
        for (row, draft) in mem::take(&mut self.chunks) {
            match draft {
                Some(draft) => chunks.push((row, draft, self.passages.remove(&row))),
                None => removed.push((Table::Chunks, row)),
            }
        }
        let term = self.catalog().term_maker();
        let prepare =
            |counter: &mut _, (row, mut draft, passage): (_, ChunkDraft, Option<ChunkText>)| {
                if let Some(ChunkText { headings, content }) = &passage {
                    let mut terms = Vec::new();
                    chunk_terms(headings, content, |word, is_in_title| {
                        terms.push(term(word, is_in_title));
                    });
                    draft.row.terms = Term::set(terms);
                }
                self.prepare_chunk(row, draft, passage, counter)
            };
        rows.par_extend(in_shares(chunks).map_init(Counter::default, prepare));
        self.embed(&mut rows)?;

        let Self {
            vault,
            settings,
            embedding,
            shredding,
            overwrites,
            documents,
            annexes,
            anonymity,
            ..
        } = self;
        let documents = documents.into_iter().collect();
        vault.commit(Prepared {
            settings,
            embedding,
            shredding,
            overwrites,
            documents,
            rows,
            removed,
            annexes,
            anonymity,
        })?;
        Ok(outcome)
    }

    fn is_retold(&self, table: Table, row: u32, draft: &Draft) -> bool {
        draft.is_retold(self.catalog().links[table].get(row))
    }

    fn is_new_embedding(&self) -> bool {
        self.embedding != self.catalog().embedding
    }

    /// `None` if the record is as it was.
    fn prepare_record(
        &self,
        table: Table,
        row: u32,
        mut draft: Draft,
        counter: &mut Counter,
    ) -> Option<PreparedRow> {
        let (links, stored_links) = (draft.links(), self.catalog().links[table].get(row));
        let is_retold = self.is_retold(table, row, &draft);
        let text = (is_retold || draft.rewrite).then(|| self.text_of(table, row, &draft));
        if text.is_none() && links == stored_links {
            return None;
        }
        let blend = |text: &RecordText| {
            if draft.imported.is_empty() { text.blended() } else { vec![(text.embedded(), 1.0)] }
        };
        let needs_vector = |text: &&RecordText| match &draft.stored {
            Some(stored) if !self.is_new_embedding() => {
                // With no model, its vector may be one that it took from a source now erased.
                let may_be_borrowed = matches!(self.embedding, Embedding::Foreign { .. });
                let is_other_recipe = draft.imported_changed && !draft.extracted.is_empty();
                is_retold && (may_be_borrowed || is_other_recipe || blend(stored) != blend(text))
            }
            _ => true,
        };
        let to_embed = text.as_ref().filter(needs_vector);
        let vector = draft.vector.take().filter(|_| to_embed.is_some());
        let to_embed = to_embed.filter(|_| vector.is_none()).map(blend);

        let links = Splice::between(stored_links, &links);
        let detail = if let Subject::Entity(name) = &draft.subject {
            Detail::Entity { name: self.catalog().name_digest(name), links }
        } else {
            let imported: f64 = draft.imported.iter().map(|fragment| fragment.weight).sum();
            let weight = (imported + draft.extracted.len() as f64) as f32;
            Detail::Relation { ends: draft.ends, weight, links }
        };
        let text = text
            .map(|text| render::record(text, &draft, self.settings.limits.tokens(table), counter));
        Some(PreparedRow { row, detail, text, vector, to_embed })
    }

    fn prepare_chunk(
        &self,
        row: u32,
        draft: ChunkDraft,
        passage: Option<ChunkText>,
        counter: &mut Counter,
    ) -> PreparedRow {
        let ChunkDraft { row: mut chunk, vector } = draft;
        let has_vector = vector.is_some()
            || self.catalog().row(Table::Chunks, row).is_live() && !self.is_new_embedding();
        let to_embed =
            passage.as_ref().filter(|_| !has_vector).map(|passage| vec![(passage.embedded(), 1.0)]);
        let budget = self.settings.limits.tokens(Table::Chunks);
        let mentions = self.mentions.range((row, Table::Entities, 0)..(row, Table::Chunks, 0));
        let mentions = mentions.map(|(&(_, table, row), text)| (table, row, text));
        let text = passage.map(|text| render::chunk(text, mentions, &mut chunk, budget, counter));
        PreparedRow { row, detail: Detail::Chunk(chunk), text, vector, to_embed }
    }

    fn embed(&mut self, rows: &mut [PreparedRow]) -> Result<(), Error> {
        let mut waiting: Vec<_> = rows.iter_mut().filter(|row| row.to_embed.is_some()).collect();
        let vectors = match &self.embedding {
            _ if waiting.is_empty() => return Ok(()),
            Embedding::Foreign { .. } => self.vectors_from_sources(&waiting)?,
            Embedding::Model(_) => {
                let embedder = self.vault.embedder.matching(&self.embedding)?;
                let blends = waiting.iter_mut().map(|row| row.to_embed.take().unwrap_or_default());
                embed_all(&*embedder, &blends.collect::<Vec<_>>(), &self.vault.options)?
            }
        };
        for (row, vector) in waiting.into_iter().zip(vectors) {
            row.vector = Some(vector);
        }
        Ok(())
    }

    /// With no model, a record that lost a source cannot be embedded again, and its old vector
    /// would still describe what was erased. It takes the vector of its first remaining source.
    fn vectors_from_sources(&mut self, rows: &[&mut PreparedRow]) -> Result<Vec<Vector>, Error> {
        let catalog = self.catalog();
        let first_source = |prepared: &&mut PreparedRow| {
            let links = prepared.detail.links()?;
            let links = links.apply(catalog.links[prepared.detail.table()].get(prepared.row));
            let mut chunks = links.into_iter().map(|link| (Table::Chunks, link.chunk()));
            chunks.find(|&(table, row)| catalog.row(table, row).is_live())
        };
        let sources: Option<Vec<_>> = rows.iter().map(first_source).collect();
        self.load_vectors(&sources.ok_or(Error::VectorsOnly)?)
    }
}

/// One share for each thread, since a token counter gets faster the more it has seen.
fn in_shares<T: Send>(items: Vec<T>) -> impl IndexedParallelIterator<Item = T> {
    let share = items.len() / rayon::current_num_threads();
    items.into_par_iter().with_min_len(share)
}
