//! Shapes the kernel for a reduction whose innermost dimension is kept.
//!
//! A block is `lanes` threads across the results by `teams` down the reduced rows, and the host chooses both.

use symshape::SymInt;

use super::planner::{Benefit, Decision, Inputs, Planner};
use super::reduce::{Reduce, at_least_one};
use super::{Columns, ReduceStrategy};
use crate::Error;
use crate::dimension;
use crate::ir::WARP;

/// The results that a thread owns when it reads single elements of wide rows.
const SCALAR_SLOTS: u32 = 4;

pub(super) fn decide(reduce: &Reduce, planner: &mut Planner) -> Result<Decision, Error> {
    let (policy, input, output) = (&planner.policy.columns, &reduce.origin.input, &reduce.origin.output);
    let (mut kept, reduced) = (at_least_one(&reduce.kept), at_least_one(&reduce.reduced));
    let last = kept.len() - 1;
    let inner = kept[last].clone();

    let accumulators = (policy.registers * 4 / reduce.accumulator_bytes()).max(1);
    let wide = input.vector().min(accumulators);
    let wide_store = output.vector().min(wide);
    let steps = kept[..last].iter().chain(&reduced).map(|dimension| &dimension.input).chain([&inner.size]);
    let loads = [vec![inner.input.sym_eq(1)], input.aligned(wide, steps)].concat();
    let stores =
        [vec![inner.output.sym_eq(1)], output.aligned(wide_store, kept[..last].iter().map(|d| &d.output))].concat();
    let (vector, store) = if wide == 1 {
        (1, 1)
    } else if planner.choose("vector loads and stores", Benefit::Large, [&loads[..], &stores].concat()) {
        (wide, wide_store)
    } else {
        (if planner.choose("vector loads", Benefit::Slight, loads) { wide } else { 1 }, 1)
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
    let in_flight = match access {
        ..=4 => policy.scalar_loads,
        // Such a vector's accumulators leave registers for half the loads.
        _ if vector == policy.registers => (policy.vector_loads / 2).max(2),
        _ => policy.vector_loads,
    };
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
    let bytes = &lanes * i64::from(slots * vector * reduce.accumulator_bytes());
    let wave = planner.policy.multiprocessors * policy.blocks_per_multiprocessor;
    let blocks = (tiles.gt(wave / 2) & tiles.le(wave * 2)).select(wave * policy.waves, wave);
    let (splits, workspace) = planner.splits(wanted, (&tiles, &bytes), blocks)?;

    let mut inputs = Inputs::default().dimensions("kept", &kept, last).dimensions("reduced", &reduced, reduced.len());
    inputs = if last > 0 { inputs.divisor("line", &line) } else { inputs.index("line", &line) };
    inputs = inputs.index("total", &total).index("rows", &rows).divisor("lanes", &lanes).index("teams", &teams);
    inputs = inputs.index("tiles", &tiles).divisor("splits", &splits);
    let strategy = ReduceStrategy::Columns(Columns { vector, unroll, slots, store });
    Ok(reduce.decision(strategy, tiles * splits, workspace, inputs))
}
