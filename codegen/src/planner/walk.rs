//! A nest as the strategies see it: its kept and its reduced dimensions apart, each in memory order.

use std::ops::Index;

use symshape::{Layout, ShapeEnv, SymBool, SymInt};

use super::asker::Asker;
use super::call::Call;
use super::cursor::Cursor;
use super::order::Sorter;
use super::script::Operand;
use crate::dimension::{self, Dimension};
use crate::graph::{Demand, Function, Graph, Level, Nest, NodeId, Role, Schedule, TensorId, Track, TrackId};
use crate::plan::{CACHE_LINE_BYTES, Cells, EDGE_ROOM};
use crate::program::Trace;
use crate::{DType, Error};

/// The most bytes that the totals of one result take.
const MAX_TOTAL_BYTES: u32 = 1024;

#[derive(Clone)]
pub(super) struct Walk {
    pub name: String,
    pub graph: Graph,
    pub schedule: Schedule,
    pub floats: usize,
    pub integers: Vec<SymInt>,
    pub cursors: Vec<Cursor>,
    /// The track whose strides give the order: the largest that is folded, or else the largest that is stored.
    pub lead: TrackId,
    pub kept: Vec<Dimension>,
    pub reduced: Vec<Dimension>,
    /// How many times each element counts in a sum; 0 if the folds have no elements.
    pub repeats: SymInt,
    /// Whether all tensors are dense under one triangle. There are then three dimensions.
    pub is_dense: bool,
    /// Whether a result may be stored over an input that the threads of its row read.
    pub overwrites: bool,
    pub is_batch_invariant: bool,
}

impl Index<TrackId> for Walk {
    type Output = Cursor;

    fn index(&self, track: TrackId) -> &Cursor {
        &self.cursors[track.0]
    }
}

/// The cursor of each track, where `reduced` has the dimensions that the folds run over.
fn cursors(nest: &Nest, reduced: &[Dimension], operands: &[Operand], inputs: usize) -> Vec<Cursor> {
    let stem = |track: &Track| match track.role {
        Role::Memory(TensorId(tensor)) if tensor < inputs => "x",
        Role::Memory(_) => "out",
        Role::Ramp => "ramp",
        Role::Edge => "edge",
    };
    let cursor = |(id, track): (usize, &Track)| {
        let is_swept = nest.graph.folds.is_empty()
            || reduced.iter().any(|dimension| dimension.moves(TrackId(id)))
            || nest.graph.stores.iter().any(|store| store.track == TrackId(id) && !store.per_result);
        let operand = if let Role::Memory(TensorId(tensor)) = track.role { operands.get(tensor) } else { None };
        Cursor {
            name: match nest.tracks[..id].iter().filter(|other| stem(other) == stem(track)).count() {
                0 => stem(track).to_owned(),
                earlier => format!("{}{earlier}", stem(track)),
            },
            role: track.role,
            dtype: operand.map_or(DType::Int64, |operand| operand.dtype),
            level: if is_swept { Level::Element } else { Level::Result },
            start: track.start.clone(),
            phase: operand.map_or(0.into(), |operand| operand.phase.clone()),
        }
    };
    nest.tracks.iter().enumerate().map(cursor).collect()
}

impl Walk {
    /// The nest in the program's own order.
    pub fn new(env: &ShapeEnv, call: &Call, trace: &Trace, operands: &[Operand]) -> Result<Self, Error> {
        let nest = &trace.nest;
        if Cells::of_all(&nest.graph).size() > MAX_TOTAL_BYTES {
            let message = format!("the totals of the program's reductions take more than {MAX_TOTAL_BYTES} bytes");
            return Err(Error::invalid(message, "cut it into programs with fewer reductions"));
        }
        let dimensions = |is_reduced: bool| -> Vec<Dimension> {
            let dimension = |axis: usize| Dimension {
                size: env.reduce(&nest.sizes[axis]),
                steps: nest.tracks.iter().map(|track| env.reduce(&track.steps[axis])).collect(),
            };
            (0..nest.sizes.len()).filter(|axis| nest.reduced[*axis] == is_reduced).map(dimension).collect()
        };
        let reduced = dimensions(true);
        let cursors = cursors(nest, &reduced, operands, call.inputs.len());
        let levels: Vec<Level> = cursors.iter().map(|cursor| cursor.level).collect();
        let mut walk = Self {
            name: call.op.name(),
            graph: nest.graph.clone(),
            schedule: Schedule::new(&nest.graph, &levels),
            floats: call.op.floats().len().max(call.op.takes_parameter().into()),
            integers: nest.integers.clone(),
            cursors,
            lead: TrackId(0),
            kept: dimensions(false),
            reduced,
            repeats: 1.into(),
            is_dense: false,
            overwrites: false,
            is_batch_invariant: call.is_batch_invariant,
        };
        walk.lead = walk.largest();
        walk.overwrites = walk.may_overwrite(&trace.aliases, call.inputs.len());
        Ok(walk)
    }

