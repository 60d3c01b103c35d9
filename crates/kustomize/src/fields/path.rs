//! The paths of replacements and variables, such as `spec.containers.[name=web].ports.0.containerPort`.

use std::borrow::Cow;

use deployer_patch::strategic::Tree;

use crate::tree::Yaml;

const MAX_STEPS: usize = 100;

/// Refuses a path that could make an object deeper than any that can be read.
pub fn checked(path: &str) -> Result<&str, String> {
    match path.matches(['.', '/']).count() {
        ..MAX_STEPS => Ok(path),
        _ => Err(format!("a path can have at most {MAX_STEPS} steps")),
    }
}

/// The first step, and the rest if there is any. A backslash makes the `separator` after it part of the step.
pub fn first_step(path: &str, separator: char) -> (Cow<'_, str>, Option<&str>) {
    let end = path.match_indices(separator).map(|(at, _)| at).find(|&at| !path[..at].ends_with('\\'));
    let (step, rest) = end.map_or((path, None), |end| (&path[..end], Some(&path[end + 1..])));
    let unescaped = || step.replace(&format!("\\{separator}"), &separator.to_string()).into();
    (if step.contains('\\') { unescaped() } else { step.into() }, rest)
}

/// The steps of a path with dots. `[a.b]` is the key `a.b`, and `[key=value]` keeps its brackets.
pub fn steps(path: &str) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    let mut rest = Some(path.strip_prefix('.').unwrap_or(path));
    while let Some(path) = rest {
        let step;
        (step, rest) = first_step(path, '.');
        match steps.last_mut().filter(|last| last.starts_with('[') && !last.ends_with(']')) {
            Some(open) => open.extend([".", &step]),
            None => steps.push(step.into_owned()),
        }
    }
    let without_brackets = |step: String| match step.strip_prefix('[').and_then(|step| step.strip_suffix(']')) {
        Some(key) if !key.contains('=') => key.to_owned(),
        _ => step,
    };
    steps.into_iter().map(without_brackets).collect()
}

/// The key and the value of a step `[key=value]`. The key is empty for a list of scalars.
pub fn condition(step: &str) -> Option<(&str, &str)> {
    step.strip_prefix('[')?.strip_suffix(']')?.split_once('=')
}

/// The one value at `steps`, where `-` is the last item of a list.
pub fn lookup<'a>(root: &'a Yaml, steps: &[String]) -> Option<&'a Yaml> {
    steps.iter().map(|step| step.trim()).filter(|step| !step.is_empty()).try_fold(root, |node, step| {
        let Some(items) = node.as_list() else { return node.field(step) };
        match condition(step) {
            Some(("", wanted)) => items.iter().find(|item| item.written() == wanted),
            Some((key, wanted)) => items.iter().find(|item| item.field(key).is_some_and(|it| it.written() == wanted)),
            None if step == "-" => items.last(),
            None => items.get(step.parse::<usize>().ok()?),
        }
    })
}
