//! Chooses the kernel for `triu` and `tril`.

use symshape::{Layout, SymInt};

use super::order::{Key, Origin, order};
use super::planner::{Benefit, Decision, Inputs, Planner};
use super::{Flat, Strided, Tiled, TriangleStrategy, Work};
use crate::Error;
use crate::dimension::{self, Dimension};

/// Memory moves in sectors of this many bytes, so a longer stride wastes bandwidth.
const SECTOR_BYTES: i64 = 32;

/// A triangle with its dimensions in the output's order.
pub(super) struct Triangle {
    dimensions: Vec<Dimension>,
    /// If both tensors are dense in one order: the inner dimension's slope. There are then three dimensions.
    dense: Option<i64>,
    pub origin: Origin,
    fill: u128,
    in_place: bool,
}

impl Triangle {
    /// `dimensions` are the layouts' own, with the triangle's slopes on the last two.
    pub fn new(
        planner: &mut Planner,
        mut dimensions: Vec<Dimension>,
        mut origin: Origin,
        (fill, in_place): (u128, bool),
    ) -> Result<Self, Error> {
        let rank = dimensions.len();
        for _ in 0..2 {
            let layout = |stride: usize| {
                Layout::new(dimension::sizes(&dimensions), dimensions.iter().map(|d| d.fields()[stride]))
            };
            if planner.env.guard_or_false(&(layout(1)?.is_contiguous() & layout(2)?.is_contiguous())) {
                let sloped = |size: &SymInt, stride: SymInt, slope: &SymInt| {
                    Dimension::from_fields([size.clone(), stride.clone(), stride, slope.clone()])
                };
                let (outer, inner) = (&dimensions[rank - 2], &dimensions[rank - 1]);
                let dimensions = vec![
                    sloped(&dimension::numel(&dimensions[..rank - 2]), &outer.size * &inner.size, &0.into()),
                    sloped(&outer.size, inner.size.clone(), &outer.slope),
                    sloped(&inner.size, 1.into(), &inner.slope),
                ];
                return Ok(Self { dimensions, dense: inner.slope.as_i64(), origin, fill, in_place });
            }
            dimensions.swap(rank - 2, rank - 1);
        }
        let mut dimensions = order(planner, "order", dimensions, Key::Output, &mut origin)?;
        dimensions.extend(dimensions.is_empty().then(Dimension::unit));
        Ok(Self { dimensions, dense: None, origin, fill, in_place })
    }

    pub fn decide(&self, planner: &mut Planner) -> Result<Decision, Error> {
        let (input, output) = (&self.origin.input, &self.origin.output);
        let vector = output.vector();
        if let Some(slope) = self.dense {
            let aligned = [input.aligned(vector, []), output.aligned(vector, [])].concat();
            if planner.choose("vectors over the whole dense tensor", Benefit::Large, aligned) {
                return Ok(self.flat(planner, slope));
            }
        } else if !self.in_place {
            let [across_size, inner_size] = planner.policy.triangle.tile_sizes;
            let inner = &self.dimensions[self.dimensions.len() - 1];
            for (axis, across) in self.dimensions.iter().enumerate().rev().skip(1) {
                let scattered = (inner.input.abs() * input.size()).ge(SECTOR_BYTES);
                let close = (across.input.abs() * input.size()).lt(SECTOR_BYTES) & across.input.sym_ne(0);
                let conditions = [scattered, close, across.size.ge(across_size), inner.size.ge(inner_size)];
                if planner.choose("transposing tiles", Benefit::Decisive, conditions) {
                    return self.tiled(planner, axis);
                }
            }
        }
        self.strided(planner)
    }

    fn decision(&self, strategy: TriangleStrategy, blocks: SymInt, extents: Vec<SymInt>, inputs: Inputs) -> Decision {
        let work = Work::Triangle { fill: self.fill, in_place: self.in_place, strategy };
        Decision {
            work,
            streaming: true,
            blocks,
            workspace: 0.into(),
            extents,
            inputs: inputs.index("k", &self.origin.k(&self.dimensions)),
        }
    }

    fn vector_unroll(&self, planner: &Planner) -> u32 {
        if self.in_place { planner.policy.triangle.in_place_unroll } else { planner.policy.triangle.copy_unroll }
    }

    fn flat(&self, planner: &mut Planner, slope: i64) -> Decision {
        let (policy, output) = (&planner.policy.triangle, &self.origin.output);
        let vector = output.vector();
        let (rows, columns) = (&self.dimensions[1].size, &self.dimensions[2].size);
        let row_bytes = columns * output.size();
        let short = row_bytes.le(policy.sector_row_bytes);
        // A mask has a bit for each element of a sector.
        let sector = (policy.sector_bytes / output.size() as u32).min(u32::BITS);
        let sector =
            (self.in_place && planner.choose("whole sectors written", Benefit::Large, [short])).then_some(sector);
        let unroll = match sector {
            Some(_) => {
                1 + u32::from(planner.choose(
                    "two sectors a thread",
                    Benefit::Slight,
                    [row_bytes.gt(policy.sector_pair_bytes)],
                ))
            }
            None => self.vector_unroll(planner),
        };
        let numel = dimension::numel(&self.dimensions);
        let tail = !planner.knows(&(&numel % i64::from(sector.unwrap_or(vector))).sym_eq(0));
        let blocks = numel.ceil_div(planner.threads() * i64::from(vector * unroll));
        let inputs = Inputs::default().index("numel", &numel).divisor("rows", rows).divisor("columns", columns);
        let extents = vec![numel, dimension::diagonals(&self.dimensions) * 4];
        self.decision(TriangleStrategy::Flat(Flat { vector, unroll, slope, tail, sector }), blocks, extents, inputs)
    }