    fn largest(&self) -> TrackId {
        let rank = |track: &TrackId| {
            let is_folded =
                !self.graph.folds.is_empty() && self[*track].level == Level::Element && self.graph.is_loaded(*track);
            let moves = self.kept.iter().chain(&self.reduced).filter(|dimension| dimension.moves(*track)).count();
            let is_map_store = self.graph.folds.is_empty() && self.graph.is_stored(*track);
            (is_map_store, self[*track].level, moves, is_folded, self[*track].size())
        };
        self.memory().into_iter().rev().max_by_key(rank).unwrap_or(TrackId(0))
    }

    fn may_overwrite(&self, aliases: &[(usize, usize)], inputs: usize) -> bool {
        let needed = self.demand(&self.schedule.roots(&self.graph), Level::Result);
        let is_under = |read: TrackId, written: TrackId| match (self[read].role, self[written].role) {
            (Role::Memory(TensorId(read)), Role::Memory(TensorId(written))) => {
                read == written || aliases.iter().any(|(output, input)| (inputs + output, *input) == (written, read))
            }
            _ => false,
        };
        self.schedule.results.iter().any(|store| needed.loads.iter().any(|(read, _)| is_under(*read, store.track)))
    }

    /// The walk of folds that have no elements. Their totals are all alike, so the order is free.
    pub fn of_nothing(mut self) -> Self {
        self.reduced.clear();
        self.repeats = 0.into();
        for track in self.tracks().filter(|track| self[*track].level == Level::Element).collect::<Vec<_>>() {
            self.kept.iter_mut().for_each(|dimension| dimension[track] = 0.into());
            self.cursors[track.0].start = 0.into();
        }
        self.limit_edges();
        self
    }

    /// Puts the dimensions, which all have elements, in memory order.
    pub fn order(&mut self, asker: &mut Asker) -> Result<(), Error> {
        if self.trim(asker) || !self.take_as_dense(asker)? {
            let mut sorter = Sorter { asker, cursors: &mut self.cursors, key: self.lead };
            self.kept = sorter.order("kept", std::mem::take(&mut self.kept))?;
            self.reduced = sorter.order("reduced", std::mem::take(&mut self.reduced))?;
            self.skip_repeats();
        }
        self.limit_edges();
        Ok(())
    }

    /// Cuts a fill in place down to the box that has all its hidden elements, if that is known to be far smaller. If
    /// it hides nothing, one element is left.
    fn trim(&mut self, asker: &mut Asker) -> bool {
        let (Some(edge), Some(_)) = (self.triangle(), self.graph.as_fill()) else { return false };
        let falls = |dimension: &Dimension| (&dimension.size - 1) * dimension[edge].sym_min(0);
        let start = self.limited_start(edge);
        // No hidden element lies this many steps from the corner where the edge is lowest.
        let depth = -&start - self.kept.iter().map(falls).sum::<SymInt>();
        let hides_nothing = asker.env.guard_or_false(&depth.le(0));
        let depth = if hides_nothing { 1.into() } else { depth.sym_max(1) };
        let is_long = |dimension: &Dimension| {
            let spared = (&dimension.size - &depth) * dimension[self.lead].abs() * self[self.lead].size();
            let pays = dimension.size.ge(&depth * 2) & spared.ge(i64::from(CACHE_LINE_BYTES));
            hides_nothing || dimension.moves(edge) && asker.env.guard_or_false(&pays)
        };
        let cut: Vec<bool> = self.kept.iter().map(is_long).collect();
        if !cut.contains(&true) {
            return false;
        }
        self.cursors[edge.0].start = start;
        for (dimension, _) in self.kept.iter_mut().zip(&cut).filter(|(_, is_cut)| **is_cut) {
            let skipped = dimension[edge].lt(0).select(&dimension.size - &depth, 0);
            for (cursor, step) in self.cursors.iter_mut().zip(&dimension.steps) {
                cursor.start = &cursor.start + &skipped * step;
            }
            dimension.size = depth.clone();
        }
        true
    }

    /// The edge of a triangle in the last two dimensions, if all else that moves is tensors, and nothing is folded.
    pub fn triangle(&self) -> Option<TrackId> {
        let ([mask], [], [batch @ .., down, along]) = (&self.graph.masks[..], &self.graph.folds[..], &self.kept[..])
        else {
            return None;
        };
        let slopes = [down, along].map(|dimension| dimension[mask.edge].as_i64());
        let is_triangle = mask.bound.is_none()
            && matches!(slopes, [Some(-1), Some(1)] | [Some(1), Some(-1)])
            && !batch.iter().any(|dimension| dimension.moves(mask.edge));
        (is_triangle && self.memory().len() + 1 == self.cursors.len()).then_some(mask.edge)
    }

