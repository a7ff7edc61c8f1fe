//! A kernel's variants cover its domain exactly.

use symshape_codegen::{Addresses, Outcome, Policy};
use symshape_runtime::{DType, Device, Element, Error, Function, Geometry, HostTensor, Pointers};
use symshape_tests::reference::matches;

use crate::draw::{Kernel, spec_text};
use crate::spec;

#[test]
fn each_point_reaches_one_variant_with_the_right_result_and_points_outside_are_refused() {
    let (mut right, mut refused, mut shared) = (0, 0, 0);
    for seed in 0..80 {
        let (kernel, mut rng) = Kernel::draw(seed, 1500);
        let text = spec_text([&kernel].into_iter());
        let spec = spec(&text);
        let (_, declaration) = spec.kernels().next().unwrap();
        let (contract, variants) = declaration.cover(&Policy::tiny()).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let budgeted = variants.iter().filter(|variant| !["none", "empty"].contains(&&*variant.report.strategy));
        assert!(budgeted.count() <= declaration.domain().max_variants, "{text}");
        shared += usize::from(variants.len() > 1);
        let function = Device::builder().policy(Policy::tiny()).seed(seed).cpu().compile(declaration).unwrap();

        for _ in 0..12 {
            let call = kernel.call(0, &mut rng);
            let context = format!("{:?} with k = {}, of\n{text}", call.input, call.k);
            let x = kernel.family.tensor(&call.values, &mut rng);
            let expected = kernel.family.operation.expect(&x, call.k);
            let output = expected.as_ref().filter(|_| !function.is_in_place()).map(|(sizes, _)| kernel.output(sizes));
            let invocation = function.on(&call.input).arguments(&call.arguments);
            let invocation = output.as_ref().map_or(invocation, |output| invocation.output(output));
            let result = invocation.run_host(HostTensor::new(x.dtype, call.input, x.bytes.clone()).unwrap());

            let address = call.input.offset() as u64 * x.dtype.size() as u64;
            let aligned = call.input.numel() == 0 || address.is_multiple_of(kernel.alignment);
            let Some((_, elements)) = expected.filter(|_| call.inside && aligned) else {
                assert!(matches!(result, Err(Error::Refused(_) | Error::Misaligned { .. })), "accepted {context}");
                refused += 1;
                continue;
            };
            let result = result.unwrap_or_else(|error| panic!("{error}: {context}"));
            assert_eq!(result.geometry().numel(), elements.len() as u64, "{context}");
            for (found, wanted) in result.elements().zip(elements) {
                assert!(matches(found, wanted, result.dtype()), "{found} is not {wanted}: {context}");
            }

            let values = contract.values_at(&declaration.at(&call.named).unwrap()).unwrap();
            let input = if call.input.numel() == 0 { 0 } else { address };
            let addresses = Addresses { input, output: if function.is_in_place() { input } else { 0 }, workspace: 0 };
            let takers = variants.iter().filter(|variant| {
                let mut registers = vec![0; variant.host.registers()];
                variant.host.load(addresses, &values, &mut registers);
                !matches!(variant.host.run(&mut registers, 0), Outcome::Mismatch(_))
            });
            assert_eq!(takers.count(), 1, "{context}");
            right += 1;
        }
    }
    assert!(right > 300 && refused > 100 && shared > 20, "{right} right, {refused} refused, {shared} with variants");
}

fn function(symbols: &str, kernel: &str) -> Function {
    let spec = spec(&format!("[symbols]\n{symbols}\n[[kernel]]\nname = 'f'\ndtype = 'int32'\n{kernel}"));
    Device::cpu().compile(spec.kernels().next().unwrap().1).unwrap()
}

/// `ok`, or why a layout is refused.
fn verdict(function: &Function, sizes: &[i64], strides: &[i64]) -> String {
    let pointers = Pointers::new(1 << 40, 1 << 50);
    let verdict = function.on(&Geometry::new(sizes, strides).unwrap()).workspace_bytes(pointers);
    verdict.map_or_else(|error| error.to_string(), |_| "ok".into())
}

#[test]
fn symbols_are_recovered_from_linear_sizes_in_any_order_and_other_uses_are_checked() {
    let f = function(
        "d = { min = 1, max = 8 }\nheads = { min = 0 }\nn = {}",
        "expr = 'sum(x)'\nsizes = ['heads * d', 'n * n', '2*n + 1', 'heads']\nstrides = 'any'",
    );
    let verdict = |sizes: [i64; 4]| verdict(&f, &sizes, &[1; 4]);
    assert_eq!(verdict([24, 9, 7, 3]), "ok");
    assert_eq!(verdict([0, 9, 7, 0]), "ok", "with no heads, any d will do");
    assert_eq!(verdict([1, 9, 7, 0]), "size 0 of x must be d * heads");
    assert_eq!(verdict([25, 9, 7, 3]), "size 0 of x must be d * heads");
    assert_eq!(verdict([24, 8, 7, 3]), "size 1 of x must be n * n");
    assert_eq!(verdict([24, 9, 8, 3]), "size 2 of x must be 2 * n + 1");
    assert_eq!(verdict([27, 9, 7, 3]), "d must be at most 8");
}

