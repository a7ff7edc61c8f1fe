//! Plans once for symbolic layouts, then checks the interpreted kernels at other values against the reference.

use std::collections::BTreeSet;

use rand::Rng;
use rand::rngs::SmallRng;
use symshape::{Layout, ShapeEnv, SymInt};
use symshape_codegen::{
    Addresses, Call, Memory, Outcome, Policy, Region, RegionMut, Signature, Variant, WORKSPACE_COUNTER_BYTES, cover,
};
use symshape_tests::draw::Family;
use symshape_tests::reference::{Action, matches};
use symshape_tests::seeds;
use symshape_tests::tensor::{Shape, Tensor, coordinates};

const ELEMENTS: i64 = 3000;
const POISON: u8 = 0xa5;

fn constants(values: &[i64]) -> Vec<SymInt> {
    values.iter().map(|value| (*value).into()).collect()
}

/// One call: its tensors, and where they are.
struct Point<'a> {
    family: &'a Family,
    values: Vec<i64>,
    k: i64,
    x: Tensor,
    out: Tensor,
    addresses: Addresses,
}

impl<'a> Point<'a> {
    fn draw(family: &'a Family, rng: &mut SmallRng, aligned: bool) -> Self {
        let (op, (values, k)) = (family.op(), family.point(rng));
        let x = family.tensor(&values, rng);
        let sizes = op.output_sizes(&constants(&x.shape.sizes), &constants(&[k][..op.symbols().len()])).unwrap();
        let [strides, sizes] = [family.output_strides(&sizes), sizes]
            .map(|terms| terms.iter().map(|term| term.as_i64().unwrap()).collect());
        let (dtype, shape) = (op.output_dtype(x.dtype).unwrap(), Shape { sizes, strides, offset: 0 });
        let fresh = Tensor { dtype, bytes: vec![POISON; shape.storage_length() * dtype.size()], shape };
        let out = if op.is_in_place() { x.clone() } else { fresh };
        let mut address =
            |base: u64, size: usize| base + if aligned { 0 } else { rng.random_range(0..8) * size as u64 };
        let input = address(1 << 32, x.dtype.size());
        let output = if op.is_in_place() { input } else { address(2 << 32, dtype.size()) };
        Self { family, values, k, x, out, addresses: Addresses { input, output, workspace: 3 << 32 } }
    }

    /// Runs `variant` and checks its result; `None` if its guards send the call elsewhere.
    fn check(
        &self,
        variant: &Variant,
        values: &[i64],
        addresses: Addresses,
        reached: &mut BTreeSet<String>,
    ) -> Option<()> {
        let mut registers = vec![0; variant.host.registers()];
        variant.host.load(addresses, values, &mut registers);
        let outcome = variant.host.run(&mut registers, 0);
        if matches!(outcome, Outcome::Mismatch(_)) {
            return None;
        }
        let operation = &self.family.operation;
        let context = format!(
            "{operation} on {} {:?}, k = {}, {addresses:x?}: {:?}",
            self.x.dtype, self.x.shape, self.k, variant.report
        );
        let Some((sizes, expected)) = operation.expect(&self.x, self.k) else {
            assert!(matches!(outcome, Outcome::Refused(_)), "{outcome:?} for {context}");
            return Some(());
        };
        assert_eq!(sizes, self.out.shape.sizes, "{context}");
        assert_eq!(outcome, if expected.is_empty() { Outcome::Nothing } else { Outcome::Launch }, "{context}");
        if expected.is_empty() {
            return Some(());
        }

        let launch = variant.host.launch(&registers, addresses, 0.0).unwrap();
        let (mut out, mut workspace) = (self.out.clone(), vec![0; launch.workspace_bytes]);
        let memory = Memory {
            input: Region {
                address: self.addresses.input,
                bytes: if variant.report.in_place { &[] } else { &self.x.bytes },
            },
            output: RegionMut { address: self.addresses.output, bytes: &mut out.bytes },
            workspace: RegionMut { address: self.addresses.workspace, bytes: &mut workspace },
        };
        let kernel = variant.kernel.as_ref().unwrap();
        if let Err(trap) = kernel.interpret(&launch, memory, self.k as u64) {
            panic!("{trap} for {context}\n{}", kernel.source().unwrap());
        }
        assert!(
            workspace.iter().take(WORKSPACE_COUNTER_BYTES).all(|byte| *byte == 0),
            "counters left set by {context}"
        );
        for (at, (got, expected)) in out.elements().into_iter().zip(&expected).enumerate() {
            assert!(matches(got, *expected, out.dtype), "result {at} is {got}, not {expected}, for {context}");
        }
        if !matches!(operation.action, Action::Reduce { .. }) {
            let mut exact = self.out.clone();
            for (at, element) in coordinates(&sizes).iter().zip(expected) {
                exact.write(exact.shape.position(at), element);
            }
            assert!(out.bytes == exact.bytes, "bits differ, or a gap was written, for {context}");
        }
        let report = &variant.report;
        reached.extend([report.strategy.clone(), format!("{} bits", report.index_bits)]);
        reached.extend((launch.workspace_bytes > 0).then(|| format!("split {}", report.strategy)));
        reached.extend(report.choices.iter().map(|choice| choice.choice.clone()));
        Some(())
    }

