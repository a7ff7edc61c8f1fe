//! What a case's `expr` asks for, read apart from the generator so that the check shares none of its mistakes.
//!
//! The generator has accepted the text already, so this reader may be lenient.

use miette::{Result, bail, miette};
use symshape::ShapeEnv;
use symshape_runtime::{DType, Element};

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub view: View,
    /// None for a triangle alone.
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    Whole,
    Triangle { upper: bool, k: i64, fill: Element },
    Diagonal(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    pub kind: Kind,
    /// For each dimension of the view, whether it is reduced.
    pub reduced: Vec<bool>,
    /// The type that elements are cast to first.
    pub dtype: Option<DType>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sum,
    Mean,
    Prod,
    Min,
    Max,
    All,
    Any,
    Norm(f64),
    SquaredNorm,
}

/// A call's name and arguments, as text.
struct Parts<'a> {
    name: &'a str,
    arguments: Vec<&'a str>,
}

impl Call {
    /// Reads a call on a tensor of `rank` dimensions.
    pub fn parse(text: &str, rank: usize) -> Result<Self> {
        let call = Parts::split(text);
        let kind = match call.name {
            "triu" | "tril" | "triu_" | "tril_" => return Ok(Self { view: call.view()?, reduction: None }),
            "sum" | "nansum" | "trace" => Kind::Sum,
            "mean" => Kind::Mean,
            "prod" => Kind::Prod,
            "amin" => Kind::Min,
            "amax" => Kind::Max,
            "all" => Kind::All,
            "any" => Kind::Any,
            "absmax" => Kind::Norm(f64::INFINITY),
            "absmin" => Kind::Norm(f64::NEG_INFINITY),
            "norm" => Kind::Norm(call.get(1, &["p"]).map_or(Ok(2.0), real)?),
            "squared_norm" => Kind::SquaredNorm,
            other => bail!("the benchmark has no reference for `{other}`"),
        };
        if let Some(extra) = call.get(usize::MAX, &["factor", "accumulate", "out_dtype"]) {
            bail!("the benchmark has no reference for a call with `{extra}`");
        }
        let view = match call.name {
            "trace" => View::Diagonal(0),
            _ => Parts::split(call.get(0, &["x"]).unwrap_or("x")).view()?,
        };
        let rank = rank - usize::from(matches!(view, View::Diagonal(_)));
        let dims = call.get(1 + usize::from(call.name == "norm"), &["dim"]).filter(|dims| *dims != "None");
        let listed = dims.map(|dims| items(dims.trim_matches(['[', ']', '(', ')'])).into_iter().map(integer).collect());
        let listed: Option<Vec<i64>> = listed.transpose()?;
        let is_reduced =
            |dim: i64| listed.as_ref().is_none_or(|l| l.contains(&dim) || l.contains(&(dim - rank as i64)));
        let dtype = call.get(usize::MAX, &["dtype"]).map(|name| name.trim_matches(['"', '\'']).parse()).transpose()?;
        Ok(Self {
            view,
            reduction: Some(Reduction { kind, reduced: (0..rank as i64).map(is_reduced).collect(), dtype }),
        })
    }

    pub fn kind(&self) -> Option<Kind> {
        self.reduction.as_ref().map(|reduction| reduction.kind)
    }
}

impl<'a> Parts<'a> {
    fn split(text: &'a str) -> Self {
        let (name, rest) = text.split_once('(').unwrap_or((text, ""));
        Self { name: name.trim(), arguments: items(rest.trim_end().strip_suffix(')').unwrap_or(rest)) }
    }

    /// The argument with one of `names`, or else the unnamed one at `position`.
    fn get(&self, position: usize, names: &[&str]) -> Option<&'a str> {
        let named = |argument: &'a str| {
            let (name, value) = argument.split_once('=')?;
            name.trim().chars().all(|c| c.is_ascii_alphabetic() || c == '_').then_some((name.trim(), value.trim()))
        };
        let by_name =
            self.arguments.iter().filter_map(|argument| named(argument)).find(|(name, _)| names.contains(name));
        let by_position = || self.arguments.get(position).copied().filter(|argument| named(argument).is_none());
        by_name.map(|(_, value)| value).or_else(by_position)
    }

    fn view(&self) -> Result<View> {
        let k = self.get(1, &["k", "diagonal", "offset"]).map_or(Ok(0), integer)?;
        let fill = |text| integer(text).map(Element::Int).or_else(|_| real(text).map(Element::Float));
        Ok(match self.name {
            "x" => View::Whole,
            "diagonal" => View::Diagonal(k),
            name => {
                let fill = self.get(usize::MAX, &["fill"]).map_or(Ok(Element::Int(0)), fill)?;
                View::Triangle { upper: name.starts_with("triu"), k, fill }
            }
        })
    }
}

/// Splits at the commas that are outside brackets.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        c == ',' && depth == 0
    };
    text.split(separates).map(str::trim).filter(|item| !item.is_empty()).collect()
}

fn integer(text: &str) -> Result<i64> {
    let value = ShapeEnv::new().parse_int(text).ok().and_then(|value| value.as_i64());
    value.ok_or_else(|| miette!("the benchmark needs an integer in place of `{text}`"))
}

fn real(text: &str) -> Result<f64> {
    text.parse().map_err(|_| miette!("the benchmark needs a plain number in place of `{text}`"))
}
