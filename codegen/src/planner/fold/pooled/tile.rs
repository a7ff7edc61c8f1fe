//! Cuts the lines into stretches, and gives each block a tile of them. The host does so anew for each call.

use symshape::{SymBool, SymInt};

use super::Lines;
use crate::Error;
use crate::dimension;
use crate::plan::{Cells, MAX_HELPERS, POOL_BYTES, Pooled, SECTOR_BYTES, Sheets, Strategy};
use crate::planner::asker::{Asker, Decision};
use crate::planner::fold::grid::{Sharing, Split};
use crate::planner::fold::tile::in_flight;
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, is_read_once, span};

/// What the kernel is compiled for, and the terms that the rest of its geometry follows from.
struct Block<'a> {
    lines: &'a Lines<'a>,
    is_whole: bool,
    threads: i64,
    /// The vectors across all lines, and the rows.
    columns: SymInt,
    rows: SymInt,
    /// Whether the input takes so little time to read that the blocks' meeting would be a large part of the call.
    is_small: SymBool,
    /// The blocks that should run at once.
    wave: SymInt,
    period: SymInt,
}

pub(super) fn decide(lines: &Lines, asker: &mut Asker) -> Result<Decision, Error> {
    let (walk, block) = (lines.walk, Block::new(lines, asker)?);
    let threads = SymInt::from(block.threads);
    let widest = block.widest(asker)?;
    let (length, vectors) = block.stretch(asker, &widest)?;
    let per_line = asker.define("per_line", lines.length().ceil_div(&length).sym_min(lines.length()))?;
    let stretches = dimension::numel(lines.outer()) * &per_line;
    let per_tile = widest.floor_div(&vectors).sym_min(threads.floor_div(&length)).sym_min(&stretches);
    let per_tile = asker.define("per_tile", per_tile.sym_max(1))?;
    let tiles = asker.define("tiles", stretches.ceil_div(&per_tile).sym_min(dimension::numel(&lines.kept)))?;

    let lanes = asker.define("lanes", (&per_tile * &vectors).sym_min(&threads))?;
    let periods = threads.floor_div(&lanes).floor_div(&block.period).sym_min(block.rows.ceil_div(&block.period));
    let teams = asker.define("wanted_teams", (periods * &block.period).sym_max(1))?;
    let teams = asker.define("teams", teams.sym_min(threads.floor_div(&lanes)))?;
    let width = asker.define("width", (&per_tile * &length).sym_min(&threads))?;
    let helpers = asker.define("helpers", threads.floor_div(&width).sym_min(MAX_HELPERS))?;
    let split = block.split(asker, [&tiles, &teams, &width])?;
    let (hop, sheets) = block.hops(asker, &split.splits * &teams)?;

    let vector = lines.vector as u32;
    let mut slots = Slots::new(walk, [&lines.kept[..], &walk.reduced].concat(), lines.kept.len() - 1);
    slots.apart = vec![walk.lead];
    let mut accesses = slots.settle(asker);
    accesses.streaming[walk.lead.0] = is_read_once(walk, asker, walk.lead);
    let line = walk.still(lines.length()).with_step(walk.lead, lines.step());
    asker.record.extents.push(dimension::reach_of(&[lines.outer(), &[line], &lines.down].concat(), walk.lead));
    let joined = |asker: &mut Asker| {
        [asker.divisor("joined_rows", &lines.row().size), asker.index("joined_pitch", lines.pitch())]
    };
    let pooled = Pooled {
        span: span(walk, asker, walk.lead, vector),
        // The loop over sheets takes the registers of half the loads.
        unroll: in_flight(walk, asker.policy, vector) / if lines.has_sheets { 2 } else { 1 },
        resident: (asker.policy.pooled.resident_threads / block.threads).max(1) as u32,
        axis: lines.axis,
        has_run: !lines.run.is_empty(),
        joined: lines.is_joined.then(|| joined(asker)),
        rows: asker.index("rows", &lines.rows()),
        hop: asker.divisor("hop", &hop),
        sheets,
        is_whole: block.is_whole,
        length: asker.divisor("length", &length),
        vectors: asker.divisor("vectors", &vectors),
        per_line: asker.divisor("per_line", &per_line),
        stretches: asker.index("stretches", &stretches),
        per_tile: asker.index("per_tile", &per_tile),
        lanes: asker.divisor("lanes", &lanes),
        teams: asker.index("teams", &teams),
        width: asker.divisor("width", &width),
        helpers: asker.index("helpers", &helpers),
        grid: split.grid,
    };
    Ok(Decision {
        threads: block.threads as u32,
        kept: asker.dimensions("kept", &walk.names(), &lines.kept, 1..lines.kept.len()),
        reduced: asker.dimensions("reduced", &walk.names(), &walk.reduced, 1..walk.reduced.len()),
        vectors: accesses,
        strategy: Strategy::Pooled(pooled),
        blocks: split.blocks,
        workspace: split.workspace,
    })
}

impl<'a> Block<'a> {
    fn new(lines: &'a Lines<'a>, asker: &mut Asker) -> Result<Self, Error> {
        let (policy, multiprocessors) = (&asker.policy.pooled, asker.policy.multiprocessors);
        let is_whole = asker.choose(Question::WholeLines, Benefit::Slight, [lines.are_whole()]);
        let columns = dimension::numel(lines.outer()) * lines.extent(&lines.length()).ceil_div(lines.vector);
        let is_narrow = lines.bytes(&(&columns * lines.vector)).le(policy.narrow_bytes);
        let is_large = asker.choose(Question::LargeBlocks, Benefit::Slight, [is_narrow]);

        // A thread has a vector's totals in shared memory, and then one more.
        let room = POOL_BYTES / ((lines.vector as u32 + 1) * Cells::of_all(&lines.walk.graph).size());
        let threads =
            i64::from(if is_large { policy.large_threads.min(1 << room.ilog2()) } else { asker.policy.threads });
        let (columns, rows) = (asker.define("columns", columns)?, dimension::numel(&lines.down));
        let is_small = lines.bytes(&(&columns * &rows * lines.vector)).le(policy.small_bytes);
        let resident = (SymBool::from(is_large) & &is_small).select(1, (policy.resident_threads / threads).max(1));
        let wave = asker.define("wave", resident * multiprocessors)?;
        let period = asker.define("period", lines.period())?;
        Ok(Self { lines, is_whole, threads, columns, rows, is_small, wave, period })
    }

