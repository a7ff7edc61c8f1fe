//! Who reads what, for each strategy. In all of them `unroll` counts the slots that a thread has in flight.

use serde::Serialize;

use super::index::Index;
use super::{Peel, Span};
use crate::graph::{MaskId, NodeId, TrackId};
use crate::ir::Fetch;

#[derive(Clone, Debug, Serialize)]
pub(crate) enum Strategy {
    Fill(Fill),
    Flat(Flat),
    Strided(Strided),
    Tiled(Tiled),
    Rows(Rows),
    Columns(Columns),
    Turned(Turned),
    Pooled(Pooled),
    Staged(Staged),
    /// The folds have no elements, so each total is its identity.
    Empty,
}

/// A fill in place of what a mask hides of `track`. Each line has `lanes` threads.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Fill {
    pub track: TrackId,
    pub mask: MaskId,
    /// A line is `columns` stretches of `grain` elements, and from each to the next the mask's edge moves by `slope`.
    pub columns: Index,
    pub grain: Index,
    pub slope: Index,
    pub lanes: Index,
    /// What is prefetched for a sector that is written only in part.
    pub fetch: Fetch,
}

/// Dense matrices under one triangle, as one array, in slots that may span rows.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Flat {
    pub unroll: u32,
    pub rows: Index,
    pub columns: Index,
    /// The edge's step along a row; down a column it takes the opposite one.
    pub slope: i64,
    /// If there are gaps, the slots of each dense stretch.
    pub line: Option<Index>,
    /// Whether elements may be left over after the last whole slot.
    pub tail: bool,
    /// For tiny matrices, a number of slots after which the mask repeats. A thread's slots then lie that far apart.
    pub period: Option<Index>,
}

/// Any layout, in slots along the output's innermost dimension.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Strided {
    pub unroll: u32,
    /// The slots of one line.
    pub line: Index,
    /// The slots of all lines.
    pub total: Index,
}

/// Inputs that are closest along an outer dimension go through tiles of shared memory.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Tiled {
    /// That dimension, which gives the rows. All those after it give the columns.
    pub axis: usize,
    /// If they are several, the slots along the last.
    pub line: Option<Index>,
    /// A tile's rows and columns.
    pub edges: [u32; 2],
    /// The tracks that go through tiles.
    pub turned: Vec<TrackId>,
    /// The elements in one load of those.
    pub load: u32,
    /// If their lines start anywhere, each of them as an array, whose aligned vectors are loaded.
    pub spans: Vec<Span>,
    /// How many tiles the rows and the columns are cut into.
    pub tiles: [Index; 2],
}

/// Blocks in a grid of `tiles` results, or groups of them, by the `splits` blocks that share each.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Grid {
    pub tiles: Index,
    pub splits: Index,
    /// Whether each pass is a launch of its own, so that blocks can share a result from one pass to the next.
    pub relaunches: bool,
    /// How many blocks' totals a thread loads at a time, to merge them.
    pub merge_unroll: u32,
}

/// The innermost dimension is reduced: a `group` of neighbouring threads shares a result.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Rows {
    pub unroll: u32,
    pub results: Index,
    pub group: Index,
    /// The groups of a block.
    pub per_block: Index,
    pub grid: Grid,
    pub runs: Runs,
    /// A mask that hides nothing but equal elements, which are counted and not visited.
    pub window: Option<MaskId>,
    pub held: Option<Held>,
}

/// How a group takes a result's runs along the innermost dimension.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum Runs {
    One,
    /// Each is `line` whole slots, and they are taken as if they were one.
    Joined {
        line: Index,
    },
    /// It works in `teams` of `lanes` threads, and a team takes one of a run's `pieces` at a time.
    Dealt {
        lanes: Index,
        teams: Index,
        pieces: Index,
    },
}

/// A row is read once, and stays in its threads' registers from one pass to the next.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Held {
    /// The blocks that share a row.
    pub cluster: u32,
    /// Whether even what only later passes read is loaded at once.
    pub eager: bool,
    /// A node that is held in place of the loads that it is computed from.
    pub carried: Option<NodeId>,
}

/// The innermost dimension is kept: a block is `lanes` threads across the results by `teams` down the reduced rows.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Columns {
    /// The rows that a thread has in flight.
    pub unroll: u32,
    /// The slots of results that a thread owns.
    pub slots: u32,
    /// The slots along the innermost kept dimension.
    pub line: Index,
    /// The slots of all results.
    pub total: Index,
    pub rows: Index,
    pub lanes: Index,
    pub teams: Index,
    pub grid: Grid,
    /// Whether the teams take all the rows in one step, and keep them in registers from one pass to the next.
    pub is_held: bool,
    /// Present if the input's slots are shifted out of aligned words, its periods. A line's last slot may then be ragged.
    pub shifted: Option<Span>,
}

