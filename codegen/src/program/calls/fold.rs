//! Folds a tensor over some of its dimensions, and turns a reduction's formulas into terms.

use std::rc::Rc;

use symshape::{SymBool, SymInt};

use crate::graph::formula::{Comparison, Formula, Term};
use crate::graph::{Combiner, Function};
use crate::program::tracer::{Fold, Form, Id, Pick, Requirement, Tracer};
use crate::program::types::{complex, register};
use crate::program::value::{Arguments, Value};
use crate::{DType, Element, Error};

/// The dimensions that a call reduces.
pub(super) struct Over {
    pub reduced: Vec<bool>,
    /// Their sizes.
    pub sizes: Vec<SymInt>,
    pub keepdim: bool,
}

impl Over {
    pub fn new(shape: &[SymInt], dim: Option<&Value>, keepdim: &Value) -> Result<Self, Error> {
        let reduced = dim.map_or(Ok(vec![true; shape.len()]), |dim| dim.dimensions(shape.len()))?;
        let sizes = shape.iter().zip(&reduced).filter(|(_, reduced)| **reduced).map(|(size, _)| size.clone());
        Ok(Self { sizes: sizes.collect(), reduced, keepdim: keepdim.flag()? })
    }

    pub fn of(shape: &[SymInt], a: &Arguments) -> Result<Self, Error> {
        Self::new(shape, a.get("dim"), &a["keepdim"])
    }

    pub fn count(&self) -> SymInt {
        self.sizes.iter().product()
    }

    fn is_one_element(&self) -> SymBool {
        SymBool::all(self.sizes.iter().map(|size| size.sym_eq(1)))
    }
}

/// What a formula's leaves stand for.
#[derive(Clone, Copy)]
pub(super) struct Leaves<'a> {
    pub operands: &'a [Id],
    pub over: &'a Over,
    /// The call's first float, unless this says otherwise.
    pub parameter: Option<Id>,
    pub accumulator: DType,
    /// How to raise a single-precision magnitude to a moderate constant power.
    pub tame_power: Function,
}

impl Leaves<'_> {
    /// The real type that formulas are computed in.
    fn real(&self) -> DType {
        if self.accumulator == DType::Bool { DType::Int32 } else { register(self.accumulator.real()) }
    }
}

/// Whether a power is `exp2(exponent * log2(base))` at every base, 0 and infinity included, and not much less exact.
fn is_tame_power(base: &Formula, exponent: &Formula) -> bool {
    let moderate = |bits: u64| (0.125..=16.0).contains(&f64::from_bits(bits).abs());
    matches!((&*base.0, &*exponent.0), (Term::Unary(Function::Abs, _), Term::Constant(bits)) if moderate(*bits))
}

