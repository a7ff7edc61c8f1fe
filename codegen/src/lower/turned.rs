//! Folds of few elements, whose results lie in another order than the input.
//!
//! A block takes a tile of results. Its threads fold them in the input's order, leave the totals in shared memory, and
//! finish and store them in the results' order.

use symshape::{SymBool, SymInt};

use super::parts::{Body, Exchange, Frame, Owner, Slot, Teams, Totals, Work, store_results, with};
use crate::dimension;
use crate::ir::Builder;
use crate::plan::{Cells, Turned};

struct Tile {
    /// The sizes of the dimensions that number the lines, and those of a line, the last in slots.
    down: Vec<SymInt>,
    across: Vec<SymInt>,
    /// The elements of a slot.
    length: i64,
    /// The tile's first line and first slot.
    top: SymInt,
    left: SymInt,
    /// Its lines, and its slots of each. Some may lie past the last.
    height: SymInt,
    width: SymInt,
    /// The thread folds this slot in some lines: the first, and then one in every `step`.
    slot: SymInt,
    first: SymInt,
    step: SymInt,
}

/// The totals of a tile's results, in shared memory.
struct Turntable {
    exchange: Exchange,
    /// From one result of a line to the next. It is odd, so that they lie in different banks.
    pitch: SymInt,
    room: i64,
}

pub(super) fn lower(b: &mut Builder, frame: &Frame, shape: Turned) {
    let body = Body::planned(b, frame);
    let (kept, reduced) = body.dimensions.split_at(body.kept);
    let tile = Tile::new(b, frame, shape, &body);
    let rows = frame.extent(b, shape.rows);
    b.require(rows.sym_eq(dimension::numel(reduced)));
    b.require((&tile.across[tile.across.len() - 1] * tile.length).sym_eq(&kept[body.vectors.axis].size));

    let results = shape.slots * body.vectors.length;
    let pass = &frame.plan.schedule.passes[0];
    let totals = Totals::new(b, frame, "total", &pass.folds, results);
    let teams = Teams {
        body: &body,
        owner: &tile,
        split: 0.into(),
        splits: 1.into(),
        shifted: None,
        held: None,
        unroll: shape.unroll,
        slots: shape.slots,
        rows,
        count: 1.into(),
        team: 0.into(),
    };
    teams.sweep(b, Work { pass, totals: &totals, earlier: &[] });

    let room = b.threads() * i64::from(shape.slots + 1) * tile.length;
    let exchange = Exchange::shared(b, "tile", Cells::of_all(frame.graph), [1, room]);
    let pitch = b.bind_below("pitch", &tile.height + 1 - &tile.height % 2, &tile.height + 2);
    let table = Turntable { exchange, pitch, room };
    tile.leave(b, &totals, &table);
    b.barrier();
    let columns = frame.count(b, shape.columns, b.threads());
    tile.store(b, &body, &totals, &table, &columns);
}

impl Tile {
    fn new(b: &mut Builder, frame: &Frame, shape: Turned, body: &Body) -> Self {
        let sizes = dimension::sizes(&body.dimensions[..body.vectors.axis]);
        let (down, across) = (sizes[..shape.axis].to_vec(), with(&sizes[shape.axis..], frame.extent(b, shape.inner)));
        let (threads, length) = (b.threads(), i64::from(body.vectors.length));
        let [width, height, step] = [shape.width, shape.height, shape.step].map(|index| frame.count(b, index, threads));
        b.require((&width * &height).le(threads * i64::from(shape.slots)));
        let tiles = shape.tiles.map(|count| frame.extent(b, count));
        b.grid(&tiles[0] * &tiles[1]);

        let block = b.block.clone();
        let place = b.unravel("place", &block, &tiles);
        let mut corner = |axis: usize, name: &str, edge: &SymInt, sizes: &[SymInt]| {
            let count: SymInt = sizes.iter().product();
            b.require(count.le(b.limit()));
            b.require(((&tiles[axis] - 1) * edge).lt(&count));
            b.lemma(place[axis].lt(&tiles[axis]));
            b.lemma((&place[axis] * edge).le((&tiles[axis] - 1) * edge));
            b.bind_below(name, &place[axis] * edge, count)
        };
        let (left, top) = (corner(0, "left", &width, &across), corner(1, "top", &height, &down));
        let thread = b.thread.clone();
        let (first, slot) = b.split(["first_line", "own_slot"], &thread, &width);
        Self { down, across, length, top, left, height, width, slot, first, step }
    }

    /// Where the totals of a result of the tile lie.
    fn cell(&self, b: &mut Builder, table: &Turntable, line: &SymInt, column: &SymInt) -> [SymInt; 2] {
        b.lemma((column * &table.pitch).le((&self.width * self.length - 1) * (&self.height + 1)));
        [0.into(), b.bind_below("cell", column * &table.pitch + line, table.room)]
    }

    fn leave(&self, b: &mut Builder, totals: &Totals, table: &Turntable) {
        b.unrolled("s", totals.count / self.length as u32, |b, s| {
            b.when(self.owns(&s), |b| {
                let line = b.bind_below("in_line", &self.first + &s * &self.step, &self.height);
                b.unrolled("j", self.length as u32, |b, j| {
                    let column = b.bind_below("in_column", &self.slot * self.length + &j, &self.width * self.length);
                    let cell = self.cell(b, table, &line, &column);
                    table.exchange.store(b, &cell, totals, &(&s * self.length + j));
                });
            });
        });
    }

    /// Finishes and stores the results, `columns` of each line at a time, from totals like `totals`.
    fn store(&self, b: &mut Builder, body: &Body, totals: &Totals, table: &Turntable, columns: &SymInt) {
        let across = dimension::sizes(&body.dimensions[self.down.len()..body.kept]);
        let thread = b.thread.clone();
        let (first, in_line) = b.split(["first_column", "in_line"], &thread, &self.height);
        let line = b.bind("line", &self.top + &in_line);
        let left = b.bind("left_column", &self.left * self.length);
        let end = b.bind("end", (across.iter().product::<SymInt>() - &left).sym_min(&self.width * self.length));
        b.when(first.lt(columns) & line.lt(self.down.iter().product::<SymInt>()), |b| {
            let down = b.unravel("down", &line, &self.down);
            b.range("in_column", [&first, &end, columns], 2, |b, in_column| {
                let own = totals.fresh(b, "own", 1);
                let cell = self.cell(b, table, &in_line, &in_column);
                own.assign(b, &0.into(), table.exchange.load(b, &cell, totals));
                let column = b.bind("column", &left + in_column);
                let at = [down, b.unravel("across", &column, &across)].concat();
                store_results(b, body, &[own], &Slot::new(0, at), 1);
            });
        });
    }
}

impl Owner for Tile {
    fn owns(&self, s: &SymInt) -> SymBool {
        self.first.lt(&self.step) & (&self.first + s * &self.step).lt(&self.height)
    }

    fn locate(&self, b: &mut Builder, s: &SymInt) -> Vec<SymInt> {
        let mut nearest = |name: &str, number: SymInt, sizes: &[SymInt]| {
            let count: SymInt = sizes.iter().product();
            b.bind_below(name, number.sym_min(&count - 1), count)
        };
        let line = nearest("line", &self.top + (&self.first + s * &self.step).sym_min(&self.height - 1), &self.down);
        let slot = nearest("slot", &self.left + &self.slot, &self.across);
        [b.unravel("down", &line, &self.down), b.unravel_slot("across", &slot, &self.across, self.length)].concat()
    }
}
