//! Reads the files and the hooks that a stack gives to chosen hosts.

use std::time::Duration;

use minijinja::syntax::SyntaxConfig;
use serde_json::{Value, json};

use super::file::{Section, flag, invalid, is_host_path, is_made_of, list, one_or_many, roles, text_map};
use super::keys::{FILE, HOOK, HOOKS};
use crate::component::jinja;
use crate::error::{Error, Location, Result};
use crate::hosts::spec::{ExtraFile, Hook, HookPoint, Host, Spec};
use crate::stack::expression::has_expression;
use crate::yaml;
use crate::yaml::node::{Content, Node, suggest};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

impl Section<'_> {
    pub(super) fn add_files(&self, spec: &mut Spec) -> Result<()> {
        let hosts: Vec<_> = spec.hosts.iter().map(describe).collect();
        let endpoint = spec.endpoint.as_ref().map(ToString::to_string);
        let cluster = json!({"name": spec.name, "endpoint": endpoint, "podSubnet": spec.pod_subnet, "serviceSubnet": spec.service_subnet});
        for written in list(self.node.field("files"), "files")? {
            FILE.check(written)?;
            let is_template = flag(&self.filled_except(written, "content")?, "template")? == Some(true);
            // A variable's value must not become a part of the template.
            let node = self.filled_except(written, if is_template { "content" } else { "" })?;
            let (path, at) = FILE.required(&node, "path")?;
            if !is_host_path(path) {
                return Err(invalid(at, format!("{path:?} is not a plain absolute path")));
            }
            let mode = node.field("mode").map(mode).transpose()?.unwrap_or(0o644);
            let (content, origin) = self.content(&node, "content")?;
            let template = is_template.then(|| yaml::decode(&content, origin.file())).transpose()?;
            for place in chosen(&node, &spec.hosts)? {
                let context =
                    json!({"host": hosts[place], "hosts": hosts, "cluster": cluster, "vars": self.scope.vars});
                let rendered = template.as_ref().map(|template| render(template, &context)).transpose();
                let rendered = rendered
                    .map_err(|error| error.context(format_args!("the template of {path}")).at(origin.clone()))?;
                let content = rendered.map_or_else(|| content.clone(), String::into_bytes);
                spec.hosts[place].files.push(ExtraFile { path: path.to_owned(), mode, content });
            }
        }
        Ok(())
    }

    pub(super) fn add_hooks(&self, spec: &mut Spec) -> Result<()> {
        let Some(hooks) = self.node.field("hooks") else { return Ok(()) };
        HOOKS.check(hooks)?;
        for point in HookPoint::ALL {
            for written in list(hooks.field(point.name()), point.name())? {
                HOOK.check(written)?;
                if let Some(script) = written.field("script").filter(|script| has_expression(script)) {
                    return Err(
                        invalid(script, "a script cannot hold an expression").with_hint("pass the value in `env`")
                    );
                }
                let node = self.scope.fill(written)?;
                let hook = self.hook(&node, point)?;
                chosen(&node, &spec.hosts)?.into_iter().for_each(|place| spec.hosts[place].hooks.push(hook.clone()));
            }
        }
        Ok(())
    }

    fn hook(&self, node: &Node, point: HookPoint) -> Result<Hook> {
        let (name, at) = HOOK.required(node, "name")?;
        if !is_made_of(name, "._- ") {
            return Err(invalid(at, format!("{name:?} cannot be the name of a hook")));
        }
        let (script, origin) = self.content(node, "script")?;
        let env = text_map(node.field("env"), "env", |name, value| {
            let is_name = is_made_of(&format!("a{name}"), "_") && name.starts_with(|c: char| !c.is_ascii_digit());
            (!is_name || value.contains('\0')).then_some("cannot be an environment variable")
        })?;
        let timeout = node.field("timeout").map(|timeout| {
            let span = timeout.text().and_then(|text| text.parse::<jiff::SignedDuration>().ok());
            let duration = span.and_then(|span| Duration::try_from(span).ok()).filter(|it| !it.is_zero());
            duration.ok_or_else(|| invalid(timeout, "`timeout` must be a time such as 90s or 5m"))
        });
        let script = yaml::decode(&script, origin.file())?.replace("\r\n", "\n");
        Ok(Hook { name: name.to_owned(), point, script, env, timeout: timeout.transpose()?.unwrap_or(HOOK_TIMEOUT) })
    }

    /// What is written under `key`, or else in the file under `source`, and where that is.
    fn content(&self, node: &Node, key: &str) -> Result<(Vec<u8>, Location)> {
        match (node.field(key), node.field("source")) {
            (Some(text), None) => Ok((text.expect_text(&format!("`{key}`"))?.into(), text.at.clone())),
            (None, Some(source)) => {
                let path = self.path(source.expect_text("`source`")?);
                let unreadable =
                    |why| Error::io("read the file", &path, &why).with_detail(format!("named at {}", source.at));
                Ok((std::fs::read(&path).map_err(unreadable)?, Location::of_path(&path)))
            }
            _ => Err(invalid(node, format!("give either `{key}` or `source`"))),
        }
    }

    fn filled_except(&self, map: &Node, kept: &str) -> Result<Node> {
        let entry = |(key, value): &(String, Node)| {
            Ok((key.clone(), if key == kept { value.clone() } else { self.scope.fill(value)? }))
        };
        let entries = map.expect_map("an entry")?.iter().map(entry).collect::<Result<_>>()?;
        Ok(Node { at: map.at.clone(), content: Content::Map(entries) })
    }
}

/// The places of the hosts that an entry's `hosts` and `roles` name.
fn chosen(entry: &Node, hosts: &[Host]) -> Result<Vec<usize>> {
    let mut names = Vec::new();
    for item in entry.field("hosts").map(one_or_many).unwrap_or_default() {
        let name = item.expect_text("an item of `hosts`")?;
        if hosts.iter().all(|host| host.name() != name) {
            return Err(
                invalid(item, format!("unknown host `{name}`")).with_hint(suggest(name, hosts.iter().map(Host::name)))
            );
        }
        names.push(name);
    }
    let roles = entry.field("roles").map(roles).transpose()?.unwrap_or_default();
    let is_for_all = entry.field("hosts").is_none() && entry.field("roles").is_none();
    let is_chosen =
        |host: &Host| is_for_all || names.contains(&host.name()) || !roles.is_disjoint(&host.identity.roles);
    Ok(hosts.iter().enumerate().filter(|(_, host)| is_chosen(host)).map(|(place, _)| place).collect())
}

fn mode(node: &Node) -> Result<u32> {
    let digits = node.expect_text("`mode`")?.trim_start_matches("0o");
    let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777);
    mode.ok_or_else(|| invalid(node, "`mode` must be in octal, such as 644"))
}

fn describe(host: &Host) -> Value {
    let (identity, labels) = (&host.identity, &host.labels);
    let internal = host.internal_address.map_or_else(|| identity.address.clone(), |ip| ip.to_string());
    json!({"name": identity.name, "address": identity.address, "internalAddress": internal, "roles": identity.roles, "labels": labels})
}

fn render(template: &str, context: &Value) -> Result<String> {
    jinja::with_room(|| {
        let mut environment = jinja::environment();
        environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
        // A variable that was left unset must not end up in a host's file as the word `None`.
        environment.set_formatter(|out, state, value| match value.is_none() {
            true => {
                Err(jinja::invalid("it prints something that has no value; set it, test it, or add `| default(…)`"))
            }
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
