//! The sizes, strides and offset of one tensor, as numbers.

use std::fmt;
use std::ops::Range;

use symshape_codegen::MAX_RANK;

use crate::{Error, Result};

/// A concrete layout: sizes, and strides and an offset in elements. Strides may be zero or negative.
///
/// It lives on the stack, and making one checks that its arithmetic fits 64 bits.
///
/// ```
/// # use symshape_runtime::Geometry;
/// let flipped = Geometry::new(&[2, 3], &[-3, 1])?.with_offset(3)?;
/// assert_eq!(flipped.offsets().collect::<Vec<_>>(), [3, 4, 5, 0, 1, 2]);
/// # Ok::<(), symshape_runtime::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Geometry {
    rank: usize,
    sizes: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    offset: i64,
    numel: i64,
    /// The least offset of an element, and one past the greatest; equal when there is no element.
    reach: (i64, i64),
    row_major: bool,
}

impl Geometry {
    /// A layout whose first element is the first of its storage.
    ///
    /// # Errors
    /// If the lists differ in length or are too long, a size is negative, or an offset overflows.
    pub fn new(sizes: &[i64], strides: &[i64]) -> Result<Self> {
        if sizes.len() != strides.len() {
            return Err(Error::StrideCount { sizes: sizes.len(), strides: strides.len() });
        }
        let mut geometry = Self::contiguous(sizes)?;
        geometry.row_major = geometry.same_steps(strides);
        geometry.strides[..sizes.len()].copy_from_slice(strides);
        if !geometry.row_major {
            geometry.reach = reach(sizes, strides).ok_or(Error::Overflow)?;
        }
        Ok(geometry)
    }

    /// The row-major layout of `sizes`.
    ///
    /// # Errors
    /// If there are too many sizes, one is negative, or their product overflows.
    #[inline]
    pub fn contiguous(sizes: &[i64]) -> Result<Self> {
        let rank = sizes.len();
        if rank > MAX_RANK {
            return Err(Error::Rank(rank));
        }
        let (zeros, reach) = ([0; MAX_RANK], (0, 0));
        let mut geometry = Self { rank, sizes: zeros, strides: zeros, offset: 0, numel: 0, reach, row_major: true };
        let mut step = Some(1_i64);
        for (dim, &size) in sizes.iter().enumerate().rev() {
            if size < 0 {
                return Err(Error::NegativeSize { dim, size });
            }
            (geometry.sizes[dim], geometry.strides[dim]) = (size, step.unwrap_or(0));
            step = step.and_then(|step| step.checked_mul(size.max(1)));
        }
        if !sizes.contains(&0) {
            let Some(numel) = step else { return Err(Error::Overflow) };
            (geometry.numel, geometry.reach.1) = (numel, numel);
        }
        Ok(geometry)
    }

    /// The same layout, with its first element `offset` elements into the storage.
    ///
    /// # Errors
    /// If an element's offset overflows.
    pub fn with_offset(self, offset: i64) -> Result<Self> {
        let shift = |end: i64| end.checked_sub(self.offset)?.checked_add(offset);
        let reach = shift(self.reach.0).zip(shift(self.reach.1)).ok_or(Error::Overflow)?;
        Ok(Self { offset, reach, ..self })
    }

    /// The number of dimensions.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The size of each dimension.
    #[inline]
    pub fn sizes(&self) -> &[i64] {
        &self.sizes[..self.rank]
    }

    /// The step of each dimension, in elements.
    #[inline]
    pub fn strides(&self) -> &[i64] {
        &self.strides[..self.rank]
    }

