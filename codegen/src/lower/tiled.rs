//! A triangle whose input is closest along one dimension, `across`, and its output along another, `along`.
//!
//! A block reads a square tile in the input's order, turns it in shared memory, and writes it in the output's.

use symshape::SymInt;

use super::mask::{self, Fill};
use super::{Inputs, aligned_to, dot, input_view, output_view, raw_cell, require_extents, require_multiples};
use crate::Error;
use crate::dimension;
use crate::ir::{Builder, Type};
use crate::plan::Tiled;

pub(super) fn lower(b: &mut Builder, inputs: &Inputs, Tiled { vector, edge }: Tiled, fill: Fill) -> Result<(), Error> {
    let dimensions = inputs.dimensions(b, "axis");
    let [outer @ .., across, along] = &dimensions[..] else {
        return Err(Error::Internal("a tile needs two axes".into()));
    };
    let tiles = [inputs.extent(b, "tiles_across")?, inputs.extent(b, "tiles_along")?];
    let (k, size) = (inputs.k(b)?, i64::from(edge));
    require_extents(b, dimension::extents(&dimensions));
    for (tiles, dimension) in tiles.iter().zip([across, along]) {
        b.require(tiles.sym_eq(dimension.size.ceil_div(size)));
    }
    require_multiples(b, vector, outer.iter().chain([along]).map(|dimension| &dimension.input).chain([&across.size]));
    require_multiples(b, vector, outer.iter().chain([across]).map(|dimension| &dimension.output).chain([&along.size]));
    let x = input_view(b, fill.dtype, &dimensions, aligned_to(vector));
    let out = output_view(b, fill.dtype, &dimensions, aligned_to(vector));
    // Each row is one bank longer than the tile, so that a column lies in different banks.
    let pitch = size + i64::from((4 / fill.bytes).max(1));
    let tile = b.shared("tile", raw_cell(fill.dtype), &[(size, pitch), (size, 1)]);

    let grid = [dimension::sizes(outer), tiles.to_vec()].concat();
    b.grid(grid.iter().product());
    let block = b.block.clone();
    let mut line = b.unravel("place", &block, &grid);
    let corner: Vec<_> =
        line.drain(outer.len()..).zip(["top", "left"]).map(|(tile, name)| b.bind(name, tile * size)).collect();
    let per_row = size / i64::from(vector);
    let passes = (size * per_row / b.threads()) as u32;
    let fast = b.bind("fast", &b.thread % per_row * i64::from(vector));
    // Runs `body` at the thread's places in the tile; its vectors run `along` if `turned`, else `across`.
    let each = |b: &mut Builder, turned: bool, body: &dyn Fn(&mut Builder, &SymInt, &SymInt, &[SymInt])| {
        b.unrolled("pass", passes, |b, pass| {
            let slow = b.bind("slow", b.thread.floor_div(per_row) + &pass * (b.threads() / per_row));
            let within = if turned { [&slow, &fast] } else { [&fast, &slow] };
            let at = [b.bind("row", &corner[0] + within[0]), b.bind("column", &corner[1] + within[1])];
            b.when(at[0].lt(&across.size) & at[1].lt(&along.size), |b| {
                body(b, &pass, &slow, &[&line[..], &at].concat())
            });
        });
    };

    let data = b.filled("data", passes, fill.vector(vector));
    let kept = b.array("kept", Type::U32, passes);
    b.comment("Load what is kept.");
    each(b, false, &|b, pass, _, at| {
        let bits = mask::kept_bits(b, &k - dot(at, &dimensions, |dimension| &dimension.slope), &across.slope, vector);
        b.set(kept, pass, bits);
        b.when_value(mask::any_kept(&b.get(kept, pass)), |b| {
            b.set(data, pass, b.load_along(x, at, outer.len(), vector))
        });
    });
    each(b, false, &|b, pass, slow, _| {
        fill.blend(b, (data, pass), vector, &b.get(kept, pass));
        b.unrolled("j", vector, |b, j| {
            b.store(tile, &[slow.clone(), &fast + &j], 1, b.lane(&b.get(data, pass), (vector, fill.bytes), &j));
        });
    });
    b.barrier();
    each(b, true, &|b, _, slow, at| {
        let turned = b.filled("turned", 1, fill.vector(vector));
        b.unrolled("j", vector, |b, j| {
            let element = b.load(tile, &[&fast + &j, slow.clone()], 1);
            b.set(turned, 0, b.with_lane(&b.get(turned, 0), (vector, fill.bytes), &j, element));
        });
        b.store(out, at, vector, b.get(turned, 0));
    });
    Ok(())
}
