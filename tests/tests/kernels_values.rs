//! Calls with known answers: faults that other libraries shipped, and what the library offers beyond PyTorch.

use symshape_codegen::DType::{self, *};
use symshape_codegen::Element::{self, Complex, Float, Int};
use symshape_codegen::{Addresses, Formula, Op, Outcome, Policy, Reduction, Signature, Variant};
use symshape_runtime::{Compiler, Device, Function, Geometry, HostTensor};
use symshape_tests::reference::matches;
use symshape_tests::tensor::{Shape, Tensor};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A call on a tensor whose storage is `background`, but for `special` elements at their positions.
struct Case {
    op: Op,
    x: Tensor,
    parameter: Option<f64>,
}

fn case(op: &str, dtype: DType, shape: Shape, background: Element, special: &[(usize, Element)]) -> Case {
    let mut x = Tensor::new(dtype, shape, || background);
    special.iter().for_each(|(position, element)| x.write(*position, *element));
    let range = Reduction::new("positives", 0.0, |a, b| a + b).map(|x| (-x).if_less(0.0, 1.0, 0.0));
    let rms = Reduction::new("rms", 0.0, |a, b| a + b).map(Formula::squared_abs);
    let rms = rms.finish(|total| (total / Formula::count() + Formula::parameter()).sqrt());
    Case { op: Op::parse_with(op, &[range, rms]).unwrap(), x, parameter: None }
}

fn listed(op: &str, dtype: DType, elements: &[Element]) -> Case {
    let special: Vec<_> = elements.iter().copied().enumerate().collect();
    case(op, dtype, Shape::row_major(&[elements.len() as i64]), Int(0), &special)
}

impl Case {
    fn with(self, parameter: f64) -> Self {
        Self { parameter: Some(parameter), ..self }
    }

    #[track_caller]
    fn gives(self, device: &Device, dtype: DType, expected: &[Element]) {
        let Self { op, x, parameter } = self;
        let geometry = Geometry::new(&x.shape.sizes, &x.shape.strides).unwrap().with_offset(x.shape.offset).unwrap();
        let function = device.function(op.clone(), x.dtype).unwrap();
        let call = parameter.into_iter().fold(function.on(&geometry), |call, parameter| call.parameter(parameter));
        let result = call.run_host(HostTensor::new(x.dtype, geometry, x.bytes).unwrap()).unwrap();
        assert_eq!((result.dtype(), result.elements().count()), (dtype, expected.len()), "{op}");
        for (at, (got, expected)) in result.elements().zip(expected).enumerate() {
            assert!(matches(got, *expected, dtype), "{op}: result {at} is {got}, not {expected}");
        }
    }
}

fn shipped_faults_are_absent(device: &Device) {
    let dense = Shape::row_major;
    // More matrices than a grid's second dimension can count.
    case("triu(x)", Int8, dense(&[65_537, 2, 2]), Int(7), &[]).gives(
        device,
        Int8,
        &[7, 7, 0, 7].map(Int).repeat(65_537),
    );
    // `row + k` overflows.
    for (op, element) in
        [("triu(x, 2**63 - 1)", 0), ("tril(x, 2**63 - 1)", 7), ("triu_(x, -2**63)", 7), ("tril_(x, -2**63)", 0)]
    {
        case(op, Int32, dense(&[3, 3]), Int(7), &[]).gives(device, Int32, &[Int(element); 9]);
    }
    // A launch of no blocks.
    for op in ["triu(x)", "tril_(x)", "sum(x, dim=1)", "amax(x, dim=-1)"] {
        case(op, Float32, dense(&[0, 4, 4]), Int(1), &[]).gives(device, Float32, &[]);
    }
    // A 16-bit maximum loses NaN: in a head, a body and a tail.
    for (dtype, at) in [Float16, BFloat16].into_iter().flat_map(|dtype| [1, 4001, 20_001].map(|at| (dtype, at))) {
        let shape = Shape { offset: 1, ..dense(&[20_001]) };
        case("amax(x)", dtype, shape, Float(INF), &[(at, Float(NAN))]).gives(device, dtype, &[Float(NAN)]);
    }
    // `nansum` drops the NaN of `inf + -inf` when partial sums meet.
    let infinities = [(0, Float(INF)), (7, Float(NAN)), (39_999, Float(-INF))];
    case("nansum(x)", Float32, dense(&[40_000]), Int(1), &infinities).gives(device, Float32, &[Float(NAN)]);
    case("nansum(x, dim=0)", Float32, dense(&[13_334, 3]), Int(1), &infinities).gives(
        device,
        Float32,
        &[NAN, 13_333.0, 13_334.0].map(Float),
    );
    // A complex norm squares the value, not its magnitude.
    listed("norm(x)", Complex64, &[Complex(0.0, 3.0), Complex(4.0, 0.0)]).gives(device, Float32, &[Float(5.0)]);
    listed("squared_norm(x)", Complex128, &[Complex(1.0, 1.0)]).gives(device, Float64, &[Float(2.0)]);
    // A vector load from an address that is not a vector's.
    for offset in 1..8 {
        let shape = Shape { sizes: vec![3, 96], strides: vec![97, 1], offset };
        case("sum(x, dim=1)", Float16, shape.clone(), Int(1), &[]).gives(device, Float16, &[Float(96.0); 3]);
        case("sum(x, dim=0)", Float16, shape, Int(1), &[]).gives(device, Float16, &[Float(3.0); 96]);
    }
    // A sum of small integers is kept in 32 bits, and overflows those.
    for (dtype, element, rows) in [(UInt8, 255, 1 << 23), (Int8, -128, 1 << 24), (Int16, -32_768, 1 << 16)] {
        for rows in [rows / 2, rows, 2 * rows] {
            let shape = Shape { sizes: vec![rows / 4, 4, 2], strides: vec![0, 2, 1], offset: 0 };
            case("sum(x, dim=[0, 1])", dtype, shape, Int(element), &[]).gives(device, Int64, &[Int(element * rows); 2]);
        }
    }
    // A NaN outside the triangle leaks into it.
    case("sum(tril(x))", Float32, dense(&[40, 40]), Int(1), &[(1, Float(NAN))]).gives(device, Float32, &[Float(820.0)]);
}

