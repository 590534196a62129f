//! The coordinates in which rows and queries meet.
//!
//! Embeddings crowd round a centre, and bits spent on what all rows share are wasted. So a vector
//! `x` is split into its component `a` along the unit axis through the centre, which is kept
//! exactly, and the rest `y`, which is rotated. Then `⟨x, x′⟩ = a·a′ + ⟨y, y′⟩`, and only the last
//! term is estimated. `y` is never longer than `x` minus the centre, which RaBitQ usually encodes.

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use crate::layout::Layout;
use crate::rotation::Rotation;

/// Rows are summed in groups of a fixed size, so that rounding does not depend on the threads.
const ROWS_PER_SUM: usize = 1024;

pub(crate) struct Space {
    /// A unit vector, or zero if the centre is the origin.
    pub axis: Vec<f32>,
    pub seed: [u8; 32],
    rotation: Rotation,
}

impl Space {
    pub fn new(layout: Layout, axis: Vec<f32>, seed: [u8; 32]) -> Self {
        Self { axis, seed, rotation: Rotation::new(layout.width(), seed) }
    }

    pub fn centred_on(rows: &[Option<&[f16]>], layout: Layout, seed: [u8; 32]) -> Self {
        let sums: Vec<_> =
            rows.par_chunks(ROWS_PER_SUM).map(|rows| sum(rows, layout.dimension)).collect();
        let total: Vec<f64> = (0..layout.dimension)
            .map(|index| sums.iter().map(|sum| f64::from(sum[index])).sum())
            .collect();
        let squared_length: f64 = total.iter().map(|value| value * value).sum();
        assert!(squared_length.is_finite(), "a row is not finite");
        let length = squared_length.sqrt().max(f64::MIN_POSITIVE);
        Self::new(layout, total.iter().map(|value| (value / length) as f32).collect(), seed)
    }

    /// Returns the components of `N` padded vectors along the axis, and leaves their rotated rests.
    pub fn split<const N: usize>(&self, coordinates: &mut [[f32; N]]) -> [f32; N] {
        let mut along = [0.0; N];
        for (coordinate, axis) in coordinates.iter().zip(&self.axis) {
            along = std::array::from_fn(|lane| along[lane] + coordinate[lane] * axis);
        }
        for (coordinate, axis) in coordinates.iter_mut().zip(&self.axis) {
            *coordinate = std::array::from_fn(|lane| coordinate[lane] - along[lane] * axis);
        }
        self.rotation.apply(coordinates);
        along
    }

    pub fn resident_bytes(&self) -> usize {
        size_of_val(&self.axis[..]) + self.rotation.resident_bytes()
    }
}

fn sum(rows: &[Option<&[f16]>], dimension: usize) -> Vec<f32> {
    let mut sum = vec![0.0; dimension];
    let mut widened = vec![0.0; dimension];
    for row in rows.iter().flatten() {
        assert_eq!(row.len(), dimension, "a row has the wrong dimension");
        row.convert_to_f32_slice(&mut widened);
        for (sum, value) in sum.iter_mut().zip(&widened) {
            *sum += value;
        }
    }
    sum
}
