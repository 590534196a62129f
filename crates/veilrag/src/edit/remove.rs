//! Takes chunks out of an edit, with all that was derived from them.

use std::collections::BTreeSet;
use std::mem;

use rustc_hash::FxHashSet;
use veilrag_graph::{
    ChunkId, DocumentId, Fragment, SEPARATOR, SHOWN_FRAGMENTS, Subject, Table, UNKNOWN_TYPE,
};
use veilrag_ingest::sentences_naming;

use super::Edit;
use crate::Error;
use crate::catalog::{GRAPH_TABLES, Link};

impl Edit<'_> {
    /// Removes documents whole.
    pub(crate) fn remove_documents(
        &mut self,
        documents: &BTreeSet<DocumentId>,
    ) -> Result<(), Error> {
        self.documents.extend(documents.iter().map(|&row| (row, None)));
        documents.iter().for_each(|&row| self.drop_annexes_of(row));
        self.remove_chunks_of(documents)
    }

    /// Removes the chunks of `documents`, and what those chunks said of the graph.
    pub(crate) fn remove_chunks_of(
        &mut self,
        documents: &BTreeSet<DocumentId>,
    ) -> Result<(), Error> {
        if documents.is_empty() {
            return Ok(());
        }
        let catalog = self.catalog();
        let removed: FxHashSet<_> = catalog.chunks_of(documents).collect();
        let is_removed = |link: &Link| removed.contains(&link.chunk());
        let mut touched = Vec::new();
        for table in GRAPH_TABLES {
            let rows = (0..).zip(catalog.links[table].iter());
            touched.extend(
                rows.filter(|(_, links)| links.iter().any(is_removed)).map(|(row, _)| (table, row)),
            );
        }
        self.chunks.extend(removed.iter().map(|&row| (row, None)));
        self.load(touched.iter().copied())?;

        let mut tainted = Vec::new();
        for (table, row) in touched {
            let draft = self.draft(table, row);
            draft.extracted.retain(|link| !is_removed(link));
            let cites_removed =
                |fragment: &mut Fragment| fragment.all_sources().any(|id| removed.contains(&id));
            let fragments: Vec<_> = draft.imported.extract_if(.., cites_removed).collect();
            draft.imported_changed |= !fragments.is_empty();
            tainted.extend(
                fragments.into_iter().map(|fragment| (table, row, without(fragment, &removed))),
            );
        }
        let needed = tainted.iter().flat_map(|(.., fragment)| self.describing_chunks(fragment));
        self.load_chunks(needed.collect::<Vec<_>>())?;
        for (table, row, fragment) in tainted {
            self.describe_again(table, row, fragment);
        }
        Ok(())
    }

    /// Deletes the relations of entities that are gone, and dangling ids that nothing cites.
    pub(super) fn remove_orphans(&mut self) -> Result<(), Error> {
        let gone = self.drafts[Table::Entities].iter().filter(|(_, draft)| draft.is_gone());
        let edges = gone.flat_map(|(&row, _)| self.catalog().adjacency.get(row));
        let edges: Vec<_> = edges.map(|&row| (Table::Relations, row)).collect();
        self.load(edges.iter().copied())?;
        for (table, row) in edges {
            self.draft(table, row).delete();
        }

        let chunks = self.catalog().live_chunks();
        let dangling = chunks
            .filter(|(row, chunk)| chunk.document.is_none() && !self.chunks.contains_key(row));
        let mut uncited: FxHashSet<_> = dangling.map(|(row, _)| row).collect();
        if !uncited.is_empty() {
            let mut cite = |link: &Link| _ = uncited.remove(&link.chunk());
            for table in GRAPH_TABLES {
                let stored = (0..).zip(self.catalog().links[table].iter());
                let kept = stored.filter(|(row, _)| !self.drafts[table].contains_key(row));
                kept.flat_map(|(_, links)| links).for_each(&mut cite);
            }
            self.all_drafts().for_each(|(.., draft)| draft.links().iter().for_each(&mut cite));
            self.chunks.extend(uncited.into_iter().map(|row| (row, None)));
        }
        Ok(())
    }

    /// The first few sources of `fragment` that have text.
    fn describing_chunks(&self, fragment: &Fragment) -> Vec<ChunkId> {
        let with_text = fragment.all_sources().filter(|&row| self.chunk(row).document.is_some());
        with_text.take(SHOWN_FRAGMENTS).collect()
    }

    /// An imported fragment blends its sources, so any of its words may be an erased one's. None
    /// is kept: it is described by what its remaining sources say, or dropped if there are none.
    fn describe_again(&mut self, table: Table, row: u32, mut fragment: Fragment) {
        let chunks = self.describing_chunks(&fragment);
        if chunks.is_empty() {
            return;
        }
        let (names, label) = match &self.drafts[table][&row].subject {
            Subject::Entity(name) => (vec![name.as_str()], UNKNOWN_TYPE),
            Subject::Relation(source, target) => (vec![source.as_str(), target], ""),
        };
        let texts = chunks.iter().map(|chunk| &self.passages[chunk].content);
        let sentences = texts.flat_map(|text| sentences_naming(text, &names).into_iter().take(2));
        let mut seen = FxHashSet::default();
        let sentences = sentences.filter(|sentence| seen.insert(sentence.clone()));
        fragment.description = sentences.take(SHOWN_FRAGMENTS).collect::<Vec<_>>().join(SEPARATOR);
        label.clone_into(&mut fragment.label);
        self.draft(table, row).adopt(fragment);
    }
}

/// Further sources move up into the places that are freed, and the weight falls in proportion.
fn without(mut fragment: Fragment, removed: &FxHashSet<ChunkId>) -> Fragment {
    let (cited, before) = (fragment.sources.len(), fragment.all_sources().count());
    fragment.sources.extend(mem::take(&mut fragment.further_sources));
    fragment.sources.retain(|chunk| !removed.contains(chunk));
    fragment.weight *= fragment.sources.len() as f64 / before as f64;
    fragment.further_sources = fragment.sources.split_off(cited.min(fragment.sources.len()));
    fragment
}
