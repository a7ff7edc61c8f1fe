//! Named unknowns.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::term::Node;

/// A named unknown. Its range and its hint belong to a [`ShapeEnv`](crate::ShapeEnv), not to the symbol.
///
/// Symbols are ordered as they were declared.
#[derive(Clone)]
pub struct Symbol(Node);

impl Symbol {
    pub(crate) fn new(node: Node) -> Self {
        Self(node)
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    /// The name that it was declared with.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its place in the order of declaration, counting from 0 across an environment and all its forks.
    pub fn index(&self) -> usize {
        self.0.index()
    }

    /// Whether it stands for a float.
    pub fn is_float(&self) -> bool {
        self.0.is_float_symbol()
    }

    fn key(&self) -> (usize, &str) {
        (self.index(), self.name())
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.key() == other.key()
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index().hash(state);
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
