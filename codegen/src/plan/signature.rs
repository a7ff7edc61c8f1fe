//! Planning just in time, where every size and stride is a symbol.

use symshape::{Layout, ShapeEnv, Symbol};

use super::call::{Call, plan};
use super::{Policy, Variant};
use crate::{Addresses, DType, Error, Op};

/// What is fixed among calls that may share a variant: the operation, the type, the rank, and which strides are given.
///
/// Its host programs take the sizes, the input's strides if given, the output's strides if given, and then the
/// operation's symbols. Giving 0 as the stride of a dimension of size 1 keeps the variants few.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    op: Op,
    dtype: DType,
    rank: usize,
    strided_input: bool,
    strided_output: bool,
}

impl Signature {
    /// The signature of calls whose input and output are row-major.
    pub fn new(op: Op, dtype: DType, rank: usize) -> Self {
        Self { op, dtype, rank, strided_input: false, strided_output: false }
    }

    /// Makes the input's strides values of the call.
    #[must_use]
    pub fn strided_input(self) -> Self {
        Self { strided_input: true, ..self }
    }

    /// Makes the output's strides values of the call.
    #[must_use]
    pub fn strided_output(self) -> Self {
        Self { strided_output: true, ..self }
    }

    /// The variant for these values and addresses. It also serves every call that passes its guards.
    ///
    /// # Errors
    /// If the operation does not apply to the type or rank, a size is negative, or the values are too few or too many.
    pub fn specialize(&self, values: &[i64], addresses: Addresses, policy: &Policy) -> Result<Variant, Error> {
        if let Some(size) = values.iter().take(self.rank).find(|size| **size < 0) {
            return Err(Error::invalid(format!("a size is {size}"), "sizes are 0 or more"));
        }
        let (env, call, inputs) = self.symbolic(Some(values))?;
        if values.len() != inputs.len() {
            let message = format!("the call takes {} values, but {} were given", inputs.len(), values.len());
            return Err(Error::invalid(message, "give the sizes, then any strides, then the operation's symbols"));
        }
        let variant = plan(env, &call, &inputs, Some(addresses), policy, 1)?.pop();
        variant.ok_or_else(|| Error::Internal("planning gave no variant".into()))
    }

    /// One or two variants that between them serve every call.
    ///
    /// # Errors
    /// If the operation does not apply to the type or rank.
    pub fn general(&self, policy: &Policy) -> Result<Vec<Variant>, Error> {
        let (env, call, inputs) = self.symbolic(None)?;
        plan(env, &call, &inputs, None, policy, 1)
    }

    fn symbolic(&self, hints: Option<&[i64]>) -> Result<(ShapeEnv, Call, Vec<Symbol>), Error> {
        let output_rank = self.op.output_rank(self.rank)?;
        let (mut env, mut inputs) = (ShapeEnv::new(), Vec::new());
        let mut declare = |names: Vec<String>, least: i64| {
            let symbol = |name: String| {
                let term = match hints {
                    Some(hints) => env.backed(&name, least.., hints.get(inputs.len()).copied().unwrap_or(0))?,
                    None => env.unbacked(&name, least..)?,
                };
                inputs.extend(term.as_symbol());
                Ok(term)
            };
            names.into_iter().map(symbol).collect::<Result<Vec<_>, Error>>()
        };
        let numbered = |name: &str, count: usize| (0..count).map(|axis| format!("{name}[{axis}]")).collect();
        let sizes = declare(numbered("size", self.rank), 0)?;
        let input = match self.strided_input {
            true => Layout::new(sizes, declare(numbered("stride", self.rank), i64::MIN)?)?,
            false => Layout::contiguous(sizes),
        };
        let mut call = Call::new(self.op.clone(), self.dtype, input);
        if self.strided_output {
            call = call.output_strides(declare(numbered("out_stride", output_rank), i64::MIN)?);
        }
        let call = call.arguments(declare(self.op.symbols().to_vec(), i64::MIN)?);
        Ok((env, call, inputs))
    }
}
