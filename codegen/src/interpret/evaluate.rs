//! Evaluates indices, values and accesses in one thread.

use std::fmt::Display;

use symshape::{BinaryOp, Expr};

use super::memory::Storage;
use super::{Machine, Trap, scalar};
use crate::Width;
use crate::ir::{Access, Kind, Place, Shuffle, Value, WARP};

impl Machine<'_> {
    /// Traps unless `value` exists and fits the kernel's index width.
    pub(super) fn fitting(&self, value: Option<i64>, what: &dyn Display) -> Result<i64, Trap> {
        let fits = |value: &i64| self.function.width == Width::W64 || i32::try_from(*value).is_ok();
        value.filter(fits).ok_or_else(|| format!("an overflow of the index width in {what}"))
    }

    /// An index's value; a condition is 0 or 1.
    pub(super) fn index(&self, tree: &Expr, thread: usize) -> Result<i64, Trap> {
        let index = |tree| self.index(tree, thread);
        let value = match tree {
            Expr::Symbol(symbol) => return Ok(self.indices[thread][symbol.index()]),
            Expr::Int(value) => Some(*value),
            Expr::Bool(value) => Some((*value).into()),
            Expr::Neg(a) => index(a)?.checked_neg(),
            Expr::Not(a) => Some(1 - index(a)?),
            Expr::Select(test, a, b) => return index(if index(test)? != 0 { a } else { b }),
            Expr::Binary(BinaryOp::And, a, b) => Some((index(a)? != 0 && index(b)? != 0).into()),
            Expr::Binary(BinaryOp::Or, a, b) => Some((index(a)? != 0 || index(b)? != 0).into()),
            Expr::Binary(op, left, right) => {
                let (a, b) = (index(left)?, index(right)?);
                match op {
                    BinaryOp::Add => a.checked_add(b),
                    BinaryOp::Sub => a.checked_sub(b),
                    BinaryOp::Mul => a.checked_mul(b),
                    BinaryOp::FloorDiv => Some(self.quotient(a, b, right)?),
                    BinaryOp::Mod => Some(a - self.quotient(a, b, right)? * b),
                    BinaryOp::Min => Some(a.min(b)),
                    BinaryOp::Max => Some(a.max(b)),
                    BinaryOp::Eq => Some((a == b).into()),
                    BinaryOp::Ne => Some((a != b).into()),
                    BinaryOp::Lt => Some((a < b).into()),
                    BinaryOp::Le => Some((a <= b).into()),
                    BinaryOp::Gt => Some((a > b).into()),
                    BinaryOp::Ge => Some((a >= b).into()),
                    _ => return Err(format!("`{tree}`, which is no index")),
                }
            }
            _ => return Err(format!("`{tree}`, which is no index")),
        };
        self.fitting(value, tree)
    }

    /// Divides as the printed kernel does: by a shift, by the host's multiplier, or with C's `/`.
    fn quotient(&self, a: i64, b: i64, divisor: &Expr) -> Result<i64, Trap> {
        if let Some(shift) = crate::ir::shift_for(divisor) {
            return Ok(a >> shift);
        }
        if a < 0 || b < 1 {
            return Err(format!("a division of {a} by {b}, where C and Python differ"));
        }
        let magic = if let Expr::Symbol(symbol) = divisor { self.divisors[symbol.index()] } else { None };
        let Some((multiplier, shift)) = magic else { return Ok(a / b) };
        let high = (a as u128 * u128::from(multiplier)) >> self.function.width.bits();
        Ok((high + a as u128).checked_shr(shift).unwrap_or(0) as i64)
    }

    pub(super) fn slot(&self, place: &Place, thread: usize) -> Result<usize, Trap> {
        let local = &self.function.locals[place.local];
        match self.index(&place.index, thread)? {
            at if (0..local.length.into()).contains(&at) => Ok(thread * local.length as usize + at as usize),
            at => Err(format!("an access out of bounds, at {}[{at}]", local.name)),
        }
    }

    /// An access's address and length in bytes.
    pub(super) fn locate(&self, access: &Access, thread: usize) -> Result<(u64, u32), Trap> {
        let view = &self.function.views[access.view];
        let mut offset = 0_i64;
        for (axis, (coordinate, (size, stride))) in access.coordinates.iter().zip(&view.axes).enumerate() {
            let [at, size, stride] = [coordinate, size, stride].map(|tree| self.index(tree, thread));
            let (at, size, stride) = (at?, size?, stride?);
            let count = if axis == access.axis { access.count.into() } else { 1 };
            if at < 0 || at > size - count || count > 1 && stride != 1 {
                return Err(format!(
                    "an access out of bounds, at {at} on axis {axis} of {}, of size {size}",
                    view.name
                ));
            }
            let term = self.fitting(at.checked_mul(stride), &view.name)?;
            offset = self.fitting(offset.checked_add(term), &view.name)?;
        }
        let bytes = view.element.bytes;
        Ok((self.bases[access.view].wrapping_add_signed(offset.wrapping_mul(bytes.into())), bytes * access.count))
    }

    fn fault(&self, fault: &str, access: &Access, thread: usize) -> Trap {
        format!("{fault}, in {} by thread {thread}", self.function.views[access.view].name)
    }

    fn load(&mut self, access: &Access, thread: usize) -> Result<u128, Trap> {
        let (at, now) = (self.locate(access, thread)?, self.stamp(thread));
        let has_gaps = self.function.views[access.view].has_gaps;
        let loaded = match self.homes[access.view].map(|home| &mut self.storages[home]) {
            Some(Storage::Tracked(memory)) if has_gaps => memory.untracked().load(at.0, at.1),
            Some(Storage::Tracked(memory)) => memory.load(at, now, &self.arrivals),
            Some(Storage::ReadOnly(memory)) => memory.load(at.0, at.1),
            None => Err("an access out of bounds"),
        };
        loaded.map_err(|fault| self.fault(fault, access, thread))
    }

    pub(super) fn store(&mut self, access: &Access, value: u128, thread: usize) -> Result<(), Trap> {
        let (at, now) = (self.locate(access, thread)?, self.stamp(thread));
        let stored = match self.homes[access.view].map(|home| &mut self.storages[home]) {
            Some(Storage::Tracked(memory)) => memory.store(at, value, now, &self.arrivals),
            Some(Storage::ReadOnly(_)) => Err("a write to an input"),
            None => Err("an access out of bounds"),
        };
        stored.map_err(|fault| self.fault(fault, access, thread))
    }

    pub(super) fn values(&mut self, value: &Value, active: &[usize]) -> Result<Vec<u128>, Trap> {
        active.iter().map(|&thread| self.value(value, thread, active)).collect()
    }

    pub(super) fn value(&mut self, value: &Value, thread: usize, active: &[usize]) -> Result<u128, Trap> {
        macro_rules! of {
            ($operand:expr) => {
                self.value($operand, thread, active)?
            };
        }
        Ok(match &*value.kind {
            Kind::Constant(bits) => *bits,
            Kind::Index(tree) => scalar::wrap(value.ty, self.index(tree, thread)?.into()),
            Kind::Parameter(at) => self.scalars[*at].into(),
            Kind::Get(place) => {
                let unset = || format!("a read of {} before it is set", self.function.locals[place.local].name);
                self.locals[place.local][self.slot(place, thread)?].ok_or_else(unset)?
            }
            Kind::Load(access) => self.load(access, thread)?,
            Kind::Lane { pack, lane, bytes } => {
                of!(pack) >> self.lane_shift(pack, lane, *bytes, thread)? & scalar::low_bytes(*bytes)
            }
            Kind::WithLane { pack, lane, bytes, value } => {
                let (shift, mask) = (self.lane_shift(pack, lane, *bytes, thread)?, scalar::low_bytes(*bytes));
                of!(pack) & !(mask << shift) | (of!(value) & mask) << shift
            }
            Kind::Shuffle(how, operand, distance) => {
                let (warp, distance) = (WARP as usize, self.index(distance, thread)?);
                let first = active.binary_search(&(thread / warp * warp)).ok();
                let whole = first.and_then(|first| active.get(first + warp - 1)) == Some(&(thread | (warp - 1)));
                if !whole || !(0..WARP).contains(&distance) {
                    return Err("a shuffle in part of a warp, or beyond it".into());
                }
                let lanes_from = if *how == Shuffle::Across { thread } else { thread / warp * warp };
                self.value(operand, lanes_from ^ distance as usize, active)?
            }
            Kind::Unary(op, a) => {
                scalar::unary(*op, a.ty, of!(a)).ok_or_else(|| format!("an undefined {op:?} of {:?}", a.ty))?
            }
            Kind::Binary(op, a, b) => {
                scalar::binary(*op, a.ty, of!(a), of!(b)).ok_or_else(|| format!("an undefined {op:?} of {:?}", a.ty))?
            }
            Kind::Select(test, then, otherwise) => match of!(test) {
                0 => of!(otherwise),
                _ => of!(then),
            },
            Kind::Convert(a) => scalar::convert(a.ty, value.ty, of!(a)),
            Kind::Reinterpret(a) => of!(a),
        })
    }

    fn lane_shift(&self, pack: &Value, lane: &Expr, bytes: u32, thread: usize) -> Result<u32, Trap> {
        let lane = u32::try_from(self.index(lane, thread)?).ok().filter(|lane| *lane < pack.ty.bytes() / bytes);
        Ok(8 * bytes * lane.ok_or("a lane out of bounds")?)
    }
}
