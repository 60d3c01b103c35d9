//! The entry points that installers call.
