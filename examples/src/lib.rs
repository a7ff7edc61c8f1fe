//! Programs to copy.
