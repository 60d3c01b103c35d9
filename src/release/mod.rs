//! Helm's release records, and the life of a release.
