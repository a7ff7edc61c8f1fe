//! A graph with no fold, in any layout. The innermost dimension is cut into slots, a thread for each.

use symshape::{SymBool, SymInt};

use super::parts::{Body, Frame, Slot, Sweep, with};
use crate::dimension;
use crate::ir::Builder;
use crate::plan::Strided;

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Strided) {
    let body = Body::planned(b, frame);
    let (outer, inner) = body.dimensions.split_at(body.vectors.axis);
    let size = &inner[0].size;
    let vector = i64::from(body.vectors.length);
    let is_peeled = body.vectors.peel.is_some();
    let line = frame.extent(b, shape.line);
    let total = frame.extent(b, shape.total);
    b.require(total.sym_eq(dimension::numel(outer) * &line));
    b.require(if is_peeled { (&line * vector).le(size + 2 * vector) } else { (&line * vector).sym_eq(size) });

    let per_block = b.threads() * i64::from(shape.unroll);
    b.grid(total.ceil_div(per_block));
    let first = b.bind_below("first", &b.block * per_block + &b.thread, b.limit() + per_block);
    // Visits each of the thread's slots, with whether all of it lies in its line. Peeling can make it start before that.
    let each = |b: &mut Builder, visit: &dyn Fn(&mut Builder, &Slot, SymBool)| {
        b.unrolled("u", shape.unroll, |b, u| {
            let index = b.bind("index", &first + &u * b.threads());
            // Outside the test, the compiler finds the coordinates once for both the load and the store.
            let mut at = b.unravel("axis", &index, &with(&dimension::sizes(outer), &line));
            let place = at.pop().unwrap_or(index.clone());
            b.when(index.lt(&total), |b| {
                let back = body.address(b, &at, &0.into()) % vector;
                let column = b.bind("column", place * vector - back);
                let is_whole = SymBool::from(!is_peeled) | column.ge(0) & (&column + vector).le(size);
                visit(b, &Slot::new(u, with(&at, column)), is_whole);
            });
        });
    };

    let sweep = Sweep::map(b, &body);
    let batch = sweep.batch(b, shape.unroll, body.vectors.length);
    each(b, &|b, slot, is_whole| b.when(is_whole, |b| sweep.load(b, &batch, slot)));
    each(b, &|b, slot, is_whole| {
        let (line, column) = slot.at.split_at(outer.len());
        let ends = |b: &mut Builder| {
            let start = b.bind("from", column[0].sym_max(0));
            let end = b.bind("to", (&column[0] + vector).sym_min(size));
            b.range("j", [&start, &end, &SymInt::from(1)], 1, |b, j| sweep.single(b, with(line, j)));
        };
        b.branch(b.test(&is_whole), |b| sweep.store(b, &batch, slot), ends);
    });
}
