//! A plan: every decision about a kernel, as plain data. The planner writes it; the lowering and the verifier read it.

mod evidence;
mod index;
mod strategy;

use serde::Serialize;

pub(crate) use self::evidence::{Definition, Evidence, Pointer, Rearrangement};
pub(crate) use self::index::{Index, IndexParameter};
pub(crate) use self::strategy::{
    Columns, Fill, Flat, Grid, Held, Pooled, Rows, Runs, Sheets, Staged, Strategy, Strided, Tiled, Turned,
};
use crate::dimension::Dimension;
use crate::graph::{FoldId, Graph, Level, Role, Schedule, TrackId};
use crate::{DType, Width};

/// The most blocks that share one result, and twice the most results that blocks share.
pub(crate) const MAX_SPLITS: i64 = 8192;

/// The most slots in the period of a [`Flat`] mask.
pub(crate) const MAX_PERIOD: i64 = 1 << 14;

/// The most threads that share one line of a [`Fill`].
pub(crate) const MAX_LANES: i64 = 1 << 20;

/// The most threads that gather one result of a [`Pooled`] tile.
pub(crate) const MAX_HELPERS: i64 = 512;

/// The bytes of a workspace that hold partial results.
pub(crate) const PARTIAL_BYTES: i64 = 4 << 20;

/// The widest access that a thread can make.
pub(crate) const VECTOR_BYTES: u32 = 16;

/// The bytes of a register.
pub(crate) const WORD_BYTES: i64 = 4;

/// The unit in which memory moves.
pub(crate) const SECTOR_BYTES: u32 = 32;

/// The bytes that share a tag in the caches.
pub(crate) const CACHE_LINE_BYTES: u32 = 128;

/// The shared memory that a kernel gives to totals.
pub(crate) const SHARED_BYTES: u32 = 32 << 10;

/// Likewise for a [`Pooled`] tile, before its rows are padded.
pub(crate) const POOL_BYTES: u32 = 40 << 10;

/// An edge's start, its bound and its movement are each kept within this fraction of the index width's limit.
pub(crate) const EDGE_ROOM: i64 = 4;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Plan {
    /// What the kernel computes, in the characters of a C identifier.
    pub name: String,
    pub graph: Graph,
    #[serde(skip)]
    pub schedule: Schedule,
    pub tracks: Vec<Track>,
    /// How many floats the call has.
    pub floats: usize,
    /// The graph's integers: the value of each that is a constant.
    pub integers: Vec<Option<i64>>,
    /// The indices that the host passes.
    pub indices: Vec<IndexParameter>,
    pub width: Width,
    /// Whether the kernel may start before the one ahead of it has ended, and waits for that itself.
    pub dependent: bool,
    /// Whether a result may be stored over an input that the threads of its row read.
    pub overwrites: bool,
    pub shape: Shape,
}

/// How a kernel's threads walk the nest.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Shape {
    /// The threads of a block.
    pub threads: u32,
    /// The dimensions that no fold runs over, outermost first.
    pub kept: Vec<Dimension<Index>>,
    /// The others, likewise. Coordinates list the kept ones first.
    pub reduced: Vec<Dimension<Index>>,
    /// How many times each element counts in a sum, for the broadcast dimensions that are not walked.
    pub repeats: Index,
    pub vectors: Vectors,
    pub strategy: Strategy,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Track {
    /// Its name in the source.
    pub name: String,
    pub role: Role,
    pub dtype: DType,
    pub level: Level,
    /// Where a ramp or an edge starts. A memory track's start is in its pointer.
    pub start: Index,
}

/// A thread takes `length` neighbouring elements along one dimension at a time: a *slot*.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Vectors {
    pub axis: usize,
    pub length: u32,
    /// How each track's part of a slot moves.
    pub accesses: Vec<Access>,
    /// Whether each track is read once, so that caching it would only push other data out.
    pub streaming: Vec<bool>,
    pub peel: Option<Peel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Access {
    /// In aligned accesses of this many elements.
    Vector(u32),
    /// As one element, since the track stands still along the slot.
    Broadcast,
    /// An element at a time.
    Elements,
    /// Not with the slot: the strategy brings it, or nothing touches it.
    Apart,
}

/// Lines may start anywhere, so slots start where `lead` is aligned, and the elements before and after go singly.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Peel {
    /// Every track that moves in vectors has this one's steps and phase.
    pub lead: TrackId,
    /// The first element's address, in elements, modulo `period`.
    pub phase: Index,
    pub period: u32,
    /// The elements of a head, and of a tail, that one thread takes.
    pub singles: u32,
}

/// An input as one array of `length` elements, from its first to its last. It is read in the peel's periods.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Span {
    pub peel: Peel,
    pub length: Index,
}

