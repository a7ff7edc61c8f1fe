//! Seeded random operations, families of layouts, and data.

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use symshape::{Layout, SymInt};
use symshape_codegen::{DType, Element, Op};

use crate::reference::{Action, Operation, View};
use crate::tensor::{Shape, Tensor};

const REDUCTIONS: [&str; 15] = [
    "sum",
    "sum",
    "sum",
    "amax",
    "amax",
    "nansum",
    "prod",
    "mean",
    "amin",
    "all",
    "any",
    "norm",
    "absmax",
    "absmin",
    "squared_norm",
];

/// One dimension of a family: its size is `factor` times a symbol, and its stride follows from those inside it.
#[derive(Clone, Debug)]
struct Level {
    axis: usize,
    factor: i64,
    /// A multiple of the dense stride: 1 mostly, but also negative, larger or 0.
    step: i64,
    /// The gap after the dimension's last element.
    padding: i64,
}

/// An operation on a family of layouts, which has a symbol for each dimension.
#[derive(Clone, Debug)]
pub struct Family {
    /// The operation.
    pub operation: Operation,
    /// The input's type.
    pub dtype: DType,
    /// The greatest value of each dimension's symbol.
    pub limits: Vec<i64>,
    /// Innermost first.
    levels: Vec<Level>,
    offset: i64,
    /// Whether the output's dimensions lie in memory in reverse order.
    pub reversed_output: bool,
}

fn pick<T: Clone>(rng: &mut SmallRng, choices: &[T]) -> T {
    choices.choose(rng).expect("a choice").clone()
}

impl Family {
    /// The family of this seed, whose tensors have up to about `elements` elements.
    pub fn draw(seed: u64, elements: i64) -> (Self, SmallRng) {
        let mut rng = SmallRng::seed_from_u64(seed);
        loop {
            let family = Self::attempt(&mut rng, elements);
            if family.op().output_dtype(family.dtype).is_ok() {
                return (family, rng);
            }
        }
    }

    fn attempt(rng: &mut SmallRng, elements: i64) -> Self {
        let dtype = pick(rng, DType::ALL);
        let special =
            if dtype.is_integral() || dtype.is_complex() { Element::Int(1) } else { Element::Float(f64::NEG_INFINITY) };
        let fill = pick(rng, &[Element::Int(0), Element::Int(0), Element::Int(1), special]);
        let triangle = View::Triangle(rng.random(), fill);
        let reduces = rng.random_bool(0.6);
        let view = if reduces {
            pick(rng, &[View::Whole, View::Whole, View::Whole, triangle, triangle, View::Diagonal])
        } else {
            triangle
        };
        let rank = if view == View::Whole { pick(rng, &[0, 1, 2, 2, 2, 3, 3, 4]) } else { pick(rng, &[2, 2, 3, 3, 4]) };
        let action = if reduces {
            let viewed = rank - usize::from(view == View::Diagonal);
            let dims: Vec<_> = (0..viewed).filter(|_| rng.random()).collect();
            let dims = if dims.is_empty() { (0..viewed).collect() } else { dims };
            let p = pick(rng, &[0.0, 1.0, 2.0, 3.0, 0.5, 1.7, -1.0]);
            Action::Reduce { name: pick(rng, &REDUCTIONS), p, dims, keepdim: rng.random() }
        } else {
            pick(rng, &[Action::Copy, Action::Copy, Action::InPlace])
        };

        let mut axes: Vec<_> = (0..rank).rev().collect();
        if rng.random_bool(0.4) {
            axes.shuffle(rng);
        }
        let (ragged, whole_vectors) = (rng.random_bool(0.4), rng.random_bool(0.4));
        let broadcast = if action == Action::InPlace { 1 } else { 0 };
        let mut level = |axis| Level {
            axis,
            factor: if whole_vectors && rng.random_bool(0.7) { 16 / dtype.size() as i64 } else { 1 },
            step: if ragged { pick(rng, &[1, 1, 1, 1, -1, 2, broadcast]) } else { 1 },
            padding: if ragged { pick(rng, &[0, 0, 1, 16]) } else { 0 },
        };
        let levels: Vec<_> = axes.into_iter().map(&mut level).collect();

        // The elements are shared out unevenly, so that long, short and square shapes all come up.
        let room = (elements / levels.iter().map(|level| level.factor).product::<i64>()).max(1) as f64;
        let weights: Vec<f64> = (0..rank).map(|_| pick(rng, &[0.2, 1.0, 1.0, 3.0])).collect();
        let limits =
            weights.iter().map(|weight| room.powf(weight / weights.iter().sum::<f64>()).ceil() as i64).collect();
        let offset = if ragged { pick(rng, &[0, 1, 16]) } else { 0 };
        let reversed_output = action != Action::InPlace && rng.random_bool(0.15);
        Self { operation: Operation { view, action }, dtype, limits, levels, offset, reversed_output }
    }

    /// The operation, as the product reads it.
    pub fn op(&self) -> Op {
        self.operation.to_string().parse().expect("the operation's text")
    }

    /// The member of the family at these values of its symbols.
    pub fn layout(&self, symbols: &[SymInt]) -> Layout {
        let (mut sizes, mut strides) = (symbols.to_vec(), symbols.to_vec());
        let (mut dense, mut offset) = (SymInt::from(1), SymInt::from(self.offset));
        for Level { axis, factor, step, padding } in &self.levels {
            (sizes[*axis], strides[*axis]) = (&symbols[*axis] * *factor, &dense * *step);
            if *step < 0 {
                offset = offset - &sizes[*axis] * &strides[*axis];
            }
            if *step != 0 {
                dense = &sizes[*axis] * dense * step.abs() + *padding;
            }
        }
        Layout::new(sizes, strides).expect("a layout").with_offset(offset)
    }

