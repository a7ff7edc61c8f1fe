//! Measures what the host pays for a call: when it is cached, the first time, and from the disk cache.
//!
//! `cargo run --release --example latency`. It needs a GPU.

use std::ffi::{CString, c_void};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;
use std::{env, ptr};

use symshape_codegen::{Addresses, Signature};
use symshape_runtime::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, result};
use symshape_runtime::{Bundle, Compiler, DType, Device, Geometry, Pointers, Queue, Spec};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const OPERATIONS: [&str; 2] = ["triu(x)", "sum(x, dim=-1)"];
const SIZES: [i64; 3] = [4, 32, 64];
/// Few enough that the driver's queue never fills, so the host's time is all that is measured.
const CALLS: u32 = 200;
const ROUNDS: usize = 101;
const PROCESSES: usize = 3;

struct Gpu {
    stream: Arc<CudaStream>,
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

fn main() -> Result<()> {
    symshape_runtime::driver()?;
    let stream = CudaContext::new(0)?.default_stream();
    let len = SIZES.iter().product::<i64>() as usize;
    let mut gpu = Gpu { x: stream.alloc_zeros(len)?, y: stream.alloc_zeros(len)?, stream };
    if let Some(op) = env::args().nth(1) {
        return first_call(&gpu, &op);
    }
    for op in OPERATIONS {
        println!("{op} on float32{SIZES:?}");
        cached_calls(&mut gpu, op)?;
        let (mut cold, mut warm) = (Vec::new(), Vec::new());
        for _ in 0..PROCESSES {
            let cache = tempfile::tempdir()?;
            for times in [&mut cold, &mut warm] {
                let child =
                    Command::new(env::current_exe()?).arg(op).env("SYMSHAPE_CACHE_DIR", cache.path()).output()?;
                let failed = |_| String::from_utf8_lossy(&child.stderr).into_owned();
                times.push(String::from_utf8_lossy(&child.stdout).trim().parse().map_err(failed)?);
            }
        }
        println!("  {:36}{:8.1} ms", "first call, compiling", median(cold));
        println!("  {:36}{:8.1} ms", "first call, from the disk cache", median(warm));
    }
    Ok(())
}

/// In a new process whose context exists: the milliseconds from nothing to a finished kernel.
fn first_call(gpu: &Gpu, op: &str) -> Result<()> {
    gpu.stream.synchronize()?;
    let start = Instant::now();
    let function = Device::builder().cuda(gpu.stream.context())?.function(op.parse()?, DType::Float32)?;
    let pointers = Pointers::new(gpu.x.device_ptr(&gpu.stream).0, gpu.y.device_ptr(&gpu.stream).0);
    // SAFETY: both slices hold a tensor of these sizes, and outlive the wait below.
    unsafe { function.on(&Geometry::contiguous(&SIZES)?).prepare(pointers)?.launch(gpu.stream.cu_stream())? };
    gpu.stream.synchronize()?;
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

fn cached_calls(Gpu { stream, x, y }: &mut Gpu, op: &str) -> Result<()> {
    let device = Device::builder().cuda(stream.context())?;
    let architecture = device.card().ok_or("no GPU")?.architecture;
    let addresses = Addresses { input: x.device_ptr(stream).0, output: y.device_ptr(stream).0, workspace: 0 };
    let (pointers, layout) = (Pointers::new(addresses.input, addresses.output), Geometry::contiguous(&SIZES)?);

    // The very kernel that the calls below choose, loaded by hand.
    let variant = Signature::new(op.parse()?, DType::Float32, 3).specialize(&SIZES, addresses, device.policy())?;
    let (kernel, mut registers) = (variant.kernel.ok_or("no kernel")?, vec![0; variant.host.registers()]);
    variant.host.load(addresses, &SIZES, &mut registers);
    variant.host.run(&mut registers, 0);
    let launch = variant.host.launch(&registers, addresses, 0.0).ok_or("no launch")?;
    let mut arguments: Vec<*mut c_void> =
        launch.arguments().iter().map(|a| ptr::from_ref(a).cast_mut().cast()).collect();
    let binary = Compiler::from_env().compile(&kernel, architecture)?;
    // SAFETY: the image is NVRTC's, and the module is never unloaded.
    let bare = unsafe {
        result::module::get_function(
            result::module::load_data(binary.cubin.as_ptr().cast())?,
            CString::new(kernel.name())?,
        )?
    };

    let function = device.function(op.parse()?, DType::Float32)?;
    let spec = format!(
        "symbols = {{ a.min = 1, b.min = 1, c.min = 1 }}\n\
         kernel = [{{ name = 'call', expr = '{op}', dtype = 'f32', sizes = ['a', 'b', 'c'], alignment = 16 }}]"
    );
    let bundle = Bundle::builder(&Spec::parse("latency.toml", &spec)?).architectures(&[architecture]).build()?;
    // SAFETY: the bundle was built just now.
    let kernels = unsafe { bundle.load(&device) }?;
    let (bundled, mut queue, raw) = (kernels.function("call")?, Queue::new(&device, stream)?, stream.cu_stream());

    let (grid, block) = ((launch.blocks, 1, 1), (kernel.threads(), 1, 1));
    // Too many shapes for a thread to remember, all of which take the same kernel and fit the slices.
    let others =
        (1..=4).flat_map(|a| (2..=32).flat_map(move |b| (4..=16).map(move |c| Geometry::contiguous(&[a, b, 4 * c]))));
    let others = others.collect::<std::result::Result<Vec<_>, _>>()?;
    let mut others = others.iter().cycle();
    let mut ways: [(&str, &mut dyn FnMut() -> Result<()>); 6] = [
        ("bare cuLaunchKernel", &mut || {
            // SAFETY: the host program made these arguments for these slices, which outlive the waits below.
            Ok(unsafe { result::launch_kernel(bare, grid, block, 0, raw, &mut arguments) }?)
        }),
        // SAFETY: both slices hold a tensor of these sizes, and outlive the waits below.
        ("just in time, raw pointers", &mut || Ok(unsafe { function.on(&layout).prepare(pointers)?.launch(raw) }?)),
        // SAFETY: as above.
        ("bundle, raw pointers", &mut || Ok(unsafe { bundled.on(&layout).prepare(pointers)?.launch(raw) }?)),
        ("just in time, a new shape each call", &mut || {
            let prepared = function.on(others.next().ok_or("no shape")?).prepare(pointers)?;
            // SAFETY: as above.
            Ok(unsafe { prepared.launch(raw) }?)
        }),
        ("just in time, cudarc's slices", &mut || Ok(queue.run_into(&function.on(&layout), x, y)?)),
        ("checks and guards, with no launch", &mut || Ok(function.on(&layout).prepare(pointers).map(drop)?)),
    ];
    let mut samples = vec![Vec::new(); ways.len()];
    for _ in 0..ROUNDS {
        for ((_, call), samples) in ways.iter_mut().zip(&mut samples) {
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call())?;
            samples.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS));
            stream.synchronize()?;
        }
    }
    for ((name, _), samples) in ways.iter().zip(samples) {
        println!("  {name:36}{:8.3} us", median(samples));
    }
    Ok(())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
