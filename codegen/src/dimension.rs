//! One axis of the loop nest that a kernel walks.

use std::ops::{Index, IndexMut};

use serde::Serialize;
use symshape::{Axis, SymInt};

use crate::graph::TrackId;

/// A size, and the step that each [track](crate::graph::Track) takes along it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Dimension<T = SymInt> {
    pub size: T,
    pub steps: Vec<T>,
}

impl Dimension {
    /// An axis along which none of `tracks` moves.
    pub fn still(size: impl Into<SymInt>, tracks: usize) -> Self {
        Self { size: size.into(), steps: vec![0.into(); tracks] }
    }

    pub fn with_step(mut self, track: TrackId, step: impl Into<SymInt>) -> Self {
        self[track] = step.into();
        self
    }

    /// Whether a track's step is anything but the constant 0.
    pub fn moves(&self, track: TrackId) -> bool {
        self[track].as_i64() != Some(0)
    }
}

impl<T> Index<TrackId> for Dimension<T> {
    type Output = T;

    fn index(&self, track: TrackId) -> &T {
        &self.steps[track.0]
    }
}

impl<T> IndexMut<TrackId> for Dimension<T> {
    fn index_mut(&mut self, track: TrackId) -> &mut T {
        &mut self.steps[track.0]
    }
}

impl From<Dimension> for Axis {
    fn from(dimension: Dimension) -> Self {
        Axis::new(dimension.size, dimension.steps)
    }
}

impl From<Axis> for Dimension {
    fn from(axis: Axis) -> Self {
        Self { size: axis.size, steps: axis.strides }
    }
}

pub(crate) fn sizes(dimensions: &[Dimension]) -> Vec<SymInt> {
    dimensions.iter().map(|dimension| dimension.size.clone()).collect()
}

pub(crate) fn numel(dimensions: &[Dimension]) -> SymInt {
    dimensions.iter().map(|dimension| &dimension.size).product()
}

/// A track's steps along every dimension but `axis`.
pub(crate) fn steps_across(dimensions: &[Dimension], axis: usize, track: TrackId) -> impl Iterator<Item = &SymInt> {
    dimensions.iter().enumerate().filter(move |(other, _)| *other != axis).map(move |(_, dimension)| &dimension[track])
}

/// How far a track has moved at these coordinates. Any that are left out are 0.
pub(crate) fn dot(at: &[SymInt], dimensions: &[Dimension], track: TrackId) -> SymInt {
    at.iter().zip(dimensions).map(|(coordinate, dimension)| coordinate * &dimension[track]).sum()
}

/// The elements from a track's first to its last, where no step is negative.
pub(crate) fn span(dimensions: &[Dimension], track: TrackId) -> SymInt {
    dimensions.iter().map(|dimension| (&dimension.size - 1) * &dimension[track]).sum::<SymInt>() + 1
}

/// More than the distance that a mask's edge can move.
pub(crate) fn diagonals(dimensions: &[Dimension], edge: TrackId) -> SymInt {
    dimensions.iter().filter(|dimension| dimension.moves(edge)).map(|dimension| &dimension.size).sum::<SymInt>() + 1
}

/// A bound on the magnitude of every stride and offset.
pub(crate) fn reach<'a>(axes: impl IntoIterator<Item = (&'a SymInt, &'a SymInt)>) -> SymInt {
    axes.into_iter().map(|(size, stride)| size * stride.abs()).sum()
}

/// The [`reach`] of one track.
pub(crate) fn reach_of(dimensions: &[Dimension], track: TrackId) -> SymInt {
    reach(dimensions.iter().map(|dimension| (&dimension.size, &dimension[track])))
}
