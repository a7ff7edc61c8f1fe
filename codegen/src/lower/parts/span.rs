//! An input as one array from its first element to its last, gaps and all, which is read in aligned pieces.

use symshape::SymInt;

use super::body::Body;
use crate::dimension::Dimension;
use crate::graph::TrackId;
use crate::ir::{Builder, Value};
use crate::plan::{self, Access, Vectors};

pub(in crate::lower) struct Span<'a> {
    pub track: TrackId,
    pub array: Body<'a>,
    pub length: SymInt,
    /// The first element's address, modulo a piece.
    pub phase: SymInt,
    /// The elements of a piece, and the greatest number of one from which a whole read lies in the array.
    piece: i64,
    last: SymInt,
    /// The dimensions that give an address.
    walked: Body<'a>,
}

impl<'a> Span<'a> {
    /// The span of an input of `body`, which is read `count` periods at a time. `walked` gives places in it.
    pub fn new(b: &mut Builder, body: &Body<'a>, walked: Vec<Dimension>, span: plan::Span, count: i64) -> Self {
        let peel = span.peel;
        let (frame, tracks) = (body.frame, body.vectors.accesses.len());
        let length = frame.extent(b, span.length);
        let (phase, piece) = (frame.get(peel.phase), i64::from(peel.period));
        b.require(length.ge((count + 1) * piece));
        let in_pieces = Vectors { peel: Some(peel), ..body.vectors.of_one(peel.lead, 0, peel.period) };
        let unread = Vectors { accesses: vec![Access::Apart; tracks], ..in_pieces.clone() };
        let whole = Dimension::still(&length, tracks).with_step(peel.lead, 1);
        let array = Body::new(b, frame, [vec![whole], Vec::new()], in_pieces);
        array.overlook_gaps(b, peel.lead);
        let walked = Body::new(b, frame, [walked, Vec::new()], unread);
        let last = b.bind("last", (&phase + &length).floor_div(piece) - count);
        Self { track: peel.lead, array, length, phase, piece, last, walked }
    }

    /// The place of the element at `at`, counted from the start of the first element's piece.
    pub fn address(&self, b: &mut Builder, at: &[SymInt]) -> SymInt {
        self.walked.address(b, at, &0.into())
    }

    /// The number of the piece nearest to `wanted` from which a whole read lies in the array.
    pub fn nearest(&self, b: &mut Builder, wanted: &SymInt) -> SymInt {
        b.bind("nearest", wanted.sym_max(self.phase.sym_min(1)).sym_min(&self.last))
    }

    /// Likewise of the piece that lies `leap` after such a one.
    pub fn further(&self, b: &mut Builder, nearest: &SymInt, leap: &SymInt) -> SymInt {
        b.bind("nearest", (nearest + leap).sym_min(&self.last))
    }

    /// Where a piece starts in the array.
    pub fn offset(&self, piece: &SymInt) -> SymInt {
        piece * self.piece - &self.phase
    }

    /// For a read at either end of the array, visits the bits of each of `count` elements from `offset`. One that lies
    /// outside has those of the nearest.
    pub fn each_element(
        &self,
        b: &mut Builder,
        offset: &SymInt,
        count: i64,
        visit: impl FnOnce(&mut Builder, SymInt, Value),
    ) {
        b.range("j", [&0.into(), &count.into(), &1.into()], 1, |b, j| {
            let at = b.bind("at", (offset + &j).sym_max(0).sym_min(&self.length - 1));
            let bits = self.array.load(b, self.track, &[at], 1);
            visit(b, j, bits);
        });
    }
}
