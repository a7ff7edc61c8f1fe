//! A fill in place, a line at a time: `lanes` threads find what the mask hides of a line, and write only that.

use super::parts::{Body, Frame, Run, Share, Slot, Sweep, mask, with};
use crate::dimension;
use crate::graph::Side;
use crate::ir::Builder;
use crate::plan::{CACHE_LINE_BYTES, Fill, MAX_LANES, SECTOR_BYTES};

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Fill) {
    let body = Body::planned(b, frame);
    let (outer, inner) = body.dimensions.split_at(body.vectors.axis);
    let lanes = frame.count(b, shape.lanes, MAX_LANES);
    b.require(lanes.le(&inner[0].size));
    let total = dimension::numel(outer) * &lanes;
    let [columns, grain] = [shape.columns, shape.grain].map(|index| frame.extent(b, index));
    b.require((&columns * &grain).sym_eq(&inner[0].size));
    b.grid(total.ceil_div(b.threads()));

    b.lemma(total.le(dimension::numel(&body.dimensions)));
    let total = b.bind("total", total);
    let sweep = Sweep::map(b, &body);
    let number = b.bind_below("number", &b.block * b.threads() + &b.thread, b.limit() + b.threads());
    b.when(number.lt(&total), |b| {
        let mut line = b.unravel("axis", &number, &with(&dimension::sizes(outer), &lanes));
        let lane = line.pop().unwrap_or(number.clone());
        let shortfall = sweep.shortfall(b, shape.mask, &Slot::new(0, line.clone()));
        let need = b.bind("need", shortfall);
        let (start, end) = mask::hidden_range(&need, &frame.get(shape.slope), &columns);
        let [start, end] = [("start", start), ("end", end)].map(|(name, column)| {
            let column = b.bind_below("column", column, &columns + 1);
            b.bind_below(name, column * &grain, &inner[0].size + 1)
        });
        b.when(start.lt(&end), |b| {
            b.comment("The sector at either end may be written only in part.");
            let [sector, cache_line] =
                [SECTOR_BYTES, CACHE_LINE_BYTES].map(|bytes| i64::from(bytes / frame.cell(shape.track).bytes));
            let address = body.address(b, &line, &start);
            let within = b.bind_below("within", &address % sector, sector);
            let is_cut = [within.sym_ne(0), ((within + (&end - &start)) % sector).sym_ne(0)];
            for (is_cut, element) in is_cut.into_iter().zip([start.clone(), &end - 1]) {
                b.when(lane.sym_eq(0) & is_cut, |b| body.touch(b, shape.track, &with(&line, element), shape.fetch));
            }

            b.comment("The lanes are rotated so that a warp writes whole cache lines, if the tensor starts on one.");
            let ahead = (-address % cache_line).floor_div(i64::from(body.vectors.length));
            let rotated = b.bind("rotated", lane + ahead);
            let (_, lane) = b.split(["turns", "lane"], &rotated, &lanes);
            let share = Share { lane, lanes, piece: 0.into(), pieces: 1.into() };
            let hidden = sweep.assuming(Side { mask: shape.mask, shown: false });
            Run::cut(b, &body, line, [start.clone(), end.clone()], &share).stream(b, &hidden, &share, 1);
        });
    });
}
