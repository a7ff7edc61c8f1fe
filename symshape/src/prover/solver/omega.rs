//! Decides a conjunction of linear constraints over the integers, after Pugh's Omega test.
//!
//! Equalities go by unimodular changes of variable, and inequalities by Fourier-Motzkin elimination with each result
//! rounded. A contradiction there is final. Otherwise the variables get values in reverse order; only if one has no
//! integer to take does the search split.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::row::{Levels, Row, Terms};
use crate::number::Int;

/// With more variables than this that can move one way freely, all of them are set to their bounds at once.
const MANY: usize = 24;
const MAX_ROWS: usize = 1 << 16;
const MAX_NESTING: usize = 96;

/// Why there is no solution to give.
#[derive(Clone, Copy)]
pub(super) enum Failure {
    /// None exists, given these decisions.
    Refuted(Levels),
    GaveUp,
}

#[derive(Clone, Default)]
pub(super) struct System {
    pub zeros: Vec<Row>,
    pub non_negatives: Vec<Row>,
}

/// How to recover a variable from those that remained.
enum Step {
    /// It gains the value of the row's other terms. If `replaces`, it is then that value alone.
    Shift { variable: usize, by: Row, replaces: bool },
    /// It takes an integer that satisfies the rows.
    Choose(usize, Vec<Row>),
}

/// How a variable occurs in the inequalities.
#[derive(Clone, Default)]
struct Uses {
    lower: Vec<usize>,
    upper: Vec<usize>,
    /// Whether some coefficient on each side is not a unit.
    coarse: [bool; 2],
}

impl Uses {
    fn is_exact(&self) -> bool {
        self.coarse != [true; 2]
    }

    /// The rows that eliminating it would add.
    fn growth(&self) -> isize {
        let (lower, upper) = (self.lower.len() as isize, self.upper.len() as isize);
        lower * upper - lower - upper
    }

    fn rows(&self) -> impl Iterator<Item = usize> {
        self.lower.iter().chain(&self.upper).copied()
    }
}

pub(super) struct Omega<'a> {
    /// For each variable, the value that a solution should keep near.
    pub preferred: &'a [Int],
    pub budget: &'a mut usize,
}

