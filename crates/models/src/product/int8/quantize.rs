//! Rounds rows of floats to eight bits, with a scale for each row.
//!
//! Without VNNI, x86 adds two neighbouring products in 16 bits, and saturates. Halving every
//! weight would prevent that, at the cost of a bit. It is enough to bound each neighbouring pair
//! by |w₀ + w₁| ≤ 128, since 255 × 128 < 2¹⁵, and that costs half as much. Every processor
//! uses this bound, so all get the same integer sums.

use super::rotation::{BLOCK, rotate};
use crate::simd::vectorized;

/// The instructions want one side unsigned, so states are stored with this added.
pub(super) const STATE_ZERO: u8 = 128;

const LARGEST_LEVEL: f32 = 127.0;

/// Rotated rows, each as its scale times small integers.
pub(super) struct Quantized<Level> {
    pub levels: Vec<Level>,
    pub scales: Vec<f32>,
    /// The length of a row: a whole number of blocks.
    pub depth: usize,
}

impl Quantized<i8> {
    pub fn weights(rows: &[f32], width: usize) -> Self {
        let Quantized { levels, scales, depth } = Quantized::new(rows, width, 0, largest_or_pair);
        Self { levels: bytemuck::cast_vec(levels), scales, depth }
    }
}

impl Quantized<u8> {
    pub fn states(rows: &[f32], width: usize) -> Self {
        Self::new(rows, width, STATE_ZERO, largest)
    }

    /// Scales each rotated row so that its `peak` is the largest level, and adds `zero`.
    fn new(rows: &[f32], width: usize, zero: u8, peak: impl Fn(&[f32]) -> f32) -> Self {
        let (count, depth) = (rows.len() / width, width.next_multiple_of(BLOCK));
        let (mut levels, mut scales) = (vec![0; count * depth], Vec::with_capacity(count));
        let mut rotated = vec![0.0; depth];
        // Floats near 1.5 × 2²³ are whole numbers, so adding that rounds into the low bits.
        let rounder = 12_582_912.0 + f32::from(zero);
        vectorized(
            #[inline(always)]
            || {
                for (row, levels) in rows.chunks_exact(width).zip(levels.chunks_exact_mut(depth)) {
                    rotate(row, &mut rotated);
                    let scale = (peak(&rotated) / LARGEST_LEVEL).max(f32::MIN_POSITIVE);
                    let inverse = scale.recip();
                    for (level, value) in levels.iter_mut().zip(&rotated) {
                        *level = (value * inverse + rounder).to_bits() as u8;
                    }
                    scales.push(scale);
                }
            },
        );
        Self { levels, scales, depth }
    }
}

/// Magnitudes are ordered as their bits are, and a maximum of integers vectorises.
#[inline(always)]
fn largest(row: &[f32]) -> f32 {
    f32::from_bits(row.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())))
}

/// The largest weight or sum of a pair. Rounding takes a sum of 127 to at most 128.
#[inline(always)]
fn largest_or_pair(row: &[f32]) -> f32 {
    let sums = row.as_chunks().0.iter().map(|[first, second]| (first + second).abs().to_bits());
    f32::from_bits(sums.fold(0, u32::max)).max(largest(row))
}