    /// The output's strides for its sizes.
    pub fn output_strides(&self, sizes: &[SymInt]) -> Vec<SymInt> {
        let inside = |axis: usize| if self.reversed_output { &sizes[..axis] } else { &sizes[axis + 1..] };
        (0..sizes.len()).map(|axis| inside(axis).iter().product()).collect()
    }

    /// Values for the dimensions' symbols, and a diagonal.
    pub fn point(&self, rng: &mut SmallRng) -> (Vec<i64>, i64) {
        let mut value = |&limit: &i64| match rng.random_range(0..30) {
            0 => 0,
            1 | 2 => 1,
            3..=20 => rng.random_range((limit * 3 / 4).max(1)..=limit),
            _ => rng.random_range(1..=limit),
        };
        let values: Vec<_> = self.limits.iter().map(&mut value).collect();
        let reach = values.iter().rev().take(2).max().unwrap_or(&0) + 2;
        let (near, far) = (rng.random_range(-3..=3), rng.random_range(-reach..=reach));
        (values, pick(rng, &[0, 0, near, near, near, far, far, far, i64::MAX, i64::MIN]))
    }

    /// The input at a point.
    pub fn tensor(&self, values: &[i64], rng: &mut SmallRng) -> Tensor {
        let layout = self.layout(&values.iter().map(|value| (*value).into()).collect::<Vec<_>>());
        let constants = |terms: &[SymInt]| terms.iter().map(|term| term.as_i64().expect("a constant")).collect();
        let offset = layout.offset().as_i64().expect("a constant");
        let shape = Shape { sizes: constants(layout.sizes()), strides: constants(layout.strides()), offset };
        tensor(&self.operation, self.dtype, shape, rng)
    }
}

/// A reduction or a triangle of about `elements`, taken from a dense tensor by permuting, slicing and stepping as users do.
pub fn call_on_a_view(seed: u64, elements: i64) -> (Operation, Tensor) {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let rank = rng.random_range(2..=4);
    let mut sizes = Vec::new();
    for _ in 1..rank {
        let room = (elements / 2 / sizes.iter().product::<i64>()).max(1);
        let ragged = rng.random_range(2..100);
        sizes.push(pick(rng, &[2, 3, 4, 8, 16, 32, 48, ragged, ragged, ragged]).min(room));
    }
    sizes.insert(rng.random_range(0..rank), elements / sizes.iter().product::<i64>() + rng.random_range(0..8));
    let mut order: Vec<usize> = (0..rank).collect();
    if rng.random_bool(0.5) {
        order.shuffle(rng);
    }
    let (mut strides, mut stride, mut offset) = (vec![0; rank], 1, 0);
    for axis in order.into_iter().rev() {
        let (start, step) = if rng.random_bool(0.8) { (0, 1) } else { pick(rng, &[(1, 1), (3, 1), (0, 2)]) };
        (strides[axis], offset) = (stride * step, offset + start * stride);
        stride *= start + sizes[axis] * step;
    }
    let mut dims: Vec<usize> = (0..rank).filter(|_| rng.random_bool(0.4)).take(rank - 1).collect();
    dims.extend(dims.is_empty().then_some(0));
    let dtype = pick(rng, &[DType::Bool, DType::Int8, DType::UInt8, DType::Float16, DType::Int32, DType::Float64]);
    let name = pick(rng, &["sum", "sum", "amax", "any", "all"]);
    let triangle = View::Triangle(rng.random(), Element::Int(0));
    let operation = match rng.random_range(0..6) {
        0 => Operation { view: triangle, action: Action::Copy },
        1 => Operation { view: triangle, action: Action::InPlace },
        _ => Operation { view: View::Whole, action: Action::Reduce { name, p: 2.0, dims, keepdim: false } },
    };
    let x = tensor(&operation, dtype, Shape { sizes, strides, offset }, rng);
    (operation, x)
}

/// Data for `operation`. The values are small and dyadic, so that sums are exact in any order.
pub fn tensor(operation: &Operation, dtype: DType, shape: Shape, rng: &mut SmallRng) -> Tensor {
    let name = if let Action::Reduce { name, .. } = operation.action { name } else { "copy" };
    let rare = if rng.random_bool(0.25) { 1.0 / shape.storage_length() as f64 } else { 0.0 };
    Tensor::new(dtype, shape, || {
        let unusual = rng.random_bool(rare);
        let (re, im) = match name {
            "prod" if dtype.is_complex() => pick(rng, &[(1, 0), (-1, 0), (0, 1)]),
            "prod" => (pick(rng, &[1, 1, -1]), 0),
            "any" => (0, i64::from(unusual)),
            "all" => (if unusual { 0 } else { pick(rng, &[1, -128, 64]) }, 0),
            _ => (rng.random_range(-99..100), rng.random_range(-99..100)),
        };
        let scale = if name == "prod" { 1.0 } else { 0.0625 };
        match dtype {
            DType::Bool => Element::Bool(if name == "any" { unusual } else { name == "all" && re != 0 || re > 0 }),
            DType::UInt8 => Element::Int((re + im) & 0xff),
            _ if dtype.is_integral() => Element::Int(if name == "any" { im } else { re }),
            _ if dtype.is_complex() => Element::Complex(re as f64 * scale, im as f64 * scale),
            _ if unusual && name != "all" => Element::Float(pick(rng, &[f64::NAN, f64::INFINITY])),
            _ => Element::Float(re as f64 * scale),
        }
    })
}
