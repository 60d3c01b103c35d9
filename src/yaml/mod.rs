//! Reads and writes YAML as Kubernetes and Helm do.