fn the_library_goes_past_pytorch(device: &Device) {
    let values = [3.0, -4.0, 0.0].map(Float);
    for (p, norm) in [(0.0, 2.0), (1.0, 7.0), (2.0, 5.0), (3.0, 91_f64.cbrt()), (INF, 4.0), (-INF, 0.0), (-1.0, 0.0)] {
        listed("norm(x, parameter)", Float32, &values).with(p).gives(device, Float32, &[Float(norm)]);
    }
    listed("mean(x, factor=0.25)", Float32, &values).gives(device, Float32, &[Float(-0.25)]);
    listed("mean(x, factor=parameter)", Float64, &values).with(3.0).gives(device, Float64, &[Float(-3.0)]);
    listed("rms(x)", BFloat16, &values).with(2.0 / 3.0).gives(device, BFloat16, &[Float(3.0)]);
    listed("positives(x)", Int8, &[5, -5, 0, 1].map(Int)).gives(device, Int64, &[Int(2)]);

    let bytes = [-128, 127, 3].map(Int);
    listed("absmax(x, out_dtype=uint8)", Int8, &bytes).gives(device, UInt8, &[Int(128)]);
    listed("absmin(x, out_dtype=int8)", Int8, &bytes).gives(device, Int8, &[Int(3)]);
    listed("absmax(x, out_dtype=int64)", Int32, &[Int(i32::MIN.into())]).gives(device, Int64, &[Int(1 << 31)]);
    listed("norm(x, out_dtype=float32)", Int8, &[3, -4].map(Int)).gives(device, Float32, &[Float(5.0)]);
    listed("mean(x, out_dtype=float16)", Int8, &[1, 2].map(Int)).gives(device, Float16, &[Float(1.5)]);
    listed("sum(x, accumulate=int8)", Int8, &[100, 100].map(Int)).gives(device, Int64, &[Int(-56)]);
    listed("amax(x, out_dtype=float64)", Int8, &bytes).gives(device, Float64, &[Float(127.0)]);
    let cancelling = [1e8, 1.0, -1e8].map(Float);
    listed("sum(x, accumulate=float64)", Float32, &cancelling).gives(device, Float32, &[Float(1.0)]);
    listed("sum(x, out_dtype=float32)", Float16, &[6e4, 6e4].map(Float)).gives(device, Float32, &[Float(1.2e5)]);
    listed("sum(x, accumulate=float16, out_dtype=float32)", Float16, &[6e4, 6e4].map(Float)).gives(
        device,
        Float32,
        &[Float(INF)],
    );
}