    /// The values of a just-in-time signature with both sets of strides, and the addresses of the first elements.
    fn strided(&self) -> (Vec<i64>, Addresses) {
        let (x, op) = (&self.x.shape, self.family.op());
        let output = if op.is_in_place() { &[][..] } else { &self.out.shape.strides };
        let input = self.addresses.input + x.offset as u64 * self.x.dtype.size() as u64;
        let addresses =
            Addresses { input, output: if op.is_in_place() { input } else { self.addresses.output }, ..self.addresses };
        ([&x.sizes, &x.strides, output, &[self.k][..op.symbols().len()]].concat(), addresses)
    }
}

fn strided_signature(family: &Family) -> Signature {
    let signature = Signature::new(family.op(), family.dtype, family.limits.len()).strided_input();
    if family.op().is_in_place() { signature } else { signature.strided_output() }
}

fn assert_reached(reached: &BTreeSet<String>, more: &[&str]) {
    let always = [
        "flat",
        "strided",
        "tiled",
        "rows",
        "columns",
        "staged",
        "empty",
        "32 bits",
        "64 bits",
        "split rows",
        "split columns",
    ];
    let missed: Vec<_> = always.iter().chain(more).filter(|wanted| !reached.contains(**wanted)).collect();
    assert!(missed.is_empty(), "the test never reached {missed:?}");
}

#[test]
fn a_specialised_variant_is_right_wherever_its_guards_hold() {
    let (mut reached, mut reused) = (BTreeSet::new(), 0);
    for seed in seeds(1200) {
        let (family, mut rng) = Family::draw(seed, ELEMENTS);
        let aligned = rng.random_bool(0.8);
        let first = Point::draw(&family, &mut rng, aligned);
        let (values, addresses) = first.strided();
        let variant = strided_signature(&family).specialize(&values, addresses, &Policy::tiny()).unwrap();
        first.check(&variant, &values, addresses, &mut reached).expect("the guards hold at the hints");
        for _ in 0..4 {
            let other = Point::draw(&family, &mut rng, aligned);
            let (values, addresses) = other.strided();
            reused += other.check(&variant, &values, addresses, &mut reached).iter().count();
        }
    }
    assert!(reused > 600, "only {reused} other points passed the guards");
    let choices = [
        "whole sectors written",
        "not whole sectors written",
        "threads for what is hidden of each line",
        "not lines of whole vectors",
        "vector loads",
        "vectors through the tile",
        "tiles skewed to the output's sectors",
        "narrow rows joined into vectors",
        "shorter vectors",
        "aligned vectors whose totals are regrouped",
        "not runs of whole vectors",
        "elements for short runs",
        "vector loads and stores",
        "a thread for each result",
        "several results a thread",
        "wide reads of shared memory",
        "not stretches that start on a vector",
        "aligned vectors into the tile, wherever lines start",
        "one line for a row of all the matrices",
        "32-bit sums of small integers",
        "turned",
    ];
    assert_reached(&reached, &choices);
}

