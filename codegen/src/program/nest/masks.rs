//! Recognises masks: comparisons of integers that are linear in the coordinates, however they were written.

use symshape::SymInt;

use super::builder::{Builder, intern};
use super::linear::Linear;
use crate::graph::{Bound, Function, Mask, MaskId, NodeId, Operation, Role, Track};
use crate::{DType, Element};

impl Builder {
    pub fn ramp(&mut self, start: SymInt, steps: Vec<SymInt>) -> NodeId {
        let linear = Linear { start: 0.into(), steps: steps.clone(), bound: None };
        let start = self.integer(start);
        if !linear.moves() {
            return start;
        }
        let track = self.track(Track { role: Role::Ramp, start: 0.into(), steps });
        let ramp = self.node(Operation::Ramp(track), DType::Int64);
        self.linear.insert(ramp, linear);
        self.apply(Function::Add, vec![ramp, start], DType::Int64)
    }

    fn linear_form(&self, id: NodeId) -> Option<Linear> {
        let still = |start: SymInt, bound| Some(Linear { start, steps: vec![0.into(); self.rank], bound });
        match (&self.graph[id].operation, self.graph.constant(id)) {
            _ if self.graph[id].dtype != DType::Int64 => None,
            (_, Some(Element::Int(constant))) => still(constant.into(), None),
            (Operation::Integer(at), _) => still(self.integers[*at].clone(), None),
            _ if self.is_plain[id.0] => still(0.into(), Some(Bound { value: id, negated: false })),
            _ => self.linear.get(&id).cloned(),
        }
    }

    pub fn as_linear(&self, function: Function, operands: &[NodeId], dtype: DType) -> Option<Linear> {
        let form = |at: usize| self.linear_form(operands[at]).filter(|_| dtype == DType::Int64);
        match function {
            Function::Neg => Some(form(0)?.negated()),
            Function::Add => form(0)?.plus(form(1)?),
            Function::Sub => form(0)?.plus(form(1)?.negated()),
            _ => None,
        }
    }

    /// The mask that a comparison, or the negation of a mask, is.
    pub fn as_mask(&mut self, function: Function, operands: &[NodeId]) -> Option<NodeId> {
        let gap = || self.linear_form(operands[1])?.plus(self.linear_form(operands[0])?.negated());
        let margin = match (function, &self.graph[operands[0]].operation) {
            (Function::Not, &Operation::Mask(mask)) => return Some(self.inverse(mask)),
            (Function::LessEqual, _) => gap()?,
            (Function::Less, _) => gap()?.less_one(),
            _ => return None,
        };
        let is_edge = margin.moves() && margin.steps.iter().all(|step| matches!(step.as_i64(), Some(-1..=1)));
        is_edge.then(|| self.mask_node(margin))
    }

    /// The node that holds where a mask does not.
    pub fn inverse(&mut self, mask: MaskId) -> NodeId {
        let Mask { edge, bound } = self.graph[mask];
        let Track { start, steps, .. } = self.tracks[edge.0].clone();
        self.mask_node(Linear { start, steps, bound }.negated().less_one())
    }

    /// The mask that keeps the points whose coordinate is 0 along each axis that `is_picked`, if any is.
    pub fn origin(&mut self, is_picked: impl Fn(usize) -> bool) -> Option<MaskId> {
        let steps = (0..self.rank).map(|axis| SymInt::from(-i64::from(is_picked(axis)))).collect();
        let margin = Linear { start: 0.into(), steps, bound: None };
        margin.moves().then(|| self.mask(margin))
    }

    fn mask_node(&mut self, margin: Linear) -> NodeId {
        let mask = self.mask(margin);
        self.node(Operation::Mask(mask), DType::Bool)
    }

    /// The mask that keeps the points where `margin` is not negative.
    fn mask(&mut self, Linear { mut start, steps, mut bound }: Linear) -> MaskId {
        if let Some(bound) = bound.as_mut().filter(|_| !matches!(start.as_i64(), Some(-1..=0))) {
            let shift = self.integer(std::mem::replace(&mut start, 0.into()));
            let function = if bound.negated { Function::Sub } else { Function::Add };
            // So far out, a mask shows all or nothing, and the shift cannot wrap.
            for (limit, far) in [(Function::Min, i64::MAX / 2), (Function::Max, i64::MIN / 2)] {
                let far = self.integer(far.into());
                bound.value = self.apply(limit, vec![bound.value, far], DType::Int64);
            }
            bound.value = self.apply(function, vec![bound.value, shift], DType::Int64);
        }
        let edge = self.track(Track { role: Role::Edge, start, steps });
        MaskId(intern(&mut self.graph.masks, Mask { edge, bound }))
    }
}
