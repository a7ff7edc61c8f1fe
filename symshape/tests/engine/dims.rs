//! Fixed-rank indices.

use symshape::dim::{Dim, Excess, Order, checked_product};

#[test]
fn construction_and_arithmetic() {
    let mut dim = Dim::<3>::cons(2, Dim::from([3, 4]));
    assert_eq!((dim.product(), dim[1], dim.slice::<1, 2>()), (24, 3, Dim::from([3, 4])));
    assert_eq!(dim * Dim::splat(2) + Dim::splat(1), Dim::from([5, 7, 9]));
    assert_eq!(dim.exclusive_prefix_product(), Dim::from([1, 2, 6]));
    dim[1] = 1;
    assert_eq!(Dim::from([7, 8, 9]).normalize_strides(&dim).to_string(), "(7, 0, 9)");
    assert_eq!([checked_product(&[1 << 40, 1 << 40]), checked_product(&[1 << 40, 1 << 40, 0])], [None, Some(0)]);
}

#[test]
fn rank_0_has_one_element() {
    let scalar = Dim::from([]);
    assert_eq!((scalar.product(), scalar.linearize(&scalar), scalar.to_string()), (1, 0, "()".to_owned()));
    assert!(scalar.delinearize(5, Order::RowMajor, Excess::Keep).contained(&scalar));
}

#[test]
fn coordinates_and_linear_indices_are_inverse() {
    let extents = Dim::from([2, 1, 3, 4]);
    for order in [Order::RowMajor, Order::ColumnMajor] {
        let strides = extents.packed_strides(order);
        for linear in -30..60 {
            let [wrapped, kept] = [Excess::Wrap, Excess::Keep].map(|excess| extents.delinearize(linear, order, excess));
            assert_eq!((wrapped.linearize(&strides), kept.linearize(&strides)), (linear.rem_euclid(24), linear));
            assert_eq!((wrapped.contained(&extents), kept.contained(&extents)), (true, (0..24).contains(&linear)));
        }
    }
    assert_eq!(extents.delinearize(1, Order::ColumnMajor, Excess::Wrap), Dim::from([1, 0, 0, 0]));
}
