//! What happens once, when all kustomizations have been applied.

use deployer_core::error::Result;
use deployer_core::manifest::{self, Object};
use deployer_core::yaml::node::{Node, suggest};
use deployer_patch::strategic::Tree;

use crate::build::Gathered;
use crate::keys::{Keys, Placed};
use crate::resource::{Id, Resource, check_distinct};
use crate::tree::Yaml;
use crate::{Host, generate, references, vars};

const ORIGIN: &str = "config.kubernetes.io/origin";
const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";
/// What `managedByLabel` says. It names the version whose results these are.
const MANAGER: &str = "kustomize-v5.8.1";
const METADATA_OPTIONS: [&str; 3] = ["originAnnotations", "transformerAnnotations", "managedByLabel"];

const FIRST_KINDS: &str = "Namespace ResourceQuota StorageClass CustomResourceDefinition ServiceAccount \
    PodSecurityPolicy Role ClusterRole RoleBinding ClusterRoleBinding ConfigMap Secret Endpoints Service LimitRange \
    PriorityClass PersistentVolume PersistentVolumeClaim Deployment StatefulSet CronJob PodDisruptionBudget";
const LAST_KINDS: &str = "MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// `top` has the keys of the kustomization that is built.
pub fn finish(gathered: Gathered, top: &Node, host: &dyn Host) -> Result<Vec<Object>> {
    let Gathered { mut resources, configuration, vars } = gathered;
    resources.iter_mut().try_for_each(generate::add_hash)?;
    references::update(&mut resources, &configuration)?;
    vars::substitute(&mut resources, &vars, &configuration, host)?;
    resources.retain(|resource| {
        let local = resource.metadata("annotations").field("config.kubernetes.io/local-config");
        local.is_none_or(|local| local.text() == "false")
    });
    check_distinct(&resources).at(top)?;
    sort(&mut resources, top.key("sortOptions"))?;

    let mut options = Vec::new();
    for (node, option) in top.strings("buildMetadata")? {
        if !METADATA_OPTIONS.contains(&option) {
            host.warn(format!("{}: unknown `buildMetadata` {option}; {}", node.at, suggest(option, METADATA_OPTIONS)));
        }
        options.push(option);
    }
    let mut objects = Vec::with_capacity(resources.len());
    for mut resource in resources {
        settle_metadata(&mut resource, &options)?;
        objects.extend(manifest::from_value(resource.body.into_json(), &resource.at)?);
    }
    Ok(objects)
}

fn settle_metadata(resource: &mut Resource, options: &[&str]) -> Result<()> {
    let mut annotations = resource.body.entry("metadata").remove("annotations").unwrap_or_default().into_fields();
    annotations.retain(|key, _| {
        let is_bookkeeping = key.starts_with("internal.config.kubernetes.io/")
            || matches!(key.as_str(), "config.kubernetes.io/path" | "config.kubernetes.io/index" | "config.k8s.io/id");
        !is_bookkeeping && key != ORIGIN && key != TRANSFORMATIONS
    });
    let history = &resource.history;
    if let Some(origin) = history.origin.as_ref().filter(|_| options.contains(&"originAnnotations")) {
        annotations.insert(ORIGIN.to_owned(), Yaml::string(origin.describe()));
    }
    if options.contains(&"transformerAnnotations") && !history.transformers.is_empty() {
        let items =
            history.transformers.iter().map(|it| format!("- {}\n", it.describe().trim_end().replace('\n', "\n  ")));
        annotations.insert(TRANSFORMATIONS.to_owned(), Yaml::string(items.collect::<String>()));
    }
    *resource.body.entry("metadata").entry("annotations") = Yaml::Map(annotations);
    resource.spell_out("annotations");
    if options.contains(&"managedByLabel") {
        resource.edit(|body| {
            body.entry("metadata").entry("labels").entry("app.kubernetes.io/managed-by").assign_string(MANAGER);
            Ok(())
        })?;
    }
    Ok(())
}

/// The kinds that come before and after all others.
pub struct KindOrder<'a> {
    first: Vec<&'a str>,
    last: Vec<&'a str>,
}

impl Default for KindOrder<'_> {
    fn default() -> Self {
        Self { first: FIRST_KINDS.split(' ').collect(), last: LAST_KINDS.split(' ').collect() }
    }
}

impl KindOrder<'_> {
    /// What kustomize sorts kinds by. A part that is empty comes after all others.
    pub fn key(&self, group: &str, version: &str, kind: &str) -> (usize, String) {
        let position = |kinds: &[&str]| kinds.iter().rposition(|other| *other == kind);
        let among_last = position(&self.last).map(|position| self.first.len() + 1 + position);
        let rank = among_last.or_else(|| position(&self.first)).unwrap_or(self.first.len());
        // The real Namespace goes before any custom kind of that name.
        let group = if (group, kind) == ("", "Namespace") { " " } else { group };
        (rank, [group, version, kind].map(or_last).join("_"))
    }
}

fn or_last(part: &str) -> &str {
    if part.is_empty() { "~" } else { part }
}

fn sort(resources: &mut [Resource], options: Option<&Node>) -> Result<()> {
    let mut order = KindOrder::default();
    if let Some(options) = options {
        match (options.string("order")?, options.key("legacySortOptions")) {
            ("fifo", None) => return Ok(()),
            ("fifo", Some(node)) => return Err(node.error("`legacySortOptions` needs `order: legacy`")),
            ("legacy", None) => {}
            ("legacy", Some(lists)) => {
                order.first = lists.strings("orderFirst")?.into_iter().map(|(_, kind)| kind).collect();
                order.last = lists.strings("orderLast")?.into_iter().map(|(_, kind)| kind).collect();
            }
            _ => return Err(options.error("the `order` of `sortOptions` must be fifo or legacy")),
        }
    }
    resources.sort_by_cached_key(|resource| {
        let Id { group, version, kind, name, .. } = resource.id();
        (order.key(group, version, kind), format!("{}|{name}", or_last(resource.namespace())))
    });
    Ok(())
}
