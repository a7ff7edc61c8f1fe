//! The tuning numbers. They steer only speed: every value gives a correct kernel.

use crate::{WORKSPACE_COUNTER_BYTES, Width};

/// The tuning numbers for one GPU architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub(crate) multiprocessors: i64,
    /// The threads that one multiprocessor holds.
    pub(crate) resident_threads: i64,
    pub(crate) threads: u32,
    /// The greatest extent that takes 32-bit indices.
    pub(crate) narrow_limit: i64,
    /// Below this many bytes, an unaligned run is not worth peeling for vectors.
    pub(crate) peel_bytes: i64,
    pub(crate) triangle: TrianglePolicy,
    pub(crate) rows: RowPolicy,
    pub(crate) columns: ColumnPolicy,
    pub(crate) staged: StagedPolicy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TrianglePolicy {
    /// The vectors that a thread takes if it reads them, and if it only writes.
    pub copy_unroll: u32,
    pub in_place_unroll: u32,
    pub scalar_unroll: u32,
    /// Memory reads a sector back before it writes part of one. In rows up to this many bytes that happens so often
    /// that it is faster to read and write the whole sector.
    pub sector_row_bytes: i64,
    pub sector_bytes: u32,
    /// In rows longer than this, few sectors are read, and a thread takes two to have enough in flight.
    pub sector_pair_bytes: i64,
    /// A tile's edge for elements of up to 4 bytes; wider ones take half of it.
    pub tile_edge: u32,
    /// The least sizes worth a tile: of the input's innermost dimension, and of the output's.
    pub tile_sizes: [i64; 2],
    /// Skewing adds up to a tile to each line, so it takes lines of at least this many.
    pub skew_tiles: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RowPolicy {
    pub unroll: u32,
    pub scalar_unroll: u32,
    /// The threads that it takes to read a whole cache line at once.
    pub least_lanes: i64,
    /// The loads that a thread makes when the input is large: enough to pay for its setup, and few enough that many
    /// blocks even out the multiprocessors' loads.
    pub loads: i64,
    pub blocks_per_multiprocessor: i64,
    /// The threads of each multiprocessor that a small input is spread over, however few loads that leaves each.
    pub spread_threads: i64,
    /// One block does the work of up to this many, since meeting in the workspace would cost more.
    pub unsplit_blocks: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ColumnPolicy {
    /// The loads that a thread has in flight.
    pub vector_loads: u32,
    pub scalar_loads: u32,
    /// The registers that a thread gives to accumulators.
    pub registers: u32,
    /// Up to this many rows, a thread's loads go across results, since there are too few rows to go down.
    pub few_rows: i64,
    /// The least bytes of a row that a block takes. Narrow tiles leave the last block less to combine.
    pub tile_bytes: i64,
    /// As for rows.
    pub loads: i64,
    /// The blocks that run at once. Few tiles are split to fill one such wave, which keeps the partial results few;
    /// many are split into up to `waves`, so that the last wave is a small part of the whole.
    pub blocks_per_multiprocessor: i64,
    pub waves: i64,
    /// The partial results that a thread of the last block combines at no great cost.
    pub partials: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StagedPolicy {
    pub unroll: u32,
    /// Rows shorter than this give a thread too little to load even if they are aligned.
    pub aligned_bytes: i64,
    pub unaligned_bytes: i64,
    /// Streaming loads slow a kernel that also stores much, an element at a time. So they are kept for blocks at least
    /// this long, and for inputs of up to this many bytes.
    pub streaming_length: i64,
    pub streaming_bytes: i64,
    /// A small batch is cut into this many blocks before any block takes a whole stage.
    pub blocks_per_multiprocessor: i64,
}

impl Policy {
    /// The policy for `sm_<architecture>`, on that architecture's data-centre card.
    ///
    /// The numbers were tuned on `sm_90`. Other architectures differ in how many threads a card holds.
    pub fn for_architecture(architecture: u32) -> Self {
        let (multiprocessors, resident_threads) = match architecture {
            ..80 => (40, 1024),
            80 => (108, 2048),
            81..90 => (84, 1536),
            90..100 => (132, 2048),
            100..110 => (148, 2048),
            _ => (170, 1536),
        };
        Self {
            multiprocessors,
            resident_threads,
            threads: 256,
            narrow_limit: Width::W32.limit(),
            peel_bytes: 64,
            triangle: TrianglePolicy {
                copy_unroll: 1,
                in_place_unroll: 4,
                scalar_unroll: 8,
                sector_row_bytes: 2048,
                sector_bytes: 32,
                sector_pair_bytes: 128,
                tile_edge: 64,
                tile_sizes: [8, 32],
                skew_tiles: 2,
            },
            rows: RowPolicy {
                unroll: 4,
                scalar_unroll: 8,
                loads: 32,
                blocks_per_multiprocessor: 62,
                least_lanes: 8,
                spread_threads: 512,
                unsplit_blocks: 2,
            },
            columns: ColumnPolicy {
                vector_loads: 8,
                scalar_loads: 16,
                registers: 16,
                few_rows: 4,
                tile_bytes: 256,
                loads: 32,
                blocks_per_multiprocessor: 4,
                waves: 8,
                partials: 64,
            },
            staged: StagedPolicy {
                unroll: 4,
                aligned_bytes: 64,
                unaligned_bytes: 768,
                streaming_length: 32,
                streaming_bytes: 8 << 20,
                blocks_per_multiprocessor: 4,
            },
        }
    }

    /// The same policy for a card with this many multiprocessors.
    #[must_use]
    pub fn with_multiprocessors(self, multiprocessors: u32) -> Self {
        Self { multiprocessors: multiprocessors.clamp(1, 4096).into(), ..self }
    }

    /// A policy for tests, under which small tensors reach every strategy, splits across blocks and 64-bit indices.
    pub fn tiny() -> Self {
        let real = Self::for_architecture(90);
        Self {
            multiprocessors: 3,
            resident_threads: 128,
            threads: 64,
            narrow_limit: 2000,
            peel_bytes: 24,
            triangle: TrianglePolicy {
                copy_unroll: 2,
                sector_row_bytes: 48,
                sector_pair_bytes: 16,
                tile_edge: 32,
                tile_sizes: [2, 4],
                skew_tiles: 1,
                ..real.triangle
            },
            rows: RowPolicy {
                unroll: 2,
                scalar_unroll: 2,
                loads: 4,
                blocks_per_multiprocessor: 4,
                spread_threads: 32,
                unsplit_blocks: 1,
                ..real.rows
            },
            columns: ColumnPolicy {
                vector_loads: 2,
                scalar_loads: 4,
                few_rows: 2,
                tile_bytes: 32,
                loads: 4,
                ..real.columns
            },
            staged: StagedPolicy {
                unroll: 2,
                aligned_bytes: 33,
                unaligned_bytes: 48,
                blocks_per_multiprocessor: 1,
                ..real.staged
            },
        }
    }

    /// Bytes of workspace that are enough for every launch.
    pub fn workspace_max(&self) -> usize {
        WORKSPACE_COUNTER_BYTES + super::PARTIAL_BYTES as usize
    }
}
