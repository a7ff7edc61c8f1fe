//! Runs kernels through the runtime, on the interpreter and on a GPU, and compiles them for each architecture.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rayon::prelude::*;
use symshape_runtime::cudarc::driver::CudaSlice;
use symshape_runtime::{Compiler, Device, Geometry, HostTensor, Op, Policy, Queue};
use symshape_runtime::{DType, Element, Function};
use symshape_tests::catalog::{self, K, Planned, ProgramEntry};
use symshape_tests::draw::{self, Family};
use symshape_tests::reference::{Operation, matches};
use symshape_tests::seeds;
use symshape_tests::tensor::{Shape, Tensor};

/// Checks one call against the reference, and returns the result's storage.
fn check(device: &Device, operation: &Operation, x: &Tensor, k: i64) -> Vec<u8> {
    let op: Op = operation.to_string().parse().unwrap();
    let context = format!("{op} on {} {:?}, k = {k}", x.dtype, x.shape);
    let arguments = &[k][..op.symbols().len()];
    let input = x.to_host();
    let geometry = *input.geometry();
    let result = device.function(op, x.dtype).unwrap().on(&geometry).arguments(arguments).run_host(input);
    let Some((sizes, expected)) = operation.expect(x, k) else {
        assert!(result.is_err(), "{context} should be refused");
        return Vec::new();
    };
    let result = result.unwrap_or_else(|error| panic!("{error} for {context}"));
    assert_eq!(result.geometry().sizes(), sizes, "{context}");
    for (at, (got, expected)) in result.elements().zip(expected).enumerate() {
        assert!(matches(got, expected, result.dtype()), "result {at} is {got}, not {expected}, for {context}");
    }
    result.storage().to_vec()
}

fn check_every_strategy(device: &Device) {
    catalog::entries().into_par_iter().enumerate().for_each(|(seed, entry)| {
        let x = draw::tensor(&entry.operation, entry.dtype, entry.shape, &mut SmallRng::seed_from_u64(seed as u64));
        let first = check(device, &entry.operation, &x, K);
        assert!(first == check(device, &entry.operation, &x, K), "{} gave other bits when repeated", entry.operation);
    });
}

