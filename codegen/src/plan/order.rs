//! Puts dimensions in memory order: strides made positive, sorted, and merged where they can be.

use std::ops::Range;

use symshape::{Axis, Layout, SymBool, SymInt, merge_axes, sort_axes};

use super::planner::{Planner, Pointer};
use crate::Error;
use crate::dimension::{self, Dimension};

/// The first element of a walk, in the input, in the output and on the triangle.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub input: Pointer,
    pub output: Pointer,
    pub k: SymInt,
}

/// One step of the host's ordering, which claims to leave the ends of both tensors' walks where they were.
#[derive(Clone, Debug)]
pub(crate) struct Rearrangement {
    /// What the step branches on.
    pub tests: Vec<SymBool>,
    /// Its own among the planner's definitions.
    pub definitions: Range<usize>,
    /// The input's and the output's part that it works on, before it and after it.
    pub parts: [[Layout; 2]; 2],
}

/// Whose strides give the order.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Input = 0,
    Output = 1,
}

impl Key {
    fn of(self, dimension: &Dimension) -> &SymInt {
        dimension.fields()[1 + self as usize]
    }
}

impl Origin {
    /// Walks `dimension` from its far end wherever `flip` holds.
    fn flip(&mut self, dimension: &mut Dimension, flip: &SymBool) {
        let steps = flip.select(&dimension.size - 1, 0);
        self.input.offset = &self.input.offset + &steps * &dimension.input;
        self.output.offset = &self.output.offset + &steps * &dimension.output;
        self.k = &self.k - &steps * &dimension.slope;
        for stride in [&mut dimension.input, &mut dimension.output, &mut dimension.slope] {
            *stride = flip.select(-&*stride, &*stride);
        }
    }

    /// The parts of the input and of the output that `dimensions` walk from here.
    fn parts(&self, dimensions: &[Dimension]) -> Result<[Layout; 2], Error> {
        let part = |field: usize, pointer: &Pointer| {
            let strides = dimensions.iter().map(|dimension| dimension.fields()[field]);
            Layout::new(dimension::sizes(dimensions), strides).map(|layout| layout.with_offset(&pointer.offset))
        };
        Ok([part(1, &self.input)?, part(2, &self.output)?])
    }

    /// `k`, limited to the diagonals that `dimensions` have.
    pub fn k(&self, dimensions: &[Dimension]) -> SymInt {
        let diagonals = dimension::diagonals(dimensions);
        if self.k.as_i64() == Some(0) { 0.into() } else { self.k.sym_min(&diagonals).sym_max(-&diagonals) }
    }
}

fn merged(planner: &mut Planner, dimensions: Vec<Dimension>) -> Vec<Dimension> {
    merge_axes(planner.env, dimensions.into_iter().map(Axis::from).collect()).into_iter().map(Dimension::from).collect()
}

/// Orders dimensions of size 1 or more, outermost first, with those of stride 0 before all others.
///
/// Where neither facts nor hints give the order, the host finds it at each call, and `name` names its results.
pub(super) fn order(
    planner: &mut Planner,
    name: &str,
    dimensions: Vec<Dimension>,
    key: Key,
    origin: &mut Origin,
) -> Result<Vec<Dimension>, Error> {
    let (mut ordered, mut strided, mut signs_known) = (Vec::new(), Vec::new(), true);
    for mut dimension in merged(planner, dimensions) {
        let stride = key.of(&dimension).clone();
        if planner.env.guard_or_false(&stride.lt(0)) {
            origin.flip(&mut dimension, &true.into());
        } else if !planner.env.guard_or_false(&stride.ge(0)) {
            signs_known = false;
        } else if planner.env.guard_or_false(&stride.sym_eq(0)) {
            let zero = SymInt::from(0);
            ordered.push(match key {
                Key::Input => Dimension { input: zero, ..dimension },
                Key::Output => Dimension { output: zero, ..dimension },
            });
            continue;
        }
        strided.push(Axis::from(dimension));
    }
    let sorted = signs_known && sort_axes(planner.env, &mut strided, key as usize);
    let strided = strided.into_iter().map(Dimension::from).collect();
    ordered = merged(planner, ordered);
    ordered.extend(if sorted { merged(planner, strided) } else { on_host(planner, name, strided, key, origin)? });
    Ok(ordered)
}

