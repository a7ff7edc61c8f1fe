//! One call for each strategy and each of its options, under the real policy.

mod programs;

use symshape_codegen::DType::{self, *};
use symshape_codegen::{Element, Op, Policy, Signature, Variant};

pub use self::programs::{ProgramEntry, programs};
use crate::reference::{Action, Operation, View};
use crate::tensor::{Shape, Tensor};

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
}

fn plan<'a>(op: Op, inputs: impl Iterator<Item = (DType, &'a Shape)> + Clone, policy: &Policy) -> Variant {
    let layouts = inputs.clone().flat_map(|(_, shape)| shape.sizes.iter().chain(&shape.strides).copied());
    let values: Vec<i64> = layouts.chain(op.symbols().iter().map(|_| K)).collect();
    let addresses: Vec<u64> = inputs.clone().map(|(dtype, shape)| shape.offset as u64 * dtype.size() as u64).collect();
    let signature = Signature::with_inputs(op, inputs.map(|(dtype, shape)| (dtype, shape.sizes.len())));
    let signature = (0..addresses.len()).fold(signature, Signature::strided);
    signature.specialize_all(&values, &addresses, policy).expect("a plan")
}

/// The variant that a call takes when its storages are aligned, and each symbol is [`K`].
pub fn specialize(op: &Op, inputs: &[Tensor], policy: &Policy) -> Variant {
    plan(op.clone(), inputs.iter().map(|input| (input.dtype, &input.shape)), policy)
}

/// A planned entry of either kind.
pub struct Planned {
    /// The call, for a person.
    pub call: String,
    /// The strategy that the entry names.
    pub strategy: &'static str,
    /// What the planner made of it.
    pub variant: Variant,
}

/// Plans every entry.
pub fn planned(policy: &Policy) -> Vec<Planned> {
    let operations = entries().into_iter().map(|entry| (entry.strategy, entry.op(), vec![(entry.dtype, entry.shape)]));
    let programs = programs().into_iter().map(|entry| (entry.strategy, entry.op(), entry.inputs));
    let planned = |(strategy, op, inputs): (_, Op, Vec<(DType, Shape)>)| {
        let tensors = inputs.iter().map(|(dtype, shape)| format!("{dtype} {:?} by {:?}", shape.sizes, shape.strides));
        let call = format!("{} on {}", op.to_string().replace('\n', "; "), tensors.collect::<Vec<_>>().join(", "));
        Planned { call, strategy, variant: plan(op, inputs.iter().map(|(dtype, shape)| (*dtype, shape)), policy) }
    };
    operations.chain(programs).map(planned).collect()
}

