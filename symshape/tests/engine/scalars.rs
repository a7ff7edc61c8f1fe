//! Concrete arithmetic against what Python printed, and symbolic arithmetic against concrete.

use proptest::prelude::*;
use proptest::sample::select;
use symshape::{BinaryOp, Expr, Function, Point, Scalar, ShapeEnv, Verdict};

use crate::for_all;

#[test]
fn computes_as_python_does() {
    for line in include_str!("fixtures/python.txt").lines().filter(|line| !line.starts_with('#')) {
        let (text, expected) = line.split_once(" => ").unwrap();
        let value = Point::default().evaluate(&ShapeEnv::new().parse(text).unwrap()).ok();
        let expected = match expected {
            "raises" => None,
            "True" | "False" => Some(Scalar::Bool(expected == "True")),
            _ => Some(expected.parse().map_or_else(|_| Scalar::Float(expected.parse().unwrap()), Scalar::Int)),
        };
        assert_eq!(value, expected, "{text}");
    }
}

/// Expressions that mix `n`, the float `x` and constants of each type.
fn mixed(env: &ShapeEnv) -> impl Strategy<Value = Expr> + use<> {
    use BinaryOp::*;
    use Function::*;
    let constants =
        [Scalar::from(0), 2.into(), (-3).into(), true.into(), 0.5.into(), (-0.0).into(), 3.0.into(), 0.1.into()];
    let symbols = env.symbols().into_iter().map(Expr::Symbol).collect::<Vec<_>>();
    prop_oneof![select(symbols), select(constants.map(Expr::from).to_vec())].prop_recursive(3, 10, 2, |inner| {
        let ops = &[Add, Sub, Mul, TrueDiv, TrueDiv, FloorDiv, Mod, Min, Max, Lt, Le, Eq, And, Or, TruncDiv, TruncMod][..];
        prop_oneof![
            6 => (select(ops), inner.clone(), inner.clone()).prop_map(|(op, a, b)| Expr::binary(op, a, b)),
            3 => (select(&[Abs, Floor, Ceil, Trunc, Round, Float][..]), inner.clone()).prop_map(|(f, a)| Expr::Call(f, a.into())),
            1 => inner.prop_map(|a| Expr::Neg(a.into())),
        ]
    })
}

#[test]
fn symbolic_floats_agree_with_concrete_ones() {
    let mut env = ShapeEnv::new();
    env.unbacked("n", -9..=9).unwrap();
    env.float("x", None).unwrap();
    let floats = [0.0, -0.0, 2.5, -1.0, 1e308, f64::INFINITY, f64::NAN];
    let point = |n: i64, x: f64| Point::from_iter([("n", Scalar::from(n)), ("x", x.into())]);
    let points: Vec<_> = (-9..=9).flat_map(|n| floats.map(|x| point(n, x))).collect();
    // A truth value that meets an integer in a select becomes one.
    let plain = |value: Scalar| value.as_int().map_or(value, Scalar::Int);
    for_all(1500, mixed(&env), |expr| {
        let values: Vec<_> = points.iter().filter_map(|point| Some((point, point.evaluate(&expr).ok()?))).collect();
        if values.is_empty() {
            return Ok(());
        }
        let (term, simplified) = (env.term(&expr)?, env.simplify_expr(&expr)?);
        let verdict = env.prove(&term.truth())?;
        for (point, value) in values {
            prop_assert_ne!(&verdict, &Verdict::from(!value.is_true()), "`{}` at {}", expr, point);
            prop_assert_eq!(
                point.evaluate(&simplified).map(plain),
                Ok(plain(value)),
                "`{}` as `{}` at {}",
                expr,
                simplified,
                point
            );
        }
        if let Verdict::Depends { holds_at, fails_at } = verdict {
            prop_assert!(holds_at.evaluate(&expr)?.is_true() && !fails_at.evaluate(&expr)?.is_true(), "{expr}");
        }
        Ok(())
    });
}

#[test]
fn float_operators_fold_constants_and_follow_hints() {
    let mut env = ShapeEnv::new();
    let scale = env.float("scale", Some(0.75)).unwrap();
    let n = env.backed("n", 0.., 10).unwrap();
    let scaled = (n.to_float() * &scale - 0.5) % 4.0;
    assert_eq!(
        [scaled.floor(), (-&scaled / 2.0).round(), scaled.floor_div(2).trunc()].map(|x| env.hint(&x)),
        [Some(3), Some(-2), Some(1)]
    );
    assert!(env.guard_or_false(&scale.lt(1)) && env.guards().len() == 1);
    assert_eq!(symshape::SymInt::from(7).true_div(2).as_f64(), Some(3.5));
}
