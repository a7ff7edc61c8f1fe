//! Reads slots of bytes that start anywhere, from the aligned words that they overlap.
//!
//! What a slot takes from beyond its line is never stored.

use symshape::SymInt;

use super::{Batch, Body, Slot, Span, Visit};
use crate::ir::{Binary, Builder, Type, Value};
use crate::plan::{self, WORD_BYTES};

/// The words that a slot overlaps.
const WORDS: i64 = 3;

pub(in crate::lower) struct Shifted<'a> {
    span: Span<'a>,
}

impl<'a> Shifted<'a> {
    pub fn new(b: &mut Builder, body: &Body<'a>, span: plan::Span) -> Self {
        Self { span: Span::new(b, body, body.dimensions.clone(), span, WORDS) }
    }

    /// A slot's address, the number of its first word, and the nearest number from which that many can be read.
    fn locate(&self, b: &mut Builder, slot: &Slot) -> [SymInt; 3] {
        let address = self.span.address(b, &slot.at);
        let wanted = b.bind("wanted", address.floor_div(WORD_BYTES));
        let nearest = self.span.nearest(b, &wanted);
        [address, wanted, nearest]
    }

    /// Loads the `count` slots that `each` visits.
    pub fn load(&self, b: &mut Builder, batch: &Batch, count: u32, each: &dyn Fn(&mut Builder, &Visit)) {
        let words = b.array("words", Type::U32, count * WORDS as u32);
        each(b, &|b, slot| {
            let [_, _, nearest] = self.locate(b, slot);
            b.unrolled("w", WORDS as u32, |b, w| {
                let at = self.span.offset(&(&nearest + &w));
                let bits = self.span.array.load(b, self.span.track, &[at], WORD_BYTES as u32);
                b.set(words, &slot.index * WORDS + w, bits);
            });
        });
        each(b, &|b, slot| {
            let [address, wanted, nearest] = self.locate(b, slot);
            let shift = b.keep("shift", b.number(&address % WORD_BYTES * 8).convert(Type::U64));
            let half = |b: &Builder, half: i64| {
                let [low, high] = [0, 1].map(|next| b.get(words, &slot.index * WORDS + (half + next)));
                joined(&low, &high).binary(Binary::ShiftRight, &shift).convert(Type::U32)
            };
            batch.set_pack(b, self.span.track, slot, joined(&half(b, 0), &half(b, 1)));
            b.when(wanted.sym_ne(&nearest), |b| self.load_singly(b, batch, slot, &(address - &self.span.phase)));
        });
    }

    /// Loads a slot that lies at either end of the array, `offset` elements from its start.
    fn load_singly(&self, b: &mut Builder, batch: &Batch, slot: &Slot, offset: &SymInt) {
        let pack = b.filled("pack", 1, Value::bits(Type::U64, 0));
        self.span.each_element(b, offset, batch.length.into(), |b, j, bits| {
            let moved = bits.convert(Type::U64).binary(Binary::ShiftLeft, &b.number(j * 8).convert(Type::U64));
            b.set(pack, 0, b.get(pack, 0).binary(Binary::Or, &moved));
        });
        batch.set_pack(b, self.span.track, slot, b.get(pack, 0));
    }
}

fn joined(low: &Value, high: &Value) -> Value {
    high.convert(Type::U64).with(Binary::ShiftLeft, 32).binary(Binary::Or, &low.convert(Type::U64))
}
