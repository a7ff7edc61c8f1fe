//! Builds a kernel from the engine's terms, simplifying each index as it goes in.

use std::ops::RangeBounds;

use symshape::{BinaryOp, Expr, ShapeEnv, SymBool, SymInt, Symbol};

use super::{
    Access, Cell, Fetch, Function, Kind, Local, Loop, Parameter, Place, Shuffle, Space, Statement, Type, Value, View,
    source_name,
};
use crate::{Error, Width};

/// The most shared memory that a kernel may declare.
const MAX_SHARED_BYTES: usize = 48 << 10;

/// A kernel under construction. The first fault is kept for [`finish`](Self::finish), so that lowering reads as the
/// kernel does.
pub(crate) struct Builder {
    env: ShapeEnv,
    function: Function,
    /// The names in scope, innermost last.
    visible: Vec<String>,
    fault: Option<Error>,
    pub thread: SymInt,
    pub block: SymInt,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable(usize);

#[derive(Clone, Copy)]
pub(crate) struct ViewHandle(usize);

impl Builder {
    pub fn new(threads: u32, cluster: u32, width: Width) -> Result<Self, Error> {
        let mut env = ShapeEnv::new();
        let thread = env.unbacked("thread", 0..i64::from(threads))?;
        let block = env.unbacked("block", 0..)?;
        let symbol = |term: &SymInt| term.as_symbol().ok_or_else(|| Error::Internal(format!("{term} is no symbol")));
        let function = Function {
            threads,
            cluster,
            width,
            resident: None,
            dependent: false,
            parameters: Vec::new(),
            thread: symbol(&thread)?,
            block: symbol(&block)?,
            blocks: Expr::Int(1),
            contract: Vec::new(),
            has_workspace: Expr::Bool(false),
            views: Vec::new(),
            locals: Vec::new(),
            symbols: vec![symbol(&thread)?, symbol(&block)?],
            body: Vec::new(),
        };
        Ok(Self { env, function, visible: vec!["thread".into(), "block".into()], fault: None, thread, block })
    }

    pub fn finish(mut self) -> Result<Function, Error> {
        super::prune::prune(&mut self.function);
        let bytes = self.function.shared_bytes();
        if bytes > MAX_SHARED_BYTES {
            self.fail(Error::Internal(format!("a block would take {bytes} bytes of shared memory")));
        }
        self.fault.map_or(Ok(self.function), Err)
    }

    pub fn fail(&mut self, error: impl Into<Error>) {
        self.fault.get_or_insert(error.into());
    }

    /// The greatest extent of the kernel's index width.
    pub fn limit(&self) -> i64 {
        self.function.width.limit()
    }

    /// The type of an index as a value.
    pub fn index_type(&self) -> Type {
        if self.function.width == Width::W32 { Type::I32 } else { Type::I64 }
    }

    pub fn threads(&self) -> i64 {
        self.function.threads.into()
    }

    /// A name like `wanted` that nothing in scope has.
    pub fn name(&mut self, wanted: &str) -> String {
        let numbered = (2..).map(|n| format!("{wanted}_{n}"));
        // A view is in scope throughout, wherever it was declared.
        let is_taken =
            |name: &String| self.visible.contains(name) || self.function.views.iter().any(|view| view.name == *name);
        let free = std::iter::once(wanted.to_owned()).chain(numbered).find(|name| !is_taken(name));
        self.visible.extend(free.clone());
        free.unwrap_or_default()
    }

    fn symbol(&mut self, name: &str, range: impl RangeBounds<i64>) -> (Symbol, SymInt) {
        let name = format!("{}#{}", self.name(name), self.function.symbols.len());
        let term = self.env.unbacked(&name, range).unwrap_or_else(|error| {
            self.fail(error);
            self.thread.clone()
        });
        let symbol = term.as_symbol().unwrap_or_else(|| self.function.thread.clone());
        self.function.symbols.push(symbol.clone());
        (symbol, term)
    }

    fn expr(&self, index: impl Into<SymInt>) -> Expr {
        let index = index.into();
        if index.as_i64().is_some() { index.to_expr() } else { self.env.simplify(&index) }
    }

