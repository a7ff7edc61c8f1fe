//! The `.safetensors` format.

use miette::{IntoDiagnostic, Result, bail, miette};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use symshape_runtime::{DType, Geometry, HostTensor};

/// A file of several tensors gives the one of this name unless told otherwise, and a result is saved under it.
const DEFAULT_NAME: &str = "x";
const NAMES_SHOWN: usize = 8;

const TYPES: [(DType, Dtype); 11] = [
    (DType::Bool, Dtype::BOOL),
    (DType::UInt8, Dtype::U8),
    (DType::Int8, Dtype::I8),
    (DType::Int16, Dtype::I16),
    (DType::Int32, Dtype::I32),
    (DType::Int64, Dtype::I64),
    (DType::Float16, Dtype::F16),
    (DType::BFloat16, Dtype::BF16),
    (DType::Float32, Dtype::F32),
    (DType::Float64, Dtype::F64),
    (DType::Complex64, Dtype::C64),
];

pub fn read(bytes: &[u8], name: Option<&str>) -> Result<HostTensor> {
    let file = SafeTensors::deserialize(bytes).map_err(|error| miette!("it is damaged: {error}"))?;
    let mut names = file.names();
    names.sort_unstable();
    let name = name.unwrap_or(if let [only] = names[..] { only } else { DEFAULT_NAME });
    let Ok(view) = file.tensor(name) else {
        let more = if names.len() > NAMES_SHOWN { ", ..." } else { "" };
        let help = format!("choose with --tensor among [{}{more}]", names[..names.len().min(NAMES_SHOWN)].join(", "));
        bail!(help = help, "none of its {} tensors is named `{name}`", names.len());
    };
    let Some(&(dtype, _)) = TYPES.iter().find(|(_, known)| *known == view.dtype()) else {
        bail!(help = "convert it to a type such as float16 or int64", "the type {} is not supported", view.dtype());
    };
    Ok(HostTensor::new(dtype, Geometry::contiguous(&super::sizes(view.shape())?)?, view.data().to_vec())?)
}

pub fn encode(tensor: &HostTensor) -> Result<Vec<u8>> {
    let Some(&(_, dtype)) = TYPES.iter().find(|(dtype, _)| *dtype == tensor.dtype()) else {
        bail!(help = "name the output .npy", "safetensors has no {}", tensor.dtype());
    };
    let (shape, data) = (tensor.geometry().sizes().iter().map(|&size| size as usize), super::packed(tensor));
    let view = TensorView::new(dtype, shape.collect(), &data).into_diagnostic()?;
    safetensors::serialize([(DEFAULT_NAME, view)], None).into_diagnostic()
}
