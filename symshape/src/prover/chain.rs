//! Proves a nonlinear inequality by working back from it, subtracting one multiple of a fact at a time.
//!
//! Each step removes the term that can be most negative. Only facts about that term are looked at, so unrelated ones
//! cost nothing, where they can swamp the solver. The smallest remainders are followed first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::slice;

use rustc_hash::FxHashSet;

use super::Rewriter;
use super::order::cancel;
use crate::number::Int;
use crate::term::{Cond, Kind, Monomial, Node, NodeMap, Poly, Shape};

/// Larger facts and remainders are dropped.
const MAX_COST: usize = 64;
const MAX_FACTS: usize = 400;
/// Of the facts that mention one atom, only the first are tried.
const MAX_USES: usize = 24;

pub(super) struct Chain<'a, 'r> {
    rewriter: &'r mut Rewriter<'a>,
    /// Polynomials that are not negative wherever the conditions hold.
    facts: Vec<Poly>,
    uses: NodeMap<Vec<usize>>,
    /// Where the facts found by cancelling a factor start.
    first_derived: usize,
}

impl<'a, 'r> Chain<'a, 'r> {
    /// `None` if everything is linear, since the solver then needs no help.
    pub fn new(rewriter: &'r mut Rewriter<'a>, conditions: &[Cond]) -> Option<Self> {
        let mut chain = Self { rewriter, facts: Vec::new(), uses: NodeMap::default(), first_derived: 0 };
        for condition in conditions {
            match condition.shape() {
                Shape::NonNegative(p) => chain.add(p),
                Shape::Zero(p) => [p.clone(), -p].into_iter().for_each(|p| chain.add(p)),
                _ => {}
            }
        }
        chain.first_derived = chain.facts.len();
        let products: Vec<_> = chain.facts.iter().filter(|fact| fact.degree() > 1).cloned().collect();
        products.iter().for_each(|fact| chain.add_cancellations(fact));
        (!products.is_empty()).then_some(chain)
    }

    /// The facts found by cancelling a factor, as `i < n` is from `i * d <= t < n * d`.
    pub fn derived(&self) -> &[Poly] {
        &self.facts[self.first_derived..]
    }

    fn add(&mut self, fact: Poly) {
        if fact.cost() > MAX_COST || self.facts.len() >= MAX_FACTS || self.facts.contains(&fact) {
            return;
        }
        let mut new = Vec::new();
        for atom in fact.atoms() {
            let uses = self.uses.entry(atom.clone()).or_default();
            new.extend(uses.is_empty().then(|| atom.clone()));
            uses.extend((uses.last() != Some(&self.facts.len())).then_some(self.facts.len()));
        }
        self.facts.push(fact);
        for atom in new {
            self.meaning(&atom).into_iter().for_each(|fact| self.add(fact));
        }
    }

    fn meaning(&mut self, atom: &Node) -> Vec<Poly> {
        let (arena, x) = (self.rewriter.arena, Poly::atom(atom.clone()));
        match atom.kind() {
            Kind::Div(a, b) if self.rewriter.bounds(b).ge(1) => {
                let remainder = a - &arena.mul(b, &x);
                vec![(b - &remainder) - 1, remainder]
            }
            Kind::Mod(a, b) if self.rewriter.bounds(b).ge(1) => {
                let zero = &(a - &arena.mul(b, &self.rewriter.div(a, b))) - &x;
                vec![(b - &x) - 1, -&zero, zero]
            }
            Kind::Min(a, b) => vec![a - &x, b - &x],
            Kind::Max(a, b) => vec![&x - a, &x - b],
            _ => Vec::new(),
        }
    }

    fn about(&self, atom: &Node) -> impl Iterator<Item = &Poly> {
        self.uses.get(atom).into_iter().flatten().take(MAX_USES).map(|at| &self.facts[*at])
    }

