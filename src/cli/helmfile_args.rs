//! The flags for reading a helmfile as a stack.

use std::path::PathBuf;

use deployer::stack::Stack;

use super::switch_on;

#[derive(clap::Args)]
pub struct HelmfileArgs {
    /// The stack's name [default: that in a stack file; for a helmfile, one made of its repository, path and environment]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Let a stack from a URL or a bundle run commands on this machine, and let a preview run a helmfile's commands
    #[arg(long)]
    allow_run: bool,
    /// Set a helmfile's state values, as in a.b=1,c[0]=x (repeatable)
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Helmfile")]
    state_values_set: Vec<String>,
    /// As --state-values-set, but every value is a string
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Helmfile")]
    state_values_set_string: Vec<String>,
    /// A file of a helmfile's state values (repeatable; later files win)
    #[arg(long, value_name = "FILE", help_heading = "Helmfile")]
    state_values_file: Vec<PathBuf>,
}

impl HelmfileArgs {
    pub fn give_to(&self, stack: Stack) -> Stack {
        let stack = self.name.iter().fold(stack, Stack::named);
        let stack = self.state_values_set.iter().fold(stack, Stack::state_values_set);
        let stack = self.state_values_set_string.iter().fold(stack, Stack::state_values_set_string);
        let stack = self.state_values_file.iter().fold(stack, Stack::state_values_file);
        switch_on(stack, &[(self.allow_run, Stack::allow_run)])
    }
}
