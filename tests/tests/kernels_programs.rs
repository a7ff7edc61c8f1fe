//! Draws programs and layouts, and compares their kernels with a naive evaluator.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use symshape::{Layout, ShapeEnv, SymInt};
use symshape_codegen::aot::Declaration;
use symshape_runtime::{DType, Device, Function, FunctionOptions, Geometry, HostTensor, Op, Policy};
use symshape_tests::program::{Array, Program, SCALE};
use symshape_tests::seeds;
use symshape_tests::tensor::{Shape, Tensor};

const ELEMENTS: i64 = 3000;

fn array(sizes: &[i64], elements: impl IntoIterator<Item = symshape_runtime::Element>) -> Array {
    Array { sizes: sizes.to_vec(), values: elements.into_iter().map(|element| element.parts().0).collect() }
}

fn assert_close(got: &HostTensor, expected: &Array, magnitude: f64, context: &str) {
    let precision = match got.dtype() {
        DType::BFloat16 => 1.0 / 128.0,
        DType::Float16 => 1.0 / 1024.0,
        _ => 0.0,
    };
    let overflows = |value: f64| got.dtype() == DType::Float16 && value.abs() > 65_000.0;
    let got = array(got.geometry().sizes(), got.elements());
    assert_eq!(got.sizes, expected.sizes, "{context}");
    for (at, (got, expected)) in got.values.into_iter().zip(&expected.values).enumerate() {
        let is_close = (got - expected).abs() <= 2e-5 * magnitude + precision * expected.abs();
        let is_right = is_close || got == *expected || got.is_nan() && expected.is_nan() || overflows(*expected);
        assert!(is_right, "element {at} is {got}, not {expected}, for {context}");
    }
}

fn check(function: &Function, program: &Program, (sizes, tensors): (&[i64], &[Tensor]), k: i64) {
    let shapes: Vec<_> = tensors.iter().map(|tensor| (tensor.dtype, &tensor.shape)).collect();
    let context = format!("\n{program}\non {shapes:?}, k = {k}");
    let mut inputs: Vec<_> = tensors.iter().map(Tensor::to_host).collect();
    let geometries: Vec<Geometry> = inputs.iter().map(|input| *input.geometry()).collect();
    let arguments: Vec<i64> =
        function.arguments().iter().map(|name| name[1..].parse().map_or(k, |axis: usize| sizes[axis])).collect();
    let outputs = function.on_all(&geometries).arguments(&arguments).floats(&[SCALE]).run_host_all(&mut inputs);
    let outputs = outputs.unwrap_or_else(|error| panic!("{error} for {context}"));

    let arrays: Vec<_> = tensors.iter().map(|tensor| array(&tensor.shape.sizes, tensor.elements())).collect();
    let expected = program.evaluate(&arrays, k);
    assert_eq!(outputs.len(), expected.outputs.len(), "{context}");
    for (output, (array, dtype)) in outputs.iter().zip(&expected.outputs) {
        assert_eq!(output.dtype(), *dtype, "{context}");
        assert_close(output, array, expected.magnitude, &context);
    }
    assert_close(&inputs[0], expected.written.as_ref().unwrap_or(&arrays[0]), expected.magnitude, &context);
}

fn dtypes(program: &Program) -> Vec<DType> {
    program.inputs.iter().map(|input| input.dtype).collect()
}

/// Runs a program just in time on a few layouts, and gives the strategies and choices that it took.
fn check_just_in_time(device: &Device, seed: u64, elements: i64) -> Vec<String> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let program = Program::draw(&mut rng);
    let function =
        device.program(program.op(), &dtypes(&program)).unwrap_or_else(|error| panic!("{error} for\n{program}"));
    let call = |round: usize| {
        let sizes = program.sizes(&mut rng, elements);
        let tensors = program.tensors(&sizes, round == 0, &mut rng);
        check(&function, &program, (&sizes, &tensors), rng.random_range(-5..=5));
        symshape_tests::catalog::specialize(&program.op(), &tensors, device.policy()).report
    };
    let reports: Vec<_> = (0..3).map(call).collect();
    reports
        .into_iter()
        .flat_map(|report| report.choices.into_iter().map(|choice| choice.choice).chain([report.strategy]))
        .collect()
}

