//! The questions that strategies put to the engine, and the record of the answers.

use symshape::{ShapeEnv, SymBool, SymInt};

use super::order::Rearrangement;
use super::{Input, MAX_SPLITS, PARTIAL_BYTES, Policy, Work};
use crate::dimension::Dimension;
use crate::{DType, Error, WORKSPACE_COUNTER_BYTES, Width};

/// The widest access that a thread can make.
const VECTOR_BYTES: usize = 16;

/// About how much a choice speeds a kernel up, in percent. Exploration spends its variants on the greatest first.
#[derive(Clone, Copy)]
pub(super) enum Benefit {
    Slight = 5,
    Modest = 15,
    Large = 60,
    Decisive = 200,
}

/// A question, with the answer that this variant rests on.
#[derive(Clone, Debug)]
pub(super) struct Asked {
    pub choice: &'static str,
    pub conditions: Vec<SymBool>,
    pub answer: bool,
}

/// A symbol that the host computes from earlier ones.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub symbol: SymInt,
    pub value: SymInt,
}

/// Where a walk over a tensor starts.
#[derive(Clone, Debug)]
pub(crate) struct Pointer {
    /// The address of the caller's pointer in elements, modulo a sector.
    pub phase: SymInt,
    /// The elements from there to the first one walked.
    pub offset: SymInt,
    pub dtype: DType,
}

impl Pointer {
    /// The elements in the widest access.
    pub fn vector(&self) -> u32 {
        (VECTOR_BYTES / self.dtype.size()) as u32
    }

    pub fn size(&self) -> i64 {
        self.dtype.size() as i64
    }

    /// How many elements the start lies past a multiple of `vector`.
    pub fn misalignment(&self, vector: u32) -> SymInt {
        (&self.phase + &self.offset) % i64::from(vector)
    }

    /// The conditions under which the start, and every step by `steps`, is a multiple of `vector`.
    pub fn aligned<'a>(&self, vector: u32, steps: impl IntoIterator<Item = &'a SymInt>) -> Vec<SymBool> {
        let steps = steps.into_iter().map(|step| step % i64::from(vector));
        std::iter::once(self.misalignment(vector)).chain(steps).map(|rest| rest.sym_eq(0)).collect()
    }
}

/// A strategy's result: the kernel's work, and the host's values for its inputs.
#[derive(Debug)]
pub(super) struct Decision {
    pub work: Work,
    pub streaming: bool,
    pub blocks: SymInt,
    pub workspace: SymInt,
    /// What the index width must hold.
    pub extents: Vec<SymInt>,
    pub inputs: Inputs,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Inputs(pub Vec<(String, Input, SymInt)>);

impl Inputs {
    fn push(mut self, name: impl Into<String>, kind: Input, value: &SymInt) -> Self {
        self.0.push((name.into(), value.as_i64().map_or(kind, Input::Constant), value.clone()));
        self
    }

    pub fn index(self, name: &str, value: &SymInt) -> Self {
        self.push(name, Input::Index, value)
    }

    pub fn divisor(self, name: &str, value: &SymInt) -> Self {
        self.push(name, Input::Divisor, value)
    }

    /// Adds dimensions. The kernel unravels an index over the first `unravelled`, and so divides by all but one.
    pub fn dimensions(mut self, prefix: &str, dimensions: &[Dimension], unravelled: usize) -> Self {
        for (axis, dimension) in dimensions.iter().enumerate() {
            for (field, value) in Dimension::FIELDS.into_iter().zip(dimension.fields()) {
                let divides = field == "size" && (1..unravelled).contains(&axis);
                self = self.push(
                    format!("{prefix}{axis}_{field}"),
                    if divides { Input::Divisor } else { Input::Index },
                    value,
                );
            }
        }
        self
    }
}

pub(super) struct Planner<'a> {
    pub env: &'a mut ShapeEnv,
    pub policy: &'a Policy,
    /// Ahead of time, the facts that every variant shares. What they settle is left out of the guards.
    pub domain: Option<&'a ShapeEnv>,
    pub asked: Vec<Asked>,
    pub definitions: Vec<Definition>,
    pub rearrangements: Vec<Rearrangement>,
}

