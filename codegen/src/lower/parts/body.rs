//! The tensors as a strategy walks them, and the graph's value at one point of that walk.

use symshape::SymInt;

use super::frame::{Frame, Values};
use super::number::{Datum, Number};
use super::totals::Totals;
use crate::dimension::{self, Dimension};
use crate::graph::{Demand, Level, MaskId, NodeId, Operation, Role, Side, TrackId};
use crate::ir::{Binary, Builder, Fetch, Space, Type, Value, View, ViewHandle};
use crate::plan::{Access, EDGE_ROOM, Vectors};

#[derive(Clone)]
pub(in crate::lower) struct Body<'a> {
    pub frame: &'a Frame<'a>,
    /// The kept dimensions, then the reduced ones.
    pub dimensions: Vec<Dimension>,
    /// How many are kept.
    pub kept: usize,
    pub vectors: Vectors,
    views: Vec<Option<ViewHandle>>,
}

/// `at`, with one more coordinate.
pub(in crate::lower) fn with(at: &[SymInt], last: impl Into<SymInt>) -> Vec<SymInt> {
    at.iter().cloned().chain([last.into()]).collect()
}

impl<'a> Body<'a> {
    /// The walk that the plan describes.
    pub fn planned(b: &mut Builder, frame: &'a Frame<'a>) -> Self {
        let shape = &frame.plan.shape;
        Self::new(b, frame, [frame.dimensions(&shape.kept), frame.dimensions(&shape.reduced)], shape.vectors.clone())
    }

    /// Declares a view of each track that `vectors` touches, and adds to the contract what walking them needs.
    pub fn new(b: &mut Builder, frame: &'a Frame<'a>, [kept, reduced]: [Vec<Dimension>; 2], vectors: Vectors) -> Self {
        let mut body =
            Self { frame, kept: kept.len(), dimensions: [kept, reduced].concat(), vectors, views: Vec::new() };
        body.dimensions.iter().for_each(|dimension| b.require(dimension.size.ge(1)));
        b.require(dimension::numel(&body.dimensions).le(b.limit()));
        for track in (0..frame.plan.tracks.len()).map(TrackId) {
            let role = frame.track(track).role;
            if role == Role::Edge {
                body.require_edge(b, track);
            }
            let is_viewed = matches!(role, Role::Memory(_)) && body.access(track) != Access::Apart;
            body.views.push(is_viewed.then(|| body.declare_view(b, track)));
        }
        if let Some(peel) = body.vectors.peel {
            let phase = frame.get(peel.phase);
            b.require(phase.ge(0) & phase.lt(i64::from(peel.period)));
            body.dimensions.iter().for_each(|dimension| b.require(dimension[peel.lead].ge(0)));
            b.require(dimension::dot(&dimension::sizes(&body.dimensions), &body.dimensions, peel.lead).le(b.limit()));
        }
        body
    }

    fn require_edge(&self, b: &mut Builder, edge: TrackId) {
        let start = self.frame.get(self.frame.track(edge).start);
        b.require(start.ge(-b.limit() / EDGE_ROOM));
        b.require(start.le(b.limit() / EDGE_ROOM));
        b.require((dimension::diagonals(&self.dimensions, edge) * EDGE_ROOM).le(b.limit()));
        self.dimensions.iter().for_each(|dimension| b.require(dimension[edge].ge(-1) & dimension[edge].le(1)));
    }

    fn declare_view(&self, b: &mut Builder, track: TrackId) -> ViewHandle {
        let dimensions = &self.dimensions[..self.rank(track)];
        b.require(dimension::reach_of(dimensions, track).le(b.limit()));
        let (phase, alignment) = match (self.access(track), self.vectors.peel) {
            (Access::Vector(_), Some(peel)) => (self.frame.get(peel.phase), peel.period),
            (Access::Vector(count), None) => {
                for step in dimension::steps_across(dimensions, self.vectors.axis, track) {
                    b.require((step % i64::from(count)).sym_eq(0));
                }
                (0.into(), count)
            }
            _ => (0.into(), 1),
        };
        b.view(View {
            name: self.frame.track(track).name.clone(),
            space: Space::Tensor(track),
            element: self.frame.cell(track),
            axes: dimensions.iter().map(|dimension| (dimension.size.to_expr(), dimension[track].to_expr())).collect(),
            phase: phase.to_expr(),
            alignment,
            streaming: self.vectors.streaming[track.0],
            has_gaps: false,
        })
    }

    /// How many of the dimensions a track's view has.
    fn rank(&self, track: TrackId) -> usize {
        if self.frame.track(track).level == Level::Element { self.dimensions.len() } else { self.kept }
    }

    pub fn access(&self, track: TrackId) -> Access {
        self.vectors.accesses[track.0]
    }

    /// Whether the elements of a slot belong to different results.
    pub fn is_across_results(&self) -> bool {
        self.vectors.axis < self.kept
    }

    /// The coordinates of element `lane` of the slot at `at`.
    pub fn along(&self, at: &[SymInt], lane: &SymInt) -> Vec<SymInt> {
        let moved = |(axis, coordinate): (usize, &SymInt)| {
            if axis == self.vectors.axis { coordinate + lane } else { coordinate.clone() }
        };
        at.iter().enumerate().map(moved).collect()
    }

    fn view(&self, b: &mut Builder, track: TrackId) -> Option<ViewHandle> {
        if self.views[track.0].is_none() {
            b.fail(crate::Error::Internal(format!("{} has no view", self.frame.track(track).name)));
        }
        self.views[track.0]
    }

