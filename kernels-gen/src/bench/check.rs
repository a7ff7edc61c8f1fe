//! Compares a sample of the GPU's result with the reference.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use miette::{Result, bail};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use symshape_runtime::{DType, Element, Geometry};

use super::call::{Call, Kind, View};
use super::data::{PERIOD, Pattern};
use super::memory::{Arena, Placed, Tensor};
use super::reference::{Expected, Source, unravel};

/// Roughly the elements that the reference may visit for one case.
const BUDGET: i64 = 4_000_000;
/// Sampled elements come in runs, which span several vectors and threads.
const RUN: i64 = 64;
const MAX_SAMPLES: i64 = 256 * RUN;
const PAGE_BYTES: usize = 4096;

/// Checks the first and the last elements of the result, and runs of others.
pub fn result(call: &Call, pattern: &Pattern, placed: &Placed, arena: &Arena) -> Result<()> {
    let mut output = Reader { arena, tensor: &placed.output, pages: HashMap::new() };
    sample(call, pattern, (placed.input.dtype, &placed.input.geometry), output.tensor.dtype, |index| output.get(index))
}

/// Checks elements of the result, which `fetch` gives by their row-major index.
fn sample(
    call: &Call,
    pattern: &Pattern,
    (dtype, input): (DType, &Geometry),
    output_dtype: DType,
    mut fetch: impl FnMut(i64) -> Result<Element>,
) -> Result<()> {
    let source = Source::new(pattern, dtype, input, call.view);
    let count = |reduction, reduced| source.sizes(reduction, reduced).iter().product::<i64>();
    let (outputs, cost) =
        call.reduction.as_ref().map_or((input.numel() as i64, 1), |r| (count(r, false), count(r, true)));
    let samples = (BUDGET / cost.clamp(1, PERIOD as i64)).min(MAX_SAMPLES);
    let run = (samples / 8).clamp(1, RUN).min(outputs);

    let mut random = SmallRng::seed_from_u64(0);
    let mut starts = vec![0, outputs - run];
    for turn in 2..samples.min(4 * outputs) / run {
        let mut start = random.random_range(0..outputs);
        // Every other run of a triangle straddles its edge.
        if let (View::Triangle { k, .. }, None, [.., rows, columns], 0) =
            (call.view, &call.reduction, input.sizes(), turn % 2)
        {
            start += (start / columns % rows).saturating_add(k).clamp(0, *columns) - start % columns - run / 2;
        }
        starts.push(start.clamp(0, outputs - run));
    }
    starts.sort_unstable();
    starts.dedup();
    for index in starts.into_iter().flat_map(|start| start..start + run) {
        let expected = match &call.reduction {
            Some(reduction) => source.reduce(reduction, index),
            None => Expected { value: source.element(&unravel(index, input.sizes())), scale: 0.0 },
        };
        compare(index, fetch(index)?, expected, output_dtype, call.reduction.is_some())?;
    }
    Ok(())
}

/// An extremum of repeating data is found in any one period, so this plants one in the last element, where only a
/// kernel that reads to the end finds it.
pub fn notices_an_outlier(call: &Call, placed: &Placed, arena: &Arena, run: impl Fn() -> Result<()>) -> Result<()> {
    let (input, output) = (&placed.input, &placed.output);
    let outlier = Element::Int(match (call.kind(), input.dtype) {
        _ if call.view != View::Whole => return Ok(()),
        (Some(Kind::Any), _) | (Some(Kind::Max), DType::Bool) => 1,
        (Some(Kind::Max | Kind::Norm(f64::INFINITY)), _) => 120,
        (Some(Kind::All | Kind::Norm(f64::NEG_INFINITY)), _) | (Some(Kind::Min), DType::Bool | DType::UInt8) => 0,
        (Some(Kind::Min), _) => -120,
        _ => return Ok(()),
    });
    let (last, size) = (output.geometry.numel() as i64 - 1, input.dtype.size());
    let at = offset_of(&input.geometry, input.geometry.numel() as i64 - 1);
    arena.write(input, at * size, &input.dtype.encode(outlier)?.to_le_bytes()[..size])?;
    run()?;
    let found = Reader { arena, tensor: output, pages: HashMap::new() }.get(last)?;
    compare(last, found, Expected { value: outlier, scale: 0.0 }, output.dtype, true)
}

