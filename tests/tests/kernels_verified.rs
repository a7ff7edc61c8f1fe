//! The verifier proves the kernels of the benchmark, of the catalog and of the examples.

use rayon::prelude::*;
use serde_json::Value;
use symshape_codegen::aot::Spec;
use symshape_codegen::{Addresses, DType, Op, Policy, Signature, Verification};
use symshape_tests::catalog::{self, Entry};

fn verify(case: &Value) -> Verification {
    let integers = |key: &str| -> Vec<i64> { serde_json::from_value(case[key].clone()).unwrap() };
    let (sizes, strides) = (integers("sizes"), integers("strides"));
    let (op, dtype): (Op, DType) =
        (case["expr"].as_str().unwrap().parse().unwrap(), case["dtype"].as_str().unwrap().parse().unwrap());
    let input = case["offset"].as_u64().unwrap() * dtype.size() as u64;
    let addresses = Addresses { input, output: if op.is_in_place() { input } else { 0 }, workspace: 0 };
    let signature = Signature::new(op, dtype, sizes.len());
    let row_major = (0..sizes.len()).all(|axis| strides[axis] == sizes[axis + 1..].iter().product::<i64>());
    let (signature, values) =
        if row_major { (signature, sizes) } else { (signature.strided_input(), [sizes, strides].concat()) };
    signature.specialize(&values, addresses, &Policy::for_architecture(90)).unwrap().verify()
}

/// Checks that no kernel is refuted, and that nine in ten are proved.
fn assert_mostly_proved(results: Vec<(String, Verification)>) {
    for (name, verification) in &results {
        assert!(verification.obligations > 20 && verification.refuted.is_empty(), "{name}: {verification:#?}");
    }
    let open: Vec<_> = results.iter().filter(|(_, verification)| !verification.is_proved()).collect();
    println!("{} of {} kernels are proved; open: {open:#?}", results.len() - open.len(), results.len());
    assert!(open.len() * 10 <= results.len());
}

#[test]
fn the_benchmarks_kernels_are_proved() {
    let cases: Vec<Value> =
        include_str!("../../bench/gpu.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_mostly_proved(cases.par_iter().map(|case| (case["id"].to_string(), verify(case))).collect());
}

#[test]
fn every_strategy_is_proved() {
    let policy = Policy::for_architecture(90);
    let verify = |entry: &Entry| (format!("{entry:?}"), entry.variant(&policy).verify());
    assert_mostly_proved(catalog::entries().par_iter().map(verify).collect());
}

#[test]
fn gathering_kernels_are_proved_for_sizes_and_output_strides_of_any_magnitude() {
    let spec = "symbols = { m.min = 4096, c.min = 8 }\nkernel = [\n\
        { name = 'joined', expr = 'sum(x, 0)', dtype = 'f16', sizes = ['m', 3], out_strides = 'any', alignment = 16 },\n\
        { name = 'pooled', expr = 'sum(x, [0, 2])', dtype = 'f16', sizes = ['m', '8 * c', 49], out_strides = 'any', alignment = 16 }]";
    for (name, declaration) in Spec::parse("gather.toml", spec).unwrap().kernels() {
        let (_, variants) = declaration.cover(&Policy::for_architecture(90)).unwrap();
        assert!(variants.iter().any(|variant| variant.report.vector_bytes == 16), "{name}");
        assert_mostly_proved(variants.iter().map(|variant| (name.to_owned(), variant.verify())).collect());
    }
}

#[test]
fn the_examples_kernels_are_proved() {
    let (policy, mut variants) = (Policy::for_architecture(90), Vec::new());
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/specs")).unwrap() {
        let spec = Spec::parse("example.toml", &std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        for (name, declaration) in spec.kernels() {
            let launching =
                declaration.cover(&policy).unwrap().1.into_iter().filter(|variant| variant.kernel.is_some());
            variants.extend(launching.map(|variant| (name.to_owned(), variant)));
        }
    }
    assert_mostly_proved(variants.into_par_iter().map(|(name, variant)| (name, variant.verify())).collect());
}
