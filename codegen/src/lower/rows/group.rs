//! Combines the totals of neighbouring threads: across lanes, then across warps.

use symshape::SymInt;

use crate::ir::{Builder, Shuffle, WARP};
use crate::lower::parts::{Exchange, Frame, Totals};
use crate::plan::Cells;

/// Gives every thread the totals of its group of `size`, a power of two. In a cluster the group is all of it.
pub(super) fn combine_group(b: &mut Builder, frame: &Frame, totals: &Totals, size: &SymInt) {
    across_lanes(b, totals, WARP, size, 1);
    let warps = b.threads() / WARP;
    let cluster = i64::from(frame.plan.cluster());
    let cells = Cells::of(frame.graph, totals.folds());
    let only = SymInt::from(0);
    b.when(size.gt(WARP), |b| {
        let warp = b.bind("warp", b.thread.floor_div(WARP));
        let lane = b.bind("lane", &b.thread % WARP);
        if cluster > 1 {
            b.comment("Each warp gives its totals to every block.");
            let exchange = Exchange::clustered(b, "warps", cells, [cluster, warps]);
            b.when(lane.lt(cluster), |b| exchange.store(b, &[lane.clone(), warp], totals, &only));
            b.barrier();
            let own = b.bind("own", b.thread.floor_div(b.threads() / cluster));
            totals.reset(b, &only);
            b.range("other", [&lane, &warps.into(), &WARP.into()], 4, |b, other| {
                exchange.merge(b, &[own, other], totals, &only);
            });
            return across_lanes(b, totals, WARP, size, 1);
        }
        b.comment("In each warp, a lane stands for each of the block's warps.");
        let exchange = Exchange::shared(b, "warps", cells, [1, warps]);
        b.when(lane.sym_eq(0), |b| exchange.store(b, &[0.into(), warp.clone()], totals, &only));
        b.barrier();
        totals.assign(b, &only, exchange.load(b, &[0.into(), &lane % warps], totals));
        across_lanes(b, totals, warps, size, WARP);
        let words = totals.words(b, &only).iter().map(|word| b.shuffle(Shuffle::From, word, &warp)).collect();
        totals.assign(b, &only, words);
    });
}

/// Combines within the first `lanes` of a warp, where each lane stands for `per_lane` threads of groups of `size`.
fn across_lanes(b: &mut Builder, totals: &Totals, lanes: i64, size: &SymInt, per_lane: i64) {
    totals.merge_among(b, |b, meet| {
        b.halving("distance", lanes / 2, true, |b, distance| {
            b.when((&distance * per_lane).lt(size), |b| {
                meet(b, &|b, word| b.shuffle(Shuffle::Across, word, &distance));
            });
        });
    });
}
