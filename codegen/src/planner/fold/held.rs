//! Keeps a row in registers from one pass to the next, if a block or a cluster has enough of them.

use super::grid::{is_stream, streams};
use super::run::Row;
use crate::graph::{Level, NodeId, Operation};
use crate::ir::WARP;
use crate::plan::{Cells, SHARED_BYTES, WORD_BYTES};
use crate::planner::asker::Asker;
use crate::planner::policy::{Holder, Policy};
use crate::planner::question::{Benefit, Question};
use crate::planner::walk::Walk;

/// The first of the policy's holders that has room for the row. Its `packs` are the slots of each thread.
pub(super) fn choose(walk: &Walk, asker: &mut Asker, row: &Row) -> Option<Holder> {
    // The heads and tails of several runs would need registers of their own.
    if row.window.is_some() || row.slots.period.is_some() && !row.outer().is_empty() {
        return None;
    }
    let policy = &asker.policy.held;
    if let Some(holder) = spread(walk, asker, row) {
        return Some(holder);
    }
    let per_pack = if row.is_wide() { 1 } else { policy.scalars_per_pack };
    let shared = |holder: &Holder| Holder { packs: (holder.packs * per_pack).div_ceil(streams(walk)), ..*holder };
    let benefits = [Benefit::Decisive, Benefit::Large].into_iter().chain(std::iter::repeat(Benefit::Modest));
    let holders = policy.holders.iter().map(shared).zip(benefits);
    first_with_room(walk, asker, row, holders.filter(|_| walk.schedule.passes.len() > 1))
}

/// If the rows are too few to fill the card, the blocks that each should be spread over, to be read in one step.
fn spread(walk: &Walk, asker: &mut Asker, row: &Row) -> Option<Holder> {
    let policy = asker.policy;
    let has_passes = walk.schedule.passes.len() > 1;
    let least_slots = if has_passes { asker.threads() } else { policy.held.spread_slots };
    let holders = |cluster: u32| {
        let holders = policy.held.spread_holders.iter().map(move |holder| Holder { cluster, ..*holder });
        holders
            .filter(|holder| holder.packs * streams(walk) <= policy.held.most_packs && can_meet(walk, policy, holder))
    };
    // For one pass, more blocks than a cluster's meet as cheaply in the workspace.
    let clusters = policy.held.spread_clusters.iter().copied().filter(|cluster| *cluster == 1 || has_passes);
    let cluster = clusters.filter(|_| row.is_wide() && !walk.is_batch_invariant).find(|&cluster| {
        let Some(room) = holders(cluster).map(Holder::slots).max() else { return false };
        let blocks = i64::from(cluster);
        // Clusters do not pack a card exactly.
        let most = if cluster > 1 { policy.multiprocessors * 7 / 8 / blocks } else { policy.multiprocessors };
        let least = if has_passes { 1 } else { policy.held.spread_rows };
        let is_long = row.row_slots().gt(if cluster > 1 { policy.held.cluster_slots } else { least_slots });
        let is_few = [row.results().le(most), row.results().ge(least), is_long, row.row_slots().le(room)];
        let benefit = if cluster == 1 && has_passes { Benefit::Modest } else { Benefit::Slight };
        asker.choose(Question::FewRows { cluster }, benefit, is_few)
    })?;
    // Of a bundle's few variants, two serve well enough: a light holder, and the last for longer rows.
    let benefit = |holder: Holder| if holder.packs == 2 { Benefit::Large } else { Benefit::Slight };
    first_with_room(walk, asker, row, holders(cluster).map(|holder| (holder, benefit(holder))))
}

/// Whether the card has such a holder, with shared memory for its warps' totals.
fn can_meet(walk: &Walk, policy: &Policy, holder: &Holder) -> bool {
    let warps = holder.threads * holder.cluster / WARP as u32;
    (holder.cluster == 1 || policy.has_clusters) && warps * Cells::of_all(&walk.graph).size() <= SHARED_BYTES
}

fn first_with_room(
    walk: &Walk,
    asker: &mut Asker,
    row: &Row,
    holders: impl Iterator<Item = (Holder, Benefit)>,
) -> Option<Holder> {
    let policy = asker.policy;
    let has_room = |&(holder, benefit): &(Holder, Benefit)| {
        let benefit = if walk.is_batch_invariant { Benefit::Binding } else { benefit };
        let question = Question::Held { threads: holder.threads, cluster: holder.cluster, slots: holder.packs };
        asker.choose(question, benefit, [row.row_slots().le(holder.slots())])
    };
    holders.filter(|(holder, _)| can_meet(walk, policy, holder)).find(has_room).map(|(holder, _)| holder)
}

/// The last value of the first pass that can stand for the row's loads, and saves arithmetic. It takes no more
/// registers than they do, unless it is costly and there `is_room`.
pub(super) fn carried(walk: &Walk, is_room: bool) -> Option<NodeId> {
    let graph = &walk.graph;
    let roots = walk.schedule.roots(graph);
    let stream = |node: NodeId| {
        if let Operation::Load(track) = graph[node].operation { is_stream(walk, track).then_some(track) } else { None }
    };
    let all = walk.demand(&roots, Level::Element);
    let bytes: i64 = all.nodes.iter().filter_map(|node| stream(*node)).map(|track| walk[track].size()).sum();
    let covers = |node: NodeId| {
        let mut is_needed: Vec<bool> = (0..graph.nodes.len()).map(|id| roots.contains(&NodeId(id))).collect();
        for user in all.nodes.iter().rev().filter(|user| **user != node) {
            if is_needed[user.0] {
                graph.operands(*user).into_iter().for_each(|operand| is_needed[operand.0] = true);
            }
        }
        !all.nodes.iter().any(|load| is_needed[load.0] && stream(*load).is_some())
    };
    let is_costly = |node: NodeId| {
        let mut steps = walk.demand(&[node], Level::Element).nodes.into_iter();
        steps.any(|step| matches!(graph[step].operation, Operation::Apply(function, _) if function.is_costly()))
    };
    let is_worth_it = |node: &NodeId| {
        let size = (graph[*node].dtype.size() as i64).max(WORD_BYTES);
        let fits = size <= bytes || size == WORD_BYTES && is_room && is_costly(*node);
        fits && !graph[*node].dtype.is_complex() && matches!(graph[*node].operation, Operation::Apply(..))
    };
    let first = walk.demand(&walk.schedule.passes[0].roots(graph), Level::Element).nodes;
    first.into_iter().rev().filter(|_| graph.masks.is_empty()).filter(is_worth_it).find(|node| covers(*node))
}
