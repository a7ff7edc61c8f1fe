//! A reduction whose innermost dimension is reduced.
//!
//! A result's elements lie in *runs* along that dimension. A `group` of neighbouring threads shares a result, and
//! `splits` blocks may too. The group works in teams of `lanes` threads, and a team takes one piece of a run at a time.

use symshape::SymInt;

use super::fold::{Accumulators, Folder, Totals};
use super::{
    Inputs, aligned_to, dot, input_view, mask, offset, output_view, require_extents, require_multiples,
    require_offsets, with,
};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Type, ViewHandle, WARP};
use crate::plan::{MAX_SPLITS, Rows};

struct Kernel<'a> {
    shape: Rows,
    folder: &'a Folder<'a>,
    /// The kept dimensions, then the reduced ones but the innermost.
    outer: Vec<Dimension>,
    inner: Dimension,
    phase: SymInt,
    k: SymInt,
    x: ViewHandle,
    total: Accumulators,
}

/// A thread's part in a run: it is `lane` of `lanes` on `piece` of `pieces`. Pieces interleave.
struct Share<'a> {
    lane: &'a SymInt,
    lanes: &'a SymInt,
    piece: &'a SymInt,
    pieces: &'a SymInt,
}

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, shape: Rows, folder: &Folder) -> Result<(), Error> {
    let (kept, reduced) = (inputs.dimensions(b, "kept"), inputs.dimensions(b, "reduced"));
    let (inner, runs) = reduced.split_last().ok_or_else(|| Error::Internal("rows have no reduced axis".into()))?;
    let (dimensions, outer) = ([&kept[..], &reduced].concat(), [&kept[..], runs].concat());
    let (threads, phase) = (b.threads(), inputs.get("phase")?);
    let (results, group) = (inputs.extent(b, "results")?, inputs.count(b, "group", threads)?);
    let per_block = inputs.count(b, "per_block", threads)?;
    require_extents(b, dimension::extents(&dimensions));
    b.require(results.sym_eq(dimension::numel(&kept)));
    if shape.peel {
        b.require(phase.ge(0) & phase.lt(i64::from(shape.vector)));
        require_offsets(b, &dimensions, |dimension| &dimension.input);
    } else {
        require_multiples(b, shape.vector, outer.iter().map(|dimension| &dimension.input).chain([&inner.size]));
    }
    let x = input_view(b, folder.types.input, &dimensions, (phase.clone(), shape.vector));
    let out = output_view(b, folder.types.output, &kept, aligned_to(1));
    let warps = group.as_i64().is_none_or(|group| group > WARP).then(|| folder.shared(b, "warps", [1, threads / WARP]));

    let grid = folder.grid(b, inputs, (&results, per_block.clone()), [1.into(), 1.into()])?;
    let thread = b.thread.clone();
    let (neighbour, member) = b.split(["neighbour", "member"], &thread, &group);
    let result = b.bind_below("result", &grid.tile * &per_block + neighbour, b.limit() + threads);
    let at = b.unravel("kept", &result, &dimension::sizes(&kept));
    let total = folder.accumulators(b, 1);
    let kernel = Kernel { shape, folder, outer, inner: inner.clone(), phase, k: inputs.k(b)?, x, total };

    if runs.is_empty() {
        let share = Share { lane: &member, lanes: &group, piece: &grid.split, pieces: &grid.splits };
        b.when(result.lt(&results), |b| kernel.run(b, &at, &share));
    } else {
        let (lanes, teams) = (inputs.count(b, "lanes", threads)?, inputs.count(b, "teams", threads)?);
        let pieces = inputs.count(b, "pieces", MAX_SPLITS)?;
        b.require(pieces.le(&inner.size));
        b.lemma((dimension::numel(runs) * &pieces).le(b.limit()));
        let (team, lane) = b.split(["team", "lane"], &member, &lanes);
        let turns = [&grid.split * &teams + team, dimension::numel(runs) * &pieces, &grid.splits * &teams];
        b.when(result.lt(&results), |b| {
            b.range("turn", turns.each_ref(), 1, |b, turn| {
                b.lemma(turn.lt(b.limit()));
                let (run, piece) = b.split(["run", "piece"], &turn, &pieces);
                let at = [at.clone(), b.unravel("reduced", &run, &dimension::sizes(runs))].concat();
                kernel.run(b, &at, &Share { lane: &lane, lanes: &lanes, piece: &piece, pieces: &pieces });
            });
        });
    }

    kernel.combine_group(b, warps, &group, &member);
    if let Some(partials) = grid.partials {
        b.when(grid.splits.gt(1), |b| {
            b.comment("The last block to arrive combines the blocks' totals, in their order.");
            let slot = |block: SymInt| [block, 0.into(), 0.into()];
            b.when(thread.sym_eq(0), |b| partials.store(b, &slot(b.block.clone()), &total.get(b, 0)));
            b.arrive(&grid.tile, &grid.splits);
            folder.reset(b, total, &0.into());
            b.range("other", [&thread, &grid.splits, &threads.into()], 8, |b, other| {
                folder.combine(b, (total, &0.into()), partials.load(b, &slot(&grid.tile * &grid.splits + other)));
            });
            kernel.combine_group(b, warps, &threads.into(), &thread);
        });
    }
    b.when(member.sym_eq(0) & result.lt(&results), |b| {
        let value = folder.finish(b, total.get(b, 0));
        b.store(out, &at, 1, value);
    });
    Ok(())
}

