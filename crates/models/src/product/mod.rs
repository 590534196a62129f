//! The product of a sequence's states with a weight matrix: nine tenths of the encoder's
//! arithmetic, and the one place where the way of doing it can be chosen.

mod float32;
mod int8;

use std::borrow::Cow;

/// The arithmetic of a model's weight matrices. Vectors made with either can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Eight-bit integers: faster, and a quarter of the memory.
    #[default]
    Int8,
    /// The model exactly as it was published.
    Float32,
}

impl Precision {
    pub(crate) fn prepare(self, linear: &Linear) -> Box<dyn Product> {
        match self {
            Self::Int8 => Box::new(int8::Int8Product::new(linear)),
            Self::Float32 => Box::new(float32::Float32Product::new(linear)),
        }
    }
}

/// A [`Linear`] map, laid out for one way of multiplying.
pub(crate) trait Product: Send + Sync {
    /// Sets each row of `output` to `weights × row + bias` for the same row of `input`.
    fn apply(&self, input: &[f32], output: &mut [f32]);
}

/// An affine map as a model's file holds it: a row of weights and a bias for each output.
pub(crate) struct Linear<'a> {
    pub weights: Cow<'a, [f32]>,
    pub bias: Cow<'a, [f32]>,
}

impl Linear<'_> {
    /// The map whose outputs are those of all of `parts`, which take the same input.
    pub fn stack(parts: &[Self; 3]) -> Self {
        Self {
            weights: parts.each_ref().map(|part| &*part.weights).concat().into(),
            bias: parts.each_ref().map(|part| &*part.bias).concat().into(),
        }
    }

    fn inputs(&self) -> usize {
        self.weights.len() / self.outputs()
    }

    fn outputs(&self) -> usize {
        self.bias.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Repeatable values between -1 and 1.
    pub fn noise(count: usize, seed: usize) -> Vec<f32> {
        (0..count).map(|index| ((index * index + seed) as f64).sin() as f32).collect()
    }

    #[test]
    fn both_precisions_compute_the_affine_map_despite_an_outlier() {
        let (inputs, outputs, rows) = (200, 37, 5);
        let linear =
            Linear { weights: noise(inputs * outputs, 1).into(), bias: noise(outputs, 2).into() };
        let mut input = noise(inputs * rows, 3);
        input[7] = 60.0;
        input[inputs..2 * inputs].fill(0.0);

        for (precision, tolerance) in [(Precision::Float32, 1e-5), (Precision::Int8, 2e-2)] {
            let mut output = vec![f32::NAN; outputs * rows];
            precision.prepare(&linear).apply(&input, &mut output);
            for (row, output) in input.chunks(inputs).zip(output.chunks(outputs)) {
                let length = row.iter().map(|x| x * x).sum::<f32>().sqrt();
                for (index, weights) in linear.weights.chunks(inputs).enumerate() {
                    let dot = row.iter().zip(weights).map(|(x, w)| x * w).sum::<f32>();
                    let error = (output[index] - dot - linear.bias[index]).abs();
                    assert!(error <= tolerance * length, "{precision:?} is off by {error}");
                }
            }
        }
    }
}
