//! Turns the questions that a piece of code leaves undecided into a decision tree.

use super::{Origin, ShapeEnv};
use crate::prover::Effort;
use crate::sym::SymBool;

/// One leaf of [`ShapeEnv::explore`]'s tree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Branch<T> {
    /// The environment after the run. Its [`guards`](ShapeEnv::guards) are the conditions of the branch.
    pub env: ShapeEnv,
    /// What the run returned.
    pub value: T,
    /// The questions that were left at their default.
    pub open: Vec<SymBool>,
}

/// What an environment keeps for `explore`.
#[derive(Clone, Default)]
pub(super) struct Notes {
    /// Conditions known to hold, which must be answered so whatever the prover can see.
    forced: Vec<SymBool>,
    /// Undecided questions and their benefits, in the order first asked. `None` outside `explore`.
    open: Option<Vec<(SymBool, u32)>>,
}

impl Notes {
    pub fn inherited(&self) -> Self {
        Self { forced: self.forced.clone(), open: None }
    }

    pub fn forced(&self, question: &SymBool) -> Option<bool> {
        let asked = question.0.value();
        let known = self.forced.iter().map(|known| known.0.value()).find(|known| known.node() == asked.node())?;
        Some(*known == *asked).filter(|_| question.0.error().is_none())
    }

    fn note(&mut self, question: &SymBool, benefit: u32) {
        let Some(open) = self.open.as_mut().filter(|_| question.0.error().is_none()) else { return };
        match open.iter_mut().find(|(other, _)| other.0.value().node() == question.0.value().node()) {
            Some((_, greatest)) => *greatest = benefit.max(*greatest),
            None => open.push((question.clone(), benefit)),
        }
    }
}

/// A leaf, with what is needed to split it.
struct Leaf<T> {
    /// The environment before the run.
    start: ShapeEnv,
    depth: u32,
    branch: Branch<T>,
    benefits: Vec<u32>,
}

impl<T> Leaf<T> {
    fn run(start: ShapeEnv, depth: u32, run: &mut impl FnMut(&mut ShapeEnv) -> T) -> Self {
        let mut env = start.clone();
        env.exploration.open = Some(Vec::new());
        let value = run(&mut env);
        let (open, benefits) = env.exploration.open.take().unwrap_or_default().into_iter().unzip();
        Self { start, depth, branch: Branch { env, value, open }, benefits }
    }

    /// The first question of the greatest benefit, and that benefit discounted by the depth.
    fn best(&self) -> Option<(usize, f64)> {
        let (at, benefit) = self.benefits.iter().enumerate().rev().max_by_key(|(_, benefit)| **benefit)?;
        (*benefit > 0).then(|| (at, f64::from(*benefit) / f64::from(self.depth + 1)))
    }

    /// The environments in which a question holds and in which it does not, without any that is refuted.
    fn sides(&self, question: &SymBool) -> Vec<ShapeEnv> {
        // Where the question has no value it was given its default, so that side takes those points.
        let total = question.definedness() & question;
        let side = |(condition, answer): (SymBool, SymBool)| {
            let mut env = self.start.clone();
            env.record_guard(condition, Origin::Described("explore".into())).ok()?;
            env.exploration.forced.push(answer);
            Some(env).filter(|env| !env.is_refuted())
        };
        let total = SymBool::of(self.start.arena(), total.0.value().into_owned());
        [(total.clone(), question.clone()), (!total, !question)].into_iter().filter_map(side).collect()
    }
}

impl ShapeEnv {
    /// [`guard_or_false`](Self::guard_or_false), which also tells [`explore`](Self::explore) what it would gain by
    /// deciding the question. A benefit of 0 is never worth a branch.
    #[track_caller]
    pub fn prefer(&mut self, question: &SymBool, benefit: u32) -> bool {
        self.decide(question, Effort::MODERATE).unwrap_or_else(|| {
            self.exploration.note(question, benefit);
            false
        })
    }

    /// Runs `run` in a fork, then again on both sides of each question that it left undecided, the greatest benefit
    /// first, until there are `max_leaves` branches. Their guards partition the domain.
    ///
    /// A benefit counts for less the deeper its leaf is. Sides that the prover refutes are dropped. The side where a
    /// question holds comes before the other.
    ///
    /// ```
    /// # let mut env = symshape::ShapeEnv::new();
    /// let n = env.unbacked("n", 1..)?;
    /// let branches = env.explore(8, |env| [8, 4].into_iter().find(|w| env.guard_or_false(&(&n % *w).sym_eq(0))));
    /// assert_eq!(branches.iter().map(|branch| branch.value).collect::<Vec<_>>(), [Some(8), Some(4), None]);
    /// # Ok::<(), symshape::Error>(())
    /// ```
    pub fn explore<T>(&self, max_leaves: usize, mut run: impl FnMut(&mut ShapeEnv) -> T) -> Vec<Branch<T>> {
        let mut leaves = vec![Leaf::run(self.fork(), 0, &mut run)];
        // A split with one side refuted adds no leaf, and `run` could raise such questions for ever.
        let mut splits_left = max_leaves.saturating_mul(8);
        while leaves.len() < max_leaves && splits_left > 0 {
            splits_left -= 1;
            let candidates = leaves.iter().enumerate().filter_map(|(at, leaf)| Some((at, leaf.best()?)));
            let Some((at, (question, _))) = candidates.rev().max_by(|a, b| a.1.1.total_cmp(&b.1.1)) else { break };
            let leaf = &mut leaves[at];
            let sides = leaf.sides(&leaf.branch.open[question]);
            if sides.is_empty() {
                leaf.benefits.fill(0);
                continue;
            }
            let depth = leaf.depth + u32::from(sides.len() > 1);
            leaves.splice(at..=at, sides.into_iter().map(|side| Leaf::run(side, depth, &mut run)));
        }
        leaves.into_iter().map(|leaf| leaf.branch).collect()
    }
}
