//! Shapes the kernel for a reduction whose innermost dimension is kept.
//!
//! A block is `lanes` threads across the results by `teams` down the reduced rows, and the host chooses both.

use symshape::SymInt;

use super::planner::{Benefit, Decision, Inputs, Planner};
use super::policy::ColumnPolicy;
use super::reduce::{Reduce, at_least_one};
use super::{Columns, Gather, ReduceStrategy};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::WARP;

/// The results that a thread owns when it reads single elements of wide rows.
const SCALAR_SLOTS: u32 = 4;
const WORD_BYTES: i64 = 4;

pub(super) fn decide(reduce: &Reduce, planner: &mut Planner) -> Result<Decision, Error> {
    let (policy, input, output) = (&planner.policy.columns, &reduce.origin.input, &reduce.origin.output);
    let (mut kept, reduced) = (at_least_one(&reduce.kept), at_least_one(&reduce.reduced));
    let last = kept.len() - 1;
    let inner = kept[last].clone();

    let accumulators = accumulators(reduce, policy);
    let wide = input.vector().min(accumulators);
    let wide_store = output.vector().min(wide);
    let loads = |vector: u32| {
        let steps = kept[..last].iter().chain(&reduced).map(|dimension| &dimension.input).chain([&inner.size]);
        [vec![inner.input.sym_eq(1)], input.aligned(vector, steps)].concat()
    };
    let stores =
        [vec![inner.output.sym_eq(1)], output.aligned(wide_store, kept[..last].iter().map(|d| &d.output))].concat();
    let (vector, store) = if wide == 1 {
        (1, 1)
    } else if planner.choose("vector loads and stores", Benefit::Large, [loads(wide), stores].concat()) {
        (wide, wide_store)
    } else if planner.choose("vector loads", Benefit::Slight, loads(wide)) {
        (wide, 1)
    } else if let Some(decision) = joined(reduce, planner, wide)? {
        return Ok(decision);
    } else {
        // An element of a word or more is access enough.
        let mut narrower =
            [2, 4].map(|part| wide / part).into_iter().filter(|vector| i64::from(*vector) * input.size() >= WORD_BYTES);
        let fits = |vector: &u32| {
            input.size() < WORD_BYTES && planner.choose("shorter vector loads", Benefit::Slight, loads(*vector))
        };
        (narrower.find(fits).unwrap_or(1), 1)
    };
    if vector > 1 {
        kept[last].input = 1.into();
    }
    if store > 1 {
        kept[last].output = 1.into();
    }

    let rows = dimension::numel(&reduced);
    let line = inner.size.floor_div(i64::from(vector));
    let total = dimension::numel(&kept[..last]) * &line;
    let access = i64::from(vector) * input.size();
    let in_flight = in_flight(policy, vector, input.size());
    let few = planner.choose("a thread for each result", Benefit::Large, [rows.le(policy.few_rows)]);
    let slots = if few {
        (accumulators / vector).clamp(1, in_flight / 2)
    } else if vector == 1
        && planner.choose("several results a thread", Benefit::Modest, [total.ge(WARP * i64::from(SCALAR_SLOTS))])
    {
        SCALAR_SLOTS.min(in_flight).min(accumulators)
    } else {
        1
    };
    let unroll = (in_flight / slots).min(if few { policy.few_rows as u32 } else { u32::MAX });

    let threads = planner.threads();
    let across = total.ceil_div(i64::from(slots));
    let (lanes, teams, wanted) = if few {
        (threads.into(), 1.into(), 1.into())
    } else {
        let loads = planner.loads(&(&across * &rows), unroll, policy.loads / i64::from(slots))?;
        let sharers = planner.define("sharers", rows.ceil_div(&loads))?;
        let deep = planner.power_of_two("deep", &sharers, threads)?;
        let narrowest = line.sym_min((policy.tile_bytes / access).clamp(1, WARP));
        let least = planner.define("least", SymInt::from(threads).floor_div(&deep).sym_max(narrowest))?;
        // A second tile that is not full would idle most of its threads, so one wider tile takes its results.
        let lanes = across.lt(&least * 2).select(across.sym_min(threads), &least);
        let lanes = planner.define("lanes", lanes.sym_max(1))?;
        let teams = planner.define("teams", SymInt::from(threads).floor_div(&lanes))?;
        let wanted = sharers.ceil_div(&teams);
        (lanes, teams, wanted)
    };
    let tiles = planner.define("tiles", total.ceil_div(&lanes * i64::from(slots)))?;
    let shape = Columns { vector, unroll, slots, store, gather: None };
    Grid { kept, reduced, line, lanes, teams, tiles, wanted }.decision(reduce, planner, shape, Inputs::default())
}

