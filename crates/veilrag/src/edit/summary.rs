//! An LLM's summary of a record that has many sources.
//!
//! It is a fragment that cites all the chunks that it drew on, so erasing any of them erases it.

use veilrag_graph::{ChunkId, Fragment, Origin, SHOWN_FRAGMENTS, Table};
use veilrag_ingest::summary_prompt;
use veilrag_models::Prompt;

use super::{Draft, Edit};
use crate::Error;

/// A summary takes in this many more statements at a time, and no more than the next in all.
const NEW_STATEMENTS: usize = 16;
const MAX_STATEMENTS: usize = 128;

/// A summary that is to be written.
pub(crate) struct Summary {
    table: Table,
    row: u32,
    /// With no description yet.
    fragment: Fragment,
}

impl Edit<'_> {
    /// The records of this edit that have more than their text shows, and twice the sources of any
    /// summary. So a hub pays for a few summaries in its life, and not one for each source.
    pub(crate) fn due_summaries(&self) -> Vec<(Table, u32)> {
        let is_due = |draft: &Draft| {
            let covered = summary_of(draft).map_or(0, |summary| summary.sources.len());
            draft.extracted.len() >= SHOWN_FRAGMENTS.max(2 * covered) && covered < MAX_STATEMENTS
        };
        self.all_drafts()
            .filter(|(.., draft)| is_due(draft))
            .map(|(table, row, _)| (table, row))
            .collect()
    }

    pub(crate) fn plan_summaries(
        &mut self,
        records: &[(Table, u32)],
    ) -> Result<(Vec<Summary>, Vec<Prompt>), Error> {
        self.load(records.iter().copied())?;
        self.load_shown(|_, _, _, _| true)?;
        let unread = |&(table, row): &(Table, u32)| {
            unread(&self.drafts[table][&row]).into_iter().map(move |chunk| (chunk, table, row))
        };
        self.load_mentions(records.iter().flat_map(unread).collect())?;
        Ok(records.iter().map(|&(table, row)| self.plan_summary(table, row)).unzip())
    }

    pub(crate) fn put_summary(
        &mut self,
        summary: &Summary,
        description: String,
    ) -> Result<(), Error> {
        let &Summary { table, row, ref fragment } = summary;
        self.load([(table, row)])?;
        let draft = self.draft(table, row);
        let earlier = summary_of(draft).cloned();
        draft.imported.retain(|other| Some(other) != earlier.as_ref());
        draft.adopt(Fragment { description, ..fragment.clone() });
        Ok(())
    }

    fn plan_summary(&self, table: Table, row: u32) -> (Summary, Prompt) {
        let draft = &self.drafts[table][&row];
        let (earlier, chunks, text) =
            (summary_of(draft), unread(draft), self.text_of(table, row, draft));
        let said = chunks.iter().map(|&chunk| &*self.mentions[&(chunk, table, row)].description);
        let statements = Vec::from_iter(earlier.map(|it| &*it.description).into_iter().chain(said));
        let prompt = summary_prompt(&text, &statements);
        let fragment = Fragment {
            origin: Origin::Imported,
            sources: [earlier.map_or(&[][..], |it| &it.sources), &chunks].concat(),
            further_sources: Vec::new(),
            label: text.label,
            description: String::new(),
            weight: 0.0,
            salience: 0,
            created_at: None,
        };
        (Summary { table, row, fragment }, prompt)
    }
}

/// Only a summary cites nothing but chunks that the record was extracted from.
fn summary_of(draft: &Draft) -> Option<&Fragment> {
    let is_extracted = |chunk| draft.extracted.iter().any(|link| link.chunk() == chunk);
    draft
        .imported
        .iter()
        .find(|it| it.sources.len() > 1 && it.weight == 0.0 && it.all_sources().all(is_extracted))
}

fn unread(draft: &Draft) -> Vec<ChunkId> {
    let read = summary_of(draft).map_or(&[][..], |summary| &summary.sources);
    let chunks = draft.extracted.iter().map(|link| link.chunk());
    chunks.filter(|chunk| !read.contains(chunk)).take(NEW_STATEMENTS).collect()
}
