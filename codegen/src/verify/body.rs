//! Proves a kernel safe for all parameters that satisfy its contract.
//!
//! The walk keeps the facts that hold at each statement: the contract, each index's definition, the loops' ranges and
//! the conditions on indices of the enclosing branches. Conditions on data add nothing, so both sides must be safe.

use symshape::{BinaryOp, Expr, ShapeEnv, SymBool, SymInt, Symbol, Verdict};

use super::{Verification, terms};
use crate::ir::{
    Access, Function, Kind, Loop, Parameter, Place, Space, Statement, Type, Value, WARP, shift_for, source_name,
};
use crate::{Error, WORKSPACE_COUNTER_BYTES, dimension};

struct Walk<'a> {
    function: &'a Function,
    verification: &'a mut Verification,
    /// The term for each of the kernel's symbols that has come into scope.
    symbols: Vec<Option<SymInt>>,
    /// The greatest index.
    greatest: i64,
    splits: Option<SymInt>,
}

pub(super) fn verify(function: &Function, verification: &mut Verification) -> Result<(), Error> {
    let greatest = i64::MAX >> (64 - function.width.bits());
    let mut walk = Walk { function, verification, symbols: vec![None; function.symbols], greatest, splits: None };
    let mut env = ShapeEnv::new();
    for parameter in &function.parameters {
        if let Parameter::Index(symbol) | Parameter::Divisor(symbol) = parameter {
            let term = walk.declare(&mut env, symbol)?;
            env.assume(&walk.fits(&term))?;
            walk.splits = walk.splits.take().or((source_name(symbol) == "splits").then_some(term));
        }
    }
    for clause in &function.contract {
        env.assume(&walk.condition(clause)?)?;
    }
    let (thread, block) = (walk.declare(&mut env, &function.thread)?, walk.declare(&mut env, &function.block)?);
    env.assume(&(thread.ge(0) & thread.lt(i64::from(function.threads))))?;
    env.assume(&(block.ge(0) & block.lt(i64::from(i32::MAX)) & block.lt(walk.term(&function.blocks)?)))?;
    walk.statements(env, &function.body)
}

/// `env` with one more fact, unless that is impossible and the code under it never runs.
fn given(env: &ShapeEnv, fact: &SymBool) -> Option<ShapeEnv> {
    let mut env = env.fork();
    env.assume(fact).ok().map(|()| env)
}

