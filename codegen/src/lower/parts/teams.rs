//! Teams of threads that go down the rows of a tile side by side.

use symshape::{SymBool, SymInt};

use super::{Batch, Body, Shifted, Slot, Sweep, Visit, Work};
use crate::dimension;
use crate::graph::Demand;
use crate::ir::Builder;

/// A thread, as the owner of some slots of results.
pub(in crate::lower) trait Owner {
    /// Whether it has a slot `s`.
    fn owns(&self, s: &SymInt) -> SymBool;
    /// The kept coordinates of that slot's first element; or of another slot's, which costs less than a test at every load.
    fn locate(&self, b: &mut Builder, s: &SymInt) -> Vec<SymInt>;
}

pub(in crate::lower) struct Teams<'a> {
    pub body: &'a Body<'a>,
    pub owner: &'a dyn Owner,
    /// Which block this is, of how many that share the rows.
    pub split: SymInt,
    pub splits: SymInt,
    pub shifted: Option<&'a Shifted<'a>>,
    /// The thread's rows if it keeps them from one pass to the next, and what all the passes need.
    pub held: Option<(Batch<'a>, Demand)>,
    /// The rows that a thread has in flight.
    pub unroll: u32,
    /// The slots that a thread has in each row.
    pub slots: u32,
    pub rows: SymInt,
    /// How many teams there are, and which the thread is in. A few threads may be in none.
    pub count: SymInt,
    pub team: SymInt,
}

impl Teams<'_> {
    /// Takes the thread's share of the rows through a pass.
    pub fn sweep(&self, b: &mut Builder, work: Work<'_>) {
        let length = self.body.vectors.length;
        let stride = b.bind("stride", &self.count * i64::from(self.unroll));
        let bounds = [&self.split * &stride + &self.team, self.rows.clone(), &self.splits * &stride];
        b.when(self.team.lt(&self.count), |b| {
            let sweep = Sweep::new(b, self.body, work, |b, result| {
                let at = self.owner.locate(b, &i64::from(result / length).into());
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
        // Coordinates are found outside every test, or the compiler would find them anew for each row.
        b.unrolled("s", self.slots, |b, s| {
            let kept = self.owner.locate(b, &s);
            b.unrolled("u", self.unroll, |b, u| {
                let row = b.bind("row", top + &u * &self.count);
                let at = [kept, b.unravel("reduced", &row, &reduced)].concat();
                let index = &u * i64::from(self.slots) + &s;
                let slot = Slot { index, at, result: &s * i64::from(self.body.vectors.length) };
                b.when(row.lt(&self.rows) & (may_repeat | self.owner.owns(&s)), |b| visit(b, &slot));
            });
        });
    }
}