/// A quantiser's quotients are found without a division and its clamp is left to the cast, and neither may show.
fn quantisers_round_as_written(device: &Device) {
    let run = |text: &str, x: &[f32], s: &[f32]| -> Vec<Element> {
        let layouts = [Geometry::contiguous(&[x.len() as i64]).unwrap(); 2];
        let mut inputs = [x, s].map(|values| HostTensor::from_slice(layouts[0], values).unwrap());
        let function = device.program(Op::program(text, &["x", "s"], &[""; 0]).unwrap(), &[Float32; 2]).unwrap();
        function.on_all(&layouts).run_host_all(&mut inputs).unwrap()[0].elements().collect()
    };
    let edges = [0.0, 1e-45, 3e-39, 1e-30, 0.1, 1.0, 3.0, 16_777_215.0, 1e30, f32::MAX, f32::INFINITY, f32::NAN];
    let edges = [edges, edges.map(|edge| -edge)].concat();
    let mut pairs: Vec<(f32, f32)> = edges.iter().flat_map(|x| edges.iter().map(|s| (*x, *s))).collect();
    // Every bit of these quotients is left of the point.
    pairs.extend((1..5000).map(|at| ((at as f32).sin() * 1e12, (at as f32).cos() * 1e3)));
    let (x, s): (Vec<f32>, Vec<f32>) = pairs.into_iter().unzip();
    for ((got, x), s) in run("round(x / s)", &x, &s).into_iter().zip(&x).zip(&s) {
        let (got, expected) = (got.parts().0 as f32, (x / s).round_ties_even());
        assert!(got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(), "{x} / {s} gave {got}");
    }
    assert_eq!(run("x / s", &[3e-39], &[3.0]), [Float((3e-39_f32 / 3.0).into())]);

    let (x, s) = ([f32::NEG_INFINITY, -500.0, 3.0, 500.0], [1.0; 4]);
    let clamped = |limits: &str| run(&format!("clamp(x / s, {limits}).to(float8_e4m3fn)"), &x, &s);
    assert_eq!(clamped("-448, 448"), [-448.0, -448.0, 3.0, 448.0].map(Float));
    assert_eq!(clamped("-416, 0"), [-416.0, -416.0, 0.0, 0.0].map(Float));
    assert_eq!(clamped("448, 1000"), [448.0; 4].map(Float));
}

/// Narrow elements are compared in pairs. The winner takes each place in a vector in turn, along rows and down columns.
fn an_extreme_is_found_in_any_lane(device: &Device) {
    let floats =
        [("amax", -3.0, -2.0, -2.0), ("amin", 3.0, 2.0, 2.0), ("absmax", 2.0, -3.0, 3.0), ("absmin", -3.0, -2.0, 2.0)];
    let floats =
        floats.into_iter().chain([("amax", INF, NAN, NAN), ("amin", -INF, NAN, NAN), ("amax", -INF, -INF, -INF)]);
    let floats = floats.flat_map(|(op, a, b, c)| [Float16, BFloat16].map(|dtype| (op, dtype, [a, b, c].map(Float))));
    let integers = [(Int8, -128, -127), (Int8, -1, 1), (UInt8, 127, 128), (UInt8, 254, 255), (Int16, -300, 2)];
    let integers = integers.into_iter().flat_map(|(dtype, low, high)| {
        [("amax", dtype, [low, high, high].map(Int)), ("amin", dtype, [high, low, low].map(Int))]
    });
    for (op, dtype, [others, winner, expected]) in floats.chain(integers) {
        let diagonal: Vec<_> = (0..64).map(|at| (at * 65, winner)).collect();
        for dim in 0..2 {
            let square = Shape::row_major(&[64, 64]);
            case(&format!("{op}(x, dim={dim})"), dtype, square, others, &diagonal).gives(
                device,
                dtype,
                &[expected; 64],
            );
        }
    }
}

/// A position has 32 bits in a small tensor, and an integer that shares those is still another.
fn a_position_equals_only_itself(device: &Device) {
    let targets = [5, 63, 64, -1, (1 << 32) + 5, 5 - (1 << 32), i64::MIN, u32::MAX.into()];
    let layouts = [[8, 64], [8, 1]].map(|sizes| Geometry::contiguous(&sizes).unwrap());
    for (text, hit, miss) in
        [("sum(x * (arange(64) == y), -1)", 1.0, 0.0), ("sum(x * (y != arange(64)), -1)", 63.0, 64.0)]
    {
        let x = HostTensor::from_slice(layouts[0], &[1.0_f32; 8 * 64]).unwrap();
        let y = HostTensor::from_slice(layouts[1], &targets).unwrap();
        let function = device.program(Op::program(text, &["x", "y"], &[""; 0]).unwrap(), &[Float32, Int64]).unwrap();
        let got: Vec<_> = function.on_all(&layouts).run_host_all(&mut [x, y]).unwrap()[0].elements().collect();
        assert_eq!(got, [hit, hit, miss, miss, miss, miss, miss, miss].map(Float), "{text}");
    }
}

/// Programs that measure a product from its peak, and what they give for a column or a row of equal elements.
const SCALED: [(&str, f64); 4] = [
    ("softmax(x * 0.3, -1)", 1.0 / 64.0),
    ("softmax(x * 0.3, 0)", 1.0 / 64.0),
    ("softmax(-(x * 0.3) * -1 - 0, -1)", 1.0 / 64.0),
    ("h = x * 0.3\nreturn exp(h - h.amax(-1, keepdim=True))", 1.0),
];

