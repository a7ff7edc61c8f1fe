//! Prints indices, values and accesses as C expressions.

use std::fmt;

use symshape::{BinaryOp, Expr};

use super::{Printer, cell_name, type_name};
use crate::DType;
use crate::graph::Function;
use crate::ir::{
    Access, Binary, Kind, Parameter, Place, Shuffle, Space, Statement, Type, Unary, Value, shift_for, source_name,
};

/// How tightly an expression binds. C's finer levels are lumped together, and get parentheses between them.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Select,
    Logic,
    Comparison,
    Sum,
    Product,
    Prefix,
    Primary,
}

pub(super) struct Code(Level, String);

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl Code {
    fn primary(text: impl Into<String>) -> Self {
        Self(Level::Primary, text.into())
    }

    fn call(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::primary(format!("{name}({})", arguments.into_iter().map(|code| code.1).collect::<Vec<_>>().join(", ")))
    }

    fn at_least(self, level: Level) -> String {
        if self.0 >= level { self.1 } else { format!("({})", self.1) }
    }

    /// The text as an operand of a comparison.
    pub fn compared(self) -> String {
        self.at_least(Level::Sum)
    }

    fn prefix(operator: &str, operand: Self) -> Self {
        let level = if operator == "-" { Level::Primary } else { Level::Prefix };
        Self(Level::Prefix, format!("{operator}{}", operand.at_least(level)))
    }

    fn cast(self, ty: &str) -> Self {
        Self::prefix(&format!("({ty})"), self)
    }

    fn infix(self, operator: &str, right: Self) -> Self {
        let (level, left_needs, right_needs) = match operator {
            "+" | "-" => (Level::Sum, Level::Sum, Level::Product),
            "*" | "/" | "%" => (Level::Product, Level::Product, Level::Prefix),
            "&&" | "||" => (Level::Logic, Level::Comparison, Level::Comparison),
            "&" | "|" | "^" | "<<" | ">>" => (Level::Logic, Level::Prefix, Level::Prefix),
            _ => (Level::Comparison, Level::Sum, Level::Sum),
        };
        Self(level, format!("{} {operator} {}", self.at_least(left_needs), right.at_least(right_needs)))
    }

    fn select(self, then: Self, otherwise: Self) -> Self {
        let [test, then, otherwise] = [self, then, otherwise].map(|code| code.at_least(Level::Comparison));
        Self(Level::Select, format!("{test} ? {then} : {otherwise}"))
    }

    fn literal(text: String) -> Self {
        Self(if text.starts_with('-') { Level::Prefix } else { Level::Primary }, text)
    }
}

fn constant(ty: Type, bits: u128) -> Code {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    Code::literal(match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::I32 if bits as i32 == i32::MIN => format!("({} - 1)", i32::MIN + 1),
        Type::I64 if bits as i64 == i64::MIN => format!("({}ll - 1)", i64::MIN + 1),
        Type::I32 => (bits as i32).to_string(),
        Type::I64 => format!("{}ll", bits as i64),
        Type::F32 if single.is_finite() => format!("{single:?}f"),
        Type::F64 if double.is_finite() => format!("{double:?}"),
        Type::F32 => format!("__uint_as_float({bits:#x}u /* {single} */)"),
        Type::F64 => format!("__longlong_as_double({bits:#x}ull /* {double} */)"),
        Type::U32 if bits < 32 => format!("{bits}u"),
        Type::U32 => format!("{bits:#x}u"),
        Type::U64 => format!("{bits:#x}ull"),
        Type::U128 => {
            let words = [0, 32, 64, 96].map(|shift| constant(Type::U32, (bits >> shift) as u32 as u128).1);
            format!("u128{{{{{}}}}}", words.join(", "))
        }
    })
}

/// The name of a mathematical function for a float type.
fn math(name: &str, ty: Type) -> String {
    format!("{name}{}", if ty == Type::F32 { "f" } else { "" })
}

