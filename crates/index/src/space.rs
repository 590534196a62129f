//! The coordinates in which rows and queries meet.
//!
//! Embeddings crowd round a centre, and bits spent on what all rows share are wasted. So a vector
//! `x` is split into its component `a` along the unit axis through the centre, which is kept
//! exactly, and the rest `y`, which is rotated. Then `⟨x, x′⟩ = a·a′ + ⟨y, y′⟩`, and only the last
//! term is estimated. `y` is never longer than `x` minus the centre, which RaBitQ usually encodes.

use crate::layout::Layout;
use crate::rotation::Rotation;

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
