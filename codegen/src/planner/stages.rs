//! Planning from start to end: trace the program, settle what needs no kernel, order the dimensions, and decide.

use symshape::{Overlap, ShapeEnv, SymBool, SymInt, Symbol};

use super::asker::Asker;
use super::call::Call;
use super::policy::Policy;
use super::script::{Operand, Script};
use super::variant::{Draft, Variant};
use super::walk::Walk;
use super::{fold, map};
use crate::graph::{Nest, Role, TensorId};
use crate::host::phase;
use crate::program::{Tensor, Trace};
use crate::{Error, HostProgram, Otherwise};

/// The most variants of one call.
const MAX_VARIANTS: usize = 256;

/// Plans `call` for every value of its symbols that `env` allows, in at most `max_variants` variants.
///
/// At each such point exactly one variant's host program does not answer [`Mismatch`](crate::Outcome::Mismatch). Host
/// programs take the values of `inputs`, in that order. Hints are ignored and `env` gains no guards. The facts of
/// `env` and the call's alignment are trusted, not checked; sizes that must agree, and are not known to, are checked.
/// A reduction that may be empty needs a second variant even if `max_variants` is 1.
///
/// # Errors
/// If the program does not apply to the types or ranks, is refused at every point, or uses a symbol not in `inputs`.
pub fn cover(
    env: &ShapeEnv,
    call: &Call,
    inputs: &[Symbol],
    policy: &Policy,
    max_variants: usize,
) -> Result<Vec<Variant>, Error> {
    plan(&env.fork_without_hints(), call, inputs, None, policy, max_variants.clamp(1, MAX_VARIANTS))
}

/// Plans the one variant that the hints and `addresses` take. Without `addresses`, hints serve only to trace the
/// program, and up to `budget` variants cover the rest.
pub(super) fn plan(
    env: &ShapeEnv,
    call: &Call,
    symbols: &[Symbol],
    addresses: Option<&[u64]>,
    policy: &Policy,
    budget: usize,
) -> Result<Vec<Variant>, Error> {
    let mut traced = env.fork();
    let trace = call.trace(&mut traced)?;
    let mut env = if addresses.is_some() { env.fork() } else { env.fork_without_hints() };
    let operands = operands(&mut env, call, &trace, addresses)?;
    let mut script = Script::new(env, operands, symbols, addresses.is_some())?;
    script.is_just_in_time = call.is_just_in_time;
    for guard in traced.guards() {
        script.select(guard.condition().clone())?;
    }
    for requirement in &trace.requirements {
        script.require(vec![requirement.condition.clone()], Otherwise::Refuse, Some(requirement.message.clone()))?;
    }
    screen(&mut script, call, &trace.nest)?;
    if !script.goes_on() {
        return Ok(vec![Variant::idle(script)?]);
    }
    script.end_preamble();

    let has_elements = occupied(&trace.nest, |is_reduced| is_reduced);
    let nothing = script.branch(vec![!SymBool::all(has_elements.clone())])?;
    let mut variants = Vec::new();
    if let Some(mut script) = script.branch(has_elements)? {
        let mut walk = Walk::new(&script.env, call, &trace, &script.operands)?;
        script.prepare(policy, |asker| walk.order(asker))?;
        let budget = budget.saturating_sub(nothing.iter().count()).max(1);
        variants = explore(&script, &walk, policy, budget)?;
    }
    if let Some(mut script) = nothing {
        script.leads = variants.is_empty();
        let walk = Walk::new(&script.env, call, &trace, &script.operands)?.of_nothing();
        variants.extend(explore(&script, &walk, policy, 1)?);
    }
    Ok(variants)
}

