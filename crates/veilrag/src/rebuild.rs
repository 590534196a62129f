//! Writes the whole vault again: new codes, a shape that covers it, and nothing that is unused.

use veilrag_crypto::Entropy;
use veilrag_graph::Table;
use veilrag_index::{Centre, Codes};
use veilrag_vault::{BlockId, Blueprint, Resident};

use crate::blocks::{encode, vector_of};
use crate::catalog::{ByTable, Space, TABLES, TEXT, VECTORS, precision};
use crate::commit::Contents;
use crate::{Error, Vault};

/// Vectors that are encoded together, across all cores.
const BATCH_VECTORS: usize = 4096;

/// For each block of a tree, its new contents if it has any.
type Overlay<'a> = Vec<Option<&'a [u8]>>;

impl Vault {
    /// Stores the catalog as it now is, with `contents` laid over the blocks that the vault has.
    pub(crate) fn rebuild(&mut self, contents: &Contents) -> Result<(), Error> {
        let spaces = [VECTORS, TEXT].map(|tree| Space::of(&self.catalog, tree));
        let mut overlays = spaces.each_ref().map(|space| vec![None; space.end()]);
        for (overlay, writes) in overlays.iter_mut().zip(contents.writes()) {
            writes.into_iter().for_each(|(block, bytes)| overlay[block as usize] = Some(bytes));
        }
        self.catalog.codes = self.recode(&overlays[VECTORS])?;

        let resident = Resident { base: encode(&self.catalog), changes: Vec::new() };
        let shape = self.catalog.needs(resident.base.len()).rounded(Some(self.blocks.shape()));
        let edit = |tree: usize, block: BlockId, old: &mut [u8]| {
            if let Some(Some(new)) = overlays[tree].get(block as usize) {
                old.fill(0);
                old[..new.len()].copy_from_slice(new);
            } else if !spaces[tree].is_used(block) {
                // What was erased lingers in free blocks until here.
                old.fill(0);
            }
        };
        let blueprint = Blueprint { shape: &shape, resident: &resident, edit: &edit };
        Ok(self.blocks.rebuild(&self.root, &blueprint, &self.options.progress("writing"))?)
    }

    /// Codes for all the vectors, each index centred on its own, in two passes and little memory.
    fn recode(&mut self, overlay: &Overlay<'_>) -> Result<ByTable<Codes>, Error> {
        let mut centres = ByTable::new(|_| Centre::new(self.catalog.embedding.dimension()));
        self.for_each_vector(overlay, |table, _, bytes| {
            centres[table].add(vector_of(bytes).halves())
        })?;

        let seed = self.entropy.secret();
        let mut codes =
            ByTable::new(|table| Codes::empty(&centres[table], precision(table), *seed.expose()));
        let mut batches = ByTable::<Vec<_>>::default();
        let mut flush = |table: Table, batch: &mut Vec<(u32, veilrag_graph::Vector)>| {
            let vectors: Vec<_> = batch.iter().map(|(_, vector)| vector.halves()).collect();
            for ((row, _), code) in batch.iter().zip(codes[table].encode(&vectors)) {
                codes[table].set(*row, Some(&code));
            }
            batch.clear();
        };
        self.for_each_vector(overlay, |table, row, bytes| {
            batches[table].push((row, vector_of(bytes)));
            if batches[table].len() == BATCH_VECTORS {
                flush(table, &mut batches[table]);
            }
        })?;
        TABLES.into_iter().for_each(|table| flush(table, &mut batches[table]));
        Ok(codes)
    }

    fn for_each_vector(
        &mut self,
        overlay: &Overlay<'_>,
        mut visit: impl FnMut(Table, u32, &[u8]),
    ) -> Result<(), Error> {
        let mut stored_owners = vec![None; overlay.len()];
        for table in TABLES {
            for (row, stored) in self.catalog.rows(table) {
                match overlay[stored.vector as usize] {
                    Some(bytes) => visit(table, row, bytes),
                    None => stored_owners[stored.vector as usize] = Some((table, row)),
                }
            }
        }
        if stored_owners.iter().any(Option::is_some) {
            let mut sink = |block: BlockId, bytes: &[u8]| {
                if let Some(&Some((table, row))) = stored_owners.get(block as usize) {
                    visit(table, row, bytes);
                }
            };
            self.blocks.sweep(VECTORS, &mut sink, &self.options.progress("indexing"))?;
        }
        Ok(())
    }
}
