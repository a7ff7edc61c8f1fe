//! What the planner asks, and what each answer is worth.

use symshape::SymBool;

/// Something that a kernel may do if the facts allow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    NarrowIndices,
    StreamingLoads,
    VectorLoads,
    VectorStores,
    VectorLoadsAndStores,
    ShorterVectors,
    OneLoadForASlot,

    JoinedColumns,
    FilledLines,
    SectorFetches,
    DenseVectors,
    WholeSectors,
    DenseMatrices,
    DenseBatch,
    RepeatingMask,
    ContiguousLine,
    WholeLines,
    ShortLines,
    Tiles,
    JoinedTiles,
    LargeTiles,
    NarrowTiles,
    LongTiles,
    TallTiles,
    TileVectors,
    ShiftedLines,
    SkewedTiles,
    InputsInOrder,
    Patches,

    AcrossResults,
    TinyRuns,
    NarrowTotals,
    Staging,
    AlignedStretches,
    WideReads,
    TwistedReads,
    ContiguousRun,
    WholeRuns,
    ShortRuns,
    SeveralSingles,
    Held { threads: u32, cluster: u32, slots: u32 },
    FewRows { cluster: u32 },
    Relaunches,
    ThreadForEachResult,
    HeldColumns,
    SeveralResults,
    TurnedResults,
    JoinedRows,
    ShiftedWords,
    PooledTotals,
    GappedRuns,
    LargeBlocks,
}

/// About how much a choice speeds a kernel up, in percent. Exploration spends its variants on the greatest first.
#[derive(Clone, Copy, Debug)]
pub(super) enum Benefit {
    Slight = 5,
    Modest = 15,
    Large = 60,
    Decisive = 200,
    /// It changes bits that must not depend on anything else, so it is settled before all other questions.
    Binding = 1 << 30,
}

/// A question, with the answer that this variant rests on.
#[derive(Clone, Debug)]
pub(super) struct Asked {
    pub question: Question,
    pub conditions: Vec<SymBool>,
    pub answer: bool,
}
