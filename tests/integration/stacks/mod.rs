//! Tests of stacks.
