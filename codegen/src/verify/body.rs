//! Proves a kernel safe for all parameters that satisfy its contract.
//!
//! The walk keeps the facts that hold at each statement: the contract, each index's definition, the loops' ranges and
//! the conditions on indices of the enclosing branches. Conditions on data add nothing, so both sides must be safe.

use symshape::{BinaryOp, Expr, ShapeEnv, SymBool, SymInt, Symbol};

use super::facts::Facts;
use super::outcome::Verification;
use super::terms;
use crate::ir::{Access, Function, Kind, Loop, Parameter, Place, Space, Statement, Type, Value, WARP, shift_for};
use crate::{Error, WORKSPACE_COUNTER_BYTES, dimension};

struct Walk<'a> {
    function: &'a Function,
    verification: &'a mut Verification,
    /// The term for each of the kernel's symbols.
    symbols: Vec<SymInt>,
    /// The greatest index.
    greatest: i64,
}

pub(super) fn verify(function: &Function, verification: &mut Verification) -> Result<(), Error> {
    let mut blank = ShapeEnv::new();
    let symbols = function.symbols.iter().map(|symbol| blank.unbacked(symbol.name(), ..)).collect::<Result<_, _>>()?;
    let greatest = function.width.greatest();
    let mut walk = Walk { function, verification, symbols, greatest };
    let mut facts = Facts::new(blank);
    for parameter in &function.parameters {
        if let Parameter::Index(symbol) | Parameter::Divisor(symbol) = parameter {
            let term = walk.symbol(symbol);
            facts.assume([term.ge(-greatest), term.le(greatest)])?;
        }
    }
    for clause in &function.contract {
        facts.assume([walk.condition(clause)?])?;
    }
    let (thread, block) = (walk.symbol(&function.thread), walk.symbol(&function.block));
    facts.assume([thread.ge(0), thread.lt(i64::from(function.threads))])?;
    facts.assume([block.ge(0), block.lt(i64::from(i32::MAX)), block.lt(walk.term(&function.blocks)?)])?;
    walk.statements(facts, &function.body)
}

