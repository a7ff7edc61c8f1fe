//! The safe layer: calls on cudarc's slices and streams.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, ValidAsZeroBits};
use symshape_codegen::WORKSPACE_COUNTER_BYTES;

use crate::{Device, Error, HostTensor, Invocation, Pointers, Result, Scalar};

/// A stream, with the workspace that the kernels on it share.
///
/// Calls are asynchronous, and take part in cudarc's tracking of slices across streams. A call whose kernel is
/// already loaded allocates and waits for nothing, so it can be captured in a CUDA graph.
#[derive(Debug)]
pub struct Queue {
    stream: Arc<CudaStream>,
    workspace: CudaSlice<u8>,
    /// The workspace never leaves this stream, so its uses need no tracking.
    workspace_address: u64,
}

impl Queue {
    /// Allocates a workspace on `stream` that is enough for every kernel that `device` plans.
    ///
    /// # Errors
    /// If the GPU has no room for it.
    pub fn new(device: &Device, stream: &Arc<CudaStream>) -> Result<Self> {
        Self::with_workspace(stream, device.policy().workspace_max())
    }

    /// Allocates a workspace of `bytes`, such as a bundle's [`workspace_max`](crate::Function::workspace_max).
    ///
    /// # Errors
    /// If the GPU has no room for it.
    pub fn with_workspace(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let workspace = stream.alloc_zeros(bytes.max(WORKSPACE_COUNTER_BYTES))?;
        let workspace_address = workspace.device_ptr(stream).0;
        Ok(Self { stream: Arc::clone(stream), workspace, workspace_address })
    }

    /// The stream that calls are queued on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Runs a call into a new slice.
    ///
    /// # Errors
    /// As [`run_into`](Self::run_into), or if the GPU has no room for the result.
    pub fn run<I, O>(&mut self, call: &Invocation<'_>, input: &impl DevicePtr<I>) -> Result<CudaSlice<O>>
    where
        I: Scalar,
        O: Scalar + DeviceRepr + ValidAsZeroBits,
    {
        let geometry = call.output_geometry()?;
        let len = usize::try_from(geometry.reach().end).unwrap_or(0);
        len.checked_mul(size_of::<O>()).ok_or(Error::Overflow)?;
        let mut output = if len == 0 {
            self.stream.null()?
        } else if len as u64 == geometry.numel() {
            // SAFETY: the layout has no gaps, so the kernel writes every element; on an error the slice is dropped.
            unsafe { self.stream.alloc(len)? }
        } else {
            self.stream.alloc_zeros(len)?
        };
        self.run_into(call, input, &mut output)?;
        Ok(output)
    }

    /// Runs a call that reads `input` and writes `output`.
    ///
    /// # Errors
    /// If a slice has the wrong type, is too short or is of another context, the function works in place, or
    /// [`Invocation::prepare`] fails.
    pub fn run_into<I: Scalar, O: Scalar>(
        &mut self,
        call: &Invocation<'_>,
        input: &impl DevicePtr<I>,
        output: &mut impl DevicePtrMut<O>,
    ) -> Result<()> {
        if call.function.is_in_place() {
            return Err(Error::Usage("the function changes its input: call `run_in_place`"));
        }
        call.check_input(I::DTYPE, input.len())?;
        call.check_output(O::DTYPE, output.len())?;
        self.check_context(call, &[input.stream(), output.stream()])?;
        let (input, _reading) = input.device_ptr(&self.stream);
        let (output, _writing) = output.device_ptr_mut(&self.stream);
        // SAFETY: both layouts lie inside slices of this context, which cudarc keeps until the stream has used them.
        unsafe { self.launch(call, Pointers::new(input, output)) }
    }

    /// Runs a call whose result replaces its input: `triu_` and `tril_`, or `triu` and `tril` just in time.
    ///
    /// # Errors
    /// As [`run_into`](Self::run_into), or if the function cannot work in place.
    pub fn run_in_place<T: Scalar>(&mut self, call: &Invocation<'_>, tensor: &mut impl DevicePtrMut<T>) -> Result<()> {
        let call = call.output(call.input);
        call.check_input(T::DTYPE, tensor.len())?;
        call.check_output(T::DTYPE, tensor.len())?;
        self.check_context(&call, &[tensor.stream()])?;
        let (tensor, _writing) = tensor.device_ptr_mut(&self.stream);
        // SAFETY: the layout lies inside a slice of this context, which cudarc keeps until the stream has used it.
        unsafe { self.launch(&call, Pointers::in_place(tensor)) }
    }

    /// Copies the tensors to the GPU, runs the call and copies `output` back. In place, there is no `input`.
    /// The caller has checked that the tensors have the call's layouts.
    pub(crate) fn round_trip(
        &mut self,
        call: &Invocation<'_>,
        input: Option<&HostTensor>,
        output: &mut HostTensor,
    ) -> Result<()> {
        let stream = &self.stream;
        let upload = |bytes: &[u8]| if bytes.is_empty() { stream.null() } else { stream.clone_htod(bytes) };
        let source = input.map(|input| upload(input.storage())).transpose()?;
        let target = upload(output.storage())?;
        let address = |slice: &CudaSlice<u8>| slice.device_ptr(stream).0;
        let pointers = Pointers::new(address(source.as_ref().unwrap_or(&target)), address(&target));
        // SAFETY: a host tensor lies inside its storage, and the copies are freed in this stream's order.
        unsafe { self.launch(call, pointers)? };
        if !target.is_empty() {
            stream.memcpy_dtoh(&target, output.storage_mut())?;
        }
        Ok(stream.synchronize()?)
    }

    fn check_context(&self, call: &Invocation<'_>, owners: &[&Arc<CudaStream>]) -> Result<()> {
        let context = call.function.device().context()?;
        if owners.iter().chain([&&self.stream]).all(|stream| context.is(stream.context())) {
            return Ok(());
        }
        Err(Error::Usage("the function, the queue and the slices must belong to one CUDA context"))
    }

    /// # Safety
    /// As [`Prepared::launch`](crate::Prepared::launch), for the tensors; the stream must be of the call's context.
    unsafe fn launch(&self, call: &Invocation<'_>, pointers: Pointers) -> Result<()> {
        let prepared = call.prepare(pointers.workspace(self.workspace_address, self.workspace.len()))?;
        // SAFETY: the workspace was zeroed, and only this stream uses it. A launch that is refused runs nothing, and
        // one that faults ends the context, so the counters are still zero. The caller vouches for the rest.
        unsafe { prepared.launch(self.stream.cu_stream()) }
    }
}