    fn push(&mut self, statement: Statement) {
        self.function.body.push(statement);
    }

    fn scope(&mut self, body: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let (outer, visible) = (std::mem::take(&mut self.function.body), self.visible.len());
        body(self);
        self.visible.truncate(visible);
        std::mem::replace(&mut self.function.body, outer)
    }

    // The kernel's interface.

    pub fn parameter(&mut self, parameter: Parameter) {
        self.function.parameters.push(parameter);
    }

    pub fn scalar_parameter(&mut self, name: &str, ty: Type) -> Value {
        let name = self.name(name);
        self.parameter(Parameter::Scalar(name, ty));
        Value::new(ty, Kind::Parameter(self.function.parameters.len() - 1))
    }

    pub fn index_parameter(&mut self, name: &str, kind: fn(Symbol) -> Parameter) -> SymInt {
        let (symbol, term) = self.symbol(name, ..);
        self.parameter(kind(symbol));
        term
    }

    /// Adds a clause to the contract.
    pub fn require(&mut self, condition: SymBool) {
        let clause = condition.to_expr();
        if condition.as_bool() != Some(true) && !self.function.contract.contains(&clause) {
            self.function.contract.push(clause);
        }
    }

    pub fn grid(&mut self, blocks: SymInt) {
        self.function.blocks = blocks.to_expr();
    }

    /// Says when the host gives a workspace.
    pub fn workspace_if(&mut self, condition: &SymBool) {
        self.function.has_workspace = condition.to_expr();
    }

    pub fn view(&mut self, view: View) -> ViewHandle {
        self.function.views.push(view);
        ViewHandle(self.function.views.len() - 1)
    }

    pub fn overlook_gaps(&mut self, ViewHandle(view): ViewHandle) {
        self.function.views[view].has_gaps = true;
    }

    /// Declares an array in shared memory, or in a cluster's, from each axis's size and stride.
    pub fn shared(&mut self, name: &str, space: Space, element: Cell, axes: &[(i64, i64)]) -> ViewHandle {
        let axes = axes.iter().map(|&(size, stride)| (Expr::Int(size), Expr::Int(stride))).collect();
        let name = self.name(name);
        self.view(View {
            name,
            space,
            element,
            axes,
            phase: Expr::Int(0),
            alignment: 16 / element.bytes,
            streaming: false,
            has_gaps: false,
        })
    }

    // Indices.

    /// Names an index.
    pub fn bind(&mut self, name: &str, index: impl Into<SymInt>) -> SymInt {
        let index = index.into();
        if index.as_i64().is_some() || index.as_symbol().is_some() {
            return index;
        }
        let tree = self.expr(index);
        self.bind_tree(name, tree)
    }

    /// Names an index of which later code needs to know only that it lies from 0 up to `end`.
    pub fn bind_below(&mut self, name: &str, index: impl Into<SymInt>, end: impl Into<SymInt>) -> SymInt {
        let (statements, term) = (self.function.body.len(), self.bind(name, index));
        if let Some(Statement::Let(_, _, summary)) = self.function.body.get_mut(statements) {
            *summary = Some((term.ge(0) & term.lt(end)).to_expr());
        }
        term
    }

    fn bind_tree(&mut self, name: &str, tree: Expr) -> SymInt {
        let (symbol, term) = self.symbol(name, ..);
        self.push(Statement::Let(symbol, tree, None));
        term
    }

    /// Names an integer value as an index, limited to `magnitude`.
    pub fn clamp(&mut self, name: &str, value: Value, magnitude: i64) -> SymInt {
        let (symbol, term) = self.symbol(name, ..);
        self.push(Statement::Clamp(symbol, value, magnitude));
        term
    }

    /// States something that holds here, to lead the verifier to what follows.
    pub fn lemma(&mut self, condition: SymBool) {
        if condition.as_bool() != Some(true) {
            self.push(Statement::Lemma(condition.to_expr()));
        }
    }

