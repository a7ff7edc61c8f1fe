//! Dense matrices under one triangle, walked as one array. A slot may span rows, so odd widths cost nothing.
//!
//! The array may be in stretches of whole slots, with gaps between them.

use symshape::SymInt;

use super::parts::{Body, Frame, Slot, Sweep, mask, with};
use crate::dimension;
use crate::graph::MaskId;
use crate::ir::{Binary, Builder, Type, Value, WARP};
use crate::plan::{EDGE_ROOM, Flat, MAX_PERIOD, SECTOR_BYTES};

/// The graph's one mask.
const TRIANGLE: MaskId = MaskId(0);

/// What to do with a slot, given its place in the array.
type Visit<'a> = dyn Fn(&mut Builder, &Slot, &SymInt) + 'a;

struct Array<'a> {
    shape: Flat,
    sweep: Sweep<'a>,
    vector: u32,
    /// If there are gaps, the sizes of the dimensions, the last in slots.
    stretches: Option<Vec<SymInt>>,
    rows: SymInt,
    columns: SymInt,
    /// The edge's value at the first element of a matrix.
    start: SymInt,
    /// Where the thread's first slot starts, and how far apart its slots lie.
    first: SymInt,
    step: SymInt,
    /// Where a slot starts whose mask is that of each of the thread's, if they all have the same.
    model: Option<SymInt>,
    /// The elements that lie in whole slots.
    whole: SymInt,
}

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Flat) {
    let body = Body::planned(b, frame);
    let numel = dimension::numel(&body.dimensions);
    let vector = body.vectors.length;
    let length = i64::from(vector);
    let per_warp = WARP * i64::from(shape.unroll * vector);
    let per_block = per_warp * b.threads() / WARP;
    let (outer, inner) = body.dimensions.split_at(body.vectors.axis);
    let stretches = shape.line.map(|line| {
        let line = frame.extent(b, line);
        b.require((&line * length).sym_eq(&inner[0].size));
        with(&dimension::sizes(outer), line)
    });
    if !shape.tail {
        b.require((&inner[0].size % length).sym_eq(0));
    }
    let (first, step, model) = if let Some(period) = shape.period {
        let period = frame.count(b, period, MAX_PERIOD);
        b.grid((numel.ceil_div(per_warp / WARP) + &period).ceil_div(b.threads()));
        let number = b.bind("number", &b.block * b.threads() + &b.thread);
        let laps = b.divide("laps", &number, &period);
        let passed = b.bind_below("passed", laps * &period, &number + 1);
        let place = b.bind_below("place", number - &passed, &period);
        ((passed * i64::from(shape.unroll) + &place) * length, period * length, Some(place * length))
    } else {
        b.grid(numel.ceil_div(per_block));
        let first_in_warp = &b.thread - &b.thread % WARP;
        let of_warp = b.bind("of_warp", &b.block * per_block + first_in_warp * (per_warp / WARP));
        (of_warp + &b.thread % WARP * length, (WARP * length).into(), None)
    };
    let array = Array {
        shape,
        sweep: Sweep::map(b, &body),
        vector,
        stretches,
        rows: frame.count(b, shape.rows, b.limit() / EDGE_ROOM),
        columns: frame.count(b, shape.columns, b.limit() / EDGE_ROOM),
        start: frame.get(frame.track(frame.graph[TRIANGLE].edge).start),
        first,
        step,
        model,
        whole: if shape.tail { b.bind("whole", &numel - &numel % length) } else { numel.clone() },
    };

    match frame.graph.as_fill() {
        Some((store, ..)) => array.sectors(b, SECTOR_BYTES / frame.cell(store.track).bytes),
        None => array.slots(b),
    }

    if shape.tail {
        b.comment("The elements after the last whole slot.");
        let at = b.bind("at", &array.whole + &b.thread);
        b.when(b.block.sym_eq(0) & at.lt(&numel), |b| {
            array.take(b, [1, 1], None, &|b, visit| visit(b, &Slot::new(0, vec![at.clone()]), &at))
        });
    }
}

