//! A fill in place whose lines are long enough to be given threads of their own.

use symshape::SymInt;

use crate::Error;
use crate::dimension::{self, Dimension};
use crate::graph::TrackId;
use crate::ir::{Fetch, WARP};
use crate::plan::{Fill, MAX_LANES, SECTOR_BYTES, Strategy};
use crate::planner::asker::{Asker, Decision};
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::Slots;
use crate::planner::walk::Walk;

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Result<Option<Decision>, Error> {
    let Some((store, mask, _)) = walk.graph.as_fill() else { return Ok(None) };
    let (policy, edge) = (&asker.policy.map, walk.graph[mask].edge);
    let size = walk[store.track].size();
    let mut slots = Slots::innermost(walk);
    let (columns, grain) = join(walk, asker, &mut slots, edge);
    slots.length = slots.widest();
    slots.period = Some(SECTOR_BYTES / size as u32);
    let line = slots.line().clone();
    let is_long = [line[store.track].sym_eq(1), (&line.size * size).ge(policy.fill_bytes)];
    let is_vector = slots.length == walk[store.track].vector() && !walk.has_bound_along(&line);
    if !is_vector || !asker.choose(Question::FilledLines, Benefit::Large, is_long) {
        return Ok(None);
    }
    let [most, fewest] = policy.fill_slots.map(|each| line.size.ceil_div(i64::from(slots.length) * each));
    let is_brief = most.lt(i64::from(slots.length));
    if slots.length > policy.fill_lanes && asker.choose(Question::SeveralSingles, Benefit::Slight, [is_brief]) {
        slots.singles = slots.length / policy.fill_lanes;
    }
    let vectors = slots.settle(asker);

    // Each element of a head or a tail needs a thread.
    let least = i64::from(policy.fill_lanes.max(slots.length / slots.singles));
    let wanted = most.sym_min(WARP).sym_max(fewest).ceil_div(least) * least;
    // No more than the elements, so that the threads need no wider an index than those.
    let lanes = asker.define("wanted", wanted.sym_min(MAX_LANES))?.sym_min(&line.size);
    let lines = dimension::numel(&slots.dimensions[..slots.axis]);
    let are_many_and_short =
        [lines.ge(asker.policy.card_threads() / 4), (&line.size * size).le(policy.sector_fetch_bytes)];
    let fetches_less = asker.choose(Question::SectorFetches, Benefit::Slight, are_many_and_short);
    Ok(Some(Decision {
        threads: asker.policy.threads,
        kept: asker.dimensions("axis", &walk.names(), &slots.dimensions, 1..slots.axis),
        reduced: Vec::new(),
        vectors,
        strategy: Strategy::Fill(Fill {
            track: store.track,
            mask,
            columns: asker.index("columns", &columns.size),
            grain: asker.index("grain", &grain),
            slope: asker.index("slope", &columns[edge]),
            lanes: asker.divisor("lanes", &lanes),
            fetch: if fetches_less { Fetch::Sector } else { Fetch::CacheLine },
        }),
        blocks: (lines * lanes).ceil_div(asker.threads()),
        workspace: 0.into(),
    }))
}

/// Where the batch is innermost, a column is a stretch of elements that are hidden together. If those lie end to end,
/// makes one line of them. Gives the dimension of a line's columns, and the elements of each.
fn join(walk: &Walk, asker: &mut Asker, slots: &mut Slots, edge: TrackId) -> (Dimension, SymInt) {
    if let [.., columns, batch] = &slots.dimensions.clone()[..]
        && columns.moves(edge)
        && !batch.moves(edge)
        && !walk.has_bound_along(columns)
        && asker.choose(Question::JoinedColumns, Benefit::Modest, [columns[walk.lead].sym_eq(&batch.size)])
    {
        slots.dimensions.pop();
        slots.axis -= 1;
        slots.dimensions[slots.axis] = Dimension { size: &columns.size * &batch.size, ..batch.clone() };
        return (columns.clone(), batch.size.clone());
    }
    (slots.line().clone(), 1.into())
}
