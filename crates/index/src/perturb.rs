//! The keyed nudge that a query gets before it chooses candidates.

use std::f64::consts::TAU;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// The length of the nudge, as a share of the query's.
const NUDGE: f64 = 0.02;

/// Moves `query` by 2% of its length, in a uniformly random direction that `seed` determines.
pub fn perturb(query: &[f32], seed: [u8; 32]) -> Vec<f32> {
    let mut stream = ChaCha20Rng::from_seed(seed);
    let direction: Vec<f64> = query.iter().map(|_| normal(&mut stream)).collect();
    let scale = NUDGE * length(query) / length(&direction);
    query.iter().zip(direction).map(|(value, step)| value + (scale * step) as f32).collect()
}

/// Box and Muller's method. It never gives zero, so a direction always has a length.
fn normal(stream: &mut ChaCha20Rng) -> f64 {
    let mut open_unit = || (f64::from(stream.next_u32()) + 0.5) / 2_f64.powi(32);
    (-2.0 * open_unit().ln()).sqrt() * (TAU * open_unit()).cos()
}

fn length<T: Copy + Into<f64>>(vector: &[T]) -> f64 {
    vector.iter().map(|&value| value.into().powi(2)).sum::<f64>().sqrt()
}
