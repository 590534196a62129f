//! Writes a vault afresh, under new positions and keys, beside the old one.
//!
//! The old epoch is untouched until the anchor names the new one, so a crash at any point
//! leaves one of them whole. The next rebuild clears away the other.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use veilrag_crypto::{Label, Secret, Stream};
use veilrag_oblivious::{BlockId, Builder, Cells, Geometry, Oram};
use veilrag_store::Store;

use crate::engine::{Engine, fresh_anchor, windows};
use crate::epoch::{Epoch, fingerprint};
use crate::journal::State;
use crate::sealed::{FIRST_VERSION, put};
use crate::shuffle::Shuffle;
use crate::{AnchorState, BlockSink, Environment, Error, Progress, Resident, Shape};

/// What a rebuild is to write.
pub struct Blueprint<'a> {
    /// The new shape, whose `resident_bytes` covers the resident state.
    pub shape: &'a Shape,
    /// The new resident state.
    pub resident: &'a Resident,
    /// Given a tree, a block and its contents, may change them. They start as the block's old
    /// contents, cut or padded with zeros to its new size.
    pub edit: &'a (dyn Fn(usize, BlockId, &mut [u8]) + Sync),
}

/// The blocks that a rebuild starts from: a vault's own, or a backup's.
pub trait Feed: Sync {
    /// The sizes of the trees that it has.
    fn shape(&self) -> &Shape;

    /// Gives every block of `tree` to `sink`, in any order. Trees are asked for in rising order.
    /// Now and then it tells `advanced` about how many more it has given, by a public count.
    fn pour(
        &self,
        tree: usize,
        sink: BlockSink<'_>,
        advanced: &mut dyn FnMut(u32) -> Result<(), Error>,
    ) -> Result<(), Error>;
}

/// Writes the first epoch of a vault whose anchor is still empty.
pub(crate) fn create(
    mut environment: Environment,
    root: &Secret,
    blueprint: &Blueprint<'_>,
    feed: Option<&dyn Feed>,
    progress: Progress<'_>,
) -> Result<Engine, Error> {
    let vault = fingerprint(&environment.entropy.secret());
    let anchor = fresh_anchor(&mut environment, root, vault);
    let seed = environment.entropy.secret();
    let writer =
        Writer::new((&environment, &*environment.store), feed, root, &anchor, blueprint, progress);
    let (epoch, state) = writer.write(&seed)?;
    environment.anchor.swap(&anchor)?;
    Ok(Engine::new(environment, anchor, epoch, state))
}

/// Replaces the engine's epoch with one under `root`, in `destination` if that is given. Says
/// whether all of the old one could be removed.
pub(crate) fn rebuild(
    engine: &mut Engine,
    destination: Option<Arc<dyn Store>>,
    root: &Secret,
    blueprint: &Blueprint<'_>,
    progress: Progress<'_>,
) -> Result<bool, Error> {
    let source = engine.environment.store.clone();
    // Areas listed before a swap that succeeds belong to no engine that can still commit.
    let list = |store: &Arc<dyn Store>| store.list(&engine.anchor.area_prefix());
    let (in_source, in_destination) = (list(&source)?, destination.as_ref().map(list).transpose()?);
    engine.move_anchor(|_| ())?;
    let store = destination.unwrap_or_else(|| source.clone());
    // The two may be one store by two addresses, so the present epoch is spared in both.
    let mut abandoned = in_destination.as_ref().unwrap_or(&in_source).iter();
    abandoned.try_for_each(|name| {
        if name.starts_with(&engine.epoch.prefix) { Ok(()) } else { store.remove(name) }
    })?;

    let anchor = fresh_anchor(&mut engine.environment, root, engine.anchor.vault);
    let seed = engine.environment.entropy.secret();
    let place = (&engine.environment, &*store);
    let writer = Writer::new(place, Some(&*engine), root, &anchor, blueprint, progress);
    let (epoch, state) = writer.write(&seed).map_err(|error| engine.blame(error))?;
    engine.move_anchor(|present| *present = anchor)?;
    engine.enter(store, epoch, state);
    Ok(discard(&*source, &in_source))
}

/// Frees space where the outcome no longer depends on it. The next rebuild tries again.
fn discard(store: &dyn Store, names: &[String]) -> bool {
    names.iter().all(|name| store.remove(name).is_ok())
}

struct Writer<'a> {
    environment: &'a Environment,
    store: &'a dyn Store,
    old: Option<&'a dyn Feed>,
    anchor: &'a AnchorState,
    blueprint: &'a Blueprint<'a>,
    epoch: Epoch,
    progress: Progress<'a>,
    moved_bytes: AtomicU64,
}

