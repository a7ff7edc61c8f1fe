//! Shapes the kernel for folds whose innermost dimension is kept.
//!
//! A block is `lanes` threads across the results by `teams` down the reduced rows, and the host chooses both.

use symshape::{SymBool, SymInt};

use super::grid::{Sharing, is_placeless, is_sparse, loads_per_thread};
use super::tile::{self, Tile, accumulators, in_flight};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::plan::{CACHE_LINE_BYTES, Cells, PARTIAL_BYTES, WORD_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::Slots;
use crate::planner::walk::Walk;

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Result<Decision, Error> {
    let kept = walk.at_least_one(&walk.kept);
    let mut slots = Slots::new(walk, [&kept[..], &walk.at_least_one(&walk.reduced)].concat(), kept.len() - 1);
    let rows = dimension::numel(&walk.reduced);
    let policy = &asker.policy.columns;
    let fills_card = dimension::numel(&kept).ge(asker.policy.card_threads());
    let is_small = SymBool::from(walk[walk.lead].size() < WORD_BYTES && walk.schedule.only_folds());
    let are_few = rows.le(policy.few_rows) | is_small & rows.le(policy.few_small_rows) & fills_card;
    let has_few_rows = asker.choose(Question::ThreadForEachResult, Benefit::Large, [are_few]);
    let mut widest = slots.widest().min(accumulators(walk, asker.policy));
    if has_few_rows {
        // Stores are then much of the work, and neighbouring threads should make neighbouring ones.
        widest = walk.schedule.results.iter().map(|store| walk[store.track].vector()).fold(widest, u32::min);
    }
    if widest > 1 {
        if asker.choose(Question::VectorLoadsAndStores, Benefit::Large, slots.all_whole(widest))
            || asker.choose(Question::VectorLoads, Benefit::Slight, slots.whole(walk.lead, widest))
        {
            slots.length = widest;
        } else {
            slots.length = slots.shorter_length(asker, widest);
            if slots.length == 1 {
                shift(walk, asker, &mut slots);
            }
        }
    }

    let tile = if has_few_rows { across(walk, asker, slots)? } else { down(walk, asker, slots)? };
    tile.decide(walk, asker)
}

/// Widens the slots of bytes whose lines start anywhere, by shifting each out of the words that it overlaps.
fn shift(walk: &Walk, asker: &mut Asker, slots: &mut Slots) {
    let (lead, policy) = (walk.lead, &asker.policy.columns);
    let length = 2 * WORD_BYTES as u32;
    if walk[lead].size() > 1 || length > accumulators(walk, asker.policy) || !is_placeless(walk) {
        return;
    }
    // Each thread stores its results one by one, so they must be a small part of the traffic.
    let stored: i64 = walk.schedule.results.iter().map(|store| walk[store.track].size()).sum();
    let conditions = [
        slots.line()[lead].sym_eq(1),
        slots.line().size.ge(policy.shifted_bytes),
        dimension::numel(&walk.reduced).ge(policy.shifted_rows.max(2 * stored)),
        dimension::span(&slots.dimensions, lead).ge(policy.shifted_bytes),
    ];
    if asker.choose(Question::ShiftedWords, Benefit::Slight, conditions) {
        slots.length = length;
        slots.is_ragged = true;
        slots.apart = vec![lead];
        slots.dimensions[slots.axis][lead] = 1.into();
    }
}

/// The slots of all results.
fn total(slots: &Slots) -> SymInt {
    dimension::numel(&slots.dimensions[..slots.axis]) * slots.count()
}

/// There are too few rows to go down, so a thread's loads go across its results.
fn across<'a>(walk: &Walk, asker: &mut Asker, slots: Slots<'a>) -> Result<Tile<'a>, Error> {
    let in_flight = in_flight(walk, asker.policy, slots.length);
    let per_thread = (accumulators(walk, asker.policy) / slots.length).clamp(1, in_flight / 2);
    let lanes = i64::from(tile::threads(walk, asker.policy));
    Ok(Tile {
        unroll: (in_flight / per_thread).min(asker.policy.columns.few_rows as u32),
        per_thread,
        lanes: lanes.into(),
        teams: 1.into(),
        tiles: asker.define("tiles", total(&slots).ceil_div(lanes * i64::from(per_thread)))?,
        wanted: 1.into(),
        sharing: Sharing::Never,
        is_held: false,
        slots,
    })
}

