//! The first stage: teams of threads go down a tile's rows in aligned vectors.
//!
//! The planner sees that all the rows of one thread start at the same place in a vector, so each of its totals serves
//! one place in the stretch. What a vector holds of a gap, or of another stretch, goes to totals that no helper gathers.

use symshape::{SymBool, SymInt};

use super::Tile;
use super::pool::Pool;
use crate::dimension::{self, Dimension};
use crate::ir::Builder;
use crate::lower::parts::{Slot, Span, Sweep, Visit, Work};
use crate::plan::{MAX_SPLITS, Sheets};

pub(super) struct Reader<'a> {
    tile: &'a Tile<'a>,
    span: &'a Span<'a>,
    /// The stretch's coordinates: the outer ones, its first result, and those of its sheet.
    stretch: Vec<SymInt>,
    /// The sizes of a sheet's dimensions, and its rows in all. Joined rows count as one.
    down: &'a [SymInt],
    rows: SymInt,
    /// How far apart the thread's rows are, and the step from any row to the next if that is always the same.
    hop: SymInt,
    pitch: Option<SymInt>,
    /// Which of the stretch's vectors is the thread's.
    lane: SymInt,
}

/// The thread's vector in its first row or its last, which may be cut short.
struct End {
    /// Where it starts in the span.
    offset: SymInt,
    /// How many elements from there on are neither past the span's end nor in a row that does not exist.
    room: SymInt,
}

impl<'a> Reader<'a> {
    /// Reads the block's share of the tile, and leaves the totals in `pool`.
    pub fn run(b: &mut Builder, tile: &'a Tile<'a>, work: Work<'_>, pool: &Pool) {
        let (frame, lead) = (tile.body.frame, tile.shape.span.peel.lead);
        let mut down = tile.down.to_vec();
        if let (Some(row), Some([size, step])) = (down.last_mut(), tile.shape.joined) {
            (row.size, row[lead]) = (frame.get(size), frame.get(step));
        }
        let line = Dimension::still(dimension::numel(tile.line), frame.plan.tracks.len()).with_step(lead, &tile.step);
        let span = Span::new(b, tile.body, [tile.outer, &[line], &down].concat(), tile.shape.span, 1);
        let most_teams = MAX_SPLITS * b.threads();
        let hop = frame.count(b, tile.shape.hop, most_teams);
        let rows = frame.extent(b, tile.shape.rows);
        let (sizes, inner) = (dimension::sizes(&down), down.len() - 1);
        let pitch = (tile.shape.sheets.is_some() || inner == 0).then(|| down[inner][lead].clone());
        let (above, down) = sizes.split_at(if pitch.is_some() { inner } else { 0 });
        b.require(rows.sym_eq(down.iter().product::<SymInt>()));

        let thread = b.thread.clone();
        let (team, in_team) = b.split(["team", "in_team"], &thread, &tile.lanes);
        let (own, lane) = b.split(["own", "lane"], &in_team, &tile.vectors);
        let number = b.bind_below("number", &tile.blocks.split * &tile.teams + &team, most_teams + b.threads());
        let (first, [first_sheet, sheets, leap]) = match tile.shape.sheets {
            None => (number, [0, 1, 1].map(SymInt::from)),
            Some(Sheets { count, leap }) => {
                let (sheet, first) = b.split(["first_sheet", "first_row"], &number, &hop);
                (first, [sheet, frame.extent(b, count), frame.count(b, leap, most_teams)])
            }
        };
        b.require(sheets.sym_eq(above.iter().product::<SymInt>()));
        let totals = work.totals.fresh(b, "read", tile.shape.span.peel.period);
        let phase = b.filled("row_phase", 1, b.number(0));
        b.when(team.lt(&tile.teams) & first.lt(&rows) & first_sheet.lt(&leap), |b| {
            tile.with_stretch(b, &own, |b, outer, result| {
                b.range("sheet", [&first_sheet, &sheets, &leap], 1, |b, sheet| {
                    let stretch = [outer, vec![result], b.unravel("sheet", &sheet, above)].concat();
                    let reader = Reader { tile, span: &span, stretch, down, rows, hop, pitch, lane: lane.clone() };
                    let behind = reader.address(b, &first) % tile.vector();
                    b.set(phase, 0, b.number(&behind));
                    let is_in_line = (&lane * tile.vector() - behind).lt(reader.places_left());
                    b.when(is_in_line, |b| reader.sweep(b, Work { totals: &totals, ..work }, &first));
                });
            });
        });
        let phase = if tile.shape.is_whole { 0.into() } else { b.clamp("shift", b.get(phase, 0), tile.vector() - 1) };
        pool.leave(b, &totals, &phase, &lane.gt(0).select(&thread - 1, &thread + &tile.vectors - 1));
    }

    /// The places from the stretch's start to the last element of its line.
    fn places_left(&self) -> SymInt {
        let tile = self.tile;
        let others = dimension::numel(tile.line) - 1 - &self.stretch[tile.outer.len()];
        others * &tile.step + tile.repeats().into_iter().map(|(size, step)| (size - 1) * step).sum::<SymInt>() + 1
    }

