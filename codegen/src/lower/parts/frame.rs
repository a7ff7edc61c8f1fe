//! A kernel's parameters, and the nodes that depend on nothing else.

use std::collections::BTreeMap;

use symshape::SymInt;

use super::arithmetic::{apply, is_closed};
use super::number::{Datum, Number, register};
use crate::DType;
use crate::dimension::Dimension;
use crate::graph::{Function, Graph, Level, NodeId, Operation, TrackId};
use crate::ir::{self, Binary, Builder, Cell, Type, Value};
use crate::plan::{Index, Parameter, Plan, Track};

/// The values of some nodes at one point.
pub(super) type Values = BTreeMap<NodeId, Datum>;

pub(in crate::lower) struct Frame<'a> {
    pub plan: &'a Plan,
    pub graph: &'a Graph,
    /// Which of the call's launches this is.
    pub pass: SymInt,
    indices: Vec<SymInt>,
    pub(super) floats: Vec<Value>,
    pub(super) integers: Vec<Value>,
    pub(super) uniform: Values,
    rounded_off: Vec<bool>,
    rounded_products: Vec<bool>,
}

impl<'a> Frame<'a> {
    pub fn declare(b: &mut Builder, plan: &'a Plan) -> Self {
        let constant = |value: &Option<i64>| Value::bits(Type::I64, (value.unwrap_or(0) as u64).into());
        let mut frame = Self {
            plan,
            graph: &plan.graph,
            pass: 0.into(),
            indices: Vec::new(),
            floats: Vec::new(),
            integers: plan.integers.iter().map(constant).collect(),
            uniform: Values::new(),
            rounded_off: plan.graph.rounded_off(),
            rounded_products: plan.graph.rounded_products(),
        };
        for parameter in plan.parameters() {
            match parameter {
                Parameter::Pointer(track) => {
                    let name = b.name(&frame.track(track).name);
                    let is_written = plan.graph.is_stored(track);
                    b.parameter(ir::Parameter::Pointer { name, track, element: frame.cell(track), is_written });
                }
                Parameter::Workspace => b.parameter(ir::Parameter::Workspace),
                Parameter::Float(_) => frame.floats.push(b.scalar_parameter("real", Type::F64)),
                Parameter::Integer(at) => frame.integers[at] = b.scalar_parameter("integer", Type::I64),
                Parameter::Index(at) => {
                    let index = &plan.indices[at];
                    let kind = if index.is_divisor { ir::Parameter::Divisor } else { ir::Parameter::Index };
                    frame.indices.push(b.index_parameter(&index.name, kind));
                }
                Parameter::Pass => frame.pass = b.index_parameter("pass", ir::Parameter::Index),
            }
        }
        for node in (0..plan.graph.nodes.len()).map(NodeId).filter(|node| plan.schedule.level(*node) == Level::Uniform)
        {
            let datum = frame.compute(b, node, &frame.uniform);
            frame.uniform.insert(node, datum);
        }
        frame
    }

