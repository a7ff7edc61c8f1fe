//! Takes batches of small blocks through shared memory. A block is `length` by `width` by `run`, and only its width is
//! kept.

use symshape::{SymBool, SymInt};

use super::grid::folds_the_lead_alone;
use super::tile::continuing;
use crate::Error;
use crate::dimension::{self, Dimension};
use crate::plan::{Staged, Strategy, WORD_BYTES};
use crate::planner::asker::{Asker, Decision};
use crate::planner::policy::Policy;
use crate::planner::question::{Benefit, Question};
use crate::planner::vectors::{Slots, peel, streams_beside_stores};
use crate::planner::walk::Walk;

struct Blocks<'a> {
    walk: &'a Walk,
    /// The dimensions that number the blocks.
    items: &'a [Dimension],
    /// A block's own, outermost first. Those that it lacks have size 1.
    down: Dimension,
    across: Dimension,
    run: Dimension,
}

/// Does so if the blocks are too small or too ragged to read directly.
pub(super) fn decide(walk: &Walk, asker: &mut Asker, is_across: bool) -> Result<Option<Decision>, Error> {
    let unit = &walk.still(1);
    let (items, [down, across, run]) = match (&walk.kept[..], &walk.reduced[..], is_across) {
        _ if !folds_the_lead_alone(walk) => return Ok(None),
        (items @ [_, ..], [run], false) => (items, [unit, unit, run]),
        ([items @ .., across], [down], true) if !items.is_empty() => (items, [down, across, unit]),
        ([items @ .., across], [down, run], false) if !items.is_empty() => (items, [down, across, run]),
        _ => return Ok(None),
    };
    let blocks = Blocks { walk, items, down: down.clone(), across: across.clone(), run: run.clone() };
    let benefit = match walk.reduced.len() {
        1 if is_across => Benefit::Modest,
        1 => Benefit::Large,
        _ => Benefit::Slight,
    };
    let axis = continuing(asker, items, walk.lead);
    if !asker.choose(Question::Staging, benefit, blocks.suit(asker.policy, axis, is_across)) {
        return Ok(None);
    }
    blocks.stage(asker, axis).map(Some)
}

/// The vectors of a stage.
fn capacity(policy: &Policy) -> i64 {
    (policy.threads * policy.staged.unroll).into()
}

