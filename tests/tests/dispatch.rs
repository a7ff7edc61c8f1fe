//! Just-in-time dispatch, on the `cpu` device.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use symshape_runtime::*;
use symshape_tests::draw::Family;
use symshape_tests::reference::{View, matches};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn pointers() -> Pointers {
    Pointers::new(1 << 50, 2 << 50).workspace(3 << 50, 1 << 40)
}

fn function(device: &Device, op: &str, dtype: DType) -> Function {
    device.function(op.parse().unwrap(), dtype).unwrap()
}

/// Dense `[batch, rows, cols]`, each size log-uniform in 1 to 4,096.
fn shapes(count: usize) -> Vec<Geometry> {
    let mut rng = SmallRng::seed_from_u64(0);
    let mut size = || 4096_f64.powf(rng.random()).round() as i64;
    (0..count).map(|_| Geometry::contiguous(&[size(), size(), size()]).unwrap()).collect()
}

fn kernel_names<'a>(function: &Function, shapes: impl Iterator<Item = &'a Geometry>) -> Vec<String> {
    shapes.map(|shape| function.on(shape).prepare(pointers()).unwrap().kernel_name().unwrap().to_owned()).collect()
}

#[test]
fn ten_thousand_shapes_need_few_kernels() {
    for &dtype in DType::ALL {
        for (op, most) in [("triu(x)", 8), ("sum(x, dim=-1)", 24)] {
            let device = Device::cpu();
            let function = function(&device, op, dtype);
            kernel_names(&function, shapes(10_000).iter());
            println!("{op} on {dtype}: {} kernels, {} variants", device.kernel_count(), function.stats().variants);
            assert!((1..=most).contains(&device.kernel_count()), "{op} on {dtype}: {}", device.kernel_count());
        }
    }
}

#[test]
fn with_no_limit_the_kernel_does_not_depend_on_earlier_calls() {
    let shapes = shapes(500);
    for op in ["tril(x, 2)", "sum(x, dim=-1)", "amax(x, dim=1)", "mean(x, dim=[0, 2])"] {
        let [forward, backward] = [(); 2].map(|()| function(&Device::cpu(), op, DType::Float16));
        let mut reversed = kernel_names(&backward, shapes.iter().rev());
        reversed.reverse();
        assert_eq!(kernel_names(&forward, shapes.iter()), reversed, "{op}");
    }
}

#[test]
fn a_call_whose_guards_have_been_seen_allocates_nothing() {
    let (device, shapes) = (Device::builder().variant_limit(6).cpu(), shapes(300));
    let spec = "symbols = { a = {}, b = {}, c = {} }\n\
                kernel = [{ name = 'f', expr = 'sum(x, dim=1)', dtype = 'f32', sizes = ['a', 'b', 'c'] }]";
    let declared = device.compile(Spec::parse("a.toml", spec).unwrap().kernels().next().unwrap().1).unwrap();
    for function in
        [function(&device, "triu(x)", DType::Int8), function(&device, "sum(x, 2)", DType::Float32), declared]
    {
        kernel_names(&function, shapes.iter());
        let before = ALLOCATIONS.get();
        for shape in &shapes {
            let shape = Geometry::new(shape.sizes(), shape.strides()).unwrap();
            assert!(function.on(&shape).prepare(pointers()).unwrap().kernel_name().is_some());
        }
        assert_eq!(ALLOCATIONS.get(), before, "{function:?}");
    }
}

#[test]
fn a_remembered_call_launches_as_a_fresh_one_does() {
    let (shapes, mut rng) = (shapes(3), SmallRng::seed_from_u64(1));
    let (device, ops) = (Device::cpu(), ["triu(x, k)", "sum(tril(x, k))"]);
    // Addresses near and far, of several alignments, so that tensors coincide, overlap and lie apart.
    let addresses = [0, 1 << 40, (1 << 40) + 8, (1 << 40) + 64, 1 << 50, (1 << 50) + 8, u64::MAX - 31];
    let mut draw = || [2, 3, 2, addresses.len(), addresses.len(), 3].map(|count| rng.random_range(0..count));
    let calls: Vec<_> = (0..6000).map(|_| draw()).collect();
    let launch = |functions: &[Function], &[op, shape, k, input, output, workspace]: &[usize; 6]| {
        let workspace = [1 << 60, 1 << 61, 1 << 50][workspace];
        let pointers = Pointers::new(addresses[input], addresses[output]).workspace(workspace, usize::MAX);
        format!("{:?}", functions[op].on(&shapes[shape]).arguments(&[k as i64]).prepare(pointers))
    };
    // The second round's functions may lie where the first's did.
    for dtype in [DType::Float32, DType::Float16] {
        let functions = ops.map(|op| function(&device, op, dtype));
        let remembered: Vec<_> = calls.iter().map(|call| launch(&functions, call)).collect();
        for (call, remembered) in calls.iter().zip(remembered).step_by(3) {
            let fresh = std::thread::scope(|scope| scope.spawn(|| launch(&functions, call)).join().unwrap());
            assert_eq!(remembered, fresh, "{call:?}");
        }
    }
}

