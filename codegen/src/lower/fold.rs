//! A reduction's arithmetic, which every strategy shares: accumulators, and the way into and out of them.

use symshape::SymInt;

use super::Inputs;
use super::mask::Fill;
use super::number::{Number, Scope, register};
use crate::ir::{Binary, Builder, Cell, Space, Type, Unary, Value, Variable, ViewHandle};
use crate::op::formula::Operator;
use crate::op::reduction::Types;
use crate::plan::{Fold, MAX_SPLITS, PARTIAL_BYTES};
use crate::{DType, Error, Formula, Reduction, WORKSPACE_COUNTER_BYTES};

pub(super) struct Folder<'a> {
    pub reduction: &'a Reduction,
    pub types: Types,
    pub fill: Option<Fill>,
    /// Whether a masked element changes a total.
    pub fill_counts: bool,
    count: SymInt,
    repeats: SymInt,
}

/// A thread's running totals: a variable for the real parts, and one for the imaginary parts if there are any.
#[derive(Clone, Copy)]
pub(super) struct Accumulators(Variable, Option<Variable>);

impl Accumulators {
    pub fn get(self, b: &Builder, at: impl Into<SymInt> + Clone) -> Number {
        Number { re: b.get(self.0, at.clone()), im: self.1.map(|im| b.get(im, at)) }
    }

    fn set(self, b: &mut Builder, at: &SymInt, number: Number) {
        // The imaginary part may read the real one, so it is computed first.
        let im = self.1.map(|im| (im, b.keep("im", number.im.unwrap_or(Value::number(number.re.ty, 0.0)))));
        b.set(self.0, at, number.re);
        if let Some((variable, value)) = im {
            b.set(variable, at, value);
        }
    }
}

/// An array of accumulators in memory. Its first axis, which callers leave out, is the part of a complex number.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    view: ViewHandle,
    complex: bool,
}

impl Totals {
    fn coordinates(part: usize, at: &[SymInt]) -> Vec<SymInt> {
        [&[part.into()], at].concat()
    }

    pub fn load(self, b: &Builder, at: &[SymInt]) -> Number {
        let part = |part| b.load(self.view, &Self::coordinates(part, at), 1);
        Number { re: part(0), im: self.complex.then(|| part(1)) }
    }

    pub fn store(self, b: &mut Builder, at: &[SymInt], number: &Number) {
        for (part, value) in number.parts().enumerate() {
            b.store(self.view, &Self::coordinates(part, at), 1, value.clone());
        }
    }
}

/// Blocks in a grid of `tiles` results, or groups of them, by the `splits` blocks that share each.
pub(super) struct Grid {
    pub tiles: SymInt,
    pub splits: SymInt,
    pub tile: SymInt,
    pub split: SymInt,
    /// Each block's totals, indexed by the block and then as the strategy said; absent if blocks never share.
    pub partials: Option<Totals>,
}

impl<'a> Folder<'a> {
    pub fn new(fold: &'a Fold, inputs: &Inputs) -> Result<Self, Error> {
        let Fold { reduction, types, fill } = fold;
        Ok(Self {
            reduction,
            types: *types,
            fill: fill.map(|bits| Fill::new(bits, types.input)),
            fill_counts: fill.is_some_and(|bits| bits != 0 || !reduction.ignores_zeros()),
            count: inputs.get("count")?,
            repeats: inputs.get("repeats")?,
        })
    }

    pub fn element_bytes(&self) -> u32 {
        self.types.input.size() as u32
    }

    fn cell(&self) -> Cell {
        Cell::of(register(self.types.accumulator))
    }

    fn parts(&self) -> i64 {
        1 + i64::from(self.types.accumulator.is_complex())
    }

    /// Declares totals in shared memory, row-major.
    pub fn shared(&self, b: &mut Builder, name: &'static str, [rows, columns]: [i64; 2]) -> Totals {
        let view = b.shared(name, self.cell(), &[(self.parts(), rows * columns), (rows, columns), (columns, 1)]);
        Totals { view, complex: self.types.accumulator.is_complex() }
    }

