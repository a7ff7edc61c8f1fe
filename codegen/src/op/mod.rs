//! Operations: what a call computes, apart from any layout.

mod builtin;
pub(crate) mod formula;
mod parse;
pub(crate) mod reduction;
mod syntax;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use symshape::{Layout, SymInt};

use self::formula::Node;
use self::reduction::{NamedTypes, Reduction};
use crate::{DType, Element, Error, MAX_RANK, TypeError};

/// An operation on the tensor `x`, written as a Python call: `tril_(x, kv - q, fill=-inf)`, `sum(triu(x), dim=-1)`.
///
/// ```
/// use symshape_codegen::{DType, Op};
///
/// let op: Op = "sum(x, dim=[0, 2], keepdim=True)".parse()?;
/// assert_eq!(op.output_dtype(DType::Int8)?, DType::Int64);
/// assert_eq!(op.output_sizes(&[4, 5, 6].map(Into::into), &[])?, [1, 5, 1].map(Into::into));
/// # Ok::<(), symshape_codegen::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Op(Arc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    text: String,
    view: View,
    reduce: Option<Reduce>,
    symbols: Vec<String>,
    takes_parameter: bool,
}

/// What an operation reads of `x`. Each `k` is the text of an integer expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Whole,
    Triangle { upper: bool, in_place: bool, k: String, fill: Fill },
    Diagonal { k: String },
    Trace,
}

/// What stands outside a triangle. Two fills are equal if they are written alike, so NaN equals itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill(pub Element);

impl PartialEq for Fill {
    fn eq(&self, other: &Self) -> bool {
        let bits = |fill: &Self| DType::Complex128.encode(fill.0).ok();
        bits(self) == bits(other) && DType::Int64.encode(self.0).ok() == DType::Int64.encode(other.0).ok()
    }
}

impl Eq for Fill {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reduce {
    pub reduction: Reduction,
    pub dims: Option<Vec<i64>>,
    pub keepdim: bool,
    pub types: NamedTypes,
}

impl Reduce {
    /// For each dimension of the reduction's input, whether it is reduced.
    pub fn reduced(&self, rank: usize) -> Result<Vec<bool>, Error> {
        let Some(dims) = &self.dims else { return Ok(vec![true; rank]) };
        // A tensor of rank 0 is indexed as though it had one dimension.
        let limit = rank.max(1) as i64;
        let mut reduced = vec![false; limit as usize];
        for &dim in dims {
            if !(-limit..limit).contains(&dim) {
                let message = format!("dimension {dim} is out of range for an input of rank {rank}");
                return Err(Error::invalid(message, format!("give a dimension from {} to {}", -limit, limit - 1)));
            }
            let dim = dim.rem_euclid(limit);
            if std::mem::replace(&mut reduced[dim as usize], true) {
                return Err(Error::invalid(format!("dimension {dim} is repeated in `dim`"), "list it once"));
            }
        }
        reduced.truncate(rank);
        Ok(reduced)
    }
}

impl Op {
    /// Reads an operation that may also call any of the `custom` reductions by name.
    ///
    /// # Errors
    /// If the text is no call of a known operation, or a custom reduction is malformed.
    pub fn parse_with(text: &str, custom: &[Reduction]) -> Result<Self, Error> {
        let (view, reduce) = parse::operation(text, custom)?;
        let mut symbols = view.offset().map_or(Ok(Vec::new()), symshape::symbol_names)?;
        symbols.sort();
        symbols.dedup();
        let takes_parameter = reduce.as_ref().is_some_and(|reduce| reduce.reduction.uses(&Node::Parameter));
        Ok(Self(Arc::new(Parts { text: text.trim().to_owned(), view, reduce, symbols, takes_parameter })))
    }

    /// The names in the diagonal's expression, in alphabetical order. A call gives a value for each.
    pub fn symbols(&self) -> &[String] {
        &self.0.symbols
    }

    /// Whether the operation writes into its input.
    pub fn is_in_place(&self) -> bool {
        matches!(self.view(), View::Triangle { in_place: true, .. })
    }

    /// The same operation written into its input, if it has such a form.
    pub fn in_place(&self) -> Option<Self> {
        if self.is_in_place() {
            return Some(self.clone());
        }
        let (name, arguments) = self.0.text.split_once('(').filter(|_| self.reduce().is_none())?;
        format!("{}_({arguments}", name.trim_end()).parse().ok()
    }

    /// Whether each launch passes a number: `norm(x, parameter)`, or [`Formula::parameter`](crate::Formula::parameter).
    pub fn takes_parameter(&self) -> bool {
        self.0.takes_parameter
    }

