//! A triangle of any layout. The output's innermost dimension is cut into slots of one vector, a thread for each.

use symshape::{SymBool, SymInt};

use super::flat::{copy_or_fill, store_fill};
use super::mask::{self, Fill};
use super::{
    Inputs, aligned_to, dot, input_view, offset, output_view, require_extents, require_multiples, require_offsets, with,
};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Type, Value, Variable, ViewHandle};
use crate::plan::Strided;

struct Kernel {
    shape: Strided,
    fill: Fill,
    outer: Vec<Dimension>,
    inner: Dimension,
    slots: SymInt,
    total: SymInt,
    phase: SymInt,
    k: SymInt,
    first: SymInt,
}

/// One vector's place: its line's coordinates, and its first column, which peeling can make negative.
struct Slot {
    line: Vec<SymInt>,
    column: SymInt,
    /// Whether all of it lies in the line.
    whole: SymBool,
}

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, shape: Strided, fill: Fill, in_place: bool) -> Result<(), Error> {
    let Strided { vector, unroll, peel, gather } = shape;
    let dimensions = inputs.dimensions(b, "axis");
    let (inner, outer) = dimensions.split_last().ok_or_else(|| Error::Internal("a triangle has no axis".into()))?;
    let (slots, total, phase) = (inputs.extent(b, "slots")?, inputs.extent(b, "total")?, inputs.get("phase")?);
    require_extents(b, dimension::extents(&dimensions));
    b.require(total.sym_eq(dimension::numel(outer) * &slots));
    if peel {
        b.require(phase.ge(0) & phase.lt(i64::from(vector)));
        b.require((&slots * i64::from(vector)).le(&inner.size + 2 * i64::from(vector)));
        require_offsets(b, &dimensions, |dimension| &dimension.output);
    } else {
        b.require((&slots * i64::from(vector)).sym_eq(&inner.size));
        require_multiples(b, vector, outer.iter().map(|dimension| &dimension.output));
    }
    let loaded = if gather { 1 } else { vector };
    require_multiples(b, loaded, outer.iter().map(|dimension| &dimension.input));
    let x = (!in_place).then(|| input_view(b, fill.dtype, &dimensions, aligned_to(loaded)));
    let out = output_view(b, fill.dtype, &dimensions, (phase.clone(), vector));

    let per_block = b.threads() * i64::from(unroll);
    b.grid(total.ceil_div(per_block));
    let first = b.bind_below("first", &b.block * per_block + &b.thread, b.limit() + per_block);
    let kernel = Kernel {
        shape,
        fill,
        outer: outer.to_vec(),
        inner: inner.clone(),
        slots,
        total,
        phase,
        k: inputs.k(b)?,
        first,
    };

    let Some(x) = x else {
        kernel.write(b, (None, out), |b, _, slot| {
            let bits = kernel.kept(b, slot);
            let bits = b.keep("kept", bits);
            store_fill(b, out, &with(&slot.line, &slot.column), (vector, &bits), fill);
        });
        return Ok(());
    };
    let data = b.filled("data", unroll, fill.vector(vector));
    let kept = b.array("kept", Type::U32, unroll);
    b.comment("Load what is kept.");
    kernel.each(b, |b, u, slot| {
        b.when(slot.whole.clone(), |b| {
            let bits = kernel.kept(b, slot);
            b.set(kept, u, bits);
            kernel.load(b, x, slot, (data, u), &b.get(kept, u));
        });
    });
    kernel.write(b, (Some(x), out), |b, u, slot| {
        if !gather {
            fill.blend(b, (data, u), vector, &b.get(kept, u));
        }
        b.store(out, &with(&slot.line, &slot.column), vector, b.get(data, u));
    });
    Ok(())
}

impl Kernel {
    fn each(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, &SymInt, &Slot)) {
        let vector = i64::from(self.shape.vector);
        b.unrolled("u", self.shape.unroll, |b, u| {
            let index = b.bind("index", &self.first + &u * b.threads());
            b.when(index.lt(&self.total), |b| {
                let mut line = b.unravel("axis", &index, &with(&dimension::sizes(&self.outer), &self.slots));
                let mut column = line.pop().unwrap_or(index) * vector;
                if self.shape.peel {
                    let start = &self.phase + offset(b, &line, &self.outer, |dimension| &dimension.output);
                    let start = b.bind("start", start);
                    column = column - start % vector;
                }
                let column = b.bind("column", column);
                let whole = SymBool::from(!self.shape.peel) | column.ge(0) & (&column + vector).le(&self.inner.size);
                body(b, &u, &Slot { line, column, whole });
            });
        });
    }

    /// What the slope times the column must reach in a line.
    fn need(&self, line: &[SymInt]) -> SymInt {
        &self.k - dot(line, &self.outer, |dimension| &dimension.slope)
    }

    fn kept(&self, b: &mut Builder, slot: &Slot) -> Value {
        let need = self.need(&slot.line) - &self.inner.slope * &slot.column;
        mask::kept_bits(b, need, &self.inner.slope, self.shape.vector)
    }

    fn load(&self, b: &mut Builder, x: ViewHandle, slot: &Slot, (data, u): (Variable, &SymInt), bits: &Value) {
        let vector = self.shape.vector;
        b.when_value(mask::any_kept(bits), |b| {
            if !self.shape.gather || vector == 1 {
                return b.set(data, u, b.load(x, &with(&slot.line, &slot.column), vector));
            }
            // All the loads go out before any is packed, so that they overlap.
            let elements = b.filled("elements", vector, self.fill.vector(1));
            b.unrolled("j", vector, |b, j| {
                let at = with(&slot.line, &slot.column + &j);
                b.when_value(mask::is_kept(b, bits, &j), |b| b.set(elements, &j, b.load(x, &at, 1)));
            });
            b.unrolled("j", vector, |b, j| {
                b.set(data, u, b.with_lane(&b.get(data, u), (vector, self.fill.bytes), &j, b.get(elements, &j)));
            });
        });
    }

    /// Writes whole slots with `whole`, and those at the ends of a line an element at a time.
    fn write(
        &self,
        b: &mut Builder,
        views: (Option<ViewHandle>, ViewHandle),
        whole: impl FnOnce(&mut Builder, &SymInt, &Slot),
    ) {
        self.each(b, |b, u, slot| {
            let ends = |b: &mut Builder| {
                let start = b.bind("from", slot.column.sym_max(0));
                let end = b.bind("to", (&slot.column + i64::from(self.shape.vector)).sym_min(&self.inner.size));
                b.range("j", [&start, &end, &1.into()], 1, |b, j| {
                    let kept = b.test(&(&self.inner.slope * &j).ge(self.need(&slot.line)));
                    copy_or_fill(b, views, &with(&slot.line, j), kept, self.fill);
                });
            };
            b.branch(b.test(&slot.whole), |b| whole(b, u, slot), ends);
        });
    }
}