    /// Names the quotient of an index that is not negative by a constant or a divisor parameter.
    ///
    /// The division goes in as written: a rewritten numerator could be negative.
    pub fn divide(&mut self, name: &str, index: &SymInt, divisor: &SymInt) -> SymInt {
        if divisor.as_i64() == Some(1) {
            return self.bind(name, index);
        }
        let tree = Expr::Binary(BinaryOp::FloorDiv, Box::new(self.expr(index)), Box::new(divisor.to_expr()));
        self.bind_tree(name, tree)
    }

    /// Names the quotient and the remainder.
    pub fn split(&mut self, names: [&str; 2], index: &SymInt, divisor: &SymInt) -> (SymInt, SymInt) {
        let quotient = self.divide(names[0], index, divisor);
        if divisor.as_i64() == Some(1) {
            return (quotient, 0.into());
        }
        let remainder = self.bind_below(names[1], index - &quotient * divisor, divisor);
        (quotient, remainder)
    }

    /// The row-major coordinates of a linear index. The outermost size is not divided by.
    pub fn unravel(&mut self, name: &str, index: &SymInt, sizes: &[SymInt]) -> Vec<SymInt> {
        let mut coordinates = vec![index.clone(); sizes.len()];
        for axis in (1..sizes.len()).rev() {
            let outer = if axis == 1 { format!("{name}0") } else { format!("{name}_rest{axis}") };
            let index = coordinates[axis].clone();
            (coordinates[axis - 1], coordinates[axis]) =
                self.split([&outer, &format!("{name}{axis}")], &index, &sizes[axis]);
        }
        coordinates
    }

    /// The coordinates of the first element of a slot of `length`, where the last of `sizes` counts slots.
    pub fn unravel_slot(&mut self, name: &str, index: &SymInt, sizes: &[SymInt], length: i64) -> Vec<SymInt> {
        let mut coordinates = self.unravel(name, index, sizes);
        coordinates.last_mut().into_iter().for_each(|last| *last = &*last * length);
        coordinates
    }

    // Values.

    /// An index as a number of the kernel's index type.
    pub fn number(&self, index: impl Into<SymInt>) -> Value {
        Value::new(self.index_type(), Kind::Index(self.expr(index)))
    }

    pub fn test(&self, condition: &SymBool) -> Value {
        Value::new(Type::Bool, Kind::Index(self.env.simplify_bool(condition)))
    }

    fn declare(&mut self, name: &str, ty: Type, length: u32, value: Option<Value>) -> Variable {
        let name = self.name(name);
        self.function.locals.push(Local { name, ty, length });
        let local = self.function.locals.len() - 1;
        self.push(Statement::Declare(local, value));
        Variable(local)
    }

    /// Declares `length` variables that hold nothing yet.
    pub fn array(&mut self, name: &str, ty: Type, length: u32) -> Variable {
        self.declare(name, ty, length, None)
    }

    /// Declares `length` variables that each hold `value`.
    pub fn filled(&mut self, name: &str, length: u32, value: Value) -> Variable {
        self.declare(name, value.ty, length, Some(value))
    }

    /// Names a value, so that it is computed once.
    pub fn keep(&mut self, name: &str, value: Value) -> Value {
        if value.is_trivial() {
            return value;
        }
        let variable = self.filled(name, 1, value);
        self.get(variable, 0)
    }

    pub fn get(&self, Variable(local): Variable, index: impl Into<SymInt>) -> Value {
        Value::new(self.function.locals[local].ty, Kind::Get(Place { local, index: self.expr(index) }))
    }

    pub fn set(&mut self, Variable(local): Variable, index: impl Into<SymInt>, value: Value) {
        self.push(Statement::Set(Place { local, index: self.expr(index) }, value));
    }

    /// Part `lane` of raw data that is cut into `lanes` parts of `bytes`.
    pub fn lane(&self, pack: &Value, (lanes, bytes): (u32, u32), lane: impl Into<SymInt>) -> Value {
        match lanes {
            1 => pack.clone(),
            _ => Value::new(Type::raw(bytes), Kind::Lane { pack: pack.clone(), lane: self.expr(lane), bytes }),
        }
    }

    pub fn with_lane(&self, pack: &Value, (lanes, bytes): (u32, u32), lane: impl Into<SymInt>, value: Value) -> Value {
        match lanes {
            1 => value,
            _ => Value::new(pack.ty, Kind::WithLane { pack: pack.clone(), lane: self.expr(lane), bytes, value }),
        }
    }

