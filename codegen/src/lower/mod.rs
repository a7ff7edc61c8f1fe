//! Turns a plan into a kernel. Nothing here is a heuristic.
//!
//! [`parts`] has what strategies share: reading slots, computing the graph, folding, combining and storing. A strategy
//! is a file that says which thread takes which slot.
//!
//! Each states its contract: what it relies on its parameters to satisfy. The verifier proves the kernel safe from the
//! contract, and the contract from the host program.

mod columns;
mod empty;
mod fill;
mod flat;
mod parts;
mod pooled;
mod rows;
mod staged;
mod strided;
mod tiled;
mod turned;

use self::parts::Frame;
use crate::Error;
use crate::ir::{Builder, Function};
use crate::plan::{Plan, Strategy};

pub(crate) fn lower(plan: &Plan) -> Result<Function, Error> {
    let mut b = Builder::new(plan.shape.threads * plan.cluster(), plan.cluster(), plan.width)?;
    let frame = Frame::declare(&mut b, plan);
    match &plan.shape.strategy {
        Strategy::Fill(shape) => fill::lower(&mut b, &frame, *shape),
        Strategy::Flat(shape) => flat::lower(&mut b, &frame, *shape),
        Strategy::Strided(shape) => strided::lower(&mut b, &frame, *shape),
        Strategy::Tiled(shape) => tiled::lower(&mut b, &frame, shape),
        Strategy::Rows(shape) => rows::lower(&mut b, &frame, *shape),
        Strategy::Columns(shape) => columns::lower(&mut b, &frame, *shape),
        Strategy::Turned(shape) => turned::lower(&mut b, &frame, *shape),
        Strategy::Pooled(shape) => pooled::lower(&mut b, &frame, *shape),
        Strategy::Staged(shape) => staged::lower(&mut b, &frame, *shape),
        Strategy::Empty => empty::lower(&mut b, &frame),
    }
    Ok(Function { dependent: plan.dependent, resident: plan.shape.strategy.resident(), ..b.finish()? })
}