/// The accumulators that a thread has registers for.
fn accumulators(reduce: &Reduce, policy: &ColumnPolicy) -> u32 {
    (policy.registers * 4 / reduce.accumulator_bytes()).max(1)
}

/// The loads that a thread has in flight, each of `vector` elements of `size` bytes.
fn in_flight(policy: &ColumnPolicy, vector: u32, size: i64) -> u32 {
    match i64::from(vector) * size {
        ..=WORD_BYTES => policy.scalar_loads,
        // Such a vector's accumulators leave registers for half the loads.
        _ if vector == policy.registers => (policy.vector_loads / 2).max(2),
        _ => policy.vector_loads,
    }
}

/// Takes dense rows that are narrower than a block `vector` at a time, which makes them whole vectors.
fn joined(reduce: &Reduce, planner: &mut Planner, vector: u32) -> Result<Option<Decision>, Error> {
    let ([outer @ .., inner], [down], None) = (&reduce.kept[..], &reduce.reduced[..], reduce.fold.fill) else {
        return Ok(None);
    };
    let (policy, input, threads) = (&planner.policy.columns, &reduce.origin.input, planner.threads());
    let unroll = in_flight(policy, vector, input.size());
    let (line, groups) = (inner.size.clone(), down.size.floor_div(i64::from(vector)));
    let dense = [inner.input.sym_eq(1), down.input.sym_eq(&line), line.le(threads)];
    let large = [groups.ge(1), (&groups * &line).ge(threads * i64::from(unroll))];
    let aligned = input.aligned(vector, outer.iter().map(|dimension| &dimension.input));
    let conditions = dense.into_iter().chain(large).chain(aligned);
    if !planner.choose("narrow rows joined into vectors", Benefit::Slight, conditions) {
        return Ok(None);
    }
    let teams = planner.define("teams", SymInt::from(threads).floor_div(&line))?;
    let loads = planner.loads(&(dimension::numel(&reduce.kept) * &groups), unroll, policy.loads)?;
    let wanted = planner.define("sharers", groups.ceil_div(&loads))?.ceil_div(&teams);
    let kept = [outer, &[Dimension { input: 1.into(), ..inner.clone() }]].concat();
    let tiles = planner.define("tiles", dimension::numel(outer))?;
    let shape = Columns { vector: 1, unroll, slots: 1, store: 1, gather: Some((Gather::Joined, vector)) };
    // The joined rows reach no further, but a bound on their offsets counts one of them more.
    let axes = kept.iter().chain([down]).map(|dimension| (&dimension.size, &dimension.input));
    let reach = dimension::reach(axes) + &line * i64::from(vector);
    let grid = Grid { kept, reduced: vec![down.clone()], lanes: line.clone(), line, teams, tiles, wanted };
    let mut decision = grid.decision(reduce, planner, shape, Inputs::default())?;
    decision.extents.push(reach);
    Ok(Some(decision))
}

