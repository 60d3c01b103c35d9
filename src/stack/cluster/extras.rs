//! Reads the files and the hooks that a stack gives to chosen hosts.

use std::collections::BTreeSet;
use std::time::Duration;

use minijinja::syntax::SyntaxConfig;
use serde_json::{Value, json};

use super::file::{Section, checked_map, invalid, is_host_path, is_made_of};
use super::keys::{FileSpec, HookSpec, HooksSpec};
use crate::component::jinja;
use crate::error::{Error, Location, Result};
use crate::hosts::spec::{ExtraFile, Hook, HookPoint, Host, Role, Spec};
use crate::spec::{Located, Text};
use crate::yaml;
use crate::yaml::node::{Node, suggest};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

impl Section<'_> {
    pub(super) fn add_files(&self, files: &[Located<FileSpec>], spec: &mut Spec) -> Result<()> {
        let hosts: Vec<_> = spec.hosts.iter().map(describe).collect();
        let endpoint = spec.endpoint.as_ref().map(ToString::to_string);
        let cluster = json!({"name": spec.name, "endpoint": endpoint, "podSubnet": spec.pod_subnet, "serviceSubnet": spec.service_subnet});
        for Located { node, value: file } in files {
            let path = &file.path.value;
            if !is_host_path(path) {
                return Err(invalid(&file.path.node, format!("{path:?} is not a plain absolute path")));
            }
            let mode = file.mode.as_ref().map(mode).transpose()?.unwrap_or(0o644);
            let (content, origin) = self.content(node, "content", [&file.content, &file.source])?;
            let template = (file.template == Some(true)).then(|| yaml::decode(&content, origin.file())).transpose()?;
            for place in chosen(&file.hosts, &file.roles, &spec.hosts)? {
                let context =
                    json!({"host": hosts[place], "hosts": hosts, "cluster": cluster, "vars": *self.scope.vars});
                let rendered = template.as_ref().map(|template| render(template, &context)).transpose();
                let rendered = rendered
                    .map_err(|error| error.context(format_args!("the template of {path}")).at(origin.clone()))?;
                let content = rendered.map_or_else(|| content.clone(), String::into_bytes);
                spec.hosts[place].files.push(ExtraFile { path: path.to_owned(), mode, content });
            }
        }
        Ok(())
    }

    pub(super) fn add_hooks(&self, hooks: &HooksSpec, spec: &mut Spec) -> Result<()> {
        for (point, hooks) in [
            (HookPoint::BeforePrepare, &hooks.before_prepare),
            (HookPoint::BeforeInit, &hooks.before_init),
            (HookPoint::BeforeSteps, &hooks.before_steps),
            (HookPoint::AfterInstall, &hooks.after_install),
        ] {
            for declared in hooks {
                let hook = self.hook(declared, point)?;
                for place in chosen(&declared.value.hosts, &declared.value.roles, &spec.hosts)? {
                    spec.hosts[place].hooks.push(hook.clone());
                }
            }
        }
        Ok(())
    }

    fn hook(&self, Located { node, value: hook }: &Located<HookSpec>, point: HookPoint) -> Result<Hook> {
        let name = hook.name.value.clone();
        if !is_made_of(&name, "._- ") {
            return Err(invalid(&hook.name.node, format!("{name:?} cannot be the name of a hook")));
        }
        let (script, origin) = self.content(node, "script", [&hook.script, &hook.source])?;
        let env = checked_map(&hook.env, "cannot be an environment variable", |name, value| {
            let is_name = is_made_of(&format!("a{name}"), "_") && name.starts_with(|c: char| !c.is_ascii_digit());
            is_name && !value.contains('\0')
        })?;
        let script = yaml::decode(&script, origin.file())?.replace("\r\n", "\n");
        Ok(Hook { name, point, script, env, timeout: hook.timeout.unwrap_or(HOOK_TIMEOUT) })
    }

    /// The text that `entry` has under `key`, or else that of the file `source`, and where that is.
    fn content(&self, entry: &Node, key: &str, [text, source]: [&Option<Text>; 2]) -> Result<(Vec<u8>, Location)> {
        match (text, source) {
            (Some(text), None) => Ok((text.value.clone().into(), text.node.at.clone())),
            (None, Some(Text { node, value })) => {
                let path = self.path(value)?;
                let unreadable =
                    |why| Error::io("read the file", &path, &why).with_detail(format!("named at {}", node.at));
                let (stored, origin) = (std::fs::read(&path).map_err(unreadable)?, Location::of_path(&path));
                Ok((self.stack.decryptor.file_content(&stored, origin.file())?.into_owned(), origin))
            }
            _ => Err(invalid(entry, format!("give either `{key}` or `source`"))),
        }
    }
}

/// The indexes of the hosts that have one of the `names` or `roles`. If both are absent, every host is chosen.
fn chosen(names: &Option<Vec<Text>>, roles: &Option<BTreeSet<Role>>, hosts: &[Host]) -> Result<Vec<usize>> {
    if let Some(unknown) = names.iter().flatten().find(|name| hosts.iter().all(|host| host.name() != name.value)) {
        return Err(invalid(&unknown.node, format!("unknown host `{}`", unknown.value))
            .with_hint(suggest(&unknown.value, hosts.iter().map(Host::name))));
    }
    let is_chosen = |host: &Host| {
        (names.is_none() && roles.is_none())
            || names.iter().flatten().any(|name| name.value == host.name())
            || roles.iter().flatten().any(|role| host.has(*role))
    };
    Ok(hosts.iter().enumerate().filter(|(_, host)| is_chosen(host)).map(|(place, _)| place).collect())
}

fn mode(Text { node, value }: &Text) -> Result<u32> {
    let mode = u32::from_str_radix(value.trim_start_matches("0o"), 8).ok().filter(|mode| *mode <= 0o7777);
    mode.ok_or_else(|| invalid(node, "`mode` must be in octal, such as 644"))
}

fn describe(host: &Host) -> Value {
    let (identity, labels) = (&host.identity, &host.labels);
    let internal = host.internal_address.map_or_else(|| identity.address.clone(), |ip| ip.to_string());
    json!({"name": identity.name, "address": identity.address, "internalAddress": internal, "roles": identity.roles, "labels": labels})
}

fn render(template: &str, context: &Value) -> Result<String> {
    jinja::on_large_stack(|| {
        let mut environment = jinja::environment();
        environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
        // A variable that was left unset must not end up in a host's file as the word `None`.
        environment.set_formatter(|out, state, value| match value.is_none() {
            true => Err(jinja::invalid(
                "the template prints an undefined value; set the value, test for it, or add `| default(…)`",
            )),
            false => minijinja::escape_formatter(out, state, value),
        });
        environment.add_filter(
            "default",
            |value: minijinja::Value, fallback: Option<minijinja::Value>, if_false: Option<bool>| {
                let is_absent = value.is_undefined() || value.is_none() || (if_false == Some(true) && !value.is_true());
                if is_absent { fallback.unwrap_or_else(|| "".into()) } else { value }
            },
        );
        environment.render_str(template, jinja::from_json(context))
    })
    .map_err(|error| jinja::describe(jinja::innermost(&error)))
}
