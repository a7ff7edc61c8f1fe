//! One element of a call's result, computed on the host from the input's pattern.
//!
//! The data repeats, so a reduction of billions of elements is found by counting how often it meets each element of
//! the period. Along one dimension the offsets step evenly, and with the period listed in the order of that step, a
//! run of them is an interval: the cost is the number of runs plus the period, whatever the runs' length.

use num_complex::Complex64;
use symshape_runtime::{DType, Element, Geometry};

use super::call::{Kind, Reduction, View};
use super::data::{PERIOD, Pattern};

/// What a result should be, and the size of the terms whose rounding may move it.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub value: Element,
    pub scale: f64,
}

/// The elements that a call reads.
pub struct Source<'a> {
    pattern: &'a Pattern,
    dtype: DType,
    view: View,
    /// Sizes and strides; a diagonal's two dimensions are one.
    dims: Vec<(i64, i64)>,
    offset: i64,
}

/// The `index`th position, in row-major order, of a tensor of `sizes`.
pub fn unravel(mut index: i64, sizes: &[i64]) -> Vec<i64> {
    let mut position = vec![0; sizes.len()];
    for (at, size) in position.iter_mut().zip(sizes).rev() {
        (index, *at) = (index / size, index % size);
    }
    position
}

impl<'a> Source<'a> {
    pub fn new(pattern: &'a Pattern, dtype: DType, geometry: &Geometry, view: View) -> Self {
        let mut dims: Vec<_> = geometry.sizes().iter().copied().zip(geometry.strides().iter().copied()).collect();
        let mut offset = geometry.offset();
        if let (View::Diagonal(k), &[.., (rows, down), (columns, across)]) = (view, &dims[..]) {
            let k = k.clamp(-rows, columns);
            offset += if k < 0 { -k * down } else { k * across };
            dims.splice(dims.len() - 2.., [((rows + k.min(0)).min(columns - k.max(0)), down + across)]);
        }
        Self { pattern, dtype, view, dims, offset }
    }

    /// Where the element at `position` is stored.
    pub fn offset(&self, position: &[i64]) -> i64 {
        self.offset + position.iter().zip(&self.dims).map(|(at, (_, stride))| at * stride).sum::<i64>()
    }

    /// The element at `position`, masked.
    pub fn element(&self, position: &[i64]) -> Element {
        if self.is_kept(position) { self.pattern.at(self.offset(position)) } else { self.fill() }
    }

    pub fn is_kept(&self, position: &[i64]) -> bool {
        match (self.view, position) {
            (View::Triangle { upper: true, k, .. }, [.., row, column]) => column - row >= k,
            (View::Triangle { upper: false, k, .. }, [.., row, column]) => column - row <= k,
            _ => true,
        }
    }

    /// The sizes of the dimensions that are reduced, or of those that are not, with 1 for the others.
    pub fn sizes(&self, reduction: &Reduction, reduced: bool) -> Vec<i64> {
        let dims = self.dims.iter().zip(&reduction.reduced);
        dims.map(|(&(size, _), &is_reduced)| if is_reduced == reduced { size } else { 1 }).collect()
    }

    /// The `index`th element of a reduction's result.
    pub fn reduce(&self, reduction: &Reduction, index: i64) -> Expected {
        let mut total = Total::new(reduction, self.dtype);
        let (origin, mut sizes) = (unravel(index, &self.sizes(reduction, false)), self.sizes(reduction, true));
        let count: i64 = sizes.iter().product();
        let along = (0..sizes.len()).max_by_key(|&dim| sizes[dim]).filter(|&dim| sizes[dim] > 1);
        let (len, stride) = along.map_or((1, 0), |dim| (std::mem::replace(&mut sizes[dim], 1), self.dims[dim].1));
        let moves = stride % PERIOD as i64 != 0;
        let mut counts = (moves && count > PERIOD as i64).then(|| Counts::new(stride));
        let mut masked = 0;
        for run in 0..count / len {
            let start: Vec<i64> = unravel(run, &sizes).iter().zip(&origin).map(|(a, b)| a + b).collect();
            let (first, kept) = self.kept_part(&start, along, len);
            let first = self.offset(&start) + first * stride;
            masked += len - kept;
            match &mut counts {
                Some(counts) => counts.add(first, kept),
                None if !moves => total.add(self.pattern.at(first), kept),
                None => (0..kept).for_each(|step| total.add(self.pattern.at(first + step * stride), 1)),
            }
        }
        for (offset, times) in counts.into_iter().flat_map(Counts::finish) {
            total.add(self.pattern.at(offset), times);
        }
        total.add(self.fill(), masked);
        total.finish(count)
    }

    /// The first index and the length of what the mask keeps of a run of `len` from `start`.
    fn kept_part(&self, start: &[i64], along: Option<usize>, len: i64) -> (i64, i64) {
        let kept_at = |step: i64| {
            let mut position = start.to_vec();
            along.into_iter().for_each(|dim| position[dim] += step);
            self.is_kept(&position)
        };
        // A run crosses the diagonal at most once, so bisect for where.
        let starts_kept = kept_at(0);
        let (mut low, mut high) = (if kept_at(len - 1) == starts_kept { len } else { 1 }, len);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if kept_at(middle) == starts_kept { (middle + 1, high) } else { (low, middle) };
        }
        if starts_kept { (0, low) } else { (low, len - low) }
    }

    fn fill(&self) -> Element {
        let fill = if let View::Triangle { fill, .. } = self.view { fill } else { Element::Int(0) };
        self.dtype.encode(fill).map_or(fill, |bits| self.dtype.decode(bits))
    }
}

