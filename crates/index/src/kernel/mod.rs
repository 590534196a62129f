//! The inner loops, once for each instruction set. All versions give identical bits.
//!
//! No kernel reads through a pointer: they take slices and cast by value. The danger left is to
//! call one on a processor that lacks its instructions, so each module hands out its functions
//! only after it has detected them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
pub(crate) mod scalar;

use std::array::from_fn;
use std::sync::LazyLock;

use crate::layout::{LANES, Line};

/// The instruction set that scans use on this processor.
pub fn kernel_name() -> &'static str {
    Kernel::fastest().name
}

/// The 2-bit fields in one row's word of a line.
pub(crate) const FIELDS_PER_WORD: usize = 16;
/// The running sums of an exact dot product. Each takes every sixteenth coordinate.
pub(crate) const SUMS: usize = 16;

/// Coordinates of a query, one for each running sum.
pub(crate) type Floats = [f32; SUMS];
/// As many coordinates of a stored vector, as little-endian `f16`.
pub(crate) type Halves = [u8; 2 * SUMS];

/// The weights of the fields of a word: `[plane][byte]` is for bits `2 * plane` and up of `byte`.
/// One mask picks a plane out of all four bytes, so its weights lie together.
#[derive(Clone, Copy)]
pub(crate) struct Weights([[i8; 4]; 4]);

impl Weights {
    /// Takes the weights in the order of the fields, from the low bits up.
    pub fn new(by_field: [i8; FIELDS_PER_WORD]) -> Self {
        Self(from_fn(|plane| from_fn(|byte| by_field[4 * byte + plane])))
    }
}

type MultiplyRows = fn(own: &[Line], matrix: &[Line], rows: &[u32], out: &mut Vec<f32>);

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    name: &'static str,
    /// Each row's sum of fields times weights, over a multiple of four lines, up to 1,024.
    pub weigh_fields: fn(&[Line], &[Weights]) -> [i32; LANES],
    /// The running sums of a dot product. Products are rounded before they are added.
    pub sum_products: fn(&[Floats], &[Halves]) -> Floats,
    /// Appends the dot product of a vector with each of some rows of a matrix. All are signed
    /// bytes from -127 up.
    pub multiply_rows: MultiplyRows,
}

impl Kernel {
    pub fn fastest() -> Self {
        static FASTEST: LazyLock<Kernel> =
            LazyLock::new(|| Kernel::accelerated().next().unwrap_or(scalar::KERNEL));
        *FASTEST
    }

    /// The SIMD kernels that this processor can run, fastest first.
    fn accelerated() -> impl Iterator<Item = Self> {
        let detected: [Option<Self>; _] = [
            #[cfg(target_arch = "x86_64")]
            avx512::detect(),
            #[cfg(target_arch = "x86_64")]
            avx2::detect(),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            neon::detect(),
        ];
        detected.into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use half::f16;
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;

    const MAX_LINES: usize = 1024;

    fn kernels() -> impl Iterator<Item = Kernel> {
        Kernel::accelerated().chain([scalar::KERNEL]).inspect(|kernel| println!("{}", kernel.name))
    }

    #[test]
    fn every_kernel_weighs_random_fields_as_the_scalar_one_does() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for kernel in kernels() {
            for length in (0..=128).step_by(4).chain([MAX_LINES]) {
                let mut word = || random.next_u32();
                let lines: Vec<_> =
                    (0..length).map(|_| Line(from_fn(|_| word().to_le_bytes()))).collect();
                let weights: Vec<_> =
                    (0..length).map(|_| Weights::new(from_fn(|_| word() as i8))).collect();
                let expected = (scalar::KERNEL.weigh_fields)(&lines, &weights);
                assert_eq!((kernel.weigh_fields)(&lines, &weights), expected, "{length} lines");
            }
        }
    }

    #[test]
    fn no_kernel_overflows_on_the_largest_sums() {
        let lines = vec![Line([[0xff; 4]; LANES]); MAX_LINES];
        for kernel in kernels() {
            for weight in [i8::MIN, i8::MAX] {
                let weights = vec![Weights::new([weight; FIELDS_PER_WORD]); MAX_LINES];
                let expected = 3 * i32::from(weight) * 16 * 1024;
                assert_eq!((kernel.weigh_fields)(&lines, &weights), [expected; LANES]);
            }
        }
    }

    #[test]
    fn every_kernel_multiplies_rows_of_bytes_as_the_scalar_one_does() {
        let mut random = ChaCha8Rng::seed_from_u64(3);
        for kernel in kernels() {
            for length in [1, 6, 64] {
                let mut byte = |_| (random.next_u32() as i8).max(-127);
                let mut line = |_| bytemuck::cast::<[i8; 64], Line>(from_fn(&mut byte));
                let mut matrix: Vec<_> = (0..8 * length).map(&mut line).collect();
                matrix[..length].fill(bytemuck::cast([-127_i8; 64]));
                for own in matrix.chunks(length) {
                    let [found, expected] = [kernel, scalar::KERNEL].map(|kernel| {
                        let mut products = Vec::new();
                        (kernel.multiply_rows)(own, &matrix, &[7, 0, 3, 3, 1, 2], &mut products);
                        products
                    });
                    assert_eq!((found.len(), found), (6, expected));
                }
            }
        }
    }

    #[test]
    fn every_kernel_sums_products_to_the_same_bits() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        for kernel in kernels() {
            for length in (0..=32).chain([256]) {
                let mut value = || random.next_u32().cast_signed() as f32 / 2e9;
                let query: Vec<Floats> = (0..length).map(|_| from_fn(|_| value())).collect();
                // High powers bring in subnormal halves.
                let mut half = |_| f16::from_f32(value().powi(5)).to_le_bytes();
                let stored: Vec<Halves> =
                    (0..length).map(|_| bytemuck::cast(from_fn::<_, SUMS, _>(&mut half))).collect();
                let expected = (scalar::KERNEL.sum_products)(&query, &stored).map(f32::to_bits);
                assert_eq!((kernel.sum_products)(&query, &stored).map(f32::to_bits), expected);
            }
        }
    }
}
