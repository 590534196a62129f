//! Writes the whole vault again: new codes, a shape that covers it, and nothing that is unused.

use std::sync::Arc;

use veilrag_crypto::Entropy;
use veilrag_graph::{Table, Vector};
use veilrag_index::Centre;
use veilrag_store::Store;
use veilrag_vault::{BlockId, Blueprint, Resident};

use crate::blocks::{encode, vector_of};
use crate::catalog::{ByTable, GRAPH_TABLES, Indexes, Space, TABLES, TEXT, VECTORS};
use crate::commit::Contents;
use crate::{Error, Vault};

/// Vectors that are encoded together, across all cores.
const BATCH_VECTORS: usize = 4096;

/// For each block of a tree, its new contents if it has any.
type Overlay<'a> = Vec<Option<&'a [u8]>>;

impl Vault {
    /// Stores the catalog as it now is, with `contents` laid over the blocks that the vault has.
    ///
    /// The shape does not shrink, which would show an erasure, unless it is to `fit_anew`.
    pub(crate) fn rebuild(&mut self, contents: &Contents, fit_anew: bool) -> Result<(), Error> {
        let spaces = [VECTORS, TEXT].map(|tree| Space::of(&self.catalog, tree));
        let mut overlays = spaces.each_ref().map(|space| vec![None; space.end()]);
        for (overlay, writes) in overlays.iter_mut().zip(contents.writes()) {
            writes.into_iter().for_each(|(block, bytes)| overlay[block as usize] = Some(bytes));
        }
        self.catalog.indexes = self.reindex(&overlays[VECTORS])?;
        self.rewrite(&spaces, &overlays, fit_anew, None).map(drop)
    }

    /// Stores the vault as it is in `destination`. Says whether the old store is now clear of it.
    pub(crate) fn rebuild_in(&mut self, destination: Arc<dyn Store>) -> Result<bool, Error> {
        let spaces = [VECTORS, TEXT].map(|tree| Space::of(&self.catalog, tree));
        self.rewrite(&spaces, &Default::default(), false, Some(destination))
    }

    fn rewrite(
        &mut self,
        spaces: &[Space; 2],
        overlays: &[Overlay<'_>; 2],
        fit_anew: bool,
        destination: Option<Arc<dyn Store>>,
    ) -> Result<bool, Error> {
        let resident = Resident { base: encode(&self.catalog), changes: Vec::new() };
        let floor = (!fit_anew).then(|| self.blocks.shape());
        let store = destination.clone().unwrap_or_else(|| self.blocks.store());
        let shape = self.catalog.shape(resident.base.len(), floor.as_ref(), &*store);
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
        Ok(self.blocks.lock().rebuild(
            destination,
            &self.root,
            &blueprint,
            &self.options.progress("writing"),
        )?)
    }

    /// The catalog as a rebuild would store it. Its centres owe nothing to erased vectors.
    pub(crate) fn encode_afresh(&mut self) -> Result<Vec<u8>, Error> {
        let fresh = self.reindex(&vec![None; Space::of(&self.catalog, VECTORS).end()])?;
        let in_use = std::mem::replace(&mut self.catalog.indexes, fresh);
        let encoded = encode(&self.catalog);
        self.catalog.indexes = in_use;
        Ok(encoded)
    }

    /// Indexes all the vectors about their present centres, in two passes and little memory.
    fn reindex(&mut self, overlay: &Overlay<'_>) -> Result<Indexes, Error> {
        let mut centres = GRAPH_TABLES.map(|_| Centre::new(self.catalog.embedding.dimension()));
        self.for_each_vector(overlay, |table, _, bytes| {
            if let Some(centre) = centres.get_mut(table as usize) {
                centre.add(vector_of(bytes).halves());
            }
        })?;

        let rows = GRAPH_TABLES.map(|table| self.catalog.stored[table].len());
        let seed = self.entropy.secret();
        let mut indexes =
            Indexes::empty(&centres, rows, self.catalog.settings.memory, *seed.expose());
        let mut batches = ByTable::<Vec<_>>::default();
        let mut flush = |table: Table, batch: &mut Vec<(u32, Vector)>| {
            let codes = indexes.encode(table, batch.iter().map(|(_, vector)| vector));
            for ((row, _), code) in batch.drain(..).zip(codes) {
                indexes.set(table, row, Some(&code));
            }
        };
        self.for_each_vector(overlay, |table, row, bytes| {
            batches[table].push((row, vector_of(bytes)));
            if batches[table].len() == BATCH_VECTORS {
                flush(table, &mut batches[table]);
            }
        })?;
        TABLES.into_iter().for_each(|table| flush(table, &mut batches[table]));
        Ok(indexes)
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
            self.blocks.lock().sweep(VECTORS, &mut sink, &self.options.progress("indexing"))?;
        }
        Ok(())
    }
}
