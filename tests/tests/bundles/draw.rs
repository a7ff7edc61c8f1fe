//! Random kernels of specs, and calls of them that are known to be inside or outside their domains.

use std::collections::BTreeMap;

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use symshape::{ShapeEnv, SymInt};
use symshape_runtime::Geometry;
use symshape_tests::draw::Family;
use symshape_tests::reference::View;

/// How a spec gives one stride.
#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Exact,
    Any,
    /// As a symbol of its own, which is assumed to be at least the exact stride.
    Pitch,
}

pub struct Kernel {
    pub name: String,
    pub family: Family,
    /// Its lines of `[symbols]`.
    pub symbols: String,
    /// Its `[[kernel]]`.
    pub table: String,
    pub alignment: u64,
    ranges: Vec<(i64, Option<i64>)>,
    /// The first symbol is a multiple of this.
    modulus: i64,
    strides: Vec<Stride>,
}

pub struct Call {
    /// The values of the family's symbols.
    pub values: Vec<i64>,
    pub k: i64,
    /// Those and the rest, by the spec's names.
    pub named: BTreeMap<String, i64>,
    pub input: Geometry,
    pub arguments: Vec<i64>,
    /// Whether the sizes and strides are in the domain.
    pub inside: bool,
}

impl Kernel {
    /// The kernel of this seed, whose tensors have up to about `elements` elements.
    pub fn draw(seed: u64, elements: i64) -> (Self, SmallRng) {
        let (family, mut rng) = Family::draw(seed, elements);
        let (name, rank) = (format!("k{seed}"), family.limits.len());
        let mut env = ShapeEnv::new();
        let terms: Vec<_> = (0..rank).map(|dim| env.unbacked(&format!("{name}_{dim}"), ..).unwrap()).collect();
        let layout = family.layout(&terms);

        let range = |&limit: &i64| (rng.random_range(0..2), rng.random_bool(0.5).then_some((limit - 1).max(2)));
        let ranges: Vec<_> = family.limits.iter().map(range).collect();
        let bounds = |(min, max): &(i64, Option<i64>)| {
            max.map_or(format!("min = {min}"), |max| format!("min = {min}, max = {max}"))
        };
        let mut symbols: String =
            terms.iter().zip(&ranges).map(|(term, range)| format!("{term} = {{ {} }}\n", bounds(range))).collect();
        let modulus = if rank > 0 && rng.random_bool(0.3) { 2 } else { 1 };
        let mut assume: Vec<_> = terms.iter().take(1).map(|term| format!("{term} % {modulus} == 0")).collect();

        let choices =
            *[&[Stride::Exact][..], &[Stride::Exact], &[Stride::Any], &[Stride::Exact, Stride::Any, Stride::Pitch]]
                .choose(&mut rng)
                .unwrap();
        let strides: Vec<_> = (0..rank).map(|_| *choices.choose(&mut rng).unwrap()).collect();
        let mut stride_text = |(dim, exact): (usize, &SymInt)| match strides[dim] {
            Stride::Exact => exact.to_string(),
            Stride::Any => "any".into(),
            Stride::Pitch => {
                symbols += &format!("{name}_pitch{dim} = {{}}\n");
                assume.push(format!("{name}_pitch{dim} >= {exact}"));
                format!("{name}_pitch{dim}")
            }
        };
        let stride_texts: Vec<_> = layout.strides().iter().enumerate().map(&mut stride_text).collect();
        let sizes: Vec<_> = layout.sizes().iter().map(SymInt::to_string).collect();
        let (alignment, budget) = (*[1, 16].choose(&mut rng).unwrap(), [1, 2, 4, 8].choose(&mut rng).unwrap());
        let table = format!(
            "[[kernel]]\nname = '{name}'\nexpr = '{}'\ndtype = '{}'\nsizes = {sizes:?}\nstrides = {stride_texts:?}\n\
             assume = {assume:?}\nalignment = {alignment}\nmax_variants = {budget}\n{}",
            family.operation,
            family.dtype,
            if family.reversed_output { "out_strides = 'any'\n" } else { "" }
        );
        (Self { name, family, symbols, table, alignment, ranges, modulus, strides }, rng)
    }

    /// A call whose symbols are drawn from the family and divided by up to two to the power of `shrink`.
    pub fn call(&self, shrink: u32, rng: &mut SmallRng) -> Call {
        let (mut values, k) = self.family.point(rng);
        for value in &mut values {
            *value = (*value >> rng.random_range(0..=shrink)).max((*value).min(1));
        }
        if let Some(first) = values.first_mut().filter(|_| rng.random_bool(0.8)) {
            *first -= *first % self.modulus;
        }
        let in_range =
            |(value, (min, max)): (&i64, &(i64, Option<i64>))| value >= min && max.is_none_or(|max| *value <= max);
        let mut inside = values.iter().zip(&self.ranges).all(in_range)
            && values.first().is_none_or(|first| first % self.modulus == 0);

        let layout = self.family.layout(&values.iter().map(SymInt::from).collect::<Vec<_>>());
        let numbers = |terms: &[SymInt]| terms.iter().map(|term| term.as_i64().unwrap()).collect::<Vec<_>>();
        let (sizes, mut strides) = (numbers(layout.sizes()), numbers(layout.strides()));
        let mut named = BTreeMap::from([("k".to_owned(), k)]);
        for (dim, stride) in strides.iter_mut().enumerate() {
            if sizes[dim] == 1 || sizes.contains(&0) {
                named.extend([(format!("x_stride{dim}"), 0), (format!("{}_pitch{dim}", self.name), *stride)]);
                *stride = *[*stride, 0, -7, i64::MAX].choose(rng).unwrap();
            } else {
                // One less than declared, which still lies inside the storage.
                if self.strides[dim] != Stride::Any && *stride > 0 && rng.random_bool(0.03) {
                    (*stride, inside) = (*stride - 1, false);
                }
                named.extend(
                    [format!("x_stride{dim}"), format!("{}_pitch{dim}", self.name)].map(|name| (name, *stride)),
                );
            }
            named.insert(format!("{}_{dim}", self.name), values[dim]);
        }
        let input = Geometry::new(&sizes, &strides).unwrap().with_offset(layout.offset().as_i64().unwrap()).unwrap();
        let arguments = if self.family.operation.view == View::Whole { vec![] } else { vec![k] };
        Call { values, k, named, input, arguments, inside }
    }

    /// The output's layout for a result of `sizes`.
    pub fn output(&self, sizes: &[i64]) -> Geometry {
        let strides = self.family.output_strides(&sizes.iter().map(SymInt::from).collect::<Vec<_>>());
        Geometry::new(sizes, &strides.iter().map(|stride| stride.as_i64().unwrap()).collect::<Vec<_>>()).unwrap()
    }
}

/// The text of a spec of `kernels`.
pub fn spec_text<'a>(kernels: impl Iterator<Item = &'a Kernel> + Clone) -> String {
    let symbols: String = kernels.clone().map(|kernel| kernel.symbols.as_str()).collect();
    format!("[symbols]\nk = {{}}\n{symbols}{}", kernels.map(|kernel| kernel.table.as_str()).collect::<String>())
}