    /// The most vectors in a row of a tile: enough for one wave, unless that leaves a thread too many loads or too few.
    fn widest(&self, asker: &mut Asker) -> Result<SymInt, Error> {
        let (lines, policy) = (self.lines, &asker.policy.pooled);
        let in_vectors = |bytes: i64| (bytes / (lines.vector * lines.walk[lines.walk.lead].size())).max(1);
        // A stretch that starts anywhere takes a vector more, which should be a small part of it.
        let ragged = if self.is_whole { 1 } else { 2 };
        let sector = in_vectors(SECTOR_BYTES.into()) * ragged;
        let fills_card = self.columns.ge(sector * (asker.policy.multiprocessors / 2));
        let is_brief = self.rows.le(self.threads * policy.brief_loads / sector);
        let small = (fills_card & is_brief).select(sector, in_vectors(policy.small_tile_bytes));
        let least = self.is_small.select(small, in_vectors(policy.tile_bytes) * ragged);
        let results = lines.length().sym_min(policy.tile_results * ragged);
        let least = least.sym_min(lines.extent(&results).ceil_div(lines.vector));

        let [fewest, most] = [policy.fewest_loads, policy.most_loads]
            .map(|loads| SymInt::from(self.threads * loads).ceil_div(&self.rows));
        let one_wave = (&self.columns * (7 + ragged)).ceil_div(&self.wave * 8);
        let wanted = asker.define("wanted", one_wave.sym_min(most).sym_max(fewest).sym_max(least))?;
        let wanted = asker.power_of_two("wanted_lanes", &wanted, self.threads)?;
        asker.define("widest", SymInt::from(self.threads).floor_div(&self.period).sym_min(wanted))
    }

    /// The results of a stretch of up to `widest` vectors, and the vectors that it may overlap.
    fn stretch(&self, asker: &mut Asker, widest: &SymInt) -> Result<(SymInt, SymInt), Error> {
        let (lines, vector) = (self.lines, self.lines.vector);
        let slack =
            asker.define("slack", (SymBool::from(self.is_whole) | lines.are_aligned()).select(0, vector - 1))?;
        let mut length = lines.length();
        if !lines.is_joined {
            // With no slack, each stretch must start on a vector as its line does.
            let unit = asker.define("unit", slack.sym_eq(0).select(vector, 1))?;
            let room = (widest * vector - &slack).floor_div(lines.step()).sym_min(self.threads);
            let most = asker.define("most", room.floor_div(&unit).sym_max(1) * &unit)?;
            let even = asker.define("even", length.ceil_div(length.ceil_div(&most)))?;
            let sectors =
                asker.define("sectors", (slack.sym_eq(0) & lines.step().sym_eq(1)).select(2 * vector, &unit))?;
            length = (even.ceil_div(&sectors) * &sectors).sym_min(&most).sym_min(length);
        }
        let length = asker.define("length", length.sym_min(self.threads).sym_max(1))?;
        let vectors = (lines.extent(&length) + slack).ceil_div(vector);
        Ok((length, asker.define("vectors", vectors.sym_min(self.threads).sym_max(1))?))
    }

    /// Blocks share tiles only to fill a wave that would be far from full.
    fn split(&self, asker: &mut Asker, [tiles, teams, width]: [&SymInt; 3]) -> Result<Split, Error> {
        let (walk, policy) = (self.lines.walk, &asker.policy.pooled);
        let loads = asker.define("loads", self.rows.ceil_div(teams))?;
        let is_worth_it = loads.gt(policy.unsplit_loads)
            & (!&self.is_small | (tiles * 3).le(&self.wave) | loads.gt(policy.brief_loads));
        let wanted = is_worth_it.select(loads.ceil_div(policy.split_loads), 1);
        let sharing = Sharing::choose(walk, asker, true.into(), true.into());
        sharing.split(asker, tiles, wanted, self.wave.clone(), (width, Cells::of_all(&walk.graph).size()))
    }

    /// Deals a tile's `teams` over the sheets and the rows, and gives how far apart a thread's rows then are.
    fn hops(&self, asker: &mut Asker, teams: SymInt) -> Result<(SymInt, Option<Sheets>), Error> {
        let lines = self.lines;
        let Some(inner) = lines.sheets().last().filter(|_| lines.has_sheets) else { return Ok((teams, None)) };
        let count = dimension::numel(lines.sheets());
        let (across, down) =
            (asker.define("sheet_period", lines.period_of(inner))?, asker.define("row_period", lines.row_period())?);
        let room = asker.define("sheet_room", teams.floor_div(&down))?;
        let leap = room.ge(&count).select(&count, room.floor_div(&across) * &across);
        let leap = asker.define("leap", leap.sym_min(&teams).sym_max(1))?;
        let hop = asker.define("hop", (room.floor_div(&leap) * down).sym_min(teams).sym_max(1))?;
        Ok((hop, Some(Sheets { count: asker.index("sheets", &count), leap: asker.index("leap", &leap) })))
    }
}
