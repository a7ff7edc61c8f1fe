//! A stretch of the innermost dimension, cut into a head, aligned slots and a tail.

use symshape::{SymBool, SymInt};

use super::batch::{Batch, Slot};
use super::body::{Body, with};
use super::sweep::{Sweep, Visit};
use crate::dimension::{self, Dimension};
use crate::ir::Builder;

/// A thread's part in a run: it is `lane` of `lanes` on `piece` of `pieces`. Pieces interleave.
pub(in crate::lower) struct Share {
    pub lane: SymInt,
    pub lanes: SymInt,
    pub piece: SymInt,
    pub pieces: SymInt,
}

pub(in crate::lower) struct Run {
    /// The coordinates that all its elements share.
    line: Vec<SymInt>,
    /// The slots along each of the other dimensions.
    sizes: Vec<SymInt>,
    /// Where the first slot starts.
    start: SymInt,
    /// The elements of a slot.
    length: u32,
    /// The thread's elements of the head and of the tail: whether it has each, and where.
    ends: Vec<(SymBool, SymInt)>,
}

impl Share {
    pub fn is_first(&self) -> SymBool {
        self.lane.sym_eq(0) & self.piece.sym_eq(0)
    }
}

impl Run {
    /// How many single elements a thread may have.
    pub fn ends(body: &Body) -> u32 {
        2 * body.vectors.peel.map_or(1, |peel| peel.singles)
    }

    /// The part of `line` from `start` up to `end`.
    pub fn cut(b: &mut Builder, body: &Body, line: Vec<SymInt>, [start, end]: [SymInt; 2], share: &Share) -> Self {
        let length = body.vectors.length;
        let vector = i64::from(length);
        if body.vectors.peel.is_none() {
            let slots = b.bind("slots", (&end - &start).floor_div(vector));
            return Self { line, sizes: vec![slots], start, length, ends: Vec::new() };
        }
        let address = body.address(b, &line, &start);
        let aligned = b.bind("aligned", (&start + -address % vector).sym_min(&end));
        let slots = b.bind("slots", (&end - &aligned).floor_div(vector));
        let head = b.bind("head", &start + &share.lane);
        let tail = b.bind("tail", &aligned + &slots * vector + &share.lane);
        let mut ends = Vec::new();
        for turn in 0..i64::from(Self::ends(body) / 2) {
            let singles = [(&head, &aligned), (&tail, &end)].map(|(first, limit)| (first + &share.lanes * turn, limit));
            ends.extend(singles.map(|(at, limit)| (share.piece.sym_eq(0) & at.lt(limit), at)));
        }
        Self { line, sizes: vec![slots], start: aligned, length, ends }
    }

    /// All of the `runs` of the result at `kept`, each of `line` whole slots, as if they were one.
    pub fn joined(body: &Body, kept: Vec<SymInt>, runs: &[Dimension], line: SymInt) -> Self {
        let sizes = with(&dimension::sizes(runs), line);
        Self { line: kept, sizes, start: 0.into(), length: body.vectors.length, ends: Vec::new() }
    }

    fn slots(&self) -> SymInt {
        self.sizes.iter().product()
    }

    /// Visits up to `count` slots, from `first` by `step`.
    pub fn each_slot(&self, b: &mut Builder, first: &SymInt, step: &SymInt, count: u32, visit: &Visit) {
        b.unrolled("u", count, |b, u| {
            let index = b.bind("index", first + &u * step);
            let mut at = b.unravel("reduced", &index, &self.sizes);
            let column = b.bind("column", &self.start + at.pop().unwrap_or(index.clone()) * i64::from(self.length));
            let slot = Slot::new(u, with(&[&self.line[..], &at].concat(), column));
            b.when(index.lt(self.slots()), |b| visit(b, &slot));
        });
    }

    pub fn each_end(&self, b: &mut Builder, visit: &Visit) {
        for (index, (is_present, column)) in self.ends.iter().enumerate() {
            b.when(is_present.clone(), |b| visit(b, &Slot::new(index, with(&self.line, column))));
        }
    }

    pub fn take_ends(&self, b: &mut Builder, sweep: &Sweep, ends: &Batch) {
        if !self.ends.is_empty() {
            sweep.take(b, ends, &|b, visit| self.each_end(b, visit));
        }
    }

    /// Takes the thread's share through a pass, `unroll` slots at a time. The ends are loaded first and taken last.
    pub fn stream(&self, b: &mut Builder, sweep: &Sweep, share: &Share, unroll: u32) {
        let ends = sweep.batch(b, self.ends.len().max(1) as u32, 1);
        self.each_end(b, &|b, slot| sweep.load(b, &ends, slot));
        let stride = b.bind("stride", &share.lanes * i64::from(unroll));
        let bounds = [&share.piece * &stride + &share.lane, self.slots(), &share.pieces * &stride];
        b.range("first", bounds.each_ref(), 1, |b, first| {
            let batch = sweep.batch(b, unroll, self.length);
            let each = |b: &mut Builder, visit: &Visit| self.each_slot(b, &first, &share.lanes, unroll, visit);
            each(b, &|b, slot| sweep.load(b, &batch, slot));
            sweep.take(b, &batch, &each);
        });
        self.take_ends(b, sweep, &ends);
    }
}
