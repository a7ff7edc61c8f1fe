//! Shares results among blocks.

use symshape::{SymBool, SymInt};

use crate::dimension::Dimension;
use crate::graph::{Level, Operation, TrackId};
use crate::plan::{Grid, MAX_SPLITS, PARTIAL_BYTES};
use crate::planner::asker::Asker;
use crate::planner::policy::Policy;
use crate::planner::question::{Benefit, Question};
use crate::planner::walk::Walk;
use crate::{Error, WORKSPACE_COUNTER_BYTES};

/// How blocks may share a result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    Never,
    /// They meet after the one pass.
    AtTheEnd,
    /// Each pass is a launch of its own.
    ByRelaunching,
}

/// A grid, and the terms that the host needs to launch it.
pub(super) struct Split {
    pub grid: Grid,
    pub splits: SymInt,
    pub blocks: SymInt,
    pub workspace: SymInt,
}

impl Sharing {
    /// Several passes relaunch only if the results are `few`, so that a block for each would leave the card idle, and long.
    pub fn choose(walk: &Walk, asker: &mut Asker, few: SymBool, is_long: SymBool) -> Self {
        let benefit = if asker.knows(&few) { Benefit::Decisive } else { Benefit::Large };
        if walk.overwrites || walk.is_batch_invariant {
            Self::Never
        } else if walk.schedule.passes.len() == 1 {
            Self::AtTheEnd
        } else if asker.choose(Question::Relaunches, benefit, [few, is_long]) {
            Self::ByRelaunching
        } else {
            Self::Never
        }
    }

    /// Gives each of `tiles` up to `wanted` blocks, out of `most` in all. In each, so many lanes leave so many bytes.
    pub fn split(
        self,
        asker: &mut Asker,
        tiles: &SymInt,
        wanted: SymInt,
        most: SymInt,
        (lanes, own_bytes): (&SymInt, u32),
    ) -> Result<Split, Error> {
        let bytes = &(lanes * i64::from(own_bytes));
        let splits = if self == Self::Never {
            1.into()
        } else {
            let wanted = asker.define("wanted_splits", wanted)?;
            let most = asker.define("most_blocks", most)?;
            let room = SymInt::from(PARTIAL_BYTES).floor_div(bytes).sym_min(most.sym_min(MAX_SPLITS));
            let room = asker.define("room", room)?;
            asker.define("splits", wanted.sym_min(room.floor_div(tiles)).sym_max(1))?
        };
        let relaunches = self == Self::ByRelaunching;
        let blocks = tiles * &splits;
        let partials = &blocks * bytes;
        if relaunches {
            asker.record.limits.push(partials.le(PARTIAL_BYTES));
        }
        let workspace = (SymBool::from(relaunches) | splits.gt(1)).select(partials + WORKSPACE_COUNTER_BYTES as i64, 0);
        let merge_unroll = (asker.policy.merge_bytes / own_bytes).clamp(1, asker.policy.merge_unroll);
        let grid = Grid {
            tiles: asker.index("tiles", tiles),
            splits: asker.divisor("splits", &splits),
            relaunches,
            merge_unroll,
        };
        Ok(Split { grid, splits, blocks, workspace })
    }
}

/// The loads that a thread should make of `total`: `least` until each multiprocessor has `threads`, then up to `most`.
pub(super) fn loads_per_thread(
    asker: &mut Asker,
    total: &SymInt,
    threads: i64,
    [least, most]: [i64; 2],
) -> Result<SymInt, Error> {
    asker.define("loads", total.floor_div(asker.policy.multiprocessors * threads).sym_min(most).sym_max(least))
}

/// That neighbours along a dimension share no fetch from memory.
pub(super) fn is_sparse(walk: &Walk, policy: &Policy, dimension: &Dimension) -> SymBool {
    (&dimension[walk.lead] * walk[walk.lead].size()).ge(policy.sparse_bytes)
}

/// Whether a tensor is read anew for each result.
pub(super) fn is_stream(walk: &Walk, track: TrackId) -> bool {
    walk.kept.iter().all(|dimension| dimension.moves(track))
}

/// How many such tensors compete for a thread's registers.
pub(super) fn streams(walk: &Walk) -> u32 {
    let loads = walk.demand(&walk.schedule.roots(&walk.graph), Level::Element).loads;
    loads.iter().filter(|(track, _)| is_stream(walk, *track)).count().max(1) as u32
}

/// Whether what an element brings to its totals depends on nothing but its value, so that any thread may take it.
pub(super) fn is_placeless(walk: &Walk) -> bool {
    let demand = walk.demand(&walk.schedule.roots(&walk.graph), Level::Result);
    let is_elsewhere =
        |node: &_| walk.graph.is_placed(*node) && walk.graph[*node].operation != Operation::Load(walk.lead);
    folds_the_lead_alone(walk) && walk.graph.masks.is_empty() && !demand.nodes.iter().any(is_elsewhere)
}

/// Whether the elements are read in one pass, from the lead alone, and only folded.
pub(super) fn folds_the_lead_alone(walk: &Walk) -> bool {
    let is_other = |track: &_| *track != walk.lead && walk[*track].level == Level::Element;
    let is_only_folded = walk.schedule.only_folds() && !walk.bounding().contains(&walk.lead);
    is_only_folded && walk[walk.lead].level == Level::Element && !walk.memory().iter().any(is_other)
}
