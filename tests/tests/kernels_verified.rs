//! The verifier proves the kernels of the benchmark, of the catalog and of the examples.

use rayon::prelude::*;
use serde_json::Value;
use symshape_codegen::aot::Spec;
use symshape_codegen::{DType, Op, Policy, Signature, Verification};
use symshape_tests::catalog::{self, Planned};
use symshape_tests::tensor::Shape;

/// Verifies the kernel that a case of a benchmark takes.
fn verify(case: &Value) -> Verification {
    let one = serde_json::json!({ "x": case });
    let inputs = case.get("inputs").unwrap_or(&one).as_object().unwrap();
    let floats: Vec<_> = case["values"].as_object().into_iter().flat_map(|values| values.keys()).collect();
    let op = Op::program(case["expr"].as_str().unwrap(), &inputs.keys().collect::<Vec<_>>(), &floats).unwrap();
    let tensor = |input: &Value| {
        let integers = |key: &str| -> Vec<i64> { serde_json::from_value(input[key].clone()).unwrap() };
        let shape = Shape {
            sizes: integers("sizes"),
            strides: integers("strides"),
            offset: input["offset"].as_i64().unwrap_or(0),
        };
        (input["dtype"].as_str().unwrap().parse().unwrap(), shape)
    };
    let tensors: Vec<(DType, Shape)> = inputs.values().map(tensor).collect();

    let mut signature = Signature::with_inputs(op, tensors.iter().map(|(dtype, shape)| (*dtype, shape.sizes.len())));
    let mut values = Vec::new();
    for (input, (_, shape)) in tensors.iter().enumerate() {
        values.extend(&shape.sizes);
        if shape.strides != Shape::row_major(&shape.sizes).strides {
            signature = signature.strided(input);
            values.extend(&shape.strides);
        }
    }
    let addresses: Vec<u64> = tensors.iter().map(|(dtype, shape)| shape.offset as u64 * dtype.size() as u64).collect();
    signature.specialize_all(&values, &addresses, &Policy::for_architecture(90)).unwrap().verify()
}

fn assert_proved(results: Vec<(String, Verification)>) {
    let open: Vec<_> = results.iter().filter(|(_, verification)| !verification.is_proved()).collect();
    assert!(open.is_empty(), "{} of {} kernels are not proved: {open:#?}", open.len(), results.len());
    assert!(results.iter().all(|(_, verification)| verification.obligations > 10));
}

#[test]
fn the_benchmarks_kernels_are_proved() {
    let lines = [include_str!("../../bench/gpu.jsonl"), include_str!("../../bench/programs.jsonl")].map(str::lines);
    let cases: Vec<Value> = lines.into_iter().flatten().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_proved(cases.par_iter().map(|case| (case["id"].to_string(), verify(case))).collect());
}

#[test]
fn every_strategy_is_proved() {
    let verify = |planned: Planned| (planned.call, planned.variant.verify());
    assert_proved(catalog::planned(&Policy::for_architecture(90)).into_par_iter().map(verify).collect());
}

#[test]
fn gathering_kernels_are_proved_for_sizes_and_output_strides_of_any_magnitude() {
    let spec = "symbols = { m.min = 4096, c.min = 8 }\nkernel = [\n\
        { name = 'joined', expr = 'sum(x, 0)', dtype = 'f16', sizes = ['m', 3], out_strides = 'any', alignment = 16 },\n\
        { name = 'pooled', expr = 'sum(x, [0, 2])', dtype = 'f16', sizes = ['m', '8 * c', 49], out_strides = 'any', alignment = 16 }]";
    for (name, declaration) in Spec::parse("gather.toml", spec).unwrap().kernels() {
        let (_, variants) = declaration.cover(&Policy::for_architecture(90)).unwrap();
        assert!(variants.iter().any(|variant| variant.report.vector_bytes == 16), "{name}");
        assert_proved(variants.iter().map(|variant| (name.to_owned(), variant.verify())).collect());
    }
}

#[test]
fn triangles_in_place_are_proved_with_no_size_known() {
    for dtype in ["int8", "bfloat16", "float32", "float64"] {
        let spec = format!(
            "symbols = {{ b.min = 1, m.min = 1, n.min = 1, k = {{}} }}\n\
            kernel = [{{ name = 'mask', expr = 'tril_(x, k)', dtype = '{dtype}', sizes = ['b', 'm', 'n'], alignment = 16 }}]"
        );
        for (_, declaration) in Spec::parse("mask.toml", &spec).unwrap().kernels() {
            let (_, variants) = declaration.cover(&Policy::for_architecture(90)).unwrap();
            assert!(variants.iter().any(|variant| variant.report.strategy == "fill"), "{dtype}");
            assert_proved(variants.par_iter().map(|variant| (dtype.to_owned(), variant.verify())).collect());
        }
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
    assert_proved(variants.into_par_iter().map(|(name, variant)| (name, variant.verify())).collect());
}
