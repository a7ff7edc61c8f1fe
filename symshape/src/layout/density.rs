//! Whether a layout leaves no gaps, in a given order of dimensions or in any. Each test is PyTorch's eager one.

use super::Layout;
use crate::env::ShapeEnv;
use crate::sym::{Handle, SymBool, SymInt};

/// The dimensions of the channels-last formats, innermost first.
const CHANNELS_LAST: [usize; 4] = [1, 3, 2, 0];
const CHANNELS_LAST_3D: [usize; 5] = [1, 4, 3, 2, 0];

/// The stride that the next dimension of a packed layout must have, in both of the ways that it is written.
struct Extent {
    plain: SymInt,
    /// With `max(1, size)` for each size. The two are equal unless the tensor is empty.
    clamped: SymInt,
}

impl Extent {
    fn new() -> Self {
        Self { plain: 1.into(), clamped: 1.into() }
    }

    fn grow(&mut self, size: &SymInt) {
        self.plain = &self.plain * size;
        self.clamped = &self.clamped * size.sym_max(1);
    }

    fn is_spelt(&self, stride: &SymInt) -> bool {
        *stride == self.plain || *stride == self.clamped || *stride == self.plain.sym_max(1)
    }
}

impl Layout {
    /// Whether the dimensions are packed in row-major order. Size 1 fits anywhere, and an empty tensor always passes.
    #[inline]
    pub fn is_contiguous(&self) -> SymBool {
        self.concrete_contiguity().map_or_else(|| self.symbolic_contiguity(), SymBool::from)
    }

    #[inline]
    fn concrete_contiguity(&self) -> Option<bool> {
        let (mut extent, mut packed) = (1i64, true);
        for dim in self.dims().rev() {
            let (SymInt(Handle::Constant(size)), SymInt(Handle::Constant(stride))) = dim else { return None };
            packed &= *size == 1 || *stride == extent;
            extent = extent.checked_mul(*size)?;
        }
        Some(packed || extent == 0)
    }

    fn symbolic_contiguity(&self) -> SymBool {
        let mut extent = Extent::new();
        let mut fits = Vec::new();
        for (size, stride) in self.dims().rev() {
            if !extent.is_spelt(stride) {
                fits.push(size.sym_eq(1) | stride.sym_eq(&extent.plain));
            }
            extent.grow(size);
        }
        if fits.is_empty() { true.into() } else { SymBool::all(fits) | self.is_empty() }
    }

    /// Whether this has rank 4 and is packed in the order N, H, W, C. Being empty is not enough.
    pub fn is_channels_last(&self) -> SymBool {
        self.is_packed(&CHANNELS_LAST)
    }

    /// Whether this has rank 5 and is packed in the order N, D, H, W, C. Being empty is not enough.
    pub fn is_channels_last_3d(&self) -> SymBool {
        self.is_packed(&CHANNELS_LAST_3D)
    }

    fn is_packed(&self, order: &[usize]) -> SymBool {
        if self.rank() != order.len() {
            return false.into();
        }
        let mut extent = SymInt::from(1);
        SymBool::all(order.iter().map(|dim| {
            let fits = self.sizes[*dim].sym_eq(1) | self.strides[*dim].sym_eq(&extent);
            extent = &extent * &self.sizes[*dim];
            fits
        }))
    }

    /// Whether some order of the dimensions is packed. An empty tensor always passes.
    ///
    /// The formula needs no sorting, and its size is quadratic in the rank.
    pub fn is_non_overlapping_and_dense(&self) -> SymBool {
        let mut dims: Vec<_> = self.dims().filter(|(size, _)| size.as_i64() != Some(1)).collect();
        // A dimension whose stride is the extent so far can go next, even if another could too: that other would
        // have to have size 1, or else this one would.
        let mut extent = Extent::new();
        let spelt = |dims: &[(&SymInt, &SymInt)], extent: &Extent| dims.iter().position(|dim| extent.is_spelt(dim.1));
        while let Some(at) = spelt(&dims, &extent) {
            extent.grow(dims.remove(at).0);
        }
        // In a packed order, each of the other strides is that extent, or where another dimension ends. They are
        // distinct and at least the extent, so following them down from any one leads there.
        let follows = |at: usize| {
            let (size, stride) = dims[at];
            let others = || dims.iter().enumerate().filter(|other| other.0 != at).map(|other| *other.1);
            let after_other = SymBool::any(others().map(|(n, step)| n.ge(2) & stride.sym_eq(n * step)));
            let distinct = SymBool::all(dims[..at].iter().map(|(n, step)| n.sym_eq(1) | stride.sym_ne(*step)));
            size.sym_eq(1) | (stride.sym_eq(&extent.plain) | stride.gt(&extent.plain) & after_other) & distinct
        };
        if dims.is_empty() { true.into() } else { SymBool::all((0..dims.len()).map(follows)) | self.is_empty() }
    }

    /// [`is_contiguous`](Self::is_contiguous), decided by [`ShapeEnv::guard_or_false`].
    #[track_caller]
    pub fn is_contiguous_or_false(&self, env: &mut ShapeEnv) -> bool {
        env.guard_or_false(&self.is_contiguous())
    }

    /// [`is_channels_last`](Self::is_channels_last), decided by [`ShapeEnv::guard_or_false`].
    #[track_caller]
    pub fn is_channels_last_or_false(&self, env: &mut ShapeEnv) -> bool {
        env.guard_or_false(&self.is_channels_last())
    }

    /// [`is_channels_last_3d`](Self::is_channels_last_3d), decided by [`ShapeEnv::guard_or_false`].
    #[track_caller]
    pub fn is_channels_last_3d_or_false(&self, env: &mut ShapeEnv) -> bool {
        env.guard_or_false(&self.is_channels_last_3d())
    }

    /// [`is_non_overlapping_and_dense`](Self::is_non_overlapping_and_dense), decided by [`ShapeEnv::guard_or_false`].
    #[track_caller]
    pub fn is_non_overlapping_and_dense_or_false(&self, env: &mut ShapeEnv) -> bool {
        env.guard_or_false(&self.reduced(env).is_non_overlapping_and_dense())
    }

    /// The same layout with each size and stride [`reduce`](ShapeEnv::reduce)d, so that more of them match as written.
    #[must_use]
    pub fn reduced(&self, env: &ShapeEnv) -> Self {
        let reduce = |values: &[SymInt]| values.iter().map(|value| env.reduce(value)).collect();
        Self { sizes: reduce(&self.sizes), strides: reduce(&self.strides), offset: env.reduce(&self.offset) }
    }
}