#[test]
fn a_stride_that_is_never_stepped_is_never_checked_even_through_an_assumption() {
    let f = function(
        "b = { min = 0 }\nm = { min = 0 }\nn = { min = 0 }\nrow = { min = 2, max = 100 }\nmatrix = {}",
        "expr = 'sum(x)'\nsizes = ['b', 'm', 'n']\nstrides = ['matrix', 'row', 1]\n\
         assume = ['row > n', 'row % 4 == 0 and row % 6 == 0', 'matrix >= m * row', 'matrix % 16 == 5']",
    );
    assert_eq!(verdict(&f, &[2, 3, 12], &[85, 24, 1]), "ok");
    assert_eq!(verdict(&f, &[2, 3, 12], &[85, 12, 1]), "row > n must hold");
    assert_eq!(verdict(&f, &[2, 1, 12], &[37, -1, 1]), "ok");
    assert_eq!(verdict(&f, &[1, 3, 12], &[-1, 96, 1]), "ok");
    assert_eq!(verdict(&f, &[1, 1, 12], &[3, 3, 1]), "ok");
    assert_eq!(verdict(&f, &[2, 0, 12], &[3, 3, 3]), "ok");
    assert_eq!(verdict(&f, &[1, 1, 96], &[3, 3, 1]), "row must be at most 100", "no pitch is wide enough");
}

#[test]
fn a_pitch_that_a_call_does_not_show_may_be_any_that_the_facts_allow() {
    let symbols = "b.min = 1\nm.min = 1\nn.min = 1\np.min = 1\nr.min = 1";
    for facts in ["p == 4096 or p == 8192", "p % 8 == 0 and p % 3 == 1", "p % 32 != 0", "p != n"] {
        let f = function(
            symbols,
            &format!("expr = 'sum(x)'\nsizes = ['m', 'n']\nstrides = ['p', 1]\nassume = ['p >= n', '{facts}']"),
        );
        assert_eq!(verdict(&f, &[1, 32], &[1, 1]), "ok", "{facts}");
        assert_eq!(verdict(&f, &[2, 32], &[32, 1]), format!("{facts} must hold"));
    }
    let f = function(
        symbols,
        "expr = 'sum(x)'\nsizes = ['b', 'm', 'n']\nstrides = ['r * p', 'p', 1]\nassume = ['p >= n', 'r >= m']",
    );
    assert_eq!(verdict(&f, &[2, 1, 8], &[55, 11, 1]), "ok");
    assert_eq!(verdict(&f, &[2, 2, 8], &[55, 11, 1]), "ok");
    assert_ne!(verdict(&f, &[2, 2, 8], &[56, 11, 1]), "ok");
    assert_ne!(verdict(&f, &[2, 1, 8], &[7, 11, 1]), "ok");
}

#[test]
fn without_declared_strides_a_tensor_is_row_major() {
    let f = function("m = {}\nn = {}", "expr = 'sum(x)'\nsizes = ['m', 'n']");
    assert_eq!([[3, 1], [-9, 1]].map(|strides| verdict(&f, &[1, 3], &strides)), ["ok"; 2]);
    assert!(verdict(&f, &[2, 3], &[1, 2]).starts_with("x must be row-major"));
}

#[test]
fn an_output_with_declared_strides_is_checked_and_keeps_its_gaps() {
    let f = function(
        "n = { min = 1 }\npitch = {}",
        "expr = 'tril(x)'\nsizes = ['n', 'n']\nout_strides = ['pitch', 1]\nassume = ['pitch >= n + 1']",
    );
    let input = Geometry::contiguous(&[2, 2]).unwrap();
    let x = HostTensor::from_slice(input, &[1, 2, 3, 4]).unwrap();
    let y = f.on(&input).output(&Geometry::new(&[2, 2], &[3, 1]).unwrap()).run_host(x.clone()).unwrap();
    let storage: Vec<_> = y.storage().chunks(4).map(|bytes| DType::Int32.read(bytes)).collect();
    assert_eq!(storage, [1, 0, 0, 3, 4].map(Element::Int));
    assert_eq!(f.on(&input).run_host(x).unwrap_err().to_string(), "pitch >= n + 1 must hold");
}

#[test]
fn known_facts_remove_variants() {
    let reports = |symbols: &str, facts: &str| {
        let kernel = "name = 'f'\nexpr = 'sum(x, dim=-1)'\ndtype = 'f16'\nsizes = ['m', 'n']\nmax_variants = 32";
        let spec = spec(&format!("[symbols]\n{symbols}\n[[kernel]]\n{kernel}\n{facts}"));
        let (_, variants) = spec.kernels().next().unwrap().1.cover(&Policy::for_architecture(90)).unwrap();
        variants
            .into_iter()
            .filter(|variant| variant.kernel.is_some())
            .map(|variant| variant.report)
            .collect::<Vec<_>>()
    };
    let open = reports("m = { min = 1 }\nn = { min = 1 }", "");
    let known =
        reports("m = { min = 1, max = 4096 }\nn = { min = 256, max = 8192 }", "assume = 'n % 8 == 0'\nalignment = 16");
    assert!(open.iter().any(|report| report.index_bits == 64) && known.len() < open.len());
    assert!(known.iter().all(|report| report.index_bits == 32 && report.vector_bytes >= 16), "{known:#?}");
}
