//! Cuts one dimension into slots, and decides how each tensor moves with them.

use symshape::{SymBool, SymInt};

use super::asker::Asker;
use super::question::{Benefit, Question};
use super::walk::Walk;
use crate::dimension::{self, Dimension};
use crate::graph::{Level, Store, TrackId};
use crate::plan::{Access, Peel, SECTOR_BYTES, Span, Vectors, WORD_BYTES};

/// The dimensions that a kernel walks, kept ones first, with slots along one of them.
pub(super) struct Slots<'a> {
    walk: &'a Walk,
    pub dimensions: Vec<Dimension>,
    pub axis: usize,
    /// The elements of a slot.
    pub length: u32,
    /// If lines are peeled, the multiple of the lead's elements at which slots start.
    pub period: Option<u32>,
    /// The elements of such a line's head, and of its tail, that one thread takes.
    pub singles: u32,
    /// The tracks that do not move with slots.
    pub apart: Vec<TrackId>,
    /// Whether a line's last slot may reach past its end, so that no tensor moves in vectors.
    pub is_ragged: bool,
}

impl<'a> Slots<'a> {
    /// Slots of one element.
    pub fn new(walk: &'a Walk, dimensions: Vec<Dimension>, axis: usize) -> Self {
        Self { walk, dimensions, axis, length: 1, period: None, singles: 1, apart: Vec::new(), is_ragged: false }
    }

    /// For a graph with no fold, slots along the innermost dimension whose size is not 1.
    pub fn innermost(walk: &'a Walk) -> Self {
        let mut dimensions = walk.kept.clone();
        dimensions.retain(|dimension| dimension.size.as_i64() != Some(1));
        let dimensions = walk.at_least_one(&dimensions);
        let axis = dimensions.len() - 1;
        Self::new(walk, dimensions, axis)
    }

    /// The dimension that is cut.
    pub fn line(&self) -> &Dimension {
        &self.dimensions[self.axis]
    }

    /// The slots of a line that is not peeled.
    pub fn count(&self) -> SymInt {
        let (size, length) = (&self.line().size, i64::from(self.length));
        if self.is_ragged { size.ceil_div(length) } else { size.floor_div(length) }
    }

    /// The most elements that a slot can have: each tensor's part must fit a vector, and a mask has one bound for it.
    pub fn widest(&self) -> u32 {
        if self.walk.has_bound_along(self.line()) {
            return 1;
        }
        let swept = self.moving().into_iter().filter(|track| self.walk[*track].level == Level::Element);
        swept.chain(self.apart.iter().copied()).map(|track| self.walk[track].vector()).min().unwrap_or(1)
    }

    /// The tensors that could move in vectors.
    fn moving(&self) -> Vec<TrackId> {
        let graph = &self.walk.graph;
        let is_sparse = |track: TrackId| graph.stores.iter().any(|store| store.track == track && store.only.is_some());
        let is_single = |track: TrackId| self.walk[track].level == Level::Result && !graph.is_stored(track);
        let mut tracks = self.walk.memory();
        tracks.retain(|&track| {
            self.line().moves(track) && !self.apart.contains(&track) && !is_sparse(track) && !is_single(track)
        });
        tracks
    }

    /// That a line is a whole number of slots of `length`.
    pub fn divides(&self, length: u32) -> SymBool {
        (&self.line().size % i64::from(length)).sym_eq(0)
    }

    /// That `track` can move in vectors along slots of `length` which start where lines do.
    pub fn in_vectors(&self, track: TrackId, length: u32) -> Vec<SymBool> {
        let cursor = &self.walk[track];
        let aligned =
            cursor.aligned(length.min(cursor.vector()), dimension::steps_across(&self.dimensions, self.axis, track));
        [vec![self.line()[track].sym_eq(1)], aligned].concat()
    }

    /// That lines are whole slots of `length`, along which `track` can move in vectors.
    pub fn whole(&self, track: TrackId, length: u32) -> Vec<SymBool> {
        [self.in_vectors(track, length), vec![self.divides(length)]].concat()
    }

    /// As [`whole`](Self::whole), for every tensor that moves along a line.
    pub fn all_whole(&self, length: u32) -> Vec<SymBool> {
        self.moving()
            .into_iter()
            .flat_map(|track| self.in_vectors(track, length))
            .chain([self.divides(length)])
            .collect()
    }

    /// For small elements that allow no slot of `widest`, the lengths that are still a word or more, longest first.
    pub fn shorter_lengths(&self, widest: u32) -> impl Iterator<Item = u32> {
        let size = self.walk[self.walk.lead].size();
        [widest / 2, widest / 4]
            .into_iter()
            .filter(move |length| *length > 1 && i64::from(*length) * size >= WORD_BYTES)
    }

    /// The first of those in which the lead's lines are whole vectors; or else 1.
    pub fn shorter_length(&self, asker: &mut Asker, widest: u32) -> u32 {
        self.shorter_lengths(widest)
            .find(|length| asker.choose(Question::ShorterVectors, Benefit::Slight, self.whole(self.walk.lead, *length)))
            .unwrap_or(1)
    }

    /// That `track` can move in vectors along the slots as they are cut.
    fn follows(&self, track: TrackId) -> Vec<SymBool> {
        let Some(period) = self.period else { return self.in_vectors(track, self.length) };
        let (cursor, lead) = (&self.walk[track], self.walk.lead);
        let is_phase_known = i64::from(period) * cursor.size() <= SECTOR_BYTES.into();
        let in_phase = cursor.misalignment(period).sym_eq(self.walk[lead].misalignment(period));
        let in_step = self.dimensions.iter().map(|dimension| dimension[track].sym_eq(&dimension[lead]));
        in_step.chain([SymBool::from(is_phase_known), in_phase]).collect()
    }