    pub fn track(&self, track: TrackId) -> &'a Track {
        &self.plan.tracks[track.0]
    }

    /// One element of a track, as bits.
    pub fn cell(&self, track: TrackId) -> Cell {
        Cell::raw(self.track(track).dtype.size() as u32)
    }

    pub fn get(&self, index: Index) -> SymInt {
        match index {
            Index::Constant(value) => value.into(),
            Index::Parameter(at) => self.indices[at].clone(),
        }
    }

    /// An index that the contract keeps between 1 and `greatest`.
    pub fn count(&self, b: &mut Builder, index: Index, greatest: i64) -> SymInt {
        let value = self.get(index);
        b.require(value.ge(1));
        b.require(value.le(greatest));
        value
    }

    /// An index that the contract keeps between 1 and the index width's limit.
    pub fn extent(&self, b: &mut Builder, index: Index) -> SymInt {
        self.count(b, index, b.limit())
    }

    pub fn dimensions(&self, planned: &[Dimension<Index>]) -> Vec<Dimension> {
        let dimension = |planned: &Dimension<Index>| Dimension {
            size: self.get(planned.size),
            steps: planned.steps.iter().map(|step| self.get(*step)).collect(),
        };
        planned.iter().map(dimension).collect()
    }

    /// A 32-bit ramp and an integer that is the same for a whole result, as two of 32 bits that are equal if those are.
    fn as_indices(&self, b: &Builder, operands: &[NodeId], values: &Values) -> Option<[Value; 2]> {
        let is_ramp = |node: NodeId| matches!(self.graph[node].operation, Operation::Ramp(_));
        let [ramp, other] = [0, 1].map(|side| operands[side ^ usize::from(!is_ramp(operands[0]))]);
        if !is_ramp(ramp) || b.index_type() != Type::I32 || self.plan.schedule.level(other) == Level::Element {
            return None;
        }
        let [ramp, other] = [ramp, other].map(|node| values[&node].number(b, DType::Int64).re);
        let (wide, narrow) = (other.convert(Type::I64), other.convert(Type::I32));
        // No ramp is negative.
        let other =
            narrow.convert(Type::I64).binary(Binary::Equal, &wide).select(&narrow, &Value::number(Type::I32, -1.0));
        Some([ramp.convert(Type::I32), other])
    }

    /// A node that is a scalar or is computed from `values` alone.
    pub(super) fn compute(&self, b: &mut Builder, id: NodeId, values: &Values) -> Datum {
        let dtype = self.graph[id].dtype;
        // An index stays as narrow as it came until it is computed with.
        let number = |b: &Builder, operand: &NodeId| {
            let dtype = self.graph[*operand].dtype;
            values[operand].number(b, dtype).each(|part| part.convert(register(dtype)))
        };
        let datum = match &self.graph[id].operation {
            Operation::Constant(bits) => Datum::Bits(Value::bits(Type::raw(dtype.size() as u32), *bits)),
            Operation::Integer(at) => Datum::Number(Number::real(self.integers[*at].clone())),
            Operation::Real(at) => Datum::Number(Number::real(self.floats[*at].clone())),
            Operation::Cast(a) => {
                let from = self.graph[*a].dtype;
                let number = values[a].number(b, from).cast(from, dtype);
                Datum::Number(Number { im: dtype.is_complex().then(|| number.im_or_zero()), ..number })
            }
            Operation::Apply(Function::Div, operands) if dtype == DType::Float32 && self.rounded_off[id.0] => {
                Datum::Number(
                    number(b, &operands[0]).zip(&number(b, &operands[1]), |a, c| a.binary(Binary::QuickDiv, c)),
                )
            }
            Operation::Apply(Function::Mul, operands) if self.rounded_products[id.0] => {
                let product = number(b, &operands[0]).re.binary(Binary::RoundedMul, &number(b, &operands[1]).re);
                Datum::Number(Number::real(product).narrow(dtype))
            }
            Operation::Apply(function @ (Function::Equal | Function::NotEqual), operands)
                if let Some(sides) = self.as_indices(b, operands, values) =>
            {
                Datum::Number(apply(b, *function, DType::Int32, &sides.map(Number::real)))
            }
            Operation::Apply(function, operands) => {
                let numbers: Vec<Number> = operands.iter().map(|operand| number(b, operand)).collect();
                let result = apply(b, *function, self.graph[operands[0]].dtype, &numbers);
                Datum::Number(if is_closed(*function) { result } else { result.narrow(dtype) })
            }
            Operation::Select([test, then, otherwise]) => {
                let test = number(b, test).is_nonzero();
                match (&values[then], &values[otherwise]) {
                    (Datum::Bits(then), Datum::Bits(otherwise)) => Datum::Bits(test.select(then, otherwise)),
                    // Narrowing an 8-bit float again would saturate an infinity.
                    (then, otherwise) if dtype.is_float8() => {
                        Datum::Bits(test.select(&then.bits(b, dtype), &otherwise.bits(b, dtype)))
                    }
                    _ => Datum::Number(number(b, then).zip(&number(b, otherwise), |a, c| test.select(a, c))),
                }
            }
            leaf => {
                b.fail(crate::Error::Internal(format!("{leaf:?} was not given")));
                Datum::Bits(Value::bits(Type::raw(dtype.size() as u32), 0))
            }
        };
        datum.named(b, &format!("v{}", id.0))
    }
}