impl Walk<'_> {
    fn declare(&mut self, env: &mut ShapeEnv, symbol: &Symbol) -> Result<SymInt, Error> {
        let term = env.unbacked(symbol.name(), ..)?;
        self.symbols[symbol.index()] = Some(term.clone());
        Ok(term)
    }

    fn term(&self, tree: &Expr) -> Result<SymInt, Error> {
        terms::integer(tree, &|symbol| self.symbols[symbol.index()].clone())
    }

    fn condition(&self, tree: &Expr) -> Result<SymBool, Error> {
        terms::condition(tree, &|symbol| self.symbols[symbol.index()].clone())
    }

    fn fits(&self, term: &SymInt) -> SymBool {
        term.ge(-self.greatest - 1) & term.le(self.greatest)
    }

    fn oblige(&mut self, env: &ShapeEnv, claim: SymBool, what: &str) {
        self.verification.record(&claim, env.prove(&claim).ok(), what);
    }

    fn within(&mut self, env: &ShapeEnv, (first, count): (&SymInt, i64), size: impl Into<SymInt>, what: &str) {
        self.oblige(env, first.ge(0), what);
        self.oblige(env, (first + count).le(size), what);
    }

    /// Checks each operation in an index or a condition, as it is printed.
    fn operations(&mut self, env: &ShapeEnv, tree: &Expr) -> Result<(), Error> {
        let arithmetic = match tree {
            Expr::Neg(a) | Expr::Not(a) => {
                self.operations(env, a)?;
                matches!(tree, Expr::Neg(_))
            }
            Expr::Select(test, a, b) => {
                [test, a, b].into_iter().try_for_each(|part| self.operations(env, part))?;
                false
            }
            Expr::Binary(op, a, b) => {
                [a, b].into_iter().try_for_each(|part| self.operations(env, part))?;
                if matches!(op, BinaryOp::FloorDiv | BinaryOp::Mod) && shift_for(b).is_none() {
                    let signs = self.term(a)?.ge(0) & self.term(b)?.ge(1);
                    self.oblige(env, signs, "a division has the signs that C needs");
                }
                matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
            }
            _ => matches!(tree, Expr::Int(_)),
        };
        if arithmetic {
            let term = self.term(tree)?;
            for side in [term.ge(-self.greatest - 1), term.le(self.greatest)] {
                self.oblige(env, side, "an index fits its width");
            }
        }
        Ok(())
    }

    fn index(&mut self, env: &ShapeEnv, tree: &Expr) -> Result<SymInt, Error> {
        self.operations(env, tree)?;
        self.term(tree)
    }

    fn statements(&mut self, mut env: ShapeEnv, body: &[Statement]) -> Result<(), Error> {
        for statement in body {
            match statement {
                Statement::Comment(_) | Statement::Barrier | Statement::Declare(_, None) => {}
                Statement::Let(symbol, tree) => self.define(&mut env, symbol, tree)?,
                Statement::Lemma(tree) => {
                    let lemma = self.condition(tree)?;
                    // A lemma that is not proved is simply not used.
                    if matches!(env.prove(&lemma), Ok(Verdict::True)) {
                        env.assume(&lemma)?;
                    }
                }
                Statement::Declare(_, Some(value)) => self.value(&env, value)?,
                Statement::Set(place, value) => {
                    self.place(&env, place)?;
                    self.value(&env, value)?;
                }
                Statement::Store(access, value) => {
                    self.access(&env, access)?;
                    self.value(&env, value)?;
                }
                Statement::If(test, then, otherwise) => {
                    self.value(&env, test)?;
                    let facts = match &*test.kind {
                        Kind::Index(tree) => self.condition(tree).map(|holds| [holds.clone(), !holds])?,
                        _ => [true.into(), true.into()],
                    };
                    for (fact, side) in facts.iter().zip([then, otherwise]).filter(|(_, side)| !side.is_empty()) {
                        given(&env, fact).map_or(Ok(()), |env| self.statements(env, side))?;
                    }
                }
                Statement::For(variable, kind, body) => self.each(env.fork(), variable, kind, body)?,
                Statement::Arrive { counter, expected } => {
                    let counter = self.index(&env, counter)?;
                    self.index(&env, expected)?;
                    self.workspace(&env);
                    self.within(&env, (&counter, 1), WORKSPACE_COUNTER_BYTES / 4, "a counter is in bounds");
                }
            }
        }
        Ok(())
    }

    fn define(&mut self, env: &mut ShapeEnv, symbol: &Symbol, tree: &Expr) -> Result<(), Error> {
        let value = self.index(env, tree)?;
        let facts = match tree {
            // The signs are an obligation already. Given them, these facts define the quotient with no division.
            Expr::Binary(BinaryOp::FloorDiv, a, b) if shift_for(b).is_none() => {
                let (a, b, quotient) = (self.term(a)?, self.term(b)?, self.declare(env, symbol)?);
                vec![quotient.ge(0), quotient.le(&a), (&quotient * &b).le(&a), (&quotient * &b + b).gt(a)]
            }
            _ => vec![self.declare(env, symbol)?.sym_eq(value)],
        };
        Ok(facts.iter().try_for_each(|fact| env.assume(fact))?)
    }

    fn each(&mut self, mut env: ShapeEnv, variable: &Symbol, kind: &Loop, body: &[Statement]) -> Result<(), Error> {
        let (start, end, step) = match kind {
            Loop::Unrolled(count) => (0.into(), i64::from(*count).into(), 1.into()),
            Loop::Halving(from) => (1.into(), i64::from(from + 1).into(), 1.into()),
            Loop::Range { start, end, step, .. } => {
                (self.index(&env, start)?, self.index(&env, end)?, self.index(&env, step)?)
            }
        };
        self.oblige(&env, step.ge(1), "a loop advances");
        let term = self.declare(&mut env, variable)?;
        let Some(env) = given(&env, &(term.ge(start) & term.lt(end))) else { return Ok(()) };
        self.oblige(&env, (term + step).le(self.greatest), "a loop's variable fits its width");
        self.statements(env, body)
    }

    fn place(&mut self, env: &ShapeEnv, place: &Place) -> Result<(), Error> {
        let at = self.index(env, &place.index)?;
        self.within(
            env,
            (&at, 1),
            i64::from(self.function.locals[place.local].length),
            "a local array's index is in bounds",
        );
        Ok(())
    }

    fn value(&mut self, env: &ShapeEnv, value: &Value) -> Result<(), Error> {
        let operands: Vec<&Value> = match &*value.kind {
            Kind::Constant(_) | Kind::Parameter => return Ok(()),
            Kind::Index(tree) => return self.operations(env, tree),
            Kind::Get(place) => return self.place(env, place),
            Kind::Load(access) => return self.access(env, access),
            Kind::Lane { pack, lane, bytes } => {
                self.lane(env, pack.ty, lane, *bytes)?;
                vec![pack]
            }
            Kind::WithLane { pack, lane, bytes, value } => {
                self.lane(env, pack.ty, lane, *bytes)?;
                vec![pack, value]
            }
            Kind::Shuffle(a, distance) => {
                let distance = self.index(env, distance)?;
                self.within(env, (&distance, 1), WARP, "a shuffle stays in its warp");
                vec![a]
            }
            Kind::Unary(_, a) | Kind::Convert(a) | Kind::Reinterpret(a) => vec![a],
            Kind::Binary(_, a, b) => vec![a, b],
            Kind::Select(test, a, b) => vec![test, a, b],
        };
        operands.into_iter().try_for_each(|operand| self.value(env, operand))
    }

    fn lane(&mut self, env: &ShapeEnv, pack: Type, lane: &Expr, bytes: u32) -> Result<(), Error> {
        let lane = self.index(env, lane)?;
        self.within(env, (&lane, 1), i64::from(pack.bytes() / bytes), "a lane is in its vector");
        Ok(())
    }

    /// The host gives a workspace only to a launch whose blocks share results.
    fn workspace(&mut self, env: &ShapeEnv) {
        let shared = self.splits.as_ref().map_or(true.into(), |splits| splits.gt(1));
        self.oblige(env, shared, "the workspace is touched only where there is one");
    }

    fn access(&mut self, env: &ShapeEnv, access: &Access) -> Result<(), Error> {
        let view = &self.function.views[access.view];
        let (mut address, mut axes) = (self.term(&view.phase)?, Vec::new());
        let in_bounds = format!("an access to {} is in bounds", view.name);
        for (axis, (coordinate, (size, stride))) in access.coordinates.iter().zip(&view.axes).enumerate() {
            let (coordinate, size, stride) = (self.index(env, coordinate)?, self.term(size)?, self.index(env, stride)?);
            let count = if axis == access.axis { access.count.into() } else { 1 };
            self.within(env, (&coordinate, count), &size, &in_bounds);
            self.oblige(env, SymBool::from(count == 1) | stride.sym_eq(1), "a vector's elements are neighbours");
            address = address + coordinate * &stride;
            axes.push((size, stride));
        }
        self.oblige(env, (access.coordinates.len() == view.axes.len()).into(), &in_bounds);
        // With each coordinate in range, this bounds the offset and every partial sum of it.
        let reach = dimension::reach(axes.iter().map(|(size, stride)| (size, stride)));
        self.oblige(env, reach.le(self.greatest), &format!("an offset into {} fits its width", view.name));
        let aligned =
            SymBool::from(view.alignment.is_multiple_of(access.count)) & (address % i64::from(access.count)).sym_eq(0);
        self.oblige(env, aligned, &format!("an access to {} is aligned", view.name));
        if view.space == Space::Workspace {
            self.workspace(env);
        }
        Ok(())
    }
}
