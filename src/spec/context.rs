//! What a run may touch on the machine that it runs on.

deployer_core::declare! {
    /// What a stack's file may use of this machine. Give it to [`Stack::with_context`](crate::stack::Stack::with_context).
    ///
    /// A stack from a file or from text is allowed [everything](Self::all) by default. One from a URL or a bundle gets
    /// only the stored credentials and the decryption keys. What a program adds to a stack in Rust is not restricted.
    #[derive(Clone, Copy, Debug, Default)]
    #[must_use]
    pub struct Context for (Context) {
        /// Allows naming local files. The paths in a stack from a URL or a bundle never lead to any.
        pub(crate) files: bool => allow_files() = true,
        /// Allows running commands, which get the environment of this process.
        pub(crate) commands: bool => allow_commands() = true,
        /// Lets downloads use the logins and repositories that Helm and Docker have stored.
        pub(crate) stored_credentials: bool => allow_stored_credentials() = true,
        /// Lets files be decrypted with the age keys of this machine, found where `sops` looks for them. If commands are
        /// allowed too, `sops` is run for the keys that are in a key service or in PGP.
        pub(crate) decryption_keys: bool => allow_decryption_keys() = true,
    }
}

impl Context {
    /// Allows nothing. The stack can still hold its inputs itself, or name them by URL.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows everything.
    pub fn all() -> Self {
        Self::new().allow_files().allow_commands().allow_stored_credentials().allow_decryption_keys()
    }
}
