//! The flags that name a stack, give it its environment and variables, and select its steps.

use std::path::PathBuf;

use deployer::FetchOptions;
use deployer::bundle::{Bundle, BundleLocation};
use deployer::stack::Stack;

use super::helmfile_args::HelmfileArgs;
use super::progress::Progress;
use super::source_args::FetchArgs;
use super::switch_on;

#[derive(clap::Args)]
pub struct VarArgs {
    /// One of the stack's environments [default: the one named default]
    #[arg(short, long, value_name = "NAME", help_heading = "Variables")]
    environment: Option<String>,
    /// Set a variable; the value is read as the type of the variable's default (repeatable)
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Variables")]
    vars: Vec<(String, String)>,
    /// Set a variable from an environment variable, and mask it in the output (repeatable)
    #[arg(long = "var-env", value_name = "NAME=VARIABLE", value_parser = assignment, help_heading = "Variables")]
    from_environment: Vec<(String, String)>,
    /// A YAML or JSON file of variables (repeatable; later files win, and --var over all)
    #[arg(long = "var-file", value_name = "FILE", help_heading = "Variables")]
    files: Vec<PathBuf>,
}

impl VarArgs {
    pub fn give_to(&self, stack: Stack) -> Stack {
        let stack = self.environment.iter().fold(stack, Stack::environment);
        let stack = self.files.iter().fold(stack, Stack::var_file);
        let stack = self.from_environment.iter().fold(stack, |stack, (name, variable)| stack.var_env(name, variable));
        self.vars.iter().fold(stack, |stack, (name, text)| stack.var_text(name, text))
    }
}

// What a command gives to the stack or helmfile that it reads. A doc comment would replace the help of that command.
#[derive(clap::Args)]
pub struct InputArgs {
    #[command(flatten)]
    variables: VarArgs,
    #[command(flatten)]
    helmfile: HelmfileArgs,
}

impl InputArgs {
    pub fn give_to(&self, stack: Stack) -> Stack {
        self.helmfile.give_to(self.variables.give_to(stack))
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

#[derive(clap::Args)]
pub struct SelectorArgs {
    /// Select the steps whose tags, name and namespace match, as in tier=data,name!=db (repeatable; any may match)
    #[arg(short = 'l', long = "selector", value_name = "SELECTOR")]
    selectors: Vec<String>,
    /// Also select all steps that the selected ones need
    #[arg(long, alias = "include-transitive-needs")]
    include_needs: bool,
}

impl SelectorArgs {
    pub fn give_to(&self, stack: Stack) -> Stack {
        switch_on(self.selectors.iter().fold(stack, Stack::selector), &[(self.include_needs, Stack::include_needs)])
    }
}

/// The flags of a command that only reads a stack.
#[derive(clap::Args)]
pub struct ReadArgs {
    /// The stack or helmfile: a file, a URL, a helmfile.d folder, or - for standard input [default: stack.yaml]
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: Option<String>,
    #[command(flatten)]
    bundle: BundleArgs,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

impl ReadArgs {
    pub async fn read(&self, progress: &Progress) -> anyhow::Result<Stack> {
        let file = self.file.as_deref().unwrap_or("stack.yaml");
        anyhow::ensure!(!(self.fetch.password_stdin && file == "-"), "standard input can be read only once");
        if !self.bundle.is_given() {
            check_login(file, &self.fetch)?;
        }
        let options = self.fetch.options()?;
        let stack = match self.bundle.open(options.clone(), progress).await? {
            Some(bundle) if self.file.is_none() => observed(Stack::from_bundle(bundle).await?, progress),
            bundle => bundle.into_iter().fold(read_stack(file, options, progress).await?, Stack::bundle),
        };
        Ok(self.inputs.give_to(stack).dry_run())
    }
}

#[derive(clap::Args)]
pub struct BundleArgs {
    /// Use the stack in this bundle; with -f, use your own stack and take its charts and files from the bundle
    #[arg(long, value_name = "FILE|oci://…", help_heading = "Bundle")]
    bundle: Option<String>,
    /// Refuse a bundle with any other digest
    #[arg(long, value_name = "sha256:HEX", requires = "bundle", help_heading = "Bundle")]
    bundle_digest: Option<String>,
    /// Refuse a bundle that cosign has not signed with this public key
    #[arg(long, value_name = "FILE", requires = "bundle", help_heading = "Bundle")]
    verify_key: Option<PathBuf>,
}

impl BundleArgs {
    pub fn is_given(&self) -> bool {
        self.bundle.is_some()
    }

    /// The bundle, pulled and verified, if one is named.
    pub async fn open(&self, options: FetchOptions, progress: &Progress) -> anyhow::Result<Option<Bundle>> {
        let Some(name) = &self.bundle else { return Ok(None) };
        let location = self.bundle_digest.iter().fold(bundle_location(name, options, progress), BundleLocation::digest);
        let location = self.verify_key.iter().fold(location, BundleLocation::verify_key);
        Ok(Some(Bundle::open(location).await?))
    }
}

/// Reads the stack in a file, at a URL, or for `-` on standard input.
pub async fn read_stack(file: &str, options: FetchOptions, progress: &Progress) -> anyhow::Result<Stack> {
    let stack = match file {
        "-" => {
            let mut bytes = Vec::new();
            std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
            Stack::from_yaml(bytes)?.fetch_options(options)
        }
        url if is_url(url) => Stack::from_url(url, options).await?,
        path => Stack::from_file(path)?.fetch_options(options),
    };
    Ok(observed(stack, progress))
}

/// Refuses `--username` where the command names no host for it.
pub fn check_login(file: &str, fetch: &FetchArgs) -> anyhow::Result<()> {
    anyhow::ensure!(
        !fetch.password_stdin || is_url(file),
        "--username is for the host of a stack's URL or of a bundle, and this stack is local\n\
         hint: give the step a `username` and a `password`, or log in as for Helm or Docker"
    );
    Ok(())
}

fn is_url(name: &str) -> bool {
    name.starts_with("http://") || name.starts_with("https://")
}

pub fn observed(stack: Stack, progress: &Progress) -> Stack {
    let progress = progress.clone();
    stack.on_event(move |event| progress.observe(event))
}

pub fn bundle_location(name: &str, options: FetchOptions, progress: &Progress) -> BundleLocation {
    let progress = progress.clone();
    BundleLocation::from(name).options(options).on_event(move |event| progress.observe(event))
}
