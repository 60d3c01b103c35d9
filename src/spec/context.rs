//! What a run may touch on the machine that it runs on.

/// What a stack's file may use of this machine. Give it to [`Stack::with_context`](crate::stack::Stack::with_context).
///
/// A stack from a file or from text is allowed [everything](Self::all) by default. One from a URL or a bundle gets
/// only the stored credentials. What a program adds to a stack in Rust is not restricted.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Context {
    pub(crate) files: bool,
    pub(crate) commands: bool,
    pub(crate) stored_credentials: bool,
}

impl Context {
    /// Allows nothing. The stack can still hold its inputs itself, or name them by URL.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows everything.
    pub fn all() -> Self {
        Self::new().allow_files().allow_commands().allow_stored_credentials()
    }

    /// Allows naming local files. The paths in a stack from a URL or a bundle never lead to any.
    pub fn allow_files(self) -> Self {
        Self { files: true, ..self }
    }

    /// Allows running commands, which get the environment of this process.
    pub fn allow_commands(self) -> Self {
        Self { commands: true, ..self }
    }

    /// Lets downloads use the logins and repositories that Helm and Docker have stored.
    pub fn allow_stored_credentials(self) -> Self {
        Self { stored_credentials: true, ..self }
    }
}