    /// Where in the storage the element with all indices zero lies.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> u64 {
        self.numel.unsigned_abs()
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.row_major
    }

    /// The shortest run of the storage that holds every element.
    #[inline]
    pub fn reach(&self) -> Range<i64> {
        self.reach.0..self.reach.1
    }

    /// Each element's place in the storage, in row-major order of the indices.
    pub fn offsets(&self) -> impl Iterator<Item = i64> + use<> {
        let geometry = *self;
        let (mut index, mut next) = ([0; MAX_RANK], geometry.offset);
        (0..geometry.numel).map(move |_| {
            let current = next;
            for dim in (0..geometry.rank).rev() {
                if index[dim] + 1 < geometry.sizes[dim] {
                    index[dim] += 1;
                    next += geometry.strides[dim];
                    break;
                }
                next -= std::mem::take(&mut index[dim]) * geometry.strides[dim];
            }
            current
        })
    }

    /// The strides as host programs take them: zero where no step is ever made.
    pub(crate) fn steps(&self) -> impl Iterator<Item = i64> {
        let dims = self.sizes().iter().zip(self.strides());
        dims.map(|(&size, &stride)| if size == 1 || self.numel == 0 { 0 } else { stride })
    }

    /// Whether `strides` would put every element where this layout does.
    pub(crate) fn same_steps(&self, strides: &[i64]) -> bool {
        let mut dims = self.sizes().iter().zip(self.strides()).zip(strides);
        self.numel == 0 || dims.all(|((&size, ours), theirs)| size == 1 || ours == theirs)
    }

    /// Checks that a storage of `len` elements holds every element of `tensor`.
    pub(crate) fn check_within(&self, tensor: &'static str, len: usize) -> Result<()> {
        let (first, end) = self.reach;
        if self.numel == 0 || (first >= 0 && end.unsigned_abs() <= len as u64) {
            return Ok(());
        }
        Err(Error::OutOfBounds { tensor, first, last: end - 1, len })
    }
}

/// The reach of a layout that has elements, from its first one. Its length fits an `i64` too.
fn reach(sizes: &[i64], strides: &[i64]) -> Option<(i64, i64)> {
    let (mut low, mut high) = (0_i64, 1_i64);
    for (size, &stride) in sizes.iter().zip(strides) {
        let end = if stride < 0 { &mut low } else { &mut high };
        *end = end.checked_add((size - 1).checked_mul(stride)?)?;
    }
    high.checked_sub(low).map(|_| (low, high))
}

impl fmt::Debug for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Geometry");
        fields.field("sizes", &self.sizes()).field("strides", &self.strides()).field("offset", &self.offset).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reach_and_contiguity_ignore_strides_that_are_never_stepped() {
        let check = |sizes: &[i64], strides: &[i64], reach: Range<i64>, contiguous: bool| {
            let geometry = Geometry::new(sizes, strides).unwrap();
            assert_eq!((geometry.reach(), geometry.is_contiguous()), (reach, contiguous), "{geometry:?}");
        };
        check(&[], &[], 0..1, true);
        check(&[2, 1, 3], &[3, i64::MIN, 1], 0..6, true);
        check(&[2, 3], &[-4, 1], -4..3, false);
        check(&[5, 3], &[0, 2], 0..5, false);
        check(&[i64::MAX, 0, i64::MAX], &[i64::MAX, 7, i64::MIN], 0..0, true);
    }

    #[test]
    fn impossible_layouts_are_refused() {
        assert!(matches!(Geometry::contiguous(&[1 << 32, 1 << 31]), Err(Error::Overflow)));
        assert!(matches!(Geometry::new(&[3], &[i64::MAX]), Err(Error::Overflow)));
        assert!(matches!(Geometry::new(&[2, 2], &[i64::MAX - 1, i64::MIN]), Err(Error::Overflow)));
        assert!(matches!(Geometry::contiguous(&[2]).unwrap().with_offset(i64::MAX), Err(Error::Overflow)));
        assert!(matches!(Geometry::contiguous(&[0, -2]), Err(Error::NegativeSize { dim: 1, size: -2 })));
        assert!(matches!(Geometry::contiguous(&[1; MAX_RANK + 1]), Err(Error::Rank(_))));
        assert!(matches!(Geometry::new(&[2, 2], &[1]), Err(Error::StrideCount { sizes: 2, strides: 1 })));
    }

    #[test]
    fn a_layout_must_stay_inside_its_storage_at_both_ends() {
        let flipped = |offset| Geometry::new(&[4], &[-1]).unwrap().with_offset(offset).unwrap();
        assert!(flipped(3).check_within("input", 4).is_ok());
        assert!(flipped(2).check_within("input", 4).is_err());
        assert!(flipped(4).check_within("input", 4).is_err());
    }
}