    /// `f * q + r >= 0` with `f >= 1` gives `q >= 1` if `r < 0`, and `q >= 0` if `r < f`. It is tried on the fact, and
    /// on its sum with each fact that cancels one of its linear terms.
    fn add_cancellations(&mut self, fact: &Poly) {
        let mut sums = vec![fact.clone()];
        for (monomial, k) in fact.terms() {
            let opposite = |other: &&Poly| other.degree() > 1 && other.coefficient(monomial) == Some(&-k);
            sums.extend(
                monomial
                    .as_atom()
                    .into_iter()
                    .flat_map(|atom| self.about(atom))
                    .filter(opposite)
                    .map(|other| fact + other),
            );
        }
        let in_products = fact.terms().iter().filter(|term| term.0.degree() > 1).flat_map(|term| term.0.atoms());
        let factors: Vec<_> = in_products.map(|atom| fact.split(slice::from_ref(atom)).0).collect();
        for factor in factors {
            let factor = if factor.leads_negative() { -&factor } else { factor };
            if factor.as_constant().is_some() || !self.rewriter.bounds(&factor).ge(1) {
                continue;
            }
            for (cofactor, rest) in
                sums.iter().map(|sum| sum.div_rem(&factor)).filter(|parts| parts.0.terms().len() > 1)
            {
                if self.rewriter.bounds(&rest).le(-1) {
                    self.add(cofactor - 1);
                } else if self.rewriter.bounds(&(&factor - &rest)).ge(1) {
                    self.add(cofactor);
                }
            }
        }
    }

    /// Whether `goal >= 0` is shown within this many steps.
    pub fn proves(&mut self, goal: Poly, mut steps: usize) -> bool {
        let mut seen = FxHashSet::default();
        let mut queue = BinaryHeap::from([Reverse((0, 0, goal))]);
        while let Some(Reverse((_, length, p))) = queue.pop() {
            for rest in self.remainders(&p) {
                let bounds = self.rewriter.bounds(&rest);
                if bounds.ge(0) || steps == 0 {
                    return bounds.ge(0);
                }
                steps -= 1;
                if !bounds.le(-1) && rest.cost() <= MAX_COST && seen.insert(rest.clone()) {
                    queue.push(Reverse((rest.cost() + 2 * length, length + 1, rest)));
                }
            }
        }
        false
    }

    /// Polynomials without the worst term of `p`, any of which being at least 0 implies that `p` is.
    fn remainders(&mut self, p: &Poly) -> Vec<Poly> {
        let least = |(monomial, k): &&(Monomial, Int)| self.rewriter.product_bounds(monomial).scale(k).lo;
        let Some((monomial, k)) = p.terms().iter().rev().min_by_key(least) else { return Vec::new() };
        let term = Poly::term(monomial.clone(), k.clone());
        let mut candidates = Vec::new();
        for atom in monomial.atoms() {
            let (x, bounds) = (Poly::atom(atom.clone()), self.rewriter.atom_bounds(atom));
            let ends = bounds.lo.map(|lo| &x - &lo.into()).into_iter().chain(bounds.hi.map(|hi| &Poly::from(hi) - &x));
            candidates.extend(ends.map(|end| (Monomial::of(atom.clone()), end)));
            for fact in self.about(atom) {
                let shared = fact.terms().iter().map(|(other, _)| other.gcd(monomial));
                candidates.extend(
                    shared.filter(|shared| shared.atoms().first() == Some(atom)).map(|shared| (shared, fact.clone())),
                );
            }
        }
        candidates.dedup();
        let step = |(shared, fact): (Monomial, Poly)| {
            let (weight, scale) = (term.split(shared.atoms()).0, fact.split(shared.atoms()).0);
            let (in_p, in_fact) = (self.rewriter.bounds(&weight), self.rewriter.bounds(&scale));
            let (weight, scale) = if in_p.ge(0) && in_fact.ge(1) {
                (weight, scale)
            } else if in_p.le(0) && in_fact.le(-1) {
                (-&weight, -&scale)
            } else {
                return None;
            };
            let rest = cancel(self.rewriter.arena, p, &weight, &fact, &scale);
            Some(if rest.content() > 1 { rest.div_floor(&rest.content()) } else { rest })
        };
        candidates.into_iter().filter_map(step).collect()
    }
}
