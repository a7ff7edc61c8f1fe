//! Runs the passes in turn, and combines their totals across the blocks that share a result.

use symshape::{SymBool, SymInt};

use super::exchange::Exchange;
use super::frame::Frame;
use super::sweep::Work;
use super::totals::Totals;
use crate::WORKSPACE_COUNTER_BYTES;
use crate::ir::{Builder, Cell, Space, View};
use crate::plan::{Cells, Grid, MAX_SPLITS, PARTIAL_BYTES};

/// The threads that combine their totals.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::lower) enum Sharers {
    /// Those that swept a result's elements.
    Sweepers,
    /// Those that collected the blocks' totals.
    Collectors,
}

/// The threads of a block, as a strategy arranges them.
pub(in crate::lower) trait Crew {
    /// Takes each thread's share of the elements through a pass.
    fn sweep(&self, b: &mut Builder, work: Work<'_>);
    /// Leaves each result's totals in the thread that will store it, or `everywhere` that works on it.
    fn combine(&self, b: &mut Builder, totals: &Totals, sharers: Sharers, everywhere: bool);
    /// Stores the block's combined totals, under its own number.
    fn leave(&self, b: &mut Builder, totals: &Totals, partials: Exchange);
    /// Merges into each thread's totals its share of those that the tile's blocks left.
    fn collect(&self, b: &mut Builder, totals: &Totals, partials: Exchange);
    fn store(&self, b: &mut Builder, totals: &[Totals]);
}

/// This block's place in the grid.
pub(in crate::lower) struct Blocks {
    pub splits: SymInt,
    pub tile: SymInt,
    pub split: SymInt,
    relaunches: bool,
    /// Each block's totals, indexed by the block and then as the strategy said; absent if blocks never share.
    partials: Option<Exchange>,
}

impl Blocks {
    /// Declares a grid in which each tile covers `per_tile` of `total`, and leaves `rows` by `columns` totals.
    pub fn new(
        b: &mut Builder,
        frame: &Frame,
        grid: Grid,
        (total, per_tile): (&SymInt, &SymInt),
        [rows, columns]: [SymInt; 2],
    ) -> Self {
        let tiles = frame.extent(b, grid.tiles);
        let splits = frame.count(b, grid.splits, MAX_SPLITS);
        b.require(((&tiles - 1) * per_tile).lt(total));
        let blocks = &tiles * &splits;
        b.grid(blocks.clone());
        let partials = grid.uses_workspace().then(|| {
            let cells = Cells::of_all(frame.graph);
            let per_row = &blocks * &columns;
            let per_word = &per_row * &rows;
            let has_workspace = SymBool::from(grid.relaunches) | splits.gt(1);
            b.workspace_if(&has_workspace);
            b.require(splits.le(1) | tiles.le(WORKSPACE_COUNTER_BYTES as i64 / 4));
            b.require(!has_workspace | (&per_word * i64::from(cells.size())).le(PARTIAL_BYTES));
            let words = i64::from(cells.count).into();
            // Neighbouring threads collect from neighbouring blocks and columns, so those lie closest.
            let axes = [(&blocks, &columns), (&rows, &per_row), (&columns, &1.into()), (&words, &per_word)];
            let name = b.name("partials");
            let view = b.view(View {
                name,
                space: Space::Workspace,
                element: Cell::raw(cells.bytes),
                axes: axes.map(|(size, stride)| (size.to_expr(), stride.to_expr())).to_vec(),
                phase: symshape::Expr::Int(0),
                alignment: 1,
                streaming: false,
                has_gaps: false,
            });
            Exchange::new(view, cells)
        });
        let block = b.block.clone();
        let (tile, split) = b.split(["tile", "split"], &block, &splits);
        b.lemma(tile.lt(&tiles));
        b.lemma((&tile * per_tile).le((&tiles - 1) * per_tile));
        b.lemma((&tile * per_tile).lt(b.limit()));
        Self { splits, tile, split, relaunches: grid.relaunches, partials }
    }

    /// Merges the totals that the tile's blocks left in `column`, from block `first` by `step`, `unroll` loads at a time.
    pub fn collect(
        &self,
        b: &mut Builder,
        totals: &Totals,
        partials: Exchange,
        [first, step, column]: [&SymInt; 3],
        unroll: u32,
    ) {
        b.range("others", [first, &self.splits, &(step * i64::from(unroll))], 1, |b, others| {
            let each = |b: &mut Builder, visit: &dyn Fn(&mut Builder, [SymInt; 3], SymInt)| {
                b.unrolled("u", unroll, |b, u| {
                    let other = b.bind("other", &others + &u * step);
                    b.when(other.lt(&self.splits), |b| {
                        let block = b.bind("source", &self.tile * &self.splits + &other);
                        b.unrolled("e", totals.count, |b, e| {
                            visit(b, [block, e.clone(), column.clone()], u * i64::from(totals.count) + e)
                        });
                    });
                });
            };
            let loaded = totals.fresh(b, "loaded", unroll * totals.count);
            each(b, &|b, at, place| loaded.assign(b, &place, partials.load(b, &at, totals)));
            each(b, &|b, [_, result, _], place| totals.merge(b, &result, loaded.words(b, &place)));
        });
    }
}

/// The whole kernel, for threads that each work on `results` results.
///
/// Blocks that share a result meet after the last pass by counting their arrivals. After an earlier pass all of them
/// need the totals, and they may not all be running. So the launch ends there, and each block of the next collects.
pub(in crate::lower) fn run_passes(b: &mut Builder, frame: &Frame, crew: &impl Crew, blocks: &Blocks, results: u32) {
    let passes = &frame.plan.schedule.passes;
    let is_launch = |pass: usize| SymBool::from(!blocks.relaunches) | frame.pass.sym_eq(pass);
    let mut partials = blocks.partials;
    let mut done: Vec<Totals> = Vec::new();
    for (number, pass) in passes.iter().enumerate() {
        let totals = Totals::new(b, frame, "total", &pass.folds, results);
        let is_last = number + 1 == passes.len();
        b.when(is_launch(number), |b| {
            crew.sweep(b, Work { pass, totals: &totals, earlier: &done });
            if pass.folds.is_empty() {
                return;
            }
            crew.combine(b, &totals, Sharers::Sweepers, !is_last && !blocks.relaunches);
            match partials {
                Some(partials) if is_last => b.when(blocks.splits.gt(1), |b| {
                    b.comment("The last block to arrive combines the blocks' totals, in their order.");
                    crew.leave(b, &totals, partials);
                    b.arrive(&blocks.tile, &blocks.splits);
                    b.unrolled("e", results, |b, e| totals.reset(b, &e));
                    crew.collect(b, &totals, partials);
                    crew.combine(b, &totals, Sharers::Collectors, false);
                }),
                Some(partials) => crew.leave(b, &totals, partials),
                None => {}
            }
        });
        if let Some(partials) = partials.filter(|_| !is_last) {
            b.when(frame.pass.gt(number), |b| {
                crew.collect(b, &totals, partials);
                crew.combine(b, &totals, Sharers::Collectors, true);
            });
        }
        partials = partials.map(|partials| partials.after(Cells::of(frame.graph, totals.folds()).count as usize));
        done.push(totals);
    }
    if frame.plan.overwrites {
        b.barrier();
    }
    let have_met = passes.last().is_some_and(|pass| !pass.folds.is_empty());
    b.when(is_launch(passes.len() - 1) & (SymBool::from(have_met) | blocks.split.sym_eq(0)), |b| crew.store(b, &done));
}