impl Blocks<'_> {
    fn dimensions(&self) -> [Dimension; 3] {
        [&self.across, &self.down, &self.run].map(Clone::clone)
    }

    /// From one block to the next.
    fn pitch(&self) -> &SymInt {
        &self.items[self.items.len() - 1][self.walk.lead]
    }

    /// The elements of a result.
    fn length(&self) -> SymInt {
        &self.down.size * &self.run.size
    }

    /// That the blocks follow one another, with gaps that are small or else fetched anyway. `inner` is their innermost.
    fn are_close(&self, policy: &Policy, inner: &Dimension) -> Vec<SymBool> {
        let (lead, staged) = (self.walk.lead, &policy.staged);
        let (pitch, block) = (self.pitch(), dimension::numel(&self.dimensions()));
        let gap = (pitch - &block * &inner[lead]) * self.walk[lead].size();
        let are_fetched =
            inner[lead].le(staged.most_step) & gap.lt(policy.sparse_bytes) & self.length().ge(staged.gapped_length);
        let mut conditions = vec![
            block.le(pitch),
            dimension::span(&self.dimensions(), lead).le(pitch),
            (pitch * 100).le(&block * (100 + staged.gaps)) | are_fetched,
        ];
        conditions.extend(self.walk.dimensions().iter().map(|dimension| dimension[lead].ge(0)));
        conditions
    }

    /// That blocks whose results lie side by side have more rows than would be quicker read as columns.
    fn are_tall(&self, policy: &Policy) -> SymBool {
        let [few, few_of_words] = policy.staged.few_rows;
        match self.walk[self.walk.lead].size() {
            1 => (&self.across.size % WORD_BYTES).sym_ne(0) | self.length().gt(few_of_words),
            _ => self.length().gt(few),
        }
    }

    /// That the blocks are worth staging, in batches of the dimensions from `axis` on.
    fn suit(&self, policy: &Policy, axis: usize, is_across: bool) -> Vec<SymBool> {
        let (lead, input, staged) = (self.walk.lead, &self.walk[self.walk.lead], &policy.staged);
        let (block, batch) = (dimension::numel(&self.dimensions()), dimension::numel(&self.items[axis..]));
        let vector = i64::from(input.vector());
        let inner = if is_across { &self.across } else { &self.run };
        let pitch = self.pitch();
        let is_ragged = (&inner.size % vector).sym_ne(0) | (pitch % vector).sym_ne(0) | inner[lead].gt(1);
        let is_short = SymBool::from(!is_across) & self.run.size.lt(staged.aligned_bytes / input.size());
        let has_several = SymBool::from(self.across.size.as_i64() != Some(1));
        let keeps_threads_busy = block.le((staged.unaligned_bytes / input.size()).min(staged.most_elements))
            | has_several & self.length().le(staged.across_length);
        let fills_a_block = SymBool::from(axis == 0) | (batch * &block).ge(i64::from(policy.threads) * vector);
        let mut conditions = vec![
            // A stretch is whole vectors, so it has a vector's worth of blocks that are not.
            pitch.le(capacity(policy) * vector),
            pitch.le(capacity(policy)) | (pitch % vector).sym_eq(0),
            keeps_threads_busy,
            is_ragged | is_short,
            fills_a_block,
        ];
        conditions.extend(is_across.then(|| self.are_tall(policy)));
        [conditions, self.are_close(policy, inner)].concat()
    }

    /// Slots along the run. Wide reads keep runs of even length from meeting in one bank.
    fn slots(&self, asker: &mut Asker) -> Slots<'_> {
        let (lead, vector) = (self.walk.lead, self.walk[self.walk.lead].vector());
        let mut slots = Slots::new(self.walk, [self.items, &self.dimensions()].concat(), self.items.len() + 2);
        slots.apart = vec![lead];
        let mut reads = [vector, vector / 2, vector / 4].into_iter().filter(|read| *read > 1);
        if let Some(read) =
            reads.find(|read| asker.choose(Question::WideReads, Benefit::Slight, slots.whole(lead, *read)))
        {
            slots.length = read;
            slots.dimensions[slots.axis][lead] = 1.into();
        }
        slots
    }

    /// Whether blocks that are read by element lie an even number of banks apart, as 1 or 0.
    fn twist(&self, asker: &mut Asker) -> SymInt {
        let per_bank = (WORD_BYTES / self.walk[self.walk.lead].size()).max(1);
        let is_even = (self.pitch() % (2 * per_bank)).sym_eq(0);
        // A run that is not twisted is read at constant offsets, which is worth a kernel of its own.
        match [&self.down, &self.run].map(|dimension| dimension.size.as_i64() == Some(1)) {
            [true, _] => i64::from(asker.choose(Question::TwistedReads, Benefit::Slight, [is_even])).into(),
            [_, true] => is_even.select(1, 0),
            // With two loops, the arithmetic would cost more than the conflicts.
            _ => 0.into(),
        }
    }

    /// The blocks of a stretch, which make whole vectors. Few are spread over the card, as far as each thread has a vector
    /// to load.
    fn count(&self, asker: &mut Asker, axis: usize) -> Result<SymInt, Error> {
        let (batch, vector) = (dimension::numel(&self.items[axis..]), i64::from(self.walk[self.walk.lead].vector()));
        let wave = asker.policy.multiprocessors * asker.policy.staged.blocks_per_multiprocessor;
        let spread = dimension::numel(self.items).ceil_div(wave);
        let spread = spread.sym_max(SymInt::from(asker.threads() * vector).ceil_div(self.pitch()));
        let most = asker.define("most", SymInt::from(capacity(asker.policy) * vector).floor_div(self.pitch()))?;
        let mut wanted = asker.define("wanted_count", spread.sym_min(&most))?;
        if axis > 0 {
            let stretches = asker.define("wanted_stretches", batch.ceil_div(&wanted))?;
            wanted = asker.define("even_count", batch.ceil_div(stretches))?;
        }
        let packs = wanted.ceil_div(vector).sym_min(most.floor_div(vector));
        asker.define("count", (self.pitch() % vector).sym_eq(0).select(wanted.sym_min(most), packs * vector))
    }

    fn stage(&self, asker: &mut Asker, axis: usize) -> Result<Decision, Error> {
        let (walk, policy) = (self.walk, &asker.policy.staged);
        let (lead, input) = (walk.lead, &walk[walk.lead]);
        let (outer, vector) = (&self.items[..axis], input.vector());
        let is_aligned = input.aligned(vector, outer.iter().map(|outer| &outer[lead]));
        let is_aligned = asker.choose(Question::AlignedStretches, Benefit::Slight, is_aligned);
        let mut slots = self.slots(asker);
        let twist = if slots.length == 1 { self.twist(asker) } else { 0.into() };
        let mut vectors = slots.settle(asker);
        let (kept, reduced) = slots.dimensions.split_at(self.items.len() + 1);
        let are_few = dimension::numel(reduced).ge(asker.policy.streaming_length);
        vectors.streaming[lead.0] = streams_beside_stores(walk, asker, are_few);

        let (batch, count) = (dimension::numel(&self.items[axis..]), self.count(asker, axis)?);
        let stretches = batch.ceil_div(&count);
        let span = (batch - 1) * self.pitch() + dimension::span(&slots.dimensions[self.items.len()..], lead);
        let copied = [outer, &[walk.still(&span).with_step(lead, 1)]].concat();
        asker.record.extents.extend([dimension::numel(&copied), dimension::reach_of(&copied, lead)]);
        Ok(Decision {
            threads: asker.policy.threads,
            kept: asker.dimensions("kept", &walk.names(), kept, 1..kept.len()),
            reduced: asker.dimensions("reduced", &walk.names(), reduced, 0..2),
            vectors,
            strategy: Strategy::Staged(Staged {
                track: lead,
                vector,
                unroll: policy.unroll,
                axis,
                pitch: asker.index("pitch", self.pitch()),
                span: asker.index("span", &span),
                count: asker.index("count", &count),
                stretches: asker.divisor("stretches", &stretches),
                twist: asker.index("twist", &twist),
                peel: (!is_aligned).then(|| peel(walk, asker, lead, vector)),
            }),
            blocks: dimension::numel(outer) * stretches,
            workspace: 0.into(),
        })
    }
}
