//! Where a chart comes from.
