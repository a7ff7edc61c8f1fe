//! The data that a kernel computes with.

use std::sync::Arc;

use symshape::Expr;

use super::{Access, Place};
use crate::DType;
use crate::graph::Function;

/// A register's type. The unsigned ones hold raw bits: elements, vectors of them, and masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Bool,
    I32,
    I64,
    F32,
    F64,
    U32,
    U64,
    U128,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub ty: Type,
    pub kind: Arc<Kind>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Constant(u128),
    /// An index as a number, or a condition on indices as a `Bool`.
    Index(Expr),
    /// The scalar at this place among the kernel's parameters.
    Parameter(usize),
    Get(Place),
    Load(Access),
    /// Bytes `lane * bytes` onward of raw data.
    Lane {
        pack: Value,
        lane: Expr,
        bytes: u32,
    },
    WithLane {
        pack: Value,
        lane: Expr,
        bytes: u32,
        value: Value,
    },
    /// The value in another thread of this warp.
    Shuffle(Shuffle, Value, Expr),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Select(Value, Value, Value),
    /// The same number in another type: integers wrap, and floats go to integers toward zero, saturating. NaN
    /// gives the least integer, but 0 from `F32` to `I32`.
    Convert(Value),
    /// The same bits as another type of the same size.
    Reinterpret(Value),
}

/// How a shuffle's index names the other thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    /// Its lane differs by these bits.
    Across,
    /// This is its lane.
    From,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Abs,
    Neg,
    /// A function of one float.
    Math(Function),
    Not,
    /// A mask of the lowest 0 to 32 bits.
    LowBits,
    /// From the bits of a float of 8 or 16 to an `F32`.
    Widen(DType),
    /// From an `F32` to the bits of such a float.
    Narrow(DType),
}

/// Integer arithmetic wraps, and `Min` and `Max` give NaN if either operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// As `Mul` of floats, but never fused into a sum.
    RoundedMul,
    Div,
    /// As `Div` by a finite number of 1 or more, but within a unit in the last place, and NaN for an infinity.
    Share,
    /// As `Div` of `F32`s, but a quotient below 2⁻¹⁰⁰ in magnitude may be inexact.
    QuickDiv,
    /// As in Python, but an integer divided by zero gives 0.
    FloorDiv,
    Mod,
    Min,
    Max,
    Pow,
    /// The power of an `F32` that is not negative, to about 16 bits.
    RoughPow,
    /// As `RoughPow`, but within a few units in the last place at any magnitude short of the extremes.
    QuickPow,
    Hypot,
    /// Narrows two `F32`s at once. The first takes the low bits.
    NarrowPair(DType),
    /// `Min` and `Max` of each half of two words, as values of a 16-bit type.
    PairMin(DType),
    PairMax(DType),
    /// Adds to an `I32` those bytes of a word, of an 8-bit type, that are 1 in this one. The others are 0 there.
    AddBytes(DType, u32),
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Less,
    LessEqual,
    Equal,
    NotEqual,
}

impl Type {
    /// The type that holds `bytes` of raw data, zero-extended.
    pub fn raw(bytes: u32) -> Self {
        match bytes {
            0..=4 => Self::U32,
            8 => Self::U64,
            _ => Self::U128,
        }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I32 | Self::F32 | Self::U32 => 4,
            Self::I64 | Self::F64 | Self::U64 => 8,
            Self::U128 => 16,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl Value {
    pub fn new(ty: Type, kind: Kind) -> Self {
        Self { ty, kind: Arc::new(kind) }
    }

    pub fn bits(ty: Type, bits: u128) -> Self {
        Self::new(ty, Kind::Constant(bits))
    }

    pub fn word(bits: u32) -> Self {
        Self::bits(Type::U32, bits.into())
    }

    /// The nearest value of `ty`.
    pub fn number(ty: Type, value: f64) -> Self {
        let bits = match ty {
            Type::F32 => (value as f32).to_bits().into(),
            Type::F64 => value.to_bits().into(),
            Type::I32 => (value as i32 as u32).into(),
            _ => (value as i64 as u64).into(),
        };
        Self::bits(ty, bits)
    }

    pub fn unary(&self, op: Unary) -> Self {
        let ty = match op {
            Unary::Widen(_) => Type::F32,
            Unary::Narrow(_) | Unary::LowBits => Type::U32,
            _ => self.ty,
        };
        Self::new(ty, Kind::Unary(op, self.clone()))
    }

    pub fn binary(&self, op: Binary, other: &Self) -> Self {
        let ty = match op {
            Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual => Type::Bool,
            Binary::NarrowPair(_) => Type::U32,
            _ => self.ty,
        };
        Self::new(ty, Kind::Binary(op, self.clone(), other.clone()))
    }

    /// `op` with a constant of this value's type.
    pub fn with(&self, op: Binary, bits: u32) -> Self {
        self.binary(op, &Self::bits(self.ty, bits.into()))
    }

    pub fn select(&self, then: &Self, otherwise: &Self) -> Self {
        Self::new(then.ty, Kind::Select(self.clone(), then.clone(), otherwise.clone()))
    }

    pub fn convert(&self, ty: Type) -> Self {
        if ty == self.ty { self.clone() } else { Self::new(ty, Kind::Convert(self.clone())) }
    }

    pub fn reinterpret(&self, ty: Type) -> Self {
        if ty == self.ty { self.clone() } else { Self::new(ty, Kind::Reinterpret(self.clone())) }
    }

    /// The variable that the value is read from, if it is one.
    pub fn local(&self) -> Option<usize> {
        if let Kind::Get(place) = &*self.kind { Some(place.local) } else { None }
    }

    /// The values that this one is computed from.
    pub fn operands(&self) -> Vec<&Self> {
        match &*self.kind {
            Kind::Constant(_) | Kind::Index(_) | Kind::Parameter(_) | Kind::Get(_) | Kind::Load(_) => Vec::new(),
            Kind::Lane { pack: a, .. } | Kind::Shuffle(_, a, _) | Kind::Unary(_, a) => vec![a],
            Kind::Convert(a) | Kind::Reinterpret(a) => vec![a],
            Kind::WithLane { pack: a, value: b, .. } | Kind::Binary(_, a, b) => vec![a, b],
            Kind::Select(test, a, b) => vec![test, a, b],
        }
    }

    /// Whether naming the value would save no work.
    pub fn is_trivial(&self) -> bool {
        matches!(*self.kind, Kind::Constant(_) | Kind::Get(_) | Kind::Parameter(_))
    }
}
