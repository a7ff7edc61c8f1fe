//! Proves that the host program keeps the kernel's contract, and gives it memory that holds its views.

use symshape::{Layout, ShapeEnv, SymBool, SymInt, Symbol, Verdict};

use super::outcome::{Effort, Verification};
use super::terms;
use crate::graph::Role;
use crate::ir::{Function, Parameter, Space};
use crate::plan::{Evidence, Plan, Rearrangement};
use crate::{Argument, Error, WORKSPACE_COUNTER_BYTES};

/// How many of the host's definitions are unfolded one at a time before the rest are.
const SINGLE_STEPS: usize = 3;

/// Proves `claim` from as few of the host's definitions as will do, the latest first: the others only distract.
fn prove(env: &ShapeEnv, evidence: &Evidence, effort: &Effort, claim: &SymBool) -> Option<Verdict> {
    let (mut env, mut mentioned, mut steps) = (env.fork(), claim.symbols(), 0);
    let mut verdict = effort.prove(&env, claim);
    // The ordering has too many definitions to unfold, and `rearranged` has summed them up.
    let ordering = evidence.rearrangements.last().map_or(0, |step| step.definitions.end);
    let mut unused = evidence.definitions[ordering..].iter().rev();
    while steps < SINGLE_STEPS && !matches!(verdict, Some(Verdict::True)) {
        let is_mentioned = |symbol: &SymInt| symbol.as_symbol().is_some_and(|symbol| mentioned.contains(&symbol));
        let Some(definition) = unused.find(|definition| is_mentioned(&definition.symbol)) else { break };
        env.assume(&definition.symbol.sym_eq(&definition.value)).ok()?;
        mentioned.extend(definition.value.symbols());
        (verdict, steps) = (effort.prove(&env, claim), steps + 1);
    }
    if matches!(verdict, Some(Verdict::True)) {
        return verdict;
    }
    for definition in &evidence.definitions[ordering..] {
        env.assume(&definition.symbol.sym_eq(&definition.value)).ok()?;
    }
    // A point refutes the claim only if it satisfies every definition.
    effort.prove(&env, claim).filter(|verdict| ordering == 0 || *verdict == Verdict::True)
}

/// Proves `claim` in each case of which of `sizes` are 1. The strides of those are arbitrary, which can stop the prover.
fn prove_by_cases(
    env: &ShapeEnv,
    evidence: &Evidence,
    effort: &Effort,
    claim: &SymBool,
    sizes: &[SymInt],
) -> Option<Verdict> {
    let verdict = prove(env, evidence, effort, claim);
    let (None, [size, others @ ..], false) = (&verdict, sizes, effort.is_spent()) else { return verdict };
    let holds_if = |case: SymBool| {
        let mut env = env.fork();
        env.assume(&case).is_err() || prove_by_cases(&env, evidence, effort, claim, others) == Some(Verdict::True)
    };
    (holds_if(size.sym_eq(1)) && holds_if(size.sym_ne(1))).then_some(Verdict::True)
}

/// How far a step moves the first and the last offset of each tensor.
fn drifts(Rearrangement { before, after, .. }: &Rearrangement) -> impl Iterator<Item = SymInt> {
    before.iter().zip(after).flat_map(|(before, after)| {
        let (before, after) = (before.span(), after.span());
        [after.0 - before.0, after.1 - before.1]
    })
}

/// Proves, a step and a branch at a time, that ordering the dimensions moves no end of a tensor. Gives the sum of that.
fn rearranged(env: &ShapeEnv, evidence: &Evidence, effort: &Effort, verification: &mut Verification) -> Vec<SymBool> {
    let mut totals = vec![SymInt::from(0); 2 * evidence.tensors.len()];
    for step in evidence.rearrangements.iter() {
        let still: Vec<_> = drifts(step).map(|drift| drift.sym_eq(0)).collect();
        let holds = (0..1 << step.tests.len()).all(|branch: usize| {
            let side = |(at, test): (usize, &SymBool)| if branch >> at & 1 == 1 { test.clone() } else { !test };
            let definitions = evidence.definitions[step.definitions.clone()].iter();
            let definitions = definitions.map(|definition| definition.symbol.sym_eq(&definition.value));
            let mut env = env.fork();
            let possible =
                step.tests.iter().enumerate().map(side).chain(definitions).all(|fact| env.assume(&fact).is_ok());
            !possible
                || still.iter().all(|claim| effort.prove(&env, claim) == Some(Verdict::True) || !env.is_consistent())
        });
        verification.record(&SymBool::all(still), holds.then_some(Verdict::True), "ordering keeps a tensor's ends");
        totals.iter_mut().zip(drifts(step)).for_each(|(total, drift)| *total = &*total + drift);
    }
    totals.iter().map(|total| total.sym_eq(0)).collect()
}

