//! Finds the cheapest way to write a value, given the facts.
//!
//! The prover's rewriter does the reasoning. Its result for each part of the expression goes into an e-graph beside
//! the part as written and its factored forms, and egg picks the cheapest mixture. So the answer is never dearer than
//! the question.

mod language;
mod spellings;

use egg::{CostFunction, Extractor, Id, Language};
use language::{Form, Head, OPERATOR};
use spellings::Spellings;

use crate::prover::{Facts, Rewriter};
use crate::sym::SymValue;
use crate::syntax::Expr;
use crate::term::ToExpr;

/// An expression with more operators than this is only put in normal form.
const MAX_OPERATORS: usize = 600;

struct Cost(Vec<u64>);

impl CostFunction<Form> for Cost {
    type Cost = u64;

    fn cost<C: FnMut(Id) -> u64>(&mut self, form: &Form, mut of: C) -> u64 {
        let own = if let Head::Leaf(at) = form.head { self.0[at] } else { language::cost(form.head) };
        form.fold(own, |sum, child| sum.saturating_add(of(child)))
    }
}

/// The cheapest expression found that equals `expr`, whose term is `value`. It may divide where `expr` does not.
pub(crate) fn cheapest(
    facts: &Facts,
    expr: &Expr,
    value: &SymValue,
    term: impl Fn(&Expr) -> Option<SymValue>,
) -> Option<Expr> {
    let mut rewriter = Rewriter::thorough(facts);
    let (size, reduced) = match value {
        SymValue::Int(x) => Some(rewriter.int(&x.0.value())).map(|p| (p.size(), ToExpr::int(&p)))?,
        SymValue::Bool(x) => Some(rewriter.settle(&x.0.value())).map(|c| (c.size(), ToExpr::condition(&c)))?,
        _ => (0, value.to_expr()),
    };
    let operators = expr.operator_count();
    if reduced.children().is_empty() || operators.max(size / 4) > MAX_OPERATORS {
        return (!matches!(reduced, Expr::Invalid(_)) && reduced.operator_count() <= operators).then_some(reduced);
    }
    let mut spellings = Spellings::new(&facts.arena, &mut rewriter);
    let (root, _) = spellings.written(expr, &term)?;
    let Spellings { mut graph, leaves, .. } = spellings;
    language::saturate(&mut graph);
    // Of two equal symbols, the one that the caller used is the better.
    let is_new = |leaf: &Expr| matches!(leaf, Expr::Symbol(_)) && !expr.walk().any(|part| part == leaf);
    let costs = leaves.iter().map(|leaf| leaf.operator_count() as u64 * OPERATOR + u64::from(is_new(leaf))).collect();
    Some(build(&Extractor::new(&graph, Cost(costs)), root, &leaves))
}

fn build(extractor: &Extractor<Cost, Form, ()>, class: Id, leaves: &[Expr]) -> Expr {
    let form = extractor.find_best_node(class);
    let child = |at: usize| Box::new(build(extractor, form.children[at], leaves));
    match form.head {
        Head::Int(value) => Expr::Int(value),
        Head::Leaf(at) => leaves[at].clone(),
        Head::Neg => Expr::Neg(child(0)),
        Head::Not => Expr::Not(child(0)),
        Head::Call(function) => Expr::Call(function, child(0)),
        Head::Binary(op) => Expr::Binary(op, child(0), child(1)),
        Head::Select => Expr::Select(child(0), child(1), child(2)),
    }
}
