//! Files and images as one OCI artifact.
