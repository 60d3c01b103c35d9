//! What templates see as `.`: `.Values`, `.Chart`, `.Release`, `.Files`, `.Capabilities`, `.Subcharts` and `.Template`.

mod capabilities;
mod files;

pub(super) use capabilities::{ClusterHost, Question};
use files::Files;

use super::RenderOptions;
use super::metadata::{Dependency, Import, Maintainer, Metadata};
use super::tree::{Node, find};
use deployer_gotemplate::{Args, CallError, Function, List, Map, MapType, Param, Value};

/// A chart of the render, and the data for its templates.
pub(super) struct Scope<'a> {
    pub node: &'a Node<'a>,
    /// Such as `parent/charts/child`.
    pub path: String,
    data: Map,
}

impl<'a> Scope<'a> {
    /// The scopes of `root` and all its subcharts, each parent before its children.
    pub fn all(root: &'a Node<'a>, values: Map, options: &RenderOptions, capabilities: Value) -> Vec<Self> {
        let release = Map::from_iter([
            ("Name", text(&options.name)),
            ("Namespace", text(&options.namespace)),
            ("IsInstall", options.is_install.into()),
            ("IsUpgrade", (!options.is_install).into()),
            ("Revision", Value::Int(options.revision.into())),
            ("Service", "Helm".into()),
        ]);
        let mut scopes = Vec::new();
        let shared = [("Release", release.into()), ("Capabilities", capabilities)];
        Self::add(root, root.name.to_owned(), values, &shared, &mut scopes);
        scopes
    }

    fn add(node: &'a Node<'a>, path: String, values: Map, shared: &[(&str, Value)], scopes: &mut Vec<Self>) -> Map {
        let subcharts = Map::new();
        let own = [
            ("Chart", chart(&node.metadata(), scopes.is_empty())),
            ("Files", Value::object(Files::new(node.chart.plain_files()))),
            ("Values", values.clone().with_type(&VALUES).into()),
            ("Subcharts", subcharts.clone().into()),
        ];
        let data: Map = own.into_iter().chain(shared.iter().cloned()).collect();
        scopes.push(Self { node, path: path.clone(), data: data.clone() });
        for subchart in &node.subcharts {
            let values = find(&values, subchart.name).and_then(|values| values.as_map().cloned()).unwrap_or_default();
            let path = format!("{path}/charts/{}", subchart.name);
            subcharts.insert(subchart.name, Self::add(subchart, path, values, shared, scopes));
        }
        data
    }

    /// The data for one template. All templates of a chart share it, and see what earlier ones changed.
    pub fn data_for(&self, template: &str) -> Value {
        let names = [("Name", template.into()), ("BasePath", format!("{}/templates", self.path).into())];
        self.data.insert("Template", Map::from_iter(names).with_type(&VALUES));
        self.data.clone().with_type(&VALUES).into()
    }
}

static VALUES: MapType = MapType { name: "common.Values", method: values_method, ..MapType::ANY };

fn values_method(name: &str) -> Option<Function> {
    fn this(args: Args<'_>) -> Map {
        args.receiver().as_map().map(Map::untyped).unwrap_or_default()
    }
    Some(match name {
        "AsMap" => {
            Function::new(&[], |_, args| Ok(Some(this(args)).filter(|map| !map.is_empty()).unwrap_or_default().into()))
        }
        "YAML" => {
            Function::new(&[], |_, args| Ok(format!("{}\n", super::convert::to_yaml(&this(args).into())?).into()))
        }
        "Table" => Function::new(&[Param::Str], |_, args| match find(&this(args), args.str(0)) {
            Some(Value::Map(table)) => Ok(table.with_type(&VALUES).into()),
            _ => Err(CallError::new(format!("{:?} is not a table", args.str(0)))),
        }),
        "PathValue" => Function::new(&[Param::Str], |_, args| {
            let value = find(&this(args), args.str(0)).filter(|value| value.as_map().is_none());
            value.ok_or_else(|| CallError::new(format!("{:?} is not a value", args.str(0))))
        }),
        _ => return None,
    })
}

fn chart(metadata: &Metadata, is_root: bool) -> Value {
    let annotations = metadata.annotations.iter().map(|(key, value)| (key.as_str(), text(value)));
    let annotations = if metadata.annotations.is_empty() { Map::nil() } else { annotations.collect() };
    record([
        ("Name", text(&metadata.name)),
        ("Version", text(&metadata.version)),
        ("APIVersion", text(&metadata.api_version)),
        ("AppVersion", text(&metadata.app_version)),
        ("KubeVersion", text(&metadata.kube_version)),
        ("Type", text(&metadata.chart_type)),
        ("Description", text(&metadata.description)),
        ("Home", text(&metadata.home)),
        ("Icon", text(&metadata.icon)),
        ("Condition", text(&metadata.condition)),
        ("Tags", text(&metadata.tags)),
        ("Sources", list(&metadata.sources, text)),
        ("Keywords", list(&metadata.keywords, text)),
        ("Maintainers", list(&metadata.maintainers, maintainer)),
        ("Deprecated", metadata.deprecated.into()),
        ("Annotations", annotations.with_type(&MapType::STRINGS).into()),
        ("Dependencies", list(metadata.dependencies.as_deref().unwrap_or_default(), dependency)),
        ("IsRoot", is_root.into()),
    ])
}

fn maintainer(Maintainer { name, email, url }: &Maintainer) -> Value {
    record([("Name", text(name)), ("Email", text(email)), ("URL", text(url))])
}

fn dependency(dependency: &Dependency) -> Value {
    let import = |Import { child, parent }: &Import| {
        Map::from_iter([("child", text(child)), ("parent", text(parent))]).with_type(&MapType::STRINGS).into()
    };
    record([
        ("Name", text(&dependency.name)),
        ("Version", text(&dependency.version)),
        ("Repository", text(&dependency.repository)),
        ("Condition", text(&dependency.condition)),
        ("Tags", list(&dependency.tags, text)),
        ("Enabled", dependency.enabled.into()),
        ("ImportValues", list(&dependency.import_values, import)),
        ("Alias", text(&dependency.alias)),
    ])
}

fn text(text: &impl AsRef<str>) -> Value {
    text.as_ref().into()
}

fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect::<List>().into()
}

fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Map::from_iter(fields).into()
}
