//! The public numbers of a vault. They are all that the store learns of its contents.

use serde::{Deserialize, Serialize};
use veilrag_oblivious::Geometry;

use crate::journal::{checkpoint_bytes, entry_bytes};

/// How many bytes of a change to the resident state one transaction carries.
pub(crate) const CHANGE_BYTES: usize = 32 << 10;

/// The most transactions that are made as one, and the most that their entries may then hold.
const MAX_WIDTH: u32 = 16;
const MAX_WIDE_ENTRY_BYTES: usize = 16 << 20;

/// What every transaction looks like, and how much the vault can hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The ORAMs.
    pub trees: Vec<TreeShape>,
    /// The reads of every transaction, in order. Each tree has at least one round.
    pub rounds: Vec<RoundShape>,
    /// Room for the resident state as of the last rebuild.
    pub resident_bytes: u64,
}

/// One ORAM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeShape {
    /// The size of a block.
    pub block_bytes: u32,
    /// How many blocks it holds.
    pub blocks: u32,
    /// How many levels lie in the store. Each one more halves the stash and adds a slot a read.
    pub levels: u8,
}

/// One round trip of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundShape {
    /// Which tree it reads.
    pub tree: usize,
    /// How many blocks it reads.
    pub blocks: u32,
    /// The time allowed for the caller to choose them, after the round before.
    pub think_micros: u32,
}

impl Shape {
    /// Rounds every number that depends on the contents up to the ladder, and to no less than it
    /// is in `floor`, so that most changes to the contents leave the shape as it was.
    #[must_use]
    pub fn rounded(&self, floor: Option<&Self>) -> Self {
        let floor = floor.unwrap_or(self);
        let step = |need: u32, floor: u32| ladder(need.max(floor).into()) as u32;
        let trees = self
            .trees
            .iter()
            .zip(&floor.trees)
            .map(|(need, floor)| TreeShape { blocks: step(need.blocks, floor.blocks), ..*need });
        let rounds = self.rounds.iter().zip(&floor.rounds).map(|(need, floor)| RoundShape {
            tree: need.tree,
            blocks: step(need.blocks, floor.blocks),
            think_micros: step(need.think_micros, floor.think_micros),
        });
        Self {
            trees: trees.collect(),
            rounds: rounds.collect(),
            resident_bytes: ladder(self.resident_bytes.max(floor.resident_bytes)),
        }
    }

    /// How many blocks of `tree` a transaction reads.
    pub fn reads(&self, tree: usize) -> u32 {
        self.rounds.iter().filter(|round| round.tree == tree).map(|round| round.blocks).sum()
    }

    /// How many transactions can share their rounds and their commit: at least 1.
    pub fn widest(&self) -> u32 {
        let by_memory = (MAX_WIDE_ENTRY_BYTES / entry_bytes(self)).max(1) as u32;
        self.geometries().map(|geometry| geometry.widest()).fold(MAX_WIDTH.min(by_memory), u32::min)
    }

    /// The plaintext that the trees have room for.
    pub fn bytes(&self) -> u64 {
        self.trees.iter().map(|tree| u64::from(tree.blocks) * u64::from(tree.block_bytes)).sum()
    }

    /// About the most that the store comes to hold between two rebuilds.
    pub fn stored_bytes(&self) -> u64 {
        let (entry, checkpoint) = (entry_bytes(self), checkpoint_bytes(self));
        let trees = self.geometries().map(|geometry| geometry.stored_bytes(self.widest()));
        let journal = checkpoint.max(16 * entry);
        (trees.sum::<usize>() + journal + 2 * checkpoint) as u64 + self.resident_bytes
    }

    /// Room for changes to the resident state between two rebuilds.
    pub(crate) fn changes_bytes(&self) -> usize {
        (self.resident_bytes as usize / 4).max(8 * CHANGE_BYTES)
    }

    pub(crate) fn geometries(&self) -> impl Iterator<Item = Geometry> {
        self.trees.iter().enumerate().map(|(index, tree)| {
            Geometry::new(tree.block_bytes as usize, tree.blocks, tree.levels, self.reads(index))
        })
    }
}

/// The first of 16, 20, 25, 32, … that reaches `need`. Each is a quarter above the last.
pub fn ladder(need: u64) -> u64 {
    let mut step: u64 = 16;
    while step < need {
        step += step.div_ceil(4);
    }
    step
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(size: u32) -> Shape {
        Shape {
            trees: vec![TreeShape { block_bytes: 8, blocks: size, levels: 5 }],
            rounds: vec![RoundShape { tree: 0, blocks: size, think_micros: size }],
            resident_bytes: size.into(),
        }
    }

    #[test]
    fn the_shape_moves_in_steps_and_never_shrinks() {
        assert_eq!(shape(156).rounded(None), shape(194));
        assert_eq!(shape(194).rounded(None), shape(194));
        assert_eq!(shape(195).rounded(Some(&shape(194))), shape(243));
        assert_eq!(shape(20).rounded(Some(&shape(194))), shape(194));
    }
}
