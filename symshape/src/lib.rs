//! Symbolic sizes, strides and layouts.
