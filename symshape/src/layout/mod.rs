//! Sizes, strides and an offset: one implementation for concrete and symbolic tensors.

mod axes;
mod density;
mod reach;
mod reshape;
mod views;

pub use axes::{Axis, merge_axes, sort_axes};
pub use reach::Overlap;
pub use views::broadcast_shapes;

use crate::error::{Error, Result};
use crate::limits::MAX_RANK;
use crate::sym::{SymBool, SymInt};

/// Where a tensor's elements lie: the one at `index` is at `offset + sum(index[d] * strides[d])`, in elements.
///
/// Sizes are taken not to be negative. Strides may be zero or negative.
///
/// ```
/// use symshape::{Layout, ShapeEnv};
///
/// let mut env = ShapeEnv::new();
/// let n = env.unbacked("n", 0..)?;
/// let turned = Layout::contiguous([n.clone(), 8.into()]).transpose(0, 1)?;
/// assert!(env.statically_known_true(&turned.is_non_overlapping_and_dense()));
/// assert!(!env.statically_known_true(&turned.is_contiguous()));
/// # Ok::<(), symshape::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    sizes: Vec<SymInt>,
    strides: Vec<SymInt>,
    offset: SymInt,
}

fn collect(values: impl IntoIterator<Item = impl Into<SymInt>>) -> Vec<SymInt> {
    values.into_iter().map(Into::into).collect()
}

impl Layout {
    /// A layout with offset 0. It is an error if the lengths differ, or a size is a negative constant.
    pub fn new(
        sizes: impl IntoIterator<Item = impl Into<SymInt>>,
        strides: impl IntoIterator<Item = impl Into<SymInt>>,
    ) -> Result<Self, Error> {
        let (sizes, strides) = (collect(sizes), collect(strides));
        if sizes.len() != strides.len() {
            let counts = format!("{} sizes but {} strides", sizes.len(), strides.len());
            return Err(Error::Layout(format!("the layout has {counts}; give one stride for each size")));
        }
        check_sizes(&sizes)?;
        strides.iter().find_map(|stride| stride.0.error()).map_or(Ok(Self { sizes, strides, offset: 0.into() }), Err)
    }

    /// The row-major layout, in which each stride is the product of the sizes after it.
    pub fn contiguous(sizes: impl IntoIterator<Item = impl Into<SymInt>>) -> Self {
        let sizes = collect(sizes);
        let mut strides = vec![SymInt::from(1); sizes.len()];
        for at in (1..sizes.len()).rev() {
            strides[at - 1] = &strides[at] * &sizes[at];
        }
        Self { sizes, strides, offset: 0.into() }
    }

    /// The same sizes and strides at another offset.
    #[must_use]
    pub fn with_offset(self, offset: impl Into<SymInt>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// The extent of each dimension.
    pub fn sizes(&self) -> &[SymInt] {
        &self.sizes
    }

    /// The distance between neighbours along each dimension.
    pub fn strides(&self) -> &[SymInt] {
        &self.strides
    }

    /// Where the element at index zero lies.
    pub fn offset(&self) -> &SymInt {
        &self.offset
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    /// The number of elements.
    pub fn numel(&self) -> SymInt {
        self.sizes.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> SymBool {
        SymBool::any(self.sizes.iter().map(|size| size.sym_eq(0)))
    }

    fn dims(&self) -> impl DoubleEndedIterator<Item = (&SymInt, &SymInt)> + ExactSizeIterator + Clone {
        self.sizes.iter().zip(&self.strides)
    }
}

fn check_sizes(sizes: &[SymInt]) -> Result<()> {
    if sizes.len() > MAX_RANK {
        return Err(Error::Layout(format!("the rank {} is over the limit of {MAX_RANK}", sizes.len())));
    }
    match sizes.iter().find(|size| size.0.value().as_constant().is_some_and(crate::Int::is_negative)) {
        Some(size) => Err(Error::Layout(format!("the size {size} is negative"))),
        None => sizes.iter().find_map(|size| size.0.error()).map_or(Ok(()), Err),
    }
}

/// The index of a dimension that may be counted from the end.
fn resolve(dim: i64, rank: usize) -> Result<usize> {
    let index = usize::try_from(if dim < 0 { dim + rank as i64 } else { dim }).ok().filter(|index| *index < rank);
    index.ok_or_else(|| match rank {
        0 => Error::Layout(format!("there is no dimension {dim}: the layout has none")),
        _ => Error::Layout(format!("there is no dimension {dim}; use one from -{rank} to {}", rank - 1)),
    })
}
