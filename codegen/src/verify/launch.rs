//! Proves that the host program keeps the kernel's contract, and gives it memory that holds its views.

use symshape::{Layout, ShapeEnv, SymBool, SymInt, Symbol, Verdict};

use super::{Effort, Verification, terms};
use crate::ir::{Function, Parameter, Space};
use crate::plan::Evidence;
use crate::{Error, WORKSPACE_COUNTER_BYTES};

/// How many of the host's definitions are unfolded one at a time before the rest are.
const SINGLE_STEPS: usize = 3;

/// The most definitions that the prover can take at once. A host program that sorts dimensions has many more.
const MAX_UNFOLDED: usize = 20;

/// Proves `claim` from as few of the host's definitions as will do, the latest first: the others only distract.
fn prove(env: &ShapeEnv, evidence: &Evidence, effort: &Effort, claim: &SymBool) -> Option<Verdict> {
    let (mut env, mut mentioned, mut steps) = (env.fork(), claim.symbols(), 0);
    let mut verdict = effort.prove(&env, claim);
    let mut unused = evidence.definitions.iter().rev();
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
    if evidence.definitions.len() > MAX_UNFOLDED {
        return None;
    }
    // A point refutes the claim only if it satisfies every definition.
    for definition in &evidence.definitions {
        env.assume(&definition.symbol.sym_eq(&definition.value)).ok()?;
    }
    effort.prove(&env, claim)
}

pub(super) fn verify(function: &Function, evidence: &Evidence, verification: &mut Verification) -> Result<(), Error> {
    let (env, effort) = (evidence.env.fork_without_hints(), Effort::default());
    let mut oblige =
        |claim: SymBool, what: &str| verification.record(&claim, prove(&env, evidence, &effort, &claim), what);

    let parameters = function.parameters.iter().filter_map(|parameter| match parameter {
        Parameter::Index(symbol) | Parameter::Divisor(symbol) => Some(symbol),
        Parameter::Pointer(_) | Parameter::Real => None,
    });
    let arguments: Vec<(&Symbol, &SymInt)> = parameters.zip(&evidence.arguments).collect();
    let lookup =
        |symbol: &Symbol| arguments.iter().find(|(known, _)| *known == symbol).map(|(_, value)| (*value).clone());
    let term = |tree| terms::integer(tree, &lookup);

    let greatest = i64::MAX >> (64 - function.width.bits());
    for (_, value) in arguments.iter().filter(|_| greatest < i64::MAX) {
        oblige(value.ge(-greatest) & value.le(greatest), "an argument fits the index width");
    }
    for clause in &function.contract {
        oblige(terms::condition(clause, &lookup)?, "the host keeps the contract");
    }
    oblige(evidence.blocks.le(term(&function.blocks)?), "the grid is no larger than the kernel expects");

    for view in &function.views {
        let (sizes, strides): (Vec<_>, Vec<_>) =
            view.axes.iter().map(|(size, stride)| (term(size), term(stride))).unzip();
        let [sizes, strides] = [sizes, strides].map(|terms| terms.into_iter().collect::<Result<Vec<_>, _>>());
        let (first, last) = Layout::new(sizes?, strides?)?.span();
        let (pointer, layout) = match view.space {
            Space::Shared => continue,
            Space::Input => &evidence.tensors[0],
            Space::Output => &evidence.tensors[1],
            Space::Workspace => {
                // The kernel touches the workspace only where `splits` is more than 1, as `body` proves.
                let splits = arguments.iter().find(|(symbol, _)| crate::ir::source_name(symbol) == "splits");
                let unused = splits.map_or(false.into(), |(_, splits)| splits.le(1));
                let needed = (last + 1) * i64::from(view.element.bytes) + WORKSPACE_COUNTER_BYTES as i64;
                oblige(unused | needed.le(&evidence.workspace), "the workspace holds the partial results");
                continue;
            }
        };
        let (least, greatest) = layout.span();
        oblige((&pointer.offset + first).ge(least), &format!("{} starts inside its tensor", view.name));
        oblige((&pointer.offset + last).le(greatest), &format!("{} ends inside its tensor", view.name));
        let misalignment = (&pointer.phase + &pointer.offset - term(&view.phase)?) % i64::from(view.alignment);
        oblige(misalignment.sym_eq(0), &format!("{} is aligned as the kernel expects", view.name));
    }
    Ok(())
}
