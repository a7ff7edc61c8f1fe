//! A triangle whose input is closest along one dimension, `across`, and its output along another, `along`.
//!
//! A block reads a square tile in the input's order, turns it in shared memory, and writes it in the output's.

use symshape::{SymBool, SymInt};

use super::mask::{self, Fill};
use super::{
    Inputs, aligned_to, dot, input_view, offset, output_view, raw_cell, require_extents, require_multiples,
    require_offsets, with,
};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::ir::{Builder, Type, ViewHandle};
use crate::plan::Tiled;

/// What to do in a pass, given a vector's place in the tile and in the tensor.
type Visit<'a> = dyn Fn(&mut Builder, &SymInt, [&SymInt; 2], &[SymInt]) + 'a;

struct Kernel<'a> {
    shape: Tiled,
    fill: Fill,
    /// The outer dimensions, then `across`, then `along`.
    dimensions: &'a [Dimension],
    /// The block's coordinates in the outer dimensions.
    outer: Vec<SymInt>,
    top: SymInt,
    left: SymInt,
    /// How many columns before `left` the tile holds too, for the lines that are skewed.
    margin: i64,
    /// Indexed by the column and then the row.
    tile: ViewHandle,
}

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, shape: Tiled, fill: Fill) -> Result<(), Error> {
    let (Tiled { vector, edge, skew }, dimensions) = (shape, inputs.dimensions(b, "axis"));
    let [outer @ .., across, along] = &dimensions[..] else {
        return Err(Error::Internal("a tile needs two axes".into()));
    };
    let tiles = [inputs.extent(b, "tiles_across")?, inputs.extent(b, "tiles_along")?];
    let (k, phase, edge, margin) = (inputs.k(b)?, inputs.get("phase")?, i64::from(edge), skew.map_or(0, i64::from));
    require_extents(b, dimension::extents(&dimensions));
    b.require(tiles[0].sym_eq(across.size.ceil_div(edge)));
    b.require(tiles[1].sym_eq((&along.size + (margin - 1).max(0)).ceil_div(edge)));
    let loaded = if skew.is_some() { 1 } else { vector };
    require_multiples(b, loaded, outer.iter().chain([along]).map(|dimension| &dimension.input).chain([&across.size]));
    require_multiples(b, loaded, outer.iter().chain([across]).map(|dimension| &dimension.output).chain([&along.size]));
    if skew.is_some() {
        b.require(phase.ge(0) & phase.lt(margin));
        require_offsets(b, &dimensions, |dimension| &dimension.output);
    }
    let x = input_view(b, fill.dtype, &dimensions, aligned_to(loaded));
    let out = output_view(b, fill.dtype, &dimensions, (phase.clone(), skew.unwrap_or(vector)));
    // Each row is one bank longer than the tile, so that a column lies in different banks.
    let pitch = edge + i64::from((4 / fill.bytes).max(1));
    let tile = b.shared("tile", raw_cell(fill.dtype), &[(margin + edge, pitch), (edge, 1)]);

    let grid = [dimension::sizes(outer), tiles.to_vec()].concat();
    b.grid(grid.iter().product());
    let block = b.block.clone();
    let place = b.unravel("place", &block, &grid);
    let (top, left) = (b.bind("top", &place[outer.len()] * edge), b.bind("left", &place[outer.len() + 1] * edge));
    let kernel =
        Kernel { shape, fill, dimensions: &dimensions, outer: place[..outer.len()].to_vec(), top, left, margin, tile };
    kernel.read(b, x, loaded, &k);
    b.barrier();
    kernel.write(b, out, &phase);
    Ok(())
}