/// Something that the host passes to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    /// The address of a memory track's start.
    Pointer(TrackId),
    Workspace,
    Float(usize),
    Integer(usize),
    Index(usize),
    /// Which of several launches this is.
    Pass,
}

impl Vectors {
    /// Slots along `axis` of one track alone, which is as much worth caching as it is in `self`.
    pub fn of_one(&self, track: TrackId, axis: usize, length: u32) -> Self {
        let mut accesses = vec![Access::Apart; self.accesses.len()];
        accesses[track.0] = Access::Vector(length);
        Self { axis, length, accesses, streaming: self.streaming.clone(), peel: None }
    }
}

impl Plan {
    /// The kernel's parameters. The lowering declares these, and the host program passes them.
    pub fn parameters(&self) -> Vec<Parameter> {
        let is_memory = |track: &TrackId| matches!(self.tracks[track.0].role, Role::Memory(_));
        let pointers = (0..self.tracks.len()).map(TrackId).filter(is_memory).map(Parameter::Pointer);
        let workspace = self.shape.strategy.grid().filter(|grid| grid.uses_workspace()).map(|_| Parameter::Workspace);
        let floats = (0..self.floats).map(Parameter::Float);
        let integers = (0..self.integers.len()).filter(|at| self.integers[*at].is_none()).map(Parameter::Integer);
        let indices = (0..self.indices.len()).map(Parameter::Index);
        let pass = (self.launches() > 1).then_some(Parameter::Pass);
        pointers.chain(workspace).chain(floats).chain(integers).chain(indices).chain(pass).collect()
    }

    /// How many times a call launches the kernel.
    pub fn launches(&self) -> u32 {
        let relaunches = self.shape.strategy.grid().is_some_and(|grid| grid.relaunches);
        if relaunches { self.schedule.passes.len() as u32 } else { 1 }
    }

    /// How many blocks work as one.
    pub fn cluster(&self) -> u32 {
        self.shape.strategy.cluster()
    }

    /// Whether the kernel writes into a tensor that it reads.
    pub fn in_place(&self) -> bool {
        self.graph.stores.iter().any(|store| self.graph.is_loaded(store.track))
    }

    /// The type of the first track that is read at every element, or else of the first track.
    pub fn dtype(&self) -> DType {
        let is_swept = |track: &&Track| track.level == Level::Element && matches!(track.role, Role::Memory(_));
        self.tracks.iter().find(is_swept).or(self.tracks.first()).map_or(DType::UInt8, |track| track.dtype)
    }

    /// The elements in one access.
    fn vector(&self) -> u32 {
        match self.shape.strategy {
            Strategy::Pooled(pooled) => pooled.span.peel.period,
            Strategy::Staged(staged) => staged.vector,
            _ => self.shape.vectors.length,
        }
    }

    pub fn vector_bytes(&self) -> u32 {
        self.vector() * self.dtype().size() as u32
    }

    pub fn elements_per_thread(&self) -> u32 {
        match &self.shape.strategy {
            Strategy::Flat(Flat { unroll, .. })
            | Strategy::Strided(Strided { unroll, .. })
            | Strategy::Rows(Rows { unroll, .. })
            | Strategy::Pooled(Pooled { unroll, .. })
            | Strategy::Staged(Staged { unroll, .. }) => self.vector() * unroll,
            Strategy::Tiled(tiled) => tiled.edges[0] * tiled.edges[1] / self.shape.threads,
            Strategy::Columns(columns) => self.vector() * columns.unroll * columns.slots,
            Strategy::Turned(turned) => self.vector() * turned.unroll * turned.slots,
            Strategy::Fill(_) => self.vector(),
            Strategy::Empty => 1,
        }
    }

    pub fn summary(&self) -> String {
        format!(
            "{} of {}; {} strategy, {}-byte accesses, {} elements a thread, {}-bit indices",
            self.name,
            self.dtype(),
            self.shape.strategy.name(),
            self.vector_bytes(),
            self.elements_per_thread(),
            self.width.bits()
        )
    }
}

/// How totals lie in memory when threads or blocks exchange them: a cell for each real number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cells {
    pub count: u32,
    pub bytes: u32,
}

impl Cells {
    pub fn of(graph: &Graph, folds: impl IntoIterator<Item = FoldId>) -> Self {
        let mut cells = Self { count: 0, bytes: 4 };
        for fold in folds {
            let element = graph[graph[fold].operands[0]].dtype;
            for part in &graph[fold].combiner.parts {
                let dtype = if part.is_position { DType::Int64 } else { element };
                cells.count += if dtype.is_complex() { 2 } else { 1 };
                cells.bytes = cells.bytes.max(dtype.real().size() as u32);
            }
        }
        cells
    }

    pub fn of_all(graph: &Graph) -> Self {
        Self::of(graph, (0..graph.folds.len()).map(FoldId))
    }

    pub fn size(self) -> u32 {
        self.count * self.bytes
    }
}
