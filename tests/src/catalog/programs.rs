//! One call for each way of running a program of several tensors or several passes.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use symshape_codegen::DType::{self, *};
use symshape_codegen::{Element, Op};

use crate::tensor::{Shape, Tensor};

/// A program on tensors, and the strategy that it takes.
#[derive(Clone, Debug)]
pub struct ProgramEntry {
    /// The strategy's name.
    pub strategy: &'static str,
    /// The program, whose inputs are `x`, `y` and `z`.
    pub text: &'static str,
    /// Each input's type and layout.
    pub inputs: Vec<(DType, Shape)>,
}

impl ProgramEntry {
    /// The program, as the product reads it.
    pub fn op(&self) -> Op {
        Op::program(self.text, &["x", "y", "z"][..self.inputs.len()], &[""; 0]).expect("the program's text")
    }

    /// Seeded data. Integers fall around the length of a row.
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut rng = SmallRng::seed_from_u64(self.text.len() as u64);
        let length = self.inputs[0].1.sizes.last().copied().unwrap_or(1);
        let tensor = |(dtype, shape): &(DType, Shape)| {
            Tensor::new(*dtype, shape.clone(), || match dtype.is_integral() {
                true => Element::Int(rng.random_range(-2..length + 2)),
                false => Element::Float(rng.random_range(-4.0..4.0)),
            })
        };
        self.inputs.iter().map(tensor).collect()
    }
}

const QUANTISE: &str = "s = x.float().abs().amax(-1, keepdim=True) / 448\nreturn (x / s).to(float8_e4m3fn), s";
const CROSS_ENTROPY: &str = "logsumexp(x * 0.3, -1) - sum(where(arange(x.size(-1)) == y, x * 0.3, 0), -1)";
const ADD_RMS: &str = "h = x + y\ny.copy_(h)\nreturn rms_norm(h, h.shape[-1:], z, 1e-6)";

/// Every entry. The tensors are just large enough to take their strategies.
pub fn programs() -> Vec<ProgramEntry> {
    let dense = |dtype, sizes: &[i64]| (dtype, Shape::row_major(sizes));
    let strided =
        |dtype, sizes: &[i64], strides: &[i64]| (dtype, Shape { strides: strides.to_vec(), ..Shape::row_major(sizes) });
    let table = [
        ("flat", "tril(x * y, fill=-inf)", vec![dense(Float16, &[3, 37, 41]), dense(Float32, &[3, 37, 41])]),
        ("strided", "a, b = x.chunk(2, -1)\nreturn silu(a) * b", vec![dense(BFloat16, &[40, 256])]),
        ("strided", "gelu(x + y).to(float8_e5m2), y * 2", vec![dense(Float32, &[50, 101]), dense(Float32, &[101])]),
        ("strided", "triu(x, y)", vec![dense(Float16, &[4, 30, 64]), dense(Int64, &[4, 1, 1])]),
        ("fill", "x.tril_(y)", vec![strided(Float32, &[4, 30, 32], &[1, 128, 4]), dense(Int64, &[])]),
        ("tiled", "x + y", vec![dense(Float16, &[72, 136]), strided(Float32, &[72, 136], &[1, 72])]),
        ("tiled", "x * y", vec![strided(Float16, &[131, 75], &[1, 131]), strided(Float16, &[131, 75], &[1, 133])]),
        (
            "turned",
            "max(x + y, 0)",
            vec![strided(Float32, &[2, 132, 129], &[17028, 1, 132]), dense(Float32, &[2, 1, 129])],
        ),
        ("held", "softmax(x, -1)", vec![dense(BFloat16, &[70, 64])]),
        ("held", "softmax(tril(x * 0.125, fill=-inf), -1)", vec![dense(Float16, &[2, 197, 197])]),
        (
            "held",
            "softmax(where(arange(x.size(-1)) < y, x, -inf), -1)",
            vec![dense(Float32, &[6, 512]), dense(Int32, &[6, 1])],
        ),
        ("held", ADD_RMS, vec![dense(BFloat16, &[3, 7168]), dense(BFloat16, &[3, 7168]), dense(BFloat16, &[7168])]),
        (
            "held",
            "layer_norm(x, x.shape[-1:], y, z)",
            vec![dense(Float16, &[9, 768]), dense(Float16, &[768]), dense(Float16, &[768])],
        ),
        ("held", "x - x.mean([0, 2], keepdim=True)", vec![dense(Float32, &[5, 6, 40])]),
        ("held", QUANTISE, vec![dense(BFloat16, &[9, 11_008])]),
        ("held", "softmax(silu(x) * y, -1)", vec![dense(BFloat16, &[20, 1024]), dense(BFloat16, &[20, 1024])]),
        ("held", "softmax(triu(tril(x, fill=-inf), -40, fill=-inf), -1)", vec![dense(BFloat16, &[128, 128])]),
        ("held", "softmax(tanh(x / 50) * 50, -1)", vec![dense(BFloat16, &[20, 1024])]),
        ("held", "log_softmax(x, -1)", vec![dense(Float32, &[2, 30_001])]),
        ("rows", "x / x.abs().amax()", vec![dense(Float64, &[300_000])]),
        ("rows", "x - x.mean([0, 2], keepdim=True)", vec![dense(Float16, &[3, 600, 37])]),
        ("rows", "x.max(-1)", vec![dense(BFloat16, &[2, 50_001])]),
        ("rows", "var_mean(x, [0, 2])", vec![dense(Float32, &[8, 5, 784])]),
        ("rows", "sum(x * y, -1) / norm(x, dim=-1)", vec![dense(Float16, &[30, 384]), dense(Float16, &[30, 384])]),
        ("rows", "sum(tril(x, y), -1)", vec![dense(Float32, &[3, 20, 300]), dense(Int32, &[3, 1, 1])]),
        ("columns", "softmax(x, 1)", vec![dense(Float16, &[2, 21, 512])]),
        ("columns", "softmax(x, 0)", vec![dense(Float32, &[300, 32])]),
        ("columns", "x - x.mean(0)", vec![dense(Float32, &[3000, 16])]),
        ("columns", "x.argmax(0)", vec![dense(Float32, &[300, 64])]),
        ("columns", "sum(x * y, 0), sum(x, 0)", vec![dense(BFloat16, &[700, 64]), dense(Float32, &[700, 1])]),
        ("staged", "x.argmin(-1)", vec![dense(Float32, &[3001, 5])]),
        ("rows", CROSS_ENTROPY, vec![dense(BFloat16, &[9, 1024]), dense(Int64, &[9, 1])]),
        ("columns", "x.abs().amin(0), y.amin(0)", vec![dense(Float16, &[300, 64]), dense(Int8, &[300, 64])]),
    ];
    table.into_iter().map(|(strategy, text, inputs)| ProgramEntry { strategy, text, inputs }).collect()
}
