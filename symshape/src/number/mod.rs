//! Concrete numbers, and sets of them.

mod bounds;
mod float;
mod int;
mod scalar;

pub(crate) use bounds::Bounds;
pub use int::Int;
pub use scalar::Scalar;
