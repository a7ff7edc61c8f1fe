//! The branches of `explore` partition the domain, and each is right about its part.

use proptest::collection::vec;
use proptest::prelude::*;
use symshape::{ShapeEnv, strategy};

use crate::{for_all, grid, three_symbols};

#[test]
fn each_point_is_in_one_branch_whose_answers_hold_there() {
    let (env, grid) = (three_symbols(), grid());
    for_all(150, (vec((strategy::conditions(&env, 2), 0u32..4), 1..5), 1usize..9), |(questions, max_leaves)| {
        let terms: Vec<_> = questions
            .iter()
            .filter_map(|(expr, benefit)| Some((expr, env.term(expr).ok()?.truth(), *benefit)))
            .collect();
        let ask =
            |env: &mut ShapeEnv| terms.iter().map(|(_, term, benefit)| env.prefer(term, *benefit)).collect::<Vec<_>>();
        let branches = env.explore(max_leaves, ask);
        prop_assert!(branches.len() <= max_leaves);
        for point in &grid {
            let owners: Vec<_> = branches.iter().filter(|branch| branch.env.check_guards(point).is_ok()).collect();
            prop_assert_eq!(owners.len(), 1, "at {}", point);
            for ((expr, ..), _) in terms.iter().zip(&owners[0].value).filter(|(_, answer)| **answer) {
                prop_assert_ne!(point.evaluate(expr), Ok(false.into()), "`{}` at {}", expr, point);
            }
        }
        Ok(())
    });
}

#[test]
fn the_greatest_benefit_splits_first() {
    let mut env = ShapeEnv::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| env.unbacked(name, 0..).unwrap().gt(4));
    let ask = |env: &mut ShapeEnv| [env.prefer(&a, 1), env.prefer(&b, 9), env.prefer(&c, 0)];
    let branches = env.explore(2, ask);
    assert_eq!(branches.iter().map(|branch| branch.value).collect::<Vec<_>>(), [[false, true, false], [false; 3]]);
    assert_eq!(branches[0].open, [a.clone(), c.clone()]);
    assert_eq!(env.explore(100, ask).len(), 4);
}
