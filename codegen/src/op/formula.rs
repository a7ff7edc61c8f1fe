//! The scalar expressions that a reduction is written in.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

/// A scalar expression, computed in a reduction's accumulator type.
///
/// Formulas combine with `+ - * /` and the methods below, and any `f64` is a constant one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Formula(pub(crate) Arc<Node>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// The first or the second value that the formula is applied to.
    Operand(usize),
    /// The bits of an `f64`. An integer accumulator saturates it, so the infinities are its extremes.
    Constant(u64),
    Parameter,
    Count,
    Unary(Function, Formula),
    Binary(Operator, Formula, Formula),
    /// The two values compared, then the result if the comparison holds, then the result if not.
    If(Comparison, [Formula; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Abs,
    SquaredAbs,
    Sqrt,
    Exp,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Pow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Less,
    Equal,
}

impl Formula {
    /// The most nodes in one formula, counting a shared one at each use.
    pub(crate) const MAX_NODES: usize = 512;

    fn new(node: Node) -> Self {
        Self(Arc::new(node))
    }

    pub(crate) fn operand(position: usize) -> Self {
        Self::new(Node::Operand(position))
    }

    /// The number that the caller passes at each launch.
    pub fn parameter() -> Self {
        Self::new(Node::Parameter)
    }

    /// How many elements go into each result.
    pub fn count() -> Self {
        Self::new(Node::Count)
    }

    fn unary(self, function: Function) -> Self {
        Self::new(Node::Unary(function, self))
    }

    fn binary(self, operator: Operator, other: impl Into<Self>) -> Self {
        Self::new(Node::Binary(operator, self, other.into()))
    }

    /// The magnitude, which is real for a complex number too.
    pub fn abs(self) -> Self {
        self.unary(Function::Abs)
    }

    /// The square of the magnitude.
    pub fn squared_abs(self) -> Self {
        self.unary(Function::SquaredAbs)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.unary(Function::Sqrt)
    }

    /// `e` to this power.
    pub fn exp(self) -> Self {
        self.unary(Function::Exp)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.unary(Function::Log)
    }

    /// The lesser of two values; NaN if either is.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Operator::Min, other)
    }

    /// The greater of two values; NaN if either is.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Operator::Max, other)
    }

    /// This value to the power `exponent`.
    pub fn pow(self, exponent: impl Into<Self>) -> Self {
        self.binary(Operator::Pow, exponent)
    }

    /// `then` where this value is less than `other`, else `otherwise`.
    pub fn if_less(self, other: impl Into<Self>, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::new(Node::If(Comparison::Less, [self, other.into(), then.into(), otherwise.into()]))
    }

    /// `then` where this value equals `other`, else `otherwise`. NaN equals nothing, not even itself.
    pub fn if_equal(self, other: impl Into<Self>, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::new(Node::If(Comparison::Equal, [self, other.into(), then.into(), otherwise.into()]))
    }

    /// The formula's nodes, a shared one at each use.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![&*self.0];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            match node {
                Node::Unary(_, a) => pending.push(&a.0),
                Node::Binary(_, a, b) => pending.extend([&*a.0, &*b.0]),
                Node::If(_, parts) => pending.extend(parts.iter().map(|part| &*part.0)),
                _ => {}
            }
            Some(node)
        })
    }

    /// The operator, if the formula does nothing but apply one to its two operands.
    pub(crate) fn as_operator(&self) -> Option<Operator> {
        match &*self.0 {
            Node::Binary(operator, a, b) if (a, b) == (&Self::operand(0), &Self::operand(1)) => Some(*operator),
            _ => None,
        }
    }

    /// The value where the operands are zero, if it is known before the launch.
    pub(crate) fn at_zero(&self) -> Option<f64> {
        let value = match &*self.0 {
            Node::Operand(_) => 0.0,
            Node::Constant(bits) => f64::from_bits(*bits),
            Node::Unary(Function::Abs | Function::SquaredAbs | Function::Sqrt, a) if a.at_zero()? == 0.0 => 0.0,
            Node::Binary(Operator::Mul, a, b) if (a.at_zero()?, b.at_zero()?) == (0.0, 0.0) => 0.0,
            Node::Binary(Operator::Pow, a, b) if a.at_zero()? == 0.0 && b.at_zero()? > 0.0 => 0.0,
            Node::If(_, [a, b, ..]) if (a.at_zero()?, b.at_zero()?) != (0.0, 0.0) => return None,
            Node::If(Comparison::Equal, [_, _, then, _]) => then.at_zero()?,
            Node::If(Comparison::Less, [_, _, _, otherwise]) => otherwise.at_zero()?,
            _ => return None,
        };
        Some(value)
    }

    /// Whether the result is complex, given whether the operands are; or what cannot be computed.
    pub(crate) fn is_complex(&self, complex_operands: bool, integral: bool) -> Result<bool, &'static str> {
        let complex = |part: &Self| part.is_complex(complex_operands, integral);
        let real = |part: &Self| match complex(part)? {
            true => Err("complex numbers are not ordered, and have no powers, roots or logarithms here"),
            false => Ok(false),
        };
        match &*self.0 {
            Node::Operand(_) => Ok(complex_operands),
            Node::Constant(_) | Node::Parameter | Node::Count => Ok(false),
            Node::Unary(Function::Abs | Function::SquaredAbs, a) => complex(a).map(|_| false),
            Node::Unary(..) | Node::Binary(Operator::Div | Operator::Pow, ..) if integral => {
                Err("quotients, powers, roots and logarithms need a floating accumulator")
            }
            Node::Unary(_, a) => real(a),
            Node::Binary(Operator::Add | Operator::Sub | Operator::Mul, a, b) => Ok(complex(a)? | complex(b)?),
            Node::Binary(Operator::Div, a, b) => Ok(complex(a)? | real(b)?),
            Node::Binary(_, a, b) => Ok(real(a)? | real(b)?),
            Node::If(comparison, [a, b, then, otherwise]) => {
                for side in [a, b] {
                    if *comparison == Comparison::Less {
                        real(side)?
                    } else {
                        complex(side)?
                    };
                }
                Ok(complex(then)? | complex(otherwise)?)
            }
        }
    }
}

impl From<f64> for Formula {
    fn from(value: f64) -> Self {
        Self::new(Node::Constant(value.to_bits()))
    }
}

impl Neg for Formula {
    type Output = Self;

    fn neg(self) -> Self {
        Self::from(-0.0) - self
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Formula>> $name<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Operator::$name, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
