//! Which elements of a vector a triangle keeps, and the fill that replaces the rest.

use symshape::SymInt;

use crate::DType;
use crate::ir::{Binary, Builder, Type, Unary, Value, Variable};

/// The positions `j` below `length` where `slope * j >= need`, as a start and an end. The slope is -1, 0 or 1.
pub(super) fn kept_range(need: &SymInt, slope: &SymInt, length: &SymInt) -> (SymInt, SymInt) {
    let clamp = |position: SymInt| position.sym_max(0).sym_min(length);
    let start = slope.gt(0).select(clamp(need.clone()), 0);
    let level = (slope.sym_eq(0) & need.gt(0)).select(0, length);
    (start, slope.lt(0).select(clamp(1 - need), level))
}

/// A mask of bits `start` up to `end`, both from 0 to 32.
pub(super) fn bit_range(b: &Builder, start: &SymInt, end: &SymInt) -> Value {
    let low_bits = |count: &SymInt| match count.as_i64() {
        Some(count) => Value::word(all_bits(count as u32)),
        None => b.number(count).convert(Type::U32).unary(Unary::LowBits),
    };
    match start.as_i64() {
        Some(0) => low_bits(end),
        _ => low_bits(end).binary(Binary::And, &low_bits(start).unary(Unary::Not)),
    }
}

/// A bit for each of `count` elements, set where `slope * j >= need`.
pub(super) fn kept_bits(b: &mut Builder, need: SymInt, slope: &SymInt, count: u32) -> Value {
    if count == 1 || slope.as_i64() == Some(0) {
        return b.test(&need.le(0)).select(&Value::word(all_bits(count)), &Value::word(0));
    }
    let need = b.bind("need", need);
    let (start, end) = kept_range(&need, slope, &i64::from(count).into());
    bit_range(b, &start, &end)
}

pub(super) fn all_bits(count: u32) -> u32 {
    ((1_u64 << count) - 1) as u32
}

pub(super) fn any_kept(bits: &Value) -> Value {
    bits.with(Binary::NotEqual, 0)
}

pub(super) fn any_masked(bits: &Value, count: u32) -> Value {
    bits.with(Binary::NotEqual, all_bits(count))
}

pub(super) fn is_kept(b: &Builder, bits: &Value, position: &SymInt) -> Value {
    any_kept(&bits.binary(Binary::ShiftRight, &b.number(position).convert(Type::U32)).with(Binary::And, 1))
}

/// The element that stands outside a triangle.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    bits: u128,
    pub dtype: DType,
    pub bytes: u32,
}

impl Fill {
    pub fn new(bits: u128, dtype: DType) -> Self {
        Self { bits, dtype, bytes: dtype.size() as u32 }
    }

    /// A vector of `count` fills.
    pub fn vector(self, count: u32) -> Value {
        let bits = (0..count).fold(0, |bits, lane| bits | self.bits << (8 * self.bytes * lane));
        Value::bits(Type::raw(count * self.bytes), bits)
    }

    /// Puts the fill in the masked lanes of `vectors[at]`, which holds only fills unless some lane is kept.
    pub fn blend(self, b: &mut Builder, (vectors, at): (Variable, &SymInt), count: u32, bits: &Value) {
        if count == 1 {
            return;
        }
        b.when_value(any_kept(bits).binary(Binary::And, &any_masked(bits, count)), |b| {
            b.unrolled("j", count, |b, j| {
                b.when_value(is_kept(b, bits, &j).unary(Unary::Not), |b| {
                    b.set(vectors, at, b.with_lane(&b.get(vectors, at), (count, self.bytes), &j, self.vector(1)));
                });
            });
        });
    }
}