#[test]
fn the_catalog_takes_the_strategies_that_it_names() {
    let (mut kernels, mut faults) = (BTreeSet::new(), Vec::new());
    for Planned { call, strategy, variant } in catalog::planned(&Policy::for_architecture(90)) {
        faults
            .extend((variant.report.strategy != strategy).then(|| format!("{call} takes {}", variant.report.strategy)));
        faults.extend(
            (!kernels.insert(variant.kernel.unwrap().name().to_owned())).then(|| format!("{call} repeats a kernel")),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_cuda_of_every_kernel_is_pinned() {
    for (number, Planned { call, strategy, variant }) in
        catalog::planned(&Policy::for_architecture(90)).iter().enumerate()
    {
        let source = variant.kernel.as_ref().unwrap().source().unwrap();
        // What comes before the entry is copied from the prelude.
        let entry = &source[source.find("extern \"C\"").unwrap()..];
        insta::with_settings!({ description => call, omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format!("{number:02}_{strategy}"), entry);
        });
    }
}

/// The inputs and then the outputs, after a program has run.
fn run(device: &Device, entry: &ProgramEntry) -> Vec<HostTensor> {
    run_on(device, entry, &entry.tensors())
}

fn run_on(device: &Device, entry: &ProgramEntry, inputs: &[Tensor]) -> Vec<HostTensor> {
    let mut tensors: Vec<_> = inputs.iter().map(Tensor::to_host).collect();
    let (dtypes, geometries): (Vec<_>, Vec<_>) = tensors.iter().map(|input| (input.dtype(), *input.geometry())).unzip();
    let outputs = device.program(entry.op(), &dtypes).unwrap().on_all(&geometries).run_host_all(&mut tensors);
    tensors.extend(outputs.unwrap_or_else(|error| panic!("{error} for {entry:?}")));
    tensors
}

/// Checks each program against a kernel that the interpreter runs under the test policy, and so in another order.
fn check_every_program(device: &Device) {
    let other = Device::builder().policy(Policy::tiny()).cpu();
    catalog::programs().par_iter().for_each(|entry| {
        let first = run(device, entry);
        let is_repeated =
            first.iter().zip(run(device, entry)).all(|(first, second)| first.storage() == second.storage());
        assert!(is_repeated, "{entry:?} gave other bits when repeated");
        for (got, expected) in first.iter().zip(run(&other, entry)) {
            let precision = [0.25, 1.0 / 64.0].get(got.dtype().size() - 1).copied().unwrap_or(1e-4);
            for (got, expected) in got.elements().zip(expected.elements()).map(|(a, b)| (a.parts().0, b.parts().0)) {
                let is_close = (got - expected).abs() <= precision * (expected.abs() + 0.1);
                assert!(
                    is_close || got == expected || got.is_nan() && expected.is_nan(),
                    "{got} is not {expected}, for {entry:?}"
                );
            }
        }
    });
}

/// The elements that each of two programs leaves in one of its tensors, from the same inputs.
fn elements_of_both(inputs: Vec<(DType, Shape)>, programs: [(&'static str, usize); 2]) -> [Vec<Element>; 2] {
    let entry = ProgramEntry { strategy: "", text: programs[0].0, inputs };
    let tensors = entry.tensors();
    programs.map(|(text, tensor)| {
        run_on(&Device::cpu(), &ProgramEntry { text, ..entry.clone() }, &tensors)[tensor].elements().collect()
    })
}

#[test]
fn a_mask_in_place_takes_its_bound_from_a_tensor() {
    let permuted = Shape { sizes: vec![4, 40, 32], strides: vec![1, 128, 4], offset: 0 };
    let programs = [
        [("x.triu_(y)", 0), ("triu(x, y)", 2)],
        [("x.masked_fill_(arange(32) >= y, 0)", 0), ("x.masked_fill(arange(32) >= y, 0)", 2)],
    ];
    for (x, programs) in [Shape::row_major(&[4, 40, 32]), permuted].iter().flat_map(|x| programs.map(|both| (x, both)))
    {
        for y in [&[][..], &[4, 1, 1]] {
            let inputs = vec![(DType::Float32, x.clone()), (DType::Int64, Shape::row_major(y))];
            let [in_place, copied] = elements_of_both(inputs, programs);
            assert_eq!(in_place, copied, "{programs:?} on {x:?} and {y:?}");
        }
    }
}

#[test]
fn short_rows_may_be_their_own_bound() {
    let programs = [("where(arange(8) < x, x, 0).sum(-1)", 1), ("(x * (x - arange(8)).clamp(0, 1)).sum(-1)", 1)];
    let [masked, multiplied] = elements_of_both(vec![(DType::Int32, Shape::row_major(&[40, 8]))], programs);
    assert_eq!(masked, multiplied);
}

#[test]
fn turned_results_with_large_totals_fit_shared_memory() {
    let text = "x.argmax(0), x.argmin(0), x.var(0), x.logsumexp(0), x.sum(0), x.amax(0), x.amin(0), x.norm(dim=0)";
    let x = Shape { sizes: vec![2, 132, 129], strides: vec![17_028, 1, 132], offset: 0 };
    let [among_many, alone] = elements_of_both(vec![(DType::Float64, x)], [(text, 1), ("x.argmax(0)", 1)]);
    assert_eq!(among_many, alone);
}

#[test]
fn every_strategy_is_right_on_the_interpreter() {
    check_every_strategy(&Device::cpu());
    check_every_program(&Device::cpu());
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_every_strategy_is_right_and_repeats_its_bits() {
    let device = Device::open(0).unwrap();
    check_every_strategy(&device);
    check_every_program(&device);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_strategy_for_every_architecture_without_a_spill() {
    let compiler = Compiler::new(None);
    let for_architecture =
        |sm| catalog::planned(&Policy::for_architecture(sm)).into_iter().map(move |planned| (planned, sm));
    // The test policy gives these tensors 64-bit indices.
    let wide = catalog::planned(&Policy::tiny()).into_iter().step_by(3).map(|planned| (planned, 90));
    let all: Vec<_> = [75, 80, 90, 100].into_iter().flat_map(for_architecture).chain(wide).collect();
    let fault = |(Planned { call, variant, .. }, sm)| {
        let binary = compiler
            .compile(&variant.kernel.unwrap(), sm)
            .unwrap_or_else(|error| panic!("{error} for {call} on sm_{sm}"));
        let clean =
            binary.log.contains(" 0 bytes stack frame, 0 bytes spill stores") && !binary.log.contains("warning");
        (!clean).then(|| format!("{call} on sm_{sm}:\n{}", binary.log))
    };
    let faults: Vec<String> = all.into_par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_random_layouts_match_the_reference() {
    let devices =
        [(Device::builder().policy(Policy::tiny()).open(0).unwrap(), 3000), (Device::open(0).unwrap(), 30_000)];
    (0..600).into_par_iter().for_each(|seed| {
        let (device, elements) = &devices[seed as usize % 2];
        let (family, mut rng) = Family::draw(4 << 32 | seed, *elements);
        for _ in 0..2 {
            let (values, k) = family.point(&mut rng);
            check(device, &family.operation, &family.tensor(&values, &mut rng), k);
        }
    });
}

fn check_views(devices: [(Device, i64); 2], count: u64) {
    seeds(count).into_par_iter().for_each(|seed| {
        let (device, elements) = &devices[usize::from(seed % 4 == 0)];
        let (operation, x) = draw::call_on_a_view(seed, *elements);
        check(device, &operation, &x, K);
    });
}

#[test]
fn calls_on_sliced_and_permuted_views_match_the_reference() {
    check_views([(Device::builder().policy(Policy::tiny()).cpu(), 4000), (Device::cpu(), 20_000)], 180);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_random_calls_on_views_match_the_reference() {
    let tiny = Device::builder().policy(Policy::tiny()).open(0).unwrap();
    check_views([(Device::open(0).unwrap(), 200_000), (tiny, 4000)], 400);
}

fn gpu() -> (Device, Queue) {
    let device = Device::open(0).unwrap();
    let queue = Queue::new(&device, &device.cuda_context().unwrap().default_stream()).unwrap();
    (device, queue)
}

fn function(device: &Device, op: &str, dtype: DType) -> Function {
    device.function(op.parse().unwrap(), dtype).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_different_kernels_share_a_workspace_and_repeat_their_bits() {
    let (device, mut queue) = gpu();
    let data: Vec<f32> = (0..1 << 22).map(|at| (at as f32).sin()).collect();
    let x = queue.stream().clone_htod(&data).unwrap();
    let calls = [
        ("sum(x)", [2048, 2048]),
        ("sum(x, dim=0)", [1 << 16, 64]),
        ("norm(x, dim=1)", [4, 1 << 20]),
        ("amax(x, dim=0)", [1 << 20, 3]),
    ];
    let calls = calls.map(|(op, sizes)| (function(&device, op, DType::Float32), Geometry::contiguous(&sizes).unwrap()));
    // Nothing waits between the launches.
    let launch = |(function, geometry): &(Function, Geometry)| queue.run(&function.on(geometry), &x).unwrap();
    let results: Vec<CudaSlice<f32>> = calls.iter().cycle().take(50 * calls.len()).map(launch).collect();
    let results: Vec<_> = results.iter().map(|result| queue.stream().clone_dtoh(result).unwrap()).collect();
    assert!(results.chunks(calls.len()).all(|round| round == &results[..calls.len()]));
    assert!((f64::from(results[0][0]) - data.iter().map(|value| f64::from(*value)).sum::<f64>()).abs() < 1e-2);
    assert!(results[2].iter().all(|norm| (norm - (0.5 * (1 << 20) as f32).sqrt()).abs() < 0.1));
    assert!(results[3].iter().all(|greatest| (0.999..=1.0).contains(greatest)));
}

/// `length` elements on the GPU that are all true.
fn ones(device: &Device, queue: &mut Queue, length: i64) -> CudaSlice<bool> {
    let mut x = queue.stream().alloc_zeros(length as usize).unwrap();
    let fill = function(device, "tril_(x, -1, fill=True)", DType::Bool);
    queue.run_in_place(&fill.on(&Geometry::contiguous(&[1, length]).unwrap()), &mut x).unwrap();
    x
}

fn count(device: &Device, queue: &mut Queue, op: &str, x: &CudaSlice<bool>, sizes: &[i64]) -> Vec<i64> {
    let counts: CudaSlice<i64> =
        queue.run(&function(device, op, DType::Bool).on(&Geometry::contiguous(sizes).unwrap()), x).unwrap();
    queue.stream().clone_dtoh(&counts).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_indices_do_not_wrap_past_32_bits() {
    let ((device, mut queue), n) = (gpu(), 65_537);
    let x = ones(&device, &mut queue, n * n);
    let lower: CudaSlice<bool> =
        queue.run(&function(&device, "tril(x)", DType::Bool).on(&Geometry::contiguous(&[n, n]).unwrap()), &x).unwrap();
    for row in [0, 32_767, 32_768, 65_534, 65_535, 65_536] {
        let got = queue.stream().clone_dtoh(&lower.slice((row * n) as usize..((row + 1) * n) as usize)).unwrap();
        assert!(got.into_iter().eq((0..n).map(|column| column <= row)), "row {row}");
    }
    assert!(count(&device, &mut queue, "sum(x, dim=1)", &lower, &[n, n]).into_iter().eq(1..=n));
    assert!(count(&device, &mut queue, "sum(x, dim=0)", &lower, &[n, n]).into_iter().eq((1..=n).rev()));
    assert_eq!(count(&device, &mut queue, "sum(triu(x))", &x, &[n, n]), [n * (n + 1) / 2]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_row_just_under_two_to_the_31_is_summed_whole() {
    let (device, mut queue) = gpu();
    let x = ones(&device, &mut queue, (1 << 31) + 1);
    for length in [(1 << 31) - (1 << 27), (1 << 31) - 16, (1 << 31) - 1, (1 << 31) + 1] {
        assert_eq!(count(&device, &mut queue, "sum(x, dim=-1)", &x, &[1, length]), [length]);
    }
}
