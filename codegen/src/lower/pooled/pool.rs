//! The readers' totals in shared memory: by a place's remainder in a vector, and then by the reader whose vector it would
//! lie in if its row started on one.

use symshape::SymInt;

use crate::ir::Builder;
use crate::lower::parts::{Exchange, Totals};
use crate::plan::{CACHE_LINE_BYTES, Cells};

pub(super) struct Pool {
    cells: Exchange,
    vector: i64,
    /// From one remainder to the next. Neighbouring places lie in different banks.
    pitch: i64,
}

impl Pool {
    pub fn new(b: &mut Builder, cells: Cells, vector: i64) -> Self {
        let pitch = b.threads() + i64::from(CACHE_LINE_BYTES / cells.bytes) / vector;
        Self { cells: Exchange::shared(b, "pool", cells, [1, vector * pitch]), vector, pitch }
    }

    /// Stores the thread's totals, of which the first `phase` go to the reader `before` it. A stretch's first reader gives
    /// those to its last, as places past the stretch's end.
    pub fn leave(&self, b: &mut Builder, totals: &Totals, phase: &SymInt, before: &SymInt) {
        let phase = b.bind_below("behind", phase.sym_max(0), self.vector);
        let before = b.bind_below("before", before.sym_min(b.threads() - 1).sym_max(0), b.threads());
        let own = b.bind("own_cells", &b.thread - &phase * self.pitch);
        let others = b.bind("others_cells", before + (self.vector - &phase) * self.pitch);
        b.unrolled("j", totals.count, |b, j| {
            let first = b.bind("cells", (phase.gt(0) & j.lt(&phase)).select(&others, &own));
            self.cells.store(b, &[0.into(), &j * self.pitch + first], totals, &j);
        });
    }

    /// Merges what `reader` left for a `place` into the one result's `totals`.
    pub fn merge(&self, b: &mut Builder, place: &SymInt, reader: SymInt, totals: &Totals) {
        self.cells.merge(b, &[0.into(), place % self.vector * self.pitch + reader], totals, &0.into());
    }
}
