//! A reduction whose innermost dimension is kept.
//!
//! The results are cut into *slots* of one vector. A block takes a tile of slots, `lanes` threads wide, and its `teams`
//! of that many threads go down the reduced rows side by side. `splits` blocks may share a tile.

mod gather;

use symshape::SymInt;

use self::gather::Gatherer;
use super::fold::{Accumulators, Folder, Grid, Totals};
use super::{Inputs, aligned_to, dot, input_view, mask, output_view, require_extents, require_multiples, with};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Type, Value, ViewHandle};
use crate::plan::{Columns, Gather};

/// About how many loads of partial results a thread of the last block keeps in flight.
const PARTIAL_LOADS: u32 = 32;

#[derive(Clone)]
struct Kernel<'a> {
    shape: Columns,
    folder: &'a Folder<'a>,
    kept: Vec<Dimension>,
    reduced: Vec<Dimension>,
    /// The sizes of the kept dimensions, the innermost in slots.
    slot_sizes: Vec<SymInt>,
    total: SymInt,
    lanes: SymInt,
    teams: SymInt,
    team: SymInt,
    k: SymInt,
    /// The thread's first slot.
    first: SymInt,
    totals: Accumulators,
}

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, shape: Columns, folder: &Folder) -> Result<(), Error> {
    let Columns { vector, slots, store, gather, .. } = shape;
    let (kept, reduced) = (inputs.dimensions(b, "kept"), inputs.dimensions(b, "reduced"));
    let (inner, outer) = kept.split_last().ok_or_else(|| Error::Internal("columns have no kept axis".into()))?;
    let (threads, dimensions) = (b.threads(), [&reduced[..], &kept].concat());
    let (line, total, rows) = (inputs.extent(b, "line")?, inputs.extent(b, "total")?, inputs.extent(b, "rows")?);
    let (lanes, teams) = (inputs.count(b, "lanes", threads)?, inputs.count(b, "teams", threads)?);
    require_extents(b, dimension::extents(&[&kept[..], &reduced].concat()));
    b.require((&line * i64::from(vector)).sym_eq(&inner.size));
    b.require(total.sym_eq(dimension::numel(outer) * &line));
    b.require(rows.sym_eq(dimension::numel(&reduced)));
    require_multiples(b, vector, outer.iter().chain(&reduced).map(|dimension| &dimension.input));
    require_multiples(b, store, outer.iter().map(|dimension| &dimension.output));
    let x = input_view(b, folder.types.input, &dimensions, aligned_to(vector));
    let out = output_view(b, folder.types.output, &kept, aligned_to(store));
    let (count, alone) = (slots * vector, lanes.as_i64() == Some(threads));
    let exchanged = gather.map(|(_, vector)| vector).or((!alone).then_some(count));
    let shared = exchanged.map(|count| folder.shared(b, "exchange", [count.into(), threads]));

    let per_tile = &lanes * i64::from(slots);
    let grid = folder.grid(b, inputs, (&total, per_tile.clone()), [i64::from(count).into(), lanes.clone()])?;
    let thread = b.thread.clone();
    let (team, lane) = if alone { (0.into(), thread) } else { b.split(["team", "lane"], &thread, &lanes) };
    let first = b.bind_below("first", &grid.tile * per_tile + &lane, b.limit() + threads);
    let (slot_sizes, totals) = (with(&dimension::sizes(outer), line), folder.accumulators(b, count));
    let (kept, k) = (kept.clone(), inputs.k(b)?);
    let kernel = Kernel {
        shape,
        folder,
        kept,
        reduced,
        slot_sizes,
        total,
        lanes,
        teams: teams.clone(),
        team: team.clone(),
        k,
        first,
        totals,
    };

    let gatherer = |vector, shared| Gatherer { kernel: &kernel, grid: &grid, shared, vector, lane: &lane };
    match gather.zip(shared) {
        Some(((Gather::Joined, vector), shared)) => gatherer(vector, shared).add_joined(b, x, &rows),
        Some(((Gather::Pooled, vector), shared)) => gatherer(vector, shared).add_pooled(b, inputs)?,
        None => kernel.add_rows(b, x, &grid, [&0.into(), &rows]),
    }
    kernel.combine_teams(b, shared);
    if let Some(partials) = grid.partials {
        b.when(grid.splits.gt(1), |b| {
            b.comment("The last block to arrive combines the blocks' totals, in their order.");
            b.when(team.sym_eq(0), |b| {
                b.unrolled("e", count, |b, e| {
                    partials.store(b, &[b.block.clone(), e.clone(), lane.clone()], &totals.get(b, e))
                });
            });
            b.arrive(&grid.tile, &grid.splits);
            b.unrolled("e", count, |b, e| folder.reset(b, totals, &e));
            b.when(team.lt(&teams), |b| {
                b.range("other", [&team, &grid.splits, &teams], (PARTIAL_LOADS / count).max(1), |b, other| {
                    let block = b.bind("source", &grid.tile * &grid.splits + other);
                    b.unrolled("e", count, |b, e| {
                        folder.combine(b, (totals, &e), partials.load(b, &[block, e.clone(), lane.clone()]))
                    });
                });
            });
            kernel.combine_teams(b, shared);
        });
    }
    b.when(team.sym_eq(0), |b| kernel.store(b, out));
    Ok(())
}

