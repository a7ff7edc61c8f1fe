//! A block of threads across the results and down the reduced rows, and what its threads have registers for.

use symshape::{SymBool, SymInt};

use super::grid::{Sharing, streams};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::graph::TrackId;
use crate::ir::WARP;
use crate::plan::{Cells, Columns, SECTOR_BYTES, SHARED_BYTES, Strategy, WORD_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::policy::Policy;
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, span, stream};
use crate::planner::walk::Walk;

/// The results that a thread has registers for, a power of two.
pub(super) fn accumulators(walk: &Walk, policy: &Policy) -> u32 {
    let count = policy.columns.registers * WORD_BYTES as u32 / Cells::of_all(&walk.graph).size();
    1 << count.max(1).ilog2()
}

/// The threads of a block, as far as shared memory has room for their totals.
pub(super) fn threads(walk: &Walk, policy: &Policy) -> u32 {
    let room = SHARED_BYTES / (accumulators(walk, policy) * Cells::of_all(&walk.graph).size());
    policy.threads.min(1 << room.ilog2())
}

/// The slots of `length` elements that a thread has in flight.
pub(super) fn in_flight(walk: &Walk, policy: &Policy, length: u32) -> u32 {
    let policy = &policy.columns;
    let loads = match i64::from(length) * walk[walk.lead].size() {
        ..=WORD_BYTES => policy.scalar_loads,
        // Such a slot's totals leave registers for half the loads.
        _ if length == policy.registers => policy.vector_loads / 2,
        _ => policy.vector_loads,
    };
    loads.div_ceil(streams(walk)).max(2)
}

/// The first of `dimensions` from which on a track moves along them as along one.
pub(super) fn continuing(asker: &mut Asker, dimensions: &[Dimension], track: TrackId) -> usize {
    let continues =
        |pair: &&[Dimension]| asker.env.guard_or_false(&pair[0][track].sym_eq(&pair[1].size * &pair[1][track]));
    dimensions.len().max(1) - 1 - dimensions.windows(2).rev().take_while(continues).count()
}

/// The first of the kept dimensions that are one line in the input, though they may not be in the results.
pub(super) fn line_start(walk: &Walk, asker: &mut Asker) -> usize {
    continuing(asker, &walk.kept, walk.lead)
}

/// Whether the input takes so little time to read that the blocks' meeting would be a large part of the call.
fn is_small(walk: &Walk, policy: &Policy) -> SymBool {
    dimension::numel(&walk.dimensions()).le(policy.columns.small_bytes / walk[walk.lead].size())
}

/// The fewest slots of `length` elements in a row of a tile, each of whose results has work for `sharers` threads.
///
/// A small input is cut finer, so that fewer blocks share a tile; down to a sector, if then none do.
pub(super) fn least_lanes(walk: &Walk, policy: &Policy, length: u32, sharers: &SymInt) -> SymInt {
    let lanes = |bytes: i64| (bytes / (i64::from(length) * walk[walk.lead].size())).clamp(1, WARP);
    let sector = lanes(SECTOR_BYTES.into());
    let is_unsplit = sharers.le(i64::from(threads(walk, policy)) / sector * policy.columns.unsplit_blocks);
    let small = is_unsplit.select(sector, lanes(policy.columns.small_tile_bytes));
    is_small(walk, policy).select(small, lanes(policy.columns.tile_bytes))
}

pub(super) struct Tile<'a> {
    /// Along the innermost kept dimension.
    pub slots: Slots<'a>,
    /// The rows that a thread has in flight, and its slots in each.
    pub unroll: u32,
    pub per_thread: u32,
    pub lanes: SymInt,
    pub teams: SymInt,
    pub tiles: SymInt,
    /// The blocks that a tile has work for.
    pub wanted: SymInt,
    pub sharing: Sharing,
    pub is_held: bool,
}

impl Tile<'_> {
    pub fn decide(mut self, walk: &Walk, asker: &mut Asker) -> Result<Decision, Error> {
        let policy = &asker.policy.columns;
        let mut vectors = self.slots.settle(asker);
        // Where a thread reads part of a sector, the cache keeps the rest for its neighbour.
        let fills_sectors = (&self.slots.line().size * walk[walk.lead].size()).ge(i64::from(SECTOR_BYTES));
        let is_read_once = self.is_held || walk.schedule.passes.len() == 1;
        if is_read_once && asker.choose(Question::StreamingLoads, Benefit::Slight, [fills_sectors]) {
            stream(walk, asker, &mut vectors);
        }
        let axis = self.slots.axis;
        let (kept, reduced) = self.slots.dimensions.split_at(axis + 1);
        let line = self.slots.count();

        let wave = asker.policy.multiprocessors * policy.blocks_per_multiprocessor;
        let takes_waves =
            SymBool::from(self.sharing != Sharing::ByRelaunching) & self.tiles.gt(wave / 2) & self.tiles.le(wave * 2);
        let results = self.per_thread * self.slots.length;
        let bytes = results * Cells::of_all(&walk.graph).size();
        let loads_vectors = i64::from(self.slots.length) * walk[walk.lead].size() > WORD_BYTES;
        let small_wave = if loads_vectors { asker.policy.multiprocessors * policy.small_blocks } else { wave };
        let most = is_small(walk, asker.policy).select(small_wave, takes_waves.select(wave * policy.waves, wave));
        let wanted = self.wanted.gt(policy.unsplit_blocks).select(&self.wanted, 1);
        let split = self.sharing.split(asker, &self.tiles, wanted, most, (&self.lanes, bytes))?;

        let columns = Columns {
            unroll: self.unroll,
            slots: self.per_thread,
            line: if axis > 0 { asker.divisor("line", &line) } else { asker.index("line", &line) },
            total: asker.index("total", &(dimension::numel(&kept[..axis]) * &line)),
            rows: asker.index("rows", &dimension::numel(reduced)),
            lanes: asker.divisor("lanes", &self.lanes),
            teams: asker.index("teams", &self.teams),
            grid: split.grid,
            is_held: self.is_held,
            shifted: self.slots.is_ragged.then(|| span(walk, asker, walk.lead, WORD_BYTES as u32)),
        };
        Ok(Decision {
            threads: threads(walk, asker.policy),
            kept: asker.dimensions("kept", &walk.names(), kept, 1..axis),
            reduced: asker.dimensions("reduced", &walk.names(), reduced, 1..reduced.len()),
            vectors,
            strategy: Strategy::Columns(columns),
            blocks: split.blocks,
            workspace: split.workspace,
        })
    }
}
