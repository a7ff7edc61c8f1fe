//! Compiled programs against the evaluator.

use proptest::prelude::*;
use symshape::{Error, Program, ProgramBuilder, ShapeEnv, Stop, SymInt, strategy};

use crate::{for_all, three_symbols};

fn registers(program: &Program, inputs: &[i64]) -> Vec<i64> {
    inputs.iter().copied().chain(std::iter::repeat(-77)).take(program.registers()).collect()
}

#[test]
fn a_program_computes_what_the_evaluator_does() {
    let env = three_symbols();
    let inputs =
        (strategy::conditions(&env, 2), strategy::integer_expressions(&env, 4), strategy::points(&env).unwrap());
    for_all(4000, inputs, |(guard, value, point)| {
        let inputs: Option<Vec<_>> = ["a", "b", "c"].iter().map(|name| point.get_i64(name)).collect();
        let (Some(inputs), Ok(passes), Ok(expected)) = (inputs, point.evaluate(&guard), point.evaluate(&value)) else {
            return Ok(());
        };
        let mut builder = ProgramBuilder::new(&env.symbols());
        let index = builder.require(&env.term(&guard)?.truth())?;
        let result = builder.value(&env.term(&value)?.to_int()?)?;
        let program: Program = serde_json::from_str(&serde_json::to_string(&builder.finish())?)?;
        let mut registers = registers(&program, &inputs);
        match program.run(&mut registers) {
            Ok(()) => prop_assert_eq!((true, registers[result.index()].into()), (passes.is_true(), expected)),
            Err(Stop::Guard(failed)) => prop_assert!(failed == index && !passes.is_true()),
            Err(Stop::DivisionByZero) => prop_assert!(false, "the evaluator met no zero divisor"),
            Err(stop) => {
                prop_assert_eq!(stop, Stop::Overflow);
                let is_large = |part: &symshape::Expr| {
                    point
                        .evaluate(part)
                        .is_ok_and(|x| x.as_int().is_some_and(|x| x.to_i64().is_none_or(|x| x.unsigned_abs() > 1000)))
                };
                prop_assert!(guard.walk().chain(value.walk()).any(is_large));
            }
        }
        Ok(())
    });
}

#[test]
fn only_a_fault_that_is_needed_stops_it() {
    for (text, a, b, expected) in [
        ("a // b if b != 0 else 7", 1, 0, Ok(7)),
        ("1 if b == 0 or a % b == 0 else 2", 1, 0, Ok(1)),
        ("a * a if a < 100 else 0", i64::MAX, 0, Ok(0)),
        ("(a // b if b != 0 else 7) + a // b", 1, 0, Err(Stop::DivisionByZero)),
        ("a // b", i64::MIN, -1, Err(Stop::Overflow)),
        ("a % b", i64::MIN, -1, Ok(0)),
        ("max(min(a, b), -b)", i64::MIN, 5, Ok(-5)),
        ("1 if a < b else 0", i64::MIN, i64::MAX, Ok(1)),
        ("1 if a < 2**63 + 5 else 0", i64::MAX, 0, Ok(1)),
    ] {
        let mut env = three_symbols();
        let mut builder = ProgramBuilder::new(&env.symbols());
        let result = builder.value(&env.parse_int(text).unwrap()).unwrap();
        let program = builder.finish();
        let mut registers = registers(&program, &[a, b]);
        assert_eq!(program.run(&mut registers).map(|()| registers[result.index()]), expected, "{text}");
    }
}

#[test]
fn a_program_resumes_where_another_stopped() {
    let mut env = three_symbols();
    let mut builder = ProgramBuilder::new(&env.symbols());
    builder.value(&env.parse_int("a // b if b != 0 else 0").unwrap()).unwrap();
    let (mut first, mut second) = (builder.clone(), builder);
    first.require(&env.parse_bool("a < 0").unwrap()).unwrap();
    let result = second.value(&env.parse_int("a // b + 1").unwrap()).unwrap();
    let (first, second) = (first.finish(), second.finish());
    for (b, expected) in [(2, Ok(4)), (0, Err(Stop::DivisionByZero))] {
        let mut registers = registers(&second, &[7, b]);
        assert_eq!(first.run(&mut registers), Err(Stop::Guard(0)));
        let resumed = second.resume(&mut registers, first.common_prefix(&second));
        assert_eq!(resumed.map(|()| registers[result.index()]), expected);
    }
}

#[test]
fn shared_terms_are_compiled_once() {
    let mut env = ShapeEnv::new();
    let (n, derived) = (env.unbacked("n", ..).unwrap(), env.unbacked("derived", ..).unwrap());
    let deep = (0..60).fold(derived.clone(), |x: SymInt, _| (&x % 2).sym_eq(0).select(x.floor_div(2), &x * 3 + 1));
    let mut builder = ProgramBuilder::new(&[n.as_symbol().unwrap()]);
    assert_eq!(builder.value(&deep), Err(Error::Unbound("derived".into())));
    builder.bind(&derived.as_symbol().unwrap(), &(n + 1)).unwrap();
    let result = builder.value(&deep).unwrap();
    let program = builder.finish();
    assert_eq!(program.instructions().len(), 1 + 60 * 6);
    let mut registers = registers(&program, &[26]);
    program.run(&mut registers).unwrap();
    assert_eq!(registers[result.index()], (0..60).fold(27, |x, _| if x % 2 == 0 { x / 2 } else { 3 * x + 1 }));
}

#[test]
fn a_damaged_program_does_not_load() {
    let load = |target: u32, op: &str, read: u32| {
        let fields = format!(
            r#""target":{target},"op":"{op}","a":{{"Register":{read}}},"b":{{"Constant":1}},"speculative":false"#
        );
        serde_json::from_str::<Program>(&format!(r#"{{"inputs":1,"instructions":[{{"Binary":{{{fields}}}}}]}}"#))
            .is_ok()
    };
    assert_eq!(
        [load(2, "Add", 0), load(9, "Add", 0), load(2, "Add", 2), load(2, "Pow", 0)],
        [true, false, false, false]
    );
}
