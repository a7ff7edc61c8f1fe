//! Random input: one period of it, which repeats through the storage.

use std::cell::LazyCell;

use miette::Result;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use symshape_runtime::{DType, Element};

use super::call::{Call, Kind};

/// A prime, so that no stride falls into step with it, and an index that wraps at a power of two reads other data.
pub const PERIOD: usize = 262_139;

/// The element at each offset, modulo the period.
pub struct Pattern {
    bytes: Vec<u8>,
    elements: Vec<Element>,
}

impl Pattern {
    /// Data on which `call` has no early exit and a finite result that depends on every element.
    pub fn new(dtype: DType, call: &Call) -> Result<Self> {
        let mut random = SmallRng::seed_from_u64(0);
        let is_product = call.kind() == Some(Kind::Prod);
        let (real, imaginary) = (LazyCell::new(|| floats(1, is_product)), LazyCell::new(|| floats(2, is_product)));
        let mut pattern = Self { bytes: Vec::new(), elements: Vec::new() };
        for at in 0..PERIOD {
            let element = match (call.kind(), dtype) {
                (Some(Kind::Any), _) => Element::Int(0),
                (Some(Kind::All | Kind::Min | Kind::Prod), DType::Bool) => Element::Bool(true),
                (_, DType::Bool) => Element::Bool(random.random()),
                (Some(Kind::All | Kind::Prod), _) if dtype.is_integral() => {
                    Element::Int(random.random_range(0..100) | 1)
                }
                _ if dtype.is_integral() => Element::Int(random.random_range(0..100)),
                _ if !dtype.is_complex() => Element::Float(real[at]),
                _ if !is_product => Element::Complex(real[at], imaginary[at]),
                _ if imaginary[at] < 0.0 => Element::Complex(0.0, real[at]),
                _ => Element::Complex(real[at], 0.0),
            };
            let bits = dtype.encode(element)?;
            pattern.bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
            pattern.elements.push(dtype.decode(bits));
        }
        Ok(pattern)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn at(&self, offset: i64) -> Element {
        self.elements[offset.rem_euclid(PERIOD as i64) as usize]
    }
}

/// Values in shuffled pairs that cancel, so that a sum or a product of many periods does not overflow.
fn floats(seed: u64, is_product: bool) -> Vec<f64> {
    const PAIRS_THAT_SCALE: usize = 8;
    let mut random = SmallRng::seed_from_u64(seed);
    let mut pair = |index| match is_product {
        true if index < PAIRS_THAT_SCALE => [2.0, 0.5],
        true => [1.0, -1.0],
        false => {
            // The Box-Muller transform: normal, as PyTorch's `randn` is.
            let (radius, turn): (f64, f64) = random.random();
            let normal = (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f64::consts::TAU * turn).cos();
            [normal, -normal]
        }
    };
    let odd_one = if is_product { 1.0 } else { 1.0 / 64.0 };
    let mut values: Vec<f64> = (0..PERIOD / 2).flat_map(&mut pair).chain([odd_one]).collect();
    values.shuffle(&mut random);
    values
}
