//! Tests a shape function with symshape's `proptest` strategies, and finds a bug that only an empty input shows.

use std::error::Error;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestError, TestRunner};
use symshape::{Point, ShapeEnv, SymInt, strategy};

/// The number of tiles that cover `length` elements. The bug: it takes for granted that there is a first one.
fn tiles_with_a_bug(length: &SymInt, tile: &SymInt) -> SymInt {
    (length - 1).trunc_div(tile) + 1
}

fn tiles(length: &SymInt, tile: &SymInt) -> SymInt {
    length.ceil_div(tile)
}

/// The smallest point at which a shape function disagrees with counting, if there is one.
fn counterexample(function: fn(&SymInt, &SymInt) -> SymInt) -> Result<Option<Point>, Box<dyn Error>> {
    let mut env = ShapeEnv::new();
    let (length, tile) = (env.unbacked("length", 0..=4096)?, env.unbacked("tile", 1..=256)?);
    env.assume(&(&tile % 8).sym_eq(0))?;
    let formula = function(&length, &tile).to_expr();

    let config = Config { failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRunner::deterministic().new_rng());
    let outcome = runner.run(&strategy::points(&env)?, |point| {
        let value = |name| point.get_i64(name).expect("both symbols are bounded");
        let counted = (0..value("length")).step_by(value("tile") as usize).count() as i64;
        prop_assert_eq!(point.evaluate(&formula)?, counted.into());
        Ok(())
    });
    match outcome {
        Ok(()) => Ok(None),
        Err(TestError::Fail(_, point)) => Ok(Some(point)),
        Err(aborted) => Err(aborted.into()),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let point = counterexample(tiles_with_a_bug)?.ok_or("the planted bug was not found")?;
    println!("tiles_with_a_bug is wrong at {point}");
    assert_eq!(point.to_string(), "length = 0, tile = 8");

    assert_eq!(counterexample(tiles)?, None);
    println!("tiles agrees with counting at every point tried");
    Ok(())
}
