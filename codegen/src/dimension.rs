//! One axis of the loop nest that a kernel walks.

use symshape::{Axis, SymInt};

/// An axis with its step in the input, in the output, and across a triangle.
///
/// A triangle keeps the elements where the sum of `slope * coordinate` is at least `k`: columns have slope 1 and rows
/// -1 for `triu`, and the reverse for `tril`. The slope is thus one more stride, and flipping, sorting and merging
/// treat it like the others. A reduced axis has no step in the output.
#[derive(Clone, Debug)]
pub(crate) struct Dimension {
    pub size: SymInt,
    pub input: SymInt,
    pub output: SymInt,
    pub slope: SymInt,
}

impl Dimension {
    /// The suffixes that name a dimension's four numbers among a kernel's parameters.
    pub const FIELDS: [&str; 4] = ["size", "x", "out", "slope"];

    pub fn from_fields([size, input, output, slope]: [SymInt; 4]) -> Self {
        Self { size, input, output, slope }
    }

    pub fn fields(&self) -> [&SymInt; 4] {
        [&self.size, &self.input, &self.output, &self.slope]
    }

    /// An axis of size 1, which stands in where a kernel needs at least one.
    pub fn unit() -> Self {
        Self::from_fields([1, 0, 0, 0].map(SymInt::from))
    }

    /// Whether the triangle's edge can cross this axis.
    pub fn is_sloped(&self) -> bool {
        self.slope.as_i64() != Some(0)
    }
}

impl From<Dimension> for Axis {
    fn from(dimension: Dimension) -> Self {
        Axis::new(dimension.size, vec![dimension.input, dimension.output, dimension.slope])
    }
}

impl From<Axis> for Dimension {
    fn from(axis: Axis) -> Self {
        let [input, output, slope] = [0, 1, 2].map(|stride| axis.strides[stride].clone());
        Self { size: axis.size, input, output, slope }
    }
}

pub(crate) fn sizes(dimensions: &[Dimension]) -> Vec<SymInt> {
    dimensions.iter().map(|dimension| dimension.size.clone()).collect()
}

pub(crate) fn numel(dimensions: &[Dimension]) -> SymInt {
    dimensions.iter().map(|dimension| &dimension.size).product()
}

/// More than the magnitude of any sum of `slope * coordinate`.
pub(crate) fn diagonals(dimensions: &[Dimension]) -> SymInt {
    dimensions.iter().filter(|dimension| dimension.is_sloped()).map(|dimension| &dimension.size).sum::<SymInt>() + 1
}

/// A bound on the magnitude of every stride and offset.
pub(crate) fn reach<'a>(axes: impl IntoIterator<Item = (&'a SymInt, &'a SymInt)>) -> SymInt {
    axes.into_iter().map(|(size, stride)| size * stride.abs()).sum()
}

/// What must fit the index width for a kernel to walk `dimensions`. Diagonals get room to be added to `k`.
pub(crate) fn extents(dimensions: &[Dimension]) -> Vec<SymInt> {
    vec![
        numel(dimensions),
        reach(dimensions.iter().map(|dimension| (&dimension.size, &dimension.input))),
        reach(dimensions.iter().map(|dimension| (&dimension.size, &dimension.output))),
        diagonals(dimensions) * 4,
    ]
}