impl Omega<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), Failure> {
        *self.budget = self.budget.saturating_sub(steps);
        if *self.budget == 0 { Err(Failure::GaveUp) } else { Ok(()) }
    }

    pub fn solve(&mut self, mut system: System, nesting: usize) -> Result<Vec<Int>, Failure> {
        if nesting > MAX_NESTING {
            return Err(Failure::GaveUp);
        }
        self.spend(self.preferred.len())?;
        let mut steps = Vec::new();
        let mut values = loop {
            while let Some(zero) = system.zeros.pop() {
                self.eliminate_equality(zero, &mut system, &mut steps)?;
            }
            self.merge_parallel(&mut system)?;
            if !system.zeros.is_empty() {
                continue;
            }
            self.spend(self.preferred.len() / 4)?;
            let uses = self.uses(&system.non_negatives);
            let best = uses.iter().min_by_key(|(variable, uses)| (!uses.is_exact(), uses.growth(), *variable));
            match best {
                None => break self.preferred.to_vec(),
                Some((_, best)) if best.is_exact() => self.eliminate_exactly(&uses, &mut system, &mut steps)?,
                Some((variable, uses)) => break self.eliminate_roughly(*variable, uses, system, nesting)?,
            }
        };
        for step in steps.iter().rev() {
            match step {
                Step::Shift { variable, by, replaces } => {
                    let kept = if *replaces { Int::ZERO } else { values[*variable].clone() };
                    values[*variable] = kept + by.value_without(*variable, &values);
                }
                Step::Choose(variable, rows) => {
                    self.choose(*variable, rows.iter(), &mut values).map_err(|_| Failure::GaveUp)?
                }
            }
        }
        Ok(values)
    }

    /// Reduces the coefficients as Euclid's algorithm does until one is a unit, and then solves for that variable.
    fn eliminate_equality(&mut self, mut zero: Row, system: &mut System, steps: &mut Vec<Step>) -> Result<(), Failure> {
        loop {
            if !zero.tighten() {
                return Err(Failure::Refuted(zero.levels));
            }
            let Some((variable, least)) = zero.terms.iter().rev().min_by_key(|term| term.1.abs()).cloned() else {
                return Ok(());
            };
            let replaces = least.is_unit();
            let nearest = |value: &Int| -(value * 2 + &least).div_floor(&(&least * 2));
            let others = zero.terms.iter().filter(|term| replaces || term.0 != variable);
            let terms = others.map(|term| (term.0, nearest(&term.1))).filter(|term| !term.1.is_zero()).collect();
            // A change of variable assumes nothing.
            let by = Row { terms, constant: nearest(&zero.constant), levels: if replaces { zero.levels } else { 0 } };
            self.spend(system.zeros.len() + system.non_negatives.len())?;
            for row in system.zeros.iter_mut().chain(&mut system.non_negatives).chain([&mut zero]) {
                if let Some(coefficient) = row.coefficient(variable) {
                    *row = row.combine(&Int::ONE, &by, coefficient);
                    self.spend(row.cost())?;
                }
            }
            steps.push(Step::Shift { variable, by, replaces });
        }
    }

    /// Keeps the tightest of parallel inequalities, and finds opposite ones that meet or cross.
    fn merge_parallel(&mut self, system: &mut System) -> Result<(), Failure> {
        let rows = std::mem::take(&mut system.non_negatives);
        let mut places = FxHashMap::<Terms, usize>::with_capacity_and_hasher(rows.len(), Default::default());
        let mut bands: Vec<[Option<Row>; 2]> = Vec::with_capacity(rows.len());
        for mut row in rows {
            self.spend(row.cost())?;
            row.tighten();
            let Some(flipped) = row.terms.first().map(|term| term.1.is_negative()) else {
                if row.constant.is_negative() {
                    return Err(Failure::Refuted(row.levels));
                }
                continue;
            };
            let at = match places.entry(if flipped { row.at_most(&Int::ZERO).terms } else { row.terms.clone() }) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    bands.push([None, None]);
                    *new.insert(bands.len() - 1)
                }
            };
            let side = &mut bands[at][usize::from(flipped)];
            if side.as_ref().is_none_or(|old| (&row.constant, row.levels) < (&old.constant, old.levels)) {
                *side = Some(row);
            }
        }
        for band in bands {
            match band {
                [Some(a), Some(b)] if !(&a.constant + &b.constant).is_positive() => {
                    let levels = a.levels | b.levels;
                    if (&a.constant + &b.constant).is_negative() {
                        return Err(Failure::Refuted(levels));
                    }
                    system.zeros.push(Row { levels, ..a });
                }
                sides => system.non_negatives.extend(sides.into_iter().flatten()),
            }
        }
        Ok(())
    }

    fn uses(&self, rows: &[Row]) -> Vec<(usize, Uses)> {
        let mut uses = vec![Uses::default(); self.preferred.len()];
        for (at, row) in rows.iter().enumerate() {
            for (variable, coefficient) in &row.terms {
                let (uses, upper) = (&mut uses[*variable], coefficient.is_negative());
                if upper { &mut uses.upper } else { &mut uses.lower }.push(at);
                uses.coarse[usize::from(upper)] |= !coefficient.is_unit();
            }
        }
        uses.into_iter().enumerate().filter(|(_, uses)| uses.rows().next().is_some()).collect()
    }

    /// Every combination of a lower and an upper bound on the variable.
    fn shadow(&mut self, variable: usize, uses: &Uses, rows: &[Row], into: &mut Vec<Row>) -> Result<(), Failure> {
        if into.len() + uses.lower.len() * uses.upper.len() > MAX_ROWS {
            return Err(Failure::GaveUp);
        }
        for (lower, upper) in uses.lower.iter().flat_map(|l| uses.upper.iter().map(move |u| (&rows[*l], &rows[*u]))) {
            let (a, b) = magnitudes(variable, lower, upper);
            self.spend(lower.cost() + upper.cost())?;
            into.push(lower.combine(&b, upper, &a));
        }
        Ok(())
    }

    /// Eliminates the best variable whose shadow is exact, with any others that add no rows and share none.
    fn eliminate_exactly(
        &mut self,
        uses: &[(usize, Uses)],
        system: &mut System,
        steps: &mut Vec<Step>,
    ) -> Result<(), Failure> {
        if pin_monotone(uses, &mut system.non_negatives, steps) {
            return Ok(());
        }
        let mut exact: Vec<_> = uses.iter().filter(|(_, uses)| uses.is_exact()).collect();
        exact.sort_by_key(|(_, uses)| uses.growth());
        let rows = std::mem::take(&mut system.non_negatives);
        let mut taken = vec![false; rows.len()];
        for (count, (variable, uses)) in exact.into_iter().enumerate() {
            if count == 0 || uses.growth() <= 0 && uses.rows().all(|at| !taken[at]) {
                uses.rows().for_each(|at| taken[at] = true);
                self.shadow(*variable, uses, &rows, &mut system.non_negatives)?;
                steps.push(Step::Choose(*variable, uses.rows().map(|at| rows[at].clone()).collect()));
            }
        }
        system.non_negatives.extend(rows.into_iter().zip(taken).filter(|(_, taken)| !taken).map(|(row, _)| row));
        Ok(())
    }

    /// Eliminates a variable whose shadow may hold points with no integer above them.
    fn eliminate_roughly(
        &mut self,
        variable: usize,
        uses: &Uses,
        system: System,
        nesting: usize,
    ) -> Result<Vec<Int>, Failure> {
        let rows = &system.non_negatives;
        let mut shadow: Vec<_> = rows.iter().filter(|row| row.coefficient(variable).is_none()).cloned().collect();
        self.shadow(variable, uses, rows, &mut shadow)?;
        let mut values = self.solve(System { zeros: Vec::new(), non_negatives: shadow }, nesting + 1)?;
        let Err((lower, upper)) = self.choose(variable, uses.rows().map(|at| &rows[at]), &mut values) else {
            return Ok(values);
        };
        let mut refuted = Ok(lower.levels | upper.levels);
        for case in cases(variable, uses, rows, lower, upper) {
            let mut branch = system.clone();
            branch.non_negatives.push(case);
            match self.solve(branch, nesting + 1) {
                Ok(values) => return Ok(values),
                Err(Failure::Refuted(levels)) => refuted = refuted.map(|others| others | levels),
                Err(Failure::GaveUp) => refuted = Err(Failure::GaveUp),
            }
        }
        Err(refuted.map_or(Failure::GaveUp, Failure::Refuted))
    }

    /// Gives the variable the allowed integer nearest to its preferred one, or else the two rows that leave none.
    fn choose<'r>(
        &self,
        variable: usize,
        rows: impl Iterator<Item = &'r Row>,
        values: &mut [Int],
    ) -> Result<(), (&'r Row, &'r Row)> {
        let mut least: Option<(Int, &Row)> = None;
        let mut greatest: Option<(Int, &Row)> = None;
        for (row, coefficient) in rows.filter_map(|row| Some((row, row.coefficient(variable)?))) {
            let slack = row.value_without(variable, values).div_floor(&coefficient.abs());
            if coefficient.is_positive() && least.as_ref().is_none_or(|(old, _)| -&slack > *old) {
                least = Some((-slack, row));
            } else if coefficient.is_negative() && greatest.as_ref().is_none_or(|(old, _)| slack < *old) {
                greatest = Some((slack, row));
            }
        }
        if let (Some((low, lower)), Some((high, upper))) = (&least, &greatest)
            && low > high
        {
            return Err((lower, upper));
        }
        let raised = least.into_iter().fold(self.preferred[variable].clone(), |value, (low, _)| value.max(low));
        values[variable] = greatest.into_iter().fold(raised, |value, (high, _)| value.min(high));
        Ok(())
    }
}

