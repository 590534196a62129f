//! Layer normalisation.

use rten_simd::SimdOp;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};

use super::{Config, Tensors};
use crate::{Error, simd};

const USUAL_EPSILON: f32 = 1e-12;

pub(super) struct LayerNorm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    pub fn load(tensors: &Tensors, config: &Config, block: &str) -> Result<Self, Error> {
        let read = |part| tensors.read(&format!("{block}.{part}"), &[config.width]);
        let (gain, bias) = (read("weight")?.into_owned(), read("bias")?.into_owned());
        Ok(Self { gain, bias, epsilon: config.epsilon.unwrap_or(USUAL_EPSILON) })
    }

    /// Adds `update` to `states`, and normalises each row of the sum.
    pub fn add_and_normalize(&self, states: &mut [f32], update: &[f32]) {
        let width = self.gain.len();
        for (state, update) in states.chunks_exact_mut(width).zip(update.chunks_exact(width)) {
            simd::add(state, update);
            let mean = Sum::new(state).dispatch() / width as f32;
            let variance = SumSquareSub::new(state, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.gain),
                element_bias: Some(&self.bias),
                ..NormalizeOptions::default()
            };
            Normalize::new_mut(state, options).dispatch();
        }
    }
}
