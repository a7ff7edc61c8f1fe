//! Inputs that are closest along another dimension than the output, through tiles of shared memory.

use symshape::SymBool;

use crate::dimension::{self, Dimension};
use crate::graph::TrackId;
use crate::plan::{SECTOR_BYTES, Strategy, Tiled, WORD_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, is_read_once, span, stream};
use crate::planner::walk::Walk;

/// The tiles that a block has shared memory for.
const MAX_TURNED: usize = 2;

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Option<Decision> {
    let (inner, last) = (walk.kept.last()?, walk.kept.len() - 1);
    let mut inputs = walk.memory();
    inputs.retain(|track| inner.moves(*track) && !walk.graph.is_stored(*track) && !walk.bounding().contains(track));
    let beside_innermost = (0..last).rev().map(|axis| {
        let mut dimensions = walk.kept.clone();
        dimensions[axis..last].rotate_left(1);
        (dimensions, last - 1)
    });
    // If the innermost is too short for a tile's columns, they are all the dimensions that follow.
    let joined = (0..last.saturating_sub(1)).rev().map(|axis| (walk.kept.clone(), axis));
    beside_innermost.chain(joined).find_map(|(dimensions, axis)| {
        let pays = |track: &TrackId| is_worth_turning(walk, asker, *track, &dimensions[axis..]);
        let turned: Vec<_> = inputs.iter().copied().filter(pays).take(MAX_TURNED).collect();
        (!turned.is_empty()).then(|| tile(walk, asker, dimensions, axis, turned))
    })
}

/// The first of `dimensions`, and the others as one.
fn matrix(dimensions: &[Dimension]) -> [Dimension; 2] {
    let inner = dimensions[dimensions.len() - 1].clone();
    [dimensions[0].clone(), Dimension { size: dimension::numel(&dimensions[1..]), ..inner }]
}

/// Whether an input wastes sectors along the last of `dimensions`, and would not along the first.
fn is_worth_turning(walk: &Walk, asker: &mut Asker, track: TrackId, dimensions: &[Dimension]) -> bool {
    let ([across, inner], policy) = (&matrix(dimensions), &asker.policy.map);
    let is_close = |dimension: &Dimension| (dimension[track].abs() * walk[track].size()).lt(i64::from(SECTOR_BYTES));
    let mut conditions = vec![
        !is_close(inner),
        is_close(across) & across[track].sym_ne(0),
        across.size.ge(policy.tile_sizes[0]),
        inner.size.ge(policy.tile_sizes[1]),
    ];
    if dimensions.len() == 2 {
        return across.moves(track) && asker.choose(Question::Tiles, Benefit::Decisive, conditions);
    }
    conditions.extend([across[track].sym_eq(1), inner.size.ge(i64::from(policy.tile_edge))]);
    asker.choose(Question::JoinedTiles, Benefit::Slight, conditions)
}

/// Tiles dimension `axis`, along which the `turned` inputs are close, against those after it.
fn tile(walk: &Walk, asker: &mut Asker, dimensions: Vec<Dimension>, axis: usize, turned: Vec<TrackId>) -> Decision {
    let (last, matrix) = (dimensions.len() - 1, matrix(&dimensions[axis..]));
    let is_joined = axis + 1 < last;
    let mut edges = edges(walk, asker, &turned, &matrix);
    let per_thread = (edges[0] * edges[1] / asker.policy.threads).max(1);

    let mut reads = Slots::new(walk, dimensions.clone(), axis);
    let mut writes = Slots::new(walk, dimensions, last);
    reads.apart = walk.memory().into_iter().filter(|track| !turned.contains(track)).collect();
    writes.apart = turned.clone();
    let mut load = reads.widest().min(per_thread).min(edges[0]);
    let store = writes.widest().min(per_thread);
    let loads: Vec<SymBool> = turned.iter().flat_map(|track| reads.whole(*track, load)).collect();
    let stores = writes.whole(walk.lead, store);
    let is_whole =
        load.min(store) > 1 && asker.choose(Question::TileVectors, Benefit::Modest, [&loads[..], &stores].concat());
    let is_aligned = is_whole || load > 1 && asker.choose(Question::VectorLoads, Benefit::Slight, loads);
    let is_shifted = !is_aligned && shifts(asker, &reads, &turned, load, edges[0]);
    if is_shifted {
        load = asker.policy.map.shifted_elements;
        edges[0] -= load;
    }
    let spans = turned.iter().filter(|_| is_shifted).map(|track| span(walk, asker, *track, load)).collect();
    let loads_vectors = is_aligned || is_shifted;
    if loads_vectors {
        reads.length = load;
        turned.iter().for_each(|track| writes.dimensions[axis][*track] = 1.into());
    }
    if is_whole || store > 1 && asker.choose(Question::VectorStores, Benefit::Slight, stores) {
        writes.length = store;
    } else if is_joined {
        writes.length = writes.shorter_length(asker, store);
    } else if store > 1 {
        skew(walk, asker, &mut writes, edges[1], store);
    }
    let mut vectors = writes.settle(asker);
    stream(walk, asker, &mut vectors);
    for &track in &turned {
        vectors.streaming[track.0] = loads_vectors && is_read_once(walk, asker, track);
    }

    let overhang = writes.period.map_or(0, |period| i64::from(period) - 1);
    let across = reads.line().size.ceil_div(i64::from(edges[0]));
    let along = (&matrix[1].size + overhang).ceil_div(i64::from(edges[1]));
    let tiles = [asker.divisor("tiles_across", &across), asker.divisor("tiles_along", &along)];
    let line = is_joined.then(|| asker.divisor("line", &writes.count()));
    Decision {
        threads: asker.policy.threads,
        kept: asker.dimensions("axis", &walk.names(), &writes.dimensions, 1..if is_joined { last + 1 } else { axis }),
        reduced: Vec::new(),
        vectors,
        strategy: Strategy::Tiled(Tiled { axis, line, edges, turned, load: reads.length, spans, tiles }),
        blocks: dimension::numel(&writes.dimensions[..axis]) * across * along,
        workspace: 0.into(),
    }
}