impl Array<'_> {
    /// The coordinates of the slot that starts at element `at`.
    fn locate(&self, b: &mut Builder, at: &SymInt) -> Vec<SymInt> {
        let Some(sizes) = &self.stretches else { return vec![at.clone()] };
        let length = i64::from(self.vector);
        let number = b.bind_below("slot", at.floor_div(length), sizes.iter().product::<SymInt>());
        b.unravel_slot("axis", &number, sizes, length)
    }

    fn each(&self, b: &mut Builder, visit: &Visit) {
        b.unrolled("u", self.shape.unroll, |b, u| {
            let at = b.bind("at", &self.first + &u * &self.step);
            b.when(at.lt(&self.whole), |b| {
                let slot = Slot::new(u, self.locate(b, &at));
                visit(b, &slot, &at);
            });
        });
    }

    /// The start and the end of what a line shows.
    fn shown_columns(&self, b: &mut Builder, line: &SymInt) -> (SymInt, SymInt) {
        let (_, row) = b.split(["matrix", "row"], line, &self.rows);
        let need = b.bind("need", row * self.shape.slope - &self.start);
        mask::shown_range(&need, &self.shape.slope.into(), &self.columns)
    }

    /// A bit for each of the `count` elements from `at`, set where it is shown.
    fn shown(&self, b: &mut Builder, at: &SymInt, count: u32) -> Value {
        let bits = b.filled("bits", 1, Value::word(0));
        let count = i64::from(count);
        let first = b.divide("first_line", at, &self.columns);
        let last = b.divide("last_line", &(at + (count - 1)), &self.columns);
        b.range("line", [&first, &(&last + 1), &1.into()], 1, |b, line| {
            let (start, end) = self.shown_columns(b, &line);
            b.lemma((&line * &self.columns).le(&last * &self.columns));
            let origin = b.bind("origin", &line * &self.columns - at);
            b.lemma(origin.lt(count));
            let [start, end] = [start, end].map(|column| (column + &origin).sym_max(0).sym_min(count));
            b.set(bits, 0, b.get(bits, 0).binary(Binary::Or, &mask::bit_range(b, &start, &end)));
        });
        b.get(bits, 0)
    }

    fn slots(&self, b: &mut Builder) {
        let common = self.model.as_ref().map(|at| self.shown(b, at, self.vector));
        self.take(b, [self.shape.unroll, self.vector], common, &|b, visit| self.each(b, visit));
    }

    /// Loads and then stores the `count` slots of `length` elements that `each` visits, whose mask may be `common`.
    fn take(
        &self,
        b: &mut Builder,
        [count, length]: [u32; 2],
        common: Option<Value>,
        each: &dyn Fn(&mut Builder, &Visit),
    ) {
        let batch = self.sweep.batch(b, count, length);
        each(b, &|b, slot, at| {
            let bits = common.clone().unwrap_or_else(|| self.shown(b, at, length));
            batch.set_shown(b, TRIANGLE, slot, bits);
            batch.load(b, slot, &self.sweep.demand.loads);
        });
        self.sweep.take(b, &batch, &|b, visit| each(b, &|b, slot, _| visit(b, slot)));
    }

    /// In place, reads and writes back each sector that hides anything.
    fn sectors(&self, b: &mut Builder, sector: u32) {
        let batch = self.sweep.batch(b, self.shape.unroll, self.vector);
        let dirty = b.array("dirty", Type::Bool, self.shape.unroll);
        // Whether the sector around a slot hides anything, and the slot's own mask.
        let survey = |b: &mut Builder, at: &SymInt| {
            let within = b.bind("within", at % i64::from(sector));
            let start = b.bind("start", at - &within);
            let bits = self.shown(b, &start, sector);
            let own = bits.binary(Binary::ShiftRight, &b.number(within).convert(Type::U32));
            (mask::any_hidden(&bits, sector), own.with(Binary::And, mask::all_bits(self.vector)))
        };
        let common = self.model.as_ref().map(|at| survey(b, at));
        self.each(b, &|b, slot, at| {
            let (is_dirty, shown) = common.clone().unwrap_or_else(|| survey(b, at));
            b.set(dirty, &slot.index, is_dirty);
            batch.set_shown(b, TRIANGLE, slot, shown);
            b.when_value(b.get(dirty, &slot.index), |b| batch.load(b, slot, &self.sweep.demand.loads));
        });
        self.each(b, &|b, slot, _| {
            b.when_value(b.get(dirty, &slot.index), |b| self.sweep.store_whole(b, &batch, slot))
        });
    }
}
