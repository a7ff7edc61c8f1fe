//! The value of a term at a point.

use super::{Cond, Kind, Node, NodeMap, Poly};
use crate::limits::MAX_BITS;
use crate::number::Int;

/// Evaluates terms, each shared node once. A value is `None` if it needs a symbol that has none, or is too large.
pub(crate) struct Evaluator<'a, F> {
    symbol: F,
    pinned: Option<&'a NodeMap<Int>>,
    memo: NodeMap<Option<Int>>,
    /// The number of nodes evaluated, for callers that keep a budget.
    pub steps: usize,
}

impl<'a, F: Fn(&Node) -> Option<Int>> Evaluator<'a, F> {
    pub fn new(symbol: F) -> Self {
        Self { symbol, pinned: None, memo: NodeMap::default(), steps: 0 }
    }

    /// Takes these atoms to have these values, whatever their operands are.
    pub fn pinning(self, atoms: &'a NodeMap<Int>) -> Self {
        Self { pinned: Some(atoms), ..self }
    }

    pub fn int(&mut self, p: &Poly) -> Option<Int> {
        let mut sum = p.constant.clone();
        for (monomial, coefficient) in p.terms() {
            let mut product = coefficient.clone();
            for atom in monomial.atoms() {
                product = product * self.node(atom)?;
                let bits = product.bits();
                if bits > MAX_BITS {
                    return None;
                }
                self.steps += (bits as usize / 512).pow(2);
            }
            sum += &product;
        }
        Some(sum)
    }

    pub fn condition(&mut self, condition: &Cond) -> Option<bool> {
        let truth = condition.node().map_or(Some(true), |node| Some(!self.node(node)?.is_zero()))?;
        Some(truth != condition.is_negated())
    }

    pub fn holds(&mut self, condition: &Cond) -> bool {
        self.condition(condition) == Some(true)
    }

    fn node(&mut self, node: &Node) -> Option<Int> {
        self.steps += 1;
        if node.is_symbol() {
            return (self.symbol)(node);
        }
        if let Some(value) = self.pinned.and_then(|pinned| pinned.get(node)) {
            return Some(value.clone());
        }
        // Recomputing a small node is quicker than looking it up.
        if node.size() <= 16 {
            return self.compute(node);
        }
        if let Some(value) = self.memo.get(node) {
            return value.clone();
        }
        let value = self.compute(node);
        self.memo.insert(node.clone(), value.clone());
        value
    }

    fn compute(&mut self, node: &Node) -> Option<Int> {
        Some(match node.kind() {
            Kind::Symbol { .. } => (self.symbol)(node)?,
            Kind::Div(a, b) => self.int(a)?.div_floor(&self.int(b)?),
            Kind::Mod(a, b) => self.int(a)?.mod_floor(&self.int(b)?),
            Kind::Min(a, b) => self.int(a)?.min(self.int(b)?),
            Kind::Max(a, b) => self.int(a)?.max(self.int(b)?),
            Kind::Select(condition, a, b) => {
                let taken = if self.condition(condition)? { a } else { b };
                self.int(taken)?
            }
            Kind::Group(p) => self.int(p)?,
            Kind::Opaque(opaque) => {
                let values: Option<Vec<_>> = opaque.operands.iter().map(|(_, p)| self.int(p)).collect();
                opaque.evaluate(&values?)?
            }
            Kind::NonNegative(p) => (!self.int(p)?.is_negative()).into(),
            Kind::Zero(p) => self.int(p)?.is_zero().into(),
            Kind::All(parts) => {
                let mut result = Some(Int::ONE);
                for part in parts {
                    match self.condition(part) {
                        Some(false) => return Some(Int::ZERO),
                        Some(true) => {}
                        None => result = None,
                    }
                }
                result?
            }
        })
    }
}
