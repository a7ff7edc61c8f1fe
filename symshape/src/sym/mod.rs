//! The public handles on terms, and their operators.

mod boolean;
mod float;
mod handle;
mod int;
mod substitute;
mod symbol;
mod value;

pub use boolean::SymBool;
pub use float::SymFloat;
pub(crate) use handle::Handle;
pub use int::SymInt;
pub use symbol::Symbol;
pub use value::SymValue;

/// Implements a binary operator for owned and borrowed operands, and for a primitive on either side.
macro_rules! operator {
    ($type:ident, $primitive:ty, $trait:ident, $method:ident, $apply:expr) => {
        impl std::ops::$trait<&$type> for &$type {
            type Output = $type;
            #[inline]
            fn $method(self, rhs: &$type) -> $type {
                $apply(self, rhs)
            }
        }
        $crate::sym::operator!(@each $type, $trait, $method:
            ($type, $type, |a, b| &a, &b)
            ($type, &$type, |a, b| &a, b)
            (&$type, $type, |a, b| a, &b)
            ($type, $primitive, |a, b| &a, &$type::from(b))
            (&$type, $primitive, |a, b| a, &$type::from(b))
            ($primitive, $type, |a, b| &$type::from(a), &b)
            ($primitive, &$type, |a, b| &$type::from(a), b));
    };
    (@each $type:ident, $trait:ident, $method:ident:
        $(($lhs:ty, $rhs:ty, |$a:ident, $b:ident| $x:expr, $y:expr))*) => {$(
        impl std::ops::$trait<$rhs> for $lhs {
            type Output = $type;
            #[inline]
            fn $method(self, $b: $rhs) -> $type {
                let $a = self;
                <&$type as std::ops::$trait<&$type>>::$method($x, $y)
            }
        }
    )*};
}
use operator;
