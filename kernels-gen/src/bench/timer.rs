//! Device time: launches queue behind a spin kernel, so the host's cost is hidden, and events bracket them.

use std::sync::Arc;

use miette::{IntoDiagnostic, Result, bail};
use symshape_runtime::cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use symshape_runtime::cudarc::driver::{CudaEvent, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use symshape_runtime::cudarc::nvrtc::Ptx;
use symshape_runtime::{Compiler, Device};

const SPIN: &str = r#"extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"#;
const SPIN_CYCLES_PER_CALL: i64 = 300_000;
const LEAST_CALLS: usize = 6;
/// The first is dropped.
const SAMPLES: usize = 12;
/// cudarc's newer bindings time events with an entry point that older drivers lack.
const OLDEST_DRIVER: (u32, u32) = (12, 8);

pub struct Timer {
    stream: Arc<CudaStream>,
    spin: CudaFunction,
    start: CudaEvent,
    end: CudaEvent,
}

impl Timer {
    pub fn new(device: &Device, compiler: &Compiler, stream: &Arc<CudaStream>) -> Result<Self> {
        if symshape_runtime::driver()?.version < OLDEST_DRIVER {
            bail!(help = "update the driver", "timing needs a driver for CUDA {}.{}", OLDEST_DRIVER.0, OLDEST_DRIVER.1);
        }
        let binary = compiler.compile_source("spin", SPIN, device.card().map_or(0, |card| card.architecture))?;
        let context = stream.context();
        let module = context.load_module(Ptx::from_binary(binary.cubin.clone())).into_diagnostic()?;
        let event = || context.new_event(Some(CU_EVENT_DEFAULT)).into_diagnostic();
        let spin = module.load_function("spin").into_diagnostic()?;
        Ok(Self { stream: Arc::clone(stream), spin, start: event()?, end: event()? })
    }

    /// The median time of `call`, which is given the numbers of `copies` inputs in turn.
    pub fn median_microseconds(&self, copies: usize, call: impl Fn(usize) -> Result<()>) -> Result<f64> {
        let calls = copies.max(LEAST_CALLS);
        let cycles = SPIN_CYCLES_PER_CALL * calls as i64;
        let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        let sample = |_| {
            // SAFETY: the kernel takes one 64-bit integer, and touches no memory.
            unsafe { self.stream.launch_builder(&self.spin).arg(&cycles).launch(one_thread) }.into_diagnostic()?;
            self.start.record(&self.stream).into_diagnostic()?;
            (0..calls).try_for_each(|index| call(index % copies))?;
            self.end.record(&self.stream).into_diagnostic()?;
            Ok(f64::from(self.start.elapsed_ms(&self.end).into_diagnostic()?) * 1e3 / calls as f64)
        };
        let mut samples = (0..SAMPLES).map(sample).collect::<Result<Vec<_>>>()?.split_off(1);
        samples.sort_by(f64::total_cmp);
        Ok(samples[samples.len() / 2])
    }
}
