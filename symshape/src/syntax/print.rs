//! Prints a syntax tree in the language that the parser reads, with no more brackets than it needs.

use std::fmt::{self, Formatter};

use super::parser::{INFIX, Level, is_plain_name};
use super::{BinaryOp, Expr, Function};

fn infix(op: BinaryOp) -> Option<(&'static str, Level, Level)> {
    INFIX.iter().find(|entry| entry.1 == op).map(|&(mark, _, level, right)| (mark, level, right))
}

pub(super) fn function_name(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Min => "min",
        BinaryOp::Max => "max",
        BinaryOp::TruncDiv => "truncdiv",
        BinaryOp::TruncMod => "truncmod",
        _ => "round",
    }
}

impl BinaryOp {
    pub(super) fn infix_spelling(self) -> Option<&'static str> {
        infix(self).map(|(mark, ..)| mark)
    }

    /// The operator that is printed as `spelling`, among the infix ones, `min` and `max`.
    pub(crate) fn from_spelling(spelling: &str) -> Option<Self> {
        let infix = INFIX.iter().find(|entry| entry.0 == spelling).map(|entry| entry.1);
        infix.or_else(|| [Self::Min, Self::Max].into_iter().find(|op| function_name(*op) == spelling))
    }
}

fn level(expr: &Expr) -> Level {
    let of = |op| infix(op).map_or(Level::Atom, |(_, level, _)| level);
    match expr {
        Expr::Int(value) if *value < 0 => Level::Unary,
        Expr::BigInt(value) if value.is_negative() => Level::Unary,
        Expr::Float(value) if value.get().is_sign_negative() => Level::Unary,
        Expr::Neg(_) | Expr::Call(Function::Invert, _) => Level::Unary,
        Expr::Not(_) => Level::Not,
        Expr::Select(..) => Level::Select,
        Expr::Binary(op, ..) => of(*op),
        Expr::Chain(first, rest) => rest.last().map_or_else(|| level(first), |(op, _)| of(*op)),
        _ => Level::Atom,
    }
}

/// An expression in a place that needs at least this level.
struct At<'a>(Level, &'a Expr);

impl fmt::Display for At<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if level(self.1) < self.0 { write!(f, "({})", self.1) } else { self.1.fmt(f) }
    }
}

/// The level that the left operand of an operator at `level` needs.
fn left_of(level: Level) -> Level {
    match level {
        Level::Compare => Level::BitOr,
        Level::Power => Level::Atom,
        other => other,
    }
}

fn write_list<'a>(f: &mut Formatter<'_>, name: &str, arguments: impl Iterator<Item = &'a Expr>) -> fmt::Result {
    write!(f, "{name}(")?;
    for (at, argument) in arguments.enumerate() {
        write!(f, "{}{argument}", if at == 0 { "" } else { ", " })?;
    }
    f.write_str(")")
}

fn write_chain(f: &mut Formatter<'_>, first: &Expr, rest: &[(BinaryOp, Expr)]) -> fmt::Result {
    let Some(((op, last), before)) = rest.split_last() else { return write!(f, "{first}") };
    let level_of = |op| infix(op).map(|(_, level, _)| level).filter(|level| left_of(*level) == *level);
    match level_of(*op) {
        Some(level) if before.iter().all(|(other, _)| level_of(*other) == Some(level)) => {
            write!(f, "{}", At(level, first))?;
            let mut links = rest.iter().filter_map(|(op, next)| Some((infix(*op)?, next)));
            links.try_for_each(|((mark, _, right), next)| write!(f, " {mark} {}", At(right, next)))
        }
        None if matches!(op, BinaryOp::Min | BinaryOp::Max) && before.iter().all(|(other, _)| other == op) => {
            write_list(f, function_name(*op), [first].into_iter().chain(rest.iter().map(|(_, next)| next)))
        }
        // The parser makes no such chain, but a caller may.
        _ => write!(f, "{}", Expr::binary(*op, Expr::Chain(Box::new(first.clone()), before.to_vec()), last.clone())),
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::BigInt(value) => write!(f, "{value}"),
            Self::Float(value) => match value.get() {
                // Python reads these spellings too, with no import.
                f64::INFINITY => f.write_str("1e999"),
                f64::NEG_INFINITY => f.write_str("-1e999"),
                nan if nan.is_nan() => f.write_str("math.nan"),
                finite => write!(f, "{finite:?}"),
            },
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Symbol(symbol) if is_plain_name(symbol.name()) => f.write_str(symbol.name()),
            Self::Symbol(symbol) => write!(f, "`{}`", symbol.name().replace('`', "``")),
            // Without the brackets this would be read back as a negative literal.
            Self::Neg(a) if matches!(**a, Self::Int(_) | Self::BigInt(_) | Self::Float(_)) => write!(f, "-({a})"),
            Self::Neg(a) => write!(f, "-{}", At(Level::Unary, a)),
            Self::Not(a) => write!(f, "not {}", At(Level::Not, a)),
            Self::Call(Function::Invert, a) => write!(f, "~{}", At(Level::Unary, a)),
            Self::Call(function, a) => write!(f, "{}({a})", function.name()),
            Self::Binary(op, a, b) => match infix(*op) {
                Some((mark, level, right)) => write!(f, "{} {mark} {}", At(left_of(level), a), At(right, b)),
                None => write!(f, "{}({a}, {b})", function_name(*op)),
            },
            Self::Select(condition, a, b) => write!(f, "{} if {} else {b}", At(Level::Or, a), At(Level::Or, condition)),
            Self::Chain(first, rest) => write_chain(f, first, rest),
            Self::Dense(dims) => {
                let arguments = dims.iter().map(|dim| &dim.0).chain(dims.iter().map(|dim| &dim.1));
                write_list(f, "IsNonOverlappingAndDenseIndicator", arguments)
            }
            Self::Invalid(reason) => write!(f, "<{reason}>"),
        }
    }
}