    fn strided(&self, planner: &mut Planner) -> Result<Decision, Error> {
        let (input, output) = (&self.origin.input, &self.origin.output);
        let mut dimensions = self.dimensions.clone();
        dimensions.retain(|dimension| dimension.size.as_i64() != Some(1) || dimension.is_sloped());
        dimensions.extend(dimensions.is_empty().then(Dimension::unit));
        let last = dimensions.len() - 1;
        let (outer, inner) = (dimensions[..last].to_vec(), dimensions[last].clone());

        let wide = output.vector();
        let mut strided =
            Strided { vector: 1, unroll: planner.policy.triangle.scalar_unroll, peel: false, gather: true };
        if wide > 1 && planner.choose("stores along a contiguous line", Benefit::Decisive, [inner.output.sym_eq(1)]) {
            let whole = output.aligned(wide, outer.iter().map(|d| &d.output).chain([&inner.size]));
            let peel = !planner.choose("lines of whole vectors", Benefit::Modest, whole);
            let short = (&inner.size * output.size()).lt(planner.policy.peel_bytes);
            if !(peel && planner.choose("elements for short lines", Benefit::Slight, [short])) {
                let loads = [vec![inner.input.sym_eq(1)], input.aligned(wide, outer.iter().map(|d| &d.input))].concat();
                let gather = peel || self.in_place || !planner.choose("vector loads", Benefit::Large, loads);
                strided = Strided { vector: wide, unroll: self.vector_unroll(planner), peel, gather };
                dimensions[last].output = 1.into();
                if !gather {
                    dimensions[last].input = 1.into();
                }
            }
        }
        let vector = i64::from(strided.vector);
        let slots = (&inner.size + if strided.peel { vector - 1 } else { 0 }).ceil_div(vector);
        let total = dimension::numel(&dimensions[..last]) * &slots;
        let blocks = total.ceil_div(planner.threads() * i64::from(strided.unroll));
        let phase = if strided.peel { output.misalignment(wide) } else { 0.into() };
        let inputs = Inputs::default().dimensions("axis", &dimensions, last).divisor("slots", &slots);
        let inputs = inputs.index("total", &total).index("phase", &phase);
        let extents = [dimension::extents(&dimensions), vec![total]].concat();
        let streaming = !strided.gather && self.is_read_once(planner);
        Ok(Decision { streaming, ..self.decision(TriangleStrategy::Strided(strided), blocks, extents, inputs) })
    }

    /// Tiles dimension `axis`, along which the input is close, against the output's innermost.
    fn tiled(&self, planner: &mut Planner, axis: usize) -> Result<Decision, Error> {
        let (input, output) = (&self.origin.input, &self.origin.output);
        let mut dimensions = self.dimensions.clone();
        let last = dimensions.len() - 1;
        dimensions[axis..last].rotate_left(1);
        let (outer, across, inner) = (&dimensions[..last - 1], &dimensions[last - 1], &dimensions[last]);

        let edge = planner.policy.triangle.tile_edge / if input.size() > 4 { 2 } else { 1 };
        let wide = input.vector().min(edge * edge / planner.policy.threads);
        let loads = input.aligned(wide, outer.iter().chain([inner]).map(|d| &d.input).chain([&across.size]));
        let stores = output.aligned(wide, outer.iter().chain([across]).map(|d| &d.output).chain([&inner.size]));
        let conditions = [vec![across.input.sym_eq(1), inner.output.sym_eq(1)], loads, stores].concat();
        let whole = wide > 1 && planner.choose("vectors through the tile", Benefit::Modest, conditions);
        let long = [inner.output.sym_eq(1), inner.size.ge(planner.policy.triangle.skew_tiles * i64::from(edge))];
        let skewed =
            wide > 1 && !whole && planner.choose("tiles skewed to the output's sectors", Benefit::Slight, long);
        let skew = skewed.then(|| ((SECTOR_BYTES / output.size()) as u32).min(edge / 4));
        let overhang = i64::from(skew.unwrap_or(1)) - 1;
        let tiles = [&across.size, &(&inner.size + overhang)].map(|size| size.ceil_div(i64::from(edge)));
        let blocks = dimension::numel(outer) * &tiles[0] * &tiles[1];
        if whole {
            dimensions[last - 1].input = 1.into();
        }
        let vector = if whole || skewed { wide } else { 1 };
        if vector > 1 {
            dimensions[last].output = 1.into();
        }
        let inputs = Inputs::default().dimensions("axis", &dimensions, last - 1);
        let inputs = inputs.divisor("tiles_across", &tiles[0]).divisor("tiles_along", &tiles[1]);
        let inputs = inputs.index("phase", &skew.map_or(0.into(), |skew| output.misalignment(skew)));
        let strategy = TriangleStrategy::Tiled(Tiled { vector: vector.min(skew.unwrap_or(vector)), edge, skew });
        let streaming = whole && self.is_read_once(planner);
        Ok(Decision { streaming, ..self.decision(strategy, blocks, dimension::extents(&dimensions), inputs) })
    }

    fn is_read_once(&self, planner: &mut Planner) -> bool {
        let advances = self.dimensions.iter().map(|dimension| dimension.input.sym_ne(0) | dimension.size.sym_eq(1));
        planner.choose("loads that leave the cache alone", Benefit::Slight, advances)
    }
}
