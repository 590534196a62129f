//! The direction that an index's vectors crowd round.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// Sums vectors as they stream past. Sums of halves are exact in `f64`, so their order does not
/// matter.
pub struct Centre {
    sum: Vec<f64>,
    widened: Vec<f32>,
}

impl Centre {
    /// The centre of no vectors.
    pub fn new(dimension: usize) -> Self {
        Self { sum: vec![0.0; dimension], widened: vec![0.0; dimension] }
    }

    /// The length of its vectors.
    pub fn dimension(&self) -> usize {
        self.sum.len()
    }

    /// Takes `vector` into account.
    ///
    /// # Panics
    ///
    /// If it has the wrong dimension.
    pub fn add(&mut self, vector: &[f16]) {
        assert_eq!(vector.len(), self.sum.len(), "a row has the wrong dimension");
        vector.convert_to_f32_slice(&mut self.widened);
        for (sum, &value) in self.sum.iter_mut().zip(&self.widened) {
            *sum += f64::from(value);
        }
    }

    /// A unit vector, or zero if the centre is the origin.
    pub(crate) fn axis(&self) -> Vec<f32> {
        let squared_length: f64 = self.sum.iter().map(|value| value * value).sum();
        assert!(squared_length.is_finite(), "a row is not finite");
        let length = squared_length.sqrt().max(f64::MIN_POSITIVE);
        self.sum.iter().map(|value| (value / length) as f32).collect()
    }
}
