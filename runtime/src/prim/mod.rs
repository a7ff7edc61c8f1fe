//! Primitive operators.
