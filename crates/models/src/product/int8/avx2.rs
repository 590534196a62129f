//! Integer sums with AVX2.
//!
//! `rten-gemm`'s AVX2 kernel copies the states, rounds their count up to six and spills a
//! register. This one reads them in place and computes only the rows that exist, which matters
//! most for a short query.
#![allow(unsafe_code)]

use std::arch::x86_64::{
    __m256i, _mm256_add_epi32, _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_set1_epi16,
    _mm256_set1_epi32,
};

use super::Kernel;
use super::quantize::{Quantized, STATE_ZERO};

/// The inputs that one 32-bit lane takes at a step.
const STEP: usize = 4;
/// The outputs of a tile, which fill two registers.
const TILE_OUTPUTS: usize = 16;
const TILE_ROWS: usize = 4;
/// This many rows of states stay in the second-level cache while every panel passes over them.
const BAND_ROWS: usize = 64;

/// One 32-bit lane for each output of a tile.
type Lanes = [__m256i; 2];

/// Exists only on a processor that has AVX2.
pub(super) struct Avx2Kernel {
    panels: Vec<Panel>,
}

/// The weights of one tile's outputs.
struct Panel {
    steps: Vec<Lanes>,
    /// Sums start here, which cancels the states' zero.
    start: Lanes,
}

impl Avx2Kernel {
    /// `None` if the processor lacks AVX2, or the outputs do not fill whole tiles.
    pub fn new(weights: &Quantized<i8>) -> Option<Self> {
        let suits =
            is_x86_feature_detected!("avx2") && weights.scales.len().is_multiple_of(TILE_OUTPUTS);
        let panels = weights.levels.chunks_exact(TILE_OUTPUTS * weights.depth).map(Panel::new);
        suits.then(|| Self { panels: panels.collect() })
    }

    #[target_feature(enable = "avx2")]
    fn multiply_bands(&self, states: &Quantized<u8>, sums: &mut [i32]) {
        let rows: Vec<_> =
            states.levels.chunks_exact(states.depth).map(|row| row.as_chunks().0).collect();
        let tiles_across = self.panels.len();
        let bands = sums.as_chunks_mut::<TILE_OUTPUTS>().0.chunks_mut(BAND_ROWS * tiles_across);

        for (rows, sums) in rows.chunks(BAND_ROWS).zip(bands) {
            let (whole_tiles, last_rows) = rows.as_chunks::<TILE_ROWS>();
            for (column, panel) in self.panels.iter().enumerate() {
                let mut next = column;
                let mut store = |lanes: Lanes| {
                    sums[next] = bytemuck::cast(lanes);
                    next += tiles_across;
                };
                for &rows in whole_tiles {
                    panel.tile(rows).into_iter().for_each(&mut store);
                }
                for &row in last_rows {
                    store(panel.tile([row])[0]);
                }
            }
        }
    }
}

impl Kernel for Avx2Kernel {
    fn multiply(&self, states: &Quantized<u8>, sums: &mut [i32]) {
        // SAFETY: `new` is the only constructor, and it found AVX2 on this processor.
        unsafe { self.multiply_bands(states, sums) }
    }
}

impl Panel {
    fn new(levels: &[i8]) -> Self {
        let depth = levels.len() / TILE_OUTPUTS;
        let mut steps: Vec<Lanes> = bytemuck::zeroed_vec(depth / STEP);
        let cells: &mut [[[i8; STEP]; TILE_OUTPUTS]] = bytemuck::cast_slice_mut(&mut steps);
        let mut start = [0; TILE_OUTPUTS];
        for (output, row) in levels.chunks_exact(depth).enumerate() {
            for (cell, weights) in cells.iter_mut().zip(row.as_chunks().0) {
                cell[output] = *weights;
            }
            start[output] = -i32::from(STATE_ZERO) * row.iter().map(|&w| i32::from(w)).sum::<i32>();
        }
        Self { steps, start: bytemuck::cast(start) }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn tile<const ROWS: usize>(&self, rows: [&[[u8; STEP]]; ROWS]) -> [Lanes; ROWS] {
        // Checking the lengths once takes the bounds checks out of the loop.
        assert!(rows.iter().all(|row| row.len() == self.steps.len()));
        let ones = _mm256_set1_epi16(1);
        let mut sums = [self.start; ROWS];
        for (step, weights) in self.steps.iter().enumerate() {
            for (sums, row) in sums.iter_mut().zip(rows) {
                let inputs = _mm256_set1_epi32(i32::from_le_bytes(row[step]));
                for (sum, &weights) in sums.iter_mut().zip(weights) {
                    let pairs = _mm256_maddubs_epi16(inputs, weights);
                    *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, ones));
                }
            }
        }
        sums
    }
}
