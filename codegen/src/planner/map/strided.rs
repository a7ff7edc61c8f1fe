//! Any layout, in slots along the output's innermost dimension.

use crate::dimension::{self, Dimension};
use crate::plan::{SECTOR_BYTES, Strategy, Strided, VECTOR_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, stream};
use crate::planner::walk::Walk;

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Decision {
    let mut slots = Slots::innermost(walk);
    cut(walk, asker, &mut slots);
    turn(walk, asker, &mut slots);
    let last = slots.axis;
    let mut vectors = slots.settle(asker);
    stream(walk, asker, &mut vectors);

    let policy = &asker.policy.map;
    let widest = walk.memory().into_iter().map(|track| walk[track].size()).max().unwrap_or(1);
    let is_short = i64::from(slots.length) * widest < VECTOR_BYTES.into();
    let unroll = if is_short {
        policy.scalar_unroll / slots.length.min(2)
    } else if walk.graph.as_fill().is_some() {
        policy.fill_unroll
    } else {
        policy.copy_unroll
    };
    let length = i64::from(slots.length);
    // A peeled line may start inside its first slot.
    let line = (&slots.line().size + slots.period.map_or(0, |_| length - 1)).ceil_div(length);
    let total = dimension::numel(&slots.dimensions[..last]) * &line;
    asker.record.extents.push(total.clone());
    Decision {
        threads: asker.policy.threads,
        kept: asker.dimensions("axis", &walk.names(), &slots.dimensions, 1..last),
        reduced: Vec::new(),
        vectors,
        strategy: Strategy::Strided(Strided {
            unroll,
            line: asker.divisor("slots", &line),
            total: asker.index("total", &total),
        }),
        blocks: total.ceil_div(asker.threads() * i64::from(unroll)),
        workspace: 0.into(),
    }
}

/// If lines are too short for a tile, and an input is close along a dimension further out, has threads follow both.
fn turn(walk: &Walk, asker: &mut Asker, slots: &mut Slots) {
    let Some(input) = walk.memory().into_iter().find(|track| !walk.graph.is_stored(*track)) else { return };
    let is_inner = |axis: &usize| {
        let [outer, line] = [*axis, slots.axis].map(|axis| slots.dimensions[axis][input].abs());
        let is_far = (line * walk[input].size()).ge(i64::from(SECTOR_BYTES));
        asker.choose(Question::InputsInOrder, Benefit::Slight, [is_far, outer.sym_eq(1)])
    };
    if let Some(patch) =
        (0..slots.axis.saturating_sub(1)).find(is_inner).and_then(|axis| patch(walk, asker, slots, axis))
    {
        slots.dimensions.insert(slots.axis, patch);
        slots.axis += 1;
        asker
            .record
            .extents
            .extend(walk.memory().into_iter().map(|track| dimension::reach_of(&slots.dimensions, track)));
    }
}

/// Cuts a few elements off `inner`, along which an input is close, as a dimension of their own. Put beside the
/// output's innermost, that has a warp use much of each sector of both.
fn patch(walk: &Walk, asker: &mut Asker, slots: &mut Slots, inner: usize) -> Option<Dimension> {
    let dimension = slots.dimensions[inner].clone();
    let is_masked = walk.graph.masks.iter().any(|mask| dimension.moves(mask.edge));
    let longest = if is_masked { 1 } else { asker.policy.map.patch_length };
    let divides =
        |patch: &i64| asker.choose(Question::Patches, Benefit::Slight, [(&dimension.size % *patch).sym_eq(0)]);
    let patch = (1..=longest.ilog2()).rev().map(|exponent| 1_i64 << exponent).find(divides)?;
    let steps = dimension.steps.iter().map(|step| step * patch).collect();
    slots.dimensions[inner] = Dimension { size: dimension.size.floor_div(patch), steps };
    Some(Dimension { size: patch.into(), ..dimension })
}

/// Widens the slots if the lead is contiguous along them, and peels its lines if they are not whole slots.
fn cut(walk: &Walk, asker: &mut Asker, slots: &mut Slots) {
    let widest = slots.widest();
    if widest == 1 || !asker.choose(Question::ContiguousLine, Benefit::Decisive, [slots.line()[walk.lead].sym_eq(1)]) {
        return;
    }
    let is_short = (&slots.line().size * walk[walk.lead].size()).lt(asker.policy.peel_bytes);
    if asker.choose(Question::WholeLines, Benefit::Modest, slots.whole(walk.lead, widest)) {
        slots.length = widest;
    } else if !asker.choose(Question::ShortLines, Benefit::Slight, [is_short]) {
        slots.length = widest;
        slots.period = Some(widest);
    } else {
        slots.length = slots.shorter_length(asker, widest);
    }
}