/// The name of a function of one float.
fn function_name(function: Function, ty: Type) -> String {
    let name = match function {
        Function::Exp => return "exponential".into(),
        Function::Sigmoid => return "sigmoid".into(),
        Function::Floor => "floor",
        Function::Ceil => "ceil",
        Function::Round => "rint",
        Function::Trunc => "trunc",
        Function::Sqrt => "sqrt",
        Function::Rsqrt => "rsqrt",
        Function::Exp2 => "exp2",
        Function::Expm1 => "expm1",
        Function::Log => "log",
        Function::Log2 => "log2",
        Function::Log1p => "log1p",
        Function::Sin => "sin",
        Function::Cos => "cos",
        Function::Tanh => "tanh",
        Function::Erf => "erf",
        _ => "not_a_function",
    };
    math(name, ty)
}

/// How the prelude calls a float of 8 or 16 bits.
fn format_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Float16 => "f16",
        DType::BFloat16 => "bf16",
        DType::Float8E4M3FN => "e4m3",
        _ => "e5m2",
    }
}

fn unary(op: Unary, ty: Type, a: Code) -> Code {
    let name = match op {
        Unary::Abs if ty.is_float() => &math("fabs", ty),
        Unary::Abs => "wrapping_abs",
        Unary::Neg if ty.is_float() => return Code::prefix("-", a),
        Unary::Neg => return binary(Binary::Sub, ty, Code::primary("0"), a),
        Unary::Math(function) => &function_name(function, ty),
        Unary::Not => return Code::prefix(if ty == Type::Bool { "!" } else { "~" }, a),
        Unary::LowBits => "low_bits",
        Unary::Widen(dtype) => &format!("from_{}", format_name(dtype)),
        Unary::Narrow(dtype) => &format!("to_{}", format_name(dtype)),
    };
    Code::call(name, [a])
}

fn binary(op: Binary, ty: Type, a: Code, b: Code) -> Code {
    let operator = match op {
        Binary::Min => return Code::call(if ty.is_float() { "min_or_nan" } else { "min" }, [a, b]),
        Binary::Max => return Code::call(if ty.is_float() { "max_or_nan" } else { "max" }, [a, b]),
        Binary::FloorDiv => return Code::call(if ty.is_float() { "float_quotient" } else { "int_quotient" }, [a, b]),
        Binary::Mod => return Code::call(if ty.is_float() { "float_modulo" } else { "int_modulo" }, [a, b]),
        Binary::Pow if !ty.is_float() => return Code::call("int_pow", [a, b]),
        Binary::Pow => return Code::call(&math("pow", ty), [a, b]),
        Binary::NarrowPair(dtype) => return Code::call(&format!("to_{}_pair", format_name(dtype)), [a, b]),
        Binary::PairMin(DType::Int16) => return Code::call("__vmins2", [a, b]),
        Binary::PairMax(DType::Int16) => return Code::call("__vmaxs2", [a, b]),
        Binary::PairMin(dtype) => return Code::call(&format!("min_{}_pair", format_name(dtype)), [a, b]),
        Binary::PairMax(dtype) => return Code::call(&format!("max_{}_pair", format_name(dtype)), [a, b]),
        Binary::AddBytes(DType::Int8, chosen) => {
            return Code::call("__dp4a", [b.cast("int"), Code::primary(format!("{chosen:#x}")), a]);
        }
        Binary::AddBytes(_, chosen) => {
            return Code::call("__dp4a", [b, Code::primary(format!("{chosen:#x}u")), a.cast("u32")]).cast("int");
        }
        Binary::RoundedMul => return Code::call(if ty == Type::F32 { "__fmul_rn" } else { "__dmul_rn" }, [a, b]),
        Binary::Share => return Code::call("share", [a, b]),
        Binary::QuickDiv => return Code::call("quick_divide", [a, b]),
        Binary::RoughPow => return Code::call("__powf", [a, b]),
        Binary::QuickPow => return Code::call("quick_pow", [a, b]),
        Binary::Hypot => return Code::call(&math("hypot", ty), [a, b]),
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::And if ty == Type::Bool => "&&",
        Binary::Or if ty == Type::Bool => "||",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::ShiftLeft => "<<",
        Binary::ShiftRight => ">>",
        Binary::Less => "<",
        Binary::LessEqual => "<=",
        Binary::Equal => "==",
        Binary::NotEqual => "!=",
    };
    match (ty, op) {
        // Signed overflow is undefined in C, and here it wraps.
        (Type::I32 | Type::I64, Binary::Add | Binary::Sub | Binary::Mul | Binary::ShiftLeft) => {
            a.cast(type_name(Type::raw(ty.bytes()))).infix(operator, b).cast(type_name(ty))
        }
        _ => a.infix(operator, b),
    }
}