#[test]
fn one_function_serves_many_layouts_rightly_under_any_variant_limit() {
    let (mut general, mut deep) = (0, 0);
    for seed in 0..120 {
        let (family, mut rng) = Family::draw(seed, 800);
        let limit = [0, 1, usize::MAX][seed as usize % 3];
        let device = Device::builder().policy(Policy::tiny()).variant_limit(limit).seed(seed).cpu();
        let function = device.function(family.op(), family.dtype).unwrap();
        for _ in 0..10 {
            let (values, k) = family.point(&mut rng);
            let x = family.tensor(&values, &mut rng);
            let geometry =
                Geometry::new(&x.shape.sizes, &x.shape.strides).unwrap().with_offset(x.shape.offset).unwrap();
            let arguments = &[k][..usize::from(family.operation.view != View::Whole)];
            let input = HostTensor::new(x.dtype, geometry, x.bytes.clone()).unwrap();
            let context = format!("{} on {} {geometry:?}, k = {k}, seed {seed}", family.operation, x.dtype);
            match (function.on(&geometry).arguments(arguments).run_host(input), family.operation.expect(&x, k)) {
                (Ok(y), Some((sizes, elements))) => {
                    assert_eq!(y.geometry().sizes(), sizes, "{context}");
                    assert!(y.elements().zip(elements).all(|(a, b)| matches(a, b, y.dtype())), "{context}");
                }
                (y, expected) => assert!(y.is_err() && expected.is_none(), "{:?}: {context}", y.err()),
            }
        }
        let stats = function.stats();
        assert!(stats.variants <= limit && (limit < usize::MAX || stats.general_variants == 0));
        (general, deep) = (general + usize::from(stats.general_variants > 0), deep + usize::from(stats.variants > 3));
    }
    assert!(general > 50 && deep > 10, "{general} reached the general kernel, {deep} grew a tree");
}

#[test]
fn an_output_that_is_exactly_the_input_works_in_place_and_any_other_overlap_is_refused() {
    let (device, at) = (Device::cpu(), 1 << 20);
    let [square, transposed] = [[8, 1], [1, 8]].map(|strides| Geometry::new(&[8, 8], &strides).unwrap());
    let [triu, triu_, sum] = ["triu(x)", "triu_(x)", "sum(x, 0)"].map(|op| function(&device, op, DType::Float32));
    let kernel =
        |call: Invocation<'_>, pointers| call.prepare(pointers).map(|call| call.kernel_name().map(str::to_owned));

    let in_place = kernel(triu_.on(&square), Pointers::in_place(at)).unwrap();
    assert_eq!(kernel(triu.on(&square), Pointers::in_place(at)).unwrap(), in_place);
    assert_ne!(kernel(triu.on(&square), Pointers::new(at, at + 256)).unwrap(), in_place);
    for (call, output) in
        [(triu.on(&square), at + 252), (triu.on(&square).output(&transposed), at), (sum.on(&square), at)]
    {
        assert!(matches!(kernel(call, Pointers::new(at, output)), Err(Error::Overlap("input", "output"))));
    }
    assert!(matches!(kernel(triu_.on(&square), Pointers::new(at, 2 * at)), Err(Error::Usage(_))));
    let broadcast = Geometry::new(&[8, 8], &[0, 1]).unwrap();
    assert!(matches!(kernel(triu.on(&square).output(&broadcast), pointers()), Err(Error::Refused(_))));
}

#[test]
fn a_call_that_is_malformed_is_refused() {
    let (device, long) = (Device::cpu(), Geometry::contiguous(&[1 << 27]).unwrap());
    let [sum, norm] = ["sum(x)", "norm(x, parameter)"].map(|op| function(&device, op, DType::Float32));
    let (call, bare) = (sum.on(&long), Pointers::new(1 << 40, 2 << 40));
    let needed = call.workspace_bytes(bare).unwrap();
    assert!((1..=sum.workspace_max()).contains(&needed) && call.prepare(bare.workspace(256, needed)).is_ok());
    assert!(matches!(call.prepare(bare.workspace(256, needed - 1)), Err(Error::Workspace { .. })));
    assert!(matches!(call.prepare(bare.workspace(128, needed)), Err(Error::Misaligned { tensor: "workspace", .. })));
    assert!(matches!(call.prepare(bare.workspace(1 << 40, needed)), Err(Error::Overlap("input", "workspace"))));
    assert!(matches!(call.prepare(Pointers::new(2, 4)), Err(Error::Misaligned { tensor: "input", .. })));
    assert!(matches!(call.prepare(Pointers::new(u64::MAX - 3, 4)), Err(Error::Overflow)));
    assert!(matches!(call.output(&long).prepare(bare), Err(Error::OutputSizes { .. })));
    assert!(matches!(call.arguments(&[1]).prepare(bare), Err(Error::Arguments { .. })));
    assert!(matches!(norm.on(&long).prepare(bare), Err(Error::Usage(_))));

    let broadcast = Geometry::new(&[CPU_MAX_ELEMENTS as i64 + 1], &[0]).unwrap();
    let huge = HostTensor::from_slice(broadcast, &[1.0_f32]).unwrap();
    assert!(matches!(sum.on(&broadcast).run_host(huge), Err(Error::Limit { .. })));
}

#[test]
fn handles_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>() -> usize {
        size_of::<T>()
    }
    let handles = [shared::<Device>(), shared::<Function>(), shared::<Compiler>()];
    let others =
        [shared::<Queue>(), shared::<Bundle>(), shared::<LoadedBundle>(), shared::<Prepared<'_>>(), shared::<Error>()];
    assert!(handles == [size_of::<usize>(); 3] && !others.contains(&0), "a handle is one pointer");
}
