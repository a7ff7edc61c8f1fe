//! When each node is computed: once a thread, once a result or once an element, and in which pass over the elements.

use super::{FoldId, Graph, MaskId, NodeId, Operation, Store, TrackId};
use crate::Element;

/// What a value varies with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(crate) enum Level {
    /// Nothing.
    Uniform,
    /// Only the dimensions that the folds keep.
    Result,
    Element,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    levels: Vec<Level>,
    /// For each node, how many passes must be over before it can be computed.
    waits: Vec<usize>,
    /// There is at least one. A fold is in the first that follows those of the totals that it uses.
    pub passes: Vec<Pass>,
    /// The stores that are made once for each result, after the last pass.
    pub results: Vec<Store>,
}

/// One sweep over the elements.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pass {
    pub folds: Vec<FoldId>,
    pub stores: Vec<Store>,
}

/// One side of a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Side {
    pub mask: MaskId,
    pub shown: bool,
}

/// What it takes to compute some nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand {
    /// The nodes of the level that was asked for, or above, in order.
    pub nodes: Vec<NodeId>,
    /// The nodes of lower levels that those use.
    pub given: Vec<NodeId>,
    /// The loads among `nodes`, each with the sides of masks off which it reaches no root.
    pub loads: Vec<(TrackId, Vec<Side>)>,
    /// The masks that `nodes` use.
    pub masks: Vec<MaskId>,
    /// The side that every point is known to be on.
    pub assumed: Option<Side>,
}

