//! What ready and gone mean, and watching for them.
