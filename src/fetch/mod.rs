//! Downloads: HTTP, chart repositories, OCI registries and their cache.
