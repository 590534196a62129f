//! The best rows that a scan has met so far.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

pub(crate) struct Shortlist {
    capacity: usize,
    /// The worst entry is on top.
    entries: BinaryHeap<Entry>,
    bar: f32,
}

impl Shortlist {
    pub fn new(capacity: usize) -> Self {
        let bar = if capacity == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
        Self { capacity, entries: BinaryHeap::new(), bar }
    }

    /// Whether a row with this score would enter. NaN never does, and nor does a tie with the
    /// worst entry of a full list, since rows arrive in rising order and the lower row wins.
    pub fn admits(&self, score: f32) -> bool {
        score > self.bar
    }

    /// Enters a row whose score the list [admits](Self::admits).
    pub fn insert(&mut self, row: u32, score: f32) {
        let entry = Entry { score, row };
        if self.entries.len() < self.capacity {
            self.entries.push(entry);
        } else if let Some(mut worst) = self.entries.peek_mut() {
            *worst = entry;
        }
        if self.entries.len() == self.capacity {
            self.bar = self.entries.peek().map_or(self.bar, |worst| worst.score);
        }
    }

    /// The best rows of this list and the `others` together, best first.
    pub fn merge(self, others: Vec<Self>) -> Vec<u32> {
        let mut entries = self.entries.into_vec();
        entries.extend(others.into_iter().flat_map(|list| list.entries));
        entries.sort_unstable();
        entries.iter().take(self.capacity).map(|entry| entry.row).collect()
    }
}

/// Ordered best first. No score is NaN.
#[derive(PartialEq)]
struct Entry {
    score: f32,
    row: u32,
}

impl Eq for Entry {}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_score = other.score.partial_cmp(&self.score).unwrap_or(Ordering::Equal);
        by_score.then(self.row.cmp(&other.row))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
