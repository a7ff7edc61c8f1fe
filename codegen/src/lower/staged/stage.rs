//! A block's stretch of the input, and its copy in shared memory.

use symshape::SymInt;

use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Space, Type, ViewHandle};
use crate::lower::parts::{Body, with};
use crate::plan::{Staged, Vectors};

/// Blocks that make a whole number of vectors, so that it starts in a vector where its batch does.
pub(super) struct Stretch {
    /// The batch's coordinates, and the elements from its first to its last.
    pub outer: Vec<SymInt>,
    span: SymInt,
    /// The number of the first block, and how many there are.
    pub first: SymInt,
    pub count: SymInt,
    /// From one block to the next.
    pub pitch: SymInt,
    /// Where it starts in the batch, and its elements with their gaps.
    start: SymInt,
    elements: SymInt,
}

pub(super) struct Stage {
    pub array: ViewHandle,
    /// Where the stretch starts there, which is where it does in a vector.
    pub shift: SymInt,
}

impl Stretch {
    /// States the contract and the grid, and finds this block's stretch.
    pub fn new(b: &mut Builder, body: &Body, shape: Staged) -> Self {
        let (frame, track) = (body.frame, shape.track);
        let (items, block) = body.dimensions.split_at(body.kept - 1);
        let (outer, batch) = (dimension::sizes(&items[..shape.axis]), dimension::numel(&items[shape.axis..]));
        let (vector, capacity) = (i64::from(shape.vector), b.threads() * i64::from(shape.unroll * shape.vector));
        let [most, pitch] = [shape.count, shape.pitch].map(|index| frame.count(b, index, capacity));
        let [stretches, span] = [shape.stretches, shape.span].map(|index| frame.extent(b, index));
        let extent = dimension::span(block, track);
        b.require(batch.le(b.limit()) & dimension::numel(block).le(capacity) & extent.le(&pitch));
        b.require(span.gt((&batch - 1) * &pitch));
        b.require((&most * &pitch).le(capacity));
        b.require(((&stretches - 1) * &most).lt(&batch));
        block.iter().for_each(|dimension| b.require(dimension[track].ge(0) & dimension[track].le(b.limit())));
        // A wide read is aligned if all of these are.
        let steps = dimension::steps_across(&body.dimensions, body.vectors.axis, track).chain([&pitch, &block[2].size]);
        for step in steps.cloned().chain(shape.peel.map(|peel| frame.get(peel.phase))) {
            b.require((step % i64::from(body.vectors.length)).sym_eq(0));
        }

        let grid = with(&outer, &stretches);
        b.grid(grid.iter().product());
        let number = b.block.clone();
        let mut outer = b.unravel("outer", &number, &grid);
        let stretch = outer.pop().unwrap_or(number);
        b.lemma((&stretch * &most).le((&stretches - 1) * &most));
        let first = b.bind("first", &stretch * &most);
        let count = b.bind("count", (&batch - &first).sym_min(&most));
        b.lemma(first.lt(&batch));
        b.lemma((&first * &pitch).le((&batch - 1) * &pitch));
        b.lemma((&count * &pitch).le(capacity));
        let vectors = b.divide("vectors", &(&most * &pitch), &vector.into());
        b.lemma((&stretch * &vectors * vector).le(&stretch * &most * &pitch));
        let before = b.bind("vectors_before", stretch * vectors);
        let start = b.bind("start", before * vector);
        b.lemma(start.le(&first * &pitch));
        b.lemma(start.ge(0) & start.lt(&span));
        let elements = b.bind("elements", (&count * &pitch).sym_min(&span - &start));
        Self { outer, span, first, count, pitch, start, elements }
    }
}

impl Stage {
    pub fn copy(b: &mut Builder, body: &Body, shape: Staged, stretch: &Stretch) -> Self {
        let Stretch { outer, span, start, elements, .. } = stretch;
        let batch = Dimension::still(span, body.vectors.accesses.len()).with_step(shape.track, 1);
        let dimensions = [&body.dimensions[..shape.axis], &[batch]].concat();
        let vectors = Vectors { peel: shape.peel, ..body.vectors.of_one(shape.track, shape.axis, shape.vector) };
        let input = Body::new(b, body.frame, [dimensions, Vec::new()], vectors);
        input.overlook_gaps(b, shape.track);
        let load =
            |b: &mut Builder, at: &SymInt, count: u32| input.load(b, shape.track, &with(outer, start + at), count);
        let (threads, vector) = (b.threads(), i64::from(shape.vector));
        let room = (threads * i64::from(shape.unroll) + i64::from(shape.peel.is_some())) * vector;
        let array = b.shared("stage", Space::Shared, body.frame.cell(shape.track), &[(room, 1)]);
        let address = input.address(b, outer, start);
        let shift = b.bind("shift", &address % vector);
        let head = b.bind("head", -address % vector);

        let data = b.array("data", Type::U128, shape.unroll);
        let each = |b: &mut Builder, visit: &dyn Fn(&mut Builder, &SymInt, SymInt)| {
            b.unrolled("u", shape.unroll, |b, u| {
                let at = b.bind("at", (&b.thread + &u * threads) * vector + &head);
                b.when((&at + vector).le(elements), |b| visit(b, &u, at.clone()));
            });
        };
        each(b, &|b, u, at| {
            let bits = load(b, &at, shape.vector);
            b.set(data, u, bits);
        });
        if vector > 1 {
            b.comment("The elements before the first whole vector, and after the last.");
            let tail = elements - (elements - &head) % vector;
            let single = b.bind("single", b.thread.lt(&head).select(&b.thread, tail + &b.thread - &head));
            b.when(single.ge(0) & single.lt(elements) & (b.thread.lt(&head) | single.ge(&head)), |b| {
                let bits = load(b, &single, 1);
                b.store(array, &[&shift + &single], 1, bits);
            });
        }
        each(b, &|b, u, at| b.store(array, &[&shift + at], shape.vector, b.get(data, u)));
        b.barrier();
        Self { array, shift }
    }
}
