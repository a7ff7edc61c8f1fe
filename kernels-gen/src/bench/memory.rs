//! The benchmark's device memory: one allocation that every case reuses.

use std::sync::Arc;
use std::time::Duration;

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use symshape_runtime::cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};
use symshape_runtime::{DType, Device, Function, Geometry, Pointers};

use super::data::Pattern;

/// Inputs rotate through this many bytes, so that none is still in the L2 cache when its turn comes again.
const ROTATED_BYTES: usize = 400 << 20;
const MAX_COPIES: usize = 64;
/// As PyTorch aligns its tensors.
const ALIGNMENT: usize = 512;
const GROWTH: usize = 2 << 30;
/// Timings taken just after device memory was freed or mapped can run a fifth slow.
const SETTLE: Duration = Duration::from_millis(150);
/// Fills the output, so that an element that is never written is noticed.
const UNWRITTEN: u8 = 0x5b;

pub struct Arena {
    stream: Arc<CudaStream>,
    workspace: CudaSlice<u8>,
    tensors: Option<CudaSlice<u8>>,
}

/// A storage on the device, and the view of it.
#[derive(Clone, Copy)]
pub struct Tensor {
    pub address: u64,
    pub bytes: usize,
    pub dtype: DType,
    pub geometry: Geometry,
}

/// Where a case's tensors are. In place, the output is the input.
pub struct Placed {
    pub input: Tensor,
    pub output: Tensor,
    copies: usize,
    workspace: (u64, usize),
}

impl Arena {
    pub fn new(device: &Device, stream: &Arc<CudaStream>) -> Result<Self> {
        let workspace = stream.alloc_zeros(device.policy().workspace_max()).into_diagnostic()?;
        Ok(Self { stream: Arc::clone(stream), workspace, tensors: None })
    }

    pub fn stream(&self) -> &CudaStream {
        &self.stream
    }

    /// Lays out copies of the input, each filled with `pattern`, and an output.
    pub fn place(
        &mut self,
        function: &Function,
        input: &Geometry,
        output: &Geometry,
        data: &Pattern,
    ) -> Result<Placed> {
        let mut input = Tensor::unplaced(function.dtype(), input)?;
        let mut output = Tensor::unplaced(function.output_dtype(), output)?;
        let copies = ROTATED_BYTES.div_ceil(input.bytes).min(MAX_COPIES);
        let own_output = if function.is_in_place() { 0 } else { output.bytes };
        input.address = self.reserve(copies * input.bytes + own_output)?;
        output.address = input.address + if function.is_in_place() { 0 } else { (copies * input.bytes) as u64 };

        let (stream, period) = (self.stream.cu_stream(), data.bytes());
        let mut filled = period.len().min(input.bytes);
        self.write(&input, 0, &period[..filled])?;
        let copy = |to: usize, bytes: usize| {
            // SAFETY: both ranges are inside the reservation, and `bytes <= to` keeps them apart.
            unsafe { result::memcpy_dtod_async(input.address + to as u64, input.address, bytes, stream) }
        };
        while filled < input.bytes {
            let more = filled.min(input.bytes - filled);
            copy(filled, more).into_diagnostic()?;
            filled += more;
        }
        (1..copies).try_for_each(|index| copy(index * input.bytes, input.bytes)).into_diagnostic()?;
        // SAFETY: the range is inside the reservation.
        unsafe { result::memset_d8_async(output.address, UNWRITTEN, own_output, stream) }.into_diagnostic()?;
        let workspace = (self.workspace.device_ptr(&self.stream).0, self.workspace.len());
        Ok(Placed { input, output, copies, workspace })
    }

    /// Copies bytes of `tensor`, from byte `at`, to the host.
    pub fn read(&self, tensor: &Tensor, at: usize, bytes: &mut [u8]) -> Result<()> {
        let source = tensor.part(at, bytes.len())?;
        self.stream.synchronize().into_diagnostic()?;
        // SAFETY: the range is inside a placed tensor, and the copy is over when the call returns.
        unsafe { result::memcpy_dtoh_sync(bytes, source) }.into_diagnostic()
    }

    /// Copies bytes from the host into `tensor`, from byte `at`.
    pub fn write(&self, tensor: &Tensor, at: usize, bytes: &[u8]) -> Result<()> {
        let target = tensor.part(at, bytes.len())?;
        // SAFETY: the range is inside a placed tensor, and `bytes` has been read when the call returns.
        unsafe { result::memcpy_htod_sync(target, bytes) }.into_diagnostic()
    }

    fn reserve(&mut self, bytes: usize) -> Result<u64> {
        let kept = self.tensors.take().filter(|tensors| tensors.len() >= bytes);
        let tensors = kept.map_or_else(|| self.allocate(bytes), Ok)?;
        Ok(self.tensors.insert(tensors).device_ptr(&self.stream).0)
    }

    fn allocate(&self, bytes: usize) -> Result<CudaSlice<u8>> {
        self.stream.synchronize().into_diagnostic()?;
        let roomy = self.stream.alloc_zeros(bytes.next_multiple_of(GROWTH));
        let tensors = roomy.or_else(|_| self.stream.alloc_zeros(bytes)).into_diagnostic();
        self.stream.synchronize().into_diagnostic()?;
        std::thread::sleep(SETTLE);
        tensors.wrap_err_with(|| format!("cannot allocate {bytes} bytes on the GPU"))
    }
}

impl Tensor {
    fn unplaced(dtype: DType, geometry: &Geometry) -> Result<Self> {
        const MAX_ELEMENTS: i64 = 1 << 40;
        let reach = geometry.reach();
        if geometry.numel() == 0 {
            bail!("an empty tensor has nothing to time");
        }
        if reach.start < 0 || reach.end > MAX_ELEMENTS || geometry.numel() > MAX_ELEMENTS as u64 {
            bail!("the layout reaches elements {} to {}, which no storage holds", reach.start, reach.end - 1);
        }
        let bytes = (reach.end as usize * dtype.size()).next_multiple_of(ALIGNMENT);
        Ok(Self { address: 0, bytes, dtype, geometry: *geometry })
    }

    fn part(&self, at: usize, len: usize) -> Result<u64> {
        (at + len <= self.bytes).then_some(self.address + at as u64).ok_or_else(|| miette!("a copy leaves its tensor"))
    }
}

impl Placed {
    pub fn copies(&self) -> usize {
        self.copies
    }

    /// The pointers of a call on one of the copies.
    pub fn pointers(&self, copy: usize) -> Pointers {
        let input = self.input.address + (copy * self.input.bytes) as u64;
        let output = if self.output.address == self.input.address { input } else { self.output.address };
        Pointers::new(input, output).workspace(self.workspace.0, self.workspace.1)
    }
}