impl Kernel<'_> {
    /// The coordinates of a slot's first result.
    fn locate(&self, b: &mut Builder, slot: &SymInt) -> Vec<SymInt> {
        let mut at = b.unravel("kept", slot, &self.slot_sizes);
        let last = at.pop().unwrap_or(slot.clone());
        with(&at, last * i64::from(self.shape.vector))
    }

    /// Adds the thread's share of the rows from `start` up to `end`.
    fn add_rows(&self, b: &mut Builder, x: ViewHandle, grid: &Grid, [start, end]: [&SymInt; 2]) {
        let stride = b.bind("stride", &self.teams * i64::from(self.shape.unroll));
        let bounds = [start + &grid.split * &stride + &self.team, end.clone(), &grid.splits * &stride];
        b.when(self.team.lt(&self.teams), |b| {
            b.range("top", bounds.each_ref(), 1, |b, top| {
                self.add_batch(b, x, |b, u, body| {
                    let row = b.bind("row", &top + u * &self.teams);
                    b.when(row.lt(end), |b| body(b, &row));
                });
            });
        });
    }

    /// Adds a batch of rows. `row(b, u, body)` runs `body` on row `u` of the batch, if there is one.
    fn add_batch(
        &self,
        b: &mut Builder,
        x: ViewHandle,
        row: impl Fn(&mut Builder, &SymInt, &dyn Fn(&mut Builder, &SymInt)),
    ) {
        let Columns { vector, unroll, slots, .. } = self.shape;
        let (bytes, fill) = (self.folder.element_bytes(), self.folder.fill);
        let data = match fill {
            Some(fill) => b.filled("data", unroll * slots, fill.vector(vector)),
            None => b.array("data", Type::raw(vector * bytes), unroll * slots),
        };
        let kept = fill.map(|_| b.array("kept", Type::U32, unroll * slots));
        let dimensions = [&self.reduced[..], &self.kept].concat();
        b.unrolled("u", unroll, |b, u| {
            row(b, &u, &|b, row| {
                let down = b.unravel("reduced", row, &dimension::sizes(&self.reduced));
                b.unrolled("s", slots, |b, s| {
                    // A thread past the last slot repeats it, which costs less than a test at every load.
                    let slot =
                        b.bind_below("slot", (&self.first + &s * &self.lanes).sym_min(&self.total - 1), &self.total);
                    let (at, index) = ([down.clone(), self.locate(b, &slot)].concat(), &u * i64::from(slots) + s);
                    let load = |b: &mut Builder| b.set(data, &index, b.load(x, &at, vector));
                    let Some(kept) = kept else { return load(b) };
                    let need = &self.k - dot(&at, &dimensions, |dimension| &dimension.slope);
                    let bits = mask::kept_bits(b, need, &dimensions[dimensions.len() - 1].slope, vector);
                    b.set(kept, &index, bits);
                    b.when_value(mask::any_kept(&b.get(kept, &index)), load);
                });
            });
        });
        b.unrolled("u", unroll, |b, u| {
            row(b, &u, &|b, _| {
                b.unrolled("s", slots, |b, s| {
                    let index = &u * i64::from(slots) + &s;
                    if let (Some(fill), Some(kept)) = (fill, kept) {
                        fill.blend(b, (data, &index), vector, &b.get(kept, &index));
                    }
                    b.unrolled("j", vector, |b, j| {
                        let element = b.lane(&b.get(data, &index), (vector, bytes), &j);
                        self.folder.add(b, (self.totals, &(&s * i64::from(vector) + j)), element);
                    });
                });
            });
        });
    }

    /// Leaves the totals of all teams in the first. At each step the upper half of the teams hands over to the lower.
    fn combine_teams(&self, b: &mut Builder, shared: Option<Totals>) {
        let Some(shared) = shared else { return };
        let (count, threads, thread) = (self.shape.slots * self.shape.vector, b.threads(), b.thread.clone());
        b.halving("half", threads / 2, |b, half| {
            let gap = b.bind("gap", half * &self.lanes);
            b.when(gap.lt(threads), |b| {
                b.when(thread.ge(&gap) & thread.lt(&gap * 2), |b| {
                    b.unrolled("e", count, |b, e| {
                        shared.store(b, &[e.clone(), thread.clone()], &self.totals.get(b, e))
                    });
                });
                b.barrier();
                let other = b.bind("other", &thread + &gap);
                b.when(thread.lt(&gap) & other.lt(threads), |b| {
                    b.unrolled("e", count, |b, e| {
                        self.folder.combine(b, (self.totals, &e), shared.load(b, &[e.clone(), other]))
                    });
                });
            });
        });
    }

    fn store(&self, b: &mut Builder, out: ViewHandle) {
        let Columns { vector, slots, store, .. } = self.shape;
        let bytes = self.folder.types.output.size() as u32;
        b.unrolled("s", slots, |b, s| {
            let slot = b.bind("slot", &self.first + &s * &self.lanes);
            b.when(slot.lt(&self.total), |b| {
                let mut at = self.locate(b, &slot);
                let column = at.pop().unwrap_or(slot.clone());
                b.unrolled("part", vector / store, |b, part| {
                    let results = b.filled("results", 1, Value::bits(Type::raw(store * bytes), 0));
                    let offset = part * i64::from(store);
                    b.unrolled("j", store, |b, j| {
                        let result = self.folder.finish(b, self.totals.get(b, &s * i64::from(vector) + &offset + &j));
                        b.set(results, 0, b.with_lane(&b.get(results, 0), (store, bytes), j, result));
                    });
                    b.store(out, &with(&at, column + offset), store, b.get(results, 0));
                });
            });
        });
    }
}