/// Whether each argument that the host passes is of the kind, and the width, of the parameter that takes it.
fn arguments_match(plan: &Plan, function: &Function, arguments: &[Argument]) -> bool {
    let mut arguments = arguments.iter().copied();
    let all_match = function.parameters.iter().all(|parameter| match (parameter, arguments.next()) {
        (Parameter::Pointer { track, .. }, Some(argument)) => {
            matches!((plan.tracks[track.0].role, argument.as_pointer()), (Role::Memory(own), Some((passed, _))) if own.0 == passed)
        }
        (Parameter::Workspace, Some(Argument::Workspace)) | (Parameter::Index(_), Some(Argument::Pass)) => true,
        (Parameter::Scalar(_, ty), Some(Argument::Parameter | Argument::Float(_))) => ty.is_float() && ty.bytes() == 8,
        (Parameter::Scalar(_, ty), Some(Argument::Int(_, width))) => !ty.is_float() && 8 * ty.bytes() == width.bits(),
        (Parameter::Index(_), Some(Argument::Int(_, width))) => width == function.width,
        (Parameter::Divisor(_), Some(Argument::Int(value, width))) => {
            width == function.width
                && arguments.next() == Some(Argument::Multiplier(value, width))
                && arguments.next() == Some(Argument::Shift(value))
        }
        _ => false,
    });
    all_match && arguments.next().is_none()
}

pub(super) fn verify(
    plan: &Plan,
    function: &Function,
    evidence: &Evidence,
    verification: &mut Verification,
) -> Result<(), Error> {
    let (env, effort) = (evidence.env.fork_without_hints(), Effort::default());
    let mut ordered = env.fork();
    match rearranged(&env, evidence, &effort, verification).iter().try_for_each(|fact| ordered.assume(fact)) {
        // No ordering passes the guards, so nothing is ever launched.
        Err(symshape::Error::Contradiction(_)) => return Ok(()),
        assumed => assumed?,
    }
    let mut ends = Vec::new();
    let mut oblige = |env: &ShapeEnv, claim: SymBool, what: &str| {
        verification.record(&claim, prove(env, evidence, &effort, &claim), what);
    };

    oblige(&env, arguments_match(plan, function, &evidence.arguments).into(), "the arguments match the parameters");
    let parameters = function.parameters.iter().filter_map(|parameter| match parameter {
        Parameter::Index(symbol) | Parameter::Divisor(symbol) => Some(symbol),
        _ => None,
    });
    let arguments: Vec<(&Symbol, &SymInt)> = parameters.zip(&evidence.indices).collect();
    let lookup =
        |symbol: &Symbol| arguments.iter().find(|(known, _)| *known == symbol).map(|(_, value)| (*value).clone());
    let term = |tree| terms::integer(tree, &lookup);

    let mut kept = env.fork();
    for clause in &function.contract {
        let clause = terms::condition(clause, &lookup)?;
        oblige(&env, clause.clone(), "the host keeps the contract");
        // A clause that does not hold is reported above, whatever follows from it.
        kept.assume(&clause).ok();
    }
    let greatest = function.width.greatest();
    for (_, value) in arguments.iter().filter(|_| greatest < i64::MAX) {
        oblige(&kept, value.ge(-greatest) & value.le(greatest), "an argument fits the index width");
    }
    oblige(&env, evidence.blocks.le(term(&function.blocks)?), "the grid is no larger than the kernel expects");

    for view in &function.views {
        let (sizes, strides): (Vec<_>, Vec<_>) =
            view.axes.iter().map(|(size, stride)| (term(size), term(stride))).unzip();
        let [sizes, strides] = [sizes, strides].map(|terms| terms.into_iter().collect::<Result<Vec<_>, _>>());
        let (first, last) = Layout::new(sizes?, strides?)?.span();
        let (pointer, layout) = match view.space {
            Space::Shared | Space::Cluster => continue,
            Space::Tensor(track) => evidence.tensors[track.0]
                .as_ref()
                .ok_or_else(|| Error::Internal(format!("{} is no tensor", view.name)))?,
            Space::Workspace => {
                // The kernel touches the workspace only where it says that there is one, as `body` proves.
                let unused = !terms::condition(&function.has_workspace, &lookup)?;
                let needed = (last + 1) * i64::from(view.element.bytes) + WORKSPACE_COUNTER_BYTES as i64;
                oblige(&env, unused | needed.le(&evidence.workspace), "the workspace holds the partial results");
                continue;
            }
        };
        let layout = layout.reduced(&env);
        let (least, greatest) = layout.span();
        oblige(&ordered, (&pointer.offset + first).ge(least), &format!("{} starts inside its tensor", view.name));
        ends.push(((&pointer.offset + last).le(greatest), layout, &view.name));
        let misalignment = (&pointer.phase + &pointer.offset - term(&view.phase)?) % i64::from(view.alignment);
        oblige(&env, misalignment.sym_eq(0), &format!("{} is aligned as the kernel expects", view.name));
    }
    for (claim, layout, name) in ends {
        let verdict = prove_by_cases(&ordered, evidence, &effort, &claim, layout.sizes());
        verification.record(&claim, verdict, &format!("{name} ends inside its tensor"));
    }
    Ok(())
}
