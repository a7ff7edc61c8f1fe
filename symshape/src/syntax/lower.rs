//! From a syntax tree to a term.

use super::{BinaryOp, Expr};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::number::Scalar;
use crate::sym::{SymBool, SymInt, SymValue, Symbol};

type Values<'a> = &'a dyn Fn(&Symbol) -> Option<SymValue>;

/// The term for `expr`, with each symbol replaced by what `value_of` gives. The term may be poisoned.
pub(crate) fn lower(expr: &Expr, value_of: Values) -> Result<SymValue> {
    let go = |expr| lower(expr, value_of);
    match expr {
        Expr::Int(value) => Ok((*value).into()),
        Expr::BigInt(value) => Ok(Scalar::Int(value.clone()).into()),
        Expr::Float(value) => Ok(value.get().into()),
        Expr::Bool(value) => Ok((*value).into()),
        Expr::Symbol(symbol) => value_of(symbol).ok_or_else(|| Error::Unbound(symbol.name().into())),
        Expr::Neg(a) => go(a).map(|a| a.negate()),
        Expr::Not(a) => go(a).map(|a| (!a.truth()).into()),
        Expr::Call(function, a) => go(a).map(|a| a.apply(*function)),
        Expr::Binary(op, a, b) => binary(*op, a, b, value_of),
        Expr::Select(condition, a, b) => select(condition, a, b, value_of),
        Expr::Chain(first, rest) => chain(first, rest, value_of),
        Expr::Dense(dims) => dense(dims, value_of),
        Expr::Invalid(reason) => Err(Error::Arithmetic(reason.clone())),
    }
}

// Each case has its own function, to keep the frames of a deep recursion small.

fn binary(op: BinaryOp, a: &Expr, b: &Expr, value_of: Values) -> Result<SymValue> {
    Ok(lower(a, value_of)?.binary(op, &lower(b, value_of)?))
}

fn select(condition: &Expr, a: &Expr, b: &Expr, value_of: Values) -> Result<SymValue> {
    Ok(SymValue::select(&lower(condition, value_of)?.truth(), &lower(a, value_of)?, &lower(b, value_of)?))
}

fn dense(dims: &[(Expr, Expr)], value_of: Values) -> Result<SymValue> {
    let int = |expr| lower(expr, value_of)?.to_int();
    let dims: Vec<_> = dims.iter().map(|(size, stride)| Ok((int(size)?, int(stride)?))).collect::<Result<_>>()?;
    let (sizes, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
    Ok(Layout::new(sizes, strides)?.is_non_overlapping_and_dense().select(1, 0).into())
}

/// A run of one associative operator is built at once, in time near its length.
fn chain(first: &Expr, rest: &[(BinaryOp, Expr)], value_of: Values) -> Result<SymValue> {
    let mut ops = rest.iter().map(|(op, _)| *op);
    let operands = [first].into_iter().chain(rest.iter().map(|(_, next)| next));
    let values: Vec<_> = operands.map(|operand| lower(operand, value_of)).collect::<Result<_>>()?;
    let ints = values.iter().map(|value| if let SymValue::Int(x) = value { Some(x.clone()) } else { None });
    let bools = values.iter().map(|value| if let SymValue::Bool(x) = value { Some(x) } else { None });
    let only = ops.clone().next().filter(|op| ops.clone().all(|other| other == *op));
    match (ints.collect::<Option<Vec<_>>>(), bools.collect::<Option<Vec<_>>>(), only) {
        (Some(ints), ..) if ops.clone().all(|op| matches!(op, BinaryOp::Add | BinaryOp::Sub)) => {
            let signed = [BinaryOp::Add].into_iter().chain(ops).zip(ints);
            Ok(signed.map(|(op, x)| if op == BinaryOp::Sub { -x } else { x }).sum::<SymInt>().into())
        }
        (Some(_), _, Some(op @ (BinaryOp::Min | BinaryOp::Max | BinaryOp::Mul))) => Ok(by_halves(op, &values)),
        (_, Some(bools), Some(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::BitAnd | BinaryOp::BitOr))) => {
            Ok(match op {
                BinaryOp::And => SymBool::all(bools).into(),
                BinaryOp::Or => SymBool::any(bools).into(),
                _ => by_halves(op, &values),
            })
        }
        _ => Ok(ops.by_ref().zip(&values[1..]).fold(values[0].clone(), |left, (op, right)| left.binary(op, right))),
    }
}

fn by_halves(op: BinaryOp, values: &[SymValue]) -> SymValue {
    match values.split_at(values.len() / 2) {
        ([], [only]) => only.clone(),
        (first, second) => by_halves(op, first).binary(op, &by_halves(op, second)),
    }
}
