//! Matches the dimensions of results and reductions to the axes of the iteration space.
//!
//! Any match of equal sizes computes the right values, since each term is then placed by its own indices. The best
//! match is the one under which an input is walked in one way alone.

use std::cmp::Reverse;

use symshape::SymInt;

use crate::Error;
use crate::program::tracer::{Form, Id, Tracer};

/// The dimensions of inputs that move with a dimension of a term, the leftmost first. Each is counted from the end.
type Sources = Vec<(usize, usize)>;

/// A dimension of a term, or an axis that was made from one.
#[derive(Clone)]
pub(super) struct Axis {
    pub size: SymInt,
    sources: Sources,
    from_end: usize,
}

pub(super) struct Axes {
    pub all: Vec<Axis>,
    /// For each term and each of its dimensions.
    sources: Vec<Vec<Sources>>,
}

fn join(sources: &mut Sources, more: &Sources) {
    const MAX_SOURCES: usize = 32;
    for source in more {
        if sources.len() < MAX_SOURCES && !sources.contains(source) {
            sources.push(*source);
        }
    }
}

impl Axes {
    pub fn new(t: &Tracer) -> Self {
        let mut all: Vec<Vec<Sources>> = Vec::new();
        for (id, term) in t.terms.iter().enumerate() {
            let mut own = vec![Sources::new(); term.shape.len()];
            let mut inherit = |operands: &[Id]| {
                operands
                    .iter()
                    .flat_map(|operand| all[operand.0].iter().enumerate())
                    .for_each(|(dim, more)| join(&mut own[dim], more));
            };
            match &term.form {
                Form::Cast(operand) => inherit(&[*operand]),
                Form::Apply(_, operands) => inherit(operands),
                Form::Select(operands) => inherit(operands),
                Form::Total(fold, _) => {
                    inherit(&fold.operands);
                    own.iter_mut()
                        .zip(&fold.reduced)
                        .filter(|(_, reduced)| **reduced)
                        .for_each(|(sources, _)| sources.clear());
                }
                Form::View(operand, picks) => {
                    let moving = picks.iter().zip(&all[operand.0]).filter_map(|(pick, more)| Some((pick.along?, more)));
                    moving.for_each(|(dim, more)| join(&mut own[dim], more));
                }
                Form::Load(..) => {
                    own.iter_mut().enumerate().for_each(|(dim, sources)| sources.push((id, term.shape.len() - dim)))
                }
                _ => {}
            }
            all.push(own);
        }
        Self { all: Vec::new(), sources: all }
    }

    /// An axis for each of a term's `dims`: one of `free` if any has its size, and else a new one. A dimension of size
    /// 1 needs none.
    pub fn assign(
        &mut self,
        t: &mut Tracer,
        term: Id,
        dims: &[usize],
        mut free: Vec<usize>,
    ) -> Result<Vec<Option<usize>>, Error> {
        let shape = t[term].shape.clone();
        let wanted = |dim: usize| Axis {
            size: shape[dim].clone(),
            sources: self.sources[term.0][dim].clone(),
            from_end: shape.len() - dim,
        };
        let wanted: Vec<Axis> = dims.iter().map(|dim| wanted(*dim)).collect();
        let long = Vec::from_iter((0..dims.len()).filter(|at| !t.knows(&wanted[*at].size.sym_eq(1)))).into_iter();
        let mut pairs: Vec<(usize, usize)> =
            long.clone().flat_map(|at| free.iter().map(move |axis| (at, *axis))).collect();
        pairs.sort_by_key(|(at, axis)| Reverse(wanted[*at].likeness(&self.all[*axis])));

        let had_choice = !self.all.is_empty();
        let mut assigned = vec![None; dims.len()];
        // Sizes that are known to be equal come first, and then those that a call must make so.
        for insists in [false, true] {
            for &(at, axis) in &pairs {
                if assigned[at].is_none()
                    && free.contains(&axis)
                    && t.agree(&wanted[at].size, &self.all[axis].size, insists)?
                {
                    assigned[at] = Some(axis);
                    free.retain(|other| *other != axis);
                    join(&mut self.all[axis].sources, &wanted[at].sources);
                }
            }
        }
        for at in long {
            if assigned[at].is_none() && !(had_choice && t.holds(&wanted[at].size.sym_eq(1))) {
                assigned[at] = Some(self.all.len());
                self.all.push(wanted[at].clone());
            }
        }
        Ok(assigned)
    }
}

impl Axis {
    fn likeness(&self, other: &Self) -> [bool; 5] {
        let is_related = self.sources.iter().any(|source| other.sources.contains(source));
        [
            is_related && self.sources.first() == other.sources.first(),
            is_related,
            self.size == other.size,
            self.sources.first().map(|(_, from_end)| from_end) == other.sources.first().map(|(_, from_end)| from_end),
            self.from_end == other.from_end,
        ]
    }
}

impl Tracer<'_> {
    /// Whether two sizes are equal. If this `insists`, it requires that wherever nothing says otherwise.
    fn agree(&mut self, a: &SymInt, b: &SymInt, insists: bool) -> Result<bool, Error> {
        let equal = a.sym_eq(b);
        if !insists {
            return Ok(self.holds(&equal));
        }
        // Two sizes of one term need an axis each anyway.
        let are_apart = self.terms.iter().any(|term| term.shape.contains(a) && term.shape.contains(b));
        if are_apart || self.hinted(&equal).is_some() || self.env.statically_known_true(&!&equal) {
            return Ok(false);
        }
        let fault = |_: &Self| {
            [format!("the sizes {a} and {b} differ, so the program is not one kernel"), "make them equal".into()]
        };
        self.require(&equal, fault).map(|()| true)
    }
}
