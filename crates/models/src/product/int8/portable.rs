//! Integer sums by `rten-gemm`, which has kernels for AVX-512, VNNI and Arm.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_tensor::Matrix;

use super::Kernel;
use super::quantize::{Quantized, STATE_ZERO};

type Gemm = GemmExecutor<u8, i8, i32>;

pub(super) struct PortableKernel(PackedBMatrix<i8>);

impl PortableKernel {
    pub fn new(weights: &Quantized<i8>) -> Self {
        Self(Gemm::new().prepack_b(matrix(weights).transposed()))
    }
}

impl Kernel for PortableKernel {
    fn multiply(&self, states: &Quantized<u8>, sums: &mut [i32]) {
        let zero_point = &vec![STATE_ZERO; states.scales.len()];
        let options =
            GemmOptions { a_quant: Some(QuantParams { zero_point }), ..Default::default() };
        Gemm::new()
            .gemm(sums, GemmInputA::Unpacked(matrix(states)), GemmInputB::Packed(&self.0), options)
            .expect("the shapes agree");
    }
}

fn matrix<Level>(rows: &Quantized<Level>) -> Matrix<'_, Level> {
    Matrix::from_data([rows.scales.len(), rows.depth], rows.levels.as_slice())
}
