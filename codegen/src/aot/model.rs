//! A declaration's text, read into the engine's terms.

use std::ops::Range;

use miette::Diagnostic;
use symshape::{Layout, ProgramBuilder, ShapeEnv, SymBool, SymInt, Symbol};

use super::{Declaration, Domain};
use crate::{DType, Error, Op};

/// In place of a stride: it may be anything.
pub(super) const ANY: &str = "any";
const MAX_ALIGNMENT: usize = 4096;

pub(super) struct Model<'a> {
    pub op: &'a Op,
    pub domain: &'a Domain,
    /// Knows the ranges, the assumptions, and that sizes are not negative.
    pub env: ShapeEnv,
    /// The declared symbols, then one for each stride that may be anything. Host programs take them in this order.
    pub symbols: Vec<Symbol>,
    pub sizes: Vec<SymInt>,
    pub strides: Vec<SymInt>,
    pub out_strides: Option<Vec<SymInt>>,
    pub assume: Vec<SymBool>,
    pub op_arguments: Vec<SymInt>,
    pub output_dtype: DType,
    pub output_sizes: Vec<SymInt>,
}

/// A field of a [`Domain`], or an entry of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Field(&'static str),
    Entry(&'static str, usize),
    Symbol(String),
}

/// What is wrong with a declaration, and where.
#[derive(Debug)]
pub(super) struct Problem {
    pub place: Place,
    /// Where in that place's text.
    pub span: Option<Range<usize>>,
    pub message: String,
    pub help: String,
}

impl Problem {
    pub fn new(place: Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { place, span: None, message: message.into(), help: help.into() }
    }

    /// A function that puts an error of the engine or the planner at `place`.
    pub fn at<E: Diagnostic>(place: Place) -> impl FnOnce(E) -> Self {
        move |error| {
            let label = error.labels().and_then(|mut labels| labels.next());
            let span = label.map(|label| label.offset()..label.offset() + label.len());
            let help = error.help().map(|help| help.to_string()).unwrap_or_default();
            Self { place, span, message: error.to_string(), help }
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::invalid(problem.message, problem.help)
    }
}

impl<'a> Model<'a> {
    pub fn new(op: &'a Op, domain: &'a Domain) -> Result<Self, Problem> {
        check_settings(domain)?;
        let mut env = ShapeEnv::new();
        for (name, bounds) in &domain.symbols {
            let (min, max) = (bounds.min.map(Into::into), bounds.max.map(Into::into));
            env.unbacked_between(name, min, max).map_err(Problem::at(Place::Symbol(name.clone())))?;
        }

        let mut assume = Vec::new();
        for (index, text) in domain.assume.iter().enumerate() {
            let fact = env.parse_bool(text).and_then(|fact| assume_consistently(&mut env, &fact).map(|()| fact));
            assume.push(fact.map_err(Problem::at(Place::Entry("assume", index)))?);
        }
        let mut sizes = Vec::new();
        for (index, text) in domain.sizes.iter().enumerate() {
            let place = || Place::Entry("sizes", index);
            let size = env.parse_int(text).map_err(Problem::at(place()))?;
            let negative = |_| Problem::new(place(), format!("the size `{text}` is always negative"), "correct it");
            assume_consistently(&mut env, &size.ge(0)).map_err(negative)?;
            sizes.push(size);
        }
        let op_arguments: Vec<_> = op.symbols().iter().filter_map(|name| env.symbol(name)).collect();
        let output_dtype = op.output_dtype(domain.dtype).map_err(Problem::at(Place::Field("dtype")))?;
        let output_sizes = op.output_sizes(&sizes, &op_arguments).map_err(Problem::at(Place::Field("sizes")))?;
        if op.is_in_place() && domain.out_strides.is_some() {
            let message = format!("`{op}` writes into its input, so there is no output to give strides to");
            return Err(Problem::new(Place::Field("out_strides"), message, "remove `out_strides`"));
        }

        let mut strides = |field, tensor: &str, texts: &[String], rank: usize| {
            if texts.len() != rank {
                let message = format!("there are {} strides for {rank} dimensions", texts.len());
                return Err(Problem::new(Place::Field(field), message, "give one for each, or leave them out"));
            }
            let mut stride = |(dim, text): (usize, &String)| {
                if text != ANY {
                    return env.parse_int(text);
                }
                let mut name = format!("{tensor}_stride{dim}");
                while domain.symbols.contains_key(&name) {
                    name.push('_');
                }
                env.unbacked(&name, ..)
            };
            texts
                .iter()
                .enumerate()
                .map(|entry| stride(entry).map_err(Problem::at(Place::Entry(field, entry.0))))
                .collect()
        };
        let input_strides = match &domain.strides {
            Some(texts) => strides("strides", "x", texts, sizes.len())?,
            None => Layout::contiguous(&sizes).strides().to_vec(),
        };
        let out_strides =
            domain.out_strides.as_ref().map(|texts| strides("out_strides", "out", texts, output_sizes.len()));
        let (strides, out_strides, symbols) = (input_strides, out_strides.transpose()?, env.symbols());
        Ok(Self {
            op,
            domain,
            env,
            symbols,
            sizes,
            strides,
            out_strides,
            assume,
            op_arguments,
            output_dtype,
            output_sizes,
        })
    }
}

impl Model<'_> {
    /// Checks that a host can compute the operation's `k`, which the planner would find out with no place to blame.
    pub fn check_diagonal(&self) -> Result<(), Problem> {
        let k = self.op.offset(&self.sizes, &self.op_arguments).ok();
        if k.is_some_and(|k| ProgramBuilder::new(&self.symbols).value(&k).is_ok()) {
            return Ok(());
        }
        let help = "every call computes it, in 64-bit integers: use `+ - * // %`, `min`, `max` and constant powers";
        Err(Problem::new(Place::Field("expr"), format!("the diagonal of `{}` cannot be computed", self.op), help))
    }
}

/// Looks harder than `assume` does for a contradiction, so that it is blamed on the fact that brings it.
fn assume_consistently(env: &mut ShapeEnv, fact: &SymBool) -> Result<(), symshape::Error> {
    env.assume(fact).and_then(|()| env.example()).map(drop)
}

fn check_settings(domain: &Domain) -> Result<(), Problem> {
    let (field, message, help) = if !domain.alignment.is_power_of_two() || domain.alignment > MAX_ALIGNMENT {
        let message = format!("an alignment of {} is not a power of two up to {MAX_ALIGNMENT}", domain.alignment);
        ("alignment", message, "it counts bytes; 16 allows the widest loads")
    } else if !(1..=Declaration::MAX_VARIANTS).contains(&domain.max_variants) {
        (
            "max_variants",
            format!("`max_variants` is not from 1 to {}", Declaration::MAX_VARIANTS),
            "8 suits most kernels",
        )
    } else if domain.symbols.len() > Declaration::MAX_SYMBOLS {
        ("sizes", format!("the kernel uses more than {} symbols", Declaration::MAX_SYMBOLS), "use fewer")
    } else {
        return Ok(());
    };
    Err(Problem::new(Place::Field(field), message, help))
}
