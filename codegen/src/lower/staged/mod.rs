//! Batches of small blocks, each `length` by `width` by `run`, of which only the width is kept.
//!
//! Read directly, such blocks would leave a thread a few scattered bytes to load. Instead a block of threads copies a
//! stretch of them to shared memory in whole vectors, gaps and all, and then a thread computes each result from there.

mod stage;

use symshape::SymInt;

use self::stage::{Stage, Stretch};
use super::parts::{Body, Frame, Slot, Sweep, Totals, Work, store_results};
use crate::dimension;
use crate::ir::Builder;
use crate::plan::Staged;

/// The reads of shared memory that a thread has in flight.
const UNROLL: u32 = 4;

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Staged) {
    let body = Body::planned(b, frame);
    let (items, block) = body.dimensions.split_at(body.kept - 1);
    let (items, width) = (dimension::sizes(&items[shape.axis..]), &block[0].size);
    let twist = frame.get(shape.twist);
    let stretch = Stretch::new(b, &body, shape);
    let stage = Stage::copy(b, &body, shape, &stretch);

    let bounds = [b.thread.clone(), &stretch.count * width, b.threads().into()];
    b.range("result", bounds.each_ref(), 1, |b, result| {
        let (item, column) = b.split(["item", "column"], &result, width);
        b.lemma(item.lt(&stretch.count));
        b.lemma(((&item + 1) * &stretch.pitch).le(&stretch.count * &stretch.pitch));
        let origin = b.bind("origin", &stage.shift + &item * &stretch.pitch);
        let number = b.bind_below("number", &stretch.first + &item, items.iter().product::<SymInt>());
        let at = [stretch.outer.clone(), b.unravel("kept", &number, &items), vec![column.clone()]].concat();
        let pass = &frame.plan.schedule.passes[0];
        let totals = Totals::new(b, frame, "total", &pass.folds, 1);
        let sweep = Sweep::new(b, &body, Work { pass, totals: &totals, earlier: &[] }, |_, _| at.clone());

        let turn = (twist.as_i64() != Some(0)).then(|| b.bind("twisted", twist.gt(0).select(&item, 0)));
        each_slot(b, &body, turn.as_ref(), |b, [down, along]| {
            let within = [column, down.clone(), along.clone()];
            for (coordinate, dimension) in within.iter().zip(block) {
                b.lemma((coordinate * &dimension[shape.track]).le((&dimension.size - 1) * &dimension[shape.track]));
            }
            let place = origin + dimension::dot(&within, block, shape.track);
            let batch = sweep.batch(b, 1, body.vectors.length);
            let slot = Slot::new(0, [&at[..], &[down, along]].concat());
            sweep.mask(b, &batch, &slot);
            batch.set_pack(b, shape.track, &slot, b.load(stage.array, &[place], body.vectors.length));
            sweep.take(b, &batch, &|b, visit| visit(b, &slot));
        });
        store_results(b, &body, std::slice::from_ref(&totals), &Slot::new(0, at.clone()), 1);
    });
}

/// Visits the reduced coordinates of each of a result's slots. The outermost starts at `turn`.
fn each_slot(b: &mut Builder, body: &Body, turn: Option<&SymInt>, visit: impl FnOnce(&mut Builder, [SymInt; 2])) {
    let [length, run] = [0, 1].map(|axis| &body.dimensions[body.kept + axis].size);
    let [has_rows, has_run] = [length, run].map(|size| size.as_i64() != Some(1));
    each(b, length, 1, if has_run { 1 } else { UNROLL }, turn, |b, down| {
        let read = body.vectors.length.into();
        each(b, run, read, UNROLL, turn.filter(|_| !has_rows), |b, along| visit(b, [down, along]));
    });
}

/// Visits `size` places by `step`. It starts at place `turn`, modulo the size.
fn each(
    b: &mut Builder,
    size: &SymInt,
    step: i64,
    unroll: u32,
    turn: Option<&SymInt>,
    visit: impl FnOnce(&mut Builder, SymInt),
) {
    if size.as_i64() == Some(1) {
        return visit(b, 0.into());
    }
    let turn = turn.map(|turn| b.split(["lap", "turn"], turn, size).1);
    b.range("step", [&0.into(), &size.floor_div(step), &1.into()], unroll, |b, number| {
        let place = match turn.map(|turn| &number + turn) {
            Some(place) => b.bind_below("place", place.ge(size).select(&place - size, &place), size),
            None => number * step,
        };
        visit(b, place);
    });
}
