//! Folds whose innermost dimension is kept.
//!
//! The results are cut into slots. A block takes a tile of slots, `lanes` threads wide, and its `teams` of that many
//! threads go down the reduced rows side by side, in each pass unless they can hold them. `splits` blocks may share a tile.

use symshape::{SymBool, SymInt};

use super::parts::{
    Batch, Blocks, Body, Crew, Exchange, Frame, Owner, Sharers, Shifted, Slot, Teams, Totals, Work, run_passes,
    store_results, with,
};
use crate::dimension;
use crate::graph::Level;
use crate::ir::Builder;
use crate::plan::{Cells, Columns};

/// A thread in its team.
struct Lane {
    /// Its place there, among so many `lanes`.
    number: SymInt,
    lanes: SymInt,
    /// The number of its first slot. Its others follow `lanes` apart.
    first: SymInt,
    /// The slots of a row, and their number along each kept dimension.
    total: SymInt,
    sizes: Vec<SymInt>,
    /// The elements of a slot.
    length: i64,
}

struct Tile<'a> {
    shape: Columns,
    teams: Teams<'a>,
    blocks: &'a Blocks,
    lane: &'a Lane,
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
    let first = b.bind_below("first", &blocks.tile * per_tile + &lane, b.limit() + threads);
    let lane = Lane { number: lane, lanes, first, total, sizes: with(&dimension::sizes(outer), line), length };
    let teams = Teams {
        body: &body,
        owner: &lane,
        split: blocks.split.clone(),
        splits: blocks.splits.clone(),
        shifted: shifted.as_ref(),
        held,
        unroll: shape.unroll,
        slots: shape.slots,
        rows,
        count,
        team,
    };
    run_passes(b, frame, &Tile { shape, teams, blocks: &blocks, lane: &lane, shared }, &blocks, results);
}

impl Owner for Lane {
    fn owns(&self, s: &SymInt) -> SymBool {
        (&self.first + s * &self.lanes).lt(&self.total)
    }

    fn locate(&self, b: &mut Builder, s: &SymInt) -> Vec<SymInt> {
        let slot = b.bind_below("slot", (&self.first + s * &self.lanes).sym_min(&self.total - 1), &self.total);
        b.unravel_slot("kept", &slot, &self.sizes, self.length)
    }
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
            let gap = b.bind("gap", half * &self.lane.lanes);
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
                totals.assign(b, &e, shared.load(b, &[e.clone(), self.lane.number.clone()], totals))
            });
            b.barrier();
        }
    }

    fn leave(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        b.when(self.teams.team.sym_eq(0), |b| {
            b.unrolled("e", totals.count, |b, e| {
                partials.store(b, &[b.block.clone(), e.clone(), self.lane.number.clone()], totals, &e)
            });
        });
    }

    fn collect(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        let Teams { team, count, .. } = &self.teams;
        b.when(team.lt(count), |b| {
            self.blocks.collect(b, totals, partials, [team, count, &self.lane.number], self.shape.grid.merge_unroll)
        });
    }

    fn store(&self, b: &mut Builder, totals: &[Totals]) {
        b.when(self.teams.team.sym_eq(0), |b| {
            b.unrolled("s", self.shape.slots, |b, s| {
                b.when(self.lane.owns(&s), |b| {
                    let slot = Slot { index: 0.into(), at: self.lane.locate(b, &s), result: &s * self.lane.length };
                    self.store_slot(b, totals, &slot);
                });
            });
        });
    }
}
