//! The product in float32.

use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::Matrix;

use super::{Linear, Product};

pub(super) struct Float32Product {
    weights: PackedBMatrix<f32>,
    bias: Vec<f32>,
}

impl Float32Product {
    pub fn new(linear: &Linear) -> Self {
        let weights = Matrix::from_data([linear.outputs(), linear.inputs()], &*linear.weights);
        let weights = GemmExecutor::<f32>::new().prepack_b(weights.transposed());
        Self { weights, bias: linear.bias.to_vec() }
    }
}

impl Product for Float32Product {
    fn apply(&self, input: &[f32], output: &mut [f32]) {
        let inputs = self.weights.rows();
        let input = GemmInputA::Unpacked(Matrix::from_data([input.len() / inputs, inputs], input));
        let options = GemmOptions { bias: Some(BiasVector::Row(&self.bias)), ..Default::default() };
        GemmExecutor::<f32>::new()
            .gemm(output, input, GemmInputB::Packed(&self.weights), options)
            .expect("the shapes agree");
    }
}