    /// The result's element type.
    ///
    /// # Errors
    /// If the operation does not take `input` elements, or they cannot hold its fill.
    pub fn output_dtype(&self, input: DType) -> Result<DType, Error> {
        if let View::Triangle { fill, .. } = self.view() {
            let is_finite = |element: Element| <[f64; 2]>::from(element.parts()).iter().all(|part| part.is_finite());
            if is_finite(fill.0) != is_finite(input.decode(input.encode(fill.0)?)) {
                return Err(TypeError::DoesNotFit(fill.0, input).into());
            }
        }
        self.reduce().map_or(Ok(input), |reduce| Ok(reduce.reduction.types(input, reduce.types)?.output))
    }

    /// The result's sizes, given the input's and a value for each of [`symbols`](Self::symbols).
    ///
    /// # Errors
    /// If the operation does not take an input of this rank, or the arguments do not match its symbols.
    pub fn output_sizes(&self, sizes: &[SymInt], arguments: &[SymInt]) -> Result<Vec<SymInt>, Error> {
        self.check_arity(sizes.len(), arguments.len())?;
        let Some(reduce) = self.reduce() else { return Ok(sizes.to_vec()) };
        let viewed = self.viewed(&Layout::new(sizes, sizes.iter().map(|_| 0))?, arguments)?;
        let dims = viewed.sizes().iter().zip(reduce.reduced(viewed.rank())?);
        let size = |(size, reduced): (&SymInt, bool)| match reduced {
            true => reduce.keepdim.then(|| 1.into()),
            false => Some(size.clone()),
        };
        Ok(dims.filter_map(size).collect())
    }

    pub(crate) fn view(&self) -> &View {
        &self.0.view
    }

    pub(crate) fn reduce(&self) -> Option<&Reduce> {
        self.0.reduce.as_ref()
    }

    fn check_arity(&self, rank: usize, arguments: usize) -> Result<(), Error> {
        let (allowed, wanted) = match self.view() {
            _ if rank > MAX_RANK => (false, format!("at most {MAX_RANK}")),
            View::Whole => (true, String::new()),
            View::Trace => (rank == 2, "2".to_owned()),
            _ => (rank >= 2, "2 or more".to_owned()),
        };
        if !allowed {
            let message = format!("`{self}` needs an input of rank {wanted}, not {rank}");
            return Err(Error::invalid(message, "reshape the input"));
        }
        if arguments != self.symbols().len() {
            let message = format!("`{self}` has {} symbols, but {arguments} values were given", self.symbols().len());
            return Err(Error::invalid(message, format!("give a value for each of [{}]", self.symbols().join(", "))));
        }
        Ok(())
    }

    /// The diagonal `k` at `arguments`, limited to where it still meets the last two of `sizes`.
    ///
    /// Further diagonals mean the same as the last, and the limit keeps `row + k` from overflowing.
    pub(crate) fn offset(&self, sizes: &[SymInt], arguments: &[SymInt]) -> Result<SymInt, Error> {
        let (Some(text), [.., rows, columns]) = (self.view().offset(), sizes) else { return Ok(0.into()) };
        let value = |name: &str| arguments.get(self.symbols().iter().position(|symbol| symbol == name)?).cloned();
        let k = SymInt::parse_with(text, value)?;
        if k.as_i64() == Some(0) {
            return Ok(k);
        }
        Ok(k.sym_min(columns).sym_max(-rows))
    }

    /// The result's rank, for an input of `rank` dimensions.
    pub(crate) fn output_rank(&self, rank: usize) -> Result<usize, Error> {
        let ones = |count: usize| vec![SymInt::from(1); count];
        Ok(self.output_sizes(&ones(rank.min(MAX_RANK + 1)), &ones(self.symbols().len()))?.len())
    }

    /// The part of `input` that the operation reads, before any triangle is masked.
    pub(crate) fn viewed(&self, input: &Layout, arguments: &[SymInt]) -> Result<Layout, Error> {
        Ok(match self.view() {
            View::Diagonal { .. } | View::Trace => input.diagonal(self.offset(input.sizes(), arguments)?, -2, -1)?,
            View::Whole | View::Triangle { .. } => input.clone(),
        })
    }
}

impl View {
    fn offset(&self) -> Option<&str> {
        match self {
            Self::Triangle { k, .. } | Self::Diagonal { k } => Some(k),
            Self::Whole | Self::Trace => None,
        }
    }
}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.text.hash(state);
    }
}

impl FromStr for Op {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse_with(text, &[])
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}
