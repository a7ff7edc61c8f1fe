//! Finds a tensor's quantisation scale with kernels that are part of this executable. It needs the driver alone.

use half::f16;
use symshape_runtime::cudarc::driver::{CudaContext, CudaSlice};
use symshape_runtime::{Bundle, Device, Geometry, Queue};

const KERNELS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/quantization/quantization.bundle"));

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bundle = Bundle::from_bytes(KERNELS)?;
    println!("{} CUDA kernels in {} bytes", bundle.manifest().modules.len(), KERNELS.len());
    if !symshape_runtime::driver().is_ok_and(|driver| driver.gpus > 0) {
        println!("there is no GPU to run them on");
        return Ok(());
    }

    let context = CudaContext::new(0)?;
    // SAFETY: build.rs made these bytes.
    let kernels = unsafe { bundle.load(&Device::builder().cuda(&context)?) }?;
    let (per_tensor, stream) = (kernels.function("per_tensor")?, context.default_stream());
    let mut queue = Queue::with_workspace(&stream, per_tensor.workspace_max())?;

    let weights: Vec<f16> = (0..1024 * 64).map(|index| f16::from_f32((index % 1000 - 700) as f32 / 4.0)).collect();
    let layout = Geometry::contiguous(&[1024, 64])?;
    let greatest: CudaSlice<f16> = queue.run(&per_tensor.on(&layout), &stream.clone_htod(&weights)?)?;
    let greatest = stream.clone_dtoh(&greatest)?[0].to_f32();
    assert_eq!(greatest, 175.0);
    println!("the int8 scale is {}", greatest / 127.0);
    Ok(())
}
