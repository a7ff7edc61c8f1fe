//! Turns a plan into a kernel, a file for each strategy. Nothing here is a heuristic.
//!
//! Each strategy states its contract: what it relies on its parameters to satisfy. The verifier proves the kernel
//! safe from the contract, and the contract from the host program.

mod columns;
mod flat;
mod fold;
mod mask;
mod number;
mod rows;
mod staged;
mod strided;
mod tiled;

use std::collections::BTreeMap;

use symshape::SymInt;

use self::fold::Folder;
use self::mask::Fill;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Cell, Function, Parameter, Space, ViewHandle};
use crate::plan::{Input, Plan, ReduceStrategy, TriangleStrategy, Work};
use crate::{DType, Error};

pub(crate) fn lower(plan: &Plan) -> Result<Function, Error> {
    let mut b = Builder::new(plan.threads, plan.width)?;
    let inputs = Inputs::declare(&mut b, plan);
    match &plan.work {
        &Work::Triangle { fill, in_place, strategy } => {
            let fill = Fill::new(fill, plan.dtype);
            match strategy {
                TriangleStrategy::Flat(shape) => flat::lower(&mut b, &inputs, shape, fill, in_place)?,
                TriangleStrategy::Strided(shape) => strided::lower(&mut b, &inputs, shape, fill, in_place)?,
                TriangleStrategy::Tiled(shape) => tiled::lower(&mut b, &inputs, shape, fill)?,
            }
        }
        Work::Reduce { fold, strategy } => {
            let folder = Folder::new(fold, &inputs)?;
            match *strategy {
                ReduceStrategy::Rows(shape) => rows::lower(&mut b, &inputs, shape, &folder)?,
                ReduceStrategy::Columns(shape) => columns::lower(&mut b, &inputs, shape, &folder)?,
                ReduceStrategy::Staged(shape) => staged::lower(&mut b, &inputs, shape, &folder)?,
                ReduceStrategy::Empty => lower_empty(&mut b, &inputs, &folder)?,
            }
        }
    }
    Ok(Function { streaming: plan.streaming, ..b.finish()? })
}

/// Stores the finished identity in every result.
fn lower_empty(b: &mut Builder, inputs: &Inputs, folder: &Folder) -> Result<(), Error> {
    let (kept, results) = (inputs.dimensions(b, "kept"), inputs.get("results")?);
    require_extents(b, dimension::extents(&kept));
    b.require(results.sym_eq(dimension::numel(&kept)));
    b.grid(results.ceil_div(b.threads()));
    let out = output_view(b, folder.types.output, &kept, aligned_to(1));
    let result = b.bind("result", &b.block * b.threads() + &b.thread);
    b.when(result.lt(&results), |b| {
        let at = b.unravel("kept", &result, &dimension::sizes(&kept));
        let total = folder.accumulators(b, 1);
        let value = folder.finish(b, total.get(b, 0));
        b.store(out, &at, 1, value);
    });
    Ok(())
}

/// The plan's integers, each a constant or a parameter of the kernel.
struct Inputs {
    values: BTreeMap<String, SymInt>,
}

impl Inputs {
    /// Declares the kernel's parameters, in the order in which the host program passes them.
    fn declare(b: &mut Builder, plan: &Plan) -> Self {
        let pointers = [(!plan.in_place(), Space::Input), (true, Space::Output), (plan.splits(), Space::Workspace)];
        for (_, space) in pointers.into_iter().filter(|(passed, _)| *passed) {
            b.parameter(Parameter::Pointer(space));
        }
        if plan.takes_parameter() {
            b.parameter(Parameter::Real);
        }
        let mut declare = |name: &str, input| match input {
            Input::Constant(value) => value.into(),
            Input::Index => b.index_parameter(name, Parameter::Index),
            Input::Divisor => b.index_parameter(name, Parameter::Divisor),
        };
        let values = plan.inputs.iter().map(|(name, input)| (name.clone(), declare(name, *input))).collect();
        Self { values }
    }

    fn get(&self, name: &str) -> Result<SymInt, Error> {
        self.values.get(name).cloned().ok_or_else(|| Error::Internal(format!("the plan has no input `{name}`")))
    }

