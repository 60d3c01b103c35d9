//! Tests of ensure.

mod kubeconfig;
