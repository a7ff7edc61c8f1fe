//! A program as the planner reads it: a flat, typed graph, computed at each point of one iteration space.
//!
//! The [`Graph`] says what is computed and mentions no size, so one kernel serves many shapes. The [`Nest`] around it
//! has the sizes, and a [`Track`] for everything that moves with the coordinates.

mod combiner;
pub(crate) mod formula;
mod function;
mod rounding;
mod schedule;

use std::ops::Index;

use serde::Serialize;
use symshape::SymInt;

pub(crate) use self::combiner::Combiner;
pub(crate) use self::function::Function;
pub(crate) use self::schedule::{Demand, Level, Pass, Schedule, Side};
use crate::DType;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
        pub(crate) struct $name(pub usize);
    )*};
}

ids!(
    /// A place in [`Graph::nodes`].
    NodeId,
    /// A place in [`Graph::folds`].
    FoldId,
    /// A place in [`Graph::masks`].
    MaskId,
    /// A place in [`Nest::tracks`].
    TrackId,
    /// One of a call's tensors: its inputs in order, then its outputs.
    TensorId
);

/// A graph, and the loops around it.
#[derive(Clone, Debug)]
pub(crate) struct Nest {
    pub sizes: Vec<SymInt>,
    /// For each dimension, whether the folds run over it. None is if there is no fold.
    pub reduced: Vec<bool>,
    /// Each is used by the graph. One that is both loaded and stored appears once.
    pub tracks: Vec<Track>,
    /// The values of [`Operation::Integer`].
    pub integers: Vec<SymInt>,
    pub graph: Graph,
}

/// An integer that is `start` plus the sum of each coordinate times its step.
///
/// An offset into a tensor, `arange`, and the distance from a triangle's edge are all of this form, so flipping,
/// sorting and merging dimensions treat them alike.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Track {
    pub role: Role,
    pub start: SymInt,
    /// One for each dimension of the nest; the constant 0 where the track is broadcast.
    pub steps: Vec<SymInt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Role {
    /// An offset in elements from the tensor's pointer, the layout's own offset included.
    Memory(TensorId),
    /// The value of an [`Operation::Ramp`]. It starts at 0, and no step is negative.
    Ramp,
    /// The edge of a [`Mask`]. Each step is the constant -1, 0 or 1.
    Edge,
}

/// Nodes come after those that they use, and each is needed by a store.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub folds: Vec<Fold>,
    pub masks: Vec<Mask>,
    pub stores: Vec<Store>,
}

/// A value. It is exactly one of its type: a node of `float16` is rounded, and one of `int8` wraps.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Node {
    pub operation: Operation,
    pub dtype: DType,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Operation {
    /// The bits that [`DType::encode`] gives.
    Constant(u128),
    /// The element at a memory track, as it was before the call.
    Load(TrackId),
    /// A ramp track's value, an `int64`.
    Ramp(TrackId),
    /// One of [`Nest::integers`], an `int64` that the host computes.
    Integer(usize),
    /// One of the call's floats, a `float64`.
    Real(usize),
    /// Whether a mask keeps this point, a `bool`.
    Mask(MaskId),
    /// The value in the node's type. Floats round to nearest, and 8-bit ones saturate; integers wrap.
    Cast(NodeId),
    /// A function of operands that all have one type, which is never an 8-bit float.
    Apply(Function, Vec<NodeId>),
    /// A `bool`, then the value where it holds and the value where it does not, which are copied bit for bit.
    Select([NodeId; 3]),
    /// A part of a fold's total over the reduced dimensions. It has the fold's type; or `int64` if it is a position, or
    /// a sum that the planner has narrowed.
    Total(FoldId, usize),
}

/// A reduction of one or two nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Fold {
    pub combiner: Combiner,
    /// The element, which has the accumulator's type; then its position, a ramp, if the combiner takes one.
    pub operands: Vec<NodeId>,
}

/// A condition on the coordinates, which lets a kernel skip the loads that it hides: `edge + bound >= 0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Mask {
    /// If there is a bound, this starts at a constant from -1 to 1.
    pub edge: TrackId,
    pub bound: Option<Bound>,
}

/// The part of a mask's condition that comes from device memory, and so can be anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Bound {
    /// An integer that is computed from loads and scalars alone: no ramp, mask or total.
    pub value: NodeId,
    /// Whether it is subtracted from the edge, and not added.
    pub negated: bool,
}

/// A write to a memory track. No other track of the same tensor is loaded or stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Store {
    pub track: TrackId,
    /// It has the tensor's type.
    pub value: NodeId,
    /// Whether the tensor lacks the reduced dimensions, and is written once for each total. False if there is no fold.
    pub per_result: bool,
    /// For a tensor that is broadcast over other dimensions, the mask that keeps one point for each of its elements.
    /// Such a track is never loaded.
    pub only: Option<MaskId>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Index<FoldId> for Graph {
    type Output = Fold;

    fn index(&self, id: FoldId) -> &Fold {
        &self.folds[id.0]
    }
}

impl Index<MaskId> for Graph {
    type Output = Mask;

    fn index(&self, id: MaskId) -> &Mask {
        &self.masks[id.0]
    }
}
