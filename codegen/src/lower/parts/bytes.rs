//! Folds bytes four to a word.

use symshape::SymInt;

use super::batch::{Batch, Slot};
use super::number::{Number, register};
use super::sweep::Visit;
use super::totals::Totals;
use crate::DType;
use crate::graph::{Demand, FoldId, Function, Graph, NodeId, Operation, TrackId};
use crate::ir::{Binary, Builder, Type, Value};

const HIGH_BITS: u32 = 0x8080_8080;
const LOW_BITS: u32 = 0x0101_0101;

/// A sum, an `any` or an `all` of bytes as they are loaded.
pub(super) struct ByteFold {
    fold: FoldId,
    kind: Kind,
    track: TrackId,
    /// The words of a slot.
    words: u32,
    total: Type,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Of bytes of this type.
    Sum(DType),
    Any,
    All,
}

/// The track of bytes and its type, if `node` is one under casts that lose nothing that a `total` could tell.
fn source(graph: &Graph, mut node: NodeId, total: DType, demand: &Demand) -> Option<(TrackId, DType)> {
    loop {
        let dtype = graph[node].dtype;
        node = match (graph.chosen(node, demand.assumed), &graph[node].operation) {
            (Some(chosen), _) => chosen,
            (_, Operation::Cast(a)) if dtype == total || dtype.is_integral() && dtype.size() > 1 => *a,
            (_, Operation::Load(track)) => {
                return (dtype.is_integral() && dtype.size() == 1).then_some((*track, dtype));
            }
            _ => return None,
        };
    }
}

/// Sets the high bit of each byte that is not zero.
fn flags(word: &Value) -> Value {
    word.with(Binary::And, !HIGH_BITS).with(Binary::Add, !HIGH_BITS).binary(Binary::Or, word)
}

/// Adds to `sum` those bytes of `word` that are 1 in `chosen`.
fn add_bytes(sum: &Value, word: &Value, byte: DType, chosen: u32) -> Value {
    let ones = || flags(word).with(Binary::ShiftRight, 7).with(Binary::And, LOW_BITS);
    match byte {
        DType::Bool => sum.binary(Binary::AddBytes(DType::UInt8, chosen), &ones()),
        _ => sum.binary(Binary::AddBytes(byte, chosen), word),
    }
}

impl ByteFold {
    /// None unless `fold` is such a one, and a slot of `batch` has whole words of its bytes.
    pub fn of(graph: &Graph, fold: FoldId, demand: &Demand, batch: &Batch) -> Option<Self> {
        let element = graph[fold].operands[0];
        let dtype = graph[element].dtype;
        let (track, byte) = source(graph, element, dtype, demand)?;
        let kind = match (graph[fold].combiner.as_operator()?, dtype) {
            (Function::Add, DType::Int32 | DType::Int64) => Kind::Sum(byte),
            (Function::Max, DType::Bool) => Kind::Any,
            (Function::Min, DType::Bool) => Kind::All,
            _ => return None,
        };
        let words = batch.lanes(track).0 / 4;
        let is_loaded = demand.loads.iter().any(|(loaded, _)| *loaded == track);
        (is_loaded && words > 0).then_some(Self { fold, kind, track, words, total: register(dtype) })
    }

    fn each_word(
        &self,
        b: &mut Builder,
        (batch, slot): (&Batch, &Slot),
        visit: impl FnOnce(&mut Builder, SymInt, Value),
    ) {
        let Some(pack) = batch.pack(b, self.track, slot) else { return };
        b.unrolled("w", self.words, |b, w| {
            let word = b.keep("word", b.lane(&pack, (self.words, 4), &w));
            visit(b, w, word);
        });
    }

    fn add(&self, b: &mut Builder, totals: &Totals, result: &SymInt, total: &Value) {
        totals.join(b, (self.fold, 0), result, Number::real(total.convert(self.total)));
    }

    /// Joins a slot whose bytes all belong to one result.
    pub fn along(&self, b: &mut Builder, batch: &Batch, slot: &Slot, totals: &Totals) {
        let start = match self.kind {
            Kind::Sum(_) => Value::number(Type::I32, 0.0),
            Kind::Any => Value::word(0),
            Kind::All => Value::word(HIGH_BITS),
        };
        let packed = b.filled("packed", 1, start);
        self.each_word(b, (batch, slot), |b, _, word| {
            let joined = match self.kind {
                Kind::Sum(byte) => add_bytes(&b.get(packed, 0), &word, byte, LOW_BITS),
                Kind::Any => b.get(packed, 0).binary(Binary::Or, &word),
                Kind::All => b.get(packed, 0).binary(Binary::And, &flags(&word)),
            };
            b.set(packed, 0, joined);
        });
        let total = match self.kind {
            Kind::Sum(_) => b.get(packed, 0),
            Kind::Any => b.get(packed, 0).with(Binary::NotEqual, 0),
            Kind::All => b.get(packed, 0).with(Binary::Equal, HIGH_BITS),
        };
        self.add(b, totals, &slot.result, &total);
    }

    /// Joins the slots that `each` visits, whose bytes each belong to a result of their own.
    pub fn across(&self, b: &mut Builder, batch: &Batch, each: &dyn Fn(&mut Builder, &Visit), totals: &Totals) {
        let Kind::Sum(byte) = self.kind else {
            let count = totals.count / 4;
            let packed = b.filled("packed", count, Value::word(if self.kind == Kind::All { HIGH_BITS } else { 0 }));
            each(b, &|b, slot| {
                self.each_word(b, (batch, slot), |b, w, word| {
                    let at = slot.result.floor_div(4) + w;
                    let (op, term) =
                        if self.kind == Kind::All { (Binary::And, flags(&word)) } else { (Binary::Or, word) };
                    b.set(packed, &at, b.get(packed, &at).binary(op, &term));
                });
            });
            return b.unrolled("e", totals.count, |b, e| {
                let byte = b.lane(&b.get(packed, e.floor_div(4)), (4, 1), &e % 4);
                self.add(b, totals, &e, &byte.with(Binary::NotEqual, 0));
            });
        };
        let sums = b.filled("sums", totals.count, Value::number(Type::I32, 0.0));
        each(b, &|b, slot| {
            self.each_word(b, (batch, slot), |b, w, word| {
                for place in 0..4 {
                    let at = &slot.result + &w * 4 + i64::from(place);
                    b.set(sums, &at, add_bytes(&b.get(sums, &at), &word, byte, 1 << (8 * place)));
                }
            });
        });
        b.unrolled("e", totals.count, |b, e| self.add(b, totals, &e, &b.get(sums, &e)));
    }
}