impl<'a> Planner<'a> {
    pub fn new(env: &'a mut ShapeEnv, policy: &'a Policy) -> Self {
        Self { env, policy, domain: None, asked: Vec::new(), definitions: Vec::new(), rearrangements: Vec::new() }
    }

    pub fn threads(&self) -> i64 {
        self.policy.threads.into()
    }

    /// Whether to make `choice`, which needs all of `conditions`. Not making it must be right whatever they are.
    pub fn choose(
        &mut self,
        choice: &'static str,
        benefit: Benefit,
        conditions: impl IntoIterator<Item = SymBool>,
    ) -> bool {
        let conditions: Vec<_> = conditions.into_iter().filter(|condition| condition.as_bool() != Some(true)).collect();
        let is_open = |condition: &&SymBool| self.domain.is_none_or(|domain| !domain.statically_known_true(condition));
        let answer = self.env.prefer(&SymBool::all(conditions.iter().filter(is_open).cloned()), benefit as u32);
        self.asked.push(Asked { choice, conditions, answer });
        answer
    }

    pub fn knows(&self, condition: &SymBool) -> bool {
        self.env.statically_known_true(condition)
    }

    /// Names a value that the host computes. Later terms see a symbol with its bounds, and so stay small.
    pub fn define(&mut self, name: &str, value: SymInt) -> Result<SymInt, Error> {
        let (least, greatest) = self.env.bounds(&value);
        if let Some(constant) = least.filter(|_| least == greatest) {
            return Ok(constant.into());
        }
        let bound = |limit: Option<i64>| limit.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Included);
        let symbol = self.env.unbacked(&format!("${name}"), (bound(least), bound(greatest)))?;
        self.definitions.push(Definition { symbol: symbol.clone(), value });
        Ok(symbol)
    }

    /// Names the least power of two that is at least `value`, but no more than `limit`, another.
    pub fn power_of_two(&mut self, name: &str, value: &SymInt, limit: i64) -> Result<SymInt, Error> {
        let powers = (0..limit.ilog2()).map(|exponent| 1_i64 << exponent);
        self.define(name, powers.fold(1.into(), |smaller, power| value.gt(power).select(2 * power, smaller)))
    }

    /// The loads that a thread should make of `total`: `least` until the card is full, then up to `most`.
    pub fn loads(&mut self, total: &SymInt, least: u32, most: i64) -> Result<SymInt, Error> {
        let resident = self.policy.multiprocessors * self.policy.resident_threads;
        self.define("loads", total.floor_div(resident).sym_min(most).sym_max(i64::from(least)))
    }

    /// How many of at most `blocks` share each of `tiles`, and the workspace they need if each leaves `bytes` there.
    pub fn splits(
        &mut self,
        wanted: SymInt,
        (tiles, bytes): (&SymInt, &SymInt),
        blocks: SymInt,
    ) -> Result<(SymInt, SymInt), Error> {
        let blocks = blocks.sym_min(MAX_SPLITS);
        let room = self.define("room", SymInt::from(PARTIAL_BYTES).floor_div(bytes).sym_min(blocks))?;
        let splits = self.define("splits", wanted.sym_min(room.floor_div(tiles)).sym_max(1))?;
        let workspace = splits.gt(1).select(tiles * &splits * bytes + WORKSPACE_COUNTER_BYTES as i64, 0);
        Ok((splits, workspace))
    }

    pub fn width(&mut self, extents: &[SymInt]) -> Width {
        let limit = self.policy.narrow_limit;
        let narrow = self.choose("32-bit indices", Benefit::Modest, extents.iter().map(|extent| extent.le(limit)));
        if narrow { Width::W32 } else { Width::W64 }
    }
}
