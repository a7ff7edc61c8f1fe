//! Plans kernels from symbolic layouts.

pub mod aot;
mod dtype;

pub use dtype::{DType, Element, TypeError};
