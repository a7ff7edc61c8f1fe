//! A fill in place whose lines are long enough to be given threads of their own.

use crate::Error;
use crate::dimension;
use crate::ir::WARP;
use crate::plan::{Fill, MAX_LANES, SECTOR_BYTES, Strategy};
use crate::planner::asker::{Asker, Decision};
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::Slots;
use crate::planner::walk::Walk;

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Result<Option<Decision>, Error> {
    let Some((store, mask, _)) = walk.graph.as_fill() else { return Ok(None) };
    let policy = &asker.policy.map;
    let size = walk[store.track].size();
    let mut slots = Slots::innermost(walk);
    slots.length = slots.widest();
    slots.period = Some(SECTOR_BYTES / size as u32);
    let line = slots.line().clone();
    let is_long = [line[store.track].sym_eq(1), (&line.size * size).ge(policy.fill_bytes)];
    let is_vector = slots.length == walk[store.track].vector() && !walk.has_bound_along(&line);
    if !is_vector || !asker.choose(Question::FilledLines, Benefit::Large, is_long) {
        return Ok(None);
    }
    let vectors = slots.settle(asker);

    // Each element of a head or a tail needs a thread.
    let least = policy.fill_lanes.max(slots.length.into());
    let [most, fewest] = policy.fill_slots.map(|each| line.size.ceil_div(i64::from(slots.length) * each));
    let wanted = most.sym_min(WARP).sym_max(fewest).ceil_div(least) * least;
    // No more than the elements, so that the threads need no wider an index than those.
    let lanes = asker.define("wanted", wanted.sym_min(MAX_LANES))?.sym_min(&line.size);
    let total = dimension::numel(&slots.dimensions[..slots.axis]) * &lanes;
    Ok(Some(Decision {
        threads: asker.policy.threads,
        kept: asker.dimensions("axis", &walk.names(), &slots.dimensions, 1..slots.axis),
        reduced: Vec::new(),
        vectors,
        strategy: Strategy::Fill(Fill {
            track: store.track,
            mask,
            lanes: asker.divisor("lanes", &lanes),
            total: asker.index("total", &total),
        }),
        blocks: total.ceil_div(asker.threads()),
        workspace: 0.into(),
    }))
}
