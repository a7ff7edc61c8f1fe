//! What each operation on values computes. A value is its bits, zero-extended.

use num_integer::Integer;

use crate::graph::Function;
use crate::ir::{Binary, Type, Unary};
use crate::{DType, Element};

fn float(ty: Type, bits: u128) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Rounding an `f64` result again is exact for the `f32` sum, difference, product, quotient and root.
fn from_float(ty: Type, value: f64) -> u128 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

pub(super) fn integer(ty: Type, bits: u128) -> i128 {
    match ty {
        Type::I32 => (bits as i32).into(),
        Type::I64 => (bits as i64).into(),
        _ => bits as i128,
    }
}

pub(super) fn low_bytes(bytes: u32) -> u128 {
    u128::MAX >> (128 - 8 * bytes)
}

pub(super) fn wrap(ty: Type, value: i128) -> u128 {
    value as u128 & if ty == Type::Bool { 1 } else { low_bytes(ty.bytes()) }
}

fn math(function: Function, x: f64) -> Option<f64> {
    Some(match function {
        Function::Floor => x.floor(),
        Function::Ceil => x.ceil(),
        Function::Round => x.round_ties_even(),
        Function::Trunc => x.trunc(),
        Function::Sqrt => x.sqrt(),
        Function::Rsqrt => x.sqrt().recip(),
        Function::Exp => libm::exp(x),
        Function::Exp2 => libm::exp2(x),
        Function::Expm1 => libm::expm1(x),
        Function::Log => libm::log(x),
        Function::Log2 => libm::log2(x),
        Function::Log1p => libm::log1p(x),
        Function::Sin => libm::sin(x),
        Function::Cos => libm::cos(x),
        Function::Tanh => libm::tanh(x),
        Function::Erf => libm::erf(x),
        Function::Sigmoid => (1.0 + libm::exp(-x)).recip(),
        _ => return None,
    })
}

fn narrow(dtype: DType, value: f64) -> Option<u128> {
    let saturated = if dtype.is_float8() { value.clamp(f64::MIN, f64::MAX) } else { value };
    dtype.encode(Element::Float(saturated)).ok()
}

/// Python's quotient and remainder of floats.
fn divide_floats(a: f64, b: f64) -> (f64, f64) {
    let rest = a % b;
    let wraps = rest != 0.0 && (rest < 0.0) != (b < 0.0);
    let quotient = if b == 0.0 { a / b } else { ((a - rest) / b).round_ties_even() - f64::from(wraps) };
    (if quotient == 0.0 { 0_f64.copysign(a / b) } else { quotient }, if wraps { rest + b } else { rest })
}

fn integer_power(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let step =
        |power: i128, bit: u32| power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 });
    (0..u64::BITS).rev().fold(1, step)
}

/// The least or the greatest in each half of two words.
fn by_halves(pick: Binary, dtype: DType, a: u128, b: u128) -> Option<u128> {
    let half = |shift: u32| {
        let [a, b] = [a, b].map(|word| from_float(Type::F64, dtype.decode(word >> shift & 0xffff).parts().0));
        let best = float(Type::F64, binary(pick, Type::F64, a, b)?);
        let best = if dtype.is_integral() { Element::Int(best as i64) } else { Element::Float(best) };
        Some(dtype.encode(best).ok()? << shift)
    };
    Some(half(0)? | half(16)?)
}

/// `None` for an operation that the type does not have.
pub(super) fn unary(op: Unary, ty: Type, a: u128) -> Option<u128> {
    Some(match op {
        Unary::Abs if ty.is_float() => from_float(ty, float(ty, a).abs()),
        Unary::Abs => wrap(ty, integer(ty, a).abs()),
        Unary::Neg if ty.is_float() => from_float(ty, -float(ty, a)),
        Unary::Neg => wrap(ty, -integer(ty, a)),
        Unary::Math(function) => from_float(ty, math(function, float(ty, a)).filter(|_| ty.is_float())?),
        Unary::Not => wrap(ty, !a as i128),
        Unary::LowBits => (1 << (a as u32).min(32)) - 1,
        Unary::Widen(dtype) => from_float(Type::F32, dtype.decode(a).parts().0),
        Unary::Narrow(dtype) => narrow(dtype, float(ty, a))?,
    })
}

/// `None` for an operation that the type does not have.
pub(super) fn binary(op: Binary, ty: Type, a: u128, b: u128) -> Option<u128> {
    if ty.is_float() {
        let (a, b) = (float(ty, a), float(ty, b));
        let value = match op {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul | Binary::RoundedMul => a * b,
            Binary::Div | Binary::Share | Binary::QuickDiv => a / b,
            Binary::FloorDiv => divide_floats(a, b).0,
            Binary::Mod => divide_floats(a, b).1,
            Binary::Min | Binary::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::Pow | Binary::RoughPow | Binary::QuickPow => libm::pow(a, b),
            Binary::Hypot => libm::hypot(a, b),
            Binary::NarrowPair(dtype) => return Some(narrow(dtype, a)? | narrow(dtype, b)? << (8 * dtype.size())),
            Binary::LessEqual => return Some((a <= b).into()),
            Binary::Less => return Some((a < b).into()),
            Binary::Equal => return Some((a == b).into()),
            Binary::NotEqual => return Some((a != b).into()),
            Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight => return None,
            Binary::PairMin(_) | Binary::PairMax(_) | Binary::AddBytes(..) => return None,
        };
        return Some(from_float(ty, value));
    }
    let (a, b) = (integer(ty, a), integer(ty, b));
    let shift = (0..i128::from(8 * ty.bytes())).contains(&b).then_some(b);
    let value = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::PairMin(dtype) => return by_halves(Binary::Min, dtype, a as u128, b as u128),
        Binary::PairMax(dtype) => return by_halves(Binary::Max, dtype, a as u128, b as u128),
        Binary::AddBytes(dtype, chosen) => {
            let value = |byte: u8| if dtype == DType::Int8 { i128::from(byte as i8) } else { byte.into() };
            a + (b as u32 & (chosen * 0xff)).to_le_bytes().map(value).iter().sum::<i128>()
        }
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::FloorDiv | Binary::Mod if b == 0 => 0,
        Binary::FloorDiv => Integer::div_floor(&a, &b),
        Binary::Mod => a.mod_floor(&b),
        Binary::Pow => integer_power(a, b),
        Binary::LessEqual => (a <= b).into(),
        Binary::ShiftLeft => a << shift?,
        Binary::ShiftRight => a >> shift?,
        Binary::Less => (a < b).into(),
        Binary::Equal => (a == b).into(),
        Binary::NotEqual => (a != b).into(),
        Binary::RoundedMul
        | Binary::Div
        | Binary::Share
        | Binary::QuickDiv
        | Binary::RoughPow
        | Binary::QuickPow
        | Binary::Hypot
        | Binary::NarrowPair(_) => {
            return None;
        }
    };
    Some(wrap(ty, value))
}

pub(super) fn convert(from: Type, to: Type, a: u128) -> u128 {
    match (from.is_float(), to) {
        (true, Type::F32 | Type::F64) => from_float(to, float(from, a)),
        (true, _) if float(from, a).is_nan() && (from, to) != (Type::F32, Type::I32) => 1 << (8 * to.bytes() - 1),
        (true, Type::I32) => wrap(to, (float(from, a) as i32).into()),
        (true, _) => wrap(to, (float(from, a) as i64).into()),
        (false, Type::F32) => (integer(from, a) as f32).to_bits().into(),
        (false, Type::F64) => (integer(from, a) as f64).to_bits().into(),
        (false, _) => wrap(to, integer(from, a)),
    }
}
