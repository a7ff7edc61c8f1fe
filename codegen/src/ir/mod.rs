//! The kernel IR: small, typed and structured.
//!
//! It keeps two worlds apart. *Indices* are the engine's expressions over parameters, thread and block numbers and
//! loop variables; they are never reassigned, so the verifier can reason about them. *Values* are the data. An access
//! names a view and a coordinate on each of its axes, so "in bounds" means "is an element of the tensor".

mod builder;
mod prune;
mod value;

use symshape::{Expr, Symbol};

pub(crate) use self::builder::{Builder, Variable, ViewHandle};
pub(crate) use self::value::{Binary, Kind, Shuffle, Type, Unary, Value};
use crate::Width;
use crate::graph::TrackId;

pub(crate) const WARP: i64 = 32;

#[derive(Clone, Debug)]
pub(crate) struct Function {
    /// The threads that work as one block. In a cluster those are the threads of all its blocks, numbered in turn.
    pub threads: u32,
    pub cluster: u32,
    /// Advice on how many blocks a multiprocessor should have registers for.
    pub resident: Option<u32>,
    pub width: Width,
    /// Whether the kernel starts by waiting for the one before it.
    pub dependent: bool,
    pub parameters: Vec<Parameter>,
    pub thread: Symbol,
    pub block: Symbol,
    /// The grid's size, over the parameters.
    pub blocks: Expr,
    /// What the kernel relies on its parameters to satisfy.
    pub contract: Vec<Expr>,
    /// The condition on the parameters under which there is a workspace.
    pub has_workspace: Expr,
    pub views: Vec<View>,
    pub locals: Vec<Local>,
    /// Every symbol, at its own index.
    pub symbols: Vec<Symbol>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub(crate) enum Parameter {
    Pointer {
        name: String,
        track: TrackId,
        element: Cell,
        is_written: bool,
    },
    Workspace,
    /// A value, which is no index.
    Scalar(String, Type),
    Index(Symbol),
    /// An index that is divided by. It is followed by its multiplier and its shift.
    Divisor(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    /// The memory behind a track's pointer.
    Tensor(TrackId),
    /// The partial results, which follow the counters.
    Workspace,
    Shared,
    /// Shared memory in every block of the cluster. The first axis says whose.
    Cluster,
}

/// A strided array in one of the spaces.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub name: String,
    pub space: Space,
    pub element: Cell,
    /// Each axis's size and stride, in elements.
    pub axes: Vec<(Expr, Expr)>,
    /// The first element's address, counted in elements, is `phase` modulo `alignment`.
    pub phase: Expr,
    pub alignment: u32,
    /// Advice that what is read is not worth caching.
    pub streaming: bool,
    /// Whether it takes in the gaps of a tensor that is only read. Others may write those, which is no race: what is read
    /// of them is dropped.
    pub has_gaps: bool,
}

/// What one access moves: a value of a type, and how many bytes of memory hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    pub ty: Type,
    pub bytes: u32,
}

/// `count` consecutive elements of a view, along `axis`.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub view: usize,
    pub coordinates: Vec<Expr>,
    pub axis: usize,
    pub count: u32,
}

/// A thread's own variable, or a short array of them that unrolled loops index.
#[derive(Clone, Debug)]
pub(crate) struct Local {
    pub name: String,
    pub ty: Type,
    pub length: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub local: usize,
    pub index: Expr,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Comment(&'static str),
    /// Names an index. If there is a summary, the verifier proves it and then forgets the definition, which keeps
    /// later proofs small.
    Let(Symbol, Expr, Option<Expr>),
    /// Names an index that is an integer value, limited to this magnitude. That is all that is known of it.
    Clamp(Symbol, Value, i64),
    /// A step for the verifier to prove and then use. It generates no code.
    Lemma(Expr),
    /// Brings a local into scope, with a value for all of it or with none.
    Declare(usize, Option<Value>),
    Set(Place, Value),
    Store(Access, Value),
    /// Fetches an element's surroundings into the cache, and does not wait for it. Memory takes far longer to complete a
    /// sector that is partly written than to be read first.
    Touch(Access, Fetch),
    /// Keeps the loads above it from being put off until their values are used, which would send them out one by one.
    SendLoads,
    If(Value, Vec<Statement>, Vec<Statement>),
    For(Symbol, Loop, Vec<Statement>),
    Barrier,
    /// Counts this block at a counter. Only the last of `expected` blocks goes on, and it sees what the others
    /// wrote. It leaves the counter zero.
    Arrive {
        counter: Expr,
        expected: Expr,
    },
}

/// What a [`Statement::Touch`] brings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Fetch {
    /// The sector alone, where the card can. That is slower to ask for.
    Sector,
    CacheLine,
}

#[derive(Clone, Debug)]
pub(crate) enum Loop {
    /// From 0 up to a constant, fully unrolled.
    Unrolled(u32),
    /// From a power of two down to 1, by halves.
    Halving { from: u32, is_unrolled: bool },
    /// `unroll` is advice to the compiler.
    Range { start: Expr, end: Expr, step: Expr, unroll: u32 },
}

impl Function {
    /// The shared memory of one block.
    fn shared_bytes(&self) -> usize {
        let shared = self.views.iter().filter(|view| matches!(view.space, Space::Shared | Space::Cluster));
        shared.map(|view| view.shared_length() * view.element.bytes as usize / self.cluster as usize).sum()
    }
}

impl Cell {
    /// `bytes` of uninterpreted data.
    pub fn raw(bytes: u32) -> Self {
        Self { ty: Type::raw(bytes), bytes }
    }
}

impl View {
    /// What an access of `count` elements moves.
    pub fn cell(&self, count: u32) -> Cell {
        if count == 1 { self.element } else { Cell::raw(self.element.bytes * count) }
    }

    /// How many elements a shared view takes up; its sizes and strides are constants.
    pub fn shared_length(&self) -> usize {
        let reach = |axis: &(Expr, Expr)| match axis {
            (Expr::Int(size), Expr::Int(stride)) => size * stride,
            _ => 0,
        };
        self.axes.iter().map(reach).max().unwrap_or(1) as usize
    }
}

/// A symbol's name in the source. The rest of its name tells apart symbols of different scopes.
pub(crate) fn source_name(symbol: &Symbol) -> &str {
    symbol.name().split('#').next().unwrap_or_default()
}

/// The shift that divides by `divisor`, if it is a constant power of two. That rounds down whatever the numerator's
/// sign; any other division needs a numerator that is not negative.
pub(crate) fn shift_for(divisor: &Expr) -> Option<u32> {
    match divisor {
        Expr::Int(value) if *value > 0 && value.count_ones() == 1 => Some(value.trailing_zeros()),
        _ => None,
    }
}
