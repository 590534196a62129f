//! A row's text as its view and its body.

use veilrag_graph::{Cost, Counter, Limits, RecordText, Table};

use super::{Draft, Passage};
use crate::blocks::{ChunkBody, pack};

/// A view keeps no more of a type, of keywords or of headings, which are not cut to fit.
const VIEW_LABEL_BYTES: usize = 2048;

pub(crate) struct Rendered {
    pub(crate) view: Vec<u8>,
    /// Empty if the view says it all.
    pub(crate) body: Vec<u8>,
    /// Of the uncut text, so that retrieval stops at an oversized row as LightRAG does.
    pub(crate) cost: Cost,
}

/// The most tokens that a query can take of one row.
pub(super) fn budget(limits: &Limits, table: Table) -> u32 {
    match table {
        Table::Entities => limits.max_entity_tokens,
        Table::Relations => limits.max_relation_tokens,
        Table::Chunks => limits.max_total_tokens,
    }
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
    Rendered { view: pack(&text), body, cost }
}

pub(super) fn chunk(passage: Passage, path: &str, budget: u32, counter: &mut Counter) -> Rendered {
    let Passage { mut text, mentions } = passage;
    let mut uncut = (text.headings.len() > VIEW_LABEL_BYTES).then(|| text.clone());
    text.headings.truncate(text.headings.floor_char_boundary(VIEW_LABEL_BYTES));
    let cost = text.cost(path, counter);
    if cost.alone() > budget {
        uncut.get_or_insert_with(|| text.clone());
        text.cut_to(path, budget);
    }
    let has_body = uncut.is_some() || !mentions.is_empty();
    let body = if has_body { pack(&ChunkBody { uncut, mentions }) } else { Vec::new() };
    Rendered { view: pack(&text), body, cost }
}
