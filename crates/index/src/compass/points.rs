//! The vectors of a graph that is being built, at a byte a coordinate.

use bytemuck::Zeroable;

use crate::kernel::Kernel;
use crate::layout::Line;

/// A build waits mostly for memory, so these are half the size of the exact vectors.
pub(super) struct Points {
    kernel: Kernel,
    lines: Vec<Line>,
    lines_each: usize,
    /// Each point's component along the axis, and what a byte of 1 stands for in its rest.
    factors: Vec<[f32; 2]>,
}

pub(super) struct Point {
    bytes: Vec<i8>,
    factors: [f32; 2],
}

impl Point {
    pub fn new(along: f32, rest: &[f32]) -> Self {
        let peak = rest.iter().fold(f32::MIN_POSITIVE, |peak, value| value.abs().max(peak));
        let per_unit = f32::from(i8::MAX) / peak.max(1e-20);
        let round = |value: &f32| (value * per_unit + 0.5_f32.copysign(*value)) as i8;
        Self { bytes: rest.iter().map(round).collect(), factors: [along, per_unit.recip()] }
    }
}

impl Points {
    pub fn new(count: usize, width: usize) -> Self {
        let lines_each = width / size_of::<Line>();
        Self {
            kernel: Kernel::fastest(),
            lines: vec![Line::zeroed(); count * lines_each],
            lines_each,
            factors: vec![[0.0; 2]; count],
        }
    }

    pub fn set(&mut self, node: u32, point: &Point) {
        let lines = &mut self.lines[node as usize * self.lines_each..][..self.lines_each];
        bytemuck::cast_slice_mut(lines).copy_from_slice(&point.bytes);
        self.factors[node as usize] = point.factors;
    }

    /// Appends the cosine of `node` with each of `others`.
    pub fn cosines(&self, node: u32, others: &[u32], cosines: &mut Vec<f32>) {
        let own = &self.lines[node as usize * self.lines_each..][..self.lines_each];
        let (start, [along, step]) = (cosines.len(), self.factors[node as usize]);
        (self.kernel.multiply_rows)(own, &self.lines, others, cosines);
        for (product, &other) in cosines[start..].iter_mut().zip(others) {
            let [other_along, other_step] = self.factors[other as usize];
            *product = along * other_along + step * other_step * *product;
        }
    }
}
