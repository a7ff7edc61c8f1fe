//! A thread's running totals, for the folds of one pass.

use symshape::SymInt;

use super::arithmetic::Leaves;
use super::frame::Frame;
use super::number::{Number, Variables};
use crate::DType;
use crate::graph::formula::Formula;
use crate::graph::{Combiner, FoldId, Function};
use crate::ir::{Binary, Builder, Type, Value};

/// `count` totals of each fold, one for each result that the thread works on.
#[derive(Clone)]
pub(in crate::lower) struct Totals<'a> {
    frame: &'a Frame<'a>,
    pub count: u32,
    /// Each fold, with the variables of each part.
    folds: Vec<(FoldId, Vec<Variables>)>,
}

/// Joins a part of a thread's totals with the same part of another thread's, given how to fetch a word from there.
pub(in crate::lower) type Meet<'a> = dyn Fn(&mut Builder, &dyn Fn(&Builder, &Value) -> Value) + 'a;

/// One part of some totals, and what it is measured from in each.
pub(super) struct Measure {
    pub fold: FoldId,
    pub part: usize,
    origins: Variables,
}

impl<'a> Totals<'a> {
    /// Declares totals that hold their identities.
    pub fn new(b: &mut Builder, frame: &'a Frame<'a>, name: &str, folds: &[FoldId], count: u32) -> Self {
        let mut totals = Self { frame, count, folds: Vec::new() };
        for &fold in folds {
            let identities = totals.identities(b, fold);
            totals
                .folds
                .push((fold, identities.into_iter().map(|part| Variables::filled(b, name, count, part)).collect()));
        }
        totals
    }

    /// Declares other totals of the same folds.
    pub fn fresh(&self, b: &mut Builder, name: &str, count: u32) -> Self {
        Self::new(b, self.frame, name, &self.folds(), count)
    }

    pub fn folds(&self) -> Vec<FoldId> {
        self.folds.iter().map(|(fold, _)| *fold).collect()
    }

