//! Values for symbols.

use std::fmt;

use crate::error::Error;
use crate::number::Scalar;
use crate::syntax::Expr;

/// A value for each of some symbols, by name. It prints as `m = 2, n = 0`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Point(std::collections::BTreeMap<String, Scalar>);

impl Point {
    /// The value of the symbol of this name.
    pub fn get(&self, name: &str) -> Option<&Scalar> {
        self.0.get(name)
    }

    /// The value of the symbol of this name, if it is an integer that fits.
    pub fn get_i64(&self, name: &str) -> Option<i64> {
        self.get(name)?.as_int()?.to_i64()
    }

    /// The names, in alphabetical order, and their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Scalar)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The value of an expression here.
    pub fn evaluate(&self, expr: &Expr) -> Result<Scalar, Error> {
        expr.evaluate(&|symbol| self.get(symbol.name()).cloned())
    }
}

impl<Name: Into<String>, Value: Into<Scalar>> FromIterator<(Name, Value)> for Point {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(values: I) -> Self {
        Self(values.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut values = self.iter().enumerate();
        values.try_for_each(|(at, (name, value))| write!(f, "{}{name} = {value}", if at == 0 { "" } else { ", " }))
    }
}
