//! A graph with no fold, some of whose inputs are closest along one dimension, `across`, and its output along another.
//!
//! A block reads a tile of those inputs in their order, turns it in shared memory, and computes in the output's.

mod read;

use symshape::{SymBool, SymInt};

use super::parts::{Body, Frame, Slot, Sweep, with};
use crate::dimension;
use crate::graph::TrackId;
use crate::ir::{Builder, Space, ViewHandle};
use crate::plan::Tiled;

/// The bytes of one bank of shared memory.
const BANK_BYTES: u32 = 4;

struct Tile<'a> {
    shape: &'a Tiled,
    /// The outer dimensions, then `across`, then those of the columns.
    body: &'a Body<'a>,
    /// The block's coordinates in the outer dimensions.
    outer: Vec<SymInt>,
    /// The sizes of the columns' dimensions.
    inner: Vec<SymInt>,
    top: SymInt,
    left: SymInt,
    /// How many columns before `left` the tile holds too, for lines that are moved back to start aligned.
    margin: i64,
    /// How many rows it has room for above `top` and below its last, for vectors that reach over those.
    slack: i64,
    /// For each turned track, an array indexed by the column and then the row.
    arrays: Vec<(TrackId, ViewHandle)>,
}

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: &Tiled) {
    let body = Body::planned(b, frame);
    let (outer, matrix) = body.dimensions.split_at(shape.axis);
    let (inner, innermost) = (dimension::sizes(&matrix[1..]), &body.dimensions[body.vectors.axis].size);
    let [height, width] = shape.edges.map(i64::from);
    let margin = body.vectors.peel.map_or(0, |peel| i64::from(peel.period));
    let tiles = shape.tiles.map(|count| frame.extent(b, count));
    b.require(tiles[0].sym_eq(matrix[0].size.ceil_div(height)));
    b.require(tiles[1].sym_eq((dimension::numel(&matrix[1..]) + (margin - 1).max(0)).ceil_div(width)));
    let slack = if shape.spans.is_empty() { 0 } else { i64::from(shape.load) };
    b.require(SymBool::from(slack > 0) | (&matrix[0].size % i64::from(shape.load)).sym_eq(0));
    b.require(SymBool::from(margin > 0) | (innermost % i64::from(body.vectors.length)).sym_eq(0));
    if let Some(line) = shape.line {
        let line = frame.extent(b, line);
        b.require((line * i64::from(body.vectors.length)).sym_eq(innermost));
    }
    let array = |track: &TrackId| {
        // Each row is one bank longer than the tile, so that a column lies in different banks.
        let height = height + 2 * slack;
        let pitch = height + i64::from((BANK_BYTES / frame.cell(*track).bytes).max(1));
        (*track, b.shared("tile", Space::Shared, frame.cell(*track), &[(margin + width, pitch), (height, 1)]))
    };
    let arrays = shape.turned.iter().map(array).collect();

    let grid = [dimension::sizes(outer), tiles.to_vec()].concat();
    b.grid(grid.iter().product());
    let block = b.block.clone();
    let place = b.unravel("place", &block, &grid);
    let top = b.bind("top", &place[outer.len()] * height);
    let left = b.bind("left", &place[outer.len() + 1] * width);
    let outer = place[..outer.len()].to_vec();
    let tile = Tile { shape, body: &body, outer, inner, top, left, margin, slack, arrays };
    read::fill(b, &tile);
    b.barrier();
    tile.write(b);
}

impl Tile<'_> {
    fn rows(&self) -> &SymInt {
        &self.body.dimensions[self.outer.len()].size
    }

    fn columns(&self) -> SymInt {
        self.inner.iter().product()
    }

    /// The coordinates of a column at which a slot starts, if the columns are several dimensions.
    fn joined(&self, b: &mut Builder, column: &SymInt) -> Option<Vec<SymInt>> {
        let length = i64::from(self.body.vectors.length);
        let sizes = with(&self.inner[..self.inner.len() - 1], self.body.frame.get(self.shape.line?));
        let slot = b.divide("slot", column, &length.into());
        Some(b.unravel_slot("inner", &slot, &sizes, length))
    }

    /// The rounds in which a block covers `lines` lines of `length` elements in vectors.
    fn rounds(b: &Builder, [lines, length]: [i64; 2], vector: u32) -> u32 {
        ((lines * length) as u32 / vector).div_ceil(b.threads() as u32)
    }

    /// Runs `visit(b, round, line, place)` on each of the thread's vectors in `lines` lines of `length` elements.
    fn each(
        b: &mut Builder,
        [lines, length]: [i64; 2],
        vector: u32,
        visit: impl FnOnce(&mut Builder, &SymInt, &SymInt, &SymInt),
    ) {
        let per_line = length / i64::from(vector);
        b.unrolled("round", Self::rounds(b, [lines, length], vector), |b, round| {
            let number = &b.thread + &round * b.threads();
            let slow = b.bind("slow", number.floor_div(per_line));
            let fast = b.bind("fast", number % per_line * i64::from(vector));
            let inside = SymBool::from(lines * per_line % b.threads() == 0) | slow.lt(lines);
            b.when(inside, |b| visit(b, &round, &slow, &fast));
        });
    }

    /// Computes and stores the tile, in slots along the output's innermost dimension.
    fn write(&self, b: &mut Builder) {
        let sweep = Sweep::map(b, self.body);
        let vector = self.body.vectors.length;
        Self::each(b, self.shape.edges.map(i64::from), vector, |b, _, slow, fast| {
            let row = b.bind("row", &self.top + slow);
            // Outside every test, these are found once for all the rounds.
            let joined = self.joined(b, &(&self.left + fast));
            b.when(row.lt(self.rows()), |b| {
                let line = with(&self.outer, &row);
                let back = self.body.address(b, &line, &0.into()) % self.margin.max(1);
                let place = b.bind("place", fast + self.margin - back);
                let column = b.bind("column", &self.left + &place - self.margin);
                // Takes `length` elements from the slot's element `first`.
                let take = |b: &mut Builder, first: &SymInt, length: u32| {
                    let batch = sweep.batch(b, 1, length);
                    let slot = Slot::new(0, [line.clone(), joined.clone().unwrap_or(vec![&column + first])].concat());
                    sweep.load(b, &batch, &slot);
                    for &(track, array) in &self.arrays {
                        batch
                            .gather(b, track, &slot, |b, j| b.load(array, &[&place + first + j, slow + self.slack], 1));
                    }
                    sweep.store(b, &batch, &slot);
                };
                let whole = |b: &mut Builder| take(b, &0.into(), vector);
                if self.margin == 0 {
                    return b.when(column.lt(self.columns()), whole);
                }
                b.branch(b.test(&(column.ge(0) & (&column + i64::from(vector)).le(self.columns()))), whole, |b| {
                    let bounds =
                        [(-&column).sym_max(0), (self.columns() - &column).sym_min(i64::from(vector)), 1.into()];
                    b.range("i", bounds.each_ref(), 1, |b, i| take(b, &i, 1));
                });
            });
        });
    }
}