    fn combiner(&self, fold: FoldId) -> &'a Combiner {
        &self.frame.graph[fold].combiner
    }

    fn element(&self, fold: FoldId) -> DType {
        self.frame.graph[self.frame.graph[fold].operands[0]].dtype
    }

    fn variables(&self, fold: FoldId) -> &[Variables] {
        self.folds.iter().find(|(own, _)| *own == fold).map_or(&[], |(_, parts)| parts)
    }

    fn value(&self, b: &mut Builder, fold: FoldId, formula: &Formula, operands: &[Number], dtype: DType) -> Number {
        let (parameter, count) = (self.frame.floats.first(), self.frame.integers.first());
        let number = Leaves { element: self.element(fold), operands, parameter, count }.value(b, formula, dtype);
        Number { im: dtype.is_complex().then(|| number.im_or_zero()), ..number }
    }

    /// One of a part's formulas on `operands`, in the part's type.
    fn compute(
        &self,
        b: &mut Builder,
        (fold, part): (FoldId, usize),
        formula: &Formula,
        operands: &[Number],
    ) -> Number {
        let dtype = match (self.combiner(fold).parts[part].is_position, b.index_type()) {
            (false, _) => self.element(fold),
            (true, Type::I32) => DType::Int32,
            (true, _) => DType::Int64,
        };
        self.value(b, fold, formula, operands, dtype)
    }

    /// The origin of the part that follows `earlier`.
    fn origin(&self, b: &mut Builder, fold: FoldId, earlier: &[Number]) -> Number {
        let formula = &self.combiner(fold).parts[earlier.len()].origin;
        self.value(b, fold, formula, earlier, self.element(fold)).named(b, "origin")
    }

    /// What the total of parts `own` brings to a part of a larger one.
    fn moved(&self, b: &mut Builder, (fold, part): (FoldId, usize), origin: &Number, own: &[Number]) -> Number {
        let operands = [std::slice::from_ref(origin), own].concat();
        self.compute(b, (fold, part), &self.combiner(fold).parts[part].moved, &operands).named(b, "moved")
    }

    fn identities(&self, b: &mut Builder, fold: FoldId) -> Vec<Number> {
        let parts = self.combiner(fold).parts.iter().enumerate();
        parts.map(|(at, part)| self.compute(b, (fold, at), &part.identity, &[])).collect()
    }

    fn parts(&self, b: &Builder, fold: FoldId, at: &SymInt) -> Vec<Number> {
        self.variables(fold).iter().map(|part| part.get(b, at)).collect()
    }

    fn set_parts(&self, b: &mut Builder, fold: FoldId, at: &SymInt, parts: &[Number]) {
        self.variables(fold).iter().zip(parts).for_each(|(variables, part)| variables.set(b, at, part));
    }

    pub fn reset(&self, b: &mut Builder, at: &SymInt) {
        for fold in self.folds() {
            let identities = self.identities(b, fold);
            self.set_parts(b, fold, at, &identities);
        }
    }

    /// Joins `term` to one part of a result's total.
    pub(super) fn join(&self, b: &mut Builder, (fold, part): (FoldId, usize), at: &SymInt, term: Number) {
        let variables = self.variables(fold)[part];
        let operands = [variables.get(b, at), term.named(b, "term")];
        let joined = self.compute(b, (fold, part), &self.combiner(fold).parts[part].join, &operands);
        variables.set(b, at, &joined);
    }

    /// Finds the origins of a part, whose earlier parts are complete.
    pub(super) fn measure(&self, b: &mut Builder, fold: FoldId, part: usize) -> Measure {
        let zero = self.value(b, fold, &0.0.into(), &[], self.element(fold));
        let origins = Variables::filled(b, "origins", self.count, zero);
        b.unrolled("e", self.count, |b, e| {
            let origin = self.origin(b, fold, &self.parts(b, fold, &e)[..part]);
            origins.set(b, &e, &origin);
        });
        Measure { fold, part, origins }
    }

    /// Joins what `count` equal elements bring to a part. Several need a part that takes repeats. Their `operands` are
    /// their value, and their position if the fold takes that.
    pub(super) fn add(&self, b: &mut Builder, measure: &Measure, at: &SymInt, operands: &[Number], count: &SymInt) {
        let &Measure { fold, part, origins } = measure;
        let position = operands.get(1).unwrap_or(&operands[0]);
        let operands = [operands[0].clone(), position.clone(), origins.get(b, at)];
        let term = self.compute(b, (fold, part), &self.combiner(fold).parts[part].term, &operands);
        self.join(b, (fold, part), at, self.repeated(b, (fold, part), term, count));
    }

    /// What `count` equal terms join to.
    fn repeated(&self, b: &Builder, (fold, part): (FoldId, usize), term: Number, count: &SymInt) -> Number {
        let operator = self.combiner(fold).parts[part].join.as_operator();
        if operator != Some(Function::Add) || self.element(fold) == DType::Bool || count.as_i64() == Some(1) {
            return term;
        }
        let count = b.number(count).convert(term.re.ty);
        term.each(|part| part.binary(Binary::Mul, &count)).narrow(self.element(fold))
    }

    /// A part of a complete total, if it is one of these.
    pub(super) fn result(&self, b: &Builder, (fold, part): (FoldId, usize), at: &SymInt) -> Option<Number> {
        let total = self.variables(fold).get(part)?.get(b, at);
        Some(self.repeated(b, (fold, part), total, &self.frame.get(self.frame.plan.shape.repeats)))
    }

    /// One result's totals as real numbers, which is how they pass between threads.
    pub fn words(&self, b: &Builder, at: &SymInt) -> Vec<Value> {
        let parts = self.folds().into_iter().flat_map(|fold| self.parts(b, fold, at));
        parts.flat_map(|part| part.parts().cloned().collect::<Vec<_>>()).collect()
    }

    /// A fold's parts, from the next of `words`.
    fn take_parts(&self, b: &mut Builder, fold: FoldId, words: &mut impl Iterator<Item = Value>) -> Vec<Number> {
        let own = self.parts(b, fold, &0.into());
        own.iter().map(|part| part.each(|own| b.keep("other", words.next().unwrap_or(own.clone())))).collect()
    }

    /// Replaces one result's totals with those of `words`.
    pub fn assign(&self, b: &mut Builder, at: &SymInt, words: Vec<Value>) {
        let mut words = words.into_iter();
        for fold in self.folds() {
            let parts = self.take_parts(b, fold, &mut words);
            self.set_parts(b, fold, at, &parts);
        }
    }

    /// Merges the totals of `words` into one result's.
    pub fn merge(&self, b: &mut Builder, at: &SymInt, words: Vec<Value>) {
        let mut words = words.into_iter();
        for fold in self.folds() {
            let both = [self.parts(b, fold, at), self.take_parts(b, fold, &mut words)];
            let parts = &self.combiner(fold).parts;
            let mut merged = Vec::new();
            for (place, part) in parts.iter().enumerate() {
                let origin = self.origin(b, fold, &merged);
                let terms = both.each_ref().map(|own| self.moved(b, (fold, place), &origin, own));
                let joined = self.compute(b, (fold, place), &part.join, &terms);
                merged.push(if parts.len() > 1 { joined.named(b, "merged") } else { joined });
            }
            self.set_parts(b, fold, at, &merged);
        }
    }

    /// Merges the one result's totals among threads. For each part in turn, `rounds` has them all meet.
    pub fn merge_among(&self, b: &mut Builder, rounds: impl Fn(&mut Builder, &Meet)) {
        let only = SymInt::from(0);
        let own = self.fresh(b, "own", 1);
        own.assign(b, &only, self.words(b, &only));
        for part in 0..self.folds.iter().map(|(_, parts)| parts.len()).max().unwrap_or(0) {
            let folds = self.folds.iter().filter_map(|(fold, parts)| Some((*fold, *parts.get(part)?)));
            for (fold, variables) in folds.clone().filter(|_| part > 0) {
                let origin = self.origin(b, fold, &self.parts(b, fold, &only)[..part]);
                let moved = self.moved(b, (fold, part), &origin, &own.parts(b, fold, &only));
                variables.set(b, &only, &moved);
            }
            rounds(b, &|b, fetch| {
                for (fold, variables) in folds.clone() {
                    let other = variables.get(b, &only).each(|word| fetch(b, word)).named(b, "other");
                    self.join(b, (fold, part), &only, other);
                }
            });
        }
    }
}
