//! A triangle of dense tensors, walked as one array. A vector may span rows, so odd widths cost nothing.

use symshape::SymInt;

use super::mask::{self, Fill};
use super::{Inputs, aligned_to, input_view, output_view, require_multiples};
use crate::Error;
use crate::dimension::Dimension;
use crate::ir::{Binary, Builder, Type, Unary, Value, ViewHandle, WARP};
use crate::plan::Flat;

struct Kernel {
    shape: Flat,
    fill: Fill,
    rows: SymInt,
    columns: SymInt,
    k: SymInt,
    /// Absent in place.
    x: Option<ViewHandle>,
    out: ViewHandle,
}

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, shape: Flat, fill: Fill, in_place: bool) -> Result<(), Error> {
    let numel = inputs.extent(b, "numel")?;
    let (rows, columns) = (inputs.count(b, "rows", b.limit() / 4)?, inputs.count(b, "columns", b.limit() / 4)?);
    let whole = [Dimension::from_fields([numel.clone(), 1.into(), 1.into(), 0.into()])];
    let x = (!in_place).then(|| input_view(b, fill.dtype, &whole, aligned_to(shape.vector)));
    let out = output_view(b, fill.dtype, &whole, aligned_to(shape.vector));
    let kernel = Kernel { shape, fill, rows, columns, k: inputs.k(b)?, x, out };

    let (vector, run) = (i64::from(shape.vector), shape.sector.unwrap_or(shape.vector));
    let per_block = b.threads() * i64::from(shape.unroll);
    b.grid(numel.ceil_div(per_block * vector));
    if !shape.tail {
        require_multiples(b, run, [&numel]);
    }
    let body = if shape.tail { b.bind("body", &numel - &numel % i64::from(run)) } else { numel.clone() };
    b.comment("A warp takes a stretch of neighbouring vectors.");
    let (lane, unroll) = (&b.thread % WARP, i64::from(shape.unroll));
    let stretch = b.bind("stretch", (&b.block * per_block + (&b.thread - &lane) * unroll) * vector);
    let locate = |b: &mut Builder, u: &SymInt| b.bind("at", &stretch + (&lane + u * WARP) * vector);
    if in_place && shape.sector.is_none() {
        let length = WARP * unroll * vector;
        b.comment("Most stretches lie in one row and on one side of the edge.");
        let (line, column) = b.split(["line", "column"], &stretch, &kernel.columns);
        let (start, end) = kernel.kept_columns(b, &line);
        let (start, end, past) = (b.bind("start", start), b.bind("end", end), &column + length);
        let inside = past.le(&kernel.columns) & (&stretch + length).le(&body);
        let fills = |b: &mut Builder| {
            b.unrolled("u", shape.unroll, |b, u| {
                let at = locate(b, &u);
                b.store(out, &[at], shape.vector, fill.vector(shape.vector));
            });
        };
        let mixed = |b: &mut Builder| b.when(column.lt(&start) | past.gt(&end), |b| kernel.vectors(b, locate, &body));
        b.branch(b.test(&(inside & (past.le(&start) | column.ge(&end)))), fills, mixed);
    } else {
        kernel.vectors(b, locate, &body);
    }

    if shape.tail {
        b.comment("The elements after the last whole vector.");
        let at = b.bind("at", &body + &b.thread);
        b.when(b.block.sym_eq(0) & at.lt(&numel), |b| kernel.element(b, &at));
    }
    Ok(())
}

impl Kernel {
    /// The start and the end of what a line keeps.
    fn kept_columns(&self, b: &mut Builder, line: &SymInt) -> (SymInt, SymInt) {
        let (_, row) = b.split(["matrix", "row"], line, &self.rows);
        let need = b.bind("need", &self.k + row * self.shape.slope);
        mask::kept_range(&need, &self.shape.slope.into(), &self.columns)
    }

    /// A bit for each of the `count` elements from `at`, set where it is kept.
    fn kept(&self, b: &mut Builder, at: &SymInt, count: u32) -> Value {
        let (bits, count) = (b.filled("bits", 1, Value::word(0)), i64::from(count));
        let first = b.divide("first_line", at, &self.columns);
        let last = b.divide("last_line", &(at + (count - 1)), &self.columns);
        b.range("line", [&first, &(&last + 1), &1.into()], 1, |b, line| {
            let (start, end) = self.kept_columns(b, &line);
            b.lemma((&line * &self.columns).le(&last * &self.columns));
            let origin = b.bind("origin", &line * &self.columns - at);
            b.lemma(origin.lt(count));
            let [start, end] = [start, end].map(|column| (column + &origin).sym_max(0).sym_min(count));
            b.set(bits, 0, b.get(bits, 0).binary(Binary::Or, &mask::bit_range(b, &start, &end)));
        });
        b.get(bits, 0)
    }

