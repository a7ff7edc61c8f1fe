//! Turns results through a tile, if they are much of the traffic and lie in another order than the input.
//!
//! Stored where they are folded, each would be a write to a sector of its own.

use symshape::SymInt;

use super::tile::{accumulators, continuing, in_flight};
use crate::Error;
use crate::dimension;
use crate::graph::TrackId;
use crate::plan::{Cells, SHARED_BYTES, Strategy, Turned};
use crate::planner::asker::{Asker, Decision};
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, stream, streams_beside_stores};
use crate::planner::walk::Walk;

/// `is_across` says that the innermost dimension is kept.
pub(super) fn decide(walk: &Walk, asker: &mut Asker, is_across: bool) -> Result<Option<Decision>, Error> {
    let (Some(result), Some((inner, outer))) = (walk.schedule.results.first(), walk.kept.split_last()) else {
        return Ok(None);
    };
    if !walk.schedule.only_folds() || walk.overwrites {
        return Ok(None);
    }
    let policy = &asker.policy.turned;
    let (rows, run) = (dimension::numel(&walk.reduced), policy.longest_run.max(walk[walk.lead].vector().into()));
    let pays = [
        inner[result.track].sym_ne(1),
        rows.le(if is_across { policy.most_rows } else { run }),
        (rows * asker.policy.multiprocessors * policy.results_per_row).le(dimension::numel(&walk.kept)),
    ];
    let is_innermost = |axis: &usize| {
        let conditions = pays.iter().cloned().chain([
            outer[*axis][result.track].sym_eq(1),
            dimension::numel(&walk.kept[axis + 1..]).ge(policy.least_line),
        ]);
        asker.choose(Question::TurnedResults, Benefit::Slight, conditions)
    };
    let Some(innermost) = (0..outer.len()).find(is_innermost) else { return Ok(None) };
    tile(walk, asker, result.track, innermost + 1).map(Some)
}

/// A line is the kept dimensions from `axis` on. The one before those is the innermost of `result`.
fn tile(walk: &Walk, asker: &mut Asker, result: TrackId, axis: usize) -> Result<Decision, Error> {
    let policy = &asker.policy.turned;
    let (kept, results) = (walk.kept.len(), policy.results.min(accumulators(walk, asker.policy)));
    let mut slots = Slots::new(walk, [&walk.kept[..], &walk.at_least_one(&walk.reduced)].concat(), kept - 1);
    let widest = slots.widest().min(results);
    let is_whole = widest == 1 || asker.choose(Question::VectorLoads, Benefit::Slight, slots.whole(walk.lead, widest));
    slots.length = if is_whole { widest } else { slots.shorter_length(asker, widest) };
    let mut vectors = slots.settle(asker);
    if slots.length > 1 && streams_beside_stores(walk, asker, false.into()) {
        stream(walk, asker, &mut vectors);
    }
    let (kept, reduced) = slots.dimensions.split_at(kept);

    let per_thread = if slots.length == 1 { results.min(policy.results / 2) } else { results / slots.length };
    // Shared memory has each thread's totals, and a slot's more as padding.
    let room = SHARED_BYTES / ((per_thread + 1) * slots.length * Cells::of_all(&walk.graph).size());
    let threads = asker.policy.threads.min(1 << room.ilog2());
    let (block, each) = (SymInt::from(i64::from(threads)), i64::from(per_thread));
    let lines = dimension::numel(&kept[..axis]);
    let across = dimension::numel(&kept[axis..slots.axis]) * slots.count();
    // Where a tile takes all the lines whose results follow one another, the next slot's may follow those.
    let following = dimension::numel(&kept[continuing(asker, &kept[..axis], result)..axis]);
    let wanted = (policy.stored_bytes / walk[result].size()).clamp(1, policy.most_lines);
    let least = asker.define("least", following.sym_min(wanted).sym_min(&block))?;
    let widest = asker.define("widest", block.floor_div(least.ceil_div(each)).sym_max(1))?;
    let even = asker.define("even", across.ceil_div(across.ceil_div(&widest)))?;
    let width = asker.define("width", across.lt(&widest * 4).select(even, &widest).sym_min(&block).sym_max(1))?;
    let step = asker.define("step", block.floor_div(&width))?;
    let height =
        asker.define("wanted_height", ((&step * each).sym_min(&block).floor_div(&least) * &least).sym_min(&lines))?;
    let height = asker.define("height", height.sym_max(1).sym_min(&block).sym_min(&step * each))?;
    let tiles =
        [asker.define("tiles_across", across.ceil_div(&width))?, asker.define("tiles_down", lines.ceil_div(&height))?];

    let turned = Turned {
        unroll: (in_flight(walk, asker.policy, slots.length) / per_thread).clamp(1, policy.unroll),
        slots: per_thread,
        axis,
        inner: asker.divisor("inner", &slots.count()),
        rows: asker.index("rows", &dimension::numel(reduced)),
        width: asker.divisor("width", &width),
        height: asker.divisor("height", &height),
        step: asker.index("step", &step),
        columns: asker.index("columns", &block.floor_div(&height)),
        tiles: [asker.index("tiles_across", &tiles[0]), asker.divisor("tiles_down", &tiles[1])],
    };
    Ok(Decision {
        threads,
        kept: asker.dimensions("kept", &walk.names(), kept, 1..kept.len()),
        reduced: asker.dimensions("reduced", &walk.names(), reduced, 1..reduced.len()),
        vectors,
        strategy: Strategy::Turned(turned),
        blocks: &tiles[0] * &tiles[1],
        workspace: 0.into(),
    })
}
