//! Reads an operation from its text.

use super::builtin::{self, Setting};
use super::reduction::{NamedTypes, Promotion};
use super::syntax::{Arguments, Invocation, Text};
use super::{Fill, Reduce, Reduction, View};
use crate::{DType, Element, Error};

const MAX_LENGTH: usize = 1 << 16;
const VIEWS: [&str; 6] = ["triu", "tril", "triu_", "tril_", "diagonal", "trace"];

pub(super) fn operation(text: &str, custom: &[Reduction]) -> Result<(View, Option<Reduce>), Error> {
    if text.len() > MAX_LENGTH {
        return Err(Error::invalid(format!("the operation is longer than {MAX_LENGTH} bytes"), "shorten it"));
    }
    let call = Text::new(text).invocation()?;
    let name = call.name.as_str();
    if let Some(reduction) = custom.iter().find(|reduction| reduction.name == name) {
        reduction.validate()?;
        let arguments = call.bind(&["x", "dim", "keepdim"], &["dtype", "accumulate", "out_dtype"])?;
        return reduce(&call, &arguments, reduction.clone());
    }
    match name {
        "triu" | "tril" | "triu_" | "tril_" => Ok((view(&call)?, None)),
        "diagonal" => Err(call.name.error("`diagonal` alone is only a view", "reduce it, as in `sum(diagonal(x))`")),
        "trace" => {
            let arguments = call.bind(&["x"], &["accumulate", "out_dtype"])?;
            the_input(&call, &arguments)?;
            let sum = Reduction::new(name, 0.0, |a, b| a + b);
            Ok((View::Trace, reduce(&call, &arguments, sum)?.1))
        }
        _ => built_in(&call, custom),
    }
}

fn built_in(call: &Invocation, custom: &[Reduction]) -> Result<(View, Option<Reduce>), Error> {
    let name = call.name.as_str();
    let find = |setting| builtin::find(name, setting).ok_or_else(|| unknown(call.name, custom));
    let positional: &[_] = if name == "norm" { &["x", "p", "dim", "keepdim"] } else { &["x", "dim", "keepdim"] };
    let named: &[_] = match find(None)?.promotion {
        Promotion::Extreme | Promotion::Truth => &["accumulate", "out_dtype"],
        Promotion::Mean => &["dtype", "factor", "accumulate", "out_dtype"],
        _ => &["dtype", "accumulate", "out_dtype"],
    };
    let arguments = call.bind(positional, named)?;
    let setting = arguments.get("p").or(arguments.get("factor")).map(setting).transpose()?;
    reduce(call, &arguments, find(setting)?)
}

fn unknown(name: Text, custom: &[Reduction]) -> Error {
    let known = || VIEWS.into_iter().chain(builtin::NAMES).chain(custom.iter().map(|reduction| &*reduction.name));
    let near = known().map(|known| (strsim::osa_distance(name.as_str(), known), known)).min();
    let help = match near {
        Some((0..=2, known)) => format!("did you mean `{known}`?"),
        _ => format!("the operations are {}", known().collect::<Vec<_>>().join(", ")),
    };
    name.error(format!("`{}` is not an operation", name.as_str()), help)
}

fn reduce(call: &Invocation, arguments: &Arguments, reduction: Reduction) -> Result<(View, Option<Reduce>), Error> {
    let input = first_argument(call, arguments)?;
    let view = match input.as_str() {
        "x" => View::Whole,
        _ => match input.invocation() {
            Ok(inner) if matches!(inner.name.as_str(), "triu" | "tril" | "diagonal") => view(&inner)?,
            _ => {
                let message = format!("`{}` cannot be a reduction's input", input.as_str());
                return Err(input.error(message, "use `x`, `triu(x, k)`, `tril(x, k)` or `diagonal(x, k)`"));
            }
        },
    };
    let dtype = |name| arguments.get(name).map(dtype).transpose();
    let types = NamedTypes { dtype: dtype("dtype")?, accumulator: dtype("accumulate")?, output: dtype("out_dtype")? };
    let dims = arguments.get("dim").map(dims).transpose()?;
    let keepdim = arguments.get("keepdim").map(truth).transpose()?.unwrap_or(false);
    Ok((view, Some(Reduce { reduction, dims, keepdim, types })))
}

fn view(call: &Invocation) -> Result<View, Error> {
    let name = call.name.as_str();
    let arguments = call.bind(&["x", "k"], if name == "diagonal" { &[] } else { &["fill"] })?;
    the_input(call, &arguments)?;
    let k = arguments.get("k").map_or(Ok("0".to_owned()), offset)?;
    if name == "diagonal" {
        return Ok(View::Diagonal { k });
    }
    let fill = Fill(arguments.get("fill").map_or(Ok(Element::Int(0)), constant)?);
    Ok(View::Triangle { upper: name.starts_with("triu"), in_place: name.ends_with('_'), k, fill })
}

fn first_argument<'a>(call: &Invocation<'a>, arguments: &Arguments<'a>) -> Result<Text<'a>, Error> {
    arguments.get("x").ok_or_else(|| call.name.error("the call has no input", "pass `x` first"))
}

