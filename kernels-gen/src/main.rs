//! The `kernels-gen` command.

fn main() {}
