//! An index that keeps its vectors whole, for rankings that an estimate would upset.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cosine;

/// A thread takes at least this much of a scan, which outweighs the cost of waking it.
const BYTES_PER_TASK: usize = 512 << 10;

/// Vectors as little-endian `f16`, known by their rows.
#[derive(Serialize, Deserialize)]
pub struct Halves {
    row_bytes: usize,
    present: Vec<bool>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Halves {
    /// An index with no rows yet.
    pub fn empty(dimension: usize) -> Self {
        Self { row_bytes: 2 * dimension, present: Vec::new(), bytes: Vec::new() }
    }

    /// Gives `row` a vector, or with `None` wipes the one that it has. The index grows as needed.
    pub fn set(&mut self, row: u32, vector: Option<&[u8]>) {
        let row = row as usize;
        self.present.resize(self.present.len().max(row + 1), false);
        self.bytes.resize(self.present.len() * self.row_bytes, 0);
        self.present[row] = vector.is_some();
        let place = &mut self.bytes[row * self.row_bytes..][..self.row_bytes];
        match vector {
            Some(vector) => place.copy_from_slice(vector),
            None => place.fill(0),
        }
    }

    /// Every row's cosine with a unit query; minus infinity for a row with no vector.
    pub fn cosines(&self, query: &[f32]) -> Vec<f32> {
        let rows = self.bytes.par_chunks_exact(self.row_bytes).zip(&self.present);
        let score = |(row, &present)| if present { cosine(query, row) } else { f32::NEG_INFINITY };
        rows.with_min_len(BYTES_PER_TASK / self.row_bytes).map(score).collect()
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn rows_are_scored_exactly_until_they_are_wiped() {
        let north = [f16::ZERO, f16::ONE].map(f16::to_le_bytes).concat();
        let mut halves = Halves::empty(2);
        halves.set(1, Some(&north));
        assert_eq!(halves.cosines(&[0.6, 0.8]), [f32::NEG_INFINITY, 0.8]);
        halves.set(1, None);
        assert_eq!(halves.cosines(&[0.6, 0.8]), [f32::NEG_INFINITY; 2]);
        assert_eq!(halves.bytes, [0; 8]);
    }
}
