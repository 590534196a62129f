//! A query, prepared to be multiplied with blocks of codes.
//!
//! The kernels know one operation: the sum of 2-bit fields times signed bytes. A wider level is
//! just several fields, whose weights are the query's coordinate times 1, 4, 16 and 64. One byte
//! a weight is ample for 2-bit levels; for wider ones a second pass adds what the first rounded off.

use std::array::from_fn;

use crate::kernel::{FIELDS_PER_WORD, Kernel, Weights};
use crate::layout::{HEADER_LINES, LANES, Layout, Line};
use crate::space::Space;

/// A field runs from 0 to 3, and stands for its distance from this.
const FIELD_MIDDLE: f32 = 1.5;

pub(crate) struct Probe {
    kernel: Kernel,
    along: f32,
    passes: Vec<Pass>,
}

impl Probe {
    pub fn new(query: &[f32], space: &Space, layout: Layout) -> Self {
        assert_eq!(query.len(), layout.dimension, "the query has the wrong dimension");
        let mut rest = query.to_vec();
        rest.resize(layout.width(), 0.0);
        let [along] = space.split(rest.as_chunks_mut().0);
        // An infinite estimate would be ranked, and NaN never is.
        let along = if along.is_finite() { along } else { f32::NAN };

        let places = &[1.0, 4.0, 16.0, 64.0][..layout.bits / 2];
        let mut weights: Vec<f32> =
            rest.iter().flat_map(|value| places.iter().map(move |place| value * place)).collect();
        let pass_count = if layout.bits == 2 { 1 } else { 2 };
        let passes = (0..pass_count).map(|_| Pass::take_from(&mut weights)).collect();
        Self { kernel: Kernel::fastest(), along, passes }
    }

    /// Each row's estimated product with the query, or NaN for a row with no vector.
    #[inline]
    pub fn estimates(&self, block: &[Line]) -> [f32; LANES] {
        let (header, levels) = block.split_at(HEADER_LINES);
        let mut product = [0.0; LANES];
        for pass in &self.passes {
            let sums = (self.kernel.weigh_fields)(levels, &pass.weights);
            product = from_fn(|lane| product[lane] + (sums[lane] as f32 - pass.offset) * pass.step);
        }
        from_fn(|lane| self.along * header[0].float(lane) + product[lane] * header[1].float(lane))
    }
}

/// The weights of all fields, rounded to bytes.
struct Pass {
    weights: Vec<Weights>,
    /// What a weight of 1 stands for.
    step: f32,
    /// The sum for a row whose fields all lay at their middle.
    offset: f32,
}

impl Pass {
    /// Rounds `exact`, and leaves in it the rounding errors.
    fn take_from(exact: &mut [f32]) -> Self {
        let peak = exact.iter().fold(0.0, |peak, weight| weight.abs().max(peak));
        let step = (peak / f32::from(i8::MAX)).max(f32::MIN_POSITIVE);
        let mut total = 0;
        let mut round = |weight: &mut f32| {
            let byte = (*weight / step + 0.5_f32.copysign(*weight)) as i8;
            *weight -= f32::from(byte) * step;
            total += i32::from(byte);
            byte
        };
        let words = exact.as_chunks_mut::<FIELDS_PER_WORD>().0.iter_mut();
        let weights = words.map(|word| Weights::new(word.each_mut().map(&mut round))).collect();
        Self { weights, step, offset: FIELD_MIDDLE * total as f32 }
    }
}
