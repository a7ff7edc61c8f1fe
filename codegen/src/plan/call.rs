//! A call on symbolic layouts, and its way through the planner.

use symshape::{Layout, Overlap, ShapeEnv, SymBool, SymInt, Symbol};

use super::order::Origin;
use super::planner::{Decision, Planner, Pointer};
use super::reduce::Reduce;
use super::triangle::Triangle;
use super::variant::{Trace, Variant};
use super::{Fold, Policy};
use crate::dimension::Dimension;
use crate::host::{HostProgram, phase};
use crate::op::View;
use crate::{Addresses, DType, Error, Op, Otherwise};

/// The most variants of one call.
const MAX_VARIANTS: usize = 256;

/// An operation on a tensor whose layout may be symbolic.
#[derive(Clone, Debug)]
pub struct Call {
    op: Op,
    dtype: DType,
    input: Layout,
    output_strides: Option<Vec<SymInt>>,
    alignment: usize,
    arguments: Vec<SymInt>,
}

impl Call {
    /// A call with a row-major output. The layout's offset is added to the input's pointer.
    pub fn new(op: Op, dtype: DType, input: Layout) -> Self {
        Self { op, dtype, input, output_strides: None, alignment: 1, arguments: Vec::new() }
    }

    /// Gives the output's strides, in elements.
    #[must_use]
    pub fn output_strides(self, strides: Vec<SymInt>) -> Self {
        Self { output_strides: Some(strides), ..self }
    }

    /// Promises that the input's and the output's pointers are multiples of `bytes`, a power of two.
    #[must_use]
    pub fn alignment(self, bytes: usize) -> Self {
        Self { alignment: bytes, ..self }
    }

    /// Gives a value for each of the operation's [symbols](Op::symbols).
    #[must_use]
    pub fn arguments(self, arguments: Vec<SymInt>) -> Self {
        Self { arguments, ..self }
    }

    fn output(&self) -> Result<Layout, Error> {
        let sizes = self.op.output_sizes(self.input.sizes(), &self.arguments)?;
        match (&self.output_strides, self.op.is_in_place()) {
            (None, true) => Ok(self.input.clone()),
            (None, false) => Ok(Layout::contiguous(sizes)),
            (Some(_), true) => {
                Err(Error::invalid(format!("`{}` has no output of its own", self.op), "give no output strides"))
            }
            (Some(strides), false) if strides.len() != sizes.len() => {
                let message = format!("the result has rank {}, but {} strides were given", sizes.len(), strides.len());
                Err(Error::invalid(message, "give a stride for each dimension of the result"))
            }
            (Some(strides), false) => Ok(Layout::new(sizes, strides)?),
        }
    }

    /// A pointer's phase: a symbol, backed if the address is known, that respects the promised alignment.
    fn pointer(
        &self,
        env: &mut ShapeEnv,
        name: &str,
        layout: &Layout,
        dtype: DType,
        address: Option<u64>,
    ) -> Result<Pointer, Error> {
        let range = 0..(HostProgram::PHASE_BYTES / dtype.size()) as i64;
        let phase = match address {
            Some(address) => env.backed(name, range, phase(address, dtype.size()))?,
            None => env.unbacked(name, range)?,
        };
        let promised = (self.alignment.min(HostProgram::PHASE_BYTES) / dtype.size()).max(1) as i64;
        env.assume(&(&phase % promised).sym_eq(0))?;
        Ok(Pointer { phase, offset: layout.offset().clone(), dtype })
    }

    /// The dimensions that the operation reads, each with whether it is reduced.
    fn dimensions(&self, viewed: &Layout, output: &Layout) -> Result<Vec<(Dimension, bool)>, Error> {
        let rank = viewed.rank();
        let (reduced, keepdim) = match self.op.reduce() {
            Some(reduce) => (reduce.reduced(rank)?, reduce.keepdim),
            None => (vec![false; rank], false),
        };
        let mut output_strides = output.strides().iter();
        let dimension = |(axis, reduced): (usize, bool)| {
            let output = if keepdim || !reduced { output_strides.next().filter(|_| !reduced).cloned() } else { None };
            let slope = match (self.op.view(), rank - axis) {
                (View::Triangle { upper, .. }, from_end @ (1 | 2)) => {
                    if *upper == (from_end == 1) {
                        1
                    } else {
                        -1
                    }
                }
                _ => 0,
            };
            let (size, input) = (viewed.sizes()[axis].clone(), viewed.strides()[axis].clone());
            (Dimension { size, input, output: output.unwrap_or(0.into()), slope: slope.into() }, reduced)
        };
        Ok(reduced.into_iter().enumerate().map(dimension).collect())
    }
}

/// Plans `call` for every value of its symbols that `env` allows, in at most `max_variants` variants.
///
/// At each such point exactly one variant's host program does not answer [`Mismatch`](crate::Outcome::Mismatch). Host
/// programs take the values of `inputs`, in that order. Hints are ignored and `env` gains no guards. The facts of
/// `env` and the call's alignment are trusted, not checked. A reduction that may be empty needs a second variant even
/// if `max_variants` is 1.
///
/// # Errors
/// If the operation does not apply to the type or rank, is refused at every point, or uses a symbol not in `inputs`.
pub fn cover(
    env: &ShapeEnv,
    call: &Call,
    inputs: &[Symbol],
    policy: &Policy,
    max_variants: usize,
) -> Result<Vec<Variant>, Error> {
    plan(env.fork_without_hints(), call, inputs, None, policy, max_variants.clamp(1, MAX_VARIANTS))
}