impl Kernel<'_> {
    fn across(&self) -> &Dimension {
        &self.dimensions[self.outer.len()]
    }

    fn along(&self) -> &Dimension {
        &self.dimensions[self.outer.len() + 1]
    }

    /// The passes in which a block covers `lines` lines of the tile, each `edge` long, in vectors.
    fn passes(&self, b: &Builder, lines: i64, vector: u32) -> u32 {
        (lines as u32 * self.shape.edge / vector).div_ceil(b.threads() as u32)
    }

    /// Runs `body(b, pass, line, place)` on each of the thread's vectors in `lines` lines of the tile.
    fn each(
        &self,
        b: &mut Builder,
        lines: i64,
        vector: u32,
        body: impl FnOnce(&mut Builder, &SymInt, &SymInt, &SymInt),
    ) {
        let per_line = i64::from(self.shape.edge / vector);
        let fast = b.bind("fast", &b.thread % per_line * i64::from(vector));
        b.unrolled("pass", self.passes(b, lines, vector), |b, pass| {
            let slow = b.bind("slow", b.thread.floor_div(per_line) + &pass * (b.threads() / per_line));
            let inside = SymBool::from(lines * per_line % b.threads() == 0) | slow.lt(lines);
            b.when(inside, |b| body(b, &pass, &slow, &fast));
        });
    }

    /// Fills the tile with the result, in vectors that run `across`.
    fn read(&self, b: &mut Builder, x: ViewHandle, vector: u32, k: &SymInt) {
        let (fill, lines) = (self.fill, self.margin + i64::from(self.shape.edge));
        let data = b.filled("data", self.passes(b, lines, vector), fill.vector(vector));
        let kept = b.array("kept", Type::U32, self.passes(b, lines, vector));
        let each = |b: &mut Builder, body: &Visit<'_>| {
            self.each(b, lines, vector, |b, pass, slow, fast| {
                let (row, column) =
                    (b.bind("row", &self.top + fast), b.bind("column", &self.left + slow - self.margin));
                let started = SymBool::from(self.margin == 0) | column.ge(0);
                b.when(row.lt(&self.across().size) & column.lt(&self.along().size) & started, |b| {
                    body(b, pass, [slow, fast], &[&self.outer[..], &[row, column]].concat());
                });
            });
        };
        b.comment("Load what is kept.");
        each(b, &|b, pass, _, at| {
            let need = k - dot(at, self.dimensions, |dimension| &dimension.slope);
            let bits = mask::kept_bits(b, need, &self.across().slope, vector);
            b.set(kept, pass, bits);
            b.when_value(mask::any_kept(&b.get(kept, pass)), |b| {
                b.set(data, pass, b.load_along(x, at, self.outer.len(), vector))
            });
        });
        each(b, &|b, pass, [slow, fast], _| {
            fill.blend(b, (data, pass), vector, &b.get(kept, pass));
            b.unrolled("j", vector, |b, j| {
                b.store(self.tile, &[slow.clone(), fast + &j], 1, b.lane(&b.get(data, pass), (vector, fill.bytes), &j));
            });
        });
    }

    /// Stores the tile, in vectors that run `along`.
    fn write(&self, b: &mut Builder, out: ViewHandle, phase: &SymInt) {
        let (Tiled { vector, edge, skew }, fill, size) = (self.shape, self.fill, &self.along().size);
        self.each(b, edge.into(), vector, |b, _, slow, fast| {
            let row = b.bind("row", &self.top + slow);
            b.when(row.lt(&self.across().size), |b| {
                let line = with(&self.outer, &row);
                let back = skew.map_or(0.into(), |skew| {
                    let start = phase + offset(b, &line, self.dimensions, |dimension| &dimension.output);
                    b.bind("start", start) % i64::from(skew)
                });
                let place = b.bind("place", fast + self.margin - back);
                let column = b.bind("column", &self.left + &place - self.margin);
                let element = |b: &Builder, j: &SymInt| b.load(self.tile, &[&place + j, slow.clone()], 1);
                let whole = |b: &mut Builder| {
                    let turned = b.filled("turned", 1, fill.vector(vector));
                    b.unrolled("j", vector, |b, j| {
                        b.set(turned, 0, b.with_lane(&b.get(turned, 0), (vector, fill.bytes), &j, element(b, &j)));
                    });
                    b.store(out, &with(&line, &column), vector, b.get(turned, 0));
                };
                if skew.is_none() {
                    return b.when(column.lt(size), whole);
                }
                b.branch(b.test(&(column.ge(0) & (&column + i64::from(vector)).le(size))), whole, |b| {
                    let bounds = [(-&column).sym_max(0), (size - &column).sym_min(i64::from(vector)), 1.into()];
                    b.range("j", bounds.each_ref(), 1, |b, j| {
                        b.store(out, &with(&line, &column + &j), 1, element(b, &j))
                    });
                });
            });
        });
    }
}
