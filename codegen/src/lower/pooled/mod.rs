//! Folds of one input whose results lie side by side in memory, read in aligned vectors wherever the rows start.
//!
//! A block takes a tile of stretches, and works in two stages. As *readers*, its threads go down the rows in vectors,
//! with a total for each element of one. They pool those in shared memory, each under its place in its stretch. As
//! *helpers*, the threads then gather the totals of one result each. `splits` blocks may share a tile.

mod pool;
mod read;

use symshape::SymInt;

use self::pool::Pool;
use self::read::Reader;
use super::parts::{Blocks, Body, Crew, Exchange, Frame, Sharers, Slot, Totals, Work, run_passes, store_results};
use crate::dimension::{self, Dimension};
use crate::ir::Builder;
use crate::plan::{Cells, MAX_HELPERS, Pooled};

/// How many totals a helper merges in one step.
const RADIX: u32 = 8;

/// The plan's numbers, under the contract.
struct Tile<'a> {
    shape: Pooled,
    body: &'a Body<'a>,
    blocks: &'a Blocks,
    /// The kept dimensions outside a line, and those that it is made of.
    outer: &'a [Dimension],
    line: &'a [Dimension],
    /// The reduced dimensions outside a line, and the one inside it if there is one.
    down: &'a [Dimension],
    run: &'a [Dimension],
    /// From one result of a line to the next.
    step: SymInt,
    /// The results and the vectors of a stretch.
    length: SymInt,
    vectors: SymInt,
    /// The stretches of a line, of all lines and of a tile.
    per_line: SymInt,
    stretches: SymInt,
    per_tile: SymInt,
    lanes: SymInt,
    teams: SymInt,
}

/// A thread in the second stage.
struct Helper<'a> {
    tile: &'a Tile<'a>,
    /// The results of a tile, and which of them is the thread's.
    width: SymInt,
    result: SymInt,
    /// How many threads that has, and which this is. A few threads may have no result.
    count: SymInt,
    number: SymInt,
    pool: Pool,
    gathered: Exchange,
}

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Pooled) {
    let body = Body::planned(b, frame);
    let threads = b.threads();
    let (kept, reduced) = body.dimensions.split_at(body.kept);
    let (outer, line) = kept.split_at(shape.axis);
    let (down, run) = reduced.split_at(reduced.len() - usize::from(shape.has_run));
    let [length, vectors, per_tile, lanes, teams, width] =
        [shape.length, shape.vectors, shape.per_tile, shape.lanes, shape.teams, shape.width]
            .map(|index| frame.count(b, index, threads));
    let [per_line, stretches] = [shape.per_line, shape.stretches].map(|index| frame.extent(b, index));
    b.require(((&per_line - 1) * &length).lt(dimension::numel(line)));
    b.require(stretches.sym_eq(dimension::numel(outer) * &per_line));
    b.require((&lanes * &teams).le(threads));

    let blocks = Blocks::new(b, frame, shape.grid, (&stretches, &per_tile), [1.into(), width.clone()]);
    let step = line[line.len() - 1][shape.span.peel.lead].clone();
    let tile = Tile {
        shape,
        body: &body,
        blocks: &blocks,
        outer,
        line,
        down,
        run,
        step,
        length,
        vectors,
        per_line,
        stretches,
        per_tile,
        lanes,
        teams,
    };
    let helper = Helper::new(b, &tile, width);
    run_passes(b, frame, &helper, &blocks, 1);
}

impl Tile<'_> {
    fn vector(&self) -> i64 {
        self.shape.span.peel.period.into()
    }

    /// If the tile has a stretch `own`, visits it with its outer coordinates and its first result in the line.
    fn with_stretch(&self, b: &mut Builder, own: &SymInt, visit: impl FnOnce(&mut Builder, Vec<SymInt>, SymInt)) {
        let number = b.bind_below("stretch", &self.blocks.tile * &self.per_tile + own, b.limit() + b.threads());
        b.when(number.lt(&self.stretches), |b| {
            let sizes = [dimension::sizes(self.outer), vec![self.per_line.clone()]].concat();
            let mut outer = b.unravel("outer", &number, &sizes);
            let piece = outer.pop().unwrap_or(number);
            b.lemma((&piece * &self.length).le((&self.per_line - 1) * &self.length));
            let first = b.bind_below("first", piece * &self.length, dimension::numel(self.line));
            visit(b, outer, first);
        });
    }

    /// The size and the step of each dimension along which one result has several places in a stretch.
    fn repeats(&self) -> Vec<(SymInt, SymInt)> {
        let lead = self.shape.span.peel.lead;
        let joined = self
            .down
            .last()
            .filter(|_| self.shape.joined.is_some())
            .map(|row| (self.vector().into(), row[lead].clone()));
        joined.into_iter().chain(self.run.iter().map(|run| (run.size.clone(), run[lead].clone()))).collect()
    }
}

