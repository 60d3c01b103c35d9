//! `semver` and `semverCompare`.

use std::cmp::Ordering;

use super::Family;
use crate::Param::{self, Str};
use crate::{Args, CallError, CallResult, Context, Function, Object, Value};
use deployer_core::version::{self, Constraint, Version};

pub(super) const FUNCTIONS: Family =
    &[("semver", Function::new(&[Str], parse)), ("semverCompare", Function::new(&[Str, Str], compare))];

const POINTER: &str = "*semver.Version";

fn parse(_: &mut Context, args: Args) -> CallResult {
    let version = Version::parse(args.str(0)).map_err(CallError::new)?;
    Ok(Value::object(Semver { version, original: args.str(0).to_owned(), is_pointer: true }))
}

fn compare(context: &mut Context, args: Args) -> CallResult {
    context.charge(args.str(0).len())?;
    let constraint = Constraint::parse(args.str(0)).map_err(CallError::new)?;
    Ok(constraint.matches(&Version::parse(args.str(1)).map_err(CallError::new)?).into())
}

struct Semver {
    version: Version,
    original: String,
    /// `semver` gives a pointer, and its methods give plain structs, which have fewer methods.
    is_pointer: bool,
}

impl Object for Semver {
    fn type_name(&self) -> &'static str {
        if self.is_pointer { POINTER } else { "semver.Version" }
    }

    fn method(&self, name: &str) -> Option<Function> {
        const OTHER: &[Param] = &[Param::Named(POINTER)];
        Some(match name {
            "Major" => Function::new(&[], |_, args| Ok(Value::Uint64(this(args)?.major))),
            "Minor" => Function::new(&[], |_, args| Ok(Value::Uint64(this(args)?.minor))),
            "Patch" => Function::new(&[], |_, args| Ok(Value::Uint64(this(args)?.patch))),
            "Prerelease" => Function::new(&[], |_, args| Ok(this(args)?.prerelease.as_str().into())),
            "Metadata" => Function::new(&[], |_, args| Ok(this(args)?.metadata.as_str().into())),
            "String" | "Value" => Function::new(&[], |_, args| Ok(this(args)?.to_string().into())),
            "IncMajor" => {
                Function::new(&[], |_, args| derive(args, |old| Some(Version::new(old.major.checked_add(1)?, 0, 0))))
            }
            "IncMinor" => Function::new(&[], |_, args| derive(args, next_minor)),
            "IncPatch" => Function::new(&[], |_, args| derive(args, next_patch)),
            "SetPrerelease" => Function::new(&[Str], set_prerelease),
            "SetMetadata" => Function::new(&[Str], set_metadata),
            _ if !self.is_pointer => return None,
            "Original" => Function::new(&[], |_, args| Ok(args.this::<Self>()?.original.as_str().into())),
            "Compare" => Function::new(OTHER, |_, args| Ok(Value::Int(order(args)? as i64))),
            "Equal" => Function::new(OTHER, |_, args| Ok(order(args)?.is_eq().into())),
            "LessThan" => Function::new(OTHER, |_, args| Ok(order(args)?.is_lt().into())),
            "LessThanEqual" => Function::new(OTHER, |_, args| Ok(order(args)?.is_le().into())),
            "GreaterThan" => Function::new(OTHER, |_, args| Ok(order(args)?.is_gt().into())),
            "GreaterThanEqual" => Function::new(OTHER, |_, args| Ok(order(args)?.is_ge().into())),
            _ => return None,
        })
    }

    fn to_text(&self) -> Option<String> {
        Some(self.version.to_string())
    }

    fn to_data(&self) -> Value {
        self.version.to_string().into()
    }
}

fn this(args: Args<'_>) -> CallResult<&Version> {
    Ok(&args.this::<Semver>()?.version)
}

fn order(args: Args) -> CallResult<Ordering> {
    Ok(this(args)?.cmp(&args.object::<Semver>(0)?.version))
}

fn derive(args: Args, change: impl FnOnce(&Version) -> Option<Version>) -> CallResult {
    let version = change(this(args)?).ok_or_else(|| CallError::new("the result is no valid version"))?;
    Ok(Value::object(Semver { version, original: String::new(), is_pointer: false }))
}

fn next_minor(old: &Version) -> Option<Version> {
    Some(Version::new(old.major, old.minor.checked_add(1)?, 0))
}

/// What follows a prerelease is its release.
fn next_patch(old: &Version) -> Option<Version> {
    Some(Version::new(old.major, old.minor, old.patch.checked_add((!old.is_prerelease()).into())?))
}

fn set_prerelease(_: &mut Context, args: Args) -> CallResult {
    let prerelease = args.str(0).to_owned();
    derive(args, |old| version::is_prerelease(&prerelease).then(|| Version { prerelease, ..old.clone() }))
}

fn set_metadata(_: &mut Context, args: Args) -> CallResult {
    let metadata = args.str(0).to_owned();
    derive(args, |old| version::is_metadata(&metadata).then(|| Version { metadata, ..old.clone() }))
}
