//! The portable kernel, which defines what the others must compute.

use half::f16;

use super::{Floats, Halves, Kernel, SUMS, Weights};
use crate::layout::{LANES, Line};

pub(super) const KERNEL: Kernel =
    Kernel { name: "scalar", weigh_fields, sum_products, multiply_rows };

/// Adds the products of at most 16 coordinates, one to each sum.
pub(crate) fn add_products(sums: &mut Floats, query: &[f32], stored: &[u8]) {
    for ((sum, value), half) in sums.iter_mut().zip(query).zip(stored.as_chunks().0) {
        *sum += value * f16::from_le_bytes(*half).to_f32();
    }
}

fn weigh_fields(lines: &[Line], weights: &[Weights]) -> [i32; LANES] {
    let mut sums = [0; LANES];
    for (line, weights) in lines.iter().zip(weights) {
        for (plane, weights) in weights.0.iter().enumerate() {
            for (sum, word) in sums.iter_mut().zip(line.0) {
                for (byte, weight) in word.iter().zip(weights) {
                    *sum += i32::from((byte >> (2 * plane)) & 3) * i32::from(*weight);
                }
            }
        }
    }
    sums
}

fn sum_products(query: &[Floats], stored: &[Halves]) -> Floats {
    let mut sums = [0.0; SUMS];
    for (query, stored) in query.iter().zip(stored) {
        add_products(&mut sums, query, stored);
    }
    sums
}

pub(super) fn multiply_rows(own: &[Line], matrix: &[Line], rows: &[u32], out: &mut Vec<f32>) {
    let bytes = bytemuck::cast_slice::<Line, i8>;
    out.extend(rows.iter().map(|&row| {
        let pairs = bytes(own).iter().zip(bytes(&matrix[row as usize * own.len()..][..own.len()]));
        pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32
    }));
}
