//! How a fold combines its elements, as data.
//!
//! A total has one part or several, and a part may be measured from an *origin* that the earlier parts give: a sum of
//! exponentials from the peak, and a sum of squares from the mean. So totals are made a part at a time, whether of a
//! thread's *chunk* of elements or of other totals. An online softmax thus rescales once a chunk and once a warp, and not
//! once an element.

use serde::Serialize;

use super::Function;
use super::formula::{Formula, Term};

const INF: f64 = f64::INFINITY;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Combiner {
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Part {
    /// Whether the part is a position, and not of the element's type.
    pub is_position: bool,
    pub identity: Formula,
    /// What the part is measured from, given the total's earlier parts. It has the element's type. The first has none.
    pub origin: Formula,
    /// What an element brings to a total, from the element, its position, and the total's origin.
    pub term: Formula,
    /// What a smaller total brings to it, from that origin and the smaller one's parts.
    pub moved: Formula,
    /// Joins two of either.
    pub join: Formula,
}

impl Part {
    /// The part at `place` in a total, which has no origin.
    fn new(place: usize, identity: impl Into<Formula>, term: Formula, join: Formula) -> Self {
        let moved = Formula::operand(1 + place);
        Self { is_position: false, identity: identity.into(), origin: 0.0.into(), term, moved, join }
    }

    fn sum(place: usize, term: Formula) -> Self {
        Self::new(place, 0.0, term, joining(|a, b| a + b))
    }

    /// Whether many equal terms join to that term, or to a multiple of it.
    pub fn takes_repeats(&self) -> bool {
        matches!(self.join.as_operator(), Some(Function::Add | Function::Min | Function::Max))
    }

    /// Whether every element brings the same, as to a count.
    pub fn has_constant_term(&self) -> bool {
        matches!(*self.term.0, Term::Constant(_))
    }
}

fn joining(join: fn(Formula, Formula) -> Formula) -> Formula {
    join(Formula::operand(0), Formula::operand(1))
}

fn operands<const N: usize>() -> [Formula; N] {
    std::array::from_fn(Formula::operand)
}

impl Combiner {
    /// A total of one part. `combine` takes two operands; its parameter, if any, is the call's first float.
    pub fn plain(identity: Formula, combine: Formula) -> Self {
        Self { parts: vec![Part::new(0, identity, Formula::operand(0), combine)] }
    }

    /// The greatest element or the least, and the first position that has it. NaN is beyond every number.
    pub fn extreme(greatest: bool) -> Self {
        let (identity, pick): (f64, fn(Formula, Formula) -> Formula) =
            if greatest { (-INF, Formula::max) } else { (INF, Formula::min) };
        let position_if_best = |value: Formula, position: Formula, best: Formula| {
            let if_nan = value.clone().if_equal(value.clone(), INF, position.clone());
            value.if_equal(best, position, if_nan)
        };
        let [element, position, best] = operands();
        let term = position_if_best(element.clone(), position, best);
        let [best, own_best, own_position] = operands();
        let first = Part {
            is_position: true,
            origin: Formula::operand(0),
            moved: position_if_best(own_best, own_position, best),
            ..Part::new(1, INF, term, joining(Formula::min))
        };
        Self { parts: vec![Part::new(0, identity, element, joining(pick)), first] }
    }

    /// The greatest element, but no less than the least finite number, and the sum of `exp(element - that)`.
    ///
    /// The sum is 0 if every element is `-inf`, and NaN if any is NaN or `inf`.
    pub fn exponentials() -> Self {
        let [element, _, peak] = operands();
        let term = (element.clone() - peak).exp();
        let [peak, own_peak, own_sum] = operands();
        let sum = Part { origin: Formula::operand(0), moved: own_sum * (own_peak - peak).exp(), ..Part::sum(1, term) };
        Self { parts: vec![Part::new(0, Formula::lowest(), element, joining(Formula::max)), sum] }
    }

    /// The number of elements, their sum, and the sum of their squared distances from their mean.
    pub fn moments() -> Self {
        let mean_of = |[count, sum]: [Formula; 2]| sum.share(count.max(1.0));
        let [element, _, mean] = operands();
        let term = (element.clone() - mean).squared_abs();
        let [mean, own_count, own_sum, own_squares] = operands();
        let gap = mean_of([own_count.clone(), own_sum]) - mean;
        // In this order an empty total gives 0, however large the gap.
        let moved = own_squares + (gap.clone() * own_count) * gap;
        let squares = Part { origin: mean_of(operands()), moved, ..Part::sum(2, term) };
        Self { parts: vec![Part::sum(0, 1.0.into()), Part::sum(1, element), squares] }
    }

    /// The function that is all that a combiner of one part applies.
    pub fn as_operator(&self) -> Option<Function> {
        match &self.parts[..] {
            [part] => part.join.as_operator(),
            _ => None,
        }
    }

    /// Whether the total of many equal elements is known without combining them: the element, or a multiple of it.
    pub fn takes_repeats(&self) -> bool {
        matches!(&self.parts[..], [part] if part.takes_repeats())
    }
}
