//! Finds the greatest or the least of narrow elements two to an instruction, and unpacks only what wins.

use symshape::SymInt;

use super::batch::Batch;
use super::body::Body;
use super::frame::Values;
use super::number::Datum;
use super::sweep::Visit;
use super::totals::Totals;
use crate::graph::formula::Formula;
use crate::graph::{Demand, FoldId, Function, Graph, Level, NodeId, Operation, TrackId};
use crate::ir::{Binary, Builder, Value};
use crate::plan::Access;
use crate::{DType, Element};

const BOTH_HALVES: u32 = 0x0001_0001;

/// The first part of a fold's total, if that is an extreme of one load of 8 or 16 bits.
pub(super) struct PairFold<'a> {
    body: &'a Body<'a>,
    fold: FoldId,
    /// What it takes to compute the fold's element from the load.
    demand: Demand,
    load: NodeId,
    track: TrackId,
    is_greatest: bool,
    /// Whether the element grows with the load's magnitude, and not with its value.
    is_magnitude: bool,
}

/// The load that `node` never falls with, and whether that is with its magnitude.
fn source(graph: &Graph, mut node: NodeId, demand: &Demand) -> Option<(NodeId, TrackId, bool)> {
    let is_factor = |node: NodeId| matches!(graph.constant(node), Some(Element::Float(factor)) if factor > 0.0 && factor.is_finite());
    let is_widened = |from: DType, to: DType| from.is_integral() && to.is_integral() && to.size() > from.size();
    let mut is_magnitude = false;
    loop {
        let is_float = matches!(graph[node].dtype, DType::Float16 | DType::BFloat16 | DType::Float32 | DType::Float64);
        node = match (graph.chosen(node, demand.assumed), &graph[node].operation) {
            (Some(chosen), _) => chosen,
            (_, Operation::Load(track)) => return Some((node, *track, is_magnitude)),
            (_, Operation::Cast(a)) if is_widened(graph[*a].dtype, graph[node].dtype) => *a,
            _ if !is_float => return None,
            (_, Operation::Cast(a)) if !graph[*a].dtype.is_integral() => *a,
            (_, Operation::Apply(Function::Mul | Function::Div, both)) if is_factor(both[1]) => both[0],
            (_, Operation::Apply(Function::Abs, a)) => {
                is_magnitude = true;
                a[0]
            }
            _ => return None,
        };
    }
}

impl<'a> PairFold<'a> {
    /// None unless `fold` is such a one, and `batch` has several words for each of `results`, or for each pair of them.
    pub fn of(body: &'a Body<'a>, fold: FoldId, demand: &Demand, batch: &Batch, results: u32) -> Option<Self> {
        let graph = body.frame.graph;
        let (element, part) = (graph[fold].operands[0], &graph[fold].combiner.parts[0]);
        let pick = part.join.as_operator().filter(|pick| matches!(pick, Function::Min | Function::Max))?;
        let (load, track, is_magnitude) = source(graph, element, demand)?;
        let (lanes, bytes) = batch.lanes(track);
        let is_narrow =
            matches!(graph[load].dtype, DType::Float16 | DType::BFloat16 | DType::Int16 | DType::Int8 | DType::UInt8);
        let is_packed = matches!(body.access(track), Access::Vector(_)) && demand.nodes.contains(&load);
        let is_worth_it = match body.is_across_results() {
            true => lanes * bytes >= 4 && results >= lanes && batch.count * lanes > results,
            false => lanes * bytes >= 8,
        };
        (part.term == Formula::operand(0) && is_narrow && is_packed && is_worth_it).then(|| {
            let demand = body.demand(&[element], Level::Element, demand.assumed);
            Self { body, fold, demand, load, track, is_greatest: pick == Function::Max, is_magnitude }
        })
    }

    /// The type of the halves that are compared. A byte is the high one of an `int16`, whose low one only breaks ties.
    fn half(&self) -> DType {
        Some(self.body.frame.graph[self.load].dtype).filter(|dtype| !dtype.is_integral()).unwrap_or(DType::Int16)
    }

    /// A pair that loses to every other.
    fn identity(&self) -> Value {
        let bits = match (self.half(), self.is_greatest) {
            (DType::Int16, true) => 0x8000,
            (DType::Int16, false) => 0x7fff,
            (_, true) if self.is_magnitude => 0,
            (float, true) => float.encode(Element::Float(f64::NEG_INFINITY)).unwrap_or(0),
            (float, false) => float.encode(Element::Float(f64::INFINITY)).unwrap_or(0),
        };
        Value::word(bits as u32 * BOTH_HALVES)
    }

    /// Joins the slots that `each` visits to `totals`.
    pub fn take(&self, b: &mut Builder, batch: &Batch, each: &dyn Fn(&mut Builder, &Visit), totals: &Totals) {
        let graph = self.body.frame.graph;
        let (lanes, bytes) = batch.lanes(self.track);
        // A word has so many elements, and is compared in so many turns.
        let (words, per_word, turns) = (lanes * bytes / 4, i64::from(4 / bytes), i64::from(2 / bytes));
        let is_across = self.body.is_across_results();
        let pick = if self.is_greatest { Binary::PairMax(self.half()) } else { Binary::PairMin(self.half()) };
        let bias = |word: Value| match graph[self.load].dtype {
            DType::UInt8 => word.with(Binary::Xor, 0x8080 * BOTH_HALVES),
            _ => word,
        };

        let best = b.filled("best", if is_across { totals.count / 2 } else { 1 }, self.identity());
        each(b, &|b, slot| {
            let Some(pack) = batch.pack(b, self.track, slot) else { return };
            b.unrolled("w", words, |b, w| {
                let word = bias(b.lane(&pack, (words, 4), &w));
                let word = if self.is_magnitude { word.with(Binary::And, 0x7fff * BOTH_HALVES) } else { word };
                let word = b.keep("word", word);
                for turn in 0..turns {
                    let at = if is_across { (slot.result.floor_div(per_word) + &w) * turns + turn } else { 0.into() };
                    let pair = if turn + 1 < turns { word.with(Binary::ShiftLeft, 8) } else { word.clone() };
                    b.set(best, &at, b.get(best, &at).binary(pick, &pair));
                }
            });
        });

        b.unrolled("e", if is_across { totals.count } else { 2 }, |b, e| {
            let (result, at, half): (SymInt, SymInt, _) = match is_across {
                true => (e.clone(), e.floor_div(per_word) * turns + &e % turns, (&e % per_word).floor_div(turns)),
                false => (0.into(), 0.into(), e),
            };
            let bits = b.lane(&bias(b.get(best, at)), (4 / bytes, bytes), (half + 1) * turns - 1);
            let values = self.body.evaluate(b, &self.demand, &[], Values::from([(self.load, Datum::Bits(bits))]));
            let element = graph[self.fold].operands[0];
            totals.join(b, (self.fold, 0), &result, values[&element].number(b, graph[element].dtype));
        });
    }
}
