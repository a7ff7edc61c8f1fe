//! What each operation on values computes. A value is its bits, zero-extended.

use half::{bf16, f16};

use crate::ir::{Binary, Type, Unary};

fn float(ty: Type, bits: u128) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Rounding an `f64` result again is exact for the `f32` sum, difference, product, quotient and root.
fn from_float(ty: Type, value: f64) -> u128 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

fn integer(ty: Type, bits: u128) -> i128 {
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

pub(super) fn unary(op: Unary, ty: Type, a: u128) -> u128 {
    let bytes = (a as u32).to_le_bytes();
    match op {
        Unary::Abs if ty.is_float() => from_float(ty, float(ty, a).abs()),
        Unary::Abs => wrap(ty, integer(ty, a).abs()),
        Unary::Sqrt => from_float(ty, float(ty, a).sqrt()),
        Unary::Exp => from_float(ty, float(ty, a).exp()),
        Unary::Log => from_float(ty, float(ty, a).ln()),
        Unary::Not => wrap(ty, !a as i128),
        Unary::LowBits => (1 << (a as u32).min(32)) - 1,
        Unary::FromFloat16 => f16::from_bits(a as u16).to_f32().to_bits().into(),
        Unary::FromBFloat16 => bf16::from_bits(a as u16).to_f32().to_bits().into(),
        Unary::ToFloat16 => f16::from_f32(f32::from_bits(a as u32)).to_bits().into(),
        Unary::ToBFloat16 => bf16::from_f32(f32::from_bits(a as u32)).to_bits().into(),
        Unary::SumSignedBytes => wrap(Type::I32, bytes.iter().map(|&byte| i128::from(byte as i8)).sum()),
        Unary::SumUnsignedBytes => bytes.iter().map(|&byte| u128::from(byte)).sum(),
    }
}

/// `None` for an operation that the type does not have.
pub(super) fn binary(op: Binary, ty: Type, a: u128, b: u128) -> Option<u128> {
    if ty.is_float() {
        let (a, b) = (float(ty, a), float(ty, b));
        let value = match op {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Min | Binary::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::Pow | Binary::RoughPow | Binary::QuickPow => a.powf(b),
            Binary::Hypot => a.hypot(b),
            Binary::Less => return Some((a < b).into()),
            Binary::Equal => return Some((a == b).into()),
            Binary::NotEqual => return Some((a != b).into()),
            Binary::And | Binary::Or | Binary::ShiftLeft | Binary::ShiftRight => return None,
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
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::ShiftLeft => a << shift?,
        Binary::ShiftRight => a >> shift?,
        Binary::Less => (a < b).into(),
        Binary::Equal => (a == b).into(),
        Binary::NotEqual => (a != b).into(),
        Binary::Div | Binary::Pow | Binary::RoughPow | Binary::QuickPow | Binary::Hypot => return None,
    };
    Some(wrap(ty, value))
}

pub(super) fn convert(from: Type, to: Type, a: u128) -> u128 {
    match (from.is_float(), to) {
        (true, Type::F32 | Type::F64) => from_float(to, float(from, a)),
        (true, Type::I32) => wrap(to, (float(from, a) as i32).into()),
        (true, _) => wrap(to, (float(from, a) as i64).into()),
        (false, Type::F32) => (integer(from, a) as f32).to_bits().into(),
        (false, Type::F64) => (integer(from, a) as f64).to_bits().into(),
        (false, _) => wrap(to, integer(from, a)),
    }
}
