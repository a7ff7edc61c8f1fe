//! Chooses the kernel for a graph with folds.

mod columns;
mod grid;
mod held;
mod narrow;
mod pooled;
mod rows;
mod run;
mod staged;
mod tile;
mod turned;

use symshape::{SymBool, SymInt};

pub(super) use self::narrow::narrowed;
use super::asker::{Asker, Decision};
use super::question::{Benefit, Question};
use super::vectors::Slots;
use super::walk::Walk;
use crate::Error;
use crate::dimension;
use crate::graph::Level;
use crate::plan::{Strategy, WORD_BYTES};

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Result<Decision, Error> {
    if walk.repeats.as_i64() == Some(0) {
        return Ok(empty(walk, asker));
    }
    if walk.is_batch_invariant {
        return rows::decide(walk, asker);
    }
    let is_across = is_across_results(walk, asker);
    if let Some(decision) = turned::decide(walk, asker, is_across)? {
        return Ok(decision);
    }
    if let Some(decision) = staged::decide(walk, asker, is_across)? {
        return Ok(decision);
    }
    match pooled::decide(walk, asker, is_across)? {
        Some(decision) => Ok(decision),
        None if is_across || has_tiny_runs(walk, asker) => columns::decide(walk, asker),
        None => rows::decide(walk, asker),
    }
}

/// Whether the runs are too short to be worth a thread's setting out, so that it should take several at once.
fn has_tiny_runs(walk: &Walk, asker: &mut Asker) -> bool {
    let (Some(_), Some(run), true) = (walk.kept.last(), walk.reduced.last(), walk.schedule.only_folds()) else {
        return false;
    };
    let vector = i64::from(walk[walk.lead].vector());
    let is_ragged = (&run.size % vector).sym_ne(0)
        | run[walk.lead].sym_ne(1)
        | SymBool::from(walk.reduced.len() > 1 && walk[walk.lead].size() >= WORD_BYTES) & run.size.le(vector);
    let is_tiny = [run.size.le(asker.policy.columns.tiny_run), is_ragged, !grid::is_sparse(walk, asker.policy, run)];
    asker.choose(Question::TinyRuns, Benefit::Slight, is_tiny)
}

/// Whether the lead's innermost dimension is a kept one.
fn is_across_results(walk: &Walk, asker: &mut Asker) -> bool {
    let (Some(kept), Some(reduced)) = (walk.kept.last(), walk.reduced.last()) else { return walk.reduced.is_empty() };
    let [kept, reduced] = [kept, reduced].map(|dimension| &dimension[walk.lead]);
    // Strides tie where a size is 1. Either way then serves, so a tie is not worth a variant.
    let is_inside = |a: &SymInt, b: &SymInt| a.ge(1) & a.le(b);
    let is_closer = kept.sym_ne(0) & (reduced.sym_eq(0) | kept.le(reduced));
    !asker.knows(&is_inside(reduced, kept)) && asker.choose(Question::AcrossResults, Benefit::Decisive, [is_closer])
}

/// A thread finishes each result from the identities.
fn empty(walk: &Walk, asker: &mut Asker) -> Decision {
    let kept = walk.at_least_one(&walk.kept);
    let roots: Vec<_> = walk.schedule.results.iter().map(|store| store.value).collect();
    let loads = walk.demand(&roots, Level::Result).loads;
    let is_used = |track| {
        walk.schedule.results.iter().any(|store| store.track == track) || loads.iter().any(|load| load.0 == track)
    };
    let mut slots = Slots::new(walk, kept.clone(), kept.len() - 1);
    slots.apart = walk.tracks().filter(|track| !is_used(*track)).collect();
    Decision {
        threads: asker.policy.threads,
        kept: asker.dimensions("kept", &walk.names(), &kept, 1..kept.len()),
        reduced: Vec::new(),
        vectors: slots.settle(asker),
        strategy: Strategy::Empty,
        blocks: dimension::numel(&kept).ceil_div(asker.threads()),
        workspace: 0.into(),
    }
}
