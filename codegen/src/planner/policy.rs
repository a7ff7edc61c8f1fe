//! The tuning numbers. They steer only speed: every value gives a correct kernel.

use crate::plan::PARTIAL_BYTES;
use crate::{WORKSPACE_COUNTER_BYTES, Width};

/// The tuning numbers for one GPU architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub(crate) multiprocessors: i64,
    /// The threads that one multiprocessor holds.
    pub(crate) resident_threads: i64,
    pub(crate) threads: u32,
    /// Whether every card that the kernels run on has clusters and dependent launch.
    pub(crate) has_clusters: bool,
    wants_dependent_launch: bool,
    /// The greatest extent that takes 32-bit indices.
    pub(crate) narrow_limit: i64,
    /// Below this many bytes, an unaligned run is not worth peeling for vectors.
    pub(crate) peel_bytes: i64,
    /// To merge blocks' totals, a thread loads up to this many bytes at a time, from up to that many blocks.
    pub(crate) merge_bytes: u32,
    pub(crate) merge_unroll: u32,
    /// Elements that lie this many bytes apart share no fetch.
    pub(crate) sparse_bytes: i64,
    /// Streaming loads slow a kernel that also stores much in less than whole vectors. Such a one streams only an input of
    /// up to this many bytes.
    pub(crate) streaming_bytes: i64,
    /// Results of at least this many elements each are little to store.
    pub(crate) streaming_length: i64,
    pub(crate) map: MapPolicy,
    pub(crate) rows: RowPolicy,
    pub(crate) held: HeldPolicy,
    pub(crate) columns: ColumnPolicy,
    pub(crate) turned: TurnedPolicy,
    pub(crate) pooled: PooledPolicy,
    pub(crate) staged: StagedPolicy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MapPolicy {
    /// The vectors that a thread takes if it reads them, and if it only writes.
    pub copy_unroll: u32,
    pub fill_unroll: u32,
    pub scalar_unroll: u32,
    /// A line of this many bytes is filled in place by threads of its own, at least so many.
    pub fill_bytes: i64,
    pub fill_lanes: u32,
    /// If lines are many and up to this long, prefetching whole cache lines would add much to their traffic.
    pub sector_fetch_bytes: i64,
    /// The slots of a line for each of those: the first number until they are a warp, and at most the second.
    pub fill_slots: [i64; 2],
    /// Rows shorter than this are best taken as one array, even in place or with gaps between the matrices.
    pub short_row_bytes: i64,
    /// In place, so are rows shorter than this that are no whole sectors.
    pub ragged_row_bytes: i64,
    /// In a batch of this many matrices, of up to that many elements in short rows, so many vectors share a mask.
    pub repeating_batch: i64,
    pub repeating_elements: i64,
    pub repeating_unroll: u32,
    /// A warp that would read a cache line for each thread covers a patch instead, this long in the input.
    pub patch_length: i64,
    /// A tile's edge for elements of up to 4 bytes; wider ones take half of it.
    pub tile_edge: u32,
    /// Bytes take twice that edge if each of the two dimensions has room for this many such tiles.
    pub large_tiles: i64,
    /// The least sizes worth a tile: of the input's innermost dimension, and of the output's.
    pub tile_sizes: [i64; 2],
    /// Lines that start anywhere are loaded in aligned vectors of so many elements, if those fit one.
    pub shifted_elements: u32,
    /// Skewing adds up to a tile to each line, so it takes lines of at least this many.
    pub skew_tiles: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RowPolicy {
    pub unroll: u32,
    pub scalar_unroll: u32,
    /// The threads that it takes to read a whole cache line at once.
    pub least_lanes: i64,
    /// The threads that a head or a tail of a short run is shared among.
    pub peeling_lanes: u32,
    /// The loads that a thread makes when the input is large: enough to pay for its setup, and few enough that many
    /// blocks even out the multiprocessors' loads.
    pub loads: i64,
    /// The most blocks of each multiprocessor that share results: of such an input, and of a smaller one, which would
    /// lose much to a second wave.
    pub blocks_per_multiprocessor: i64,
    pub small_blocks: i64,
    /// The threads of each multiprocessor that a small input is spread over, however few loads that leaves each.
    pub spread_threads: i64,
    /// Those that it has registers for. Threads of up to so many loads are halved, if that saves a second wave.
    pub resident_threads: i64,
    pub brief_loads: i64,
    /// The steps in which a thread takes a peeled run, which pay for its head and its tail: the first number until the
    /// threads are half a warp, and at most the second.
    pub peeled_steps: [u32; 2],
    /// Unless the input is large, one block does the work of up to this many, since meeting would cost more.
    pub unsplit_blocks: i64,
    /// The blocks of each multiprocessor when each pass is a launch. Each reads the totals of all that share its row.
    pub relaunched_blocks: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HeldPolicy {
    /// Who may hold a row, the smallest first.
    pub holders: &'static [Holder],
    /// The single elements that a thread holds in place of one vector.
    pub scalars_per_pack: u32,
    /// The vectors that a thread has registers for. Up to this many, it loads at once what all the passes read.
    pub most_packs: u32,
    /// The costly values that it has registers for, to hold in place of narrower loads.
    pub carried_values: u32,
    /// Who holds each of few rows: one of these blocks, in a cluster of one of these sizes.
    pub spread_holders: &'static [Holder],
    pub spread_clusters: &'static [u32],
    /// A row with more slots than this is worth a large block even for one pass, and with more than that a cluster.
    pub spread_slots: i64,
    pub cluster_slots: i64,
    /// For one pass, fewer rows than this are better shared among many blocks.
    pub spread_rows: i64,
}

/// A `cluster` of blocks of `threads`, each of which holds up to `packs` vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holder {
    pub threads: u32,
    pub cluster: u32,
    pub packs: u32,
}

impl Holder {
    /// The longest row that it has room for.
    pub fn slots(self) -> i64 {
        (self.threads * self.cluster * self.packs).into()
    }
}

const fn holder(threads: u32, cluster: u32, packs: u32) -> Holder {
    Holder { threads, cluster, packs }
}

const HOLDERS: &[Holder] = &[
    holder(256, 1, 4),
    holder(256, 1, 8),
    holder(512, 1, 8),
    holder(256, 4, 8),
    holder(1024, 1, 8),
    holder(256, 8, 8),
    holder(512, 8, 8),
    holder(1024, 8, 8),
];

const SPREAD_HOLDERS: &[Holder] =
    &[holder(512, 1, 1), holder(512, 1, 2), holder(512, 1, 4), holder(512, 1, 8), holder(1024, 1, 8)];

const TINY_HOLDERS: &[Holder] = &[holder(64, 1, 1), holder(64, 1, 2), holder(32, 2, 3), holder(64, 2, 2)];

/// The first architecture with clusters and dependent launch.
const CLUSTER_ARCHITECTURE: u32 = 90;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ColumnPolicy {
    /// The loads that a thread has in flight.
    pub vector_loads: u32,
    pub scalar_loads: u32,
    /// The registers that a thread gives to accumulators.
    pub registers: u32,
    /// Up to this many rows, a thread's loads go across results, since there are too few rows to go down.
    pub few_rows: i64,
    /// Likewise up to this many, of 8- or 16-bit elements, if the results fill the card.
    pub few_small_rows: i64,
    /// The threads of each multiprocessor that such elements are spread over. Each has many totals to combine.
    pub spread_threads: i64,
    /// The most rows of a thread that loads them singly.
    pub scalar_rows: i64,
    /// The least bytes of a row that a block takes. Narrow tiles leave the last block less to combine.
    pub tile_bytes: i64,
    /// Up to this many bytes of input, tiles may be as narrow as that, and each multiprocessor gets fewer blocks.
    pub small_bytes: i64,
    pub small_tile_bytes: i64,
    pub small_blocks: i64,
    /// Slots are shifted out of words in lines of this many bytes and so many rows, that many at a time.
    pub shifted_bytes: i64,
    pub shifted_rows: i64,
    pub shifted_loads: u32,
    /// Runs of up to this many elements that are no whole vectors are taken as rows of their own.
    pub tiny_run: i64,
    /// As for rows.
    pub loads: i64,
    pub unsplit_blocks: i64,
    /// The blocks that run at once. Few tiles are split to fill one such wave, which keeps the partial results few;
    /// many are split into up to `waves`, so that the last wave is a small part of the whole.
    pub blocks_per_multiprocessor: i64,
    pub waves: i64,
    /// The results that a thread owns when it reads single elements of rows that have this many results for each byte.
    pub wide_results: i64,
    pub scalar_slots: u32,
    /// The loads of a thread when there are several passes, so that what the card reads again is still in its cache.
    pub reread_loads: i64,
    /// If this many teams can take all the rows in one step, they hold them, and read nothing again.
    pub holding_teams: i64,
    /// Each pass is a launch if each multiprocessor has at most this many slots of results, and the rows are this many.
    pub relaunched_slots: i64,
    pub relaunched_rows: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TurnedPolicy {
    /// The most elements of a result. One thread folds them all, so for each element
    /// every multiprocessor must have so many results.
    pub most_rows: i64,
    pub results_per_row: i64,
    /// Along the innermost dimension they are loaded one by one, so they are at most this many, or else one vector.
    pub longest_run: i64,
    /// In shorter lines than this, a warp's results lie side by side as it is.
    pub least_line: i64,
    /// The results of a thread if it loads vectors, and half as many if not; and the most rows that it has in flight.
    pub results: u32,
    pub unroll: u32,
    /// The bytes of results that a tile stores side by side, from up to so many lines.
    pub stored_bytes: i64,
    pub most_lines: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PooledPolicy {
    /// Rows are joined if they have up to so many elements, and so many vectors' worth of them.
    pub joined_elements: i64,
    pub joined_vectors: i64,
    /// The joined rows that pay for regrouping: of lines of several results, and of one.
    pub joined_rows: i64,
    pub gapped_rows: i64,
    /// Likewise the elements of a result otherwise: if its lines allow no vectors of results, and if they do.
    pub least_rows: i64,
    pub direct_rows: i64,
    /// Where each row has one element of a result, the rows must also outnumber so many vectors' elements.
    pub least_vectors: i64,
    /// Runs are pooled if they are shorter than this, or else no whole vectors and in so many rows.
    pub run_bytes: i64,
    pub ragged_rows: i64,
    /// The loads of a thread, and how many it makes rather than have blocks meet in the workspace.
    pub fewest_loads: i64,
    pub most_loads: i64,
    pub unsplit_loads: i64,
    /// If it would make more than this, blocks meet even for a small input.
    pub brief_loads: i64,
    /// The fewest that it makes if they meet.
    pub split_loads: i64,
    /// Up to this many bytes across all lines, blocks are large, which leaves the last one fewer totals to merge.
    pub narrow_bytes: i64,
    pub large_threads: u32,
    /// The threads that a multiprocessor has registers for.
    pub resident_threads: i64,
    /// The last block merges a tile's results from every other, so a tile need not have more than this.
    pub tile_results: i64,
    /// As for columns.
    pub tile_bytes: i64,
    pub small_bytes: i64,
    pub small_tile_bytes: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StagedPolicy {
    pub unroll: u32,
    /// Rows shorter than this give a thread too little to load even if they are aligned.
    pub aligned_bytes: i64,
    pub unaligned_bytes: i64,
    /// Longer rows would leave too few of a stage's threads a result.
    pub most_elements: i64,
    /// A block of several results may fill the stage if each has up to this many elements.
    pub across_length: i64,
    /// But it is read as columns if it has up to this many rows; or that many, of bytes in whole words.
    pub few_rows: [i64; 2],
    /// The most that a block's gaps may add to its elements, in percent.
    pub gaps: i64,
    /// Gaps that are fetched anyway may add more, if the elements are up to this far apart and a result has that many.
    pub most_step: i64,
    pub gapped_length: i64,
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
            has_clusters: architecture >= CLUSTER_ARCHITECTURE,
            wants_dependent_launch: false,
            narrow_limit: Width::W32.limit(),
            peel_bytes: 64,
            merge_bytes: 64,
            merge_unroll: 8,
            sparse_bytes: 64,
            streaming_bytes: 8 << 20,
            streaming_length: 32,
            map: MapPolicy {
                copy_unroll: 1,
                fill_unroll: 4,
                scalar_unroll: 8,
                fill_bytes: 48,
                fill_lanes: 8,
                sector_fetch_bytes: 256,
                fill_slots: [2, 4],
                short_row_bytes: 256,
                ragged_row_bytes: 1024,
                repeating_batch: 1024,
                repeating_elements: 1024,
                repeating_unroll: 4,
                patch_length: 8,
                tile_edge: 64,
                large_tiles: 4,
                tile_sizes: [8, 32],
                shifted_elements: 8,
                skew_tiles: 2,
            },
            rows: RowPolicy {
                unroll: 4,
                scalar_unroll: 4,
                loads: 32,
                blocks_per_multiprocessor: 62,
                small_blocks: 4,
                least_lanes: 8,
                peeling_lanes: 4,
                spread_threads: 512,
                resident_threads: 1280,
                brief_loads: 20,
                peeled_steps: [2, 4],
                unsplit_blocks: 4,
                relaunched_blocks: 4,
            },
            held: HeldPolicy {
                holders: HOLDERS,
                scalars_per_pack: 2,
                most_packs: 8,
                carried_values: 32,
                spread_holders: SPREAD_HOLDERS,
                spread_clusters: &[8, 4, 2, 1],
                spread_slots: 2048,
                cluster_slots: 2048,
                spread_rows: 16,
            },
            columns: ColumnPolicy {
                vector_loads: 8,
                scalar_loads: 16,
                // More would spill on `sm_75`.
                registers: if architecture < 80 { 8 } else { 16 },
                few_rows: 4,
                few_small_rows: 16,
                spread_threads: 512,
                scalar_rows: 32,
                tile_bytes: 256,
                small_bytes: 48 << 20,
                small_tile_bytes: 128,
                small_blocks: 2,
                shifted_bytes: 32,
                shifted_rows: 5,
                shifted_loads: 4,
                tiny_run: 16,
                unsplit_blocks: 2,
                loads: 32,
                blocks_per_multiprocessor: 4,
                waves: 8,
                wide_results: 128,
                scalar_slots: 4,
                reread_loads: 16,
                holding_teams: 32,
                relaunched_slots: 32,
                relaunched_rows: 1024,
            },
            turned: TurnedPolicy {
                most_rows: 32,
                results_per_row: 64,
                longest_run: 4,
                least_line: 4,
                results: 8,
                unroll: 4,
                stored_bytes: 128,
                most_lines: 32,
            },
            pooled: PooledPolicy {
                joined_elements: 64,
                joined_vectors: 8,
                joined_rows: 8,
                gapped_rows: 16,
                least_rows: 16,
                least_vectors: 5,
                direct_rows: 128,
                run_bytes: 128,
                ragged_rows: 16,
                fewest_loads: 4,
                most_loads: 32,
                unsplit_loads: 16,
                brief_loads: 28,
                split_loads: 8,
                narrow_bytes: 32 << 10,
                large_threads: 512,
                // The kernels fit 64 registers on `sm_90` alone.
                resident_threads: if architecture / 10 == 9 { 1024 } else { 768 },
                tile_results: 128,
                small_bytes: 48 << 20,
                tile_bytes: 256,
                small_tile_bytes: 128,
            },
            staged: StagedPolicy {
                unroll: 4,
                aligned_bytes: 64,
                unaligned_bytes: 768,
                most_elements: 192,
                across_length: 128,
                few_rows: [4, 16],
                gaps: 25,
                most_step: 4,
                gapped_length: 3,
                blocks_per_multiprocessor: 8,
            },
        }
    }

    /// The same policy for a card with this many multiprocessors.
    #[must_use]
    pub fn with_multiprocessors(self, multiprocessors: u32) -> Self {
        Self { multiprocessors: multiprocessors.clamp(1, 4096).into(), ..self }
    }

    /// Lets each kernel start while the one before it on its stream is ending, which shortens chains of small calls.
    ///
    /// The kernel waits before it touches memory, so the stream's order holds. It has no effect before `sm_90`.
    #[must_use]
    pub fn with_dependent_launch(self, is_wanted: bool) -> Self {
        Self { wants_dependent_launch: is_wanted, ..self }
    }

    /// The same policy for kernels that must also compile for `sm_<oldest>`.
    #[must_use]
    pub fn down_to(self, oldest: u32) -> Self {
        Self { has_clusters: self.has_clusters && oldest >= CLUSTER_ARCHITECTURE, ..self }
    }

    /// The threads that the card holds.
    pub(crate) fn card_threads(&self) -> i64 {
        self.multiprocessors * self.resident_threads
    }

    pub(crate) fn launches_dependently(&self) -> bool {
        self.wants_dependent_launch && self.has_clusters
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
            merge_unroll: 2,
            map: MapPolicy {
                copy_unroll: 2,
                fill_bytes: 40,
                fill_lanes: 4,
                fill_slots: [1, 2],
                short_row_bytes: 32,
                ragged_row_bytes: 96,
                repeating_batch: 8,
                repeating_elements: 24,
                tile_edge: 32,
                large_tiles: 1,
                tile_sizes: [2, 4],
                skew_tiles: 1,
                ..real.map
            },
            rows: RowPolicy {
                unroll: 2,
                scalar_unroll: 2,
                loads: 4,
                blocks_per_multiprocessor: 4,
                spread_threads: 32,
                resident_threads: 80,
                peeled_steps: [1, 2],
                unsplit_blocks: 1,
                relaunched_blocks: 2,
                ..real.rows
            },
            held: HeldPolicy {
                holders: TINY_HOLDERS,
                scalars_per_pack: 1,
                most_packs: 2,
                carried_values: 8,
                spread_holders: &TINY_HOLDERS[..2],
                spread_clusters: &[2],
                spread_slots: 128,
                cluster_slots: 128,
                spread_rows: 2,
            },
            columns: ColumnPolicy {
                vector_loads: 2,
                scalar_loads: 4,
                few_rows: 2,
                few_small_rows: 3,
                spread_threads: 64,
                scalar_rows: 2,
                tile_bytes: 32,
                small_bytes: 1024,
                small_tile_bytes: 16,
                wide_results: 32,
                shifted_bytes: 16,
                shifted_loads: 2,
                tiny_run: 3,
                unsplit_blocks: 1,
                loads: 4,
                holding_teams: 4,
                relaunched_slots: 2,
                relaunched_rows: 40,
                ..real.columns
            },
            turned: TurnedPolicy {
                most_rows: 5,
                results_per_row: 0,
                least_line: 2,
                results: 4,
                unroll: 2,
                most_lines: 4,
                ..real.turned
            },
            pooled: PooledPolicy {
                joined_elements: 14,
                run_bytes: 32,
                ragged_rows: 2,
                joined_rows: 2,
                gapped_rows: 3,
                least_rows: 4,
                least_vectors: 1,
                direct_rows: 24,
                fewest_loads: 2,
                most_loads: 4,
                unsplit_loads: 2,
                brief_loads: 4,
                split_loads: 2,
                narrow_bytes: 64,
                large_threads: 128,
                resident_threads: 128,
                small_bytes: 1024,
                tile_bytes: 64,
                small_tile_bytes: 32,
                ..real.pooled
            },
            staged: StagedPolicy {
                unroll: 2,
                aligned_bytes: 33,
                unaligned_bytes: 48,
                across_length: 6,
                few_rows: [1, 2],
                gaps: 60,
                blocks_per_multiprocessor: 1,
                ..real.staged
            },
            ..real
        }
    }

    /// Bytes of workspace that are enough for every launch.
    pub fn workspace_max(&self) -> usize {
        WORKSPACE_COUNTER_BYTES + PARTIAL_BYTES as usize
    }
}
