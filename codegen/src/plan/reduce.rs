//! Orders a reduction's dimensions, and chooses between its families of kernels.

use symshape::{SymBool, SymInt};

use super::order::{Key, Origin, order};
use super::planner::{Benefit, Decision, Inputs, Planner};
use super::{Fold, ReduceStrategy, Staged, Work, columns, rows};
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::op::formula::Node;

/// A reduction with its kept and its reduced dimensions each in the input's order.
pub(super) struct Reduce {
    pub kept: Vec<Dimension>,
    pub reduced: Vec<Dimension>,
    pub origin: Origin,
    pub fold: Fold,
    /// How many elements go into each result.
    count: SymInt,
    /// How many times the input repeats each element that the kernel reads, where that matters.
    repeats: SymInt,
}

impl Reduce {
    pub fn new(
        planner: &mut Planner,
        (kept, reduced): (Vec<Dimension>, Vec<Dimension>),
        mut origin: Origin,
        fold: Fold,
    ) -> Result<Self, Error> {
        let count = dimension::numel(&reduced);
        let kept = order(planner, "kept", kept, Key::Input, &mut origin)?;
        let mut reduced = order(planner, "reduced", reduced, Key::Input, &mut origin)?;
        // A broadcast dimension is not walked if its effect is known: none on a maximum, a factor on a sum.
        let mut repeats = SymInt::from(1);
        if fold.reduction.is_idempotent() || fold.reduction.is_additive() {
            let broadcast = |dimension: &mut Dimension| dimension.input.as_i64() == Some(0) && !dimension.is_sloped();
            let skipped = dimension::numel(&reduced.extract_if(.., broadcast).collect::<Vec<_>>());
            repeats = if fold.reduction.is_additive() { skipped } else { repeats };
        }
        Ok(Self { kept, reduced, origin, fold, count, repeats })
    }

    /// A reduction of no elements. Its results are all alike, so their order is free.
    pub fn of_nothing(kept: Vec<Dimension>, origin: Origin, fold: Fold) -> Self {
        let unread = |dimension| Dimension { input: 0.into(), slope: 0.into(), ..dimension };
        let (kept, fold) = (kept.into_iter().map(unread).collect(), Fold { fill: None, ..fold });
        Self { kept, reduced: Vec::new(), origin, fold, count: 0.into(), repeats: 1.into() }
    }

    pub fn decide(&self, planner: &mut Planner) -> Result<Decision, Error> {
        if self.count.as_i64() == Some(0) {
            let kept = at_least_one(&self.kept);
            let blocks = dimension::numel(&kept).ceil_div(planner.threads());
            let inputs =
                Inputs::default().index("results", &dimension::numel(&kept)).dimensions("kept", &kept, kept.len());
            return Ok(self.decision(ReduceStrategy::Empty, blocks, 0.into(), inputs));
        }
        let along_kept = match (self.kept.last(), self.reduced.last()) {
            (_, None) => true,
            (None, _) => false,
            (Some(Dimension { input: kept, .. }), Some(Dimension { input: reduced, .. })) => {
                // Strides tie where a size is 1. Either way then serves, so a tie is not worth a variant.
                let inside = |a: &SymInt, b: &SymInt| a.ge(1) & a.le(b);
                let closer = kept.sym_ne(0) & (reduced.sym_eq(0) | kept.le(reduced));
                !planner.knows(&inside(reduced, kept))
                    && planner.choose("threads across the results", Benefit::Decisive, [closer])
            }
        };
        match self.staged(planner, along_kept)? {
            Some(decision) => Ok(decision),
            None if along_kept => columns::decide(self, planner),
            None => columns::pooled(self, planner)?.map_or_else(|| rows::decide(self, planner), Ok),
        }
    }

    /// The bytes of one accumulator.
    pub fn accumulator_bytes(&self) -> u32 {
        let accumulator = self.fold.types.accumulator;
        (accumulator.real().size().max(4) << usize::from(accumulator.is_complex())) as u32
    }