impl Tracer<'_> {
    /// A formula's value, in the accumulator's type.
    pub(super) fn formula(&mut self, formula: &Formula, leaves: Leaves) -> Result<Id, Error> {
        let value = self.inline(formula, leaves)?;
        Ok(self.cast(value, leaves.accumulator))
    }

    fn inline(&mut self, formula: &Formula, leaves: Leaves) -> Result<Id, Error> {
        let real = leaves.real();
        let common = |t: &Self, ids: &[Id]| match ids.iter().any(|id| t[*id].held.is_complex()) {
            true => complex(real),
            false => real,
        };
        Ok(match &*formula.0 {
            Term::Operand(position) => leaves.operands[*position],
            Term::Constant(bits) => {
                let value = f64::from_bits(*bits);
                let saturated = |(least, greatest)| Element::Int((value as i64).clamp(least, greatest));
                self.constant(leaves.accumulator.integer_range().map_or(Element::Float(value), saturated), real)
            }
            Term::Lowest => {
                self.constant(Element::Float(if real == DType::Float32 { f32::MIN.into() } else { f64::MIN }), real)
            }
            Term::Parameter => leaves.parameter.unwrap_or_else(|| self.push(Form::Real(0), Vec::new(), DType::Float64)),
            Term::Count => self.integer(leaves.over.count()),
            Term::Unary(function, a) => {
                let a = self.inline(a, leaves)?;
                let dtype = common(self, &[a]);
                let value = self.apply(*function, &[a], dtype)?;
                if *function == Function::SquaredAbs && dtype.is_complex() {
                    // A number with an infinite part is infinite, even if its other part is NaN.
                    let is_nan = self.apply(Function::NotEqual, &[value, value], real)?;
                    let magnitude = self.apply(Function::Abs, &[a], dtype)?;
                    return self.select(is_nan, [magnitude, value], real);
                }
                value
            }
            Term::Binary(function, a, b) => {
                let is_tame = *function == Function::Pow && real == DType::Float32 && is_tame_power(a, b);
                let sides = [self.inline(a, leaves)?, self.inline(b, leaves)?];
                self.apply(if is_tame { leaves.tame_power } else { *function }, &sides, common(self, &sides))?
            }
            Term::If(comparison, [a, b, then, otherwise]) => {
                let test = if (*comparison, &*a.0, b) == (Comparison::Equal, &Term::Count, &1.0.into()) {
                    match leaves.over.is_one_element() {
                        alone if self.holds(&alone) => return self.inline(then, leaves),
                        alone if self.holds(&!&alone) => return self.inline(otherwise, leaves),
                        alone => self.truth(&alone),
                    }
                } else {
                    let compared = [self.inline(a, leaves)?, self.inline(b, leaves)?];
                    let function = if *comparison == Comparison::Less { Function::Less } else { Function::Equal };
                    self.apply(function, &compared, common(self, &compared))?
                };
                let sides = [self.inline(then, leaves)?, self.inline(otherwise, leaves)?];
                self.select(test, sides, common(self, &sides))?
            }
        })
    }

    /// The parts of the total of `element`, which has the accumulator's type and the shape that `over` is of.
    pub(super) fn fold(&mut self, combiner: Combiner, element: Id, over: &Over) -> Result<Vec<Id>, Error> {
        let element = self.sunk(element);
        let (shape, accumulator) = (self[element].shape.clone(), self[element].held);
        let kept = |(size, reduced): (&SymInt, &bool)| if *reduced { 1.into() } else { size.clone() };
        let kept: Vec<SymInt> = shape.iter().zip(&over.reduced).map(kept).collect();
        let parts = if self.holds(&over.is_one_element()) {
            let picks = (0..).zip(&over.reduced).map(|(dim, reduced)| Pick::whole((!reduced).then_some(dim)));
            let element = self.view(element, picks.collect(), kept);
            self.total_of_one(&combiner, element, over)?
        } else {
            let mut operands = vec![element];
            if combiner.parts.iter().any(|part| part.is_position) {
                let mut steps = symshape::Layout::contiguous(&over.sizes).strides().to_vec().into_iter();
                let step = |reduced: &bool| reduced.then(|| steps.next()).flatten().unwrap_or(0.into());
                operands.push(self.ramp(shape.clone(), over.reduced.iter().map(step).collect()));
            }
            let fold = Rc::new(Fold { combiner, operands, reduced: over.reduced.clone() });
            let dtypes =
                fold.combiner.parts.iter().map(|part| if part.is_position { DType::Int64 } else { accumulator });
            (0..)
                .zip(dtypes)
                .map(|(part, dtype)| self.push(Form::Total(fold.clone(), part), kept.clone(), dtype))
                .collect()
        };
        Ok(parts.into_iter().map(|part| if over.keepdim { part } else { self.without(part, &over.reduced) }).collect())
    }

    /// A total of one element takes no fold, and so goes with a program's others, whatever their dimensions.
    fn total_of_one(&mut self, combiner: &Combiner, element: Id, over: &Over) -> Result<Vec<Id>, Error> {
        let (shape, accumulator) = (self[element].shape.clone(), self[element].held);
        let leaves = Leaves { operands: &[], over, parameter: None, accumulator, tame_power: Function::Pow };
        let position = self.integer(0.into());
        let mut parts = Vec::new();
        for part in &combiner.parts {
            let total = if part.is_position {
                position
            } else {
                let identity = self.formula(&part.identity, leaves)?;
                let origin = self.formula(&part.origin, Leaves { operands: &parts, ..leaves })?;
                let term = self.formula(&part.term, Leaves { operands: &[element, position, origin], ..leaves })?;
                self.formula(&part.join, Leaves { operands: &[identity, term], ..leaves })?
            };
            parts.push(self.expand(total, &shape)?);
        }
        Ok(parts)
    }

    /// Has each call refused unless every reduced dimension has elements. Nothing relies on that here.
    pub(super) fn refuse_empty(&mut self, over: &Over) {
        let condition = SymBool::all(over.sizes.iter().map(|size| size.ge(1)));
        let is_required = self.requirements.iter().any(|earlier| earlier.condition == condition);
        if !is_required && !self.env.statically_known_true(&condition) {
            let call = self.quote(&self.at);
            let message =
                format!("{call} has no value over a dimension of size 0; reduce only dimensions that have elements");
            self.requirements.push(Requirement { condition, message });
        }
    }
}
