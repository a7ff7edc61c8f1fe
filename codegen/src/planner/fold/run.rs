//! Cuts the innermost reduced dimension into slots, and counts the threads that it has work for.

use symshape::{SymBool, SymInt};

use super::grid::is_sparse;
use crate::dimension::{self, Dimension};
use crate::graph::{Level, MaskId, Side};
use crate::plan::SECTOR_BYTES;
use crate::planner::asker::Asker;
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::Slots;
use crate::planner::walk::Walk;

/// The walk of a fold whose innermost dimension is reduced. A result's elements lie in *runs* along that.
pub(super) struct Row<'a> {
    walk: &'a Walk,
    pub slots: Slots<'a>,
    /// How many of the dimensions are kept.
    pub kept: usize,
    pub window: Option<MaskId>,
}

/// A mask behind which all elements are alike, if the folds can count those without visiting them.
fn window(walk: &Walk) -> Option<MaskId> {
    let graph = &walk.graph;
    if !walk.schedule.only_folds() || !graph.folds.iter().all(|fold| fold.combiner.takes_repeats()) {
        return None;
    }
    let roots = walk.schedule.roots(graph);
    (0..graph.masks.len()).map(MaskId).find(|&mask| {
        let hidden = walk.schedule.demand(graph, &roots, Level::Element, Some(Side { mask, shown: false }));
        let has_one_bound = graph[mask].bound.is_none_or(|bound| walk.schedule.level(bound.value) < Level::Element);
        let cuts = walk.demand(&roots, Level::Element).masks.contains(&mask);
        has_one_bound && cuts && !hidden.nodes.iter().any(|node| walk.graph.is_placed(*node))
    })
}

impl<'a> Row<'a> {
    pub fn new(walk: &'a Walk, asker: &mut Asker) -> Self {
        let kept = walk.at_least_one(&walk.kept);
        let dimensions = [&kept[..], &walk.at_least_one(&walk.reduced)].concat();
        let axis = dimensions.len() - 1;
        let window = window(walk).filter(|_| !walk.is_batch_invariant);
        let mut row = Self { walk, slots: Slots::new(walk, dimensions, axis), kept: kept.len(), window };
        row.cut(asker);
        row
    }

    fn cut(&mut self, asker: &mut Asker) {
        let (walk, slots) = (self.walk, &mut self.slots);
        let widest = slots.widest();
        if widest == 1 {
            return;
        }
        // The order of a sum must then follow from the run's length, and not from where the run lies.
        if walk.is_batch_invariant {
            if asker.choose(Question::WholeRuns, Benefit::Binding, [slots.divides(widest)]) {
                slots.length = widest;
            }
            return;
        }
        if !asker.choose(Question::ContiguousRun, Benefit::Decisive, [slots.line()[walk.lead].sym_eq(1)]) {
            return;
        }
        let is_cut = self.window.is_some_and(|mask| slots.line().moves(walk.graph[mask].edge));
        let is_short = (&slots.line().size * walk[walk.lead].size()).lt(asker.policy.peel_bytes);
        // Other tensors seldom follow a peeled lead.
        let benefit = if walk.memory().len() > 2 { Benefit::Large } else { Benefit::Slight };
        if !is_cut && asker.choose(Question::WholeRuns, benefit, slots.whole(walk.lead, widest)) {
            slots.length = widest;
        } else if !asker.choose(Question::ShortRuns, Benefit::Modest, [is_short]) {
            slots.length = widest;
            slots.period = Some(widest);
            let policy = &asker.policy.rows;
            // Else a thread for each element of a head would leave each too few vectors to load.
            let is_brief = slots.line().size.le(i64::from(widest * widest * policy.unroll / 2));
            if widest > policy.peeling_lanes && asker.choose(Question::SeveralSingles, Benefit::Slight, [is_brief]) {
                slots.singles = widest / policy.peeling_lanes;
            }
        } else if !is_cut {
            slots.length = slots.shorter_length(asker, widest);
        }
    }

    /// The reduced dimensions but the innermost.
    pub fn outer(&self) -> &[Dimension] {
        &self.slots.dimensions[self.kept..self.slots.axis]
    }

    pub fn results(&self) -> SymInt {
        dimension::numel(&self.slots.dimensions[..self.kept])
    }

    /// The slots of one run, at most.
    pub fn run_slots(&self) -> SymInt {
        self.slots.line().size.ceil_div(i64::from(self.slots.length))
    }

    /// The slots of one result, at most.
    pub fn row_slots(&self) -> SymInt {
        dimension::numel(self.outer()) * self.run_slots()
    }

    /// Whether a slot is as wide as the tensors' types allow.
    pub fn is_wide(&self) -> bool {
        self.slots.length > 1 || self.walk[self.walk.lead].vector() == 1
    }

    /// The threads that take `slots` in one step of `unroll` each.
    pub fn span(&self, asker: &Asker, slots: &SymInt, unroll: u32) -> SymInt {
        // Fewer would leave each load a part of a cache line, or spread a warp's sparse ones over many pages of memory.
        let policy = &asker.policy.rows;
        let least = if self.slots.singles > 1 { policy.peeling_lanes.into() } else { policy.least_lanes };
        let is_shared = SymBool::from(self.is_wide())
            | is_sparse(self.walk, asker.policy, self.slots.line()) & SymBool::from(!self.walk.is_batch_invariant);
        let to_fill_lines = is_shared.select(slots.floor_div(2).sym_min(least), 1);
        let to_fill_sectors = slots.sym_min(self.storing_lanes());
        let to_peel = i64::from(self.slots.period.unwrap_or(1) / self.slots.singles);
        slots.ceil_div(i64::from(unroll)).sym_max(to_fill_lines).sym_max(to_fill_sectors).sym_max(to_peel)
    }

    /// The threads that it takes to store a sector of each output at once. Memory is slow to join smaller parts.
    fn storing_lanes(&self) -> i64 {
        let stores = self.walk.schedule.passes.iter().flat_map(|pass| &pass.stores).filter(|_| self.is_wide());
        let slot_bytes = stores.map(|store| self.walk[store.track].size() * i64::from(self.slots.length));
        slot_bytes.min().map_or(1, |bytes| i64::from(SECTOR_BYTES) / bytes)
    }

    /// While the card is not full, more threads with fewer loads finish sooner. This is how many a result can have.
    pub fn spread(&self, asker: &Asker) -> SymInt {
        if self.walk.is_batch_invariant {
            return 1.into();
        }
        let threads = asker.policy.multiprocessors * asker.policy.rows.spread_threads;
        SymInt::from(threads).floor_div(self.results()).sym_min(self.row_slots())
    }
}