    /// Declares the grid, in which each of `tiles` covers `per_tile` of `total` and leaves `rows` by `columns` totals.
    pub fn grid(
        &self,
        b: &mut Builder,
        inputs: &Inputs,
        (total, per_tile): (&SymInt, SymInt),
        [rows, columns]: [SymInt; 2],
    ) -> Result<Grid, Error> {
        let (tiles, splits) = (inputs.extent(b, "tiles")?, inputs.count(b, "splits", MAX_SPLITS)?);
        b.require(((&tiles - 1) * &per_tile).lt(total));
        let blocks = &tiles * &splits;
        b.grid(blocks.clone());
        let partials = (splits.as_i64() != Some(1)).then(|| {
            let (per_part, per_block) = (&rows * &columns, &rows * &columns * self.parts());
            let bytes = &blocks * &per_block * i64::from(self.cell().bytes);
            b.require(splits.le(1) | tiles.le(WORKSPACE_COUNTER_BYTES as i64 / 4) & bytes.le(PARTIAL_BYTES));
            let axes =
                [(&self.parts().into(), &per_part), (&blocks, &per_block), (&rows, &columns), (&columns, &1.into())];
            let view = b.view(("partials", Space::Workspace), self.cell(), axes, (&0.into(), 1));
            Totals { view, complex: self.types.accumulator.is_complex() }
        });
        let block = b.block.clone();
        let (tile, split) = b.split(["tile", "split"], &block, &splits);
        b.lemma(tile.lt(&tiles));
        b.lemma((&tile * &per_tile).le((&tiles - 1) * &per_tile));
        b.lemma((&tile * &per_tile).lt(b.limit()));
        Ok(Grid { tiles, splits, tile, split, partials })
    }

    fn compute(&self, b: &mut Builder, formula: &Formula, operands: &[Number]) -> Number {
        let dtype = self.types.accumulator;
        let tame_power = match self.types.output {
            // Rounding to 16 bits hides the error of the hardware's own powers.
            DType::Float16 | DType::BFloat16 => Binary::RoughPow,
            _ if *formula == self.reduction.map => Binary::QuickPow,
            _ => Binary::Pow,
        };
        let number = Scope { dtype, operands, count: &b.number(&self.count), tame_power }.compute(b, formula);
        // Selecting one of the operands cannot leave the type.
        let selects =
            *formula == Formula::operand(0) || matches!(formula.as_operator(), Some(Operator::Min | Operator::Max));
        if selects || number.re.is_trivial() { number } else { number.narrow(dtype) }
    }

    fn identity(&self, b: &mut Builder) -> Number {
        self.compute(b, &self.reduction.identity, &[])
    }

    fn declare(&self, b: &mut Builder, name: &str, count: u32) -> Accumulators {
        let identity = self.identity(b).re;
        let zero = Value::number(identity.ty, 0.0);
        let re = b.filled(name, count, identity);
        Accumulators(re, self.types.accumulator.is_complex().then(|| b.filled(&format!("{name}_im"), count, zero)))
    }

    /// Declares `count` accumulators that hold the identity.
    pub fn accumulators(&self, b: &mut Builder, count: u32) -> Accumulators {
        self.declare(b, "total", count)
    }

    pub fn reset(&self, b: &mut Builder, totals: Accumulators, at: &SymInt) {
        let identity = self.identity(b);
        totals.set(b, at, identity);
    }

    /// Combines a total with another, or with a mapped element.
    pub fn combine(&self, b: &mut Builder, (totals, at): (Accumulators, &SymInt), other: Number) {
        let simple = self.reduction.combine.as_operator().is_some() && other.im.is_none();
        let other = if simple { other } else { other.kept(b, "other") };
        let combined = self.compute(b, &self.reduction.combine, &[totals.get(b, at), other]);
        totals.set(b, at, combined);
    }

