//! Sorting and merging the dimensions of a loop nest that walks several tensors together.

use crate::env::ShapeEnv;
use crate::sym::{SymBool, SymInt};

/// One loop: its extent, and its stride in each tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Axis {
    /// The extent.
    pub size: SymInt,
    /// The stride in each tensor.
    pub strides: Vec<SymInt>,
}

impl Axis {
    /// A loop of this extent with these strides.
    pub fn new(size: impl Into<SymInt>, strides: impl IntoIterator<Item = impl Into<SymInt>>) -> Self {
        Self { size: size.into(), strides: super::collect(strides) }
    }

    /// Whether a step along this axis is a whole pass along `inner`, in every tensor.
    fn continues(&self, inner: &Self) -> SymBool {
        SymBool::all(self.strides.iter().zip(&inner.strides).map(|(outer, stride)| outer.sym_eq(&inner.size * stride)))
    }
}

/// Sorts stably so that the greatest `strides[key]` comes first, deciding with [`ShapeEnv::guard_or_false`].
///
/// Returns false if some comparison stayed undecided; those two axes keep their order.
///
/// # Panics
/// If an axis has no stride at `key`.
#[track_caller]
pub fn sort_axes(env: &mut ShapeEnv, axes: &mut [Axis], key: usize) -> bool {
    let mut decided = true;
    for next in 1..axes.len() {
        for at in (1..=next).rev() {
            let in_order = axes[at - 1].strides[key].ge(&axes[at].strides[key]);
            if env.guard_or_false(&in_order) {
                break;
            }
            // Equal strides may go either way, so it is enough that the second is not less.
            let (before, after) = (&axes[at - 1].strides[key], &axes[at].strides[key]);
            if !env.statically_known_true(&before.le(after)) && !env.guard_or_false(&!in_order) {
                decided = false;
                break;
            }
            axes.swap(at - 1, at);
        }
    }
    decided
}

/// Joins neighbouring axes that walk as one, and drops those of size 1. The axes are outermost first, and stay so.
///
/// Axes that join whatever their sizes are go first, so that no guard is spent on whether one of them is 1.
#[track_caller]
pub fn merge_axes(env: &mut ShapeEnv, axes: Vec<Axis>) -> Vec<Axis> {
    let mut axes = merge_where(axes, |continues| continues.as_bool() == Some(true));
    axes = merge_where(axes, |continues| env.guard_or_false(continues));
    let count = axes.len();
    axes.retain(|axis| !env.guard_or_false(&axis.size.sym_eq(1)));
    if axes.len() < count { merge_where(axes, |continues| env.guard_or_false(continues)) } else { axes }
}

fn merge_where(axes: Vec<Axis>, mut holds: impl FnMut(&SymBool) -> bool) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::with_capacity(axes.len());
    for inner in axes.into_iter().filter(|axis| axis.size.as_i64() != Some(1)) {
        match merged.last_mut() {
            Some(outer) if holds(&outer.continues(&inner)) => {
                *outer = Axis { size: &outer.size * &inner.size, ..inner }
            }
            _ => merged.push(inner),
        }
    }
    merged
}
