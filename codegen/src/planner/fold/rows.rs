//! Shapes the kernel for folds whose innermost dimension is reduced.
//!
//! The host chooses how many threads share a result, so one kernel serves many row lengths.

use symshape::SymInt;

use super::grid::{Sharing, Split, loads_per_thread, streams};
use super::held;
use super::run::Row;
use crate::Error;
use crate::dimension;
use crate::graph::Level;
use crate::ir::WARP;
use crate::plan::{Cells, Held, MAX_SPLITS, Rows, Runs, Strategy};
use crate::planner::asker::{Asker, Decision};
use crate::planner::policy::Holder;
use crate::planner::vectors::stream;
use crate::planner::walk::Walk;

/// The threads that share a result, and the blocks.
struct Crew {
    threads: u32,
    unroll: u32,
    group: SymInt,
    per_block: SymInt,
    split: Split,
    runs: Runs,
    held: Option<Held>,
}

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Result<Decision, Error> {
    let mut row = Row::new(walk, asker);
    let mut vectors = row.slots.settle(asker);
    let crew = match held::choose(walk, asker, &row) {
        Some(holder) => holders(walk, asker, &row, holder)?,
        None => sweepers(walk, asker, &row)?,
    };
    if crew.held.is_some() || walk.schedule.passes.len() == 1 {
        stream(walk, asker, &mut vectors);
    }

    let (kept, reduced) = row.slots.dimensions.split_at(row.kept);
    let rows = Rows {
        unroll: crew.unroll,
        results: asker.index("results", &row.results()),
        group: asker.divisor("group", &crew.group),
        per_block: asker.index("per_block", &crew.per_block),
        grid: crew.split.grid,
        runs: crew.runs,
        window: row.window,
        held: crew.held,
    };
    Ok(Decision {
        threads: crew.threads,
        kept: asker.dimensions("kept", &walk.names(), kept, 1..kept.len()),
        reduced: asker.dimensions("reduced", &walk.names(), reduced, 1..reduced.len() - 1),
        vectors,
        strategy: Strategy::Rows(rows),
        blocks: crew.split.blocks,
        workspace: crew.split.workspace,
    })
}

/// How many groups a block of `threads` has, and how many such blocks the results need.
fn tiles(asker: &mut Asker, row: &Row, group: &SymInt, threads: i64) -> Result<(SymInt, SymInt), Error> {
    let per_block = asker.define("per_block", SymInt::from(threads).floor_div(group))?;
    let tiles = asker.define("tiles", row.results().ceil_div(&per_block))?;
    Ok((per_block, tiles))
}

/// A group that takes the whole row in one step.
fn holders(
    walk: &Walk,
    asker: &mut Asker,
    row: &Row,
    Holder { threads, cluster, packs: unroll }: Holder,
) -> Result<Crew, Error> {
    let all = i64::from(threads * cluster);
    let group = if cluster > 1 {
        all.into()
    } else {
        let wanted = asker.define("wanted", row.span(asker, &row.row_slots(), unroll).sym_max(row.spread(asker)))?;
        asker.power_of_two("group", &wanted, all)?
    };
    let (per_block, tiles) = tiles(asker, row, &group, all)?;
    let split = Sharing::Never.split(asker, &tiles, 1.into(), 1.into(), (&1.into(), 1))?;
    let runs = if row.outer().is_empty() { Runs::One } else { joined(asker, row) };
    let loads = walk.demand(&walk.schedule.roots(&walk.graph), Level::Element).loads.len() as u32;
    let eager = unroll * loads <= asker.policy.held.most_packs;
    let carried = held::carried(walk, unroll * row.slots.length <= asker.policy.held.carried_values);
    let held = Held { cluster, eager, carried };
    Ok(Crew { threads, unroll, group, per_block, split, runs, held: Some(held) })
}