    /// Says that a track's view takes in memory of other tensors, none of which reaches a result.
    pub fn overlook_gaps(&self, b: &mut Builder, track: TrackId) {
        self.views[track.0].into_iter().for_each(|view| b.overlook_gaps(view));
    }

    /// The bits of `count` elements from `at`.
    pub fn load(&self, b: &mut Builder, track: TrackId, at: &[SymInt], count: u32) -> Value {
        let Some(view) = self.view(b, track) else { return Value::word(0) };
        b.load_along(view, &at[..self.rank(track)], self.vectors.axis, count)
    }

    pub fn store(&self, b: &mut Builder, track: TrackId, at: &[SymInt], count: u32, bits: Value) {
        let Some(view) = self.view(b, track) else { return };
        b.store_along(view, &at[..self.rank(track)], self.vectors.axis, count, bits);
    }

    /// Has the sector or the cache line of the element at `at` fetched.
    pub fn touch(&self, b: &mut Builder, track: TrackId, at: &[SymInt], fetch: Fetch) {
        let Some(view) = self.view(b, track) else { return };
        b.touch(view, &at[..self.rank(track)], fetch);
    }

    /// A number that equals, modulo the peel's period, the lead's address at `column` of `line`; 0 with no peel.
    pub fn address(&self, b: &mut Builder, line: &[SymInt], column: &SymInt) -> SymInt {
        let Some(peel) = self.vectors.peel else { return 0.into() };
        let mut offset = SymInt::from(0);
        let mut reach = SymInt::from(0);
        for (coordinate, dimension) in line.iter().zip(&self.dimensions) {
            let step = coordinate * &dimension[peel.lead];
            let whole = &dimension.size * &dimension[peel.lead];
            b.lemma(coordinate.lt(&dimension.size));
            b.lemma(step.le(&whole));
            offset = offset + step;
            reach = reach + whole;
            b.lemma(offset.le(&reach));
            b.lemma(offset.le(b.limit()));
        }
        b.bind("address", self.frame.get(peel.phase) + offset + column)
    }

    /// What the nodes at `level` and above need, to compute `roots`.
    pub fn demand(&self, roots: &[NodeId], level: Level, assumed: Option<Side>) -> Demand {
        self.frame.plan.schedule.demand(self.frame.graph, roots, level, assumed)
    }

    /// How far a mask's edge falls short of 0 at `at`, where `values` has its bound. Coordinates left out are 0.
    pub(super) fn shortfall(&self, b: &mut Builder, mask: MaskId, at: &[SymInt], values: &Values) -> SymInt {
        let mask = self.frame.graph[mask];
        let edge = self.frame.get(self.frame.track(mask.edge).start) + dimension::dot(at, &self.dimensions, mask.edge);
        let Some(bound) = mask.bound else { return -edge };
        let value = values[&bound.value].number(b, self.frame.graph[bound.value].dtype).re.convert(Type::I64);
        let value = b.clamp("bound", value, b.limit() / EDGE_ROOM);
        if bound.negated { value - edge } else { -value - edge }
    }

    /// A ramp wraps like any other value, so there is nothing to prove of it. The planner sees that it fits.
    fn ramp(&self, b: &Builder, track: TrackId, at: &[SymInt]) -> Value {
        let moving = at.iter().zip(&self.dimensions).filter(|(_, dimension)| dimension.moves(track));
        let terms = moving
            .map(|(coordinate, dimension)| b.number(coordinate).binary(Binary::Mul, &b.number(&dimension[track])));
        let start = b.number(self.frame.get(self.frame.track(track).start));
        terms.fold(start, |sum, term| sum.binary(Binary::Add, &term))
    }

    /// Computes each node of `demand` that `values` lacks, at `at`. What it loads, it loads an element at a time.
    pub(super) fn evaluate(&self, b: &mut Builder, demand: &Demand, at: &[SymInt], mut values: Values) -> Values {
        for node in &demand.given {
            values.extend(self.frame.uniform.get(node).map(|datum| (*node, datum.clone())));
        }
        for &node in &demand.nodes {
            if values.contains_key(&node) {
                continue;
            }
            let name = format!("v{}", node.0);
            let datum = match (self.frame.graph.chosen(node, demand.assumed), &self.frame.graph[node].operation) {
                (Some(chosen), _) => values[&chosen].clone(),
                (_, Operation::Load(track)) => Datum::Bits(self.load(b, *track, at, 1)).named(b, &name),
                (_, Operation::Ramp(track)) => Datum::Number(Number::real(self.ramp(b, *track, at))).named(b, &name),
                (_, Operation::Mask(mask)) => {
                    let shortfall = self.shortfall(b, *mask, at, &values);
                    Datum::Number(Number::truth(&b.test(&shortfall.le(0))))
                }
                _ => self.frame.compute(b, node, &values),
            };
            values.insert(node, datum);
        }
        values
    }

    /// Computes `demand`, whose level is that of results, for the result at `at`. It is number `result` in `totals`.
    pub(super) fn evaluate_result(
        &self,
        b: &mut Builder,
        demand: &Demand,
        at: &[SymInt],
        (totals, result): (&[Totals], &SymInt),
    ) -> Values {
        let total = |node: &NodeId| {
            let Operation::Total(fold, part) = self.frame.graph[*node].operation else { return None };
            let number = totals.iter().find_map(|totals| totals.result(b, (fold, part), result))?;
            Some((*node, Datum::Number(number)))
        };
        let values = demand.nodes.iter().filter_map(total).collect();
        self.evaluate(b, demand, at, values)
    }
}
