//! The product in eight-bit integers: rotate and round both sides, multiply exactly, scale back.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod portable;
mod quantize;
mod rotation;

use self::quantize::Quantized;
use super::{Linear, Product};
use crate::simd::vectorized;

pub(super) struct Int8Product {
    inputs: usize,
    kernel: Box<dyn Kernel>,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

impl Int8Product {
    pub fn new(linear: &Linear) -> Self {
        let weights = Quantized::weights(&linear.weights, linear.inputs());
        Self {
            inputs: linear.inputs(),
            kernel: fastest_kernel(&weights),
            scales: weights.scales.iter().map(|scale| scale / rotation::GAIN).collect(),
            bias: linear.bias.to_vec(),
        }
    }
}

impl Product for Int8Product {
    fn apply(&self, input: &[f32], output: &mut [f32]) {
        let states = Quantized::states(input, self.inputs);
        // The integer sums borrow the output's memory until they are scaled.
        self.kernel.multiply(&states, bytemuck::cast_slice_mut(output));
        vectorized(
            #[inline(always)]
            || {
                for (row, row_scale) in output.chunks_exact_mut(self.bias.len()).zip(states.scales)
                {
                    for ((sum, scale), bias) in row.iter_mut().zip(&self.scales).zip(&self.bias) {
                        *sum = sum.to_bits().cast_signed() as f32 * (row_scale * scale) + bias;
                    }
                }
            },
        );
    }
}

/// Integer weights, laid out for one instruction set.
trait Kernel: Send + Sync {
    /// The exact dot product of each row of `states`, less its zero, with each row of weights.
    fn multiply(&self, states: &Quantized<u8>, sums: &mut [i32]);
}

fn fastest_kernel(weights: &Quantized<i8>) -> Box<dyn Kernel> {
    #[cfg(target_arch = "x86_64")]
    if !rten_simd::is_avx512_supported()
        && let Some(kernel) = avx2::Avx2Kernel::new(weights)
    {
        return Box::new(kernel);
    }
    Box::new(portable::PortableKernel::new(weights))
}

#[cfg(test)]
mod tests {
    use super::quantize::STATE_ZERO;
    use super::*;
    use crate::product::tests::noise;

    fn scalar_sums(states: &Quantized<u8>, weights: &Quantized<i8>) -> Vec<i32> {
        let term = |(&x, &w): (&u8, &i8)| (i32::from(x) - i32::from(STATE_ZERO)) * i32::from(w);
        let mut sums = Vec::new();
        for state in states.levels.chunks(states.depth) {
            let rows = weights.levels.chunks(weights.depth);
            sums.extend(rows.map(|row| state.iter().zip(row).map(term).sum::<i32>()));
        }
        sums
    }

    fn assert_exact(states: &Quantized<u8>, weights: &Quantized<i8>) {
        let expected = scalar_sums(states, weights);
        for kernel in [fastest_kernel(weights), Box::new(portable::PortableKernel::new(weights))] {
            let mut sums = vec![i32::MIN; expected.len()];
            kernel.multiply(states, &mut sums);
            assert_eq!(sums, expected);
        }
    }

    #[test]
    fn kernels_match_scalar_sums_on_whole_and_ragged_tiles() {
        for (inputs, outputs) in [(1, 1), (130, 17), (384, 48), (1536, 16)] {
            let weights = Quantized::weights(&noise(inputs * outputs, 1), inputs);
            for rows in [1, 2, 3, 4, 5, 6, 13, 70, 131] {
                assert_exact(&Quantized::states(&noise(inputs * rows, 2), inputs), &weights);
            }
        }
    }

    #[test]
    fn the_largest_states_do_not_saturate() {
        // A lone coordinate rotates into a constant row, where every product is at its limit.
        let states = Quantized::states(&[1.0, -1.0], 1);
        assert_eq!(states.levels[..128], [u8::MAX; 128]);
        assert_exact(&states, &Quantized::weights(&[1.0, -1.0, 0.0].repeat(16), 1));
        assert_exact(&states, &Quantized::weights(&noise(128 * 64, 3), 128));
    }
}
