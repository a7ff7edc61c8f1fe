//! Shapes the kernel for a reduction whose innermost dimension is reduced.
//!
//! The host chooses how many threads share a result, so one kernel serves every row length.

use symshape::SymInt;

use super::planner::{Benefit, Decision, Inputs, Planner};
use super::reduce::{Reduce, at_least_one};
use super::{MAX_SPLITS, ReduceStrategy, Rows};
use crate::Error;
use crate::dimension;
use crate::ir::WARP;

pub(super) fn decide(reduce: &Reduce, planner: &mut Planner) -> Result<Decision, Error> {
    let (policy, input) = (&planner.policy.rows, &reduce.origin.input);
    let (kept, mut reduced) = (at_least_one(&reduce.kept), at_least_one(&reduce.reduced));
    let last = reduced.len() - 1;
    let (inner, wide) = (reduced[last].clone(), input.vector());

    let mut rows =
        Rows { vector: 1, unroll: if wide == 1 { policy.unroll } else { policy.scalar_unroll }, peel: false };
    if wide > 1 && planner.choose("loads along a contiguous run", Benefit::Decisive, [inner.input.sym_eq(1)]) {
        let steps = kept.iter().chain(&reduced[..last]).map(|dimension| &dimension.input).chain([&inner.size]);
        let whole = input.aligned(wide, steps);
        let peel = inner.is_sloped() || !planner.choose("runs of whole vectors", Benefit::Slight, whole);
        let short = (&inner.size * input.size()).lt(planner.policy.peel_bytes);
        if !(peel && planner.choose("elements for short runs", Benefit::Modest, [short])) {
            rows = Rows { vector: wide, unroll: policy.unroll, peel };
            reduced[last].input = 1.into();
        }
    }

    let (threads, unroll) = (planner.threads(), i64::from(rows.unroll));
    let (results, runs) = (dimension::numel(&kept), dimension::numel(&reduced[..last]));
    let vectors = inner.size.ceil_div(i64::from(rows.vector));
    let loads = planner.loads(&(&results * &runs * &vectors), rows.unroll, policy.loads)?;
    let sharers = planner.define("sharers", (&runs * &vectors).ceil_div(&loads))?;
    // The threads that take a run in one step. Peeling needs a thread for each element of a head or a tail.
    let least = if rows.peel { i64::from(rows.vector) } else { 1 };
    let line = if rows.vector == wide { vectors.floor_div(2).sym_min(policy.least_lanes) } else { 1.into() };
    let span = planner.define("span", vectors.ceil_div(unroll).sym_max(line).sym_max(least))?;
    // While the card is not full, more threads with fewer loads finish sooner, unless that takes a split.
    let spread = planner.policy.multiprocessors * policy.spread_threads;
    let spread = SymInt::from(spread).floor_div(&results).sym_min(&runs * &vectors);
    let wanted = planner.define("wanted", span.sym_min(WARP).sym_max(&sharers).sym_max(spread))?;
    let group = planner.power_of_two("group", &wanted, threads)?;
    let per_block = planner.define("per_block", SymInt::from(threads).floor_div(&group))?;
    let tiles = planner.define("tiles", results.ceil_div(&per_block))?;
    let blocks = planner.policy.multiprocessors * policy.blocks_per_multiprocessor;
    let bytes = i64::from(reduce.accumulator_bytes()).into();
    let shares = sharers.gt(threads * policy.unsplit_blocks).select(sharers.ceil_div(threads), 1);
    let (splits, workspace) = planner.splits(shares, (&tiles, &bytes), blocks.into())?;

    let phase = if rows.peel { input.misalignment(wide) } else { 0.into() };
    let mut inputs = Inputs::default().dimensions("kept", &kept, kept.len()).dimensions("reduced", &reduced, last);
    inputs = inputs.index("results", &results).index("phase", &phase).divisor("group", &group);
    inputs = inputs.index("per_block", &per_block).index("tiles", &tiles).divisor("splits", &splits);
    if last > 0 {
        // Teams of `lanes` threads take runs in turn, cut into pieces if there are fewer runs than teams.
        let widest = planner.power_of_two("widest", &span, threads)?;
        let lanes = planner.define("lanes", widest.sym_min(&group))?;
        let teams = planner.define("teams", group.floor_div(&lanes).sym_max(1))?;
        let pieces = (&splits * &teams).ceil_div(&runs).sym_min(span.ceil_div(&lanes)).sym_min(&inner.size);
        let pieces = planner.define("pieces", pieces.sym_min(MAX_SPLITS).sym_max(1))?;
        inputs = inputs.divisor("lanes", &lanes).index("teams", &teams).divisor("pieces", &pieces);
    }
    Ok(reduce.decision(ReduceStrategy::Rows(rows), tiles * splits, workspace, inputs))
}
