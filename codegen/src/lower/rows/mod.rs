//! Folds whose innermost dimension is reduced.
//!
//! A result's elements lie in *runs* along that dimension. A `group` of neighbouring threads shares a result, and
//! `splits` blocks may too. The group either holds the whole row in registers or reads it again in each pass.

mod group;

use symshape::{SymBool, SymInt};

use self::group::combine_group;
use super::parts::{
    Batch, Blocks, Body, Crew, Exchange, Frame, Run, Share, Sharers, Slot, Sweep, Totals, Work, mask, run_passes,
    store_results,
};
use crate::dimension::{self, Dimension};
use crate::graph::{Demand, Level, Side, TrackId};
use crate::ir::Builder;
use crate::plan::{Held, Index, MAX_SPLITS, Rows, Runs};

struct Group<'a> {
    shape: Rows,
    body: &'a Body<'a>,
    blocks: &'a Blocks,
    size: SymInt,
    /// The thread's place in the group.
    member: SymInt,
    /// Whether the group has a result, and its coordinates.
    is_busy: SymBool,
    at: Vec<SymInt>,
    registers: Option<Registers<'a>>,
}

/// A row that stays in registers from one pass to the next.
struct Registers<'a> {
    held: Held,
    /// What all the passes need.
    demand: Demand,
    slots: Batch<'a>,
    ends: Batch<'a>,
}

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Rows) {
    let body = Body::planned(b, frame);
    let kept = &body.dimensions[..body.kept];
    let threads = b.threads();
    let results = frame.extent(b, shape.results);
    let size = frame.count(b, shape.group, threads);
    let per_block = frame.count(b, shape.per_block, threads);
    b.require(results.sym_eq(dimension::numel(kept)));
    if body.vectors.peel.is_none() {
        b.require((&body.dimensions[body.vectors.axis].size % i64::from(body.vectors.length)).sym_eq(0));
    }
    if frame.plan.cluster() > 1 {
        b.comment("A block's shared memory may be written only once the block has started.");
        b.barrier();
    }

    let blocks = Blocks::new(b, frame, shape.grid, (&results, &per_block), [1.into(), 1.into()]);
    let thread = b.thread.clone();
    let (neighbour, member) = b.split(["neighbour", "member"], &thread, &size);
    let result = b.bind_below("result", &blocks.tile * &per_block + neighbour, b.limit() + threads);
    let at = b.unravel("kept", &result, &dimension::sizes(kept));
    let registers = shape.held.map(|held| {
        let demand = body.demand(&frame.plan.schedule.roots(frame.graph), Level::Element, None);
        let slots = Batch::new(b, &body, &demand, shape.unroll, body.vectors.length).carrying(b, held.carried);
        Registers { held, slots, ends: Batch::new(b, &body, &demand, Run::ends(&body), 1), demand }
    });
    let group =
        Group { shape, body: &body, blocks: &blocks, size, member, is_busy: result.lt(&results), at, registers };
    run_passes(b, frame, &group, &blocks, 1);
}