impl<'a> Helper<'a> {
    fn new(b: &mut Builder, tile: &'a Tile<'a>, width: SymInt) -> Self {
        let (frame, threads, thread) = (tile.body.frame, b.threads(), b.thread.clone());
        let cells = Cells::of_all(frame.graph);
        let pool = Pool::new(b, cells, tile.vector());
        let gathered = Exchange::shared(b, "gathered", cells, [1, threads]);
        let count = frame.count(b, tile.shape.helpers, MAX_HELPERS);
        b.require((&count * &width).le(threads));
        let (number, result) = b.split(["helper", "result"], &thread, &width);
        Self { tile, width, result, count, number, pool, gathered }
    }

    /// Merges the thread's share of the pooled totals that belong to its result.
    fn gather(&self, b: &mut Builder, totals: &Totals) {
        let tile = self.tile;
        let (sizes, steps): (Vec<_>, Vec<_>) = tile.repeats().into_iter().unzip();
        sizes.iter().chain(&steps).chain([&tile.step]).for_each(|small| b.require(small.ge(0) & small.le(b.threads())));
        let sizes = [vec![tile.teams.clone()], sizes].concat();
        let entries: SymInt = sizes.iter().product();
        let (own, result) = b.split(["own", "in_stretch"], &self.result, &tile.length);
        let unroll = RADIX.min(tile.shape.span.peel.period);
        b.range("entries", [&self.number, &entries, &(&self.count * i64::from(unroll))], 1, |b, first| {
            b.unrolled("u", unroll, |b, u| {
                let entry = b.bind("entry", &first + u * &self.count);
                b.when(entry.lt(&entries), |b| {
                    let at = b.unravel("entry", &entry, &sizes);
                    let further: SymInt = at[1..].iter().zip(&steps).map(|(at, step)| at * step).sum();
                    let place = b.bind("place", &result * &tile.step + further);
                    let lane = (&own * &tile.vectors + place.floor_div(tile.vector())).sym_min(&tile.lanes - 1);
                    let lane = b.bind_below("lane", lane, &tile.lanes);
                    b.lemma(at[0].lt(&tile.teams));
                    b.lemma((&at[0] * &tile.lanes + &tile.lanes).le(b.threads()));
                    self.pool.merge(b, &place, &at[0] * &tile.lanes + lane, totals);
                });
            });
        });
    }
}

impl Crew for Helper<'_> {
    fn sweep(&self, b: &mut Builder, work: Work<'_>) {
        Reader::run(b, self.tile, work, &self.pool);
        b.barrier();
        b.when(self.number.lt(&self.count), |b| self.gather(b, work.totals));
    }

    /// In each step, the helpers that are `left` take the totals of all the others.
    fn combine(&self, b: &mut Builder, totals: &Totals, _: Sharers, _: bool) {
        let (radix, only, thread) = (i64::from(RADIX), SymInt::from(0), b.thread.clone());
        let mut busy = self.count.clone();
        for left in (0..MAX_HELPERS.ilog(radix)).rev().map(|step| radix.pow(step)) {
            b.when(busy.gt(left), |b| {
                let gives = self.number.ge(left) & self.number.lt(&busy);
                b.when(gives, |b| self.gathered.store(b, &[0.into(), thread.clone()], totals, &only));
                b.barrier();
                b.when(self.number.lt(left), |b| {
                    b.unrolled("u", RADIX - 1, |b, u| {
                        let other = b.bind("other", &thread + (u + 1) * left * &self.width);
                        b.when(other.lt(&busy * &self.width), |b| {
                            b.lemma((&busy * &self.width).le(&self.count * &self.width));
                            self.gathered.merge(b, &[0.into(), other.clone()], totals, &only);
                        });
                    });
                });
            });
            busy = self.count.sym_min(left);
        }
    }

    fn leave(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        let at = [b.block.clone(), 0.into(), self.result.clone()];
        b.when(self.number.sym_eq(0), |b| partials.store(b, &at, totals, &0.into()));
    }

    fn collect(&self, b: &mut Builder, totals: &Totals, partials: Exchange) {
        let Tile { blocks, shape, .. } = self.tile;
        b.when(self.number.lt(&self.count), |b| {
            blocks.collect(b, totals, partials, [&self.number, &self.count, &self.result], shape.grid.merge_unroll)
        });
    }

    fn store(&self, b: &mut Builder, totals: &[Totals]) {
        let tile = self.tile;
        b.when(self.number.sym_eq(0), |b| {
            let (own, result) = b.split(["own", "in_stretch"], &self.result, &tile.length);
            tile.with_stretch(b, &own, |b, outer, first| {
                let number = b.bind("number", first + result);
                b.when(number.lt(dimension::numel(tile.line)), |b| {
                    let at = [outer, b.unravel("kept", &number, &dimension::sizes(tile.line))].concat();
                    store_results(b, tile.body, totals, &Slot::new(0, at), 1);
                });
            });
        });
    }
}
