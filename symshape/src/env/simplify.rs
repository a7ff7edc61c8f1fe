//! Simpler terms and cheaper expressions, given the facts.

use super::ShapeEnv;
use crate::error::{Error, Result};
use crate::prover::Rewriter;
use crate::simplify::cheapest;
use crate::sym::{Handle, SymBool, SymInt, SymValue};
use crate::syntax::{Expr, lower};

impl ShapeEnv {
    /// The term with equalities substituted and with what the facts settle folded away.
    pub fn reduce(&self, x: &SymInt) -> SymInt {
        if x.as_i64().is_some() {
            return x.clone();
        }
        let (Ok(value), Ok(facts)) = (x.0.open(self.arena()), self.facts_where(&x.0.defined())) else {
            return x.clone();
        };
        let defined = Rewriter::new(&self.facts).condition(&x.0.defined());
        let reduced = SymInt(Handle::new(self.arena(), Rewriter::new(&facts).int(&value), defined));
        if reduced.0.error().is_none() { reduced } else { x.clone() }
    }

    /// The cheapest expression found that equals `x` wherever the facts hold and `x` has a value.
    ///
    /// It may use other symbols than `x` does, if that saves an operator.
    ///
    /// ```
    /// # let mut env = symshape::ShapeEnv::new();
    /// let (i, n) = (env.unbacked("i", 0..)?, env.unbacked("n", 1..)?);
    /// assert_eq!(env.simplify(&(i.floor_div(&n) * &n * 4 + &i % &n * 4)).to_string(), "4 * i");
    /// # Ok::<(), symshape::Error>(())
    /// ```
    pub fn simplify(&self, x: &SymInt) -> Expr {
        self.simplify_term(&x.into())
    }

    /// The cheapest condition found that equals `condition` wherever the facts hold and it has a value.
    pub fn simplify_bool(&self, condition: &SymBool) -> Expr {
        self.simplify_term(&condition.into())
    }

    fn simplify_term(&self, value: &SymValue) -> Expr {
        let expr = value.to_expr();
        self.cheaper(&expr, value).ok().flatten().unwrap_or(expr)
    }

    /// As [`simplify`](Self::simplify), for a tree of any type. The result has no more operators than `expr`.
    ///
    /// A domain that is shown to be empty is an error.
    pub fn simplify_expr(&self, expr: &Expr) -> Result<Expr, Error> {
        let value = self.term(expr)?;
        let mut domain = self.fork();
        domain.assume(&value.definedness())?;
        domain.example()?;
        let decided = if let SymValue::Bool(claim) = &value { self.shows_either(claim) } else { None };
        Ok(decided.map(Expr::Bool).or(self.cheaper(expr, &value)?).unwrap_or_else(|| expr.clone()))
    }

    fn cheaper(&self, expr: &Expr, value: &SymValue) -> Result<Option<Expr>> {
        let defined = value.definedness();
        if matches!(expr, Expr::Invalid(_)) || value.arena().is_some_and(|arena| !arena.is(self.arena())) {
            return Ok(None);
        }
        let facts = self.facts_where(&defined.0.value())?;
        let term = |expr: &Expr| {
            lower(expr, &|symbol| Some(self.value_of(&self.arena().symbol(symbol.name(), symbol.is_float())))).ok()
        };
        // Reordering a condition could move a division ahead of the test that protects it.
        let is_safe = |found: &Expr| {
            found.walk().all(|part| !part.may_raise())
                || term(found).is_some_and(|found| self.statically_known_true(&(!&defined | found.definedness())))
        };
        Ok(cheapest(&facts, expr, value, term).filter(is_safe))
    }
}
