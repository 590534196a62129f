//! A row's text as its view and its body.

use veilrag_graph::{ChunkText, Cost, Counter, RecordText, Table};

use super::Draft;
use crate::blocks::{block_count, pack};
use crate::catalog::{ChunkRow, MentionRow, TEXT_BLOCK_BYTES};

/// A view keeps no more of a type, of keywords or of headings, which are not cut to fit.
const VIEW_LABEL_BYTES: usize = 2048;

pub(crate) struct Rendered {
    pub(crate) view: Vec<u8>,
    /// Empty if the view says it all.
    pub(crate) body: Vec<u8>,
    /// Of the uncut text, so that retrieval stops at an oversized row as LightRAG does.
    pub(crate) cost: Cost,
    pub(crate) is_unsourced: bool,
}

pub(super) fn record(
    mut text: RecordText,
    draft: &Draft,
    budget: u32,
    counter: &mut Counter,
) -> Rendered {
    let mut is_cut = text.label.len() > VIEW_LABEL_BYTES;
    text.label.truncate(text.label.floor_char_boundary(VIEW_LABEL_BYTES));
    let cost = text.cost(counter);
    if cost.alone() > budget {
        text.cut_to(budget);
        is_cut = true;
    }
    let body = match (&draft.imported[..], &draft.extracted[..], is_cut) {
        ([], ..) | ([_], [], false) => Vec::new(),
        _ => pack(&draft.imported),
    };
    let is_unsourced = draft.imported.iter().any(|it| it.all_sources().next().is_none());
    Rendered { view: pack(&text), body, cost, is_unsourced }
}

/// Also notes in `chunk` where each of its `mentions` lies.
pub(super) fn chunk<'a>(
    mut text: ChunkText,
    mentions: impl Iterator<Item = (Table, u32, &'a RecordText)>,
    chunk: &mut ChunkRow,
    budget: u32,
    counter: &mut Counter,
) -> Rendered {
    let mut uncut = (text.headings.len() > VIEW_LABEL_BYTES).then(|| text.clone());
    text.headings.truncate(text.headings.floor_char_boundary(VIEW_LABEL_BYTES));
    let cost = text.cost(&chunk.path, counter);
    if cost.alone() > budget {
        uncut.get_or_insert_with(|| text.clone());
        text.cut_to(&chunk.path, budget);
    }
    let mut body = uncut.as_ref().map_or_default(pack);
    let append = |(table, row, mention): (_, _, &RecordText)| {
        let (offset, packed) = (block_count(&body), pack(mention));
        body.resize(offset * TEXT_BLOCK_BYTES, 0);
        body.extend(&packed);
        let blocks = block_count(&packed).try_into().expect("a mention is a few sentences");
        MentionRow { table, row, offset: offset as u32, blocks, cost: mention.cost(counter) }
    };
    chunk.mentions = mentions.map(append).collect();
    Rendered { view: pack(&text), body, cost, is_unsourced: false }
}
