//! Reads in whole vectors where neighbouring elements do not belong to neighbouring results.
//!
//! The block walks a view of the input whose rows are whole vectors, so each accumulator of a thread still serves one
//! result. Through shared memory, each thread of the kernel proper then gathers accumulators of its own result.

use symshape::SymInt;

use super::Kernel;
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, ViewHandle};
use crate::lower::fold::{Grid, Totals};
use crate::lower::{Inputs, aligned_to, input_view, require_extents, require_multiples};
use crate::plan::Columns;

/// The first stage of a kernel.
pub(super) struct Gatherer<'a> {
    pub kernel: &'a Kernel<'a>,
    pub grid: &'a Grid,
    pub shared: Totals,
    pub vector: u32,
    /// The thread's result among the tile's.
    pub lane: &'a SymInt,
}

impl Gatherer<'_> {
    /// Adds dense rows a vector's worth at a time, as if they were one. A tile is a whole row wide.
    pub fn add_joined(&self, b: &mut Builder, x: ViewHandle, rows: &SymInt) {
        let (kernel, count) = (self.kernel, i64::from(self.vector));
        let (last, lanes) = (kernel.kept.len() - 1, &kernel.lanes);
        b.require(lanes.sym_eq(&kernel.slot_sizes[last]));
        b.require(rows.ge(count));
        let (mut wide, groups) = (kernel.clone(), rows.floor_div(count));
        wide.kept[last] = Dimension { size: lanes * count, input: 1.into(), ..Dimension::unit() };
        wide.reduced = vec![Dimension { size: groups.clone(), input: lanes * count, ..Dimension::unit() }];
        self.walk(b, wide);

        b.when(kernel.team.lt(&kernel.teams), |b| {
            b.unrolled("j", self.vector, |b, j| self.take(b, (&kernel.team, lanes), j * lanes + self.lane));
        });
        b.barrier();
        b.comment("The rows that are left over.");
        let single = Kernel { shape: Columns { unroll: 1, ..kernel.shape }, ..kernel.clone() };
        single.add_rows(b, x, self.grid, [&(groups * count), rows]);
    }

    /// Adds rows in which each result has a run of `length` elements, and the runs lie end to end.
    pub fn add_pooled(&self, b: &mut Builder, inputs: &Inputs) -> Result<(), Error> {
        let (kernel, count, threads) = (self.kernel, i64::from(self.vector), b.threads());
        let length = inputs.count(b, "length", threads)?;
        let (lanes, teams) = (inputs.count(b, "wide_lanes", threads)?, inputs.count(b, "wide_teams", threads)?);
        let (width, total) = (&kernel.total * &length, inputs.extent(b, "wide_total")?);
        b.require((&total * count).sym_eq(&width));
        b.require((&lanes * count).sym_eq(&kernel.lanes * &length));
        b.require((&self.grid.tiles * &lanes).le(&total + &lanes));
        let thread = b.thread.clone();
        let (team, lane) = b.split(["wide_team", "wide_lane"], &thread, &lanes);
        b.lemma((&self.grid.tile * &lanes).le(&total));
        let first = b.bind_below("wide_first", &self.grid.tile * &lanes + lane, b.limit() + threads);
        let (kept, slot_sizes) =
            (vec![Dimension { size: &total * count, input: 1.into(), ..Dimension::unit() }], vec![total.clone()]);
        self.walk(
            b,
            Kernel {
                kept,
                slot_sizes,
                total,
                lanes: lanes.clone(),
                teams: teams.clone(),
                team,
                first,
                ..kernel.clone()
            },
        );

        b.when(kernel.team.lt(&kernel.teams), |b| {
            b.range("entry", [&kernel.team, &(&teams * &length), &kernel.teams], 4, |b, entry| {
                let (team, step) = b.split(["from", "step"], &entry, &length);
                b.lemma(team.lt(&teams));
                self.take(b, (&team, &lanes), self.lane * &length + step);
            });
        });
        b.barrier();
        Ok(())
    }

    /// Goes down all the rows of `wide` in vectors, and leaves every thread's accumulators in shared memory.
    fn walk(&self, b: &mut Builder, wide: Kernel) {
        let (vector, dimensions) = (self.vector, [&wide.reduced[..], &wide.kept].concat());
        b.require((&wide.lanes * &wide.teams).le(b.threads()));
        require_extents(b, dimension::extents(&dimensions));
        require_multiples(b, vector, dimensions[..dimensions.len() - 1].iter().map(|dimension| &dimension.input));
        let x = input_view(b, wide.folder.types.input, &dimensions, aligned_to(vector));
        let wide =
            Kernel { shape: Columns { vector, ..wide.shape }, totals: wide.folder.accumulators(b, vector), ..wide };
        b.comment("Whole vectors first, each element into an accumulator of its own.");
        wide.add_rows(b, x, self.grid, [&0.into(), &dimension::numel(&wide.reduced)]);
        b.comment("Each thread then gathers accumulators of one result.");
        b.unrolled("j", vector, |b, j| self.shared.store(b, &[j.clone(), b.thread.clone()], &wide.totals.get(b, j)));
        b.barrier();
    }

    /// Adds the accumulator at `place` among those of a team of `lanes` threads.
    fn take(&self, b: &mut Builder, (team, lanes): (&SymInt, &SymInt), place: SymInt) {
        let count = i64::from(self.vector);
        b.lemma((team * lanes + lanes).le(b.threads()));
        let place = b.bind_below("place", place, lanes * count);
        let at = [&place % count, team * lanes + place.floor_div(count)];
        self.kernel.folder.combine(b, (self.kernel.totals, &0.into()), self.shared.load(b, &at));
    }
}
