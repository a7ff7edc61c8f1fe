//! The largest inputs that the engine takes. Past one of them it refuses with [`Error::TooLarge`](crate::Error).

/// Bytes of text in one expression.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// Levels of nesting in an expression. A run such as `a + b + c + …` counts as at most 16 however long it is.
pub const MAX_DEPTH: usize = 200;
/// Nodes in a syntax tree. Terms share their parts and may stand for larger trees, which cannot be printed.
pub const MAX_NODES: usize = 1 << 20;
/// Bits in an integer, which also limits exponents and shifts.
pub const MAX_BITS: u64 = 1 << 16;
/// Dimensions in a layout.
pub const MAX_RANK: usize = 64;
