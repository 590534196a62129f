//! Writes the whole vault again: new codes, a shape that covers it, and nothing that is unused.

use std::sync::Arc;

use veilrag_crypto::Entropy;
use veilrag_store::Store;
use veilrag_vault::{BlockId, Blueprint, Resident};

use crate::blocks::encode;
use crate::catalog::{Space, TEXT, VECTORS};
use crate::commit::Contents;
use crate::reindex::{Overlay, Wiring};
use crate::{Error, Vault};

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
        let floor = if fit_anew { 0 } else { self.blocks.shape().trees[VECTORS].blocks };
        let (capacity, dimension) =
            (spaces[VECTORS].end() as u32, self.catalog.embedding.dimension());
        let kind =
            self.catalog.settings.index_for(capacity.max(floor), dimension, &*self.blocks.store()?);
        let (seed, wiring) = (self.entropy.secret(), &mut Wiring::default());
        (self.catalog.indexes, *wiring) = self.reindex(kind, *seed.expose(), &overlays[VECTORS])?;
        let overlays = overlays.each_ref().map(Vec::as_slice);
        self.rewrite(&spaces, (overlays, wiring), fit_anew, None).map(drop)
    }

    /// Stores the vault as it is in `destination`. Says whether the old store is now clear of it.
    pub(crate) fn rebuild_in(&mut self, destination: Arc<dyn Store>) -> Result<bool, Error> {
        let spaces = [VECTORS, TEXT].map(|tree| Space::of(&self.catalog, tree));
        self.rewrite(&spaces, ([&[], &[]], &Wiring::default()), false, Some(destination))
    }

    fn rewrite(
        &mut self,
        spaces: &[Space; 2],
        (overlays, wiring): ([&Overlay<'_>; 2], &Wiring),
        fit_anew: bool,
        destination: Option<Arc<dyn Store>>,
    ) -> Result<bool, Error> {
        let resident = Resident { base: encode(&self.catalog), changes: Vec::new() };
        let floor = (!fit_anew).then(|| self.blocks.shape());
        let store = destination.clone().map_or_else(|| self.blocks.store(), Ok)?;
        let shape = self.catalog.shape(resident.base.len(), floor.as_ref(), &*store);
        let edit = |tree: usize, block: BlockId, old: &mut [u8]| {
            if let Some(Some(new)) = overlays[tree].get(block as usize) {
                old.fill(0);
                old[..new.len()].copy_from_slice(new);
            } else if !spaces[tree].is_used(block) {
                // What was erased lingers in free blocks until here.
                old.fill(0);
            }
            if tree == VECTORS {
                wiring.wire(block, old);
            }
        };
        let blueprint = Blueprint { shape: &shape, resident: &resident, edit: &edit };
        Ok(self.blocks.lock()?.rebuild(
            destination,
            &self.root,
            &blueprint,
            &self.options.progress("writing"),
        )?)
    }
}