fn scaled(device: &Device, text: &str) -> (Function, [Geometry; 1]) {
    let function = device.program(Op::program(text, &["x"], &[""; 0]).unwrap(), &[BFloat16]).unwrap();
    (function, [Geometry::contiguous(&[64, 64]).unwrap()])
}

/// Logits that were masked with a huge number. Scaled, each has a rounding error whose exponential is 0 or infinite.
fn scaled_logits_equal_their_peak(device: &Device) {
    for (text, expected) in SCALED {
        let (function, layouts) = scaled(device, text);
        for huge in [-3.38e38, -1e30, 1e30, -7e20, -1e9] {
            let x = Tensor::new(BFloat16, Shape::row_major(&[64, 64]), || Float(huge)).to_host();
            let results = function.on_all(&layouts).run_host_all(&mut [x]).unwrap();
            assert!(results[0].elements().all(|got| got == Float(expected)), "{text} of {huge}");
        }
    }
}

/// The interpreter fuses nothing, so only the compiler's output shows this without a GPU.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_cannot_fuse_a_product_into_its_distance_from_a_peak() {
    let factor = format!("0f{:08X}", 0.3_f32.to_bits());
    for (text, _) in SCALED {
        let (function, layouts) = scaled(&Device::cpu(), text);
        let kernel = function.on_all(&layouts).plan(&[0]).unwrap().kernel.unwrap();
        let binary = Compiler::new(None).compile(&kernel, 90).unwrap();
        let uses: Vec<_> = binary.ptx.lines().map(str::trim).filter(|line| line.contains(&factor)).collect();
        let is_rounded = |line: &&str| line.starts_with("mul.rn.") || line.starts_with("mov.");
        assert!(!uses.is_empty() && uses.iter().all(is_rounded), "{text} has {uses:#?}");
    }
}

const KNOWN_ANSWERS: [fn(&Device); 6] = [
    shipped_faults_are_absent,
    the_library_goes_past_pytorch,
    quantisers_round_as_written,
    an_extreme_is_found_in_any_lane,
    a_position_equals_only_itself,
    scaled_logits_equal_their_peak,
];

#[test]
fn known_answers_hold_on_the_interpreter() {
    KNOWN_ANSWERS.iter().for_each(|check| check(&Device::cpu()));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_known_answers_hold() {
    KNOWN_ANSWERS.iter().for_each(|check| check(&Device::open(0).unwrap()));
}

fn plan(op: &str, dtype: DType, sizes: &[i64], strides: &[i64]) -> (Variant, Outcome) {
    let signature = Signature::new(op.parse().unwrap(), dtype, sizes.len()).strided_input();
    let (values, addresses) = ([sizes, strides].concat(), Addresses::default());
    let variant = signature.specialize(&values, addresses, &Policy::for_architecture(90)).unwrap();
    let mut registers = vec![0; variant.host.registers()];
    variant.host.load(addresses, &values, &mut registers);
    let outcome = variant.host.run(&mut registers, 0);
    (variant, outcome)
}

#[test]
fn tensors_near_and_past_two_to_the_31_get_proved_kernels_of_the_right_width() {
    let limit = (1 << 31) - (1 << 27);
    for (op, sizes, bits) in
        [("tril(x)", [65_537, 65_537], 64), ("sum(x, dim=1)", [1, (1 << 31) - 1], 64), ("sum(x)", [1, limit], 32)]
    {
        let (variant, outcome) = plan(op, Bool, &sizes, &[sizes[1], 1]);
        assert_eq!((variant.report.index_bits, outcome), (bits, Outcome::Launch), "{op}");
        assert!(variant.verify().is_proved(), "{op}: {:?}", variant.verify());
    }
}

#[test]
fn a_tensor_too_large_for_any_grid_is_refused() {
    assert!(matches!(plan("triu(x)", Int8, &[1 << 30, 1 << 30], &[0, 0]).1, Outcome::Refused(_)));
    assert_eq!(plan("sum(x)", Int8, &[1 << 40, 1 << 40], &[0, 0]).1, Outcome::Overflow);
}

#[test]
fn a_whole_tensor_reduction_is_the_same_kernel_in_any_dense_order() {
    let kernel = |strides: &[i64]| plan("amax(x)", Float32, &[64, 128, 256], strides).0.kernel.unwrap();
    for strides in [[1, 64, 8192], [128, 1, 8192], [256, 16_384, 1]] {
        assert_eq!(kernel(&strides), kernel(&[32_768, 256, 1]));
    }
}