/// Flips, sorts and merges at each call. The rank stays as it is, padded with dimensions of size 1.
fn on_host(
    planner: &mut Planner,
    name: &str,
    mut dimensions: Vec<Dimension>,
    key: Key,
    origin: &mut Origin,
) -> Result<Vec<Dimension>, Error> {
    let mut step = 0;
    // Gives each field of `either` or `or` a name of its own, so that a chain of selections stays short.
    let mut pick = |planner: &mut Planner, test: &SymBool, either: &Dimension, or: &Dimension| {
        step += 1;
        let mut fields = Dimension::unit().fields().map(SymInt::clone);
        for (field, picked) in fields.iter_mut().enumerate() {
            let (either, or) = (either.fields()[field], or.fields()[field]);
            let name = format!("{name}{step}_{}", Dimension::FIELDS[field]);
            *picked = if either == or { or.clone() } else { planner.define(&name, test.select(either, or))? };
        }
        Ok::<_, Error>(Dimension::from_fields(fields))
    };
    for axis in 0..dimensions.len() {
        let (stride, unit) = (key.of(&dimensions[axis]).clone(), dimensions[axis].size.sym_eq(1));
        rearrange(
            planner,
            origin,
            &mut dimensions[axis..=axis],
            &[stride.lt(0), unit.clone()],
            |planner, origin, part| {
                let dimension = &mut part[0];
                origin.flip(dimension, &stride.lt(0));
                *if let Key::Input = key { &mut dimension.input } else { &mut dimension.output } = stride.abs();
                *dimension = pick(planner, &unit, &Dimension::unit(), dimension)?;
                origin.input.offset = planner.define(&format!("{name}_x_offset{axis}"), origin.input.offset.clone())?;
                origin.output.offset =
                    planner.define(&format!("{name}_out_offset{axis}"), origin.output.offset.clone())?;
                Ok(())
            },
        )?;
    }
    for sorted in 1..dimensions.len() {
        for inner in (1..=sorted).rev() {
            let (a, b) = (dimensions[inner - 1].clone(), dimensions[inner].clone());
            let swap = [key.of(&a).sym_ne(0) & (key.of(&b).sym_eq(0) | key.of(&a).lt(key.of(&b)))];
            rearrange(planner, origin, &mut dimensions[inner - 1..=inner], &swap, |planner, _, pair| {
                (pair[0], pair[1]) = (pick(planner, &swap[0], &b, &a)?, pick(planner, &swap[0], &a, &b)?);
                Ok(())
            })?;
        }
    }
    for inner in 1..dimensions.len() {
        let (a, b) = (dimensions[inner - 1].clone(), dimensions[inner].clone());
        let continues =
            a.fields().into_iter().zip(b.fields()).skip(1).map(|(outer, inner)| outer.sym_eq(&b.size * inner));
        let merge = [SymBool::all(continues)];
        rearrange(planner, origin, &mut dimensions[inner - 1..=inner], &merge, |planner, _, pair| {
            pair[0] = pick(planner, &merge[0], &Dimension::unit(), &a)?;
            pair[1] = pick(planner, &merge[0], &Dimension { size: &a.size * &b.size, ..b.clone() }, &b)?;
            Ok(())
        })?;
    }
    Ok(dimensions)
}

/// Changes `part`, and notes the step for the verifier.
fn rearrange(
    planner: &mut Planner,
    origin: &mut Origin,
    part: &mut [Dimension],
    tests: &[SymBool],
    change: impl FnOnce(&mut Planner, &mut Origin, &mut [Dimension]) -> Result<(), Error>,
) -> Result<(), Error> {
    let (first, before) = (planner.definitions.len(), origin.parts(part)?);
    change(planner, origin, part)?;
    let (definitions, parts) = (first..planner.definitions.len(), [before, origin.parts(part)?]);
    planner.rearrangements.push(Rearrangement { tests: tests.to_vec(), definitions, parts });
    Ok(())
}
