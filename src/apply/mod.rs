//! Compares objects with the cluster, and writes the difference.
