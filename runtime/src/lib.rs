//! Compiles, caches and launches kernels.

pub mod prim;
