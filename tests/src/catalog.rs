//! One call for each strategy and each of its options, under the real policy.

use symshape_codegen::DType::{self, *};
use symshape_codegen::{Addresses, Element, Op, Policy, Signature, Variant};

use crate::reference::{Action, Operation, View};
use crate::tensor::Shape;

/// A call, and the strategy that it takes.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The strategy's name.
    pub strategy: &'static str,
    /// The operation, whose diagonal is [`K`].
    pub operation: Operation,
    /// The input's type.
    pub dtype: DType,
    /// The input's layout.
    pub shape: Shape,
}

/// The diagonal of every entry.
pub const K: i64 = 1;

impl Entry {
    /// The operation, as the product reads it.
    pub fn op(&self) -> Op {
        self.operation.to_string().parse().expect("the operation's text")
    }

    /// The variant that the call takes when its storage is aligned.
    pub fn variant(&self, policy: &Policy) -> Variant {
        let (op, shape) = (self.op(), &self.shape);
        let input = shape.offset as u64 * self.dtype.size() as u64;
        let addresses = Addresses { input, output: if op.is_in_place() { input } else { 0 }, workspace: 0 };
        let values = [&shape.sizes, &shape.strides, &[K][..op.symbols().len()]].concat();
        let signature = Signature::new(op, self.dtype, shape.sizes.len()).strided_input();
        signature.specialize(&values, addresses, policy).expect("a plan")
    }
}

/// Every entry. The tensors are just large enough to take their strategies.
pub fn entries() -> Vec<Entry> {
    let (upper, lower) = (View::Triangle(true, Element::Int(0)), View::Triangle(false, Element::Int(1)));
    let copy = |view| Operation { view, action: Action::Copy };
    let in_place = |view| Operation { view, action: Action::InPlace };
    let of = |view, name, dims: &[usize]| Operation {
        view,
        action: Action::Reduce { name, p: 1.7, dims: dims.to_vec(), keepdim: false },
    };
    let reduce = |name, dims: &[usize]| of(View::Whole, name, dims);
    let dense = Shape::row_major;
    let strided =
        |sizes: &[i64], strides: &[i64], offset| Shape { sizes: sizes.to_vec(), strides: strides.to_vec(), offset };
    let table = [
        ("flat", copy(upper), Float16, dense(&[3, 37, 41])),
        ("flat", copy(lower), Bool, dense(&[501, 3, 3])),
        ("flat", copy(lower), Complex128, dense(&[33, 20])),
        ("flat", in_place(upper), Float32, dense(&[30, 1201])),
        ("flat", in_place(lower), BFloat16, dense(&[9, 33, 64])),
        ("flat", in_place(upper), Int8, strided(&[200, 150], &[1, 200], 0)),
        ("strided", copy(upper), BFloat16, strided(&[3, 40, 64], &[0, 64, 1], 0)),
        ("strided", copy(lower), Int8, strided(&[50, 96], &[131, 1], 3)),
        ("strided", copy(upper), Float32, strided(&[50, 51], &[-64, 1], 3200)),
        ("strided", copy(upper), Float64, strided(&[70, 3, 3], &[9, 1, 3], 0)),
        ("strided", in_place(upper), Float16, strided(&[60, 75], &[83, 1], 5)),
        ("strided", in_place(lower), Int32, strided(&[40, 40], &[90, 2], 0)),
        ("tiled", copy(upper), Float16, strided(&[72, 136], &[1, 72], 0)),
        ("tiled", copy(lower), Int8, strided(&[11, 70, 67], &[1, 11, 770], 0)),
        ("tiled", copy(upper), Float32, strided(&[67, 301], &[1, 67], 0)),
        ("tiled", copy(lower), UInt8, strided(&[2, 35, 259], &[9065, 1, 35], 0)),
        ("tiled", copy(upper), Complex128, strided(&[45, 35], &[1, 45], 0)),
        ("rows", reduce("sum", &[0]), Float32, dense(&[40_000])),
        ("rows", reduce("sum", &[0]), Int8, dense(&[70_001])),
        ("rows", reduce("amax", &[1]), BFloat16, dense(&[70, 128])),
        ("rows", reduce("all", &[1]), Bool, dense(&[20, 1501])),
        ("rows", reduce("mean", &[0, 2]), Float16, dense(&[40, 3, 392])),
        ("rows", reduce("absmax", &[0, 1]), Complex64, strided(&[90, 100], &[129, 1], 1)),
        ("rows", reduce("prod", &[1]), Complex128, dense(&[3, 3000])),
        ("rows", reduce("nansum", &[1]), Float64, strided(&[300, 7], &[24, 3], 0)),
        ("rows", reduce("sum", &[0, 1]), Int16, strided(&[50, 800], &[0, 1], 0)),
        ("rows", reduce("norm", &[1]), Float16, dense(&[5, 2000])),
        ("rows", of(upper, "sum", &[0, 1]), Float32, dense(&[200, 200])),
        ("rows", of(lower, "sum", &[2]), BFloat16, dense(&[2, 60, 72])),
        ("rows", of(View::Diagonal, "amin", &[0]), Int64, dense(&[100, 100])),
        ("columns", reduce("sum", &[0]), BFloat16, dense(&[700, 64])),
        ("columns", reduce("amin", &[0]), Float32, dense(&[300, 131])),
        ("columns", reduce("sum", &[0]), Float32, dense(&[9000, 3])),
        ("columns", reduce("sum", &[0]), Float32, dense(&[300, 3])),
        ("columns", reduce("amax", &[1]), Int8, dense(&[1, 1043, 101])),
        ("columns", reduce("mean", &[1]), Float16, dense(&[2, 4008, 5])),
        ("columns", reduce("mean", &[0, 2]), Float16, dense(&[90, 24, 49])),
        ("columns", reduce("sum", &[0, 2]), Complex64, dense(&[300, 22, 3])),
        ("columns", reduce("amin", &[0]), Int8, dense(&[60, 1000])),
        ("columns", reduce("sum", &[0]), UInt8, dense(&[3, 4000])),
        ("columns", reduce("norm", &[0]), Float32, dense(&[3, 4001])),
        ("columns", reduce("any", &[0]), Bool, dense(&[600, 96])),
        ("columns", reduce("squared_norm", &[0, 2]), Complex32, strided(&[20, 3, 30, 16], &[1600, 500, 16, 1], 0)),
        ("columns", reduce("prod", &[0]), Complex128, dense(&[100, 140])),
        ("columns", reduce("mean", &[1]), Float64, strided(&[40, 60, 5], &[1, 40, 2400], 0)),
        ("columns", of(upper, "amax", &[0]), Float16, dense(&[300, 64])),
        ("staged", reduce("norm", &[1]), Float32, dense(&[3001, 3])),
        ("staged", reduce("sum", &[1]), Int8, dense(&[900, 48])),
        ("staged", reduce("mean", &[1]), BFloat16, dense(&[700, 7, 5])),
        ("empty", reduce("mean", &[1]), BFloat16, dense(&[300, 0, 2])),
    ];
    table.into_iter().map(|(strategy, operation, dtype, shape)| Entry { strategy, operation, dtype, shape }).collect()
}
