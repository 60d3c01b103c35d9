//! `.helmignore`.

use crate::glob::Glob;
use deployer_core::error::{Error, Location, Result};

/// Hidden files directly in `templates/` are always left out.
const BUILT_IN: &str = "templates/.?*";

pub(super) struct Ignore(Vec<Rule>);

struct Rule {
    glob: Glob,
    whole_path: bool,
    folders_only: bool,
    /// As in Helm, and unlike Git, `!a` leaves out everything that is not `a`.
    negated: bool,
}

impl Ignore {
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let lines = text.lines().chain([BUILT_IN]).map(str::trim).zip(1..);
        lines
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            .map(|(line, number)| Rule::parse(line).map_err(|error| error.at(Location::new(file).with_line(number))))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn excludes(&self, path: &str, is_folder: bool) -> bool {
        let name = crate::base_name(path);
        self.0.iter().any(|rule| {
            let applies = is_folder || !rule.folders_only;
            (applies && rule.glob.matches(if rule.whole_path { path } else { name })) != rule.negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self> {
        if line.contains("**") {
            return Err(Error::input("`**` is not supported in .helmignore")
                .with_hint("a pattern with no `/` already matches at any depth"));
        }
        let (negated, pattern) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let (folders_only, pattern) = pattern.strip_suffix('/').map_or((false, pattern), |rest| (true, rest));
        let glob = Glob::path(pattern.strip_prefix('/').unwrap_or(pattern))
            .ok_or_else(|| Error::input(format!("the pattern `{line}` is malformed")))?;
        Ok(Self { glob, whole_path: pattern.contains('/'), folders_only, negated })
    }
}
