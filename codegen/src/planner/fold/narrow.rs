//! Sums small integers in 32 bits, where they are too few to overflow those. That halves the totals' registers.

use crate::DType;
use crate::dimension;
use crate::graph::{Fold, Function, Graph, NodeId, Operation};
use crate::planner::asker::Asker;
use crate::planner::question::{Benefit, Question};
use crate::planner::walk::Walk;

/// The same walk with such sums narrowed, if it has any.
pub(in crate::planner) fn narrowed(walk: &Walk, asker: &mut Asker) -> Option<Walk> {
    let sums: Vec<_> = walk.graph.folds.iter().filter_map(|fold| widened(&walk.graph, fold)).collect();
    let bits = sums.iter().map(|(_, bits)| *bits).max().filter(|_| !walk.kept.is_empty())?;
    let count = dimension::numel(&walk.reduced) * &walk.repeats;
    asker.choose(Question::NarrowTotals, Benefit::Slight, [count.le(1_i64 << (31 - bits))]).then(|| {
        let mut walk = walk.clone();
        sums.iter().for_each(|(cast, _)| walk.graph.nodes[cast.0].dtype = DType::Int32);
        walk
    })
}

/// If a fold is a sum of small integers that are cast to 64 bits for it alone, that cast and their bits.
fn widened(graph: &Graph, fold: &Fold) -> Option<(NodeId, usize)> {
    let cast = fold.operands[0];
    let Operation::Cast(source) = graph[cast].operation else { return None };
    let small = graph[source].dtype;
    let is_sum = fold.combiner.as_operator() == Some(Function::Add) && graph[cast].dtype == DType::Int64;
    (is_sum && small.is_integral() && small.size() <= 2 && uses(graph, cast) == 1).then_some((cast, 8 * small.size()))
}

fn uses(graph: &Graph, node: NodeId) -> usize {
    let computed = (0..graph.nodes.len()).flat_map(|user| graph.operands(NodeId(user)));
    let folded = graph.folds.iter().flat_map(|fold| fold.operands.iter().copied());
    computed.chain(folded).chain(graph.stores.iter().map(|store| store.value)).filter(|used| *used == node).count()
}
