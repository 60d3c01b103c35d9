//! The ValueAddTransformer, which puts one value into fields, or into the paths that they hold.

use deployer_core::error::Result;
use deployer_core::yaml::node::Node;

use super::metadata::{NamespaceRule, expect_scalar};
use crate::fields::{FieldSpec, Kinds, path};
use crate::folder::Folder;
use crate::keys::Keys;
use crate::resource::Resource;
use crate::select::Selector;
use crate::tree::{Form, Yaml};

pub(super) fn apply(resources: &mut [Resource], keys: &Node, folder: &Folder<'_>) -> Result<()> {
    let folder_name = folder.path.file_name().unwrap_or_default().to_string_lossy();
    let value = Some(keys.string("value")?.trim()).filter(|value| !value.is_empty()).unwrap_or(&folder_name);
    let file = keys.given("targetFilePath")?.map(|(node, name)| folder.read(node, name)?.parse()).transpose()?;
    let targets = [keys.items("targets")?, file.as_ref().map_or(Ok(&[][..]), |file| file.items("targets"))?].concat();
    if targets.is_empty() {
        return Err(keys.error("the ValueAddTransformer needs `targets`"));
    }
    for target in &targets {
        let (_, field_path) = target.given("fieldPath")?.ok_or_else(|| target.error("a target needs a `fieldPath`"))?;
        let spec = FieldSpec::new(Kinds::default(), path::checked(field_path).map_err(|it| target.error(it))?, true);
        let position = usize::try_from(target.integer("filePathPosition")?);
        let position = position.map_err(|_| target.error("`filePathPosition` cannot be negative"))?;
        let selector = target.key("selector").map(Selector::read).transpose()?;
        let mut set = |field: &mut Yaml| {
            let text =
                position.checked_sub(1).map_or_else(|| value.to_owned(), |at| with_part(field.text(), at, value));
            expect_scalar(field).map(|()| field.assign(&Yaml::of(text, Form::Typed)))
        };
        for resource in resources.iter_mut().filter(|it| selector.as_ref().is_none_or(|selector| selector.selects(it)))
        {
            match field_path {
                "metadata/namespace" => NamespaceRule::new(value).apply_to(resource, &[])?,
                _ => resource.edit(|body| spec.visit(body, Some(&Yaml::default()), &mut set))?,
            }
        }
    }
    Ok(())
}

/// `path` with one more part, at `position` or else at its end.
fn with_part(path: &str, position: usize, part: &str) -> String {
    let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    parts.insert(position.min(parts.len()), part);
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