impl Graph {
    /// The nodes that a node is computed from at the same point. A total has none: it comes from an earlier pass.
    pub fn operands(&self, id: NodeId) -> Vec<NodeId> {
        match &self[id].operation {
            Operation::Cast(a) => vec![*a],
            Operation::Apply(_, operands) => operands.clone(),
            Operation::Select(operands) => operands.to_vec(),
            Operation::Mask(mask) => self[*mask].bound.iter().map(|bound| bound.value).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether a node's value depends on where it is computed, other than through its operands.
    pub fn is_placed(&self, id: NodeId) -> bool {
        matches!(self[id].operation, Operation::Load(_) | Operation::Ramp(_) | Operation::Mask(_))
    }

    pub fn constant(&self, id: NodeId) -> Option<Element> {
        let Operation::Constant(bits) = self[id].operation else { return None };
        Some(self[id].dtype.decode(bits))
    }

    /// The mask that a node selects by, what it takes where the mask shows, and what where it hides.
    pub fn as_masked(&self, id: NodeId) -> Option<(MaskId, NodeId, NodeId)> {
        let Operation::Select([test, shown, hidden]) = self[id].operation else { return None };
        let Operation::Mask(mask) = self[test].operation else { return None };
        Some((mask, shown, hidden))
    }

    /// The operand that a node is equal to on the `assumed` side, if it selects by that mask.
    pub fn chosen(&self, id: NodeId, assumed: Option<Side>) -> Option<NodeId> {
        let ((mask, shown, hidden), side) = self.as_masked(id).zip(assumed)?;
        (mask == side.mask).then_some(if side.shown { shown } else { hidden })
    }

    /// If all that the graph does is to put a constant where a mask hides a tensor's elements: that store, the mask,
    /// and the constant's bits.
    pub fn as_fill(&self) -> Option<(Store, MaskId, u128)> {
        let [store] = self.stores[..] else { return None };
        let (mask, shown, hidden) = self.as_masked(store.value)?;
        let Operation::Constant(bits) = self[hidden].operation else { return None };
        (self[shown].operation == Operation::Load(store.track)).then_some((store, mask, bits))
    }

    /// The nodes that come from device memory and move a mask's edge.
    pub fn bounds(&self) -> Vec<NodeId> {
        self.masks.iter().filter_map(|mask| Some(mask.bound?.value)).collect()
    }

    pub fn is_stored(&self, track: TrackId) -> bool {
        self.stores.iter().any(|store| store.track == track)
    }

    pub fn is_loaded(&self, track: TrackId) -> bool {
        self.nodes.iter().any(|node| node.operation == Operation::Load(track))
    }
}

impl Pass {
    /// The nodes that the pass folds or stores.
    pub fn roots(&self, graph: &Graph) -> Vec<NodeId> {
        let folded = self.folds.iter().flat_map(|fold| graph[*fold].operands.iter().copied());
        folded.chain(self.stores.iter().map(|store| store.value)).collect()
    }
}

impl Schedule {
    /// `tracks` has the level of each track. Only the last pass stores, so what it overwrites has been read for good.
    pub fn new(graph: &Graph, tracks: &[Level]) -> Self {
        let mut levels: Vec<Level> = Vec::new();
        let mut waits: Vec<usize> = Vec::new();
        let latest = |waits: &[usize], nodes: &[NodeId]| nodes.iter().map(|node| waits[node.0]).max().unwrap_or(0);
        for (id, node) in graph.nodes.iter().enumerate() {
            let operands = graph.operands(NodeId(id));
            let (own_level, wait) = match node.operation {
                Operation::Load(track) | Operation::Ramp(track) => (tracks[track.0], 0),
                Operation::Mask(mask) => (tracks[graph[mask].edge.0], 0),
                Operation::Total(fold, _) => (Level::Result, latest(&waits, &graph[fold].operands) + 1),
                _ => (Level::Uniform, latest(&waits, &operands)),
            };
            levels.push(operands.iter().map(|operand| levels[operand.0]).fold(own_level, Level::max));
            waits.push(wait);
        }

        let (results, stores): (Vec<Store>, Vec<Store>) = graph.stores.iter().partition(|store| store.per_result);
        let fold_waits: Vec<usize> = graph.folds.iter().map(|fold| latest(&waits, &fold.operands)).collect();
        let store_waits = stores.iter().map(|store| waits[store.value.0]);
        let last = fold_waits.iter().copied().chain(store_waits).max().unwrap_or(0);
        let mut passes = vec![Pass::default(); last + 1];
        for (fold, wait) in fold_waits.into_iter().enumerate() {
            passes[wait].folds.push(FoldId(fold));
        }
        passes[last].stores = stores;
        Self { levels, waits, passes, results }
    }

    /// The same with each store in the first pass that has its value, for threads that load everything at the start.
    pub fn storing_early(&self) -> Self {
        let mut early = self.clone();
        for (number, pass) in early.passes.iter_mut().enumerate() {
            let stores = self.passes.iter().flat_map(|pass| &pass.stores);
            pass.stores = stores.copied().filter(|store| self.waits[store.value.0] == number).collect();
        }
        early
    }

    pub fn level(&self, node: NodeId) -> Level {
        self.levels[node.0]
    }

    /// Whether the elements are swept once, and only folded.
    pub fn only_folds(&self) -> bool {
        matches!(&self.passes[..], [pass] if pass.stores.is_empty())
    }

    /// The nodes that any pass folds or stores.
    pub fn roots(&self, graph: &Graph) -> Vec<NodeId> {
        self.passes.iter().flat_map(|pass| pass.roots(graph)).collect()
    }

    /// What computing `roots` takes at `level`, where those below it are given.
    pub fn demand(&self, graph: &Graph, roots: &[NodeId], level: Level, assumed: Option<Side>) -> Demand {
        // For each node that is needed, the sides that all its uses are on.
        let mut uses: Vec<Option<Vec<Side>>> = vec![None; graph.nodes.len()];
        let add_use = |uses: &mut [Option<Vec<Side>>], node: NodeId, sides: Vec<Side>| match &mut uses[node.0] {
            Some(common) => common.retain(|side| sides.contains(side)),
            unused => *unused = Some(sides),
        };
        roots.iter().for_each(|root| add_use(&mut uses, *root, Vec::new()));

        let mut demand = Demand { assumed, ..Demand::default() };
        for id in (0..graph.nodes.len()).rev().map(NodeId) {
            let Some(sides) = uses[id.0].take() else { continue };
            if let Operation::Mask(mask) = graph[id].operation {
                demand.masks.push(mask);
            }
            if self.level(id) < level {
                demand.given.push(id);
                continue;
            }
            demand.nodes.push(id);
            match (graph.chosen(id, assumed), graph.as_masked(id), &graph[id].operation) {
                (Some(chosen), ..) => add_use(&mut uses, chosen, sides),
                (_, Some((mask, ..)), &Operation::Select([test, shown, hidden])) => {
                    add_use(&mut uses, shown, [&sides[..], &[Side { mask, shown: true }]].concat());
                    add_use(&mut uses, hidden, [&sides[..], &[Side { mask, shown: false }]].concat());
                    add_use(&mut uses, test, sides);
                }
                (.., Operation::Load(track)) => demand.loads.push((*track, sides)),
                _ => graph.operands(id).into_iter().for_each(|operand| add_use(&mut uses, operand, sides.clone())),
            }
        }
        demand.nodes.reverse();
        demand.loads.reverse();
        demand
    }
}