impl Walk<'_> {
    fn symbol(&self, symbol: &Symbol) -> SymInt {
        self.symbols[symbol.index()].clone()
    }

    fn term(&self, tree: &Expr) -> Result<SymInt, Error> {
        terms::integer(tree, &|symbol| Some(self.symbol(symbol)))
    }

    fn condition(&self, tree: &Expr) -> Result<SymBool, Error> {
        terms::condition(tree, &|symbol| Some(self.symbol(symbol)))
    }

    fn oblige(&mut self, facts: &Facts, claim: SymBool, what: &str) {
        self.verification.record(&claim, facts.verdict(&claim), what);
    }

    fn within(&mut self, facts: &Facts, (first, count): (&SymInt, i64), size: impl Into<SymInt>, what: &str) {
        self.oblige(facts, first.ge(0), what);
        self.oblige(facts, (first + count).le(size), what);
    }

    /// Checks each operation in an index or a condition, as it is printed.
    fn operations(&mut self, facts: &Facts, tree: &Expr) -> Result<(), Error> {
        let arithmetic = match tree {
            Expr::Neg(a) | Expr::Not(a) => {
                self.operations(facts, a)?;
                matches!(tree, Expr::Neg(_))
            }
            Expr::Select(test, a, b) => {
                [test, a, b].into_iter().try_for_each(|part| self.operations(facts, part))?;
                false
            }
            Expr::Binary(op, a, b) => {
                [a, b].into_iter().try_for_each(|part| self.operations(facts, part))?;
                if matches!(op, BinaryOp::FloorDiv | BinaryOp::Mod) && shift_for(b).is_none() {
                    let signs = self.term(a)?.ge(0) & self.term(b)?.ge(1);
                    self.oblige(facts, signs, "a division has the signs that C needs");
                }
                matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
            }
            _ => matches!(tree, Expr::Int(_)),
        };
        if arithmetic {
            let term = self.term(tree)?;
            for side in [term.ge(-self.greatest - 1), term.le(self.greatest)] {
                self.oblige(facts, side, "an index fits its width");
            }
        }
        Ok(())
    }

    fn index(&mut self, facts: &Facts, tree: &Expr) -> Result<SymInt, Error> {
        self.operations(facts, tree)?;
        self.term(tree)
    }

    fn statements(&mut self, mut facts: Facts, body: &[Statement]) -> Result<(), Error> {
        for statement in body {
            match statement {
                Statement::Comment(_) | Statement::SendLoads | Statement::Barrier | Statement::Declare(_, None) => {}
                Statement::Let(symbol, tree, summary) => facts = self.define(facts, symbol, tree, summary.as_ref())?,
                Statement::Clamp(symbol, value, magnitude) => {
                    self.value(&facts, value)?;
                    self.oblige(&facts, (*magnitude <= self.greatest).into(), "an index fits its width");
                    facts.assume([self.symbol(symbol).ge(-magnitude), self.symbol(symbol).le(*magnitude)])?;
                }
                Statement::Lemma(tree) => {
                    let lemma = self.condition(tree)?;
                    // A lemma that is not proved is simply not used.
                    facts.assume(facts.proves(&lemma).then_some(lemma))?;
                }
                Statement::Declare(_, Some(value)) => self.value(&facts, value)?,
                Statement::Set(place, value) => {
                    self.place(&facts, place)?;
                    self.value(&facts, value)?;
                }
                Statement::Store(access, value) => {
                    self.access(&facts, access)?;
                    self.value(&facts, value)?;
                }
                Statement::Touch(access, _) => self.access(&facts, access)?,
                Statement::If(test, then, otherwise) => {
                    self.value(&facts, test)?;
                    let sides = match &*test.kind {
                        Kind::Index(tree) => self.condition(tree).map(|holds| [holds.clone(), !holds])?,
                        _ => [true.into(), true.into()],
                    };
                    for (fact, side) in sides.into_iter().zip([then, otherwise]).filter(|(_, side)| !side.is_empty()) {
                        facts.given([fact]).map_or(Ok(()), |facts| self.statements(facts, side))?;
                    }
                }
                Statement::For(variable, kind, body) => self.each(&facts, variable, kind, body)?,
                Statement::Arrive { counter, expected } => {
                    let counter = self.index(&facts, counter)?;
                    self.index(&facts, expected)?;
                    self.workspace(&facts)?;
                    self.within(&facts, (&counter, 1), WORKSPACE_COUNTER_BYTES / 4, "a counter is in bounds");
                }
            }
        }
        Ok(())
    }

    /// The facts after a `Let`.
    fn define(
        &mut self,
        mut facts: Facts,
        symbol: &Symbol,
        tree: &Expr,
        summary: Option<&Expr>,
    ) -> Result<Facts, Error> {
        let (value, term) = (self.index(&facts, tree)?, self.symbol(symbol));
        let definition = match tree {
            // The signs are an obligation already. Given them, these facts define the quotient with no division.
            Expr::Binary(BinaryOp::FloorDiv, a, b) if shift_for(b).is_none() => {
                let (a, b) = (self.term(a)?, self.term(b)?);
                vec![term.ge(0), term.le(&a), (&term * &b).le(&a), (&term * &b + b).gt(a)]
            }
            _ => vec![term.sym_eq(value)],
        };
        let mut defined = facts.clone();
        defined.assume(definition)?;
        match summary.map(|summary| self.condition(summary)).transpose()? {
            Some(summary) if defined.proves(&summary) => facts.assume([summary]).map(|()| facts),
            _ => Ok(defined),
        }
    }

    fn each(&mut self, facts: &Facts, variable: &Symbol, kind: &Loop, body: &[Statement]) -> Result<(), Error> {
        let (start, end, step) = match kind {
            Loop::Unrolled(count) => (0.into(), i64::from(*count).into(), 1.into()),
            Loop::Halving { from, .. } => (1.into(), i64::from(from + 1).into(), 1.into()),
            Loop::Range { start, end, step, .. } => {
                (self.index(facts, start)?, self.index(facts, end)?, self.index(facts, step)?)
            }
        };
        self.oblige(facts, step.ge(1), "a loop advances");
        let term = self.symbol(variable);
        let Some(facts) = facts.given([term.ge(start), term.lt(end)]) else { return Ok(()) };
        self.oblige(&facts, (term + step).le(self.greatest), "a loop's variable fits its width");
        self.statements(facts, body)
    }

    fn place(&mut self, facts: &Facts, place: &Place) -> Result<(), Error> {
        let at = self.index(facts, &place.index)?;
        self.within(
            facts,
            (&at, 1),
            i64::from(self.function.locals[place.local].length),
            "a local array's index is in bounds",
        );
        Ok(())
    }

    fn value(&mut self, facts: &Facts, value: &Value) -> Result<(), Error> {
        match &*value.kind {
            Kind::Index(tree) => self.operations(facts, tree)?,
            Kind::Get(place) => self.place(facts, place)?,
            Kind::Load(access) => self.access(facts, access)?,
            Kind::Lane { pack, lane, bytes } | Kind::WithLane { pack, lane, bytes, .. } => {
                self.lane(facts, pack.ty, lane, *bytes)?;
            }
            Kind::Shuffle(_, _, other) => {
                let other = self.index(facts, other)?;
                self.within(facts, (&other, 1), WARP, "a shuffle stays in its warp");
            }
            _ => {}
        }
        value.operands().into_iter().try_for_each(|operand| self.value(facts, operand))
    }

    fn lane(&mut self, facts: &Facts, pack: Type, lane: &Expr, bytes: u32) -> Result<(), Error> {
        let lane = self.index(facts, lane)?;
        self.within(facts, (&lane, 1), i64::from(pack.bytes() / bytes), "a lane is in its vector");
        Ok(())
    }

    fn workspace(&mut self, facts: &Facts) -> Result<(), Error> {
        let given = self.condition(&self.function.has_workspace)?;
        self.oblige(facts, given, "the workspace is touched only where there is one");
        Ok(())
    }

    fn access(&mut self, facts: &Facts, access: &Access) -> Result<(), Error> {
        let view = &self.function.views[access.view];
        let (mut address, mut axes) = (self.term(&view.phase)?, Vec::new());
        let in_bounds = format!("an access to {} is in bounds", view.name);
        for (axis, (coordinate, (size, stride))) in access.coordinates.iter().zip(&view.axes).enumerate() {
            let (coordinate, size, stride) =
                (self.index(facts, coordinate)?, self.term(size)?, self.index(facts, stride)?);
            let count = if axis == access.axis { access.count.into() } else { 1 };
            self.within(facts, (&coordinate, count), &size, &in_bounds);
            self.oblige(facts, SymBool::from(count == 1) | stride.sym_eq(1), "a vector's elements are neighbours");
            address = address + coordinate * &stride;
            axes.push((size, stride));
        }
        self.oblige(facts, (access.coordinates.len() == view.axes.len()).into(), &in_bounds);
        // With each coordinate in range, this bounds the offset and every partial sum of it.
        let reach = dimension::reach(axes.iter().map(|(size, stride)| (size, stride)));
        self.oblige(facts, reach.le(self.greatest), &format!("an offset into {} fits its width", view.name));
        let aligned =
            SymBool::from(view.alignment.is_multiple_of(access.count)) & (address % i64::from(access.count)).sym_eq(0);
        self.oblige(facts, aligned, &format!("an access to {} is aligned", view.name));
        if view.space == Space::Workspace {
            self.workspace(facts)?;
        }
        Ok(())
    }
}
