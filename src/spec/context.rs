//! What a run may touch on the machine that it runs on.

deployer_core::declare! {
    /// Says what a stack file may use on this machine. Pass it to
    /// [`Stack::with_context`](crate::stack::Stack::with_context).
    ///
    /// By default, a stack from a file or from text is allowed [everything](Self::all). A stack from a URL or a bundle
    /// may use only the stored credentials and the decryption keys. Steps that your program adds in Rust are not
    /// restricted.
    #[derive(Clone, Copy, Debug, Default)]
    #[must_use]
    pub struct Context for (Context) {
        /// Allows the stack to read local files. The paths in a stack from a URL or a bundle never refer to local
        /// files.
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
    /// Allows nothing. The stack can still have its inputs inline, or refer to them by URL.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows everything.
    pub fn all() -> Self {
        Self::new().allow_files().allow_commands().allow_stored_credentials().allow_decryption_keys()
    }
}
