//! The slots that a thread has in registers. All their loads go out before any is used, so that they overlap.

use symshape::SymInt;

use super::body::Body;
use super::frame::Values;
use super::mask;
use super::number::{Datum, Number, register};
use crate::graph::{Demand, MaskId, NodeId, Operation, Side, TrackId};
use crate::ir::{Binary, Builder, Type, Unary, Value, Variable};
use crate::plan::Access;

/// Neighbouring elements along the body's axis, all of which exist.
#[derive(Clone)]
pub(in crate::lower) struct Slot {
    /// Its place in the batch.
    pub index: SymInt,
    /// The first element's coordinates.
    pub at: Vec<SymInt>,
    /// Which of the thread's results the first element belongs to.
    pub result: SymInt,
}

pub(in crate::lower) struct Batch<'a> {
    body: &'a Body<'a>,
    /// How many slots there are, and the elements of each.
    pub count: u32,
    pub length: u32,
    /// The bits of each track that is loaded, for each slot.
    packs: Vec<Option<Variable>>,
    /// For each mask that is used and each slot, a bit for each element that it shows.
    shown: Vec<Option<Variable>>,
    /// A real node that is computed once, and its value at each element.
    pub(super) carried: Option<(NodeId, Variable)>,
}

impl Slot {
    /// A slot of a thread that works on one result, or on none.
    pub fn new(index: impl Into<SymInt>, at: Vec<SymInt>) -> Self {
        Self { index: index.into(), at, result: 0.into() }
    }
}

impl<'a> Batch<'a> {
    /// Declares registers for `count` slots of what `demand` loads.
    pub fn new(b: &mut Builder, body: &'a Body<'a>, demand: &Demand, count: u32, length: u32) -> Self {
        let graph = body.frame.graph;
        let mut batch = Self {
            body,
            count,
            length,
            packs: vec![None; body.vectors.accesses.len()],
            shown: vec![None; graph.masks.len()],
            carried: None,
        };
        for (track, sides) in &demand.loads {
            let name = format!("{}_data", body.frame.track(*track).name);
            let (lanes, bytes) = batch.lanes(*track);
            let ty = Type::raw(lanes * bytes);
            // What a mask hides is not loaded, but it is computed with before it is dropped.
            let pack =
                if sides.is_empty() { b.array(&name, ty, count) } else { b.filled(&name, count, Value::bits(ty, 0)) };
            batch.packs[track.0] = Some(pack);
        }
        for mask in &demand.masks {
            batch.shown[mask.0] = Some(b.array("shown", Type::U32, count));
        }
        batch
    }

    /// Declares registers for a node's value at each element.
    pub fn carrying(self, b: &mut Builder, node: Option<NodeId>) -> Self {
        let declare = |node: NodeId| {
            (node, b.array("carried", register(self.body.frame.graph[node].dtype), self.count * self.length))
        };
        Self { carried: node.map(declare), ..self }
    }

    /// An element's place among those of all the slots.
    pub(super) fn place(&self, slot: &Slot, lane: &SymInt) -> SymInt {
        &slot.index * i64::from(self.length) + lane
    }

    /// How many elements of a track a slot holds, and the bytes of each.
    pub fn lanes(&self, track: TrackId) -> (u32, u32) {
        let count = if self.body.access(track) == Access::Broadcast { 1 } else { self.length };
        (count, self.body.frame.cell(track).bytes)
    }

    pub fn pack(&self, b: &Builder, track: TrackId, slot: &Slot) -> Option<Value> {
        self.packs[track.0].map(|pack| b.get(pack, &slot.index))
    }

    pub fn set_pack(&self, b: &mut Builder, track: TrackId, slot: &Slot, bits: Value) {
        self.packs[track.0].into_iter().for_each(|pack| b.set(pack, &slot.index, bits.clone()));
    }

    /// Sets a track's part of a slot from the bits of each element.
    pub fn gather(
        &self,
        b: &mut Builder,
        track: TrackId,
        slot: &Slot,
        element: impl Fn(&mut Builder, &SymInt) -> Value,
    ) {
        let (lanes, bytes) = self.lanes(track);
        let elements = b.array("elements", Type::raw(bytes), lanes);
        b.unrolled("j", lanes, |b, j| {
            let bits = element(b, &j);
            b.set(elements, &j, bits);
        });
        let pack = b.filled("pack", 1, Value::bits(Type::raw(lanes * bytes), 0));
        b.unrolled("j", lanes, |b, j| {
            b.set(pack, 0, b.with_lane(&b.get(pack, 0), (lanes, bytes), &j, b.get(elements, &j)))
        });
        self.set_pack(b, track, slot, b.get(pack, 0));
    }

    /// The bits of a slot's elements that a mask shows.
    pub fn shown(&self, b: &Builder, mask: MaskId, slot: &Slot) -> Value {
        self.shown[mask.0].map_or(Value::word(mask::all_bits(self.length)), |shown| b.get(shown, &slot.index))
    }

    pub fn set_shown(&self, b: &mut Builder, mask: MaskId, slot: &Slot, bits: Value) {
        self.shown[mask.0].into_iter().for_each(|shown| b.set(shown, &slot.index, bits.clone()));
    }

    /// The masks that the batch has bits for.
    pub(super) fn masks(&self) -> impl Iterator<Item = MaskId> {
        (0..self.shown.len()).filter(|mask| self.shown[*mask].is_some()).map(MaskId)
    }

    /// Loads each track, unless all of the slot lies off one of the sides that it is needed on.
    pub fn load(&self, b: &mut Builder, slot: &Slot, loads: &[(TrackId, Vec<Side>)]) {
        for (track, sides) in loads.iter().filter(|(track, _)| self.body.access(*track) != Access::Apart) {
            let load = |b: &mut Builder| match (self.body.access(*track), self.lanes(*track).0) {
                (Access::Elements, 2..) => {
                    self.gather(b, *track, slot, |b, j| self.body.load(b, *track, &self.body.along(&slot.at, j), 1));
                }
                (_, count) => {
                    let bits = self.body.load(b, *track, &slot.at, count);
                    self.set_pack(b, *track, slot, bits);
                }
            };
            let on_side = |side: &Side| match self.shown(b, side.mask, slot) {
                shown if side.shown => shown,
                shown => shown.unary(Unary::Not).with(Binary::And, mask::all_bits(self.length)),
            };
            match sides.iter().map(on_side).reduce(|a, c| a.binary(Binary::And, &c)) {
                Some(needed) => b.when_value(mask::any_shown(&needed), load),
                None => load(b),
            }
        }
    }

    /// The loads and masks among `demand`'s nodes, at one element of a slot.
    pub(super) fn leaves(&self, b: &mut Builder, demand: &Demand, slot: &Slot, lane: &SymInt) -> Values {
        let mut values = Values::new();
        for &node in &demand.nodes {
            let datum = match self.body.frame.graph[node].operation {
                Operation::Load(track) => self
                    .pack(b, track, slot)
                    .map(|pack| Datum::Bits(b.lane(&pack, self.lanes(track), lane)).named(b, &format!("v{}", node.0))),
                Operation::Mask(mask) => {
                    Some(Datum::Number(Number::truth(&mask::is_shown(b, &self.shown(b, mask, slot), lane))))
                }
                _ => None,
            };
            values.extend(datum.map(|datum| (node, datum)));
        }
        values
    }
}
