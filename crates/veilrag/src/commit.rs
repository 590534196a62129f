//! Stores a prepared edit: in place if the shape still covers it, and else by a rebuild.

use serde_bytes::ByteBuf;
use veilrag_graph::Vector;
use veilrag_vault::{BlockId, BlockWrite};

use crate::blocks::{block_count, encode, vector_bytes};
use crate::catalog::{Change, Link, RowChange, Space, TABLES, TEXT, TEXT_BLOCK_BYTES, VECTORS};
use crate::edit::{Annexes, Prepared, PreparedRow};
use crate::settings::MAX_BLOCKS;
use crate::{BackupRecord, Error, Vault};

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
        let outdate = |backup: &BackupRecord| BackupRecord { outdated: true, ..backup.clone() };
        let outdates = (!removed.is_empty() || documents.iter().any(|(_, row)| row.is_none()))
            && self.catalog.backups.iter().any(|backup| !backup.outdated);
        let backups = outdates.then(|| self.catalog.backups.iter().map(outdate).collect());
        let mut change = Change { documents, removed, backups, anonymity, ..Change::default() };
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
            let is_covered = vault.catalog.shape(0, Some(&shape), &*vault.blocks.store()) == shape;
            if is_covered && vault.blocks.lock().has_room_for(encoded.len())? {
                let progress = vault.options.progress("writing");
                Ok(vault.blocks.lock().update(&contents.writes(), &encoded, &progress)?)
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
                stored.cost = text.cost;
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
