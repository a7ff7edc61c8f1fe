//! Concrete index arithmetic: [`Dim`] for a fixed rank, and the same functions over slices for any rank.
//!
//! Nothing here allocates. The arithmetic is plain `i64`, so the caller keeps it in range; [`checked_product`] and
//! [`Layout`](crate::Layout) are for sizes that are not yet trusted. Slices that go together have one length.

use std::fmt;
use std::ops::{Add, Deref, DerefMut, Mul};

/// Which coordinate changes fastest as the linear index grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last, as in C.
    RowMajor,
    /// The first, as in Fortran.
    ColumnMajor,
}

/// What becomes of a linear index past the last element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Excess {
    /// It wraps round to the first.
    Wrap,
    /// The slowest coordinate keeps it, and so passes its extent.
    Keep,
}

/// The product, which is 1 for rank 0.
#[inline]
pub fn product(extents: &[i64]) -> i64 {
    if extents.contains(&0) { 0 } else { extents.iter().product() }
}

/// The product, unless it overflows.
pub fn checked_product(extents: &[i64]) -> Option<i64> {
    if extents.contains(&0) {
        Some(0)
    } else {
        extents.iter().try_fold(1i64, |product, extent| product.checked_mul(*extent))
    }
}

/// The offset of `index`: the sum of each coordinate times its stride.
#[inline]
pub fn linearize(index: &[i64], strides: &[i64]) -> i64 {
    debug_assert_eq!(index.len(), strides.len());
    index.iter().zip(strides).map(|(coordinate, stride)| coordinate * stride).sum()
}

/// Whether each coordinate is at least 0 and less than its extent.
#[inline]
pub fn contained(index: &[i64], extents: &[i64]) -> bool {
    index.len() == extents.len()
        && index.iter().zip(extents).all(|(coordinate, extent)| (0..*extent).contains(coordinate))
}

/// The dimensions, fastest first.
fn fastest_first(rank: usize, order: Order) -> impl Iterator<Item = usize> {
    (0..rank).map(move |at| if order == Order::RowMajor { rank - 1 - at } else { at })
}

/// Writes the strides that pack `extents` in this order.
pub fn packed_strides(extents: &[i64], order: Order, strides: &mut [i64]) {
    let (mut stride, mut previous) = (1, 1);
    for dim in fastest_first(extents.len(), order) {
        stride *= previous;
        (strides[dim], previous) = (stride, extents[dim]);
    }
}

/// Writes for each extent the product of those before it.
pub fn exclusive_prefix_product(extents: &[i64], products: &mut [i64]) {
    packed_strides(extents, Order::ColumnMajor, products);
}

/// Sets the stride of each dimension of extent 1 to 0.
pub fn normalize_strides(extents: &[i64], strides: &mut [i64]) {
    strides.iter_mut().zip(extents).filter(|(_, extent)| **extent == 1).for_each(|(stride, _)| *stride = 0);
}

/// Writes the coordinates of a linear index. A dimension of extent 0 gets the coordinate 0.
#[inline]
pub fn delinearize(mut linear: i64, extents: &[i64], order: Order, excess: Excess, index: &mut [i64]) {
    for (count, dim) in fastest_first(extents.len(), order).enumerate() {
        let keeps = excess == Excess::Keep && count + 1 == extents.len();
        let extent = extents[dim].max(1);
        index[dim] = if keeps { linear } else { linear.rem_euclid(extent) };
        linear = linear.div_euclid(extent);
    }
}

/// `N` extents, strides or coordinates. It dereferences to a slice.
///
/// ```
/// use symshape::dim::{Dim, Excess, Order};
///
/// let extents = Dim::from([2, 3, 4]);
/// let index = extents.delinearize(17, Order::RowMajor, Excess::Wrap);
/// assert_eq!(index.to_string(), "(1, 1, 1)");
/// assert_eq!(index.linearize(&extents.packed_strides(Order::RowMajor)), 17);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dim<const N: usize>([i64; N]);

impl<const N: usize> Dim<N> {
    /// One value, repeated.
    pub const fn splat(value: i64) -> Self {
        Self([value; N])
    }

    /// `head` followed by `tail`, whose rank must be one less for this to compile.
    pub fn cons<const M: usize>(head: i64, tail: Dim<M>) -> Self {
        const { assert!(M + 1 == N, "the tail's rank must be one less") };
        Self(std::array::from_fn(|at| if at == 0 { head } else { tail[at - 1] }))
    }

    /// The `M` values from `START` on, which must exist for this to compile.
    pub fn slice<const START: usize, const M: usize>(&self) -> Dim<M> {
        const { assert!(START + M <= N, "the slice must lie within the rank") };
        Dim(std::array::from_fn(|at| self[START + at]))
    }

    fn written(mut self, write: impl FnOnce(&mut [i64])) -> Self {
        write(&mut self);
        self
    }

    /// See [`product`].
    pub fn product(&self) -> i64 {
        product(self)
    }

    /// See [`linearize`].
    pub fn linearize(&self, strides: &Self) -> i64 {
        linearize(self, strides)
    }

    /// See [`contained`].
    pub fn contained(&self, extents: &Self) -> bool {
        contained(self, extents)
    }

    /// See [`packed_strides`].
    #[must_use]
    pub fn packed_strides(&self, order: Order) -> Self {
        self.written(|strides| packed_strides(self, order, strides))
    }

    /// See [`exclusive_prefix_product`].
    #[must_use]
    pub fn exclusive_prefix_product(&self) -> Self {
        self.written(|products| exclusive_prefix_product(self, products))
    }

    /// These strides, with 0 for each dimension of extent 1.
    #[must_use]
    pub fn normalize_strides(&self, extents: &Self) -> Self {
        self.written(|strides| normalize_strides(extents, strides))
    }

    /// The coordinates of a linear index within these extents. See [`delinearize`].
    #[must_use]
    pub fn delinearize(&self, linear: i64, order: Order, excess: Excess) -> Self {
        self.written(|index| delinearize(linear, self, order, excess, index))
    }
}

impl<const N: usize> Default for Dim<N> {
    fn default() -> Self {
        Self::splat(0)
    }
}

impl<const N: usize> From<[i64; N]> for Dim<N> {
    fn from(values: [i64; N]) -> Self {
        Self(values)
    }
}

impl<const N: usize> From<Dim<N>> for [i64; N] {
    fn from(dim: Dim<N>) -> Self {
        dim.0
    }
}

impl<const N: usize> Deref for Dim<N> {
    type Target = [i64];
    fn deref(&self) -> &[i64] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Dim<N> {
    fn deref_mut(&mut self) -> &mut [i64] {
        &mut self.0
    }
}

impl<const N: usize> Add for Dim<N> {
    type Output = Self;
    fn add(self, rhs: Self) -> Self {
        Self(std::array::from_fn(|at| self[at] + rhs[at]))
    }
}

impl<const N: usize> Mul for Dim<N> {
    type Output = Self;
    fn mul(self, rhs: Self) -> Self {
        Self(std::array::from_fn(|at| self[at] * rhs[at]))
    }
}

impl<const N: usize> fmt::Display for Dim<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(")?;
        for (at, value) in self.iter().enumerate() {
            write!(f, "{}{value}", if at == 0 { "" } else { ", " })?;
        }
        f.write_str(")")
    }
}
