//! A seeded rotation in O(n log n), which spreads any vector evenly over its coordinates.
//!
//! Stored codes mean nothing without it, so its output for a seed must never change. It takes raw
//! ChaCha20 words, and uses only operations that IEEE 754 defines exactly.

use std::f32::consts::FRAC_1_SQRT_2;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

const ROUNDS: usize = 4;

/// Each round flips signs at random and applies a Hadamard transform to the longest power-of-two
/// window, at the front and the back by turns. The windows may barely overlap, so after each pair
/// of rounds the two halves of the vector are turned into each other by 45 degrees.
pub(crate) struct Rotation {
    /// For each round, each coordinate's sign, times the factor that keeps the round orthonormal.
    factors: [Vec<f32>; ROUNDS],
}

impl Rotation {
    pub fn new(width: usize, seed: [u8; 32]) -> Self {
        let mut stream = ChaCha20Rng::from_seed(seed);
        let factors = std::array::from_fn(|round| {
            let mixing = if mixes_halves(width, round) { FRAC_1_SQRT_2 } else { 1.0 };
            let mut factors = vec![mixing; width];
            let window = window(&mut factors, round);
            window.fill(mixing / (window.len() as f32).sqrt());
            for group in factors.chunks_mut(32) {
                let signs = stream.next_u32();
                for (bit, factor) in group.iter_mut().enumerate() {
                    *factor = f32::from_bits(factor.to_bits() | (signs >> bit) << 31);
                }
            }
            factors
        });
        Self { factors }
    }

    /// Rotates `N` vectors at once: `coordinates[i][j]` is coordinate `i` of vector `j`.
    pub fn apply<const N: usize>(&self, coordinates: &mut [[f32; N]]) {
        for (round, factors) in self.factors.iter().enumerate() {
            assert_eq!(coordinates.len(), factors.len());
            for (coordinate, factor) in coordinates.iter_mut().zip(factors) {
                for value in coordinate {
                    *value *= factor;
                }
            }
            hadamard(window(coordinates, round));
            if mixes_halves(coordinates.len(), round) {
                butterfly(coordinates);
            }
        }
    }

    pub fn resident_bytes(&self) -> usize {
        self.factors.iter().map(|factors| size_of_val(&factors[..])).sum()
    }
}

/// Mixing after every round would let part of a sparse vector dodge all four windows. Where the
/// window is the whole vector, it would only undo the transform's last stage.
fn mixes_halves(width: usize, round: usize) -> bool {
    !round.is_multiple_of(2) && !width.is_power_of_two()
}

fn window<T>(coordinates: &mut [T], round: usize) -> &mut [T] {
    let length = 1 << coordinates.len().ilog2();
    let start = if round.is_multiple_of(2) { 0 } else { coordinates.len() - length };
    &mut coordinates[start..start + length]
}

fn hadamard<const N: usize>(coordinates: &mut [[f32; N]]) {
    for stage in 1..=coordinates.len().ilog2() {
        coordinates.chunks_exact_mut(1 << stage).for_each(butterfly);
    }
}

/// Replaces the two halves with their sum and their difference.
#[inline]
fn butterfly<const N: usize>(coordinates: &mut [[f32; N]]) {
    let (front, back) = coordinates.split_at_mut(coordinates.len() / 2);
    for (front, back) in front.iter_mut().zip(back) {
        let (a, b) = (*front, *back);
        *front = std::array::from_fn(|lane| a[lane] + b[lane]);
        *back = std::array::from_fn(|lane| a[lane] - b[lane]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rotated(width: usize, seed: [u8; 32], coordinate: impl Fn(usize) -> f32) -> Vec<f32> {
        let mut vector: Vec<_> = (0..width).map(|index| [coordinate(index)]).collect();
        Rotation::new(width, seed).apply(&mut vector);
        vector.into_flattened()
    }

    #[test]
    fn signs_are_the_chacha20_key_stream() {
        let first = &Rotation::new(64, [0; 32]).factors[0];
        let signs = first.iter().rev().fold(0, |word, sign| word << 1 | u64::from(*sign < 0.0));
        assert_eq!(signs.to_le_bytes(), [0x76, 0xb8, 0xe0, 0xad, 0xa0, 0xf1, 0x3d, 0x90]);
    }

    #[test]
    fn the_output_for_a_seed_never_changes() {
        let fingerprint = |width| {
            let output = rotated(width, [7; 32], |index| index as f32);
            output.iter().fold(0_u32, |sum, value| sum.wrapping_mul(31) ^ value.to_bits())
        };
        assert_eq!([64, 384, 4096].map(fingerprint), [1_050_596_352, 4_087_141_758, 4_068_616_652]);
    }

    #[test]
    fn basis_vectors_stay_orthonormal_and_spread_out_at_every_width() {
        for width in (64..=crate::MAX_DIMENSION).step_by(64) {
            let images = [0, 1, width / 4, width / 2, 3 * width / 4, width - 1]
                .map(|axis| rotated(width, [3; 32], |index| f32::from(index == axis)));
            for (i, left) in images.iter().enumerate() {
                let peak = left.iter().fold(0.0, |peak, value| value.abs().max(peak));
                assert!(peak * (width as f32).sqrt() < 5.5, "a peak of {peak} at width {width}");
                for (j, right) in images.iter().enumerate() {
                    let product: f32 = left.iter().zip(right).map(|(a, b)| a * b).sum();
                    assert!((product - f32::from(i == j)).abs() < 1e-4, "width {width}");
                }
            }
        }
    }
}
