//! Decides conditions under facts, trying the cheapest means first.
//!
//! | tier | file | what it does |
//! | --- | --- | --- |
//! | look up | `rewrite`, `division`, `exact` | substitutes, folds and bounds |
//! | order | `order` | replaces atoms by their bounds, greedily |
//! | refute | `search` | looks for a point |
//! | cases | `cases` | decides a choice inside a division, and starts again on each side |
//! | chain | `chain` | works back from a nonlinear inequality through multiples of facts |
//! | relate | `solver` | integer elimination, with splits and products of facts |
//!
//! Every budget counts steps, so an answer never depends on the machine.

mod cases;
mod chain;
mod division;
mod exact;
mod facts;
mod order;
mod query;
mod rewrite;
mod search;
mod solver;

pub(crate) use facts::Facts;
pub(crate) use query::{Effort, Outcome, Query};
pub(crate) use rewrite::Rewriter;
pub(crate) use search::Model;
