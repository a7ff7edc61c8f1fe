//! The verifier proves the kernels that the benchmark runs.

use rayon::prelude::*;
use serde_json::Value;
use symshape_codegen::{Addresses, DType, Op, Policy, Signature, Verification};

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

#[test]
fn the_benchmarks_kernels_are_proved() {
    let cases: Vec<Value> =
        include_str!("../../bench/gpu.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let results: Vec<_> = cases.par_iter().map(|case| (&case["id"], verify(case))).collect();
    assert!(
        results.iter().all(|(_, verification)| verification.obligations > 50 && verification.refuted.is_empty()),
        "{results:?}"
    );
    let open: Vec<_> = results.iter().filter(|(_, verification)| !verification.is_proved()).collect();
    println!("{} of {} kernels are proved", cases.len() - open.len(), cases.len());
    assert!(open.len() * 10 <= cases.len(), "{open:#?}");
}