/// A group that goes along the row in each pass.
fn sweepers(walk: &Walk, asker: &mut Asker, row: &Row) -> Result<Crew, Error> {
    let policy = &asker.policy.rows;
    let threads = asker.threads();
    let unroll = if row.is_wide() { policy.unroll } else { policy.scalar_unroll }.div_ceil(streams(walk).div_ceil(2));
    let loads = match walk.is_batch_invariant {
        true => policy.loads.into(),
        false => loads_per_thread(
            asker,
            &(row.results() * row.row_slots()),
            asker.policy.resident_threads,
            [unroll.into(), policy.loads],
        )?,
    };
    let sharers = asker.define("sharers", row.row_slots().ceil_div(&loads))?;
    let sharers = if walk.is_batch_invariant { sharers } else { in_one_wave(asker, row, sharers)? };
    let is_joined = row.is_wide() && row.slots.period.is_none() && row.window.is_none();
    let slots = if is_joined { row.row_slots() } else { row.run_slots() };
    let at_once = row.span(asker, &slots, unroll);
    let span = if row.slots.period.is_some() && walk.schedule.only_folds() {
        let [most, fewest] = policy.peeled_steps.map(|steps| row.span(asker, &slots, unroll * steps));
        most.sym_min(WARP / 2).sym_max(fewest)
    } else {
        at_once.clone()
    };
    let span = asker.define("span", span)?;

    let relaunched = asker.policy.multiprocessors * policy.relaunched_blocks;
    let is_long = row.row_slots().ge(threads * i64::from(unroll) * policy.unsplit_blocks);
    let sharing = Sharing::choose(walk, asker, row.results().le(relaunched / 2), is_long);
    let is_large = loads.ge(policy.loads);
    let (group, most) = if sharing == Sharing::ByRelaunching {
        (threads.into(), relaunched.into())
    } else {
        let wanted = asker.define("wanted", span.sym_min(WARP).sym_max(&sharers).sym_max(row.spread(asker)))?;
        (
            asker.power_of_two("group", &wanted, threads)?,
            is_large.select(policy.blocks_per_multiprocessor, policy.small_blocks) * asker.policy.multiprocessors,
        )
    };
    let (per_block, tiles) = tiles(asker, row, &group, threads)?;
    // In a large input, long blocks would leave the card half idle at the end.
    let unsplit = is_large.select(1, policy.unsplit_blocks);
    let blocks = sharers.gt(unsplit * threads).select(sharers.ceil_div(threads), 1);
    let bytes = Cells::of_all(&walk.graph).size();
    let split = sharing.split(asker, &tiles, blocks, most, (&1.into(), bytes))?;
    let runs = match row.outer() {
        [] => Runs::One,
        _ if is_joined => joined(asker, row),
        _ => teams(asker, row, [&span, &at_once], &group, &split.splits)?,
    };
    Ok(Crew { threads: asker.policy.threads, unroll, group, per_block, split, runs, held: None })
}

/// A result's `sharers`, or half their group if it would just overfill the card. A second wave would be mostly idle.
fn in_one_wave(asker: &mut Asker, row: &Row, sharers: SymInt) -> Result<SymInt, Error> {
    let policy = &asker.policy.rows;
    let wave = SymInt::from(asker.policy.multiprocessors * policy.resident_threads);
    let room = asker.define("wave_room", wave.floor_div(row.results()))?;
    let group = asker.power_of_two("whole_group", &sharers, asker.threads())?;
    let halves = row.row_slots().le(&group * policy.brief_loads) & group.gt(&room) & group.le(room * 2);
    asker.define("fewer_sharers", halves.select(group.floor_div(2), sharers))
}

fn joined(asker: &mut Asker, row: &Row) -> Runs {
    Runs::Joined { line: asker.divisor("line", &row.slots.count()) }
}

/// Teams of threads take runs in turn, cut into pieces if there are fewer runs than teams. A run is given
/// `span` threads, and has work for `at_once`.
fn teams(
    asker: &mut Asker,
    row: &Row,
    [span, at_once]: [&SymInt; 2],
    group: &SymInt,
    splits: &SymInt,
) -> Result<Runs, Error> {
    let widest = asker.power_of_two("widest", span, asker.threads())?;
    let lanes = asker.define("lanes", widest.sym_min(group))?;
    let teams = asker.define("teams", group.floor_div(&lanes).sym_max(1))?;
    let to_busy_all = (splits * &teams).ceil_div(dimension::numel(row.outer()));
    let pieces = to_busy_all.sym_min(at_once.ceil_div(&lanes)).sym_min(&row.slots.line().size);
    let pieces = asker.define("pieces", pieces.sym_min(MAX_SPLITS).sym_max(1))?;
    Ok(Runs::Dealt {
        lanes: asker.divisor("lanes", &lanes),
        teams: asker.index("teams", &teams),
        pieces: asker.divisor("pieces", &pieces),
    })
}
