//! Paths with `/` between their parts, as text. Nothing here looks at a file.

use super::Family;
use crate::Param::Str;
use crate::{Function, limits};

pub(super) const FUNCTIONS: Family = &[
    ("base osBase", Function::new(&[Str], |_, args| Ok(base(args.str(0)).into()))),
    ("dir osDir", Function::new(&[Str], |_, args| Ok(clean(args.str(0).trim_end_matches(|c| c != '/')).into()))),
    ("clean osClean", Function::new(&[Str], |_, args| Ok(clean(args.str(0)).into()))),
    ("ext osExt", Function::new(&[Str], |_, args| Ok(extension(args.str(0)).into()))),
    ("isAbs osIsAbs", Function::new(&[Str], |_, args| Ok(args.str(0).starts_with('/').into()))),
];

fn base(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn extension(path: &str) -> &str {
    path.rfind(['.', '/']).map(|at| &path[at..]).filter(|end| end.starts_with('.')).unwrap_or("")
}

/// The shortest path that means the same.
fn clean(path: &str) -> String {
    limits::spend(path.len() / 2);
    let mut out = String::from(if path.starts_with('/') { "/" } else { "" });
    // The root and leading `..` parts cannot be taken back.
    let mut fixed = out.len();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && out.len() > fixed {
            out.truncate(out.rfind('/').unwrap_or(0).max(fixed));
        } else if part != ".." || !path.starts_with('/') {
            out.extend([if matches!(out.as_str(), "" | "/") { "" } else { "/" }, part]);
            fixed = if part == ".." { out.len() } else { fixed };
        }
    }
    if out.is_empty() { ".".to_owned() } else { out }
}
