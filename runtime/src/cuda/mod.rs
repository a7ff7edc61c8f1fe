//! The CUDA driver: finding it, borrowing a context, loading and launching kernels.

mod context;
mod driver;
mod queue;

pub use context::Card;
pub(crate) use context::{Context, Module};
pub use driver::{Driver, driver};
pub use queue::Queue;
