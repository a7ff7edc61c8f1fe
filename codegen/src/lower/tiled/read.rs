//! Fills a tile's arrays, in vectors that run across.

use symshape::{SymBool, SymInt};

use super::Tile;
use crate::graph::TrackId;
use crate::ir::{Builder, ViewHandle};
use crate::lower::parts::{Batch, Body, Slot, Span, Sweep, with};
use crate::plan::{self, Access, Vectors};

/// One of a thread's vectors.
struct Place {
    /// Its first element that the tensor has.
    slot: Slot,
    /// Where it starts in the array.
    column: SymInt,
    row: SymInt,
}

pub(super) fn fill(b: &mut Builder, tile: &Tile) {
    let (shape, body) = (tile.shape, tile.body);
    let mut accesses = vec![Access::Elements; body.vectors.accesses.len()];
    let access = if shape.spans.is_empty() { Access::Vector(shape.load) } else { Access::Apart };
    shape.turned.iter().for_each(|track| accesses[track.0] = access);
    let vectors = Vectors { axis: tile.outer.len(), length: shape.load, accesses, peel: None, ..body.vectors.clone() };
    let across = Body::new(b, body.frame, [body.dimensions.clone(), Vec::new()], vectors);
    let mut sweep = Sweep::map(b, &across);
    sweep.demand.loads.retain(|(track, _)| shape.turned.contains(track));
    if shape.spans.is_empty() {
        return aligned(b, tile, &sweep);
    }
    for (span, (_, array)) in shape.spans.iter().zip(&tile.arrays) {
        shifted(b, tile, sweep.clone(), *span, *array);
    }
}

/// The columns that a tile holds, and the elements that are loaded of each.
fn lines(tile: &Tile) -> [i64; 2] {
    let [height, width] = tile.shape.edges.map(i64::from);
    [tile.margin + width, height + tile.slack]
}

/// Runs `visit(b, round, column, has_column, [slow, fast])` on each of the thread's vectors.
fn each(b: &mut Builder, tile: &Tile, visit: impl FnOnce(&mut Builder, &SymInt, SymInt, SymBool, [&SymInt; 2])) {
    Tile::each(b, lines(tile), tile.shape.load, |b, round, slow, fast| {
        let column = b.bind("column", &tile.left + slow - tile.margin);
        let has_column = column.lt(tile.columns()) & (SymBool::from(tile.margin == 0) | column.ge(0));
        visit(b, round, column, has_column, [slow, fast]);
    });
}

/// Moves a track's vector from registers to its array.
fn put(b: &mut Builder, batch: &Batch, (track, array): (TrackId, ViewHandle), place: &Place) {
    let Some(pack) = batch.pack(b, track, &place.slot) else { return };
    b.unrolled("j", batch.length, |b, j| {
        b.store(array, &[place.column.clone(), &place.row + &j], 1, b.lane(&pack, batch.lanes(track), &j));
    });
}

/// Every line is whole vectors.
fn aligned(b: &mut Builder, tile: &Tile, sweep: &Sweep) {
    let batch = sweep.batch(b, Tile::rounds(b, lines(tile), tile.shape.load), tile.shape.load);
    let each = |b: &mut Builder, visit: &dyn Fn(&mut Builder, &Place)| {
        each(b, tile, |b, round, column, has_column, [slow, fast]| {
            let row = b.bind("row", &tile.top + fast);
            b.when(row.lt(tile.rows()) & has_column, |b| {
                let slot =
                    Slot::new(round, [with(&tile.outer, &row), b.unravel("inner", &column, &tile.inner)].concat());
                visit(b, &Place { slot, column: slow.clone(), row: fast.clone() })
            });
        });
    };
    each(b, &|b, place| sweep.load(b, &batch, &place.slot));
    each(b, &|b, place| tile.arrays.iter().for_each(|array| put(b, &batch, *array, place)));
}

/// Lines start anywhere. A tile's part of one overlaps a vector more, and what lies outside that part goes unused.
fn shifted(b: &mut Builder, tile: &Tile, mut sweep: Sweep, span: plan::Span, array: ViewHandle) {
    let (track, length) = (span.peel.lead, tile.shape.load);
    let (vector, height) = (i64::from(length), i64::from(tile.shape.edges[0]));
    let span = Span::new(b, tile.body, tile.body.dimensions.clone(), span, 1);
    sweep.demand.loads.retain(|(loaded, _)| *loaded == track);
    let batch = Batch::new(b, &span.array, &sweep.demand, Tile::rounds(b, lines(tile), length), length);
    // Visits each vector with its number in the span.
    let each = |b: &mut Builder, visit: &dyn Fn(&mut Builder, &Place, &SymInt)| {
        each(b, tile, |b, round, column, has_column, [slow, fast]| {
            let column = b.bind_below("nearest_column", column.sym_max(0).sym_min(tile.columns() - 1), tile.columns());
            let inner = b.unravel("inner", &column, &tile.inner);
            let at = |row: &SymInt| [&with(&tile.outer, row)[..], &inner].concat();
            let address = span.address(b, &at(&tile.top));
            let start = b.bind("start", fast - &address % vector);
            let wanted = b.bind("wanted", (address + fast).floor_div(vector));
            b.when(has_column & start.lt(height) & (&tile.top + &start).lt(tile.rows()), |b| {
                let slot = Slot::new(round, at(&b.bind("row", &tile.top + start.sym_max(0))));
                visit(b, &Place { slot, column: slow.clone(), row: &start + tile.slack }, &wanted);
            });
        });
    };
    each(b, &|b, place, wanted| {
        sweep.mask(b, &batch, &place.slot);
        let offset = span.offset(&span.nearest(b, wanted));
        batch.load(b, &Slot::new(&place.slot.index, vec![offset]), &sweep.demand.loads);
    });
    each(b, &|b, place, wanted| {
        put(b, &batch, (track, array), place);
        let nearest = span.nearest(b, wanted);
        b.when(nearest.sym_ne(wanted), |b| {
            span.each_element(b, &span.offset(wanted), vector, |b, j, bits| {
                b.store(array, &[place.column.clone(), &place.row + j], 1, bits);
            });
        });
    });
}
