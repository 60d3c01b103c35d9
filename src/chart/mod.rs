//! Loads and renders Helm charts.