/// Every operation of one input. The tensors are just large enough to take their strategies.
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
        ("fill", in_place(upper), Float32, dense(&[300, 301])),
        ("fill", in_place(lower), Float64, dense(&[3, 300, 72])),
        ("fill", in_place(upper), Int8, strided(&[288, 150], &[1, 288], 0)),
        ("fill", in_place(upper), Float16, strided(&[60, 75], &[83, 1], 5)),
        ("fill", in_place(lower), Complex128, strided(&[22, 9, 12], &[1, 264, 22], 0)),
        ("fill", in_place(lower), Int8, strided(&[17, 40, 36], &[1, 612, 17], 0)),
        ("fill", in_place(upper), Float64, strided(&[38_700, 7, 7], &[56, 8, 1], 0)),
        ("flat", copy(upper), Float16, dense(&[3, 37, 41])),
        ("flat", copy(lower), Bool, dense(&[501, 3, 3])),
        ("flat", copy(lower), Complex128, dense(&[33, 20])),
        ("flat", in_place(lower), BFloat16, dense(&[9, 33, 41])),
        ("flat", copy(lower), Int8, strided(&[30, 12, 4], &[64, 4, 1], 0)),
        ("flat", in_place(upper), Float16, strided(&[20, 60, 2, 3], &[720, 6, 3, 1], 8)),
        ("flat", in_place(lower), Int8, dense(&[2001, 5, 3])),
        ("flat", copy(upper), Int8, strided(&[200, 8, 3, 3], &[81, 9, 3, 1], 9)),
        ("strided", copy(lower), Int8, strided(&[30, 12, 4], &[100, 8, 1], 0)),
        ("strided", copy(upper), BFloat16, strided(&[3, 20, 128], &[0, 128, 1], 0)),
        ("strided", copy(lower), Int8, strided(&[50, 96], &[131, 1], 3)),
        ("strided", copy(upper), Float32, strided(&[50, 51], &[-64, 1], 3200)),
        ("strided", copy(upper), Float64, strided(&[70, 3, 3], &[9, 1, 3], 0)),
        ("strided", in_place(upper), Float16, strided(&[60, 19], &[83, 1], 5)),
        ("strided", in_place(lower), Int32, strided(&[40, 40], &[90, 2], 0)),
        ("strided", copy(upper), UInt8, strided(&[48, 3, 16], &[1, 48, 144], 0)),
        ("tiled", copy(upper), Float16, strided(&[72, 136], &[1, 72], 0)),
        ("tiled", copy(lower), Int8, strided(&[11, 70, 67], &[1, 11, 770], 0)),
        ("tiled", copy(upper), Float32, strided(&[67, 301], &[1, 67], 0)),
        ("tiled", copy(lower), UInt8, strided(&[2, 35, 259], &[9065, 1, 35], 0)),
        ("tiled", copy(lower), BFloat16, strided(&[16, 5, 85], &[1, 1360, 16], 0)),
        ("tiled", copy(upper), Float32, strided(&[29, 48], &[1, 29], 0)),
        ("tiled", copy(upper), Float16, strided(&[139, 3, 141], &[1, 139, 417], 3)),
        ("tiled", copy(lower), BFloat16, strided(&[136, 32], &[1, 136], 0)),
        ("tiled", copy(lower), Int8, strided(&[513, 515], &[1, 513], 0)),
        ("tiled", copy(upper), Complex128, strided(&[45, 35], &[1, 45], 0)),
        ("rows", reduce("sum", &[0]), Float32, dense(&[40_000])),
        ("rows", reduce("sum", &[0]), Int8, dense(&[70_001])),
        ("rows", reduce("amax", &[1]), BFloat16, dense(&[70, 128])),
        ("rows", reduce("all", &[1]), Bool, dense(&[20, 1501])),
        ("rows", reduce("amax", &[1]), Int8, strided(&[70, 224], &[225, 1], 1)),
        ("rows", reduce("mean", &[0, 2]), Float16, dense(&[40, 3, 392])),
        ("rows", reduce("absmax", &[0, 1]), Complex64, strided(&[90, 100], &[129, 1], 1)),
        ("rows", reduce("prod", &[1]), Complex128, dense(&[3, 3000])),
        ("rows", reduce("nansum", &[1]), Float64, strided(&[300, 17], &[90, 5], 0)),
        ("columns", reduce("nansum", &[1]), Float64, strided(&[300, 7], &[40, 5], 0)),
        ("rows", reduce("sum", &[0, 1]), Int16, strided(&[50, 800], &[0, 1], 0)),
        ("rows", reduce("norm", &[1]), Float16, dense(&[5, 2000])),
        ("rows", of(upper, "sum", &[0, 1]), Float32, dense(&[200, 200])),
        ("rows", of(lower, "sum", &[2]), BFloat16, dense(&[2, 60, 72])),
        ("rows", of(View::Diagonal, "amin", &[0]), Int64, dense(&[100, 100])),
        ("pooled", reduce("sum", &[0]), BFloat16, dense(&[700, 64])),
        ("pooled", reduce("amin", &[0]), Float32, dense(&[300, 131])),
        ("pooled", reduce("sum", &[0]), Float32, dense(&[9001, 3])),
        ("pooled", reduce("amax", &[1]), Int8, dense(&[1, 1043, 101])),
        ("pooled", reduce("mean", &[1]), Float16, dense(&[2, 4008, 5])),
        ("pooled", reduce("mean", &[0, 2]), Float16, dense(&[90, 24, 49])),
        ("pooled", reduce("sum", &[0, 2]), Complex64, dense(&[300, 22, 3])),
        ("pooled", reduce("sum", &[0, 2]), Float16, dense(&[6, 3, 640, 2])),
        ("pooled", reduce("any", &[1]), Bool, strided(&[12, 300, 44], &[1, 528, 12], 0)),
        ("pooled", reduce("amax", &[0, 3]), BFloat16, strided(&[9, 8, 5, 3], &[120, 3, 24, 1], 0)),
        ("pooled", reduce("sum", &[0]), UInt8, strided(&[83, 1003], &[1003, 1], 1)),
        ("pooled", reduce("all", &[0]), Bool, dense(&[600, 96])),
        ("pooled", reduce("norm", &[0]), Float32, strided(&[25, 4500], &[9000, 2], 0)),
        ("pooled", reduce("sum", &[0, 1]), Int16, strided(&[150, 67, 3], &[204, 3, 1], 7)),
        ("pooled", reduce("amin", &[0, 1]), Float32, strided(&[11, 70, 67], &[4757, 67, 1], 67)),
        ("pooled", reduce("sum", &[1]), Int8, strided(&[5, 9001], &[18002, 2], 0)),
        ("pooled", reduce("absmax", &[0, 1]), Float16, strided(&[3001, 4], &[5, 1], 1)),
        ("columns", reduce("sum", &[0]), BFloat16, dense(&[120, 64])),
        ("columns", reduce("sum", &[0]), Float32, dense(&[12, 131])),
        ("turned", reduce("amin", &[0]), Float16, strided(&[2, 256, 67], &[17152, 1, 256], 0)),
        ("columns", reduce("sum", &[0]), Int8, dense(&[60, 1008])),
        ("columns", reduce("any", &[0]), Bool, strided(&[21, 1003], &[1003, 1], 1)),
        ("turned", reduce("amin", &[0]), Float32, strided(&[2, 131, 130], &[17030, 1, 131], 0)),
        ("columns", reduce("amin", &[0]), Int8, dense(&[20, 1000])),
        ("columns", reduce("amax", &[1]), Int8, dense(&[3, 13, 607])),
        ("columns", reduce("sum", &[0]), UInt8, dense(&[3, 4000])),
        ("columns", reduce("norm", &[0]), Float32, dense(&[3, 4001])),
        ("columns", reduce("any", &[0]), Bool, dense(&[120, 96])),
        ("columns", reduce("squared_norm", &[0, 2]), Complex32, strided(&[4, 3, 30, 16], &[1600, 500, 16, 1], 0)),
        ("columns", reduce("prod", &[0]), Complex128, dense(&[100, 140])),
        ("columns", reduce("mean", &[1]), Float64, strided(&[40, 60, 5], &[1, 40, 2400], 0)),
        ("columns", of(upper, "amax", &[0]), Float16, dense(&[300, 64])),
        ("turned", reduce("sum", &[3]), Int8, strided(&[5, 77, 67, 3], &[3, 15, 1155, 1], 1)),
        ("staged", reduce("any", &[0, 1]), Bool, strided(&[5, 4, 301, 4], &[1, 20, 80, 5], 0)),
        ("staged", reduce("amax", &[2]), BFloat16, strided(&[3, 500, 6], &[3007, 6, 1], 5)),
        ("staged", reduce("any", &[1]), Bool, strided(&[300, 17, 8], &[153, 9, 1], 0)),
        ("staged", reduce("sum", &[2]), UInt8, strided(&[3, 600, 8], &[4808, 8, 1], 8)),
        ("staged", reduce("norm", &[1]), Float32, dense(&[3001, 3])),
        ("staged", reduce("amax", &[2]), Int8, strided(&[40, 30, 21], &[21, 840, 1], 0)),
        ("held", reduce("sum", &[1]), Float64, dense(&[16, 4200])),
        ("staged", reduce("sum", &[1]), Int8, dense(&[900, 48])),
        ("staged", reduce("mean", &[1]), BFloat16, dense(&[700, 7, 5])),
        ("empty", reduce("mean", &[1]), BFloat16, dense(&[300, 0, 2])),
        ("tiled", copy(upper), BFloat16, strided(&[72, 9, 16], &[1, 72, 648], 0)),
        ("tiled", copy(lower), UInt8, strided(&[2, 67, 3, 5, 7], &[67, 1, 134, 402, 2010], 3)),
        ("tiled", copy(upper), Float32, strided(&[19, 13, 6], &[1, 114, 19], 0)),
        ("strided", copy(upper), Float16, strided(&[5, 3, 32, 8, 4], &[128, 5120, 1, 640, 32], 0)),
        ("staged", reduce("sum", &[1]), Int8, dense(&[50, 128, 12])),
        ("staged", reduce("amin", &[1]), Float16, strided(&[900, 7], &[14, 1], 7)),
        ("staged", reduce("sum", &[1]), Int8, strided(&[300, 128], &[256, 2], 0)),
        ("staged", reduce("sum", &[1]), Float64, dense(&[60, 8, 23])),
        ("pooled", reduce("sum", &[1, 3]), Float16, strided(&[133, 80, 2, 3, 3], &[1, 399, 31920, 133, 63840], 0)),
        ("rows", reduce("sum", &[0, 2]), UInt8, strided(&[900, 4, 20], &[160, 40, 1], 20)),
    ];
    table.into_iter().map(|(strategy, operation, dtype, shape)| Entry { strategy, operation, dtype, shape }).collect()
}