impl<'a> Writer<'a> {
    fn new(
        (environment, store): (&'a Environment, &'a dyn Store),
        old: Option<&'a dyn Feed>,
        root: &Secret,
        anchor: &'a AnchorState,
        blueprint: &'a Blueprint<'a>,
        progress: Progress<'a>,
    ) -> Self {
        let epoch = Epoch::new(root, anchor, blueprint.shape.clone());
        Self { environment, store, old, anchor, blueprint, epoch, progress, moved_bytes: 0.into() }
    }

    /// Makes the new epoch durable, or else takes it out of the store again.
    fn write(self, seed: &Secret) -> Result<(Epoch, State), Error> {
        let store = self.store;
        match self.write_areas(&mut Stream::new(seed)) {
            Ok(state) => Ok((self.epoch, state)),
            Err(error) => {
                discard(store, &store.list(&self.epoch.prefix).unwrap_or_default());
                Err(error)
            }
        }
    }

    fn write_areas(&self, stream: &mut Stream) -> Result<State, Error> {
        let (store, epoch) = (self.store, &self.epoch);
        let geometries = epoch.shape.geometries().enumerate();
        let orams = geometries.map(|(tree, geometry)| self.write_tree(tree, geometry, stream));
        let Resident { base, changes } = self.blueprint.resident;
        let state = State {
            orams: orams.collect::<Result<_, _>>()?,
            changes: changes.clone(),
            complete: changes.len(),
        };
        epoch.save(store, base)?;
        let checkpoint = state.checkpoint(epoch, self.anchor)?;
        store.write(&[put(&epoch.checkpoints.area, &checkpoint)], FIRST_VERSION)?;
        Ok(state)
    }

    fn write_tree(
        &self,
        tree: usize,
        geometry: Geometry,
        stream: &mut Stream,
    ) -> Result<Oram, Error> {
        let (store, area) = (self.store, &self.epoch.trees[tree]);
        let mut builder = Builder::new(geometry, self.epoch.tree_key(Label::Tree, tree), stream);
        let (mut sealing, mut sealed) = (Cells::default(), Cells::default());
        self.shuffle_old_blocks(tree, &builder)?.finish(|subtrees, old_blocks| {
            let source = |block, contents: &mut [u8]| {
                if let Some(old) = old_blocks.get(&block) {
                    contents.copy_from_slice(old);
                }
                (self.blueprint.edit)(tree, block, contents);
            };
            for window in windows(geometry, subtrees) {
                self.environment.carry_on()?;
                let write = || store.write(&[put(area, &sealed)], FIRST_VERSION);
                rayon::join(write, || builder.seal(window.clone(), &source, &mut sealing)).0?;
                std::mem::swap(&mut sealing, &mut sealed);
                self.advance(geometry, (window.end - window.start) * geometry.subtree_blocks());
            }
            Ok(())
        })?;
        store.write(&[put(area, &sealed)], FIRST_VERSION)?;
        Ok(builder.finish())
    }

    fn shuffle_old_blocks(&self, tree: usize, builder: &Builder) -> Result<Shuffle<'a>, Error> {
        let geometry = builder.geometry();
        let old = self.old.map(|feed| (feed, feed.shape().trees[tree]));
        let shuffle = RefCell::new(Shuffle::new(
            self.store,
            (format!("{}spill-{tree}", self.epoch.prefix), self.epoch.tree_key(Label::Spill, tree)),
            geometry,
            old.map_or(0, |(_, old)| old.blocks),
            self.environment.rebuild_bytes,
        ));
        if let Some((feed, _)) = old {
            let mut arrived = 0;
            let mut sink = |block, contents: &[u8]| {
                if block < geometry.blocks() {
                    shuffle.borrow_mut().push(builder.subtree_of(block), block, contents);
                }
            };
            feed.pour(tree, &mut sink, &mut |blocks| {
                arrived += u64::from(blocks);
                self.advance(geometry, blocks);
                shuffle.borrow_mut().send(arrived)
            })?;
        }
        Ok(shuffle.into_inner())
    }

    fn advance(&self, geometry: Geometry, blocks: u32) {
        let bytes = u64::from(blocks) * geometry.block_bytes() as u64;
        let total = self.old.map_or(0, |feed| feed.shape().bytes()) + self.epoch.shape.bytes();
        let done = self.moved_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        (self.progress)(done.min(total), total);
    }
}