/// Teams go down the rows side by side.
fn down<'a>(walk: &Walk, asker: &mut Asker, slots: Slots<'a>) -> Result<Tile<'a>, Error> {
    let policy = &asker.policy.columns;
    let threads = i64::from(tile::threads(walk, asker.policy));
    let rows = dimension::numel(&walk.reduced);
    let total = total(&slots);
    let in_flight = if slots.is_ragged { policy.shifted_loads } else { in_flight(walk, asker.policy, slots.length) };
    let is_wide = total.ge(policy.wide_results * walk[walk.lead].size());
    let per_thread = match slots.length == 1 && asker.choose(Question::SeveralResults, Benefit::Modest, [is_wide]) {
        true => policy.scalar_slots.min(in_flight).min(accumulators(walk, asker.policy)),
        false => 1,
    };
    let unroll = in_flight / per_thread;

    let fits = rows.le(policy.holding_teams.min(threads) * i64::from(unroll));
    if walk.schedule.passes.len() > 1 && asker.choose(Question::HeldColumns, Benefit::Modest, [fits]) {
        return hold(walk, asker, slots, [unroll, per_thread]);
    }

    let most_loads = match (walk.schedule.passes.len(), per_thread) {
        (2.., _) => policy.reread_loads / i64::from(per_thread),
        (_, 2..) if walk[walk.lead].size() < WORD_BYTES => policy.scalar_rows,
        _ => policy.loads / i64::from(per_thread),
    };
    let spread =
        if walk[walk.lead].size() < WORD_BYTES { policy.spread_threads } else { asker.policy.resident_threads };
    let width = total.ceil_div(i64::from(per_thread));
    let loads = loads_per_thread(asker, &(&width * &rows), spread, [unroll.into(), most_loads])?;
    let sharers = asker.define("sharers", rows.ceil_div(&loads))?;
    let depth = asker.power_of_two("depth", &sharers, threads)?;
    let line = dimension::numel(&slots.dimensions[close_from(walk, asker)..=slots.axis]);
    let narrowest =
        line.floor_div(i64::from(slots.length)).sym_min(tile::least_lanes(walk, asker.policy, slots.length, &sharers));
    let narrowest =
        if slots.length == 1 { is_sparse(walk, asker.policy, slots.line()).select(1, narrowest) } else { narrowest };
    let least = asker.define("least", SymInt::from(threads).floor_div(&depth).sym_max(narrowest))?;
    // A second tile that is not full would idle most of its threads, so one wider tile takes its results.
    let lanes = asker.define("lanes", width.lt(&least * 2).select(width.sym_min(threads), &least).sym_max(1))?;
    let teams = asker.define("teams", SymInt::from(threads).floor_div(&lanes))?;
    let tiles = asker.define("tiles", total.ceil_div(&lanes * i64::from(per_thread)))?;

    let slot_bytes = i64::from(slots.length * Cells::of_all(&walk.graph).size());
    let few = (asker.policy.multiprocessors * policy.relaunched_slots).min(PARTIAL_BYTES / 2 / slot_bytes);
    let sharing = Sharing::choose(walk, asker, total.le(few), rows.ge(policy.relaunched_rows));
    Ok(Tile {
        slots,
        unroll,
        per_thread,
        wanted: sharers.ceil_div(&teams),
        lanes,
        teams,
        tiles,
        sharing,
        is_held: false,
    })
}

/// The first of the kept dimensions whose results lie side by side in a row, but for gaps within a cache line.
fn close_from(walk: &Walk, asker: &mut Asker) -> usize {
    let line = tile::line_start(walk, asker);
    let is_close = |dimension: &&Dimension| {
        let bytes = &dimension[walk.lead] * walk[walk.lead].size();
        asker.env.guard_or_false(&bytes.lt(i64::from(CACHE_LINE_BYTES)))
    };
    line - walk.kept[..line].iter().rev().take_while(is_close).count()
}

/// As many teams as take all the rows in one step.
fn hold<'a>(
    walk: &Walk,
    asker: &mut Asker,
    slots: Slots<'a>,
    [unroll, per_thread]: [u32; 2],
) -> Result<Tile<'a>, Error> {
    let threads = i64::from(tile::threads(walk, asker.policy));
    let wanted = asker.define("sharers", dimension::numel(&walk.reduced).ceil_div(i64::from(unroll)))?;
    let depth = asker.power_of_two("depth", &wanted, threads)?;
    let lanes = asker.define("lanes", SymInt::from(threads).floor_div(&depth))?;
    Ok(Tile {
        unroll,
        per_thread,
        teams: asker.define("teams", SymInt::from(threads).floor_div(&lanes))?,
        tiles: asker.define("tiles", total(&slots).ceil_div(&lanes * i64::from(per_thread)))?,
        lanes,
        wanted: 1.into(),
        sharing: Sharing::Never,
        is_held: true,
        slots,
    })
}
