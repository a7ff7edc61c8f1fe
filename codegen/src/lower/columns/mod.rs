//! Folds whose innermost dimension is kept.
//!
//! The results are cut into slots. A block takes a tile of slots, `lanes` threads wide, and its `teams` of that many
//! threads go down the reduced rows side by side, in each pass unless they can hold them. `splits` blocks may share a tile.

mod shifted;
mod teams;

use symshape::SymInt;

use self::shifted::Shifted;
use self::teams::Teams;
use super::parts::{
    Batch, Blocks, Body, Crew, Exchange, Frame, Sharers, Slot, Totals, Work, run_passes, store_results, with,
};
use crate::dimension;
use crate::graph::Level;
use crate::ir::Builder;
use crate::plan::{Cells, Columns};

struct Tile<'a> {
    shape: Columns,
    teams: Teams<'a>,
    /// The thread's place in its team.
    lane: SymInt,
    /// Absent if there is only ever one team.
    shared: Option<Exchange>,
}

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Columns) {
    let body = Body::planned(b, frame);
    let (kept, reduced) = body.dimensions.split_at(body.kept);
    let (outer, inner) = kept.split_at(body.vectors.axis);
    let threads = b.threads();
    let line = frame.extent(b, shape.line);
    let total = frame.extent(b, shape.total);
    let rows = frame.extent(b, shape.rows);
    let lanes = frame.count(b, shape.lanes, threads);
    let count = frame.count(b, shape.teams, threads);
    let (length, size) = (i64::from(body.vectors.length), &inner[0].size);
    b.require(if shape.shifted.is_some() { ((&line - 1) * length).lt(size) } else { (&line * length).sym_eq(size) });
    b.require(total.sym_eq(dimension::numel(outer) * &line));
    b.require(rows.sym_eq(dimension::numel(reduced)));

    let results = shape.slots * body.vectors.length;
    let is_alone = lanes.as_i64() == Some(threads);
    let shared =
        (!is_alone).then(|| Exchange::shared(b, "exchange", Cells::of_all(frame.graph), [results.into(), threads]));

    let per_tile = &lanes * i64::from(shape.slots);
    let blocks = Blocks::new(b, frame, shape.grid, (&total, &per_tile), [i64::from(results).into(), lanes.clone()]);
    let thread = b.thread.clone();
    let (team, lane) = if is_alone { (0.into(), thread) } else { b.split(["team", "lane"], &thread, &lanes) };
    let shifted = shape.shifted.map(|span| Shifted::new(b, &body, span));
    let held = shape.is_held.then(|| {
        let demand = body.demand(&frame.plan.schedule.roots(frame.graph), Level::Element, None);
        (Batch::new(b, &body, &demand, shape.unroll * shape.slots, body.vectors.length), demand)
    });
    let teams = Teams {
        body: &body,
        blocks: &blocks,
        shifted: shifted.as_ref(),
        held,
        unroll: shape.unroll,
        slots: shape.slots,
        first: b.bind_below("first", &blocks.tile * per_tile + &lane, b.limit() + threads),
        slot_sizes: with(&dimension::sizes(outer), line),
        total,
        rows,
        lanes,
        count,
        team,
    };
    run_passes(b, frame, &Tile { shape, teams, lane, shared }, &blocks, results);
}

impl Tile<'_> {
    fn store_slot(&self, b: &mut Builder, totals: &[Totals], slot: &Slot) {
        let body = self.teams.body;
        let (axis, length) = (body.vectors.axis, body.vectors.length);
        if self.shape.shifted.is_none() {
            return store_results(b, body, totals, slot, length);
        }
        b.unrolled("j", length, |b, j| {
            let single = Slot { index: 0.into(), at: body.along(&slot.at, &j), result: &slot.result + j };
            b.when(single.at[axis].lt(&body.dimensions[axis].size), |b| store_results(b, body, totals, &single, 1));
        });
    }
}

impl Crew for Tile<'_> {
    fn sweep(&self, b: &mut Builder, work: Work<'_>) {
        self.teams.sweep(b, work);
    }

    /// At each step the upper half of the teams hands over to the lower.
    fn combine(&self, b: &mut Builder, totals: &Totals, _: Sharers, everywhere: bool) {
        let Some(shared) = self.shared else { return };
        let threads = b.threads();
        let thread = b.thread.clone();
        let give = |b: &mut Builder| {
            b.unrolled("e", totals.count, |b, e| shared.store(b, &[e.clone(), thread.clone()], totals, &e));
        };
        b.halving("half", threads / 2, false, |b, half| {
            let gap = b.bind("gap", half * &self.teams.lanes);
            b.when(gap.lt(threads), |b| {
                b.when(thread.ge(&gap) & thread.lt(&gap * 2), give);
                b.barrier();
                let other = b.bind("other", &thread + &gap);
                b.when(thread.lt(&gap) & other.lt(threads), |b| {
                    b.unrolled("e", totals.count, |b, e| shared.merge(b, &[e.clone(), other], totals, &e));
                });
            });
        });
        if everywhere {
            b.when(self.teams.team.sym_eq(0), give);
            b.barrier();
            b.unrolled("e", totals.count, |b, e| {
                totals.assign(b, &e, shared.load(b, &[e.clone(), self.lane.clone()], totals))
            });
            b.barrier();
        }
    }

    fn leave(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        b.when(self.teams.team.sym_eq(0), |b| {
            b.unrolled("e", totals.count, |b, e| {
                partials.store(b, &[b.block.clone(), e.clone(), self.lane.clone()], totals, &e)
            });
        });
    }

    fn collect(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        let Teams { team, count, blocks, .. } = &self.teams;
        b.when(team.lt(count), |b| {
            blocks.collect(b, totals, partials, [team, count, &self.lane], self.shape.grid.merge_unroll)
        });
    }

    fn store(&self, b: &mut Builder, totals: &[Totals]) {
        let teams = &self.teams;
        let length = teams.body.vectors.length;
        b.when(teams.team.sym_eq(0), |b| {
            b.unrolled("s", teams.slots, |b, s| {
                let number = b.bind("slot", &teams.first + &s * &teams.lanes);
                b.when(number.lt(&teams.total), |b| {
                    let slot = Slot { index: 0.into(), at: teams.locate(b, &number), result: s * i64::from(length) };
                    self.store_slot(b, totals, &slot);
                });
            });
        });
    }
}
