//! Dense matrices under one triangle, as one array or as several with gaps between them.

use symshape::{SymBool, SymInt};

use crate::Error;
use crate::dimension;
use crate::plan::{CACHE_LINE_BYTES, Flat, MAX_PERIOD, SECTOR_BYTES, Strategy, VECTOR_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::policy::MapPolicy;
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, stream};
use crate::planner::walk::Walk;

pub(super) fn decide(walk: &Walk, asker: &mut Asker) -> Result<Option<Decision>, Error> {
    let (Some(edge), [batch @ .., rows, columns]) = (walk.triangle(), &walk.kept[..]) else { return Ok(None) };
    let (Some(slope), Some(axis)) = (columns[edge].as_i64(), dense_from(walk, asker)) else { return Ok(None) };
    let (outer, dense) = walk.kept.split_at(axis);
    let numel = dimension::numel(&walk.kept);
    let stretch = walk.still(dimension::numel(dense));
    let stretch = walk.memory().into_iter().fold(stretch, |stretch, track| stretch.with_step(track, 1));
    let mut slots = Slots::new(walk, [outer, &[stretch]].concat(), axis);
    let Some(length) = slot_length(walk, asker, &slots) else { return Ok(None) };
    slots.length = length;
    asker.record.extents = walk.extents(&slots.dimensions);
    let mut vectors = slots.settle(asker);
    stream(walk, asker, &mut vectors);

    let period = period(walk, asker, [&dimension::numel(batch), &rows.size, &columns.size])?;
    let unroll = if period.is_some() { asker.policy.map.repeating_unroll } else { asker.policy.map.copy_unroll };
    let per_thread = i64::from(slots.length * unroll);
    let threads = numel.ceil_div(per_thread) + period.clone().unwrap_or(0.into());
    let flat = Flat {
        unroll,
        rows: asker.divisor("rows", &rows.size),
        columns: asker.divisor("columns", &columns.size),
        slope,
        line: (axis > 0).then(|| asker.divisor("line", &slots.count())),
        tail: axis == 0 && !asker.knows(&slots.divides(slots.length)),
        period: period.map(|period| asker.divisor("period", &period)),
    };
    Ok(Some(Decision {
        threads: asker.policy.threads,
        kept: asker.dimensions("axis", &walk.names(), &slots.dimensions, 1..axis),
        reduced: Vec::new(),
        vectors,
        strategy: Strategy::Flat(flat),
        blocks: threads.ceil_div(asker.threads()),
        workspace: 0.into(),
    }))
}

/// The widest slots if every tensor moves in them as vectors. Short rows are worth shorter ones that the lead alone does.
fn slot_length(walk: &Walk, asker: &mut Asker, slots: &Slots) -> Option<u32> {
    let widest = slots.widest();
    let fills_sector = (&slots.line().size * walk[walk.lead].size()).ge(i64::from(SECTOR_BYTES));
    let stretches = |length: u32| (slots.axis > 0).then(|| slots.divides(length) & &fills_sector);
    let aligned = walk.memory().into_iter().flat_map(|track| slots.in_vectors(track, widest));
    if asker.choose(Question::DenseVectors, Benefit::Large, aligned.chain(stretches(widest))) {
        return Some(widest);
    }
    let is_short = has_short_rows(walk, &asker.policy.map);
    slots.shorter_lengths(widest).filter(|_| walk.graph.as_fill().is_none()).find(|&length| {
        let conditions = slots.in_vectors(walk.lead, length).into_iter().chain(stretches(length));
        asker.choose(Question::ShorterVectors, Benefit::Slight, conditions.chain([is_short.clone()]))
    })
}

/// Whether the rows are too short to be taken one at a time.
fn has_short_rows(walk: &Walk, policy: &MapPolicy) -> SymBool {
    let bytes = &walk.kept[walk.kept.len() - 1].size * walk[walk.lead].size();
    let is_ragged = bytes.lt(policy.ragged_row_bytes) & (&bytes % i64::from(SECTOR_BYTES)).sym_ne(0);
    bytes.lt(policy.short_row_bytes) | SymBool::from(walk.graph.as_fill().is_some()) & is_ragged
}

/// The first of the dimensions from which on every tensor is dense, if the array is the best way to take them.
fn dense_from(walk: &Walk, asker: &mut Asker) -> Option<usize> {
    let is_short = has_short_rows(walk, &asker.policy.map);
    if walk.is_dense {
        let is_best =
            walk.graph.as_fill().is_none() || asker.choose(Question::WholeSectors, Benefit::Large, [is_short]);
        return is_best.then_some(0);
    }
    let is_dense = |axis: usize| {
        let step = dimension::numel(&walk.kept[axis + 1..]);
        SymBool::all(walk.memory().into_iter().map(|track| walk.kept[axis][track].sym_eq(&step)))
    };
    let (rows, columns) = (walk.kept.len() - 2, walk.kept.len() - 1);
    if !asker.choose(Question::DenseMatrices, Benefit::Slight, [is_dense(columns), is_dense(rows), is_short]) {
        return None;
    }
    let joins = |axis: &usize| asker.choose(Question::DenseBatch, Benefit::Slight, [is_dense(*axis)]);
    Some(rows.checked_sub(1).filter(joins).unwrap_or(rows))
}

/// Where a vector spans several rows its mask is costly, so this finds a number of slots after which it repeats.
fn period(walk: &Walk, asker: &mut Asker, [batch, rows, columns]: [&SymInt; 3]) -> Result<Option<SymInt>, Error> {
    let matrix = rows * columns;
    let is_tiny = [
        (columns * walk[walk.lead].size()).lt(i64::from(SECTOR_BYTES)),
        matrix.le(asker.policy.map.repeating_elements),
        batch.ge(asker.policy.map.repeating_batch),
    ];
    if !asker.choose(Question::RepeatingMask, Benefit::Slight, is_tiny) {
        return Ok(None);
    }
    // A period is whole cache lines, and at least a block's worth of slots.
    let matrix = asker.define("matrix", matrix.sym_min(asker.policy.map.repeating_elements))?;
    let least = matrix * i64::from(CACHE_LINE_BYTES / VECTOR_BYTES);
    let period = SymInt::from(asker.threads()).ceil_div(&least) * least;
    asker.define("period", period.sym_min(MAX_PERIOD)).map(Some)
}