impl Kernel<'_> {
    /// Adds the thread's share of the run at `at`.
    fn run(&self, b: &mut Builder, at: &[SymInt], share: &Share) {
        let (vector, total) = (i64::from(self.shape.vector), (self.total, &SymInt::from(0)));
        let (mut start, mut end) = (SymInt::from(0), self.inner.size.clone());
        if let Some(fill) = self.folder.fill {
            let need = b.bind("need", &self.k - dot(at, &self.outer, |dimension| &dimension.slope));
            let kept = mask::kept_range(&need, &self.inner.slope, &self.inner.size);
            (start, end) = (b.bind("start", kept.0), b.bind("end", kept.1));
            if self.folder.fill_counts {
                b.comment("What is masked counts as the fill, and is not read.");
                let masked = &self.inner.size - (&end - &start);
                let masked =
                    b.bind("masked", if self.folder.reduction.is_idempotent() { masked.sym_min(1) } else { masked });
                let bounds = [share.piece * share.lanes + share.lane, masked, share.pieces * share.lanes];
                b.range("position", bounds.each_ref(), 1, |b, _| self.folder.add(b, total, fill.vector(1)));
            }
        }
        if !self.shape.peel {
            let vectors = b.bind("vectors", (&end - &start).floor_div(vector));
            return self.vectors(b, at, (&start, &vectors), share);
        }

        let address = &self.phase + offset(b, at, &self.outer, |dimension| &dimension.input) + &start;
        let address = b.bind("address", address);
        let body = b.bind("body", (&start + -address % vector).sym_min(&end));
        let vectors = b.bind("vectors", (&end - &body).floor_div(vector));
        b.comment("The elements before and after the aligned vectors are loaded first and added last.");
        let edges = [
            (b.bind("head", &start + share.lane), &body),
            (b.bind("tail", &body + &vectors * vector + share.lane), &end),
        ];
        let edges = edges.map(|(position, limit)| (share.piece.sym_eq(0) & position.lt(limit), position));
        let elements = b.array("edges", Type::raw(self.folder.element_bytes()), 2);
        for (edge, (present, position)) in edges.iter().enumerate() {
            b.when(present.clone(), |b| b.set(elements, edge, b.load(self.x, &with(at, position), 1)));
        }
        self.vectors(b, at, (&body, &vectors), share);
        for (edge, (present, _)) in edges.into_iter().enumerate() {
            b.when(present, |b| self.folder.add(b, total, b.get(elements, edge)));
        }
    }

    /// Adds the thread's share of `count` vectors from `start`.
    fn vectors(&self, b: &mut Builder, at: &[SymInt], (start, count): (&SymInt, &SymInt), share: &Share) {
        let Rows { vector, unroll, .. } = self.shape;
        let stride = b.bind("stride", share.lanes * i64::from(unroll));
        let bounds = [share.piece * &stride + share.lane, count.clone(), share.pieces * &stride];
        b.range("first", bounds.each_ref(), 1, |b, first| {
            let data = b.array("data", Type::raw(vector * self.folder.element_bytes()), unroll);
            let each = |b: &mut Builder, body: &dyn Fn(&mut Builder, &SymInt, &SymInt)| {
                b.unrolled("u", unroll, |b, u| {
                    let index = b.bind("index", &first + &u * share.lanes);
                    b.when(index.lt(count), |b| body(b, &u, &index));
                });
            };
            each(b, &|b, u, index| {
                b.set(data, u, b.load(self.x, &with(at, start + index * i64::from(vector)), vector))
            });
            each(b, &|b, u, _| self.folder.add_vector(b, (self.total, &0.into()), &b.get(data, u), vector));
        });
    }

    /// Leaves the total of each `group` of threads in its first member.
    fn combine_group(&self, b: &mut Builder, warps: Option<Totals>, group: &SymInt, member: &SymInt) {
        let total = (self.total, &SymInt::from(0));
        b.halving("distance", WARP / 2, |b, distance| {
            b.when(distance.lt(group), |b| {
                let other = self.total.get(b, 0).each(|part| b.shuffle(part, &distance)).kept(b, "other");
                self.folder.combine(b, total, other);
            });
        });
        let Some(warps) = warps else { return };
        let count = b.threads() / WARP;
        b.when(group.gt(WARP), |b| {
            let warp = b.bind("warp", b.thread.floor_div(WARP));
            b.when((&b.thread % WARP).sym_eq(0), |b| warps.store(b, &[0.into(), warp.clone()], &self.total.get(b, 0)));
            b.barrier();
            b.when(member.sym_eq(0), |b| {
                b.unrolled("w", count as u32 - 1, |b, w| {
                    let other = &warp + &w + 1;
                    b.when(((w + 1) * WARP).lt(group) & other.lt(count), |b| {
                        self.folder.combine(b, total, warps.load(b, &[0.into(), other.clone()]));
                    });
                });
            });
        });
    }
}