/// How often runs of one stride meet each element of the period.
struct Counts {
    stride: i64,
    /// For each offset modulo the period, how many strides from 0 it is.
    place: Vec<u32>,
    /// In that order, each count less the one before.
    changes: Vec<i64>,
}

impl Counts {
    /// `stride` is no multiple of the period.
    fn new(stride: i64) -> Self {
        let stride = stride.rem_euclid(PERIOD as i64);
        let mut place = vec![0; PERIOD];
        (0..PERIOD).for_each(|steps| place[steps * stride as usize % PERIOD] = steps as u32);
        Self { stride, place, changes: vec![0; PERIOD] }
    }

    fn add(&mut self, first: i64, len: i64) {
        let start = self.place[first.rem_euclid(PERIOD as i64) as usize] as usize;
        let end = start + len as usize;
        self.changes[0] += (end / PERIOD) as i64;
        self.changes[start] += 1;
        self.changes[end % PERIOD] -= 1;
    }

    /// Each offset, and its count.
    fn finish(self) -> impl Iterator<Item = (i64, i64)> {
        self.changes.into_iter().zip(0..).scan(0, move |count, (change, steps)| {
            *count += change;
            Some((steps * self.stride, *count))
        })
    }
}

/// A reduction in progress, in the widest host types.
struct Total {
    kind: Kind,
    cast: Option<DType>,
    is_integral: bool,
    integer: i64,
    float: Complex64,
    squares: f64,
}

impl Total {
    fn new(reduction: &Reduction, input: DType) -> Self {
        let (integer, float) = match reduction.kind {
            Kind::Prod | Kind::All => (1, 1.0),
            Kind::Min | Kind::Norm(f64::NEG_INFINITY) => (i64::MAX, f64::INFINITY),
            Kind::Max => (i64::MIN, f64::NEG_INFINITY),
            _ => (0, 0.0),
        };
        let is_integral = reduction.dtype.unwrap_or(input).is_integral();
        Self { kind: reduction.kind, cast: reduction.dtype, is_integral, integer, float: float.into(), squares: 0.0 }
    }

    fn add(&mut self, element: Element, times: i64) {
        if times == 0 {
            return;
        }
        let element = match self.cast {
            Some(DType::Bool) => Element::Bool(element.parts() != (0.0, 0.0)),
            Some(dtype) if !dtype.is_integral() => dtype.encode(element).map_or(element, |bits| dtype.decode(bits)),
            _ => element,
        };
        let (re, im) = element.parts();
        let (x, n, weight) = (Complex64::new(re, im), re as i64, times as f64);
        match self.kind {
            Kind::Sum | Kind::Mean => {
                self.integer = self.integer.wrapping_add(n.wrapping_mul(times));
                self.float += x * weight;
                self.squares += x.norm_sqr() * weight;
            }
            Kind::Prod => {
                let (mut n, mut x, mut exponent) = (n, x, times);
                while exponent > 0 {
                    if exponent % 2 == 1 {
                        (self.integer, self.float) = (self.integer.wrapping_mul(n), self.float * x);
                    }
                    (n, x, exponent) = (n.wrapping_mul(n), x * x, exponent / 2);
                }
            }
            Kind::Min => (self.integer, self.float.re) = (self.integer.min(n), self.float.re.min(re)),
            Kind::Max => (self.integer, self.float.re) = (self.integer.max(n), self.float.re.max(re)),
            Kind::All => self.integer &= i64::from(x != Complex64::ZERO),
            Kind::Any => self.integer |= i64::from(x != Complex64::ZERO),
            Kind::Norm(f64::INFINITY) => self.float.re = self.float.re.max(x.norm()),
            Kind::Norm(f64::NEG_INFINITY) => self.float.re = self.float.re.min(x.norm()),
            Kind::Norm(0.0) => self.float.re += weight * f64::from(x != Complex64::ZERO),
            Kind::Norm(p) => self.float.re += weight * x.norm().powf(p),
            Kind::SquaredNorm => self.float.re += weight * x.norm_sqr(),
        }
    }

    fn finish(self, count: i64) -> Expected {
        let (float, scale) = match self.kind {
            Kind::All | Kind::Any => return Expected { value: Element::Int(self.integer), scale: 0.0 },
            _ if self.is_integral => return Expected { value: Element::Int(self.integer), scale: 0.0 },
            Kind::Min | Kind::Max | Kind::Norm(f64::INFINITY | f64::NEG_INFINITY) => (self.float, 0.0),
            Kind::Sum => (self.float, self.squares.sqrt() + self.float.norm()),
            Kind::Mean => (self.float / count as f64, (self.squares.sqrt() + self.float.norm()) / count as f64),
            Kind::Norm(p) if p != 0.0 => (self.float.re.powf(p.recip()).into(), self.float.re.powf(p.recip())),
            _ => (self.float, self.float.norm()),
        };
        Expected { value: Element::Complex(float.re, float.im), scale }
    }
}
