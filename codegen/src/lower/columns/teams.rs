//! Teams of threads that go down the rows of a tile side by side.

use symshape::{SymBool, SymInt};

use super::shifted::Shifted;
use crate::dimension;
use crate::graph::Demand;
use crate::ir::Builder;
use crate::lower::parts::{Batch, Blocks, Body, Slot, Sweep, Visit, Work, with};

pub(super) struct Teams<'a> {
    pub body: &'a Body<'a>,
    pub blocks: &'a Blocks,
    pub shifted: Option<&'a Shifted<'a>>,
    /// The thread's rows if it keeps them from one pass to the next, and what all the passes need.
    pub held: Option<(Batch<'a>, Demand)>,
    /// The rows that a thread has in flight.
    pub unroll: u32,
    /// The slots that a thread has in each row.
    pub slots: u32,
    /// The number of the thread's first slot. Its others follow `lanes` apart.
    pub first: SymInt,
    /// The sizes of the kept dimensions, the innermost in slots.
    pub slot_sizes: Vec<SymInt>,
    /// The slots of a row.
    pub total: SymInt,
    pub rows: SymInt,
    pub lanes: SymInt,
    /// How many teams there are, and which the thread is in. A few threads may be in none.
    pub count: SymInt,
    pub team: SymInt,
}

impl Teams<'_> {
    /// The kept coordinates of a slot's first element.
    pub fn locate(&self, b: &mut Builder, slot: &SymInt) -> Vec<SymInt> {
        let mut at = b.unravel("kept", slot, &self.slot_sizes);
        let last = at.pop().unwrap_or(slot.clone());
        with(&at, last * i64::from(self.body.vectors.length))
    }

    /// The thread's slot `s`. A thread past the last slot repeats it, which costs less than a test at every load.
    fn locate_own(&self, b: &mut Builder, s: &SymInt) -> Vec<SymInt> {
        let slot = b.bind_below("slot", (&self.first + s * &self.lanes).sym_min(&self.total - 1), &self.total);
        self.locate(b, &slot)
    }

    /// Takes the thread's share of the rows through a pass.
    pub fn sweep(&self, b: &mut Builder, work: Work<'_>) {
        let length = self.body.vectors.length;
        let stride = b.bind("stride", &self.count * i64::from(self.unroll));
        let bounds = [&self.blocks.split * &stride + &self.team, self.rows.clone(), &self.blocks.splits * &stride];
        b.when(self.team.lt(&self.count), |b| {
            let sweep = Sweep::new(b, self.body, work, |b, result| {
                let at = self.locate_own(b, &i64::from(result / length).into());
                self.body.along(&at, &i64::from(result % length).into())
            });
            if let Some((batch, demand)) = &self.held {
                if work.earlier.is_empty() {
                    self.each(b, &self.team, &|b, slot| {
                        sweep.mask(b, batch, slot);
                        batch.load(b, slot, &demand.loads);
                    });
                }
                return sweep.take(b, batch, &|b, visit| self.each(b, &self.team, visit));
            }
            b.range("top", bounds.each_ref(), 1, |b, top| {
                let batch = sweep.batch(b, self.unroll * self.slots, length);
                let each = |b: &mut Builder, visit: &Visit| self.each(b, &top, visit);
                match self.shifted {
                    Some(shifted) => shifted.load(b, &batch, self.unroll * self.slots, &each),
                    None => each(b, &|b, slot| sweep.load(b, &batch, slot)),
                }
                sweep.take(b, &batch, &each);
            });
        });
    }

    /// Visits the thread's slots in `unroll` rows from `top`.
    fn each(&self, b: &mut Builder, top: &SymInt, visit: &Visit) {
        let reduced = dimension::sizes(&self.body.dimensions[self.body.kept..]);
        // A repeated slot must not be stored, nor read while its owner stores it.
        let may_repeat = SymBool::from(self.body.frame.plan.schedule.only_folds());
        b.unrolled("u", self.unroll, |b, u| {
            let row = b.bind("row", top + &u * &self.count);
            b.when(row.lt(&self.rows), |b| {
                let down = b.unravel("reduced", &row, &reduced);
                b.unrolled("s", self.slots, |b, s| {
                    b.when(&may_repeat | (&self.first + &s * &self.lanes).lt(&self.total), |b| {
                        let at = [self.locate_own(b, &s), down].concat();
                        let index = &u * i64::from(self.slots) + &s;
                        visit(b, &Slot { index, at, result: s * i64::from(self.body.vectors.length) });
                    });
                });
            });
        });
    }
}