fn the_input(call: &Invocation, arguments: &Arguments) -> Result<(), Error> {
    let input = first_argument(call, arguments)?;
    match input.as_str() {
        "x" => Ok(()),
        other => Err(input.error(format!("`{}` cannot take `{other}`", call.name.as_str()), "its input is `x`")),
    }
}

/// Checks that `k` is an integer expression, and keeps its text.
fn offset(text: Text) -> Result<String, Error> {
    let Err(error) = symshape::ShapeEnv::new().parse_int(text.as_str()) else { return Ok(text.as_str().to_owned()) };
    let at = error.span().map_or(text, |span| text.part(span));
    Err(at.error(error.to_string(), "the diagonal is an integer expression, such as `1` or `kv - q`"))
}

fn dims(text: Text) -> Result<Vec<i64>, Error> {
    let items = text.items('[')?.or(text.items('(')?).unwrap_or(vec![text]);
    if items.is_empty() {
        return Err(text.error("an empty `dim` is ambiguous", "leave `dim` out to reduce every dimension"));
    }
    let dim = |item: Text| {
        let help = "give an integer or a list of them; negative ones count from the end";
        item.as_str().parse().map_err(|_| item.error(format!("`{}` is not a dimension", item.as_str()), help))
    };
    items.into_iter().map(dim).collect()
}

fn truth(text: Text) -> Result<bool, Error> {
    match text.as_str() {
        "True" | "true" | "1" => Ok(true),
        "False" | "false" | "0" => Ok(false),
        other => Err(text.error(format!("`{other}` is not a truth value"), "write `True` or `False`")),
    }
}

fn dtype(text: Text) -> Result<DType, Error> {
    text.as_str().trim_matches(['"', '\'']).parse().map_err(|error: crate::TypeError| {
        text.error(error.to_string(), miette::Diagnostic::help(&error).map(|help| help.to_string()).unwrap_or_default())
    })
}

fn setting(text: Text) -> Result<Setting, Error> {
    match (text.as_str(), real(text.as_str()).or_else(|| computed(text.as_str()).map(|value| value.parts().0))) {
        ("parameter", _) => Ok(Setting::Parameter),
        (_, Some(value)) if !value.is_nan() => Ok(Setting::Constant(value)),
        (other, _) => {
            let help = "give a number, `inf`, `-inf`, or `parameter` for one passed at each launch";
            Err(text.error(format!("`{other}` is not a number"), help))
        }
    }
}

/// A real number as Python programs write one: `-1e9`, `1_000`, `-inf`, `-math.inf`, `float("-inf")`.
fn real(text: &str) -> Option<f64> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest.trim_start()));
    let text = ["math.", "torch.", "np."].iter().find_map(|module| text.strip_prefix(module)).unwrap_or(text);
    let text = text.strip_prefix("float(").and_then(|call| call.strip_suffix(')')).unwrap_or(text);
    let magnitude: f64 = text.trim().trim_matches(['"', '\'']).replace('_', "").parse().ok()?;
    Some(if sign < 0.0 { -magnitude } else { magnitude })
}

/// A complex number as Python programs write one: `2j`, `1-2j`, `(1-2j)`, `complex(1, -2)`, `[1, -2]`.
fn complex(text: &str) -> Option<Element> {
    let text = text.strip_prefix("complex").unwrap_or(text).trim_start();
    let enclosed = text.strip_prefix(['(', '[']).and_then(|rest| rest.strip_suffix([')', ']']));
    let text = enclosed.unwrap_or(text).replace(' ', "");
    if let Some((re, im)) = text.split_once(',') {
        return Some(Element::Complex(real(re)?, real(im)?));
    }
    let text = text.strip_suffix('j')?;
    let sign =
        text.rmatch_indices(['+', '-']).map(|(at, _)| at).find(|&at| at > 0 && !text[..at].ends_with(['e', 'E']));
    let (re, im) = sign.map_or(("0", text), |at| text.split_at(at));
    Some(Element::Complex(real(re)?, real(im)?))
}

/// The value of arithmetic on numbers, such as `-2**31` or `1/3`.
fn computed(source: &str) -> Option<Element> {
    match symshape::Point::default().evaluate(&symshape::ShapeEnv::new().parse(source).ok()?).ok()? {
        symshape::Scalar::Float(value) => Some(Element::Float(value)),
        other => other.as_int()?.to_i64().map(Element::Int),
    }
}

fn constant(text: Text) -> Result<Element, Error> {
    let source = text.as_str();
    let integer = || source.replace(['_', ' '], "").parse().ok().map(Element::Int);

    integer()
        .or_else(|| truth(text).ok().map(Element::Bool))
        .or_else(|| real(source).map(Element::Float))
        .or_else(|| complex(source))
        .or_else(|| computed(source))
        .ok_or_else(|| {
            text.error(format!("`{source}` is not a constant"), "give one such as `0`, `-inf`, `True` or `1+2j`")
        })
}
