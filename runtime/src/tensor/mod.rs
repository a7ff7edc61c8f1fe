//! Concrete layouts, and tensors in host memory.

mod geometry;
mod host;
mod scalar;

pub use geometry::Geometry;
pub use host::HostTensor;
pub use scalar::Scalar;