    /// Where the stretch starts in a row.
    fn address(&self, b: &mut Builder, row: &SymInt) -> SymInt {
        let at = b.unravel("reduced", row, self.down);
        self.span.address(b, &[&self.stretch[..], &at].concat())
    }

    fn end(&self, b: &mut Builder, row: &SymInt) -> End {
        let (tile, vector) = (self.tile, self.tile.vector());
        let address = self.address(b, row);
        let offset = b.bind("offset", (address.floor_div(vector) + &self.lane) * vector - &self.span.phase);
        let mut room = &self.span.length - &offset;
        if let ([.., rows], [_], Some(_)) = (tile.down, self.down, tile.shape.joined) {
            let later = b.bind_below("later", (&self.rows - 1 - row).sym_min(1), 2);
            let left = (&rows.size - 1) % vector + 1 + later * 2 * vector;
            room = room.sym_min(left * &rows[tile.shape.span.peel.lead] - &self.lane * vector + address % vector);
        }
        End { room: b.bind("room", room), offset }
    }

    fn is_cut(&self, end: &End) -> SymBool {
        end.offset.lt(0) | end.room.lt(self.tile.vector())
    }

    /// Takes the thread's rows. They lie ever further on, so only the first and the last can be cut short.
    fn sweep(&self, b: &mut Builder, work: Work<'_>, first: &SymInt) {
        let sweep = Sweep::new(b, &self.span.array, work, |_, _| Vec::new());
        if self.tile.shape.is_whole {
            return self.take_whole(b, &sweep, [first, &self.rows]);
        }
        let (_, spare) = b.split(["hops", "spare"], &(&self.rows - 1 - first), &self.hop);
        let last = b.bind_below("last_row", (&self.rows - 1 - spare).sym_max(0), &self.rows);
        let [is_first_cut, is_last_cut] = [first, &last].map(|row| self.end(b, row)).map(|end| self.is_cut(&end));
        let start = b.bind_below("start", is_first_cut.select(first + &self.hop, first), &self.rows + &self.hop);
        let end = b.bind_below("end", is_last_cut.select(&last, &self.rows), &self.rows + 1);
        self.take_whole(b, &sweep, [&start, &end]);

        let ends = [start.gt(first).select(0, 1), (end.lt(&self.rows) & last.gt(first)).select(2, 1), 1.into()];
        b.range("which", ends.each_ref(), 1, |b, which| {
            let row = b.bind_below("row", which.sym_eq(0).select(first, &last), &self.rows);
            let end = self.end(b, &row);
            self.take_cut(b, &sweep, &end);
        });
    }

    /// The number in the span of the thread's vector in a row, or of the nearest that is whole.
    fn piece(&self, b: &mut Builder, row: &SymInt) -> SymInt {
        let wanted = self.address(b, row).floor_div(self.tile.vector()) + &self.lane;
        self.span.nearest(b, &wanted)
    }

    fn take_whole(&self, b: &mut Builder, sweep: &Sweep, [start, end]: [&SymInt; 2]) {
        let (unroll, vector) = (self.tile.shape.unroll, self.tile.shape.span.peel.period);
        let leap = self.pitch.as_ref().map(|pitch| {
            let hop = b.bind_below("least_hop", self.hop.sym_min(&self.rows - 1), &self.rows);
            b.lemma((&hop * pitch).le(&self.rows * pitch));
            b.bind_below("leap", (hop * pitch).floor_div(self.tile.vector()), b.limit() / 2 + 1)
        });
        b.range("top", [start, end, &(&self.hop * i64::from(unroll))], 1, |b, top| {
            let batch = sweep.batch(b, unroll, vector);
            let more = b.divide("more_rows", &(end - 1 - &top), &self.hop);
            let has = |u: &SymInt| u.sym_eq(0) | u.le(&more);
            let mut piece = self.piece(b, &top);
            for u in 0..i64::from(unroll) {
                piece = match &leap {
                    _ if u == 0 => piece,
                    Some(leap) => self.span.further(b, &piece, leap),
                    None => {
                        let row = b.bind_below("row", (&top + u * &self.hop).sym_min(&self.rows - 1), &self.rows);
                        self.piece(b, &row)
                    }
                };
                let offset = b.bind("offset", self.span.offset(&piece));
                b.when(has(&u.into()), |b| sweep.load(b, &batch, &Slot::new(u, vec![offset])));
            }
            sweep.take(b, &batch, &|b, visit: &Visit| {
                b.unrolled("u", unroll, |b, u| b.when(has(&u), |b| visit(b, &Slot::new(&u, Vec::new()))));
            });
        });
    }

    /// Takes what there is of a vector, by element.
    fn take_cut(&self, b: &mut Builder, sweep: &Sweep, End { offset, room }: &End) {
        let vector = self.tile.shape.span.peel.period;
        let batch = sweep.batch(b, vector, 1);
        let each = |b: &mut Builder, visit: &Visit| {
            b.unrolled("j", vector, |b, j| {
                let slot = Slot { index: j.clone(), at: vec![offset + &j], result: j.clone() };
                b.when(slot.at[0].ge(0) & j.lt(room), |b| visit(b, &slot));
            });
        };
        each(b, &|b, slot| sweep.load(b, &batch, slot));
        sweep.take(b, &batch, &each);
    }
}
