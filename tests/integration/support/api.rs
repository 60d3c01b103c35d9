//! Plain requests to an API server, with code that the product does not share.

use std::sync::Mutex;

use serde::Deserialize;
use serde_json::Value;

use super::{block_on, eventually};

const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// The documents in a YAML or JSON text, without the empty ones.
#[track_caller]
pub(super) fn documents(text: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(text).map(Value::deserialize);
    match documents.collect::<Result<Vec<_>, _>>() {
        Ok(documents) => documents.into_iter().filter(|document| !document.is_null()).collect(),
        Err(error) => panic!("not YAML ({error}):\n{text}"),
    }
}

struct Resource {
    api_version: String,
    /// Its kind, plural and short names, in lower case, each also with `.GROUP` after it.
    names: Vec<String>,
    plural: String,
    namespaced: bool,
}

pub(super) struct Api {
    client: kube::Client,
    resources: Mutex<Vec<Resource>>,
}

impl Api {
    pub(super) fn new(client: kube::Client) -> Self {
        Self { client, resources: Mutex::default() }
    }

    /// The response's body, or `None` for 404. Any other failure panics.
    #[track_caller]
    pub(super) fn send(&self, method: &str, path: &str, header: (&str, &str), body: Option<&Value>) -> Option<Value> {
        let request = http::Request::builder().method(method).uri(path).header(header.0, header.1);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes()).unwrap();
        match block_on(self.client.request(request)) {
            Ok(answer) => Some(answer),
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(kube::Error::Api(status)) => panic!("{method} {path}: {} {}", status.code, status.message),
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    /// The path of a collection. Waits for a kind that is not served yet, as after its CRD was just created.
    #[track_caller]
    pub(super) fn collection(&self, api_version: Option<&str>, kind: &str, namespace: &str) -> String {
        let name = kind.to_lowercase();
        let find = || {
            let resources = self.resources.lock().unwrap();
            let resource = resources.iter().find(|resource| {
                resource.names.contains(&name) && api_version.is_none_or(|wanted| wanted == resource.api_version)
            })?;
            let root = if resource.api_version.contains('/') { "apis" } else { "api" };
            let scope = if resource.namespaced { format!("namespaces/{namespace}/") } else { String::new() };
            Some(format!("/{root}/{}/{scope}{}", resource.api_version, resource.plural))
        };
        let mut path = find();
        eventually(&format!("the cluster serves {kind}"), || {
            if path.is_none() {
                self.discover();
                path = find();
            }
            path.is_some()
        });
        path.unwrap()
    }

    fn discover(&self) {
        let mut found = Vec::new();
        for root in ["/api", "/apis"] {
            let groups = self.send("GET", root, ("accept", AGGREGATED_DISCOVERY), None).unwrap();
            for group in items(&groups["items"]) {
                let group_name = text(&group["metadata"]["name"]);
                for version in items(&group["versions"]) {
                    let api_version = format!("{group_name}/{}", text(&version["version"]));
                    found.extend(items(&version["resources"]).iter().map(|resource| {
                        let names = [&resource["responseKind"]["kind"], &resource["resource"]].into_iter();
                        let names = names.chain(items(&resource["shortNames"])).map(|name| text(name).to_lowercase());
                        Resource {
                            api_version: api_version.trim_start_matches('/').to_owned(),
                            names: names.flat_map(|name| [format!("{name}.{group_name}"), name]).collect(),
                            plural: text(&resource["resource"]).to_owned(),
                            namespaced: resource["scope"] == "Namespaced",
                        }
                    }));
                }
            }
        }
        *self.resources.lock().unwrap() = found;
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