/// Plans `family` ahead of time. With `any_strides` the planner is told nothing of the input's strides.
fn plan(family: &Family, any_strides: bool, alignment: usize, budget: usize) -> Vec<Variant> {
    let (mut env, op) = (ShapeEnv::new(), family.op());
    let mut symbols: Vec<_> = family
        .limits
        .iter()
        .enumerate()
        .map(|(axis, limit)| env.unbacked(&format!("n{axis}"), 0..=*limit).unwrap())
        .collect();
    let mut layout = family.layout(&symbols);
    let k = env.unbacked("k", ..).unwrap();
    symbols.push(k.clone());
    if any_strides {
        let strides: Vec<_> = (0..layout.rank()).map(|axis| env.unbacked(&format!("s{axis}"), ..).unwrap()).collect();
        symbols.extend(strides.iter().cloned());
        layout = Layout::new(layout.sizes(), strides).unwrap().with_offset(layout.offset());
    }
    let arguments = vec![k; op.symbols().len()];
    let output_strides = family.output_strides(&op.output_sizes(layout.sizes(), &arguments).unwrap());
    let mut call = Call::new(op, family.dtype, layout).arguments(arguments).alignment(alignment);
    if family.reversed_output {
        call = call.output_strides(output_strides);
    }
    let inputs: Vec<_> = symbols.iter().filter_map(SymInt::as_symbol).collect();
    cover(&env, &call, &inputs, &Policy::tiny(), budget).unwrap()
}

#[test]
fn exactly_one_variant_serves_each_point_of_a_domain() {
    let mut reached = BTreeSet::new();
    for seed in seeds(300) {
        let (family, mut rng) = Family::draw(1 << 32 | seed, ELEMENTS);
        let (any_strides, aligned, budget) = (rng.random_bool(0.3), rng.random(), rng.random_range(2..=10));
        let variants = plan(&family, any_strides, if aligned { 16 } else { 1 }, budget);
        assert!(variants.len() <= budget);
        for round in 0..6 {
            let point = Point::draw(&family, &mut rng, aligned || round % 2 == 0);
            let strides = if any_strides { &point.x.shape.strides[..] } else { &[] };
            let values = [&point.values[..], &[point.k], strides].concat();
            let serving =
                variants.iter().filter_map(|variant| point.check(variant, &values, point.addresses, &mut reached));
            assert_eq!(serving.count(), 1, "{family:?} at {values:?}");
        }
    }
    assert_reached(&reached, &[]);
}

#[test]
fn the_general_variants_serve_every_layout() {
    for seed in seeds(100) {
        let (family, mut rng) = Family::draw(2 << 32 | seed, ELEMENTS / 4);
        let variants = strided_signature(&family).general(&Policy::tiny()).unwrap();
        assert!(variants.len() <= 2);
        for _ in 0..3 {
            let point = Point::draw(&family, &mut rng, false);
            let (values, addresses) = point.strided();
            let serving =
                variants.iter().filter_map(|variant| point.check(variant, &values, addresses, &mut BTreeSet::new()));
            assert_eq!(serving.count(), 1, "{family:?} at {values:?}");
        }
    }
}

#[test]
fn the_verifier_refutes_no_variant_and_proves_most() {
    let mut variants = Vec::new();
    for seed in seeds(40) {
        let (family, mut rng) = Family::draw(3 << 32 | seed, ELEMENTS);
        let (values, addresses) = Point::draw(&family, &mut rng, seed % 4 > 0).strided();
        let specialised = strided_signature(&family).specialize(&values, addresses, &Policy::tiny()).unwrap();
        let planned = plan(&family, seed % 8 == 0, 16, 3).into_iter().take(2);
        variants.extend(planned.chain([specialised]).map(|variant| (family.clone(), variant)));
    }
    let mut proved = 0;
    for (family, variant) in &variants {
        let verification = variant.verify();
        assert!(verification.refuted.is_empty(), "{family:?}\n{:#?}\n{verification:#?}", variant.report);
        proved += usize::from(verification.is_proved());
    }
    assert!(proved * 10 >= variants.len() * 6, "only {proved} of {} variants were proved", variants.len());
}
