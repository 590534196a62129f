//! Stores a prepared edit: in place if the shape still covers it, and else by a rebuild.

use std::collections::BTreeSet;

use serde_bytes::ByteBuf;
use veilrag_crypto::Entropy;
use veilrag_graph::Vector;
use veilrag_vault::{BlockId, BlockWrite};

use crate::blocks::{block_count, encode, vector_bytes};
use crate::catalog::{
    ByTable, Change, Link, RowChange, Space, TABLES, TEXT, TEXT_BLOCK_BYTES, VECTORS,
};
use crate::edit::{Annexes, Prepared, PreparedRow};
use crate::settings::MAX_BLOCKS;
use crate::{Error, Vault};

/// New contents for blocks.
#[derive(Default)]
pub(crate) struct Contents {
    /// Each with its row's place in the change.
    vectors: Vec<(BlockId, Vector, usize)>,
    /// Each runs on through as many blocks as it needs.
    text: Vec<(BlockId, Vec<u8>)>,
}

impl Contents {
    /// For each tree.
    pub(crate) fn writes(&self) -> [Vec<BlockWrite<'_>>; 2] {
        let vectors = self.vectors.iter().map(|(block, vector, _)| (*block, vector_bytes(vector)));
        let text = self
            .text
            .iter()
            .flat_map(|(first, bytes)| (*first..).zip(bytes.chunks(TEXT_BLOCK_BYTES)));
        [vectors.collect(), text.collect()]
    }
}

impl Vault {
    pub(crate) fn commit(&mut self, prepared: Prepared) -> Result<(), Error> {
        let Prepared {
            settings,
            embedding,
            shredding,
            overwrites,
            documents,
            rows,
            removed,
            annexes,
            anonymity,
        } = prepared;
        if !removed.is_empty() {
            self.known_names.clear();
        }
        let has_new_settings = settings != self.catalog.settings;
        // The first rows call for a rebuild too, which centres the codes on them.
        let must_rebuild = shredding
            || has_new_settings
            || embedding != self.catalog.embedding
            || self.catalog.is_empty() && !rows.is_empty();
        let erases =
            overwrites || !removed.is_empty() || documents.iter().any(|(_, row)| row.is_none());
        let backups = outdated(erases, &self.catalog.backups, |it| &mut it.outdated);
        let snapshots = outdated(erases, &self.catalog.snapshots, |it| &mut it.outdated);
        let is_news = !(documents.is_empty() && rows.is_empty() && removed.is_empty());
        let edition = is_news.then(|| self.catalog.digest(self.entropy.secret().expose()));
        let mut change = Change {
            documents,
            removed,
            backups,
            snapshots,
            anonymity,
            edition,
            ..Change::default()
        };
        let (contents, fits) = self.place(rows, annexes, &mut change, must_rebuild)?;

        if must_rebuild || !fits {
            return self.guarded(|vault| {
                (vault.catalog.settings, vault.catalog.embedding) = (settings, embedding);
                vault.catalog.apply([change]);
                vault.rebuild(&contents, has_new_settings)
            });
        }
        for table in TABLES {
            let of_table =
                contents.vectors.iter().filter(|(.., at)| change.rows[*at].detail.table() == table);
            let (vectors, places): (Vec<_>, Vec<_>) =
                of_table.map(|(_, vector, at)| (vector, *at)).unzip();
            for (at, code) in
                places.into_iter().zip(self.catalog.indexes.encode(table, vectors.into_iter()))
            {
                change.rows[at].code = Some(ByteBuf::from(code));
            }
        }
        change.borders = self.borders(&change)?;
        self.store_change(change, &contents)
    }

    /// Stores a change whose rows have their codes.
    pub(crate) fn store_change(
        &mut self,
        change: Change,
        contents: &Contents,
    ) -> Result<(), Error> {
        if change.is_empty() {
            return Ok(());
        }
        self.guarded(|vault| {
            let encoded = encode(&change);
            vault.catalog.apply([change]);
            let shape = vault.blocks.shape();
            let is_covered = vault.catalog.shape(0, Some(&shape), &*vault.blocks.store()?) == shape;
            if is_covered && vault.blocks.lock()?.has_room_for(encoded.len())? {
                let progress = vault.options.progress("writing");
                Ok(vault.blocks.lock()?.update(&contents.writes(), &encoded, &progress)?)
            } else {
                vault.rebuild(contents, false)
            }
        })
    }

