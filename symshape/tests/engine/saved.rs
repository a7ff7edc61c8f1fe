//! Saving and loading environments.

use proptest::collection::vec;
use proptest::prelude::*;
use symshape::{ShapeEnv, strategy};

use crate::{for_all, three_symbols, with_facts};

const VERSION_1: &str = include_str!("fixtures/environment-1.json");

#[test]
fn version_1_still_loads() {
    let mut env: ShapeEnv = serde_json::from_str(VERSION_1).unwrap();
    assert_eq!(env.hints().to_string(), "n = 64, scale = 0.5");
    assert_eq!((env.guards()[0].to_string(), env.guards()[0].origin()), ("n % 8 == 0".into(), "model.rs:12".into()));
    assert_eq!(env.asserts()[0].to_string(), "u <= n");
    let claim = env.parse_bool("n*u % 4 == 0 and u//8 <= n//8 and n >= 16").unwrap();
    assert!(env.statically_known_true(&claim));
}

#[test]
fn a_damaged_file_is_refused() {
    for (from, to, expected) in [
        (r#""version": 1"#, r#""version": 2"#, "format version 2"),
        (r#""hint": "64""#, r#""hint": "-1""#, "outside its range"),
        (r#"{"zero": [["1", [1]]]}"#, r#"{"zero": [["1", [9]]]}"#, "not an earlier entry"),
        (r#""value": [2, true]"#, r#""value": [1, true]"#, "used as a condition"),
    ] {
        assert!(VERSION_1.contains(from));
        let message = serde_json::from_str::<ShapeEnv>(&VERSION_1.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn loading_gives_back_what_was_saved() {
    let symbols = three_symbols();
    for_all(300, vec(strategy::conditions(&symbols, 3), 0..4), |facts| {
        let Ok(mut env) = with_facts(&symbols, &facts) else { return Ok(()) };
        let scaled = env.parse_bool("ceil(zf0 * c) > 2**70")?;
        env.check(&scaled)?;
        let saved = serde_json::to_string(&env)?;
        let loaded: ShapeEnv = serde_json::from_str(&saved)?;
        prop_assert_eq!(serde_json::to_string(&loaded)?, saved);
        prop_assert_eq!(format!("{loaded:?}"), format!("{env:?}"));
        Ok(())
    });
}
