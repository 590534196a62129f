//! Finds free blocks. An update writes only to these, so a crash in it harms nothing.

use std::ops::Range;

use rustc_hash::FxHashMap;
use veilrag_vault::BlockId;

use super::{Catalog, TABLES, VECTORS};

/// The blocks of one tree. Those past the end are free, and using them may call for a rebuild.
pub(crate) struct Space {
    used: Vec<bool>,
    /// For each length asked for: no free run of it starts before here.
    searched: FxHashMap<usize, usize>,
}

impl Space {
    pub(crate) fn of(catalog: &Catalog, tree: usize) -> Self {
        let mut space = Self { used: Vec::new(), searched: FxHashMap::default() };
        for (_, stored) in TABLES.into_iter().flat_map(|table| catalog.rows(table)) {
            space.mark(if tree == VECTORS {
                stored.vector..stored.vector + 1
            } else {
                stored.text()
            });
        }
        if tree != VECTORS {
            catalog.annexes.values().for_each(|blocks| space.mark(blocks.clone()));
        }
        space
    }

    /// One past the last block in use.
    pub(crate) fn end(&self) -> usize {
        self.used.len()
    }

    pub(crate) fn is_used(&self, block: BlockId) -> bool {
        self.used.get(block as usize) == Some(&true)
    }

    /// Takes the first free run of `length` blocks.
    pub(crate) fn take(&mut self, length: usize) -> BlockId {
        let start = self.searched.entry(length).or_default();
        let end = self.used.len();
        while let Some(last) = self.used[*start..end.min(*start + length)].iter().rposition(|&u| u)
        {
            *start += last + 1;
        }
        let first = *start as BlockId;
        self.mark(first..first + length as BlockId);
        first
    }

    fn mark(&mut self, blocks: Range<BlockId>) {
        self.used.resize(self.used.len().max(blocks.end as usize), false);
        self.used[blocks.start as usize..blocks.end as usize].fill(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_are_filled_before_the_tree_grows() {
        let used = vec![true, false, true, false, false, false, true];
        let mut space = Space { used, searched: FxHashMap::default() };
        assert_eq!([2, 2, 1, 1, 1].map(|length| space.take(length)), [3, 7, 1, 5, 9]);
    }
}
