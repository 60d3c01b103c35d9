//! Reads the files that a stack includes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::parse;
use crate::chart::Glob;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::{FetchOptions, blocking};
use crate::spec::{Text, read};
use crate::stack::Stack;
use crate::stack::expression::{Scope, uses};
use crate::stack::graph::MAX_STEPS;
use crate::stack::input::{BaseLocation, join};
use crate::stack::load::named_at;
use crate::stack::resolve::Sources;
use crate::yaml::node::Node;

const MAX_DEPTH: usize = 32;

/// What a stack includes, directly or not.
#[derive(Default)]
pub(in crate::stack) struct Included {
    /// Each file with its folder, after the files that it includes.
    pub files: Vec<(Node, String)>,
    /// The default of each variable, those of the stack's own file among them.
    pub vars: BTreeMap<String, Node>,
}

impl Included {
    pub async fn by(stack: &Stack, root: &Node, environment: Option<&str>, sources: &mut Sources) -> Result<Self> {
        let scope = Scope { environment: environment.map(Into::into), ..Scope::default() };
        let (open, seen, included) = Default::default();
        let mut reader = Reader { stack, scope, sources, open, seen, included };
        reader.follow(root, "").await?;
        Ok(reader.included)
    }
}

struct Reader<'a> {
    stack: &'a Stack,
    scope: Scope,
    sources: &'a mut Sources,
    /// What messages call the file that is being read, and those that have led to it.
    open: Vec<String>,
    seen: BTreeSet<String>,
    included: Included,
}

impl Reader<'_> {
    /// Declares the variables of `file`, and reads the files that it includes.
    fn follow<'a>(&'a mut self, file: &'a Node, folder: &'a str) -> BoxFuture<'a, Result<()>> {
        async move {
            self.declare_vars(file)?;
            self.open.push(file.at.file().to_owned());
            for entry in self.entries(file)? {
                let included = async {
                    for name in self.names(&entry.value, folder).await? {
                        self.include(&name).await?;
                    }
                    Ok(())
                };
                included.await.map_err(|error| named_at(error, &entry.node.at))?;
            }
            self.open.pop();
            Ok(())
        }
        .boxed()
    }

    fn entries(&self, file: &Node) -> Result<Vec<Text>> {
        let Some(written) = file.field("include") else { return Ok(Vec::new()) };
        if let Some((_, at)) = uses(written)?.into_iter().next() {
            let message =
                "an expression in `include` can use only `environment`, because the included files declare variables";
            return Err(Error::input(message).at(at));
        }
        read(&self.scope.fill(written)?, "`include`")
    }

    async fn include(&mut self, name: &str) -> Result<()> {
        let label = self.stack.base.label(name);
        if self.open.contains(&label) {
            return Err(Error::input(format!(
                "files include each other in a cycle: {} → {label}",
                self.open.join(" → ")
            )));
        } else if self.open.len() >= MAX_DEPTH || self.seen.len() >= MAX_STEPS {
            let message = format!("a stack includes at most {MAX_STEPS} files, at most {MAX_DEPTH} deep");
            return Err(Error::new(ErrorKind::Limit, message));
        } else if !self.seen.insert(label.clone()) {
            return Ok(());
        }
        let file = parse(&self.sources.read(self.stack, name).await?, &label)?;
        file.expect_keys("an included file", &["steps", "vars", "secretVars", "include"])?;
        let folder = name.rfind('/').map_or("", |slash| &name[..slash.max(1)]);
        self.follow(&file, folder).await?;
        self.included.files.push((file, folder.to_owned()));
        Ok(())
    }

    /// The default in a file wins over those in the files that it includes.
    fn declare_vars(&mut self, file: &Node) -> Result<()> {
        for (name, default) in file.field("vars").map_or(Ok(&[][..]), |vars| vars.expect_map("`vars`"))? {
            let first = self.included.vars.entry(name.clone()).or_insert_with(|| default.clone());
            if first.to_json() != default.to_json() && !self.open.iter().any(|outer| outer == first.at.file()) {
                return Err(Error::input(format!("the variable `{name}` has another default at {}", first.at))
                    .at(default.at.clone())
                    .with_hint("all files share their variables: rename one, or declare it in the stack's own file"));
            }
        }
        Ok(())
    }

    /// The files that an entry of `include` stands for.
    async fn names(&mut self, entry: &str, folder: &str) -> Result<Vec<String>> {
        if entry.contains("://") {
            // Its steps would get the rights of the file that includes it.
            return Err(Error::input("`include` takes paths, and no URLs"));
        }
        let path = join(if folder.is_empty() { "." } else { folder }, entry);
        if !is_pattern(entry) {
            return Ok(vec![path]);
        }
        let mut names = match &self.stack.base {
            BaseLocation::Url(_) => {
                return Err(Error::input(format!("a stack from a URL cannot include the pattern `{entry}`"))
                    .with_hint("a web server cannot list a folder, so name each file"));
            }
            BaseLocation::Folder(root) => {
                self.stack.local_path(&path)?;
                let (root, pattern, options) = (root.clone(), entry.to_owned(), self.stack.fetch_options.clone());
                let start = if entry.starts_with('/') { "/".to_owned() } else { join(".", folder) };
                blocking(move || find(&root, start, &pattern, &options)).await?
            }
            #[cfg(feature = "bundle")]
            BaseLocation::Bundle(_) => Vec::new(),
        };
        names.retain(|name| !self.open.contains(&self.stack.base.label(name)));
        #[cfg(feature = "bundle")]
        if names.is_empty() {
            names = self.stack.bundled_matches(&path).await?;
        }
        // With `prune`, a slip here would remove every step of those files.
        if names.is_empty() {
            return Err(Error::input(format!("no file matches `{entry}`")));
        }
        self.sources.matches.insert(path, names.clone());
        Ok(names)
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The files that match `pattern` from the folder `start`, as paths from `root`, in order.
fn find(root: &Path, start: String, pattern: &str, options: &FetchOptions) -> Result<Vec<String>> {
    let mut found = BTreeSet::from([start]);
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let glob = Glob::files(part).ok_or_else(|| Error::input(format!("`{pattern}` is not a valid pattern")))?;
        let mut pending = Vec::from_iter(std::mem::take(&mut found));
        while let Some(folder) = pending.pop() {
            if !is_pattern(part) {
                found.insert(join(&folder, part));
                continue;
            }
            options.check_path(&root.join(&folder))?;
            let mut children = children(&root.join(&folder))?;
            children.retain(|(name, _)| !name.starts_with('.') || part.starts_with('.'));
            if part == "**" {
                pending
                    .extend(children.iter().filter(|(_, is_folder)| *is_folder).map(|(name, _)| join(&folder, name)));
                found.insert(folder);
            } else {
                found.extend(
                    children.iter().filter(|(name, _)| glob.matches(name)).map(|(name, _)| join(&folder, name)),
                );
            }
        }
    }
    found.iter().try_for_each(|path| options.check_path(&root.join(path)))?;
    Ok(found.into_iter().filter(|path| root.join(path).is_file()).collect())
}

/// The names in `folder`, and whether each is a folder itself. A link is none, so that `**` cannot go round in circles.
fn children(folder: &Path) -> Result<Vec<(String, bool)>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let describe = |entry: std::io::Result<std::fs::DirEntry>| {
        let entry = entry?;
        Ok((entry.file_name().to_string_lossy().into_owned(), entry.file_type()?.is_dir()))
    };
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(describe).collect());
    listed.map_err(|cause| Error::io("read the folder", folder, &cause))
}