fn reinterpret(from: Type, to: Type, a: Code) -> Code {
    match (from, to) {
        (Type::F32, _) => Code::call("__float_as_uint", [a]),
        (_, Type::F32) => Code::call("__uint_as_float", [a]),
        (Type::F64, _) => Code::call("__double_as_longlong", [a]).cast(type_name(to)),
        (_, Type::F64) => Code::call("__longlong_as_double", [a]),
        _ => a.cast(type_name(to)),
    }
}

impl Printer<'_> {
    pub(super) fn index(&self, tree: &Expr) -> Code {
        match tree {
            Expr::Symbol(symbol) => Code::primary(source_name(symbol)),
            Expr::Int(value) => Code::literal(value.to_string()),
            Expr::Bool(value) => Code::primary(value.to_string()),
            Expr::Neg(a) => Code::prefix("-", self.index(a)),
            Expr::Not(a) => Code::prefix("!", self.index(a)),
            Expr::Select(test, a, b) => self.index(test).select(self.index(a), self.index(b)),
            Expr::Binary(op, a, b) => self.binary_index(*op, self.index(a), b),
            // No lowering makes any other tree; the compiler refuses this one by name.
            _ => Code::primary("not_an_index"),
        }
    }

    fn binary_index(&self, op: BinaryOp, a: Code, right: &Expr) -> Code {
        let b = self.index(right);
        let is_divisor = |parameter: &Parameter| matches!((parameter, right), (Parameter::Divisor(divisor), Expr::Symbol(symbol)) if divisor == symbol);
        let operator = match (op, shift_for(right)) {
            (BinaryOp::FloorDiv, Some(shift)) => return a.infix(">>", Code::primary(shift.to_string())),
            (BinaryOp::Mod, Some(shift)) => return a.infix("&", Code::primary(((1_i64 << shift) - 1).to_string())),
            (BinaryOp::FloorDiv, None) if self.function.parameters.iter().any(is_divisor) => {
                return Code::call("divide", [a, Code::primary(format!("{b}_multiplier, {b}_shift"))]);
            }
            (BinaryOp::Min, _) => return Code::call("least", [a, b]),
            (BinaryOp::Max, _) => return Code::call("greatest", [a, b]),
            (BinaryOp::Add, _) => "+",
            (BinaryOp::Sub, _) => "-",
            (BinaryOp::Mul, _) => "*",
            (BinaryOp::FloorDiv, _) => "/",
            (BinaryOp::Mod, _) => "%",
            (BinaryOp::Eq, _) => "==",
            (BinaryOp::Ne, _) => "!=",
            (BinaryOp::Lt, _) => "<",
            (BinaryOp::Le, _) => "<=",
            (BinaryOp::Gt, _) => ">",
            (BinaryOp::Ge, _) => ">=",
            (BinaryOp::And, _) => "&&",
            (BinaryOp::Or, _) => "||",
            _ => return Code::primary("not_an_index"),
        };
        a.infix(operator, b)
    }

    pub(super) fn place(&self, place: &Place) -> String {
        let local = &self.function.locals[place.local];
        if local.length == 1 { local.name.clone() } else { format!("{}[{}]", local.name, self.index(&place.index)) }
    }

    /// Where an access starts in its array, or in its block's if that is a cluster's.
    fn offset(&self, access: &Access) -> Code {
        let view = &self.function.views[access.view];
        let term = |(coordinate, (_, stride)): (&Expr, &(Expr, Expr))| match (coordinate, stride) {
            (Expr::Int(0), _) | (_, Expr::Int(0)) => None,
            (Expr::Int(a), Expr::Int(b)) => Some(Code::literal((a * b).to_string())),
            (_, Expr::Int(1)) => Some(self.index(coordinate)),
            _ => Some(self.index(coordinate).infix("*", self.index(stride))),
        };
        let axes = access.coordinates.iter().zip(&view.axes).skip((view.space == Space::Cluster).into());
        axes.filter_map(term).reduce(|a, b| a.infix("+", b)).unwrap_or(Code::primary("0"))
    }

    /// The first element of an access, as an lvalue.
    pub(super) fn element(&self, access: &Access) -> String {
        let (view, offset) = (&self.function.views[access.view], self.offset(access));
        match access.coordinates.first().filter(|_| view.space == Space::Cluster) {
            Some(block) => format!("in_block({}, {})[{offset}]", view.name, self.index(block)),
            None => format!("{}[{offset}]", view.name),
        }
    }

    /// All that an access moves, as an lvalue.
    fn cell(&self, access: &Access) -> Code {
        let (view, element) = (&self.function.views[access.view], self.element(access));
        match access.count {
            1 => Code::primary(element),
            count => Code(Level::Prefix, format!("*({} *)&{element}", cell_name(view.cell(count)))),
        }
    }

    fn is_tensor_vector(&self, access: &Access) -> bool {
        let view = &self.function.views[access.view];
        matches!(view.space, Space::Tensor(_)) && view.cell(access.count).ty == Type::U128
    }

    fn load(&self, access: &Access) -> Code {
        if self.is_tensor_vector(access) {
            let read = if self.function.views[access.view].streaming { "stream_vector" } else { "read_vector" };
            return Code::primary(format!("{read}(&{})", self.element(access)));
        }
        let narrow = self.function.views[access.view].cell(access.count).bytes < 4;
        if narrow { self.cell(access).cast("u32") } else { self.cell(access) }
    }

    /// A branch that only streams a vector from coordinates already computed, as one instruction. Left to itself, the
    /// compiler would move their computation into the branch, and a thread's loads would go out one by one.
    pub(super) fn predicated(&self, test: &Value, then: &[Statement], otherwise: &[Statement]) -> Option<String> {
        let ([Statement::Set(place, value)], []) = (then, otherwise) else { return None };
        let Kind::Load(access) = &*value.kind else { return None };
        let view = &self.function.views[access.view];
        let is_ready = access.coordinates.iter().all(|at| matches!(at, Expr::Symbol(_) | Expr::Int(_)));
        (is_ready && view.streaming && self.is_tensor_vector(access)).then(|| {
            let (test, offset) = (self.value(test), self.offset(access));
            // A product is proved to fit only where the test holds.
            let offset = if offset.0 == Level::Primary { offset.to_string() } else { format!("{test} ? {offset} : 0") };
            format!("stream_vector_if({test}, &{}[{offset}], {});", view.name, self.place(place))
        })
    }

    pub(super) fn store(&self, access: &Access, value: &Value) -> String {
        match self.is_tensor_vector(access) {
            true => format!("write_vector(&{}, {});", self.element(access), self.value(value)),
            false => format!("{} = {};", self.cell(access), self.value(value)),
        }
    }

    pub(super) fn value(&self, value: &Value) -> Code {
        let of = |value| self.value(value);
        let by_lane = |narrow: &str, half: &str, bytes: u32| match bytes {
            8 => half.to_owned(),
            _ => format!("{narrow}<{}>", 8 * bytes),
        };
        match &*value.kind {
            Kind::Constant(bits) => constant(value.ty, *bits),
            Kind::Index(tree) => self.index(tree),
            Kind::Parameter(at) => match &self.function.parameters[*at] {
                Parameter::Scalar(name, _) => Code::primary(name),
                _ => Code::primary("not_a_scalar"),
            },
            Kind::Get(place) => Code::primary(self.place(place)),
            Kind::Load(access) => self.load(access),
            Kind::Lane { pack, lane, bytes } => {
                Code::call(&by_lane("lane_of", "half_of", *bytes), [of(pack), self.index(lane)])
            }
            Kind::WithLane { pack, lane, bytes, value } => {
                Code::call(&by_lane("with_lane", "with_half", *bytes), [of(pack), self.index(lane), of(value)])
            }
            Kind::Shuffle(how, a, other) => {
                let name = if *how == Shuffle::Across { "__shfl_xor_sync" } else { "__shfl_sync" };
                Code::call(name, [Code::primary("~0u"), of(a), self.index(other)])
            }
            Kind::Unary(op, a) => unary(*op, a.ty, of(a)),
            Kind::Binary(op, a, b) => binary(*op, a.ty, of(a), of(b)),
            Kind::Select(test, then, otherwise) => of(test).select(of(then), of(otherwise)),
            Kind::Convert(a) => of(a).cast(type_name(value.ty)),
            Kind::Reinterpret(a) => reinterpret(a.ty, value.ty, of(a)),
        }
    }
}
