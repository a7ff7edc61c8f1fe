//! Elements as numbers in registers: decoding, casting and encoding them, and computing formulas on them.

use symshape::Expr;

use crate::ir::{Binary, Builder, Kind, Type, Unary, Value};
use crate::op::formula::{Comparison, Function, Node, Operator};
use crate::{DType, Formula};

/// A real number, or the two parts of a complex one.
#[derive(Clone)]
pub(super) struct Number {
    pub re: Value,
    pub im: Option<Value>,
}

/// The type of register that computes on `dtype`, or on each of its parts.
pub(super) fn register(dtype: DType) -> Type {
    match dtype.real() {
        DType::Int64 => Type::I64,
        DType::Float64 => Type::F64,
        integral if integral.is_integral() => Type::I32,
        _ => Type::F32,
    }
}

/// Reads the raw bits of a real type.
fn decode(raw: &Value, dtype: DType) -> Value {
    let unused = 32_u32.saturating_sub(8 * dtype.size() as u32);
    match dtype {
        DType::Bool => raw.with(Binary::NotEqual, 0).convert(Type::I32),
        DType::Int8 | DType::Int16 => {
            raw.with(Binary::ShiftLeft, unused).reinterpret(Type::I32).with(Binary::ShiftRight, unused)
        }
        DType::Float16 => raw.unary(Unary::FromFloat16),
        DType::BFloat16 => raw.unary(Unary::FromBFloat16),
        _ => raw.reinterpret(register(dtype)),
    }
}

/// The raw bits of a real type. Above a narrow integer's own they are not cleared.
fn encode(value: &Value, dtype: DType) -> Value {
    match dtype {
        DType::Float16 => value.unary(Unary::ToFloat16),
        DType::BFloat16 => value.unary(Unary::ToBFloat16),
        _ => value.reinterpret(Type::raw(value.ty.bytes())),
    }
}

impl Number {
    pub fn real(re: Value) -> Self {
        Self { re, im: None }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.re).chain(&self.im)
    }

    pub fn each(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        Self { re: change(&self.re), im: self.im.as_ref().map(change) }
    }

    fn im_or_zero(&self) -> Value {
        self.im.clone().unwrap_or_else(|| Value::number(self.re.ty, 0.0))
    }

    /// Applies `op` to the real parts, and to the imaginary ones if either has one.
    fn zip(&self, other: &Self, op: impl Fn(&Value, &Value) -> Value) -> Self {
        let complex = self.im.is_some() || other.im.is_some();
        Self { re: op(&self.re, &other.re), im: complex.then(|| op(&self.im_or_zero(), &other.im_or_zero())) }
    }

    pub fn kept(&self, b: &mut Builder, name: &str) -> Self {
        self.each(|part| b.keep(name, part.clone()))
    }

    pub fn decode(b: &Builder, raw: &Value, dtype: DType) -> Self {
        if !dtype.is_complex() {
            return Self::real(decode(raw, dtype));
        }
        let part = |lane: i64| decode(&b.lane(raw, (2, dtype.real().size() as u32), lane), dtype.real());
        Self { re: part(0), im: Some(part(1)) }
    }

    /// The raw bits of the number, which is of type `from`, as an element of type `to`.
    pub fn encode(&self, b: &Builder, from: DType, to: DType) -> Value {
        let number = self.convert(from, to);
        let [re, im] = [&number.re, &number.im_or_zero()].map(|part| encode(part, to.real()));
        if !to.is_complex() {
            return re;
        }
        let (zero, halves) = (Value::bits(Type::raw(to.size() as u32), 0), (2, to.real().size() as u32));
        b.with_lane(&b.with_lane(&zero, halves, 0, re), halves, 1, im)
    }

    fn is_nonzero(&self) -> Value {
        let nonzero = |part: &Value| part.with(Binary::NotEqual, 0);
        self.im.iter().fold(nonzero(&self.re), |re, im| re.binary(Binary::Or, &nonzero(im)))
    }

    /// Moves the number to `to`'s registers, not yet rounded or wrapped to fit it.
    fn convert(&self, from: DType, to: DType) -> Self {
        match to {
            DType::Bool if from != DType::Bool => Self::real(self.is_nonzero().convert(Type::I32)),
            // Through 64 bits, so that a negative float wraps as PyTorch's does.
            DType::UInt8 if self.re.ty.is_float() => Self::real(self.re.convert(Type::I64).convert(Type::I32)),
            _ if to.is_complex() => self.each(|part| part.convert(register(to))),
            _ => Self::real(self.re.convert(register(to))),
        }
    }

    /// Rounds or wraps the number, already in `dtype`'s registers, to a value of `dtype`.
    pub fn narrow(&self, dtype: DType) -> Self {
        self.each(|part| match dtype.real() {
            DType::Bool => decode(&encode(part, dtype), dtype),
            DType::UInt8 => part.with(Binary::And, 0xff),
            real if real.size() < 4 => decode(&encode(part, real), real),
            _ => part.clone(),
        })
    }

    pub fn cast(&self, from: DType, to: DType) -> Self {
        let converted = self.convert(from, to);
        let fits = match (from.integer_range(), to.integer_range()) {
            (Some(from), Some(to)) => to.0 <= from.0 && from.1 <= to.1,
            _ => from.real() == to.real(),
        };
        if fits || to == DType::Bool { converted } else { converted.narrow(to) }
    }
}

