//! Turns vectors into blocks of codes.
//!
//! A row's rotated rest `y` is rounded to a grid that is symmetric about zero. With `ȳ` the grid
//! point, RaBitQ estimates `⟨y, z⟩` as `⟨ȳ, z⟩ · |y|² / ⟨ȳ, y⟩`. Over the choice of rotation that
//! has no bias, and its error shrinks as `z` turns towards `y`: near rows are estimated best.
//!
//! All 16 rows of a block move together, one to a lane, in loops that the compiler vectorises.

use std::array::from_fn;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::layout::{HEADER_LINES, LANES, Layout, Line};
use crate::space::Space;

/// A rest with a squared length below this is rounding noise, and has no direction to encode.
const NEGLIGIBLE_ENERGY: f32 = 1e-18;
/// Adding 2²³ rounds a small float to an integer, and leaves that integer in the low bits.
const ROUNDER: f32 = 8_388_608.0;

type Lanes = [f32; LANES];

/// Holds the buffers that one thread reuses from block to block.
pub(crate) struct Encoder<'a> {
    space: &'a Space,
    bits: usize,
    widened: Vec<f32>,
    coordinates: Vec<Lanes>,
}

impl<'a> Encoder<'a> {
    pub fn new(space: &'a Space, layout: Layout) -> Self {
        let widened = vec![0.0; layout.dimension];
        Self { space, bits: layout.bits, widened, coordinates: vec![[0.0; LANES]; layout.width()] }
    }

    /// Fills `block` from at most 16 rows.
    pub fn encode(&mut self, rows: &[&[f16]], block: &mut [Line]) {
        self.load(rows);
        let along = self.space.split(&mut self.coordinates);
        let (header, levels) = block.split_at_mut(HEADER_LINES);
        header[0] = Line::from_floats(along);
        header[1] = Line::from_floats(self.quantise(levels));
    }

    fn load(&mut self, rows: &[&[f16]]) {
        self.coordinates.fill([0.0; LANES]);
        for (lane, row) in (0..LANES).zip(rows) {
            row.convert_to_f32_slice(&mut self.widened);
            for (coordinate, value) in self.coordinates.iter_mut().zip(&self.widened) {
                coordinate[lane] = *value;
            }
        }
    }

    /// Writes the levels and returns each row's scale, `|y|² / ⟨ȳ, y⟩`.
    fn quantise(&self, lines: &mut [Line]) -> Lanes {
        let top_level = (1_u32 << self.bits) - 1;
        let middle = top_level as f32 / 2.0;
        let energy = self.fold(|sum, value| sum + value * value);
        let levels_per_unit = self.steps(energy, middle).map(|step| step.max(1e-20).recip());

        let mut agreement = [0.0; LANES];
        for (line, group) in lines.iter_mut().zip(self.coordinates.chunks_exact(32 / self.bits)) {
            let mut words = [0_u32; LANES];
            for (place, values) in group.iter().enumerate() {
                for lane in 0..LANES {
                    let position = (values[lane] * levels_per_unit[lane]).clamp(-middle, middle);
                    let level = position + middle + ROUNDER;
                    words[lane] |= (level.to_bits() & top_level) << (place * self.bits);
                    agreement[lane] += (level - ROUNDER - middle) * values[lane];
                }
            }
            *line = Line(words.map(u32::to_le_bytes));
        }
        from_fn(|lane| match energy[lane] {
            ..NEGLIGIBLE_ENERGY => 0.0,
            energy => energy / agreement[lane],
        })
    }

    /// The distance between neighbouring levels, for each row.
    fn steps(&self, energy: Lanes, middle: f32) -> Lanes {
        // Rotated coordinates are nearly normal, for which these steps, in standard deviations,
        // give the least squared error. At 8 bits one clipped coordinate would cost more than the
        // rounding of all the others, so the grid reaches the largest.
        let deviations = match self.bits {
            2 => 0.9957,
            4 => 0.3352,
            _ => return self.fold(|peak, value| peak.max(value.abs())).map(|peak| peak / middle),
        };
        energy.map(|energy| deviations * (energy / self.coordinates.len() as f32).sqrt())
    }

    fn fold(&self, combine: impl Fn(f32, f32) -> f32) -> Lanes {
        self.coordinates.iter().fold([0.0; LANES], |totals, values| {
            from_fn(|lane| combine(totals[lane], values[lane]))
        })
    }
}
