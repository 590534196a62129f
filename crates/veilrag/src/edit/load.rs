//! Brings stored rows into an edit.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use veilrag_graph::{ChunkId, Fragment, RecordText, Table, Vector, merge};
use veilrag_vault::BlockId;

use super::draft::whole;
use super::{Draft, Edit};
use crate::Error;
use crate::blocks::{take, vector_of};
use crate::catalog::{GRAPH_TABLES, TEXT, TEXT_BLOCK_BYTES, VECTORS};

impl Edit<'_> {
    /// Reads those of `rows` that are stored and not here yet, as drafts and passages.
    pub(crate) fn load(
        &mut self,
        rows: impl IntoIterator<Item = (Table, u32)>,
    ) -> Result<(), Error> {
        let is_wanted = |&(table, row): &(Table, u32)| {
            self.catalog().row(table, row).is_live()
                && match table {
                    Table::Chunks => !self.passages.contains_key(&row),
                    _ => !self.drafts[table].contains_key(&row),
                }
        };
        let rows: BTreeSet<_> = rows.into_iter().filter(is_wanted).collect();
        let catalog = &self.vault.catalog;
        let place = |&(table, row): &(Table, u32)| {
            let stored = catalog.row(table, row);
            let mentions = || &catalog.chunk(row).mentions;
            let uncut = || mentions().first().map_or(stored.body_blocks, |first| first.offset);
            match table {
                Table::Chunks if uncut() == 0 => stored.view(),
                Table::Chunks => stored.view().end..stored.view().end + uncut(),
                _ => stored.text(),
            }
        };
        let places = Vec::from_iter(rows.iter().map(place));
        let bytes = self.read(TEXT, places.iter().cloned().flatten().collect())?;

        let (catalog, mut rest) = (&self.vault.catalog, &bytes[..]);
        for ((table, row), place) in rows.into_iter().zip(places) {
            if table == Table::Chunks {
                self.passages.insert(row, take(&mut rest, &place));
                continue;
            }
            let text;
            (text, rest) = rest.split_at(place.len() * TEXT_BLOCK_BYTES);
            let ends = if table == Table::Relations { catalog.edge(row).ends } else { [row; 2] };
            let draft =
                Draft::decode(catalog.row(table, row), ends, catalog.links[table].get(row), text);
            self.drafts[table].insert(row, draft);
        }
        Ok(())
    }

    pub(super) fn load_chunks(
        &mut self,
        chunks: impl IntoIterator<Item = ChunkId>,
    ) -> Result<(), Error> {
        self.load(chunks.into_iter().map(|chunk| (Table::Chunks, chunk)))
    }

    /// Reads the mentions that [`Edit::text_of`] needs for each draft that `needs_text`.
    pub(crate) fn load_shown(
        &mut self,
        needs_text: impl Fn(&Self, Table, u32, &Draft) -> bool,
    ) -> Result<(), Error> {
        let wanted =
            self.all_drafts().filter(|&(table, row, draft)| needs_text(self, table, row, draft));
        let keys = wanted.flat_map(|(table, row, it)| {
            it.shown().iter().map(move |link| (link.chunk(), table, row))
        });
        self.load_mentions(keys.collect())
    }

    /// Reads what each chunk says of each record, unless it is here.
    pub(super) fn load_mentions(
        &mut self,
        mut keys: Vec<(ChunkId, Table, u32)>,
    ) -> Result<(), Error> {
        keys.retain(|key| !self.mentions.contains_key(key));
        let place = |&(chunk, table, row): &_| self.catalog().mention(chunk, (table, row)).0;
        let places = Vec::from_iter(keys.iter().map(place));
        let bytes = self.read(TEXT, places.iter().cloned().flatten().collect())?;
        let mut rest = &bytes[..];
        self.mentions.extend(keys.into_iter().zip(places.iter().map(|it| take(&mut rest, it))));
        Ok(())
    }

    /// The exact vectors of stored rows.
    pub(crate) fn load_vectors(&mut self, rows: &[(Table, u32)]) -> Result<Vec<Vector>, Error> {
        let blocks = rows.iter().map(|&(table, row)| self.catalog().row(table, row).vector);
        let bytes = self.read(VECTORS, blocks.collect())?;
        let (catalog, length) = (self.catalog(), 2 * self.catalog().embedding.dimension());
        Ok(bytes.chunks(catalog.vector_block_bytes()).map(|it| vector_of(&it[..length])).collect())
    }

    pub(crate) fn all_drafts(&self) -> impl Iterator<Item = (Table, u32, &Draft)> {
        let of = |table| self.drafts[table].iter().map(move |(&row, draft)| (table, row, draft));
        GRAPH_TABLES.into_iter().flat_map(of)
    }

    /// A draft's whole text, uncut.
    pub(super) fn text_of(&self, table: Table, row: u32, draft: &Draft) -> RecordText {
        let mentions = draft.shown().iter().map(|link| &self.mentions[&(link.chunk(), table, row)]);
        let extracted = Vec::from_iter(mentions.map(|it| (&*it.label, &*it.description)));
        merge(draft.subject.clone(), &draft.imported, &extracted)
    }

    /// A draft as one fragment, from which its sources can no longer be taken apart.
    pub(crate) fn flattened(&self, table: Table, row: u32) -> Fragment {
        let draft = &self.drafts[table][&row];
        whole(self.text_of(table, row, draft), &draft.links())
    }

    pub(super) fn read(&mut self, tree: usize, blocks: Vec<BlockId>) -> Result<Vec<u8>, Error> {
        let (mut vault, progress) =
            (self.vault.blocks.lock()?, self.vault.options.progress("reading"));
        if !self.sweeping || blocks.is_empty() {
            let mut wanted = vec![Vec::new(); 2];
            wanted[tree] = blocks;
            return Ok(vault.read(&wanted, &progress)?.swap_remove(tree));
        }
        let size = vault.shape().trees[tree].block_bytes as usize;
        let mut bytes = vec![0; blocks.len() * size];
        let mut places: FxHashMap<_, _> = blocks.into_iter().zip(bytes.chunks_mut(size)).collect();
        let mut keep = |block, contents: &[u8]| {
            if let Some(place) = places.get_mut(&block) {
                place.copy_from_slice(contents);
            }
        };
        vault.sweep(tree, &mut keep, &progress)?;
        Ok(bytes)
    }
}
