//! The functions that a kernel computes on numbers.

use serde::Serialize;

/// A function of one or two operands of one type. The result has that type too, unless the function says otherwise.
///
/// Integers wrap. On `bool`, `Add` and `Max` are "or", and `Mul` and `Min` are "and".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Function {
    // Of any type, complex too.
    Add,
    Sub,
    Mul,
    Neg,
    /// The magnitude, which is real.
    Abs,
    /// The square of the magnitude, which is real.
    SquaredAbs,
    /// Gives a `bool`.
    Equal,
    /// Gives a `bool`, true if an operand is NaN.
    NotEqual,

    // Of real types.
    /// NaN if either operand is.
    Min,
    /// NaN if either operand is.
    Max,
    /// Gives a `bool`.
    Less,
    /// Gives a `bool`.
    LessEqual,
    /// Python's `//`. An integer divided by zero gives an unspecified value.
    FloorDiv,
    /// Python's `%`, likewise.
    Mod,
    /// On integers, a negative exponent gives 0 unless the base is 1 or -1.
    Pow,

    // Of integers and `bool`.
    And,
    Or,
    Xor,
    Not,

    // Of integers. A count that is negative, or past the width, shifts every bit out.
    ShiftLeft,
    ShiftRight,

    // Of floats.
    /// The dividend may be complex; the divisor's imaginary part must then be zero.
    Div,
    Floor,
    Ceil,
    /// To the nearest integer, and to the even one in a tie.
    Round,
    Trunc,
    Sqrt,
    Rsqrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log1p,
    Sin,
    Cos,
    Tanh,
    Erf,
    Sigmoid,
    /// A quotient by a count, which is 1 or more. It is exact if it can be, and else within a unit in the last place.
    Share,

    // Of `float32`: a magnitude to a constant power from 1/8 to 16 in magnitude.
    /// To about 16 bits.
    RoughPow,
    /// Within a few units in the last place.
    QuickPow,
}

impl Function {
    /// Whether it takes several times the instructions of a sum or a product.
    pub fn is_costly(self) -> bool {
        use Function::*;
        matches!(
            self,
            Div | FloorDiv | Mod | Pow | Sqrt | Expm1 | Log | Log2 | Log1p | Sin | Cos | Tanh | Erf | Sigmoid
        )
    }
}