    /// Makes the dimensions a batch, rows and columns, if every tensor is dense in that order under one triangle.
    fn take_as_dense(&mut self, asker: &mut Asker) -> Result<bool, Error> {
        let kept = self.kept.clone();
        let (Some(_), [batch @ .., down, along]) = (self.triangle(), &kept[..]) else { return Ok(false) };
        let memory = self.memory();
        for [outer, inner] in [[down, along], [along, down]] {
            let dimensions = [batch, &[outer.clone(), inner.clone()]].concat();
            let layout =
                |track: &TrackId| Layout::new(dimension::sizes(&dimensions), dimensions.iter().map(|d| &d[*track]));
            let dense =
                memory.iter().map(|track| Ok(layout(track)?.is_contiguous())).collect::<Result<Vec<_>, Error>>()?;
            if asker.env.guard_or_false(&SymBool::all(dense)) {
                let stepping = |dimension: Dimension, step: SymInt| {
                    memory.iter().fold(dimension, |d, track| d.with_step(*track, &step))
                };
                self.is_dense = true;
                self.kept = vec![
                    stepping(self.still(dimension::numel(batch)), &outer.size * &inner.size),
                    stepping(outer.clone(), inner.size.clone()),
                    stepping(inner.clone(), 1.into()),
                ];
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Drops the dimensions along which nothing moves, if their effect is known: none on a maximum, a factor on a sum.
    fn skip_repeats(&mut self) {
        let folds = &self.graph.folds;
        if self.graph.stores.iter().all(|store| store.per_result)
            && folds.iter().all(|fold| fold.combiner.takes_repeats())
        {
            let is_still = |dimension: &mut Dimension| dimension.steps.iter().all(|step| step.as_i64() == Some(0));
            let skipped: Vec<_> = self.reduced.extract_if(.., is_still).collect();
            if folds.iter().any(|fold| fold.combiner.as_operator() == Some(Function::Add)) {
                self.repeats = dimension::numel(&skipped);
            }
        }
    }

    /// An edge that starts further out than it can move hides or shows everything, so it is brought in.
    fn limited_start(&self, edge: TrackId) -> SymInt {
        let (start, diagonals) = (&self[edge].start, dimension::diagonals(&self.dimensions(), edge));
        if matches!(start.as_i64(), Some(-1..=1)) {
            start.clone()
        } else {
            start.sym_min(&diagonals).sym_max(-&diagonals)
        }
    }

    fn limit_edges(&mut self) {
        for track in self.tracks() {
            if self[track].role == Role::Edge {
                self.cursors[track.0].start = self.limited_start(track);
            }
        }
    }

    pub fn tracks(&self) -> impl Iterator<Item = TrackId> + use<> {
        (0..self.cursors.len()).map(TrackId)
    }

    /// The tracks of tensors.
    pub fn memory(&self) -> Vec<TrackId> {
        self.tracks().filter(|track| self[*track].is_memory()).collect()
    }

    pub fn names(&self) -> Vec<&str> {
        self.cursors.iter().map(|cursor| cursor.name.as_str()).collect()
    }

    /// The kept dimensions, then the reduced ones.
    pub fn dimensions(&self) -> Vec<Dimension> {
        [&self.kept[..], &self.reduced].concat()
    }

    /// A dimension along which nothing moves.
    pub fn still(&self, size: impl Into<SymInt>) -> Dimension {
        Dimension::still(size, self.cursors.len())
    }

    /// `dimensions`, or one of size 1 if there are none.
    pub fn at_least_one(&self, dimensions: &[Dimension]) -> Vec<Dimension> {
        if dimensions.is_empty() { vec![self.still(1)] } else { dimensions.to_vec() }
    }

    pub fn demand(&self, roots: &[NodeId], level: Level) -> Demand {
        self.schedule.demand(&self.graph, roots, level, None)
    }

    /// The tracks that masks' bounds are loaded from.
    pub fn bounding(&self) -> Vec<TrackId> {
        self.demand(&self.graph.bounds(), Level::Result).loads.into_iter().map(|(track, _)| track).collect()
    }

    /// Whether some mask's bound changes along `dimension`.
    pub fn has_bound_along(&self, dimension: &Dimension) -> bool {
        self.bounding().iter().any(|track| dimension.moves(*track))
    }

    /// What the index width must hold, where the tensors are walked as `dimensions`.
    pub fn extents(&self, dimensions: &[Dimension]) -> Vec<SymInt> {
        let extent = |track: TrackId| match self[track].role {
            Role::Edge => dimension::diagonals(&self.dimensions(), track) * EDGE_ROOM,
            _ => dimension::reach_of(dimensions, track),
        };
        [dimension::numel(dimensions), self.repeats.clone()].into_iter().chain(self.tracks().map(extent)).collect()
    }
}
