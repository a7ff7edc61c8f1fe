//! Calls on host tensors: interpreted on the `cpu` device, and by way of a copy on a GPU.

use std::sync::Mutex;

use symshape_codegen::{Memory, Region, RegionMut};

use super::{Invocation, Pointers, Prepared};
use crate::device::Gpu;
use crate::once::lock;
use crate::{Error, HostTensor, Queue, Result};

/// The most elements that the `cpu` device takes in an input or a result.
pub const CPU_MAX_ELEMENTS: u64 = 1 << 26;

/// The addresses that the interpreter's storages pretend to have: far apart, and aligned as a GPU's are.
const INPUT_ADDRESS: u64 = 1 << 56;
const OUTPUT_ADDRESS: u64 = 2 << 56;
const WORKSPACE_ADDRESS: u64 = 3 << 56;

impl Invocation<'_> {
    /// Runs the call on `input`'s storage, viewed with the call's layout, and waits for the result.
    ///
    /// An in-place function gives back that storage, changed. On a GPU the tensors are copied there and back.
    ///
    /// # Errors
    /// If the tensor has another type or too little storage, it is too large for the `cpu` device, the device is a
    /// raw context, or [`prepare`](Self::prepare) fails.
    pub fn run_host(&self, input: HostTensor) -> Result<HostTensor> {
        self.check_input(input.dtype(), input.storage().len() / input.dtype().size())?;
        let geometry = self.output_geometry()?;
        let gpu = self.function.device().gpu();
        let elements = self.input.numel().max(geometry.numel());
        if gpu.is_none() && elements > CPU_MAX_ELEMENTS {
            let what = "the number of elements on the `cpu` device";
            return Err(Error::Limit { what, found: elements, limit: CPU_MAX_ELEMENTS });
        }
        let (input, mut output) = match self.function.is_in_place() {
            true => (None, input.into_view(geometry)?),
            false => (Some(input), HostTensor::zeros(self.function.output_dtype(), geometry)?),
        };
        match gpu {
            Some(gpu) => lock(self.queue(gpu)?).round_trip(self, input.as_ref(), &mut output)?,
            None => self.interpret(input.as_ref(), &mut output)?,
        }
        Ok(output)
    }

    fn queue<'g>(&self, gpu: &'g Gpu) -> Result<&'g Mutex<Queue>> {
        gpu.queue.get_or_try_init(|| {
            let raw = || Error::Usage("a device on a raw context does not allocate, so it takes no host tensors");
            let stream = gpu.context.owner().ok_or_else(raw)?.default_stream();
            Ok(Mutex::new(Queue::new(self.function.device(), &stream)?))
        })
    }

    fn interpret(&self, input: Option<&HostTensor>, output: &mut HostTensor) -> Result<()> {
        let input_address = if input.is_some() { INPUT_ADDRESS } else { OUTPUT_ADDRESS };
        let pointers = Pointers::new(input_address, OUTPUT_ADDRESS).workspace(WORKSPACE_ADDRESS, usize::MAX);
        let Prepared { kernel: Some(kernel), launch, .. } = self.prepare(pointers)? else { return Ok(()) };
        let mut workspace = vec![0; launch.workspace_bytes];
        let memory = Memory {
            input: Region { address: INPUT_ADDRESS, bytes: input.map_or(&[], HostTensor::storage) },
            output: RegionMut { address: OUTPUT_ADDRESS, bytes: output.storage_mut() },
            workspace: RegionMut { address: WORKSPACE_ADDRESS, bytes: &mut workspace },
        };
        Ok(kernel.plan()?.interpret(&launch, memory, self.function.device().seed())?)
    }
}