    pub fn decision(&self, strategy: ReduceStrategy, blocks: SymInt, workspace: SymInt, inputs: Inputs) -> Decision {
        let dimensions = [&self.kept[..], &self.reduced].concat();
        let count = if self.fold.reduction.uses(&Node::Count) { self.count.clone() } else { 0.into() };
        let inputs =
            inputs.index("count", &count).index("repeats", &self.repeats).index("k", &self.origin.k(&dimensions));
        let extents = [dimension::extents(&dimensions), vec![count, self.repeats.clone()]].concat();
        let streaming = dimensions.iter().all(|dimension| dimension.input.as_i64() != Some(0));
        Decision {
            work: Work::Reduce { fold: self.fold.clone(), strategy },
            streaming,
            blocks,
            workspace,
            extents,
            inputs,
        }
    }

    /// Takes a dense batch of `length` by `width` blocks, reduced over `length`, if the blocks are too small or too
    /// ragged to read directly.
    fn staged(&self, planner: &mut Planner, along_kept: bool) -> Result<Option<Decision>, Error> {
        let (batch, reduced, across) = match (&self.kept[..], &self.reduced[..], along_kept, self.fold.fill) {
            ([batch], [reduced], false, None) => (batch, reduced, Dimension { input: 1.into(), ..Dimension::unit() }),
            ([batch, across], [reduced], true, None) => (batch, reduced, across.clone()),
            _ => return Ok(None),
        };
        let (input, policy) = (&self.origin.input, &planner.policy.staged);
        let (vector, length, width) = (input.vector(), &reduced.size, &across.size);
        let block = length * width;
        let capacity = planner.threads() * i64::from(policy.unroll);
        let ragged = (if along_kept { width } else { length } % i64::from(vector)).sym_ne(0);
        let short = SymBool::from(!along_kept) & length.lt(policy.aligned_bytes / input.size());
        let small = [block.le((policy.unaligned_bytes / input.size()).min(capacity)), ragged | short];
        let dense = [across.input.sym_eq(1), reduced.input.sym_eq(width), batch.input.sym_eq(&block)];
        let benefit = if along_kept { Benefit::Modest } else { Benefit::Large };
        let conditions = small.into_iter().chain(dense).chain(input.aligned(vector, []));
        if !planner.choose("staging through shared memory", benefit, conditions) {
            return Ok(None);
        }
        // Wide reads keep rows of even length from meeting in one bank.
        let mut reads = [1, 2, 4].into_iter().map(|fraction| vector / fraction).filter(|read| *read > 1 && !along_kept);
        let divides = |read: &u32| {
            planner.choose("wide reads of shared memory", Benefit::Slight, [(length % i64::from(*read)).sym_eq(0)])
        };
        let read = reads.find(divides).unwrap_or(1);

        // A small batch is spread over the card, as far as each thread still has a vector to load.
        let blocks = planner.policy.multiprocessors * policy.blocks_per_multiprocessor;
        let spread =
            batch.size.ceil_div(blocks * i64::from(vector)).sym_max(SymInt::from(planner.threads()).ceil_div(&block));
        let packs = planner.define("packs", SymInt::from(capacity).floor_div(&block).sym_min(spread))?;
        let blocks = batch.size.ceil_div(&packs * i64::from(vector));
        let inputs = Inputs::default().index("batch", &batch.size).divisor("length", length).divisor("width", width);
        let inputs = inputs.index("batch_out", &batch.output).index("width_out", &across.output).index("packs", &packs);
        let strategy = ReduceStrategy::Staged(Staged { vector, unroll: policy.unroll, read });
        let bytes = &batch.size * &block * input.size();
        let few_stores = length.ge(policy.streaming_length) | bytes.le(policy.streaming_bytes);
        let streaming = planner.choose("loads that leave the cache alone", Benefit::Slight, [few_stores]);
        Ok(Some(Decision { streaming, ..self.decision(strategy, blocks, 0.into(), inputs) }))
    }
}

pub(super) fn at_least_one(dimensions: &[Dimension]) -> Vec<Dimension> {
    if dimensions.is_empty() { vec![Dimension::unit()] } else { dimensions.to_vec() }
}
