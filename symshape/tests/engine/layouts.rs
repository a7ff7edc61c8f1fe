//! Each layout formula against a list of the offsets that the layout touches.

use proptest::collection::vec;
use proptest::prelude::*;
use symshape::{Axis, Layout, Overlap, Point, ShapeEnv, SymBool, SymInt, merge_axes, sort_axes, strategy};

use crate::for_all;

/// A layout at one point.
#[derive(Debug)]
pub struct Concrete {
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
}

pub fn value(x: &SymInt, point: &Point) -> i64 {
    x.substitute(|symbol| point.get_i64(symbol.name()).map(SymInt::from)).as_i64().unwrap()
}

impl Concrete {
    pub fn at(layout: &Layout, point: &Point) -> Self {
        let values = |terms: &[SymInt]| terms.iter().map(|x| value(x, point)).collect();
        Self { sizes: values(layout.sizes()), strides: values(layout.strides()), offset: value(layout.offset(), point) }
    }

    /// In row-major order of the indices.
    pub fn offsets(&self) -> Vec<i64> {
        self.sizes.iter().zip(&self.strides).fold(vec![self.offset], |starts, (size, stride)| {
            starts.iter().flat_map(|start| (0..*size).map(move |index| start + index * stride)).collect()
        })
    }

    fn is_packed(&self, order: &[usize]) -> bool {
        let extent = |at: usize| order[..at].iter().map(|dim| self.sizes[*dim]).product::<i64>();
        self.sizes.len() == order.len()
            && order.iter().enumerate().all(|(at, dim)| self.sizes[*dim] == 1 || self.strides[*dim] == extent(at))
    }
}

/// The sizes `m` and `n`, and all their values up to 3.
pub fn two_sizes() -> (ShapeEnv, [SymInt; 2], Vec<Point>) {
    let mut env = ShapeEnv::new();
    let sizes = ["m", "n"].map(|name| env.unbacked(name, 0..).unwrap());
    (env, sizes, (0..16).map(|at| Point::from_iter([("m", at / 4), ("n", at % 4)])).collect())
}

fn layouts(sizes: &[SymInt; 2]) -> impl Strategy<Value = Layout> + use<> {
    let [m, n] = sizes;
    let terms = |constants: &[i64]| {
        constants.iter().map(SymInt::from).chain([m.clone(), n.clone(), m * n, n * 2]).collect::<Vec<_>>()
    };
    let dims = (
        proptest::sample::select(terms(&[0, 1, 2, 2, 3])),
        proptest::sample::select(terms(&[-1, 0, 1, 1, 2, 3, 4, 6])),
    );
    let arbitrary =
        vec(dims, 0..5).prop_map(|dims| Layout::new(dims.iter().map(|d| &d.0), dims.iter().map(|d| &d.1)).unwrap());
    prop_oneof![strategy::layouts(sizes, 0..=5), arbitrary]
}

#[test]
fn every_formula_agrees_with_the_offsets() {
    let (env, sizes, points) = two_sizes();
    for_all(800, layouts(&sizes), |symbolic| {
        let (overlap, alignment) = (symbolic.overlap(&env), symbolic.row_alignment(&env, 8) as i64);
        for point in &points {
            let concrete = Concrete::at(&symbolic, point);
            let offsets = concrete.offsets();
            let mut distinct = offsets.clone();
            distinct.sort_unstable();
            distinct.dedup();
            let counting: Vec<_> = (concrete.offset..).take(offsets.len()).collect();
            let overlaps = distinct.len() < offsets.len();
            prop_assert_ne!(overlap, if overlaps { Overlap::No } else { Overlap::Yes });
            let row = concrete.sizes.last().map_or(1, |size| (*size).max(1) as usize);
            prop_assert!(offsets.iter().step_by(row).all(|start| start % alignment == 0));

            for layout in [&symbolic, &Layout::new(&concrete.sizes, &concrete.strides)?.with_offset(concrete.offset)] {
                let truth = |formula: SymBool| value(&formula.select(1, 0), point) == 1;
                prop_assert_eq!(truth(layout.is_contiguous()), offsets == counting, "at {}", point);
                prop_assert_eq!(truth(layout.is_non_overlapping_and_dense()), distinct == counting, "at {}", point);
                prop_assert_eq!(truth(layout.is_channels_last()), concrete.is_packed(&[1, 3, 2, 0]));
                prop_assert_eq!(truth(layout.is_channels_last_3d()), concrete.is_packed(&[1, 4, 3, 2, 0]));
                prop_assert!(!(truth(layout.is_non_overlapping()) && overlaps));
                prop_assert_eq!(value(&layout.numel(), point), offsets.len() as i64);
                prop_assert_eq!(value(&layout.storage_size(), point), distinct.last().map_or(0, |last| last + 1));
                prop_assert!(distinct.first().is_none_or(|first| value(&layout.span().0, point) == *first));
            }
        }
        Ok(())
    });
}

