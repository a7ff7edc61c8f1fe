//! The `run` request.

use std::collections::HashMap;

use miette::{Result, WrapErr, bail, miette};
use serde_json::Value;
use symshape_runtime::{DType, Function, Geometry, HostTensor, Op};

use super::{Fields, element};
use crate::devices::Devices;
use crate::json::{field, geometry};

/// The most elements in an answer. Broadcasting lets a short request ask for any number.
const MAX_ANSWER_ELEMENTS: u64 = 1 << 23;
/// The most elements that a request may have a kernel visit.
const MAX_INPUT_ELEMENTS: u64 = 1 << 40;
/// Functions are forgotten past this many, so that a long batch does not grow without end.
const MAX_FUNCTIONS: usize = 4096;

/// Serves `run` requests, keeping their functions for later ones.
pub struct Runner {
    devices: Devices,
    functions: HashMap<(Op, DType), Function>,
}

impl Runner {
    pub fn new(devices: Devices) -> Self {
        Self { devices, functions: HashMap::new() }
    }

    pub fn answer(&mut self, request: &Value) -> Result<Fields> {
        let op: Op = field(request, "expr", "a string", Value::as_str)?.parse()?;
        let input = tensor(field(request, "x", "an object", |x| x.is_object().then_some(x))?)?;
        let value = |name: &String| {
            let help = format!("write a number in its place, or add \"values\": {{\"{name}\": ...}}");
            request["values"][name].as_i64().ok_or_else(|| miette!(help = help, "`{name}` has no 64-bit value"))
        };
        let arguments = op.symbols().iter().map(value).collect::<Result<Vec<_>>>()?;
        if op.takes_parameter() {
            bail!(help = "write the number in its place", "only the library can pass `parameter`");
        }

        let (function, geometry) = (self.function(op, input.dtype())?, *input.geometry());
        let call = function.on(&geometry).arguments(&arguments);
        for (what, count, limit) in [
            ("input", geometry.numel(), MAX_INPUT_ELEMENTS),
            ("result", call.output_geometry()?.numel(), MAX_ANSWER_ELEMENTS),
        ] {
            if count > limit {
                bail!("the {what} has {count} elements, and the limit for a request is {limit}");
            }
        }
        let output = call.run_host(input)?;

        let values = |tensor: &HostTensor| tensor.elements().map(element::to_json).collect();
        let mut answer = Fields::new();
        answer.insert("dtype".into(), output.dtype().name().into());
        answer.insert("sizes".into(), output.geometry().sizes().into());
        answer.insert("values".into(), values(&output));
        if function.is_in_place() {
            let whole = Geometry::contiguous(&[(output.storage().len() / output.dtype().size()) as i64])?;
            answer.insert("storage".into(), values(&output.into_view(whole)?));
        }
        Ok(answer)
    }

    fn function(&mut self, op: Op, dtype: DType) -> Result<Function> {
        let key = (op, dtype);
        if let Some(function) = self.functions.get(&key) {
            return Ok(function.clone());
        }
        if self.functions.len() >= MAX_FUNCTIONS {
            self.functions.clear();
        }
        let function = self.devices.get()?.function(key.0.clone(), dtype)?;
        self.functions.insert(key, function.clone());
        Ok(function)
    }
}

fn tensor(x: &Value) -> Result<HostTensor> {
    let dtype: DType = field(x, "dtype", "a string", Value::as_str)?.parse()?;
    let geometry = geometry(x)?;
    let elements = field(x, "storage", "a list", Value::as_array)?;
    let mut storage = Vec::with_capacity(elements.len() * dtype.size());
    for (index, value) in elements.iter().enumerate() {
        let bits = element::encode(value, dtype).wrap_err_with(|| format!("storage[{index}]"))?;
        storage.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    }
    Ok(HostTensor::new(dtype, geometry, storage)?)
}