fn magnitudes(variable: usize, lower: &Row, upper: &Row) -> (Int, Int) {
    let magnitude = |row: &Row| row.coefficient(variable).map_or(Int::ZERO, Int::abs);
    (magnitude(lower), magnitude(upper))
}

/// Two inequalities of which one must hold, each of which brings the search nearer to an end.
fn cases(variable: usize, uses: &Uses, rows: &[Row], lower: &Row, upper: &Row) -> [Row; 2] {
    // Either the two bounds are far enough apart to hold an integer, or the solution is close to both.
    let (a, b) = magnitudes(variable, lower, upper);
    let (near, steep) = if a <= b { (lower, &b) } else { (upper, &a) };
    let closeness = (&a * &b - &a - &b).div_floor(steep);
    // A band that is no wider than that is halved instead, until it becomes an equality.
    let bands = uses.lower.iter().map(|at| &rows[*at]).filter_map(|row| {
        let opposite = row.at_most(&Int::ZERO).terms;
        let other = uses.upper.iter().map(|at| &rows[*at]).find(|other| other.terms == opposite)?;
        Some((&row.constant + &other.constant, row))
    });
    match bands.filter(|(width, _)| *width <= closeness).min_by(|a, b| a.0.cmp(&b.0)) {
        Some((width, row)) => {
            let half = width.div_floor(&2.into());
            [row.at_most(&half), row.shifted(&(-half - 1))]
        }
        None => [lower.combine(&b, upper, &a).shifted(&-((a - 1) * (b - 1))), near.at_most(&closeness)],
    }
}

/// In a large system, sets each variable whose only limit on one side is a constant to that constant.
///
/// Moving it there can only help the other rows. Doing all at once keeps a sum of thousands of sizes linear.
fn pin_monotone(uses: &[(usize, Uses)], rows: &mut [Row], steps: &mut Vec<Step>) -> bool {
    let only_bound = |side: &[usize]| matches!(side, [at] if rows[*at].terms.len() == 1).then(|| rows[side[0]].clone());
    let limits = uses
        .iter()
        .filter_map(|(variable, uses)| Some((*variable, only_bound(&uses.lower).or_else(|| only_bound(&uses.upper))?)));
    if uses.len() <= MANY {
        return false;
    }
    let limits: FxHashMap<_, _> = limits.collect();
    if limits.len() <= MANY {
        return false;
    }
    let value = |limit: &Row| -(&limit.constant * &limit.terms[0].1);
    for Row { terms, constant, levels } in rows {
        terms.retain(|(variable, coefficient)| {
            let Some(limit) = limits.get(variable) else { return true };
            *constant += &(value(limit) * &*coefficient);
            *levels |= limit.levels;
            false
        });
    }
    steps.extend(limits.iter().map(|(variable, limit)| {
        let by = Row { terms: Terms::new(), constant: value(limit), levels: 0 };
        Step::Shift { variable: *variable, by, replaces: true }
    }));
    true
}