    /// Runs work that changes the catalog ahead of the store. If it fails the two disagree, so
    /// the handle is spent, and opening the vault again gives the last commit.
    pub(crate) fn guarded(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check_usable()?;
        self.spent = true;
        work(self)?;
        self.spent = false;
        Ok(())
    }

    /// Reads the lists of the Compass nodes that `change` takes out of their graphs.
    fn borders(&self, change: &Change) -> Result<ByTable<BTreeSet<u32>>, Error> {
        let Some(graphs) = self.catalog.indexes.graphs() else { return Ok(ByTable::default()) };
        let coded = change.rows.iter().filter(|it| it.code.is_some());
        let rows =
            coded.map(|it| (it.detail.table(), it.row)).chain(change.removed.iter().copied());
        let leaving = ByTable::new(|table| {
            let rows =
                graphs[table].leaving(rows.clone().filter(|it| it.0 == table).map(|it| it.1));
            Vec::from_iter(rows.into_iter().map(|row| self.catalog.row(table, row).vector))
        });
        let wanted = [leaving.0.concat(), Vec::new()];
        let read = self.blocks.lock()?.read(&wanted, &self.options.progress("reading"))?;
        let mut blocks = read[VECTORS].chunks(self.catalog.vector_block_bytes());
        Ok(ByTable::new(|table| {
            graphs[table].border_of(blocks.by_ref().take(leaving[table].len()))
        }))
    }

    /// Finds free blocks for `rows` and `annexes`, and adds them to `change`.
    /// Says whether the trees have room.
    fn place(
        &self,
        rows: Vec<PreparedRow>,
        annexes: Annexes,
        change: &mut Change,
        rebuilding: bool,
    ) -> Result<(Contents, bool), Error> {
        let mut spaces = [VECTORS, TEXT].map(|tree| Space::of(&self.catalog, tree));
        let mut contents = Contents::default();
        for (key, bytes) in annexes {
            let blocks = bytes.map(|bytes| {
                let (count, first) = (block_count(&bytes), spaces[TEXT].take(block_count(&bytes)));
                contents.text.push((first, bytes));
                first..first + count as BlockId
            });
            change.annexes.push((key, blocks));
        }
        change.rows.reserve_exact(rows.len());
        for PreparedRow { row, detail, text, vector, .. } in rows {
            let mut stored = self.catalog.row(detail.table(), row);
            if let Some(vector) = vector {
                // A rebuild leaves the old epoch whole, so there a vector can keep its block.
                if !(rebuilding && stored.is_live()) {
                    stored.vector = spaces[VECTORS].take(1);
                }
                contents.vectors.push((stored.vector, vector, change.rows.len()));
            }
            if let Some(text) = text {
                stored.view_blocks = block_count(&text.view).try_into().map_err(|_| Error::Full)?;
                stored.body_blocks = block_count(&text.body) as u32;
                stored.first = spaces[TEXT].take(stored.text().len());
                (stored.cost, stored.is_unsourced) = (text.cost, text.is_unsourced);
                contents.text.extend([(stored.first, text.view), (stored.view().end, text.body)]);
            }
            if row as usize >= Link::MAX_CHUNKS
                || spaces.iter().any(|s| s.end() > MAX_BLOCKS as usize)
            {
                return Err(Error::Full);
            }
            change.rows.push(RowChange { row, stored, code: None, detail });
        }
        let mut trees = spaces.iter().zip(self.blocks.shape().trees);
        Ok((contents, trees.all(|(space, tree)| space.end() <= tree.blocks as usize)))
    }
}

/// The records of some `copies` of the vault after an update, if it `erases` and that is news to any.
fn outdated<T: Clone>(erases: bool, copies: &[T], flag: fn(&mut T) -> &mut bool) -> Option<Vec<T>> {
    let mut copies = erases.then(|| copies.to_vec())?;
    let current =
        copies.iter_mut().map(|copy| std::mem::replace(flag(copy), true)).filter(|was| !was);
    (current.count() > 0).then_some(copies)
}
