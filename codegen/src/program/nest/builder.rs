//! Builds a graph in which nothing is computed twice, and nothing that leaves its operand as it was.

use std::collections::HashMap;

use symshape::SymInt;

use super::linear::Linear;
use crate::graph::{Fold, FoldId, Function, Graph, Node, NodeId, Operation, Track, TrackId};
use crate::program::types;
use crate::{DType, Element};

pub(super) struct Builder {
    pub graph: Graph,
    pub tracks: Vec<Track>,
    pub integers: Vec<SymInt>,
    /// The number of axes.
    pub rank: usize,
    /// The integers that are linear in the coordinates.
    pub linear: HashMap<NodeId, Linear>,
    /// For each node, whether it is computed from loads and scalars alone.
    pub is_plain: Vec<bool>,
    known: HashMap<Node, NodeId>,
}

/// The place of an item, which is added if it is new.
pub(super) fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// Whether a cast keeps every value, so that a further cast may as well start from the first type.
fn is_exact(from: DType, to: DType) -> bool {
    let is_float = |dtype: DType| types::kind(dtype) == 2;
    from == DType::Bool || is_float(from) && is_float(to) && to.size() > from.size()
}

impl Builder {
    pub fn new(rank: usize) -> Self {
        let (graph, tracks, integers, linear, is_plain, known) = Default::default();
        Self { graph, tracks, integers, rank, linear, is_plain, known }
    }

    pub fn node(&mut self, operation: Operation, dtype: DType) -> NodeId {
        let node = Node { operation, dtype };
        *self.known.entry(node).or_insert_with_key(|node| {
            let id = NodeId(self.graph.nodes.len());
            self.graph.nodes.push(node.clone());
            let is_placed = matches!(node.operation, Operation::Ramp(_) | Operation::Mask(_) | Operation::Total(..));
            self.is_plain.push(!is_placed && self.graph.operands(id).iter().all(|operand| self.is_plain[operand.0]));
            id
        })
    }

    pub fn track(&mut self, track: Track) -> TrackId {
        TrackId(intern(&mut self.tracks, track))
    }

    pub fn integer(&mut self, value: SymInt) -> NodeId {
        let operation = match value.as_i64() {
            Some(constant) => Operation::Constant(types::cast(Element::Int(constant), DType::Int64)),
            None => Operation::Integer(intern(&mut self.integers, value)),
        };
        self.node(operation, DType::Int64)
    }

    pub fn total(&mut self, fold: Fold, part: usize, dtype: DType) -> NodeId {
        let fold = FoldId(intern(&mut self.graph.folds, fold));
        self.node(Operation::Total(fold, part), dtype)
    }

    pub fn cast(&mut self, id: NodeId, dtype: DType) -> NodeId {
        let own = self.graph[id].dtype;
        match (&self.graph[id].operation, self.graph.constant(id)) {
            _ if own == dtype => id,
            (_, Some(constant)) => self.node(Operation::Constant(types::cast(constant, dtype)), dtype),
            (&Operation::Cast(inner), _) if is_exact(self.graph[inner].dtype, own) => self.cast(inner, dtype),
            _ if let Some(unclamped) = self.saturated(id, dtype) => self.cast(unclamped, dtype),
            _ => self.node(Operation::Cast(id), dtype),
        }
    }

    /// What `id` clamps, if a cast to an 8-bit float would saturate at that limit anyway.
    fn saturated(&self, id: NodeId, dtype: DType) -> Option<NodeId> {
        let Operation::Apply(function @ (Function::Min | Function::Max), operands) = &self.graph[id].operation else {
            return None;
        };
        let (end, limit) =
            (if *function == Function::Min { f64::MAX } else { f64::MIN }, self.graph.constant(operands[1])?);
        let is_idle = dtype.is_float8() && types::cast(limit, dtype) == types::cast(Element::Float(end), dtype);
        is_idle.then_some(operands[0])
    }

    pub fn apply(&mut self, function: Function, operands: Vec<NodeId>, dtype: DType) -> NodeId {
        if let Some(same) = self.unchanged(function, &operands, dtype).or_else(|| self.as_mask(function, &operands)) {
            return same;
        }
        let linear = self.as_linear(function, &operands, dtype);
        let id = self.node(Operation::Apply(function, operands), dtype);
        self.linear.extend(linear.map(|linear| (id, linear)));
        id
    }

    /// The operand that a function gives back bit for bit: `a * 1`, `a / 1`, `a + -0.0`, `a - 0`, or `a + 0` of integers.
    fn unchanged(&self, function: Function, operands: &[NodeId], dtype: DType) -> Option<NodeId> {
        let neutral = match function {
            _ if dtype.is_complex() => return None,
            Function::Mul | Function::Div => 1.0,
            Function::Add => -0.0,
            Function::Sub => 0.0,
            _ => return None,
        };
        let is_neutral =
            |id: NodeId| self.graph[id].operation == Operation::Constant(types::cast(Element::Float(neutral), dtype));
        match *operands {
            [a, b] if is_neutral(b) => Some(a),
            [a, b] if is_neutral(a) && matches!(function, Function::Add | Function::Mul) => Some(b),
            _ => None,
        }
    }

    /// A choice by masks is made one mask at a time, with any constant on the hidden side, so that loads can be skipped.
    pub fn select(&mut self, test: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        let is_mask = |id: &NodeId| matches!(self.graph[*id].operation, Operation::Mask(_));
        let truths = [true, false].map(|truth| Some(Element::Bool(truth)));
        match self.graph[test].operation.clone() {
            Operation::Mask(_) if [then, otherwise].map(|side| self.graph.constant(side)) == truths => test,
            Operation::Apply(Function::Not, inverse) => self.select(inverse[0], otherwise, then),
            Operation::Apply(function @ (Function::And | Function::Or), both) if both.iter().all(is_mask) => {
                let second = self.select(both[1], then, otherwise);
                let [then, otherwise] = if function == Function::And { [second, otherwise] } else { [then, second] };
                self.select(both[0], then, otherwise)
            }
            Operation::Mask(mask)
                if self.graph.constant(then).is_some() && self.graph.constant(otherwise).is_none() =>
            {
                let inverse = self.inverse(mask);
                self.select(inverse, otherwise, then)
            }
            _ => self.node(Operation::Select([test, then, otherwise]), self.graph[then].dtype),
        }
    }
}