    /// An input that the contract keeps between 1 and `greatest`.
    fn count(&self, b: &mut Builder, name: &str, greatest: i64) -> Result<SymInt, Error> {
        let value = self.get(name)?;
        b.require(value.ge(1));
        b.require(value.le(greatest));
        Ok(value)
    }

    /// An input that the contract keeps between 1 and the index width's limit.
    fn extent(&self, b: &mut Builder, name: &str) -> Result<SymInt, Error> {
        self.count(b, name, b.limit())
    }

    /// The triangle's `k`, which the contract keeps within the diagonals' reach.
    fn k(&self, b: &mut Builder) -> Result<SymInt, Error> {
        let k = self.get("k")?;
        b.require(k.ge(-b.limit() / 4));
        b.require(k.le(b.limit() / 4));
        Ok(k)
    }

    fn dimensions(&self, b: &mut Builder, prefix: &str) -> Vec<Dimension> {
        let dimension = |axis: usize| {
            let [size, input, output, slope] =
                Dimension::FIELDS.map(|field| self.get(&format!("{prefix}{axis}_{field}")).ok());
            Some(Dimension { size: size?, input: input?, output: output?, slope: slope? })
        };
        let dimensions: Vec<_> = (0..).map_while(dimension).collect();
        for dimension in &dimensions {
            b.require(dimension.size.ge(1));
            b.require(dimension.slope.ge(-1) & dimension.slope.le(1));
        }
        dimensions
    }
}

fn require_extents(b: &mut Builder, extents: Vec<SymInt>) {
    extents.into_iter().for_each(|extent| b.require(extent.le(b.limit())));
}

/// Where a view starts: its first element's address, in elements, is the first number modulo the second.
type Start = (SymInt, u32);

fn aligned_to(elements: u32) -> Start {
    (0.into(), elements)
}

fn raw_cell(dtype: DType) -> Cell {
    Cell::raw(dtype.size() as u32)
}

fn input_view(b: &mut Builder, dtype: DType, dimensions: &[Dimension], start: Start) -> ViewHandle {
    let axes = dimensions.iter().map(|dimension| (&dimension.size, &dimension.input));
    b.view(("x", Space::Input), raw_cell(dtype), axes, (&start.0, start.1))
}

fn output_view(b: &mut Builder, dtype: DType, dimensions: &[Dimension], start: Start) -> ViewHandle {
    let axes = dimensions.iter().map(|dimension| (&dimension.size, &dimension.output));
    b.view(("out", Space::Output), raw_cell(dtype), axes, (&start.0, start.1))
}

fn require_multiples<'a>(b: &mut Builder, of: u32, values: impl IntoIterator<Item = &'a SymInt>) {
    values.into_iter().for_each(|value| b.require((value % i64::from(of)).sym_eq(0)));
}

/// The sum of each coordinate times one of its dimension's steps.
fn dot(at: &[SymInt], dimensions: &[Dimension], step: fn(&Dimension) -> &SymInt) -> SymInt {
    at.iter().zip(dimensions).map(|(coordinate, dimension)| coordinate * step(dimension)).sum()
}

/// Adds to the contract what lets a kernel compute [`offset`]s in the tensor of these strides.
fn require_offsets(b: &mut Builder, dimensions: &[Dimension], stride: fn(&Dimension) -> &SymInt) {
    dimensions.iter().for_each(|dimension| b.require(stride(dimension).ge(0)));
    b.require(dot(&dimension::sizes(dimensions), dimensions, stride).le(b.limit()));
}

/// The offset of `at` in one of the tensors.
fn offset(b: &mut Builder, at: &[SymInt], dimensions: &[Dimension], stride: fn(&Dimension) -> &SymInt) -> SymInt {
    let (mut offset, mut reach) = (SymInt::from(0), SymInt::from(0));
    for (coordinate, dimension) in at.iter().zip(dimensions) {
        let (step, whole) = (coordinate * stride(dimension), &dimension.size * stride(dimension));
        b.lemma(coordinate.lt(&dimension.size));
        b.lemma(step.le(&whole));
        (offset, reach) = (offset + step, reach + whole);
        b.lemma(offset.le(&reach));
        b.lemma(offset.le(b.limit()));
    }
    offset
}

/// `at`, with one more coordinate.
fn with(at: &[SymInt], last: impl Into<SymInt>) -> Vec<SymInt> {
    at.iter().cloned().chain([last.into()]).collect()
}