    /// Adds the element with these raw bits.
    pub fn add(&self, b: &mut Builder, total: (Accumulators, &SymInt), raw: Value) {
        let Types { input, cast, accumulator, .. } = self.types;
        let raw = if input.is_complex() { b.keep("raw", raw) } else { raw };
        let mut element = Number::decode(b, &raw, input).cast(input, cast);
        element = match self.types.maps_complex() && !accumulator.is_complex() {
            true => element.each(|part| Number::real(part.clone()).cast(cast.real(), accumulator).re),
            false => element.cast(cast, accumulator),
        };
        if self.reduction.map != Formula::operand(0) {
            let element_once = element.kept(b, "element");
            element = self.compute(b, &self.reduction.map, &[element_once]);
        }
        self.combine(b, total, element);
    }

    /// Adds each of a vector's `count` elements to one total.
    pub fn add_vector(&self, b: &mut Builder, total: (Accumulators, &SymInt), vector: &Value, count: u32) {
        if count == 1 {
            return self.add(b, total, vector.clone());
        }
        let partial = self.packed(b, vector, count).unwrap_or_else(|| {
            // A total of its own keeps the chain of roundings, and of dependent instructions, short.
            let partial = self.declare(b, "partial", 1);
            b.unrolled("j", count, |b, j| {
                self.add(b, (partial, &0.into()), b.lane(vector, (count, self.element_bytes()), j))
            });
            partial.get(b, 0)
        });
        self.combine(b, total, partial);
    }

    /// The total of a vector of bytes, computed four to a word, where the reduction allows that.
    fn packed(&self, b: &mut Builder, vector: &Value, count: u32) -> Option<Number> {
        let Types { input, cast, accumulator, .. } = self.types;
        let exact = cast == input || cast.is_integral() && cast.size() > 1;
        if input.size() != 1 || count < 4 || !exact || self.reduction.map != Formula::operand(0) {
            return None;
        }
        const HIGH_BITS: u32 = 0x8080_8080;
        // Sets the high bit of each byte that is not zero.
        let flags =
            |word: Value| word.with(Binary::And, !HIGH_BITS).with(Binary::Add, !HIGH_BITS).binary(Binary::Or, &word);
        let mut fold = |start: Value, op: Binary, of_word: &dyn Fn(Value) -> Value| {
            let packed = b.filled("packed", 1, start);
            b.unrolled("w", count / 4, |b, w| {
                let word = b.keep("word", b.lane(vector, (count / 4, 4), w));
                b.set(packed, 0, b.get(packed, 0).binary(op, &of_word(word)));
            });
            b.get(packed, 0)
        };
        let total = match (self.reduction.combine.as_operator()?, accumulator) {
            (Operator::Add, DType::Int32 | DType::Int64) => {
                fold(Value::number(Type::I32, 0.0), Binary::Add, &|word| match input {
                    DType::Bool => flags(word)
                        .with(Binary::And, HIGH_BITS)
                        .with(Binary::ShiftRight, 7)
                        .unary(Unary::SumUnsignedBytes),
                    DType::Int8 => word.unary(Unary::SumSignedBytes),
                    _ => word.unary(Unary::SumUnsignedBytes),
                })
            }
            (Operator::Max, DType::Bool) => fold(Value::word(0), Binary::Or, &|word| word).with(Binary::NotEqual, 0),
            (Operator::Min, DType::Bool) => {
                fold(Value::word(HIGH_BITS), Binary::And, &flags).with(Binary::Equal, HIGH_BITS)
            }
            _ => return None,
        };
        Some(Number::real(total.convert(register(accumulator))))
    }

    /// The raw bits of the result for a complete total.
    pub fn finish(&self, b: &mut Builder, mut total: Number) -> Value {
        if self.repeats.as_i64() != Some(1) {
            let repeats = b.number(&self.repeats).convert(total.re.ty);
            let repeats = if self.types.accumulator == DType::Bool { Value::number(Type::I32, 1.0) } else { repeats };
            total = total
                .each(|part| part.binary(Binary::Mul, &repeats))
                .narrow(self.types.accumulator)
                .kept(b, "repeated");
        }
        let result = self.compute(b, &self.reduction.finish, &[total]);
        result.encode(b, self.types.accumulator, self.types.output)
    }
}