fn compare(index: i64, found: Element, expected: Expected, dtype: DType, is_computed: bool) -> Result<()> {
    // What an accumulator of this type may lose, relative to the terms, and the type's own spacing.
    let (accumulated, epsilon, tiny) = match dtype.real() {
        _ if !is_computed => (0.0, 0.0, 0.0),
        DType::Float16 => (2e-4, 1e-3, 6e-8),
        DType::BFloat16 => (2e-4, 8e-3, 1e-38),
        DType::Float32 => (2e-4, 3e-7, 1e-38),
        _ => (1e-11, 5e-16, 0.0),
    };
    let wanted = match expected.value {
        Element::Int(n) if dtype == DType::Bool => Element::Bool(n != 0),
        Element::Int(n) if dtype.is_integral() => dtype.decode(n as u128),
        value => dtype.decode(dtype.encode(value)?),
    };
    let close = |found: f64, wanted: f64| {
        let tolerance = accumulated * expected.scale + epsilon * wanted.abs() + tiny;
        found == wanted
            || (found.is_nan() && wanted.is_nan())
            || (wanted.is_finite() && (found - wanted).abs() <= tolerance)
    };
    let ((re, im), (wanted_re, wanted_im)) = (found.parts(), wanted.parts());
    if found == wanted || (!dtype.is_integral() && close(re, wanted_re) && close(im, wanted_im)) {
        return Ok(());
    }
    bail!("wrong result: element {index} is {found}, and should be {wanted}")
}

/// Where the `index`th element, in row-major order, is stored.
fn offset_of(geometry: &Geometry, index: i64) -> usize {
    let steps = unravel(index, geometry.sizes()).into_iter().zip(geometry.strides()).map(|(at, stride)| at * stride);
    (geometry.offset() + steps.sum::<i64>()) as usize
}

/// Reads a tensor on the device a page at a time.
struct Reader<'a> {
    arena: &'a Arena,
    tensor: &'a Tensor,
    pages: HashMap<usize, Vec<u8>>,
}

impl Reader<'_> {
    fn get(&mut self, index: i64) -> Result<Element> {
        let at = offset_of(&self.tensor.geometry, index) * self.tensor.dtype.size();
        let start = at - at % PAGE_BYTES;
        let page = match self.pages.entry(start) {
            Entry::Occupied(page) => page.into_mut(),
            Entry::Vacant(place) => {
                let mut page = vec![0; PAGE_BYTES.min(self.tensor.bytes - start)];
                self.arena.read(self.tensor, start, &mut page)?;
                place.insert(page)
            }
        };
        Ok(self.tensor.dtype.read(&page[at - start..]))
    }
}

#[cfg(test)]
mod tests {
    use symshape_runtime::{Device, HostTensor};

    use super::*;

    /// Checks the interpreter's result for `ran` as though it were that of `claimed`.
    fn check(ran: &str, claimed: &str, dtype: DType, sizes: &[i64], strides: &[i64]) -> Result<()> {
        let geometry = Geometry::new(sizes, strides)?.with_offset(3)?;
        let call = Call::parse(claimed, sizes.len())?;
        let pattern = Pattern::new(dtype, &call)?;
        let storage = pattern.bytes().iter().copied().cycle().take(geometry.reach().end as usize * dtype.size());
        let input = HostTensor::new(dtype, geometry, storage.collect())?;
        let output = Device::cpu().function(ran.parse()?, dtype)?.on(&geometry).run_host(input)?;
        let elements: Vec<_> = output.elements().collect();
        sample(&call, &pattern, (dtype, &geometry), output.dtype(), |index| Ok(elements[index as usize]))
    }

    #[test]
    fn the_reference_agrees_with_the_interpreter() {
        for (expr, dtype, sizes, strides) in [
            ("tril_(x, -1, fill=-inf)", DType::BFloat16, &[3, 40, 50][..], &[2000, 1, 40][..]),
            ("sum(triu(x, 1))", DType::Int8, &[700, 600], &[3, 2101]),
            ("sum(tril(x, diagonal=-2, fill=1), dim=[-2])", DType::Float32, &[2, 30, 20], &[600, 20, 1]),
            ("mean(x, dim=[0, 2], keepdim=True)", DType::Float16, &[40, 3, 7], &[21, 7, 1]),
            ("prod(x)", DType::Complex64, &[300_000], &[1]),
            ("prod(x, 1)", DType::Int32, &[4, 90], &[90, 1]),
            ("norm(x, 3, dim=0)", DType::Float64, &[50, 4], &[0, 1]),
            ("amin(diagonal(x, -2), dim=-1)", DType::Float32, &[2, 9, 8], &[72, 8, 1]),
            ("trace(x)", DType::Complex128, &[30, 20], &[20, 1]),
            ("all(triu(x), dim=1)", DType::Bool, &[5, 5], &[5, 1]),
            ("nansum(x, dtype=float32)", DType::Int16, &[100], &[2]),
        ] {
            check(expr, expr, dtype, sizes, strides).unwrap_or_else(|error| panic!("{expr}: {error}"));
        }
    }

    #[test]
    fn a_result_that_is_slightly_wrong_is_noticed() {
        for (ran, claimed) in
            [("triu(x, 1)", "triu(x)"), ("sum(triu(x, -598))", "sum(x)"), ("amax(x, 0)", "amax(x, 1)")]
        {
            let error = check(ran, claimed, DType::Float32, &[600, 600], &[600, 1]).unwrap_err();
            assert!(error.to_string().starts_with("wrong result"), "{ran}: {error}");
        }
    }
}
