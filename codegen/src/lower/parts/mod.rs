//! The parts that a strategy is put together from, each built on those above it.
//!
//! | part | its job |
//! | --- | --- |
//! | `number`, `arithmetic` | an element in registers, and functions of it |
//! | `frame` | the kernel's parameters, and what is computed once a thread |
//! | `body` | the tensors' views, and the graph at one point |
//! | `span` | an input as one array, gaps and all |
//! | `mask`, `batch`, `store` | reading and writing slots |
//! | `totals`, `exchange` | a reduction's state, in registers and in memory |
//! | `bytes`, `pairs` | folding narrow elements several to an instruction |
//! | `sweep` | one pass over a batch of slots |
//! | `run` | a stretch of one line: its head, its slots and its tail |
//! | `shifted`, `teams` | going down rows, with slots across the results |
//! | `passes` | the passes in turn, within a block and across blocks |

mod arithmetic;
mod batch;
mod body;
mod bytes;
mod exchange;
mod frame;
pub(super) mod mask;
mod number;
mod pairs;
mod passes;
mod run;
mod shifted;
mod span;
mod store;
mod sweep;
mod teams;
mod totals;

pub(super) use self::batch::{Batch, Slot};
pub(super) use self::body::{Body, with};
pub(super) use self::exchange::Exchange;
pub(super) use self::frame::Frame;
pub(super) use self::passes::{Blocks, Crew, Sharers, run_passes};
pub(super) use self::run::{Run, Share};
pub(super) use self::shifted::Shifted;
pub(super) use self::span::Span;
pub(super) use self::store::store_results;
pub(super) use self::sweep::{Sweep, Visit, Work};
pub(super) use self::teams::{Owner, Teams};
pub(super) use self::totals::Totals;
