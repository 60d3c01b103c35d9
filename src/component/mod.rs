//! Components: templates with declared settings.