/// Plans the one variant that the hints and `addresses` take, or without `addresses` up to `budget` that cover `env`.
pub(super) fn plan(
    mut env: ShapeEnv,
    call: &Call,
    inputs: &[Symbol],
    addresses: Option<Addresses>,
    policy: &Policy,
    budget: usize,
) -> Result<Vec<Variant>, Error> {
    if !call.alignment.is_power_of_two() {
        return Err(Error::invalid(
            format!("an alignment of {} bytes is not a power of two", call.alignment),
            "use 16, say",
        ));
    }
    let (op, output) = (&call.op, call.output()?);
    let viewed = op.viewed(&call.input, &call.arguments)?;
    let input_pointer = call.pointer(&mut env, "$x_phase", &viewed, call.dtype, addresses.map(|at| at.input))?;
    let output_dtype = op.output_dtype(call.dtype)?;
    let output_pointer = call.pointer(&mut env, "$out_phase", &output, output_dtype, addresses.map(|at| at.output))?;
    let mut trace =
        Trace::new(env, [&input_pointer, &output_pointer], [&call.input, &output], inputs, addresses.is_some());

    let (fill, k) = match op.view() {
        View::Triangle { upper, fill, .. } => {
            let k = op.offset(call.input.sizes(), &call.arguments)?;
            (Some(call.dtype.encode(fill.0)?), if *upper { k } else { -k })
        }
        _ => (None, 0.into()),
    };
    let output_pointer = if op.is_in_place() { input_pointer.clone() } else { output_pointer };
    let origin = Origin { input: input_pointer, output: output_pointer, k };
    let (mut kept, mut reduced) = (Vec::new(), Vec::new());
    for (dimension, is_reduced) in call.dimensions(&viewed, &output)? {
        if is_reduced { &mut reduced } else { &mut kept }.push(dimension);
    }

    let occupied =
        |dimensions: &[Dimension]| dimensions.iter().map(|dimension| dimension.size.ge(1)).collect::<Vec<_>>();
    if op.reduce().is_some_and(|reduce| reduce.reduction.refuses_empty) {
        let message =
            format!("`{op}` has no value over a dimension of size 0; reduce only dimensions that have elements");
        trace.require(occupied(&reduced), Otherwise::Refuse, Some(message))?;
    }
    trace.require(occupied(&kept), Otherwise::NothingToDo, None)?;
    if trace.goes_on() && !is_disjoint(&trace, &output) {
        let message = format!("`{op}` would write to a layout whose elements may overlap; write to a dense tensor");
        trace.refuse_unless(output.is_non_overlapping(), message)?;
    }
    if !trace.goes_on() {
        return Ok(vec![trace.ended()?]);
    }

    let Some(reduce) = op.reduce() else {
        let fill = (fill.unwrap_or(0), op.is_in_place());
        let triangle = trace.prepare(policy, |planner| Triangle::new(planner, kept, origin, fill))?;
        return explore(&trace, policy, budget, &triangle.origin, |planner| triangle.decide(planner));
    };
    let fold =
        Fold { reduction: reduce.reduction.clone(), types: reduce.reduction.types(call.dtype, reduce.types)?, fill };
    let has_elements = occupied(&reduced);
    let nothing = trace.branch(vec![!SymBool::all(has_elements.clone())])?;
    let mut variants = Vec::new();
    if let Some(mut trace) = trace.branch(has_elements)? {
        let budget = budget.saturating_sub(nothing.iter().count()).max(1);
        let dimensions = (kept.clone(), reduced);
        let reduce = trace.prepare(policy, |planner| Reduce::new(planner, dimensions, origin.clone(), fold.clone()))?;
        variants = explore(&trace, policy, budget, &reduce.origin, |planner| reduce.decide(planner))?;
    }
    if let Some(mut trace) = nothing {
        trace.leads = variants.is_empty();
        let reduce = Reduce::of_nothing(kept, origin, fold);
        variants.extend(explore(&trace, policy, 1, &reduce.origin, |planner| reduce.decide(planner))?);
    }
    Ok(variants)
}

/// Whether no two of `layout`'s elements can coincide. Just in time, a long proof would cost more than a test at each call.
fn is_disjoint(trace: &Trace, layout: &Layout) -> bool {
    trace.env.statically_known_true(&layout.is_contiguous())
        || trace.domain().is_some() && layout.overlap(&trace.env) == Overlap::No
}

/// Runs a strategy down each branch that `budget` affords.
fn explore(
    trace: &Trace,
    policy: &Policy,
    budget: usize,
    origin: &Origin,
    decide: impl Fn(&mut Planner) -> Result<Decision, Error>,
) -> Result<Vec<Variant>, Error> {
    let branches = trace.env.explore(budget, |env| {
        let mut planner = Planner { domain: trace.domain(), ..Planner::new(env, policy) };
        let decision = decide(&mut planner)?;
        let width = planner.width(&decision.extents);
        Ok::<_, Error>((decision, width, planner.asked, planner.definitions))
    });
    let mut variants = Vec::new();
    for branch in branches {
        let (decision, width, asked, definitions) = branch.value?;
        let mut trace = trace.continued(branch.env, definitions);
        trace.leads &= variants.is_empty();
        variants.push(trace.launching(decision, width, origin, &asked, policy)?);
    }
    Ok(variants)
}