    pub fn shuffle(&self, how: Shuffle, value: &Value, other: &SymInt) -> Value {
        Value::new(value.ty, Kind::Shuffle(how, value.clone(), self.expr(other)))
    }

    // Memory. An access of several elements runs along the last axis unless it says otherwise.

    fn access(&self, ViewHandle(view): ViewHandle, at: &[SymInt], axis: usize, count: u32) -> Access {
        Access { view, coordinates: at.iter().map(|coordinate| self.expr(coordinate)).collect(), axis, count }
    }

    pub fn load_along(&self, view: ViewHandle, at: &[SymInt], axis: usize, count: u32) -> Value {
        Value::new(self.function.views[view.0].cell(count).ty, Kind::Load(self.access(view, at, axis, count)))
    }

    pub fn load(&self, view: ViewHandle, at: &[SymInt], count: u32) -> Value {
        self.load_along(view, at, at.len() - 1, count)
    }

    pub fn store_along(&mut self, view: ViewHandle, at: &[SymInt], axis: usize, count: u32, value: Value) {
        self.push(Statement::Store(self.access(view, at, axis, count), value));
    }

    pub fn store(&mut self, view: ViewHandle, at: &[SymInt], count: u32, value: Value) {
        self.store_along(view, at, at.len() - 1, count, value);
    }

    pub fn touch(&mut self, view: ViewHandle, at: &[SymInt], fetch: Fetch) {
        self.push(Statement::Touch(self.access(view, at, 0, 1), fetch));
    }

    pub fn send_loads(&mut self) {
        self.push(Statement::SendLoads);
    }

    // Control.

    pub fn comment(&mut self, text: &'static str) {
        self.push(Statement::Comment(text));
    }

    pub fn barrier(&mut self) {
        self.push(Statement::Barrier);
    }

    pub fn arrive(&mut self, counter: &SymInt, expected: &SymInt) {
        self.push(Statement::Arrive { counter: self.expr(counter), expected: self.expr(expected) });
    }

    pub fn branch(&mut self, test: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        match *test.kind {
            Kind::Index(Expr::Bool(true)) => then(self),
            Kind::Index(Expr::Bool(false)) => otherwise(self),
            _ => {
                let (then, otherwise) = (self.scope(then), self.scope(otherwise));
                self.push(Statement::If(test, then, otherwise));
            }
        }
    }

    pub fn when(&mut self, condition: SymBool, then: impl FnOnce(&mut Self)) {
        self.branch(self.test(&condition), then, |_| {});
    }

    pub fn when_value(&mut self, test: Value, then: impl FnOnce(&mut Self)) {
        self.branch(test, then, |_| {});
    }

    fn each(&mut self, name: &str, kind: Loop, body: impl FnOnce(&mut Self, SymInt)) {
        let (symbol, term) = self.symbol(name, ..);
        let body = self.scope(|b| body(b, term));
        if let Some(at) = self.visible.iter().rposition(|visible| visible == source_name(&symbol)) {
            self.visible.remove(at);
        }
        self.push(Statement::For(symbol, kind, body));
    }

    pub fn unrolled(&mut self, name: &str, count: u32, body: impl FnOnce(&mut Self, SymInt)) {
        if count == 1 { body(self, 0.into()) } else { self.each(name, Loop::Unrolled(count), body) }
    }

    pub fn halving(&mut self, name: &str, from: i64, is_unrolled: bool, body: impl FnOnce(&mut Self, SymInt)) {
        if from > 0 {
            self.each(name, Loop::Halving { from: from as u32, is_unrolled }, body);
        }
    }

    /// A loop from a start up to an end by a step, which the compiler is advised to unroll `unroll` times.
    pub fn range(&mut self, name: &str, bounds: [&SymInt; 3], unroll: u32, body: impl FnOnce(&mut Self, SymInt)) {
        let [start, end, step] = bounds.map(|bound| self.expr(bound));
        self.each(name, Loop::Range { start, end, step, unroll }, body);
    }
}