    /// Those of the moving tensors that go in vectors. One question covers them all, so that it takes one variant.
    fn choose_vectors(&self, asker: &mut Asker) -> Vec<TrackId> {
        let moving = if self.is_ragged { Vec::new() } else { self.moving() };
        let is_settled =
            |track: &TrackId| self.length == 1 || self.follows(*track).iter().all(|condition| asker.knows(condition));
        let (mut chosen, mut open): (Vec<_>, Vec<_>) = moving.into_iter().partition(is_settled);
        let all = open.iter().flat_map(|track| self.follows(*track));
        if open.len() == 1 || !open.is_empty() && !asker.choose(Question::VectorLoadsAndStores, Benefit::Large, all) {
            let benefit = if open.len() == 1 { Benefit::Large } else { Benefit::Slight };
            open.retain(|track| {
                let question =
                    if self.walk.graph.is_stored(*track) { Question::VectorStores } else { Question::VectorLoads };
                asker.choose(question, benefit, self.follows(*track))
            });
        }
        chosen.extend(open);
        chosen
    }

    /// Decides each tensor's access, and makes constants of the steps that this fixes. None is streamed yet.
    pub fn settle(&mut self, asker: &mut Asker) -> Vectors {
        let walk = self.walk;
        let in_vectors = self.choose_vectors(asker);
        let mut accesses = vec![Access::Apart; walk.cursors.len()];
        for track in walk.memory().into_iter().filter(|track| !self.apart.contains(track)) {
            let may_stand_still = walk[track].level == Level::Element && !walk.graph.is_stored(track);
            let stands_still = |asker: &mut Asker| match self.line()[track].as_i64() {
                Some(step) => step == 0,
                None => {
                    self.length > 1
                        && asker.choose(Question::OneLoadForASlot, Benefit::Slight, [self.line()[track].sym_eq(0)])
                }
            };
            accesses[track.0] = if in_vectors.contains(&track) {
                Access::Vector(self.length.min(walk[track].vector()))
            } else if may_stand_still && stands_still(asker) {
                Access::Broadcast
            } else {
                Access::Elements
            };
        }
        for &track in in_vectors.iter().filter(|_| self.length > 1) {
            if self.period.is_some() {
                self.dimensions.iter_mut().for_each(|dimension| dimension[track] = dimension[walk.lead].clone());
            }
            self.dimensions[self.axis][track] = 1.into();
        }
        let peel = self.period.map(|period| Peel { singles: self.singles, ..peel(walk, asker, walk.lead, period) });
        Vectors { axis: self.axis, length: self.length, streaming: vec![false; accesses.len()], accesses, peel }
    }
}

/// Where a tensor's aligned runs of `period` elements start.
pub(super) fn peel(walk: &Walk, asker: &mut Asker, lead: TrackId, period: u32) -> Peel {
    Peel { lead, phase: asker.index("phase", &walk[lead].misalignment(period)), period, singles: 1 }
}

/// An input as one array, in pieces of `period` elements. None of its steps may be negative, as none of the lead's is.
pub(super) fn span(walk: &Walk, asker: &mut Asker, input: TrackId, period: u32) -> Span {
    let length = dimension::span(&walk.dimensions(), input);
    asker.record.extents.push(length.clone());
    Span { peel: peel(walk, asker, input, period), length: asker.index("span", &length) }
}

/// Streams the inputs that come in whole vectors, unless they are broadcast. They must be swept only once.
pub(super) fn stream(walk: &Walk, asker: &mut Asker, vectors: &mut Vectors) {
    let is_whole = |track: TrackId| vectors.accesses[track.0] == Access::Vector(walk[track].vector());
    let has_ends = vectors.peel.is_some() && !walk.graph.folds.is_empty();
    let is_in_pieces =
        |store: &Store| !store.per_result && store.only.is_none() && (has_ends || !is_whole(store.track));
    if walk.graph.stores.iter().any(is_in_pieces) && !streams_beside_stores(walk, asker, false.into()) {
        return;
    }
    for track in walk.memory().into_iter().filter(|track| walk.graph.is_loaded(*track)) {
        vectors.streaming[track.0] = is_whole(track) && is_read_once(walk, asker, track);
    }
}

/// Whether to stream an input though the stores are no whole vectors: if it is small, or they `are_few`.
pub(super) fn streams_beside_stores(walk: &Walk, asker: &mut Asker, are_few: SymBool) -> bool {
    let is_small = (dimension::numel(&walk.dimensions()) * walk[walk.lead].size()).le(asker.policy.streaming_bytes);
    asker.choose(Question::StreamingLoads, Benefit::Slight, [are_few | is_small])
}

/// Whether `track` moves along every dimension.
pub(super) fn is_read_once(walk: &Walk, asker: &mut Asker, track: TrackId) -> bool {
    let dimensions = walk.dimensions();
    let is_repeated = |dimension: &Dimension| !dimension.moves(track) && dimension.size.as_i64() != Some(1);
    let advances = |dimension: &Dimension| dimension[track].sym_ne(0) | dimension.size.sym_eq(1);
    // Ordering has made a constant of each of the lead's steps that is known to be 0.
    !dimensions.iter().any(is_repeated)
        && (track == walk.lead
            || asker.choose(Question::StreamingLoads, Benefit::Slight, dimensions.iter().map(advances)))
}
