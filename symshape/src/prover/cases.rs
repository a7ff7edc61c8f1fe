//! Finds a choice that hides inside a division by a term, such as the `max` in `x % max(a, b)`.
//!
//! To the solver, two quotients are unrelated even on a branch where their operands are equal. Deciding the choice
//! first and rewriting makes them one atom.

use rustc_hash::FxHashSet;

use crate::term::{Arena, Cond, Kind, Node};

/// The condition that settles the innermost such choice.
pub(super) fn hidden_choice(arena: &Arena, conditions: &[Cond]) -> Option<Cond> {
    let mut pending: Vec<(&Node, bool)> = conditions.iter().filter_map(Cond::node).map(|node| (node, false)).collect();
    let (mut seen, mut choices) = (FxHashSet::default(), Vec::new());
    while let Some((node, hidden)) = pending.pop() {
        if !seen.insert((node, hidden)) {
            continue;
        }
        let hides = match node.kind() {
            Kind::Div(_, divisor) | Kind::Mod(_, divisor) => divisor.as_constant().is_none(),
            Kind::Min(..) | Kind::Max(..) | Kind::Select(..) if hidden => {
                choices.push(node);
                true
            }
            _ => false,
        };
        node.kind().for_each_child(|child| pending.push((child, hidden || hides)));
    }
    match choices.into_iter().min()?.kind() {
        Kind::Min(a, b) | Kind::Max(a, b) => Some(arena.le(a, b)),
        Kind::Select(condition, ..) => Some(condition.clone()),
        _ => None,
    }
}
