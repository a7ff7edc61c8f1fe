//! The planner: asks the engine about a call, and decides how a kernel should do it.
//!
//! Planning has three stages. [`call`] settles what needs no kernel, and puts the dimensions in memory order. A
//! strategy ([`triangle`], [`rows`], [`columns`]) then asks its questions, once just in time and down every
//! worthwhile branch ahead of time. [`variant`] gathers the answers into a kernel, a host program and a report.

mod call;
mod columns;
mod order;
mod planner;
mod policy;
mod reduce;
mod report;
mod rows;
mod signature;
mod triangle;
mod variant;

pub use self::call::{Call, cover};
pub(crate) use self::order::Rearrangement;
pub use self::policy::Policy;
pub use self::report::{Choice, Report, Suggestion};
pub use self::signature::Signature;
pub(crate) use self::variant::Evidence;
pub use self::variant::Variant;
use crate::op::reduction::Types;
use crate::{DType, Reduction, Width};

/// The most blocks that share one result, and twice the most results that blocks share.
pub(crate) const MAX_SPLITS: i64 = 8192;

/// The bytes of a workspace that hold partial results.
pub(crate) const PARTIAL_BYTES: i64 = 4 << 20;

/// Every decision about a kernel. Lowering adds none.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub dtype: DType,
    pub threads: u32,
    pub width: Width,
    /// Whether the input is read once, so that caching it would only push other data out.
    pub streaming: bool,
    pub work: Work,
    /// The integers that the strategy's lowering reads, by name.
    pub inputs: Vec<(String, Input)>,
}

/// How an integer reaches the kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Input {
    Constant(i64),
    Index,
    Divisor,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Triangle { fill: u128, in_place: bool, strategy: TriangleStrategy },
    Reduce { fold: Fold, strategy: ReduceStrategy },
}

/// What a reduction kernel computes.
#[derive(Clone, Debug)]
pub(crate) struct Fold {
    pub reduction: Reduction,
    pub types: Types,
    /// The bits of what a masked element counts as, if the input is a triangle.
    pub fill: Option<u128>,
}

/// In every strategy, `vector` counts the elements of one access, and `unroll` the accesses that a thread has in flight.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TriangleStrategy {
    Flat(Flat),
    Strided(Strided),
    Tiled(Tiled),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ReduceStrategy {
    Rows(Rows),
    Columns(Columns),
    Staged(Staged),
    /// No element is read; each result is the finished identity.
    Empty,
}

/// Dense tensors as one array, in vectors that may span rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flat {
    pub vector: u32,
    pub unroll: u32,
    /// The inner dimension's slope; the next has the opposite one.
    pub slope: i64,
    /// Whether elements may be left over after the last whole vector, or the last whole sector.
    pub tail: bool,
    /// In place, the elements of a run that is written whole if any of it is masked.
    pub sector: Option<u32>,
}

/// Any layout, in vectors along the output's innermost dimension.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided {
    pub vector: u32,
    pub unroll: u32,
    /// Whether a line may start and end inside a vector.
    pub peel: bool,
    /// Whether the input is read an element at a time.
    pub gather: bool,
}

/// An input and an output whose innermost dimensions differ, in square tiles through shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiled {
    pub vector: u32,
    pub edge: u32,
    /// For lines that start anywhere: the input is read an element at a time, and each line's part of a tile is moved
    /// back to a multiple of this many elements of the output.
    pub skew: Option<u32>,
}

/// The innermost dimension is reduced: neighbouring threads share a result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub vector: u32,
    pub unroll: u32,
    /// Whether a run may start and end inside a vector.
    pub peel: bool,
}

/// The innermost dimension is kept: neighbouring threads have neighbouring results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Columns {
    pub vector: u32,
    pub unroll: u32,
    /// The vectors of results that a thread owns.
    pub slots: u32,
    /// The results in one store.
    pub store: u32,
    /// How the input is read in vectors of this many elements although the results allow none; `vector` is then 1.
    pub gather: Option<(Gather, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Gather {
    /// Narrow dense rows are read several at a time.
    Joined,
    /// Each result also has a short run along the innermost dimension, and neighbouring runs are read as one row.
    Pooled,
}

/// Many small dense reductions: a block copies a stretch of them to shared memory, then a thread takes each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staged {
    pub vector: u32,
    pub unroll: u32,
    /// The elements in one read of shared memory.
    pub read: u32,
}

impl Plan {
    pub fn in_place(&self) -> bool {
        matches!(self.work, Work::Triangle { in_place: true, .. })
    }

    pub fn takes_parameter(&self) -> bool {
        matches!(&self.work, Work::Reduce { fold, .. } if fold.reduction.uses(&crate::op::formula::Node::Parameter))
    }

    /// Whether blocks may share a result through the workspace.
    pub fn splits(&self) -> bool {
        self.inputs.iter().any(|(name, input)| name == "splits" && *input != Input::Constant(1))
    }

    /// What the kernel computes, in the characters of a C identifier.
    pub fn operation(&self) -> String {
        match &self.work {
            Work::Triangle { in_place: true, .. } => "triangle_in_place".into(),
            Work::Triangle { .. } => "triangle".into(),
            Work::Reduce { fold, .. } => {
                let name = fold.reduction.name.chars().filter(|c| c.is_ascii_alphabetic() || *c == '_');
                name.take(32).collect()
            }
        }
    }

    /// The strategy's name, the elements in one access, and the accesses that a thread makes at a time.
    fn shape(&self) -> (&'static str, u32, u32) {
        match self.work {
            Work::Triangle { strategy, .. } => match strategy {
                TriangleStrategy::Flat(flat) => ("flat", flat.vector, flat.unroll),
                TriangleStrategy::Strided(strided) => ("strided", strided.vector, strided.unroll),
                TriangleStrategy::Tiled(Tiled { vector, edge, .. }) => {
                    ("tiled", vector, edge * edge / vector / self.threads)
                }
            },
            Work::Reduce { strategy, .. } => match strategy {
                ReduceStrategy::Rows(rows) => ("rows", rows.vector, rows.unroll),
                ReduceStrategy::Columns(Columns { vector, unroll, slots, gather, .. }) => {
                    ("columns", gather.map_or(vector, |(_, vector)| vector), unroll * slots)
                }
                ReduceStrategy::Staged(staged) => ("staged", staged.vector, staged.unroll),
                ReduceStrategy::Empty => ("empty", 1, 1),
            },
        }
    }

    pub fn strategy(&self) -> &'static str {
        self.shape().0
    }

    pub fn vector_bytes(&self) -> u32 {
        self.shape().1 * self.dtype.size() as u32
    }

    pub fn elements_per_thread(&self) -> u32 {
        self.shape().1 * self.shape().2
    }

    pub fn summary(&self) -> String {
        format!(
            "{} of {}; {} strategy, {}-byte accesses, {} elements a thread, {}-bit indices",
            self.operation().replace("_in_place", " in place"),
            self.dtype,
            self.strategy(),
            self.vector_bytes(),
            self.elements_per_thread(),
            self.width.bits()
        )
    }
}
