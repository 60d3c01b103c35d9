//! Tests of ensure.
