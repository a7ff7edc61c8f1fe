//! Terms as a table that serde can write: each node once, after the nodes inside it.

use serde::{Deserialize, Serialize};

use super::{Arena, Cond, Kind, Node, NodeMap, Opaque, Operation, Poly, Type};
use crate::error::{Error, Result};
use crate::limits::{MAX_BITS, MAX_DEPTH};
use crate::number::Int;

/// Terms, each a coefficient and the entries that it multiplies.
type Sum = Vec<(Int, Vec<usize>)>;

/// An entry, or none for "true", and whether it holds rather than fails.
pub(crate) type Literal = (Option<usize>, bool);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Symbol(String),
    FloatSymbol(String),
    Div(Sum, Sum),
    Mod(Sum, Sum),
    Min(Sum, Sum),
    Max(Sum, Sum),
    Select(Literal, Sum, Sum),
    Group(Sum),
    Opaque { operation: Operation, operands: Vec<(Type, Sum)>, tests_failure: bool },
    NonNegative(Sum),
    Zero(Sum),
    All(Vec<Literal>),
}

#[derive(Default)]
pub(crate) struct TableWriter {
    pub entries: Vec<Entry>,
    places: NodeMap<usize>,
}

impl TableWriter {
    pub fn literal(&mut self, condition: &Cond) -> Literal {
        (condition.node().map(|node| self.node(node)), !condition.is_negated())
    }

    fn sum(&mut self, p: &Poly) -> Sum {
        let terms =
            p.terms().iter().map(|(monomial, k)| (k.clone(), monomial.atoms().iter().map(|a| self.node(a)).collect()));
        terms.chain((!p.constant.is_zero()).then(|| (p.constant.clone(), Vec::new()))).collect()
    }

    fn node(&mut self, node: &Node) -> usize {
        if let Some(place) = self.places.get(node) {
            return *place;
        }
        let entry = match node.kind() {
            Kind::Symbol { name, float: false } => Entry::Symbol(name.to_string()),
            Kind::Symbol { name, float: true } => Entry::FloatSymbol(name.to_string()),
            Kind::Div(a, b) => Entry::Div(self.sum(a), self.sum(b)),
            Kind::Mod(a, b) => Entry::Mod(self.sum(a), self.sum(b)),
            Kind::Min(a, b) => Entry::Min(self.sum(a), self.sum(b)),
            Kind::Max(a, b) => Entry::Max(self.sum(a), self.sum(b)),
            Kind::Select(condition, a, b) => Entry::Select(self.literal(condition), self.sum(a), self.sum(b)),
            Kind::Group(p) => Entry::Group(self.sum(p)),
            Kind::Opaque(Opaque { operation, operands, tests_failure }) => {
                let operands = operands.iter().map(|(ty, p)| (*ty, self.sum(p))).collect();
                Entry::Opaque { operation: *operation, operands, tests_failure: *tests_failure }
            }
            Kind::NonNegative(p) => Entry::NonNegative(self.sum(p)),
            Kind::Zero(p) => Entry::Zero(self.sum(p)),
            Kind::All(parts) => Entry::All(parts.iter().map(|part| self.literal(part)).collect()),
        };
        self.entries.push(entry);
        self.places.insert(node.clone(), self.entries.len() - 1);
        self.entries.len() - 1
    }
}

enum Read {
    Int(Poly),
    Condition(Cond),
}

/// Rebuilds terms with the ordinary constructors, so that no table can make one that is not in normal form.
pub(crate) struct TableReader<'a> {
    arena: &'a Arena,
    values: Vec<Read>,
}

fn misplaced(place: usize, wanted: &str) -> Error {
    Error::Load(format!("entry {place} is used as {wanted}, but is not an earlier entry of that kind"))
}

impl<'a> TableReader<'a> {
    pub fn new(arena: &'a Arena, entries: &[Entry]) -> Result<Self> {
        let mut reader = Self { arena, values: Vec::with_capacity(entries.len()) };
        for entry in entries {
            let value = reader.entry(entry)?;
            let (depth, bits) = match &value {
                Read::Int(p) => (p.depth(), p.bits()),
                Read::Condition(condition) => (condition.node().map_or(0, Node::depth), 0),
            };
            if depth > MAX_DEPTH || bits > MAX_BITS {
                return Err(if bits > MAX_BITS { Error::too_many_bits() } else { Error::too_deep() });
            }
            reader.values.push(value);
        }
        Ok(reader)
    }

    pub fn literal(&self, (place, holds): &Literal) -> Result<Cond> {
        match place.map(|place| (place, self.values.get(place))) {
            None => Ok((*holds).into()),
            Some((_, Some(Read::Condition(condition)))) => Ok(condition.is(*holds)),
            Some((place, _)) => Err(misplaced(place, "a condition")),
        }
    }

    fn sum(&self, terms: &Sum) -> Result<Poly> {
        let times = |product: Poly, place: &usize| match self.values.get(*place) {
            _ if product.depth() > MAX_DEPTH => Err(Error::too_deep()),
            Some(Read::Int(factor)) => Ok(self.arena.mul(&product, factor)),
            _ => Err(misplaced(*place, "an integer")),
        };
        let products =
            terms.iter().map(|(coefficient, places)| places.iter().try_fold(coefficient.clone().into(), times));
        Ok(Poly::sum(products.collect::<Result<Vec<_>>>()?))
    }

    fn entry(&self, entry: &Entry) -> Result<Read> {
        let arena = self.arena;
        Ok(match entry {
            Entry::Symbol(name) => Read::Int(Poly::atom(arena.symbol(name, false))),
            Entry::FloatSymbol(name) => Read::Int(Poly::atom(arena.symbol(name, true))),
            Entry::Div(a, b) => Read::Int(arena.div(&self.sum(a)?, &self.sum(b)?)),
            Entry::Mod(a, b) => Read::Int(arena.rem(&self.sum(a)?, &self.sum(b)?)),
            Entry::Min(a, b) => Read::Int(arena.extreme(&self.sum(a)?, &self.sum(b)?, false)),
            Entry::Max(a, b) => Read::Int(arena.extreme(&self.sum(a)?, &self.sum(b)?, true)),
            Entry::Select(condition, a, b) => {
                Read::Int(arena.select(&self.literal(condition)?, &self.sum(a)?, &self.sum(b)?))
            }
            Entry::Group(p) => Read::Int(arena.group(&self.sum(p)?)),
            Entry::Opaque { operation, operands, tests_failure } => {
                if operands.len() != if matches!(operation, Operation::Unary(_)) { 1 } else { 2 } {
                    return Err(Error::Load(format!("{operation:?} has {} operands", operands.len())));
                }
                let operands = operands.iter().map(|(ty, p)| Ok((*ty, self.sum(p)?))).collect::<Result<_>>()?;
                Read::Int(arena.opaque(Opaque { operation: *operation, operands, tests_failure: *tests_failure }))
            }
            Entry::NonNegative(p) => Read::Condition(arena.non_negative(self.sum(p)?)),
            Entry::Zero(p) => Read::Condition(arena.zero(self.sum(p)?)),
            Entry::All(parts) => {
                Read::Condition(arena.all(parts.iter().map(|part| self.literal(part)).collect::<Result<Vec<_>>>()?))
            }
        })
    }
}
