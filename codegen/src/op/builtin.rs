//! The table of built-in reductions.

use super::formula::Formula;
use super::reduction::{Promotion, Reduction};

const INF: f64 = f64::INFINITY;

/// The highest whole or half power that is cheaper as a product than through `pow`.
const MAX_MULTIPLIED_POWER: f64 = 8.0;

/// A number in a call: `norm`'s order or `mean`'s factor.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    Constant(f64),
    Parameter,
}

pub(super) const NAMES: [&str; 12] =
    ["sum", "nansum", "prod", "mean", "amin", "amax", "all", "any", "norm", "absmax", "absmin", "squared_norm"];

pub(super) fn find(name: &str, setting: Option<Setting>) -> Option<Reduction> {
    let sum = || Reduction::new(name, 0.0, |a, b| a + b);
    Some(match name {
        "sum" => sum(),
        // NaN is dropped as an element is read, so the NaN of `inf + -inf` survives.
        "nansum" => sum().map(|x| x.clone().if_equal(x.clone(), x, 0.0)),
        "prod" => Reduction::new(name, 1.0, |a, b| a * b),
        "mean" => sum().promotion(Promotion::Mean).finish(|total| match setting {
            None => total / Formula::count(),
            Some(Setting::Constant(factor)) => total * factor,
            Some(Setting::Parameter) => total * Formula::parameter(),
        }),
        "amin" => Reduction::new(name, INF, Formula::min).promotion(Promotion::Extreme).refusing_empty(),
        "amax" => Reduction::new(name, -INF, Formula::max).promotion(Promotion::Extreme).refusing_empty(),
        "all" => Reduction::new(name, 1.0, Formula::min).promotion(Promotion::Truth),
        "any" => Reduction::new(name, 0.0, Formula::max).promotion(Promotion::Truth),
        "absmax" => norm(name, INF),
        "absmin" => norm(name, -INF),
        "squared_norm" => sum().map(Formula::squared_abs).promotion(Promotion::Norm),
        "norm" => match setting.unwrap_or(Setting::Constant(2.0)) {
            Setting::Constant(p) => norm(name, p),
            Setting::Parameter => norm_of_any_order(name),
        },
        _ => return None,
    })
}

fn norm(name: &str, p: f64) -> Reduction {
    let sum = || Reduction::new(name, 0.0, |a, b| a + b);
    let reduction = match p {
        INF => Reduction::new(name, 0.0, Formula::max).map(Formula::abs),
        f64::NEG_INFINITY => Reduction::new(name, INF, Formula::min).map(Formula::abs),
        0.0 => sum().map(is_nonzero),
        _ => sum().map(|x| magnitude_to_the(x, p)).finish(|total| magnitude_to_the(total, 1.0 / p)),
    };
    Reduction { refuses_empty: p < 0.0 || p == INF, ..reduction.promotion(Promotion::Norm) }
}

fn is_nonzero(x: Formula) -> Formula {
    x.if_equal(0.0, 0.0, 1.0)
}

fn magnitude_to_the(x: Formula, p: f64) -> Formula {
    if p == -1.0 {
        return Formula::from(1.0) / x.abs();
    }
    if !(0.5..=MAX_MULTIPLIED_POWER).contains(&p) || (2.0 * p).fract() != 0.0 {
        return x.abs().pow(p);
    }
    let squares = std::iter::repeat_n(x.clone().squared_abs(), p as usize / 2);
    let odd = (p % 2.0 >= 1.0).then(|| x.clone().abs());
    let half = (p.fract() != 0.0).then(|| x.abs().sqrt());
    squares.chain(odd).chain(half).reduce(|a, b| a * b).unwrap_or(1.0.into())
}

/// The norm whose order arrives with the launch; every test of it is uniform, and so nearly free.
fn norm_of_any_order(name: &str) -> Reduction {
    let p = Formula::parameter;
    let combine = |a: Formula, b: Formula| {
        let (greatest, least) = (a.clone().max(b.clone()), a.clone().min(b.clone()));
        p().if_equal(INF, greatest, p().if_equal(-INF, least, a + b))
    };
    let by_order = |zero, infinite, finite| p().if_equal(0.0, zero, p().abs().if_equal(INF, infinite, finite));
    Reduction::new(name, p().if_equal(-INF, INF, 0.0), combine)
        .map(|x| by_order(is_nonzero(x.clone()), x.clone().abs(), x.abs().pow(p())))
        .finish(|total| by_order(total.clone(), total.clone(), total.pow(Formula::from(1.0) / p())))
        .promotion(Promotion::Norm)
}