/// What a formula's leaves stand for.
pub(super) struct Scope<'a> {
    pub dtype: DType,
    pub operands: &'a [Number],
    pub count: &'a Value,
    /// How to raise a single-precision magnitude to a moderate constant power.
    pub tame_power: Binary,
}

impl Scope<'_> {
    pub fn compute(&self, b: &mut Builder, formula: &Formula) -> Number {
        let ty = register(self.dtype);
        match &*formula.0 {
            Node::Operand(position) => self.operands[*position].clone(),
            Node::Constant(bits) => {
                let value = f64::from_bits(*bits);
                let saturated = self.dtype.integer_range().map(|(min, max)| value.clamp(min as f64, max as f64));
                Number::real(Value::number(ty, saturated.unwrap_or(value)))
            }
            Node::Parameter => Number::real(Value::new(Type::F64, Kind::Parameter).convert(ty)),
            Node::Count => Number::real(self.count.convert(ty)),
            Node::Unary(function, a) => Number::real(self.function(b, *function, a)),
            Node::Binary(Operator::Pow, base, exponent) if ty == Type::F32 && is_tame_power(base, exponent) => {
                Number::real(self.compute(b, base).re.binary(self.tame_power, &self.compute(b, exponent).re))
            }
            // The same value, without the compiler's warning about a constant zero divisor.
            Node::Binary(Operator::Div, left, right)
                if matches!((&*right.0, &*self.count.kind), (Node::Count, Kind::Index(Expr::Int(0)))) =>
            {
                self.compute(b, left).each(|part| part.binary(Binary::Mul, &Value::number(ty, f64::INFINITY)))
            }
            Node::Binary(operator, left, right) => {
                let (left, right) = (self.compute(b, left), self.compute(b, right));
                operate(b, *operator, &left, &right)
            }
            Node::If(comparison, parts) => {
                let [left, right, then, otherwise] = parts.each_ref().map(|part| self.compute(b, part));
                let op = if *comparison == Comparison::Less { Binary::Less } else { Binary::Equal };
                let compared = left.zip(&right, |left, right| left.binary(op, right));
                let mut test = compared.im.iter().fold(compared.re.clone(), |re, im| re.binary(Binary::And, im));
                if then.im.is_some() || otherwise.im.is_some() {
                    test = b.keep("holds", test);
                }
                then.zip(&otherwise, |then, otherwise| test.select(then, otherwise))
            }
        }
    }

    fn function(&self, b: &mut Builder, function: Function, operand: &Formula) -> Value {
        let a = self.compute(b, operand);
        match (function, &a.im) {
            (Function::SquaredAbs, _) => {
                let squares = a.kept(b, "base").each(|part| part.binary(Binary::Mul, part));
                squares.im.iter().fold(squares.re.clone(), |re, im| re.binary(Binary::Add, im))
            }
            (Function::Abs, Some(im)) => a.re.binary(Binary::Hypot, im),
            (Function::Abs, None) => a.re.unary(Unary::Abs),
            (Function::Sqrt, _) => a.re.unary(Unary::Sqrt),
            (Function::Exp, _) => a.re.unary(Unary::Exp),
            (Function::Log, _) => a.re.unary(Unary::Log),
        }
    }
}

/// Whether a power is `exp2(exponent * log2(base))` at every base, 0 and infinity included, and not much less exact.
fn is_tame_power(base: &Formula, exponent: &Formula) -> bool {
    let moderate = |bits: u64| (0.125..=16.0).contains(&f64::from_bits(bits).abs());
    matches!((&*base.0, &*exponent.0), (Node::Unary(Function::Abs, _), Node::Constant(bits)) if moderate(*bits))
}

fn operate(b: &mut Builder, operator: Operator, left: &Number, right: &Number) -> Number {
    let op = match operator {
        Operator::Add => Binary::Add,
        Operator::Sub => Binary::Sub,
        Operator::Mul => Binary::Mul,
        Operator::Div => Binary::Div,
        Operator::Min => Binary::Min,
        Operator::Max => Binary::Max,
        Operator::Pow => Binary::Pow,
    };
    if !matches!(op, Binary::Mul | Binary::Div) || left.im.is_none() && right.im.is_none() {
        return left.zip(right, |left, right| left.binary(op, right));
    }
    let (left, right) = (left.kept(b, "left"), right.kept(b, "right"));
    match (&left.im, &right.im) {
        (Some(left_im), Some(right_im)) => {
            let times = |a: &Value, b: &Value| a.binary(Binary::Mul, b);
            let re = times(&left.re, &right.re).binary(Binary::Sub, &times(left_im, right_im));
            Number { re, im: Some(times(&left.re, right_im).binary(Binary::Add, &times(left_im, &right.re))) }
        }
        (_, None) => left.each(|part| part.binary(op, &right.re)),
        (None, _) => right.each(|part| left.re.binary(op, part)),
    }
}
