//! Printed source, run by each language's own tools.

use std::path::Path;
use std::process::Command;

use symshape::{Language, Point};

use crate::three_symbols;

const EXPRESSIONS: [&str; 7] = [
    "a // c - b // c",
    "a % c * (b % c) - -a",
    "(a - 7) // -3 + a % -2",
    "min(a, b) - (max(a, 2) - c) * -2",
    "b // a if a != 0 and b % a < 2 or c == 3 and a > 0 else -1",
    "1 if not (a < b or b < c) else (2 if a == 0 else 3)",
    "abs(a) - (b - c) * (a + c)",
];

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `frame` has `BODY` where each `line` goes, and that has `VALUE` where the expression goes.
fn check(language: Language, file: &str, frame: &str, line: &str, run: impl Fn(&Path) -> String) {
    let mut env = three_symbols();
    let exprs = EXPRESSIONS.map(|text| env.parse(text).unwrap());
    let body =
        exprs.each_ref().map(|expr| line.replace("VALUE", &env.source(env.term(expr).unwrap(), language).unwrap()));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
    std::fs::write(&path, format!("{}{}", language.prelude(), frame.replace("BODY", &body.concat()))).unwrap();
    let points = (0..108).map(|at| Point::from_iter([("a", at % 9 - 4), ("b", at / 9 % 4), ("c", at / 36 + 1)]));
    let expected = points.flat_map(|point| exprs.each_ref().map(|expr| point.evaluate(expr).unwrap().to_string()));
    assert_eq!(run(&path).lines().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}

fn compile_and_run(compiler: &str, path: &Path) -> String {
    output(Command::new(compiler).arg(path).arg("-o").arg(path.with_extension("exe")));
    output(&mut Command::new(path.with_extension("exe")))
}

#[test]
fn python_agrees() {
    let frame = "for i in range(108):\n a, b, c = i % 9 - 4, i // 9 % 4, i // 36 + 1\nBODY";
    check(Language::Python, "printed.py", frame, " print(VALUE)\n", |path| output(Command::new("python3").arg(path)));
}

#[test]
fn c_agrees() {
    let frame = "#include <stdio.h>\nint main(void) { for (int i = 0; i < 108; i++) {
                 int64_t a = i % 9 - 4, b = i / 9 % 4, c = i / 36 + 1; BODY } }";
    check(Language::C, "printed_c.c", frame, r#"printf("%d\n", (int)(VALUE));"#, |path| compile_and_run("cc", path));
}

#[test]
fn rust_agrees() {
    let frame = "fn main() { for i in 0..108i64 { let (a, b, c) = (i % 9 - 4, i / 9 % 4, i / 36 + 1); BODY } }";
    check(Language::Rust, "printed_rust.rs", frame, r#"println!("{}", VALUE);"#, |path| compile_and_run("rustc", path));
}

#[test]
fn a_guard_does_not_vouch_for_its_own_division() {
    let mut env = symshape::ShapeEnv::new();
    let k = env.backed("k", .., 9).unwrap();
    assert!(env.guard_or_false(&k.floor_div(8).sym_eq(1)) && env.guard_or_false(&k.to_float().lt(9.5)));
    assert_eq!(env.source(k.floor_div(3), Language::C).unwrap(), "k / 3");
    assert!(env.guard_source(Language::C).unwrap_err().to_string().contains("cannot be printed as C"));
    assert_eq!(env.guard_source(Language::Python).unwrap(), ["k // 8 == 1", "float(k) < 9.5"]);
}
