//! Expressions as egg's nodes, what they cost, and the rules that rewrite them.

use std::fmt;
use std::sync::LazyLock;

use egg::{EGraph, FromOp, FromOpError, Id, Language, Pattern, Rewrite};

use crate::syntax::{BinaryOp, Function};

pub(super) type Graph = EGraph<Form, ()>;

/// Saturation stops after this many rounds, or once the graph has this many nodes.
const MAX_ROUNDS: usize = 3;
const MAX_NODES: usize = 4000;
const MAX_MATCHES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Head {
    Int(i64),
    /// An expression that is kept whole, by its place in a table.
    Leaf(usize),
    Neg,
    Not,
    Call(Function),
    Binary(BinaryOp),
    Select,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Form {
    pub head: Head,
    pub children: smallvec::SmallVec<[Id; 3]>,
}

impl Language for Form {
    type Discriminant = Head;

    fn discriminant(&self) -> Head {
        self.head
    }

    fn matches(&self, other: &Self) -> bool {
        self.head == other.head
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

impl FromOp for Form {
    type Error = FromOpError;

    fn from_op(op: &str, children: Vec<Id>) -> Result<Self, FromOpError> {
        let head = match (op, children.len()) {
            ("-", 1) => Head::Neg,
            ("if", 3) => Head::Select,
            (_, 2) if let Some(op) = BinaryOp::from_spelling(op) => Head::Binary(op),
            _ => Head::Int(op.parse().map_err(|_| FromOpError::new(op, children.clone()))?),
        };
        Ok(Self { head, children: children.into() })
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.head)
    }
}

/// What one operator costs. Their number matters most, and then that division is dearer than addition.
pub(super) const OPERATOR: u64 = 64;

pub(super) fn cost(head: Head) -> u64 {
    match head {
        Head::Int(_) | Head::Leaf(_) => 0,
        Head::Binary(BinaryOp::Mul) => OPERATOR + 2,
        Head::Binary(BinaryOp::FloorDiv | BinaryOp::Mod) => OPERATOR + 16,
        // Every reader of an expression spells these with a floor division and a test of sign.
        Head::Binary(BinaryOp::TruncDiv | BinaryOp::TruncMod) => OPERATOR + 24,
        _ => OPERATOR,
    }
}

/// Each rule removes an operator, and holds of all integers wherever its left side has a value.
///
/// None is plain commutativity or associativity: the polynomial normal form has done that work already.
pub(super) const RULES: &[(&str, &str)] = &[
    ("(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))"),
    ("(+ (* ?a ?c) (* ?b ?c))", "(* (+ ?a ?b) ?c)"),
    ("(min (+ ?a ?c) (+ ?b ?c))", "(+ (min ?a ?b) ?c)"),
    ("(max (+ ?a ?c) (+ ?b ?c))", "(+ (max ?a ?b) ?c)"),
    ("(min (- ?c ?a) (- ?c ?b))", "(- ?c (max ?a ?b))"),
    ("(max (- ?c ?a) (- ?c ?b))", "(- ?c (min ?a ?b))"),
    ("(+ (min ?a ?b) (max ?a ?b))", "(+ ?a ?b)"),
    ("(+ (max ?a ?b) (min ?a ?b))", "(+ ?a ?b)"),
    ("(+ (min (- ?a ?c) ?b) ?c)", "(min ?a (+ ?b ?c))"),
    ("(% (- ?b (% ?a ?b)) ?b)", "(% (- ?a) ?b)"),
    ("(if ?p (+ ?a ?c) (+ ?b ?c))", "(+ (if ?p ?a ?b) ?c)"),
    ("(if ?p (* ?c ?a) (* ?c ?b))", "(* ?c (if ?p ?a ?b))"),
    ("(and (< ?a ?b) (< ?a ?c))", "(< ?a (min ?b ?c))"),
];

static REWRITES: LazyLock<Vec<Rewrite<Form, ()>>> = LazyLock::new(|| {
    let pattern = |text: &str| text.parse::<Pattern<Form>>().expect("a test parses every rule");
    let rewrite = |(from, to): &(&str, &str)| Rewrite::new(*from, pattern(from), pattern(to));
    RULES.iter().map(|rule| rewrite(rule).expect("a test builds every rule")).collect()
});

/// Applies the rules within the limits. egg's `Runner` would also watch the clock, and answers must not depend on it.
pub(super) fn saturate(graph: &mut Graph) {
    graph.rebuild();
    for _ in 0..MAX_ROUNDS {
        let matches: Vec<_> = REWRITES.iter().map(|rule| rule.search_with_limit(graph, MAX_MATCHES)).collect();
        let changed: usize = REWRITES.iter().zip(&matches).map(|(rule, found)| rule.apply(graph, found).len()).sum();
        graph.rebuild();
        if changed == 0 || graph.total_size() > MAX_NODES {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use egg::ENodeOrVar;

    use super::*;
    use crate::{Error, Scalar};

    fn evaluate(pattern: &Pattern<Form>, at: Id, values: [i64; 4]) -> Result<Scalar, Error> {
        let form = match &pattern.ast[at] {
            ENodeOrVar::ENode(form) => form,
            ENodeOrVar::Var(name) => {
                let place = ["?a", "?b", "?c", "?p"].iter().position(|known| *known == name.to_string());
                return Ok(values[place.unwrap()].into());
            }
        };
        let child = |index: usize| evaluate(pattern, form.children[index], values);
        match form.head {
            Head::Neg => Ok(child(0)?.negate()),
            Head::Binary(op) => child(0)?.binary(op, &child(1)?),
            Head::Select => child(if child(0)?.is_true() { 1 } else { 2 }),
            head => panic!("no rule uses {head:?}"),
        }
    }

    #[test]
    fn every_rule_agrees_with_the_evaluator() {
        assert_eq!(REWRITES.len(), RULES.len());
        let samples = [i64::MIN, -7, -2, -1, 0, 1, 3, 8, i64::MAX];
        for (from, to) in RULES {
            let [from, to] = [from, to].map(|text| text.parse::<Pattern<Form>>().unwrap());
            for point in 0..samples.len().pow(4) {
                let values = [0, 1, 2, 3].map(|digit| samples[point / samples.len().pow(digit) % samples.len()]);
                if let Ok(expected) = evaluate(&from, from.ast.root(), values) {
                    assert_eq!(evaluate(&to, to.ast.root(), values), Ok(expected), "{from} at {values:?}");
                }
            }
        }
    }
}