#[test]
fn both_ways_of_writing_strides_need_no_formula() {
    let (mut env, [m, n], _) = two_sizes();
    let sizes = [m.clone(), n.clone(), m.clone()];
    for strides in [[&n * &m, m.clone(), 1.into()], [n.sym_max(1) * m.sym_max(1), m.sym_max(1), 1.into()]] {
        let layout = Layout::new(&sizes, strides).unwrap();
        assert_eq!(layout.is_contiguous().as_bool(), Some(true));
        assert_eq!(layout.permute(&[2, 0, 1]).unwrap().is_non_overlapping_and_dense().as_bool(), Some(true));
    }
    let image = Layout::contiguous([&m, &n, &n, &m]).permute(&[0, 3, 1, 2]).unwrap();
    assert!(image.is_channels_last_or_false(&mut env) && !image.is_channels_last_3d_or_false(&mut env));
    assert!(!image.is_contiguous_or_false(&mut env) && env.guards().is_empty());
}

#[test]
fn sizes_past_64_bits_do_not_wrap() {
    let side = 1i64 << 32;
    assert_eq!(Layout::new([2, side, side], [0, side, 1]).unwrap().is_contiguous().as_bool(), Some(false));
    let layout = Layout::contiguous([2, side, side]);
    assert_eq!((layout.is_contiguous().as_bool(), layout.numel().to_string()), (Some(true), (1i128 << 65).to_string()));
    let fits = |size: i64, stride: i64| Layout::new([size], [stride]).unwrap().fits_32_bits().as_bool().unwrap();
    assert_eq!(
        [fits(2, (1 << 31) - 1), fits(2, 1 << 31), fits(2, -(1 << 31)), fits(1 << 31, 0), fits(0, side)],
        [true, false, true, false, true]
    );
}

#[test]
fn overlap_has_three_answers() {
    let (env, [m, n], _) = two_sizes();
    let overlap = |sizes: [SymInt; 2], strides: [SymInt; 2]| Layout::new(sizes, strides).unwrap().overlap(&env);
    assert_eq!(overlap([m.clone(), n.clone()], [&n + 3, 1.into()]), Overlap::No);
    assert_eq!(overlap([&m + 2, &n + 2], [1.into(), 1.into()]), Overlap::Yes);
    assert_eq!(overlap([m, n], [0.into(), 1.into()]), Overlap::Unknown);
}

#[test]
fn merged_axes_walk_the_same_offsets() {
    let (_, sizes, points) = two_sizes();
    for_all(300, (strategy::layouts(&sizes, 0..=4), 0i64..4, 0i64..4), |(layout, m, n)| {
        let mut env = ShapeEnv::new();
        let hinted = [env.backed("m", 0.., m)?, env.backed("n", 0.., n)?];
        let own = |x: &SymInt| x.substitute(|symbol| Some(hinted[symbol.index()].clone()));
        let mut axes: Vec<_> =
            layout.sizes().iter().zip(layout.strides()).map(|(n, step)| Axis::new(own(n), [own(step)])).collect();
        prop_assert!(sort_axes(&mut env, &mut axes, 0));
        let merged = merge_axes(&mut env, axes.clone());
        for point in points.iter().filter(|point| env.check_guards(point).is_ok()) {
            let [sorted, merged] = [&axes, &merged].map(|axes| {
                let layout = Layout::new(axes.iter().map(|axis| &axis.size), axes.iter().map(|axis| &axis.strides[0]));
                Concrete::at(&layout.unwrap(), point)
            });
            prop_assert!(sorted.strides.is_sorted_by(|a, b| a >= b));
            prop_assert_eq!(merged.offsets(), sorted.offsets());
        }
        Ok(())
    });
}