/// Each tensor, with a symbol for its pointer's phase that is backed if the address is known.
fn operands(env: &mut ShapeEnv, call: &Call, trace: &Trace, addresses: Option<&[u64]>) -> Result<Vec<Operand>, Error> {
    let numbered = |output: usize| if trace.outputs.len() > 1 { format!("out{output}") } else { "out".into() };
    let names = call.op.inputs().iter().cloned().chain((0..trace.outputs.len()).map(numbered));
    let operand = |(number, (name, tensor)): (usize, (String, &Tensor))| {
        let size = tensor.dtype.size();
        let range = 0..(HostProgram::PHASE_BYTES / size) as i64;
        let mut symbol = format!("${name}_phase");
        while env.symbol(&symbol).is_some() {
            symbol.push('_');
        }
        let phase = match addresses {
            Some(addresses) => env.backed(&symbol, range, phase(addresses.get(number).copied().unwrap_or(0), size))?,
            None => env.unbacked(&symbol, range)?,
        };
        let promised = (call.promised_alignment(number)?.min(HostProgram::PHASE_BYTES) / size).max(1);
        env.assume(&(&phase % promised as i64).sym_eq(0))?;
        Ok(Operand { dtype: tensor.dtype, layout: tensor.layout.clone(), phase })
    };
    names.zip(call.inputs.iter().chain(&trace.outputs)).enumerate().map(operand).collect()
}

/// That each dimension which `is_picked`, by whether it is reduced, has elements.
fn occupied(nest: &Nest, is_picked: impl Fn(bool) -> bool) -> Vec<SymBool> {
    let picked = nest.sizes.iter().zip(&nest.reduced).filter(|(_, is_reduced)| is_picked(**is_reduced));
    picked.map(|(size, _): (&SymInt, _)| size.ge(1)).collect()
}

/// Ends the calls that write nothing, and refuses those whose writes no kernel could make.
fn screen(script: &mut Script, call: &Call, nest: &Nest) -> Result<(), Error> {
    let operands = script.operands.clone();
    let written = || {
        nest.graph.stores.iter().filter_map(|store| match nest.tracks[store.track.0].role {
            Role::Memory(TensorId(tensor)) => Some((store, &operands[tensor].layout)),
            _ => None,
        })
    };
    for (store, layout) in written().filter(|(store, _)| store.only.is_some()) {
        let is_visited = SymBool::all(occupied(nest, |is_reduced| !(is_reduced && store.per_result)));
        let message = "one result is empty and another is not; compute them in separate calls".to_owned();
        script.refuse_unless(is_visited | layout.is_empty(), message)?;
    }
    let stores_results = nest.graph.stores.iter().any(|store| store.per_result);
    script.require(occupied(nest, |is_reduced| !(is_reduced && stores_results)), Otherwise::NothingToDo, None)?;

    for (_, layout) in written() {
        // Just in time, a long proof would cost more than a test at each call.
        let is_disjoint = script.env.statically_known_true(&layout.is_contiguous())
            || script.domain().is_some() && layout.overlap(&script.env) == Overlap::No;
        if script.goes_on() && !is_disjoint {
            let message =
                format!("`{}` would write to a layout whose elements may overlap; write to a dense tensor", call.op);
            script.refuse_unless(layout.is_non_overlapping(), message)?;
        }
    }
    Ok(())
}

/// Decides down each branch that `budget` affords.
fn explore(script: &Script, walk: &Walk, policy: &Policy, budget: usize) -> Result<Vec<Variant>, Error> {
    let branches = script.env.explore(budget, |env| {
        let mut asker = Asker::new(env, policy, script.domain());
        asker.record.extents = walk.extents(&walk.dimensions());
        let narrowed = fold::narrowed(walk, &mut asker);
        let walk = narrowed.as_ref().unwrap_or(walk);
        let decide = if walk.graph.folds.is_empty() { map::decide } else { fold::decide };
        decide(walk, &mut asker).map(|decision| Draft::new(walk, asker, decision))
    });
    let mut variants = Vec::new();
    for branch in branches {
        let draft = branch.value?;
        let mut script = script.continued(branch.env, &draft.record.definitions);
        script.leads &= variants.is_empty();
        variants.push(Variant::launching(script, walk, draft)?);
    }
    Ok(variants)
}
