//! [`proptest`](mod@proptest) strategies for testing code that uses symshape. They need the `proptest` feature.
//!
//! ```
//! use proptest::prelude::*;
//! use symshape::{ShapeEnv, strategy};
//!
//! let mut env = ShapeEnv::new();
//! let n = env.unbacked("n", 0..)?;
//! env.assume(&(&n % 8).sym_eq(0))?;
//! proptest!(|(point in strategy::points(&env)?)| {
//!     prop_assert_eq!(point.evaluate(&(&n % 4).to_expr()), Ok(0.into()));
//! });
//! # Ok::<(), symshape::Error>(())
//! ```

use std::ops::RangeInclusive;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::{BinaryOp, Error, Expr, Int, Layout, Point, Scalar, ShapeEnv, SymInt};

/// Integers that favour 0, 1 and their neighbours, and reach past 64 bits on both sides. They shrink toward 0.
pub fn integers() -> impl Strategy<Value = Int> + Clone {
    let near_a_power = (select(&[8, 16, 31, 32, 53, 63, 64, 70][..]), -2i128..=2, any::<bool>());
    prop_oneof![
        6 => -2i128..=3,
        4 => -20i128..=70,
        1 => -5000i128..=5000,
        1 => near_a_power.prop_map(|(bits, step, negative)| ((1 << bits) + step) * if negative { -1 } else { 1 }),
    ]
    .prop_map(Int::from)
}

fn comparisons(operands: impl Strategy<Value = Expr> + Clone) -> impl Strategy<Value = Expr> {
    use BinaryOp::*;
    (select(&[Le, Lt, Eq, Ne, Ge, Gt][..]), operands.clone(), operands).prop_map(|(op, a, b)| Expr::binary(op, a, b))
}

/// Integer expressions of the environment's integer symbols, nested up to `depth`. They shrink to their parts.
///
/// They may divide by zero. [`ShapeEnv::term`] turns one into a term.
pub fn integer_expressions(env: &ShapeEnv, depth: u32) -> BoxedStrategy<Expr> {
    use BinaryOp::*;
    let symbols: Vec<_> = env.symbols().into_iter().filter(|symbol| !symbol.is_float()).map(Expr::Symbol).collect();
    let constants = integers().prop_map(Expr::from);
    let leaves =
        if symbols.is_empty() { constants.boxed() } else { prop_oneof![1 => constants, 2 => select(symbols)].boxed() };
    let compound = |inner: BoxedStrategy<Expr>| {
        let operators = select(&[Add, Sub, Mul, FloorDiv, Mod, Min, Max][..]);
        let by_constant = (select(&[Mul, FloorDiv, Mod][..]), inner.clone(), select(&[2, 3, 4, 8, 12, -2][..]));
        prop_oneof![
            10 => (operators, inner.clone(), inner.clone()).prop_map(|(op, a, b)| Expr::binary(op, a, b)),
            5 => by_constant.prop_map(|(op, a, constant)| Expr::binary(op, a, Expr::Int(constant))),
            1 => inner.clone().prop_map(|a| Expr::Neg(Box::new(a))),
            1 => (comparisons(inner.clone()), inner.clone(), inner).prop_map(|(c, a, b)| Expr::select(c, a, b)),
        ]
    };
    leaves.prop_recursive(depth, 8 << depth.min(8), 2, compound).boxed()
}

/// Comparisons of [`integer_expressions`], joined by `and`, `or` and `not`.
pub fn conditions(env: &ShapeEnv, depth: u32) -> BoxedStrategy<Expr> {
    let compound = |inner: BoxedStrategy<Expr>| {
        let connectives = select(&[BinaryOp::And, BinaryOp::Or][..]);
        prop_oneof![
            4 => (connectives, inner.clone(), inner.clone()).prop_map(|(op, a, b)| Expr::binary(op, a, b)),
            1 => inner.prop_map(|a| Expr::Not(Box::new(a))),
        ]
    };
    let single = comparisons(integer_expressions(env, depth)).boxed();
    prop_oneof![3 => single.clone(), 1 => single.prop_recursive(2, 4, 2, compound)].boxed()
}

/// A size, a place in the order, a factor for the stride, and padding to leave after it.
type Dimension = (SymInt, Index, i64, i64);

/// Layouts of a rank in `ranks`, whose sizes are small constants or come from `sizes`.
///
/// Each is a packed layout in some order of dimensions, with some of them stepped, padded, repeated or reversed, and
/// with strides written with `size` or with `max(1, size)`. They shrink to row-major layouts of low rank.
pub fn layouts(sizes: &[SymInt], ranks: RangeInclusive<usize>) -> BoxedStrategy<Layout> {
    let choices: Vec<_> = [2, 1, 3, 0].map(SymInt::from).into_iter().chain([sizes, sizes].concat()).collect();
    let ranks = *ranks.start().min(&crate::limits::MAX_RANK)..=*ranks.end().min(&crate::limits::MAX_RANK);

    let dim =
        (select(choices), any::<Index>(), select(&[1, 1, 1, 1, 1, 1, 2, 0, -1][..]), select(&[0, 0, 0, 0, 0, 1][..]));
    let build = |(dims, shuffled, clamped): (Vec<Dimension>, bool, bool)| {
        let mut order: Vec<_> = (0..dims.len()).rev().collect();
        order.sort_by_key(|at| if shuffled { dims[*at].1.index(64) } else { 0 });
        let (mut strides, mut extent, mut offset) =
            (vec![SymInt::from(0); dims.len()], SymInt::from(1), SymInt::from(0));
        for at in order {
            let (size, _, factor, padding) = &dims[at];
            strides[at] = &extent * *factor;
            offset = offset + (size - 1).sym_max(0) * &extent * i64::from(*factor < 0);
            extent = extent * factor.abs().max(1) * (if clamped { size.sym_max(1) } else { size.clone() } + *padding);
        }
        Layout::new(dims.iter().map(|dim| &dim.0), strides).map(|layout| layout.with_offset(offset)).ok()
    };
    (vec(dim, ranks), any::<bool>(), any::<bool>()).prop_filter_map("a size is negative or has no value", build).boxed()
}

/// Points of the environment's domain, with a value for every symbol. They shrink toward 0, or the nearest bound.
///
/// The prover steers each point into the domain, so even a narrow one rejects nothing. It is an error if the domain
/// is empty, or no point of it can be found.
pub fn points(env: &ShapeEnv) -> Result<BoxedStrategy<Point>, Error> {
    let lost = || Error::Contradiction("no point that satisfies the facts was found".into());
    let (env, fallback) = (env.clone(), env.example()?.ok_or_else(lost)?);
    let symbols = env.symbols();
    let steer = move |draws: Vec<Int>| {
        let wishes = env.symbols().into_iter().zip(draws).map(|(symbol, draw)| {
            let wish = match env.symbol(symbol.name()).map(|x| env.bounds(&x)) {
                None => Scalar::Float(Scalar::Int(draw).to_f64().unwrap_or(0.0) / 4.0),
                Some((Some(least @ 0..), _)) => (draw.abs() + least).into(),
                Some((_, Some(greatest @ ..=0))) => (-draw.abs() + greatest).into(),
                Some(_) => draw.into(),
            };
            (symbol.name().to_owned(), wish)
        });
        env.example_near(&wishes.collect()).ok().flatten().unwrap_or_else(|| fallback.clone())
    };
    Ok(vec(integers(), symbols.len()).prop_map(steer).boxed())
}
