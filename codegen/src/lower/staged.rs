//! A dense batch of small blocks, each `length` by `width` and reduced over `length`.
//!
//! Read directly, such blocks would leave a thread a few scattered bytes to load. Instead a block of threads copies a
//! stretch of them to shared memory in whole vectors, and then a thread computes each result from there.

use symshape::SymInt;

use super::fold::Folder;
use super::{Inputs, aligned_to, input_view, output_view, raw_cell, require_extents, require_multiples};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Type};
use crate::plan::Staged;

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, shape: Staged, folder: &Folder) -> Result<(), Error> {
    let (threads, thread, vector) = (b.threads(), b.thread.clone(), i64::from(shape.vector));
    let capacity = threads * i64::from(shape.unroll);
    let (batch, packs) = (inputs.extent(b, "batch")?, inputs.count(b, "packs", capacity)?);
    let (length, width) = (inputs.count(b, "length", capacity)?, inputs.count(b, "width", capacity)?);
    let dimension = |size: &SymInt, input: i64, output: SymInt| {
        Dimension::from_fields([size.clone(), input.into(), output, 0.into()])
    };
    let kept = [dimension(&batch, 0, inputs.get("batch_out")?), dimension(&width, 0, inputs.get("width_out")?)];
    let whole = [dimension(&(&batch * &length * &width), 1, 0.into())];
    require_extents(b, [dimension::extents(&kept), dimension::extents(&whole)].concat());
    b.require((&packs * &length * &width).le(capacity));
    require_multiples(b, shape.read, [&length]);
    let x = input_view(b, folder.types.input, &whole, aligned_to(shape.vector));
    let out = output_view(b, folder.types.output, &kept, aligned_to(1));
    let stage = b.shared("stage", raw_cell(folder.types.input), &[(capacity * vector, 1)]);

    b.comment("A stretch is a whole number of vectors' worth of blocks, so that each starts aligned.");
    b.grid(batch.ceil_div(&packs * vector));
    let first = b.bind("first", &b.block * &packs * vector);
    let count = b.bind("count", (&batch - &first).sym_min(&packs * vector));
    b.lemma(first.lt(&batch));
    b.lemma((&first * &length).le(&batch * &length));
    b.lemma((&first * &length * &width).le(&batch * &length * &width));
    b.lemma((&first * &length * &width).le(b.limit()));
    let start = b.bind("start", &first * &length * &width);
    let elements = b.bind("elements", &count * &length * &width);
    let data = b.array("data", Type::U128, shape.unroll);
    let each = |b: &mut Builder, body: &dyn Fn(&mut Builder, &SymInt, &SymInt)| {
        b.unrolled("u", shape.unroll, |b, u| {
            let at = b.bind("at", (&thread + &u * threads) * vector);
            b.when((&at + vector).le(&elements), |b| body(b, &u, &at));
        });
    };
    each(b, &|b, u, at| b.set(data, u, b.load(x, &[&start + at], shape.vector)));
    each(b, &|b, u, at| b.store(stage, std::slice::from_ref(at), shape.vector, b.get(data, u)));
    if vector > 1 {
        let at = b.bind("tail", &elements - &elements % vector + &thread);
        b.when(at.lt(&elements), |b| b.store(stage, std::slice::from_ref(&at), 1, b.load(x, &[&start + &at], 1)));
    }
    b.barrier();

    let read = i64::from(shape.read);
    b.range("result", [&thread, &(&count * &width), &threads.into()], 1, |b, result| {
        let (item, column) = b.split(["item", "column"], &result, &width);
        b.lemma(item.lt(&count));
        b.lemma((&item * &length + &length).le(&count * &length));
        let total = folder.accumulators(b, 1);
        let turn = match (width.as_i64(), shape.read) {
            (Some(1), _) | (_, 2..) => SymInt::from(0),
            _ => {
                b.comment("Blocks of even length would meet in a few banks, so each starts at another row.");
                let (_, turn) = b.split(["lap", "turn"], &item, &length);
                b.bind_below("start_row", (&length % 2).sym_eq(0).select(turn, 0), &length)
            }
        };
        b.range("step", [&0.into(), &length.floor_div(read), &1.into()], 4, |b, step| {
            let place = step * read + &turn;
            let place = if turn.as_i64().is_some() {
                place
            } else {
                b.bind_below("place", place.ge(&length).select(&place - &length, &place), &length)
            };
            let row = b.bind("row", &item * &length + place);
            b.lemma(row.lt(&count * &length));
            let loaded = b.keep("loaded", b.load(stage, &[row * &width + &column], shape.read));
            folder.add_vector(b, (total, &0.into()), &loaded, shape.read);
        });
        let value = folder.finish(b, total.get(b, 0));
        b.store(out, &[&first + item, column], 1, value);
    });
    Ok(())
}