#[test]
fn kernels_made_just_in_time_match_the_evaluator() {
    let device = Device::builder().policy(Policy::tiny()).cpu();
    let reached: BTreeSet<String> =
        seeds(250).into_par_iter().flat_map(|seed| check_just_in_time(&device, seed, ELEMENTS)).collect();
    let cluster = "a row held by 2 blocks of 64 threads, 2 loads each";
    for wanted in ["flat", "strided", "tiled", "rows", "held", "columns", "staged", "a launch for each pass", cluster] {
        assert!(reached.contains(wanted), "the test never reached {wanted:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_random_programs_match_the_evaluator() {
    let tiny = Device::builder().policy(Policy::tiny()).open(0).unwrap();
    let devices = [(tiny, ELEMENTS), (Device::open(0).unwrap(), 30 * ELEMENTS)];
    seeds(300).into_par_iter().for_each(|seed| {
        let (device, elements) = &devices[seed as usize % 2];
        assert!(!check_just_in_time(device, 1 << 32 | seed, *elements).is_empty());
    });
}

#[test]
fn kernels_that_know_no_size_match_the_evaluator() {
    let device = Device::builder().policy(Policy::tiny()).cpu();
    seeds(80).into_par_iter().for_each(|seed| {
        let mut rng = SmallRng::seed_from_u64(2 << 32 | seed);
        let program = Program::draw(&mut rng);
        let mut env = ShapeEnv::new();
        let space: Vec<SymInt> =
            (0..program.rank).map(|axis| env.unbacked(&format!("n{axis}"), 1..).unwrap()).collect();
        env.unbacked("k", ..).unwrap();
        let layout = |spans: &[bool]| {
            let own = spans.iter().zip(&space[program.rank - spans.len()..]);
            Layout::contiguous(own.map(|(spans, size)| if *spans { size.clone() } else { 1.into() }))
        };
        let inputs: Vec<_> = program.inputs.iter().map(|input| (input.dtype, layout(&input.spans))).collect();
        let function =
            Declaration::with_inputs(&env, program.op(), &inputs).map(|declaration| device.compile(&declaration));
        let function = function.unwrap().unwrap_or_else(|error| panic!("{error} for\n{program}"));
        for _ in 0..3 {
            let sizes = program.sizes(&mut rng, ELEMENTS);
            check(&function, &program, (&sizes, &program.tensors(&sizes, true, &mut rng)), rng.random_range(-5..=5));
        }
    });
}

#[test]
fn results_along_different_unknown_sizes_do_not_need_them_equal() {
    let mut env = ShapeEnv::new();
    let sizes = ["m", "n"].map(|name| env.unbacked(name, 1..).unwrap());
    let op = Op::program("return arange(x.size(-1)) * 2, sum(x, dim=1)", &["x"], &[""; 0]).unwrap();
    let declaration = Declaration::with_inputs(&env, op, &[(DType::Int64, Layout::contiguous(&sizes))]).unwrap();
    let (function, layouts) = (Device::cpu().compile(&declaration).unwrap(), [Geometry::contiguous(&[2, 3]).unwrap()]);
    let mut inputs = [HostTensor::from_slice(layouts[0], &[1_i64, 2, 3, 4, 5, 6]).unwrap()];
    let results = function.on_all(&layouts).arguments(&[2, 3]).run_host_all(&mut inputs).unwrap();
    let values = |result: &HostTensor| Vec::from_iter(result.elements().map(|element| element.parts().0));
    assert_eq!(Vec::from_iter(results.iter().map(values)), [vec![0.0, 2.0, 4.0], vec![6.0, 15.0]]);
}

#[test]
fn integers_at_their_edges_are_as_in_pytorch() {
    let run = |text: &str, k: i64| -> Vec<f64> {
        let layouts = [Geometry::contiguous(&[4]).unwrap(), Geometry::contiguous(&[]).unwrap()];
        let x = HostTensor::from_slice(layouts[0], &[-128_i8, -3, 5, 127]).unwrap();
        let mut inputs = [x, HostTensor::from_slice(layouts[1], &[k]).unwrap()];
        let op = Op::program(text, &["x", "k"], &[""; 0]).unwrap();
        let function = Device::cpu().program(op, &[DType::Int8, DType::Int64]).unwrap();
        let arguments = vec![k; function.arguments().len()];
        let outputs = function.on_all(&layouts).arguments(&arguments).run_host_all(&mut inputs).unwrap();
        array(&[], outputs[0].elements()).values
    };
    for (text, k, expected) in [
        ("where(arange(4) - k < 2, x, 0)", i64::MAX, [-128, -3, 5, 127]),
        ("where(arange(4) - k < 2, x, 0)", 1, [-128, -3, 5, 0]),
        ("x.clamp(-2 ** (bits - 1), (1 << bits - 1) - 1)", 3, [-4, -3, 3, 3]),
        ("x >> k", 1, [-64, -2, 2, 63]),
        ("x >> k", 100, [-1, -1, 0, 0]),
        ("x << k", 1, [0, -6, 10, -2]),
        ("x << k", -1, [0; 4]),
    ] {
        assert_eq!(run(text, k), expected.map(f64::from), "{text} at {k}");
    }
    assert_eq!(run("x[:int(x.size(0) * 0.7)]", 0), [-128.0, -3.0]);
}

#[test]
fn a_batch_invariant_row_has_the_same_bits_in_any_batch() {
    let device = Device::builder().policy(Policy::tiny()).variant_limit(1).cpu();
    let mut rng = SmallRng::seed_from_u64(7);
    for text in ["sum(x * x, -1)", "softmax(x, -1)", "layer_norm(x, x.shape[-1:])"] {
        let op = Op::program(text, &["x"], &[""; 0]).unwrap();
        let function =
            device.program_with(op, &[DType::Float32], FunctionOptions::default().batch_invariant(true)).unwrap();
        for length in [3, 24, 101, 600, 4001] {
            let shape = Shape { sizes: vec![9, length], strides: vec![length + 1, 1], offset: 0 };
            let batch = Tensor::new(DType::Float32, shape, || symshape_runtime::Element::Float(rng.random()));
            let run = |shape: Shape| {
                let input = Tensor { shape, ..batch.clone() }.to_host();
                function.on(&input.geometry().clone()).run_host(input).unwrap().storage().to_vec()
            };
            let row = |row: i64| run(Shape { offset: row * (length + 1), ..Shape::row_major(&[1, length]) });
            assert!(run(batch.shape.clone()) == (0..9).flat_map(row).collect::<Vec<_>>(), "{text} over {length}");
        }
    }
}
