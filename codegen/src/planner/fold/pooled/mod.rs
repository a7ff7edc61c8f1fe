//! Finds whether a fold's one input is best read in aligned vectors, whatever results their elements belong to.

mod lines;
mod tile;

use symshape::{SymBool, SymInt};

use self::lines::Lines;
use super::grid::is_placeless;
use super::tile::{accumulators, line_start};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::plan::{SECTOR_BYTES, VECTOR_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::policy::{Policy, PooledPolicy};
use crate::planner::question::{Benefit, Question};
use crate::planner::walk::Walk;

/// `is_across` says that the innermost dimension is kept.
pub(super) fn decide(walk: &Walk, asker: &mut Asker, is_across: bool) -> Result<Option<Decision>, Error> {
    let policy = &asker.policy.pooled;
    let vector = i64::from(walk[walk.lead].vector().min(accumulators(walk, asker.policy)));
    if vector == 1 || walk.reduced.is_empty() || walk.overwrites || !is_placeless(walk) {
        return Ok(None);
    }
    let has_rows = |has_run: bool| walk.reduced.len() > usize::from(has_run);
    let mut ways = Vec::new();
    if has_rows(!is_across) && !walk.kept.is_empty() {
        for lines in Lines::new(walk, vector, Some(line_start(walk, asker)), !is_across) {
            ways.push((Question::JoinedRows, pays_to_join(&lines, policy, policy.joined_rows), lines.joined()));
            ways.push((Question::PooledTotals, pays(&lines, policy), lines));
        }
    }
    // One result's elements, or tiny runs of them, may lie a few apart.
    for has_run in [false, true].into_iter().filter(|has_run| !is_across && has_rows(*has_run)) {
        for lines in Lines::new(walk, vector, None, has_run) {
            let pays = [vec![lines.pitch().gt(&lines.reach)], pays_to_join(&lines, policy, policy.gapped_rows)];
            ways.push((Question::GappedRuns, pays.concat(), lines.joined()));
        }
    }
    let taken = ways.into_iter().find(|(question, pays, lines)| {
        asker.choose(*question, Benefit::Slight, [&pays[..], &can_pool(lines, asker.policy)].concat())
    });
    taken.map(|(.., lines)| tile::decide(&lines, asker)).transpose()
}

/// That no vector fits in so many elements.
fn is_small(lines: &Lines, gap: SymInt) -> SymBool {
    lines.bytes(&gap).lt(i64::from(VECTOR_BYTES))
}

/// That each vector holds something of the input, and that a block has the threads for the least tile.
fn can_pool(lines: &Lines, policy: &Policy) -> Vec<SymBool> {
    let (lead, vector, threads) = (lines.walk.lead, lines.vector, i64::from(policy.threads));
    let (run, step) = (dimension::span(lines.run, lead), lines.step());
    // The least aligned stretch is a vector of results, which takes a thread for each element of a step.
    let mut conditions = vec![step.le(threads), run.le(step), is_small(lines, step - &run)];
    for run in lines.run {
        conditions.extend([run[lead].ge(1), is_small(lines, &run[lead] - 1)]);
    }
    let least = if lines.is_joined { lines.extent(&lines.length()) } else { step.clone() };
    let fits = (lines.period() * (least + (vector - 1)).ceil_div(vector)).le(threads);
    conditions.extend([
        fits,
        lines.keep_their_places(),
        dimension::span(&lines.walk.dimensions(), lead).ge(2 * vector),
    ]);
    conditions
}

/// That rows are narrow and no whole vectors, with no gap to speak of between them, and make `least` joined ones.
fn pays_to_join(lines: &Lines, policy: &PooledPolicy, least: i64) -> Vec<SymBool> {
    let (pitch, extent) = (lines.pitch(), lines.extent(&lines.length()));
    vec![
        pitch.le(policy.joined_elements.min(policy.joined_vectors * lines.vector)),
        !lines.is_multiple(pitch),
        pitch.ge(&extent),
        is_small(lines, pitch - extent),
        lines.row().size.ge(lines.vector),
        lines.joined().rows().ge(least),
    ]
}

/// That the rows are enough to pay for regrouping their totals, and that no other way is as quick.
fn pays(lines: &Lines, policy: &PooledPolicy) -> Vec<SymBool> {
    let (rows, is_whole, inner) = (lines.rows(), lines.are_whole(), &lines.kept[lines.kept.len() - 1]);
    let is_direct = SymBool::from(lines.run.is_empty()) & lines.is_multiple(&inner.size) & &is_whole;
    let elements = &rows * lines.step();
    let is_poor = |run: &Dimension| {
        let is_ragged = !lines.is_multiple(&run.size) | !lines.is_multiple(lines.step());
        lines.bytes(lines.step()).lt(policy.run_bytes) | is_ragged & rows.ge(policy.ragged_rows)
    };
    let mut conditions = Vec::from_iter(lines.run.iter().map(is_poor));
    conditions.extend([
        elements.ge(policy.least_rows.max(2 * lines.vector)),
        SymBool::from(!lines.run.is_empty()) | rows.gt(policy.least_vectors * lines.vector) | lines.step().gt(1),
        !is_direct | elements.ge(policy.direct_rows),
        // Each team has two rows.
        lines.is_multiple(lines.pitch()) & rows.ge(2) | rows.ge(2 * lines.vector),
        is_whole | lines.bytes(&lines.extent(&lines.length())).ge(i64::from(SECTOR_BYTES)),
    ]);
    conditions
}
