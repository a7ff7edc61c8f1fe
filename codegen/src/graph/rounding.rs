//! Where a value's rounding matters: which may be computed roughly, and which must not be fused into a sum.

use super::{Combiner, Function, Graph, NodeId, Operation};
use crate::DType;

impl Graph {
    /// For each node, whether an error in the last places of a value below 2⁻¹⁰⁰ is lost on all its uses: they round it
    /// off, as a quantiser's do, or take its exponential.
    pub fn rounded_off(&self) -> Vec<bool> {
        use Function::*;
        let mut is_rounded = vec![true; self.nodes.len()];
        let exponentials = Combiner::exponentials();
        let folded = self.folds.iter().filter(|fold| fold.combiner != exponentials).flat_map(|fold| &fold.operands);
        folded.chain(self.stores.iter().map(|store| &store.value)).for_each(|node| is_rounded[node.0] = false);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let rounds = match node.operation {
                Operation::Apply(Round | Trunc | Exp | Exp2 | Sigmoid, _) => true,
                Operation::Cast(_) if node.dtype.is_integral() => node.dtype != DType::Bool,
                Operation::Cast(_) if node.dtype.size() <= 2 => true,
                Operation::Apply(Add | Sub | Mul | Neg | Min | Max | Tanh, _) => is_rounded[id],
                Operation::Cast(_) | Operation::Select(_) => is_rounded[id],
                _ => false,
            };
            self.operands(NodeId(id)).into_iter().for_each(|operand| is_rounded[operand.0] &= rounds);
        }
        is_rounded
    }

    /// For each node, whether it is a product that must be rounded, because it is measured from a peak or a mean.
    ///
    /// A peak is of rounded values. A product that was fused into the subtraction would differ from it by its rounding
    /// error, and for a large one the exponential of that is infinite.
    pub fn rounded_products(&self) -> Vec<bool> {
        use Function::*;
        let is_exact = |factor: f64| factor.abs() <= 1.0 && libm::frexp(factor.abs()).0 == 0.5;
        let from_origin = self.uses_origin();
        let mut is_measured = vec![false; self.nodes.len()];
        let mut is_rounded = is_measured.clone();
        for fold in self.folds.iter().filter(|fold| fold.combiner.parts.len() > 1) {
            is_measured[fold.operands[0].0] = true;
        }
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let operands = self.operands(NodeId(id));
            let is_scaling =
                operands.iter().filter_map(|operand| self.constant(*operand)).any(|factor| is_exact(factor.parts().0));
            let measures = match node.operation {
                Operation::Apply(Mul, _) if !is_scaling => {
                    is_rounded[id] = is_measured[id] && !node.dtype.is_integral() && !node.dtype.is_complex();
                    false
                }
                Operation::Apply(Sub, _) => from_origin[id],
                Operation::Apply(Mul | Div | Neg | Abs, _) | Operation::Cast(_) | Operation::Select(_) => {
                    is_measured[id]
                }
                _ => false,
            };
            operands.into_iter().for_each(|operand| is_measured[operand.0] |= measures);
        }
        is_rounded
    }

    /// For each node, whether it is computed from a total other than a plain sum.
    fn uses_origin(&self) -> Vec<bool> {
        let mut uses: Vec<bool> = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            uses.push(match node.operation {
                Operation::Total(fold, _) => self[fold].combiner.as_operator() != Some(Function::Add),
                _ => self.operands(NodeId(id)).iter().any(|operand| uses[operand.0]),
            });
        }
        uses
    }
}
