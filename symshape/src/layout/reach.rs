//! Which offsets a layout touches: their span, their alignment, and whether any is touched twice.

use super::Layout;
use crate::env::ShapeEnv;
use crate::sym::{SymBool, SymInt};

/// Whether two indices of a layout name one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overlap {
    /// Some two do, at every point of the domain.
    Yes,
    /// No two do, at any point of the domain.
    No,
    /// It depends on the point, or neither could be shown.
    Unknown,
}

impl Layout {
    /// The least and the greatest offset of an element. They mean nothing if there is none.
    pub fn span(&self) -> (SymInt, SymInt) {
        let end = |clamp: fn(&SymInt) -> SymInt| {
            self.dims().map(|(size, stride)| (size - 1) * clamp(stride)).sum::<SymInt>() + &self.offset
        };
        (end(|stride| stride.sym_min(0)), end(|stride| stride.sym_max(0)))
    }

    /// The number of elements that a storage needs to hold this layout, counting from offset 0.
    pub fn storage_size(&self) -> SymInt {
        self.is_empty().select(0, self.span().1 + 1)
    }

    /// Whether the number of elements and every offset fit an `i32`.
    pub fn fits_32_bits(&self) -> SymBool {
        let (least, greatest) = self.span();
        self.is_empty() | self.numel().le(i32::MAX) & least.ge(i32::MIN) & greatest.le(i32::MAX)
    }

    /// The greatest power of two, up to `limit`, that is known to divide the offset at which each row starts.
    ///
    /// A row runs along the last dimension. The answer counts elements.
    pub fn row_alignment(&self, env: &ShapeEnv, limit: u64) -> u64 {
        let stepped = self.dims().rev().skip(1).filter(|(size, _)| !env.statically_known_true(&size.le(1)));
        stepped.fold(env.alignment(&self.offset, limit), |limit, (_, stride)| env.alignment(stride, limit))
    }

    /// A sufficient test that no two indices name one element: each stride's magnitude is more than the smaller ones
    /// can reach together. Dimensions of size 1 do not count, and an empty tensor passes.
    pub fn is_non_overlapping(&self) -> SymBool {
        let dims: Vec<_> = (self.dims().filter(|(size, _)| size.as_i64() != Some(1)))
            .map(|(size, stride)| (size, stride.abs(), (size - 1) * stride.abs()))
            .collect();
        let clears_the_rest = |(at, (size, step, _)): (usize, &(&SymInt, SymInt, SymInt))| {
            let others = dims.iter().enumerate().filter(|other| other.0 != at);
            let reach: SymInt = others.map(|(_, (_, other, reach))| other.le(step).select(reach, 0)).sum();
            size.sym_eq(1) | step.gt(reach)
        };
        SymBool::all(dims.iter().enumerate().map(clears_the_rest)) | self.is_empty()
    }

    /// A sufficient test that some two indices name one element.
    fn is_overlapping(&self) -> SymBool {
        let (least, greatest) = self.span();
        let stands_still = self.dims().map(|(size, stride)| size.ge(2) & stride.sym_eq(0));
        // One step along a dimension equals some steps along another.
        let pairs = self
            .dims()
            .enumerate()
            .flat_map(|a| self.dims().enumerate().filter(move |b| a.0 != b.0).map(move |b| (a.1, b.1)));
        let repeats = pairs.map(|((m, long), (n, short))| {
            m.ge(2) & short.sym_ne(0) & long.abs().lt(n * short.abs()) & (long % short).sym_eq(0)
        });
        !self.is_empty() & (SymBool::any(stands_still.chain(repeats)) | self.numel().gt(greatest - least + 1))
    }

    /// Whether two indices name one element. It records no guard.
    pub fn overlap(&self, env: &ShapeEnv) -> Overlap {
        let layout = self.reduced(env);
        if [Self::is_non_overlapping_and_dense, Self::is_non_overlapping]
            .iter()
            .any(|test| env.statically_known_true(&test(&layout)))
        {
            Overlap::No
        } else if env.statically_known_true(&layout.is_overlapping()) {
            Overlap::Yes
        } else {
            Overlap::Unknown
        }
    }
}