/// Takes a reduction of short runs that lie end to end along the kept dimension, such as batch norm on small images.
pub(super) fn pooled(reduce: &Reduce, planner: &mut Planner) -> Result<Option<Decision>, Error> {
    let (policy, input, threads) = (&planner.policy.columns, &reduce.origin.input, planner.threads());
    let vector = input.vector().min(accumulators(reduce, policy));
    let ([kept], [runs @ .., inner], None, 2..) = (&reduce.kept[..], &reduce.reduced[..], reduce.fold.fill, vector)
    else {
        return Ok(None);
    };
    if runs.is_empty() {
        return Ok(None);
    }
    let (length, count, rows) = (&inner.size, i64::from(vector), dimension::numel(runs));
    let (width, tile_vectors) = (&kept.size * length, policy.tile_bytes / (count * input.size()));
    let poor = (length % count).sym_ne(0) | length.lt(tile_vectors * count);
    let conditions = [inner.input.sym_eq(1), kept.input.sym_eq(length), length.le(threads), poor, kept.size.ge(count)];
    let aligned = input.aligned(vector, runs.iter().map(|dimension| &dimension.input).chain([&width]));
    if !planner.choose("short runs read end to end", Benefit::Slight, conditions.into_iter().chain(aligned)) {
        return Ok(None);
    }
    // A tile is a whole number of vectors' worth of runs.
    let packs =
        planner.define("packs", SymInt::from(tile_vectors).ceil_div(length).sym_min(threads / count).sym_max(1))?;
    let (lanes, wide_lanes) = (&packs * count, planner.define("wide_lanes", &packs * length)?);
    let teams = planner.define("teams", SymInt::from(threads).floor_div(&lanes))?;
    let wide_teams = planner.define("wide_teams", SymInt::from(threads).floor_div(&wide_lanes))?;
    let (unroll, total) = (in_flight(policy, vector, input.size()), width.floor_div(count));
    let loads = planner.loads(&(&total * &rows), unroll, policy.loads)?;
    let wanted = planner.define("sharers", rows.ceil_div(&loads))?.ceil_div(&wide_teams);
    let tiles = planner.define("tiles", kept.size.ceil_div(&lanes))?;

    let inputs = Inputs::default().divisor("length", length).index("wide_total", &total);
    let inputs = inputs.divisor("wide_lanes", &wide_lanes).index("wide_teams", &wide_teams);
    let shape = Columns { vector: 1, unroll, slots: 1, store: 1, gather: Some((Gather::Pooled, vector)) };
    let grid =
        Grid { kept: vec![kept.clone()], reduced: runs.to_vec(), line: kept.size.clone(), lanes, teams, tiles, wanted };
    grid.decision(reduce, planner, shape, inputs).map(Some)
}

/// The dimensions that a kernel walks, and how its threads and blocks are arranged over them.
struct Grid {
    kept: Vec<Dimension>,
    reduced: Vec<Dimension>,
    /// The slots along the innermost kept dimension.
    line: SymInt,
    lanes: SymInt,
    teams: SymInt,
    tiles: SymInt,
    /// The blocks that a tile has work for.
    wanted: SymInt,
}

impl Grid {
    fn decision(
        self,
        reduce: &Reduce,
        planner: &mut Planner,
        shape: Columns,
        mut inputs: Inputs,
    ) -> Result<Decision, Error> {
        let (Self { kept, reduced, line, lanes, teams, tiles, wanted }, policy) = (self, &planner.policy.columns);
        let last = kept.len() - 1;
        let (rows, total) = (dimension::numel(&reduced), dimension::numel(&kept[..last]) * &line);
        let bytes = &lanes * i64::from(shape.slots * shape.vector * reduce.accumulator_bytes());
        let wave = planner.policy.multiprocessors * policy.blocks_per_multiprocessor;
        let many = match shape.gather {
            Some(_) => (&tiles * &teams * policy.partials).ge(wave * policy.waves),
            None => tiles.gt(wave / 2) & tiles.le(wave * 2),
        };
        let (splits, workspace) = planner.splits(wanted, (&tiles, &bytes), many.select(wave * policy.waves, wave))?;

        inputs = inputs.dimensions("kept", &kept, last).dimensions("reduced", &reduced, reduced.len());
        inputs = if last > 0 { inputs.divisor("line", &line) } else { inputs.index("line", &line) };
        inputs = inputs.index("total", &total).index("rows", &rows).divisor("lanes", &lanes).index("teams", &teams);
        inputs = inputs.index("tiles", &tiles).divisor("splits", &splits);
        Ok(reduce.decision(ReduceStrategy::Columns(shape), tiles * splits, workspace, inputs))
    }
}