    fn vectors(&self, b: &mut Builder, locate: impl Fn(&mut Builder, &SymInt) -> SymInt, body: &SymInt) {
        let Flat { vector, unroll, sector, .. } = self.shape;
        let each = |b: &mut Builder, step: &dyn Fn(&mut Builder, &SymInt, &[SymInt; 1])| {
            b.unrolled("u", unroll, |b, u| {
                let at = locate(b, &u);
                b.when(at.lt(body), |b| step(b, &u, &[at]));
            });
        };
        let Some(source) = self.x.or(sector.map(|_| self.out)) else {
            return each(b, &|b, _, at| {
                let bits = self.kept(b, &at[0], vector);
                store_fill(b, self.out, at, (vector, &bits), self.fill);
            });
        };

        let data = b.filled("data", unroll, self.fill.vector(vector));
        let kept = b.array("kept", Type::U32, unroll);
        let dirty = sector.map(|_| b.array("dirty", Type::Bool, unroll));
        b.comment("Load the vectors that keep something.");
        each(b, &|b, u, at| {
            let mut wanted = Value::bits(Type::Bool, 1);
            if let (Some(sector), Some(dirty)) = (sector, dirty) {
                let within = b.bind("within", &at[0] % i64::from(sector));
                let start = b.bind("start", &at[0] - &within);
                let bits = self.kept(b, &start, sector);
                b.set(dirty, u, mask::any_masked(&bits, sector));
                let own = bits.binary(Binary::ShiftRight, &b.number(within).convert(Type::U32));
                b.set(kept, u, own.with(Binary::And, mask::all_bits(vector)));
                wanted = b.get(dirty, u);
            } else {
                let bits = self.kept(b, &at[0], vector);
                b.set(kept, u, bits);
            }
            let any = mask::any_kept(&b.get(kept, u));
            let wanted = if dirty.is_some() { wanted.binary(Binary::And, &any) } else { any };
            b.when_value(wanted, |b| b.set(data, u, b.load(source, at, vector)));
        });
        each(b, &|b, u, at| {
            let write = |b: &mut Builder| {
                self.fill.blend(b, (data, u), vector, &b.get(kept, u));
                b.store(self.out, at, vector, b.get(data, u));
            };
            match dirty {
                Some(dirty) => b.when_value(b.get(dirty, u), write),
                None => write(b),
            }
        });
    }

    fn element(&self, b: &mut Builder, at: &SymInt) {
        let (line, column) = b.split(["line", "column"], at, &self.columns);
        let (_, row) = b.split(["matrix", "row"], &line, &self.rows);
        let kept = b.test(&((column - row) * self.shape.slope).ge(&self.k));
        copy_or_fill(b, (self.x, self.out), std::slice::from_ref(at), kept, self.fill);
    }
}

/// Writes one element: the input's if it is kept, else the fill. In place, a kept element is left alone.
pub(super) fn copy_or_fill(
    b: &mut Builder,
    (x, out): (Option<ViewHandle>, ViewHandle),
    at: &[SymInt],
    kept: Value,
    fill: Fill,
) {
    match x {
        Some(x) => b.store(out, at, 1, kept.select(&b.load(x, at, 1), &fill.vector(1))),
        None => b.when_value(kept.unary(Unary::Not), |b| b.store(out, at, 1, fill.vector(1))),
    }
}

/// Writes the fill over the masked ones of `count` elements, and touches no other.
pub(super) fn store_fill(b: &mut Builder, out: ViewHandle, at: &[SymInt], (count, bits): (u32, &Value), fill: Fill) {
    let Some((first, outer)) = at.split_last() else { return };
    let elements = |b: &mut Builder| {
        b.when_value(mask::any_masked(bits, count), |b| {
            b.unrolled("j", count, |b, j| {
                copy_or_fill(b, (None, out), &super::with(outer, first + &j), mask::is_kept(b, bits, &j), fill);
            });
        });
    };
    let whole = |b: &mut Builder| b.store(out, at, count, fill.vector(count));
    let none_kept = bits.with(Binary::Equal, 0);
    if count == 1 { b.when_value(none_kept, whole) } else { b.branch(none_kept, whole, elements) }
}
