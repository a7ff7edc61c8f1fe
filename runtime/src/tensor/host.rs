//! A tensor in host memory.

use symshape_codegen::{DType, Element};

use super::{Geometry, Scalar};
use crate::{Error, Result};

/// A strided view of little-endian bytes that it owns. Every element lies inside the storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostTensor {
    dtype: DType,
    geometry: Geometry,
    storage: Vec<u8>,
}

impl HostTensor {
    /// A view of `storage`.
    ///
    /// # Errors
    /// If the storage is not a whole number of elements, or the layout reaches outside it.
    pub fn new(dtype: DType, geometry: Geometry, storage: Vec<u8>) -> Result<Self> {
        if !storage.len().is_multiple_of(dtype.size()) {
            return Err(Error::PartialElement { bytes: storage.len(), dtype });
        }
        geometry.check_within("tensor", storage.len() / dtype.size())?;
        Ok(Self { dtype, geometry, storage })
    }

    /// A view of a copy of `storage`.
    ///
    /// # Errors
    /// If the layout reaches outside it.
    pub fn from_slice<T: Scalar>(geometry: Geometry, storage: &[T]) -> Result<Self> {
        // SAFETY: a `Scalar` has no padding, so all of the slice's bytes are initialised.
        let bytes = unsafe { std::slice::from_raw_parts(storage.as_ptr().cast::<u8>(), size_of_val(storage)) };
        Self::new(T::DTYPE, geometry, bytes.to_vec())
    }

    /// A tensor of zeros, in the least storage that holds it.
    pub(crate) fn zeros(dtype: DType, geometry: Geometry) -> Result<Self> {
        let len = if geometry.numel() == 0 { 0 } else { geometry.reach().end.max(0).unsigned_abs() };
        let bytes = len.saturating_mul(dtype.size() as u64);
        let mut storage = Vec::new();
        let size = usize::try_from(bytes).ok().filter(|&size| storage.try_reserve_exact(size).is_ok());
        storage.resize(size.ok_or(Error::HostMemory(bytes))?, 0);
        Self::new(dtype, geometry, storage)
    }

    /// Another view of the same storage.
    ///
    /// # Errors
    /// If the layout reaches outside it.
    pub fn into_view(self, geometry: Geometry) -> Result<Self> {
        Self::new(self.dtype, geometry, self.storage)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where the elements lie in the storage.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The whole storage, gaps included.
    pub fn storage(&self) -> &[u8] {
        &self.storage
    }

    pub(crate) fn storage_mut(&mut self) -> &mut [u8] {
        &mut self.storage
    }

    /// The bytes of each element, in row-major order of the indices.
    pub fn element_bytes(&self) -> impl Iterator<Item = &[u8]> {
        let size = self.dtype.size();
        self.geometry.offsets().map(move |offset| &self.storage[offset as usize * size..][..size])
    }

    /// The value of each element, in row-major order of the indices.
    pub fn elements(&self) -> impl Iterator<Item = Element> {
        self.element_bytes().map(|bytes| self.dtype.read(bytes))
    }
}