/// A tile is square, unless a short dimension would leave much of it empty. One of bytes is larger if there is room.
fn edges(walk: &Walk, asker: &mut Asker, turned: &[TrackId], [across, inner]: &[Dimension; 2]) -> [u32; 2] {
    let is_wide = turned.iter().any(|track| walk[*track].size() > WORD_BYTES);
    let edge = asker.policy.map.tile_edge / if is_wide { 2 } else { 1 };
    let has_room =
        [across, inner].map(|dimension| dimension.size.ge(asker.policy.map.large_tiles * 2 * i64::from(edge)));
    let are_bytes = walk.memory().into_iter().all(|track| walk[track].size() == 1);
    if are_bytes && asker.choose(Question::LargeTiles, Benefit::Slight, has_room) {
        return [2 * edge, 2 * edge];
    }
    let fits =
        |height: &u32| asker.choose(Question::NarrowTiles, Benefit::Slight, [across.size.le(i64::from(*height))]);
    let Some(height) = [edge / 4, edge / 2].into_iter().find(fits) else {
        let [half, whole] = [edge / 2, edge].map(i64::from);
        let leaves_half = inner.size.le(half) | inner.size.sym_eq(whole + half);
        let is_tall = asker.choose(Question::TallTiles, Benefit::Slight, [leaves_half, across.size.gt(whole)]);
        return if is_tall { [2 * edge, edge / 2] } else { [edge, edge] };
    };
    let is_long = asker.choose(Question::LongTiles, Benefit::Slight, [inner.size.gt(i64::from(edge))]);
    [height, if is_long { 2 * edge } else { edge }]
}

/// Whether small elements whose lines start anywhere are loaded in aligned vectors. That costs a tile the rows of one.
fn shifts(asker: &mut Asker, reads: &Slots, turned: &[TrackId], widest: u32, height: u32) -> bool {
    let load = asker.policy.map.shifted_elements;
    let size = &reads.line().size;
    let needs_no_more = size.le(i64::from(height.saturating_sub(load))) | size.gt(i64::from(height));
    let conditions = |track: &TrackId| {
        let rises = reads.dimensions.iter().map(|dimension| dimension[*track].ge(0));
        let has_vectors = dimension::span(&reads.dimensions, *track).ge(2 * i64::from(load));
        rises.chain([reads.line()[*track].sym_eq(1), has_vectors, needs_no_more.clone()]).collect::<Vec<_>>()
    };
    widest >= load
        && height > load
        && asker.choose(Question::ShiftedLines, Benefit::Slight, turned.iter().flat_map(conditions))
}

/// For long lines that start anywhere, moves each line's part of a tile back to one of the output's sectors.
fn skew(walk: &Walk, asker: &mut Asker, writes: &mut Slots, edge: u32, widest: u32) {
    let line = writes.line();
    let is_long = [line[walk.lead].sym_eq(1), line.size.ge(asker.policy.map.skew_tiles * i64::from(edge))];
    if asker.choose(Question::SkewedTiles, Benefit::Slight, is_long) {
        let period = (SECTOR_BYTES / walk[walk.lead].size() as u32).min(edge / 4);
        writes.length = widest.min(period);
        writes.period = Some(period);
    }
}
