//! Ahead-of-time bundles.
