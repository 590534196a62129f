//! The coordinates in which rows and queries meet.
//!
//! Embeddings crowd round a centre, and bits spent on what all rows share are wasted. So a vector
//! `x` is split into its component `a` along the unit axis through the centre, which is kept
//! exactly, and the rest `y`, which is rotated. Then `⟨x, x′⟩ = a·a′ + ⟨y, y′⟩`, and only the last
//! term is estimated. `y` is never longer than `x` minus the centre, which RaBitQ usually encodes.

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::layout::{LANES, Layout};
use crate::rotation::Rotation;

pub(crate) struct Space {
    /// A unit vector, or zero if the centre is the origin.
    pub axis: Vec<f32>,
    pub seed: [u8; 32],
    width: usize,
    rotation: Rotation,
}

impl Space {
    pub fn new(layout: Layout, axis: Vec<f32>, seed: [u8; 32]) -> Self {
        Self { axis, seed, width: layout.width(), rotation: Rotation::new(layout.width(), seed) }
    }

    /// How many coordinates a padded vector has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// For each of up to 16 vectors, its component along the axis and its rotated rest.
    pub fn split_each(&self, vectors: &[&[f16]]) -> impl Iterator<Item = (f32, Vec<f32>)> + use<> {
        let mut coordinates = vec![[0.0; LANES]; self.width];
        for (lane, vector) in vectors.iter().enumerate() {
            coordinates.iter_mut().zip(vector.to_f32_vec()).for_each(|(to, it)| to[lane] = it);
        }
        let along = self.split(&mut coordinates);
        (0..vectors.len()).map(move |at| (along[at], coordinates.iter().map(|it| it[at]).collect()))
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
