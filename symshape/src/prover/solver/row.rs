//! A linear constraint over numbered integer variables.

use smallvec::SmallVec;

use crate::number::Int;

/// The decisions that a conclusion rests on, a bit for each level of the search.
pub(super) type Levels = u64;

pub(super) type Terms = SmallVec<[(usize, Int); 4]>;

/// `sum(coefficient * variable) + constant`, which is known to be zero or not to be negative.
#[derive(Clone, Debug)]
pub(super) struct Row {
    /// In ascending order of variable, without zeros.
    pub terms: Terms,
    pub constant: Int,
    pub levels: Levels,
}

impl Row {
    pub fn coefficient(&self, variable: usize) -> Option<&Int> {
        self.terms.binary_search_by_key(&variable, |term| term.0).ok().map(|at| &self.terms[at].1)
    }

    /// `x * self + y * other`.
    pub fn combine(&self, x: &Int, other: &Self, y: &Int) -> Self {
        let mut terms = Terms::with_capacity(self.terms.len().max(other.terms.len()));
        let mut left = self.terms.iter().peekable();
        for (variable, coefficient) in &other.terms {
            while let Some(term) = left.next_if(|term| term.0 < *variable) {
                terms.push((term.0, &term.1 * x));
            }
            let sum = left.next_if(|term| term.0 == *variable).map_or(Int::ZERO, |term| &term.1 * x) + coefficient * y;
            if !sum.is_zero() {
                terms.push((*variable, sum));
            }
        }
        terms.extend(left.map(|term| (term.0, &term.1 * x)));
        Self { terms, constant: &self.constant * x + &other.constant * y, levels: self.levels | other.levels }
    }

    /// `limit - self`.
    pub fn at_most(&self, limit: &Int) -> Self {
        let terms = self.terms.iter().map(|(variable, coefficient)| (*variable, -coefficient)).collect();
        Self { terms, constant: limit - &self.constant, levels: self.levels }
    }

    pub fn shifted(&self, by: &Int) -> Self {
        Self { constant: &self.constant + by, ..self.clone() }
    }

    /// Divides by the coefficients' common factor, rounding the constant down. Says whether that was exact.
    pub fn tighten(&mut self) -> bool {
        let common = self.terms.iter().fold(Int::ZERO, |common, term| common.gcd(&term.1));
        if common <= 1 {
            return common.divides(&self.constant);
        }
        let exact = common.divides(&self.constant);
        self.terms.iter_mut().for_each(|term| term.1 = term.1.div_floor(&common));
        self.constant = self.constant.div_floor(&common);
        exact
    }

    /// The value with one variable left out.
    pub fn value_without(&self, skipped: usize, values: &[Int]) -> Int {
        let others = self.terms.iter().filter(|term| term.0 != skipped);
        others.fold(self.constant.clone(), |sum, (variable, coefficient)| sum + coefficient * &values[*variable])
    }

    /// The work of handling this row once, in steps of the budget.
    pub fn cost(&self) -> usize {
        let words = |value: &Int| (value.bits() as usize / 64 * 4 + 1).pow(2);
        self.terms.iter().map(|term| words(&term.1)).sum::<usize>() + words(&self.constant)
    }
}
