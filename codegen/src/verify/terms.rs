//! Turns the engine's syntax trees back into terms, with a term of the caller's choice for each symbol.

use symshape::{BinaryOp, Expr, SymBool, SymInt, Symbol};

use crate::Error;

/// Gives a symbol's term.
pub(crate) type Lookup<'a> = dyn Fn(&Symbol) -> Option<SymInt> + 'a;

fn unsupported(tree: &Expr) -> Error {
    Error::invalid(format!("`{tree}` cannot be computed in a kernel's launch"), "use 64-bit integer arithmetic")
}

pub(crate) fn integer(tree: &Expr, lookup: &Lookup) -> Result<SymInt, Error> {
    let term = |tree| integer(tree, lookup);
    Ok(match tree {
        Expr::Int(value) => (*value).into(),
        Expr::Symbol(symbol) => lookup(symbol).ok_or_else(|| Error::Internal(format!("`{tree}` is not in scope")))?,
        Expr::Neg(a) => -term(a)?,
        Expr::Select(test, a, b) => condition(test, lookup)?.select(term(a)?, term(b)?),
        Expr::Binary(op, a, b) => match op {
            BinaryOp::Add => term(a)? + term(b)?,
            BinaryOp::Sub => term(a)? - term(b)?,
            BinaryOp::Mul => term(a)? * term(b)?,
            BinaryOp::FloorDiv => term(a)?.floor_div(term(b)?),
            BinaryOp::Mod => term(a)? % term(b)?,
            BinaryOp::Min => term(a)?.sym_min(term(b)?),
            BinaryOp::Max => term(a)?.sym_max(term(b)?),
            _ => return Err(unsupported(tree)),
        },
        _ => return Err(unsupported(tree)),
    })
}

pub(crate) fn condition(tree: &Expr, lookup: &Lookup) -> Result<SymBool, Error> {
    let (term, test) = (|tree| integer(tree, lookup), |tree| condition(tree, lookup));
    Ok(match tree {
        Expr::Bool(value) => (*value).into(),
        Expr::Not(a) => !test(a)?,
        Expr::Binary(op, a, b) => match op {
            BinaryOp::And => test(a)? & test(b)?,
            BinaryOp::Or => test(a)? | test(b)?,
            BinaryOp::Eq => term(a)?.sym_eq(term(b)?),
            BinaryOp::Ne => term(a)?.sym_ne(term(b)?),
            BinaryOp::Lt => term(a)?.lt(term(b)?),
            BinaryOp::Le => term(a)?.le(term(b)?),
            BinaryOp::Gt => term(a)?.gt(term(b)?),
            BinaryOp::Ge => term(a)?.ge(term(b)?),
            _ => return Err(unsupported(tree)),
        },
        _ => return Err(unsupported(tree)),
    })
}