impl Group<'_> {
    /// The reduced dimensions but the innermost.
    fn runs(&self) -> &[Dimension] {
        &self.body.dimensions[self.body.kept..self.body.vectors.axis]
    }

    fn inner(&self) -> &Dimension {
        &self.body.dimensions[self.body.vectors.axis]
    }

    /// The thread's part in a row that the whole group takes together.
    fn share(&self) -> Share {
        let Blocks { split, splits, .. } = self.blocks;
        Share { lane: self.member.clone(), lanes: self.size.clone(), piece: split.clone(), pieces: splits.clone() }
    }

    /// The row as one run.
    fn whole_row(&self, b: &mut Builder) -> Run {
        let Runs::Joined { line } = self.shape.runs else {
            return Run::cut(b, self.body, self.at.clone(), [0.into(), self.inner().size.clone()], &self.share());
        };
        let line = self.body.frame.extent(b, line);
        b.require((&line * i64::from(self.body.vectors.length)).sym_eq(&self.inner().size));
        Run::joined(self.body, self.at.clone(), self.runs(), line)
    }

    /// Takes the row in registers through a pass, loading first what no earlier pass has.
    fn sweep_held(&self, b: &mut Builder, sweep: &Sweep, registers: &Registers, earlier: usize) {
        let run = self.whole_row(b);
        let frame = self.body.frame;
        let before: Vec<_> =
            frame.plan.schedule.passes[..earlier].iter().flat_map(|pass| pass.roots(frame.graph)).collect();
        let is_read_by = |demand: &Demand, track| demand.loads.iter().any(|(read, _)| *read == track);
        let read_before = self.body.demand(&before, Level::Element, None);
        let mut loads = registers.demand.loads.clone();
        loads.retain(|(track, _)| match registers.held.eager {
            true => earlier == 0,
            false => is_read_by(&sweep.demand, *track) && !is_read_by(&read_before, *track),
        });
        let load = |b: &mut Builder, batch: &Batch, slot: &Slot| {
            if earlier == 0 {
                sweep.mask(b, batch, slot);
            }
            batch.load(b, slot, &loads);
        };
        let unroll = self.shape.unroll;
        // Weights come from the caches, so a slot's are loaded as it is stored, and need few registers.
        let is_cached = |(track, _): &(TrackId, _)| {
            !self.body.vectors.streaming[track.0]
                && !self.body.dimensions.iter().all(|dimension| dimension.moves(*track))
        };
        let loads_late = earlier > 0 && sweep.only_stores() && loads.iter().all(is_cached);
        if !loads_late {
            run.each_slot(b, &self.member, &self.size, unroll, &|b, slot| load(b, &registers.slots, slot));
        }
        run.each_end(b, &|b, slot| load(b, &registers.ends, slot));
        if earlier == 0 && registers.held.carried.is_some() {
            b.send_loads();
            run.each_slot(b, &self.member, &self.size, unroll, &|b, slot| sweep.carry(b, &registers.slots, slot));
        }
        sweep.starting().take(b, &registers.slots, &|b, visit| {
            run.each_slot(b, &self.member, &self.size, unroll, &|b, slot| {
                if loads_late {
                    load(b, &registers.slots, slot);
                }
                visit(b, slot);
            });
        });
        run.take_ends(b, sweep, &registers.ends);
    }

    /// Teams of threads take the runs in turn, a piece at a time.
    fn sweep_runs(&self, b: &mut Builder, sweep: &Sweep, [lanes, teams, pieces]: [Index; 3]) {
        let frame = self.body.frame;
        let lanes = frame.count(b, lanes, b.threads());
        let teams = frame.count(b, teams, b.threads());
        let pieces = frame.count(b, pieces, MAX_SPLITS);
        b.require(pieces.le(&self.inner().size));
        let turns = dimension::numel(self.runs()) * &pieces;
        b.lemma(turns.le(b.limit()));
        let (team, lane) = b.split(["team", "lane"], &self.member, &lanes);
        let bounds = [&self.blocks.split * &teams + team, turns, &self.blocks.splits * &teams];
        b.range("turn", bounds.each_ref(), 1, |b, turn| {
            b.lemma(turn.lt(b.limit()));
            let (run, piece) = b.split(["run", "piece"], &turn, &pieces);
            let line = [self.at.clone(), b.unravel("reduced", &run, &dimension::sizes(self.runs()))].concat();
            self.sweep_run(b, sweep, line, &Share { lane, lanes, piece, pieces });
        });
    }

    /// Takes the thread's share of the run at `line` through a pass.
    fn sweep_run(&self, b: &mut Builder, sweep: &Sweep, line: Vec<SymInt>, share: &Share) {
        let size = &self.inner().size;
        let Some(mask) = self.shape.window else {
            return Run::cut(b, self.body, line, [0.into(), size.clone()], share).stream(
                b,
                sweep,
                share,
                self.shape.unroll,
            );
        };
        let shortfall = sweep.shortfall(b, mask, &Slot::new(0, line.clone()));
        let need = b.bind("need", shortfall);
        let (start, end) = mask::shown_range(&need, &self.inner()[self.body.frame.graph[mask].edge], size);
        let start = b.bind("start", start);
        let end = b.bind("end", end);
        b.comment("What is hidden is all alike, so one thread counts it.");
        let hidden = b.bind("hidden", size - (&end - &start));
        b.when(share.is_first() & hidden.gt(0), |b| sweep.assuming(Side { mask, shown: false }).fold_alike(b, &hidden));
        let shown = sweep.assuming(Side { mask, shown: true });
        Run::cut(b, self.body, line, [start, end], share).stream(b, &shown, share, self.shape.unroll);
    }
}

impl Crew for Group<'_> {
    fn sweep(&self, b: &mut Builder, work: Work<'_>) {
        b.when(self.is_busy.clone(), |b| {
            let sweep = Sweep::new(b, self.body, work, |_, _| self.at.clone());
            match (&self.registers, self.shape.runs) {
                (Some(registers), _) => self.sweep_held(b, &sweep, registers, work.earlier.len()),
                (None, Runs::One) => self.sweep_run(b, &sweep, self.at.clone(), &self.share()),
                (None, Runs::Joined { .. }) => self.whole_row(b).stream(b, &sweep, &self.share(), self.shape.unroll),
                (None, Runs::Dealt { lanes, teams, pieces }) => self.sweep_runs(b, &sweep, [lanes, teams, pieces]),
            }
        });
    }

    fn combine(&self, b: &mut Builder, totals: &Totals, sharers: Sharers, _: bool) {
        let size = if sharers == Sharers::Sweepers { self.size.clone() } else { b.threads().into() };
        combine_group(b, self.body.frame, totals, &size);
    }

    fn leave(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        b.when(b.thread.sym_eq(0), |b| partials.store(b, &[b.block.clone(), 0.into(), 0.into()], totals, &0.into()));
    }

    fn collect(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        let (thread, threads) = (b.thread.clone(), b.threads().into());
        self.blocks.collect(b, totals, partials, [&thread, &threads, &0.into()], self.shape.grid.merge_unroll);
    }

    fn store(&self, b: &mut Builder, totals: &[Totals]) {
        b.when(self.member.sym_eq(0) & &self.is_busy, |b| {
            store_results(b, self.body, totals, &Slot::new(0, self.at.clone()), 1)
        });
    }
}
