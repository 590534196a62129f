//! The product in eight-bit integers, with a scale for each row of weights and of states.
//!
//! Without VNNI, x86 adds two neighbouring products in 16 bits, and saturates. Halving every
//! weight would prevent that, at the cost of a bit. It is enough to bound each neighbouring pair
//! by |w₀ + w₁| ≤ 128, since 255 × 128 < 2¹⁵, and that costs half as much. Every processor
//! gets the same integers, and so the same sums.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_tensor::Matrix;

use super::rotation::{BLOCK, GAIN, rotate};
use super::{Linear, Product};
use crate::simd::vectorized;

const LARGEST_LEVEL: f32 = 127.0;

/// The instructions want one side unsigned, so states are stored with this added.
const STATE_ZERO: u8 = 128;

type Gemm = GemmExecutor<u8, i8, i32>;

pub(super) struct Int8Product {
    inputs: usize,
    weights: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

impl Int8Product {
    pub fn new(linear: &Linear) -> Self {
        let inputs = linear.inputs();
        let rows = Quantized::new(
            &linear.weights,
            inputs,
            0,
            #[inline(always)]
            |row| largest_pair(row),
        );
        let levels = Matrix::from_data(rows.shape(), bytemuck::cast_slice::<u8, i8>(&rows.levels));
        Self {
            inputs,
            weights: Gemm::new().prepack_b(levels.transposed()),
            scales: rows.scales.iter().map(|scale| scale / GAIN).collect(),
            bias: linear.bias.to_vec(),
        }
    }
}

impl Product for Int8Product {
    fn apply(&self, input: &[f32], output: &mut [f32]) {
        let rows = Quantized::new(
            input,
            self.inputs,
            STATE_ZERO,
            #[inline(always)]
            |row| largest(row),
        );
        let levels = GemmInputA::Unpacked(Matrix::from_data(rows.shape(), rows.levels.as_slice()));
        let zero_point = &vec![STATE_ZERO; rows.scales.len()];
        let options =
            GemmOptions { a_quant: Some(QuantParams { zero_point }), ..Default::default() };
        // The integer sums borrow the output's memory until they are scaled.
        Gemm::new()
            .gemm(
                bytemuck::cast_slice_mut(output),
                levels,
                GemmInputB::Packed(&self.weights),
                options,
            )
            .expect("the shapes agree");

        vectorized(
            #[inline(always)]
            || {
                for (sums, row_scale) in output.chunks_exact_mut(self.bias.len()).zip(rows.scales) {
                    for ((sum, scale), bias) in sums.iter_mut().zip(&self.scales).zip(&self.bias) {
                        *sum = sum.to_bits().cast_signed() as f32 * (row_scale * scale) + bias;
                    }
                }
            },
        );
    }
}

/// Rotated rows, each as its scale times small integers.
struct Quantized {
    levels: Vec<u8>,
    scales: Vec<f32>,
}

impl Quantized {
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
        Self { levels, scales }
    }

    fn shape(&self) -> [usize; 2] {
        [self.scales.len(), self.levels.len() / self.scales.len()]
    }
}

/// Magnitudes are ordered as their bits are, and a maximum of integers vectorises.
#[inline(always)]
fn largest(row: &[f32]) -> f32 {
    f32::from_bits(row.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())))
}

/// The largest weight or sum of a pair. Rounding takes a sum of 127 to at most 128.
#[inline(always)]
fn largest_pair(row: &[f32]) -> f32 {
    let sums = row.as_chunks().0.iter().map(|[first, second]| (first + second).abs().to_bits());
    f32::from_bits(sums.fold(0, u32::max)).max(largest(row))
}