/// Results of few elements lie in another order than the input, and go through a tile of shared memory.
///
/// The kept dimensions from `axis` on are a *line*, in the input's order. Those before number the lines, in the results'.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Turned {
    /// The rows that a thread has in flight, and its slots in each.
    pub unroll: u32,
    pub slots: u32,
    pub axis: usize,
    /// The slots along the innermost kept dimension.
    pub inner: Index,
    pub rows: Index,
    /// A tile is `width` slots of each of `height` lines.
    pub width: Index,
    pub height: Index,
    /// The lines that the block's threads fold at a time, and the results of each line that they store at a time.
    pub step: Index,
    pub columns: Index,
    /// How many tiles there are across a line, and down the lines.
    pub tiles: [Index; 2],
}

/// One input is read in aligned vectors wherever its rows start, and its totals are regrouped through shared memory.
///
/// In a *line* of the input the results follow one another at one step. It is cut into *stretches* of them.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Pooled {
    /// The input, whose vectors are the periods.
    pub span: Span,
    /// The rows that a thread has in flight.
    pub unroll: u32,
    /// The blocks that a multiprocessor must have registers for.
    pub resident: u32,
    /// The first of the kept dimensions that, with all those after it, make up a line.
    pub axis: usize,
    /// Whether the last reduced dimension lies within a result's step.
    pub has_run: bool,
    /// If a vector's worth of narrow rows is taken as one, the size and the step that this leaves their dimension.
    pub joined: Option<[Index; 2]>,
    /// The rows of a sheet, and how far apart those of one thread are.
    pub rows: Index,
    pub hop: Index,
    /// Absent if all the rows are one sheet.
    pub sheets: Option<Sheets>,
    /// Whether every stretch starts on a vector, and every line ends on one.
    pub is_whole: bool,
    /// The results of a stretch, and the vectors that it may overlap.
    pub length: Index,
    pub vectors: Index,
    /// The stretches of a line, of all lines and of a tile.
    pub per_line: Index,
    pub stretches: Index,
    pub per_tile: Index,
    /// A tile's rows are read by `teams` with a thread for each vector, which are `lanes`.
    pub lanes: Index,
    pub teams: Index,
    /// Then each of its results, which are `width`, has so many `helpers`.
    pub width: Index,
    pub helpers: Index,
    pub grid: Grid,
}

/// The innermost dimension of rows is a sheet, and the others number `count` of them. A thread's are `leap` apart.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Sheets {
    pub count: Index,
    pub leap: Index,
}

/// Many reductions of small blocks: threads copy a stretch of those to shared memory, then a thread takes each result.
///
/// The kept dimensions are the outer ones, those of a batch, and the width. A block is the width and the two reduced
/// dimensions, of which the second is the *run*.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Staged {
    pub track: TrackId,
    /// The elements in one load of the copy. A slot is one read of shared memory.
    pub vector: u32,
    pub unroll: u32,
    /// The first of the batch's dimensions.
    pub axis: usize,
    /// From one block to the next, and from a batch's first element to past its last.
    pub pitch: Index,
    pub span: Index,
    /// A stretch is this many of a batch's blocks, and a batch has so many stretches.
    pub count: Index,
    pub stretches: Index,
    /// 1 if neighbouring blocks would meet in a few banks, so that each is read from another element on; else 0.
    pub twist: Index,
    /// Present if a stretch may start anywhere in a vector.
    pub peel: Option<Peel>,
}

impl Strategy {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fill(_) => "fill",
            Self::Flat(_) => "flat",
            Self::Strided(_) => "strided",
            Self::Tiled(_) => "tiled",
            Self::Rows(Rows { held: Some(_), .. }) => "held",
            Self::Rows(_) => "rows",
            Self::Columns(_) => "columns",
            Self::Turned(_) => "turned",
            Self::Pooled(_) => "pooled",
            Self::Staged(_) => "staged",
            Self::Empty => "empty",
        }
    }

    pub fn cluster(&self) -> u32 {
        if let Self::Rows(Rows { held: Some(held), .. }) = self { held.cluster } else { 1 }
    }

    /// Whether a row is held, and its threads load all that the passes read before they compute any of it.
    pub fn is_eager(&self) -> bool {
        matches!(self, Self::Rows(Rows { held: Some(Held { eager: true, .. }), .. }))
    }

    /// The blocks that a multiprocessor must have registers for, if the launch counts on that.
    pub fn resident(&self) -> Option<u32> {
        if let Self::Pooled(pooled) = self { Some(pooled.resident) } else { None }
    }

    pub fn grid(&self) -> Option<&Grid> {
        match self {
            Self::Rows(Rows { grid, .. }) | Self::Columns(Columns { grid, .. }) | Self::Pooled(Pooled { grid, .. }) => {
                Some(grid)
            }
            _ => None,
        }
    }
}

impl Grid {
    /// Whether blocks may share a result.
    pub fn uses_workspace(&self) -> bool {
        self.relaunches || self.splits != Index::Constant(1)
    }
}
