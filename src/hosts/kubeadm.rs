//! kubeadm's configuration.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::nodes::items;
use super::payload::{Distribution, folder_of};
use super::quorum::{client_url, peer_url};
use super::settings::{CRI_SOCKET, overlaid};
use super::spec::{Endpoint, Host, Role, Spec};
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::entry;
use crate::yaml;

/// The kinds of document that can be overlaid.
pub(crate) const KINDS: [&str; 5] = [
    "ClusterConfiguration",
    "InitConfiguration",
    "JoinConfiguration",
    "KubeProxyConfiguration",
    "UpgradeConfiguration",
];
/// The file in the script's scratch folder that tells a joining host where the cluster is.
pub(super) const DISCOVERY: &str = "discovery.yaml";
/// What a control plane needs in order to talk to a separate etcd.
pub(super) const ETCD_CLIENT: [&str; 3] = [
    "/etc/kubernetes/pki/etcd/ca.crt",
    "/etc/kubernetes/pki/apiserver-etcd-client.crt",
    "/etc/kubernetes/pki/apiserver-etcd-client.key",
];

/// The token and the key with which hosts join, for one round of joins.
pub(super) struct JoinCredentials {
    pub id: String,
    pub secret: String,
    /// Encrypts the control plane's keys while they lie in the cluster.
    pub certificate_key: String,
}

impl JoinCredentials {
    pub fn new() -> Result<Self> {
        let mut bytes = [0; 43];
        aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::new(ErrorKind::Program, "cannot get random numbers"))?;
        let [id, secret, certificate_key] = [&bytes[..3], &bytes[3..11], &bytes[11..]].map(hex::encode);
        Ok(Self { id, secret, certificate_key })
    }

    fn token(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    pub fn secrets(&self) -> [String; 2] {
        [self.secret.clone(), self.certificate_key.clone()]
    }
}

pub(super) struct Kubeadm<'a> {
    pub spec: &'a Spec,
    pub distribution: &'a Distribution,
    pub endpoint: &'a Endpoint,
    /// Whether the cluster's own proxies check the API servers.
    pub has_proxies: bool,
    /// The hosts of a separate etcd.
    pub etcd: Vec<IpAddr>,
}

impl Kubeadm<'_> {
    pub fn init(&self, host: &Host, ip: IpAddr, credentials: &JoinCredentials) -> String {
        let init = json!({
            // kubeadm insists on making a token. Nobody joins with this one.
            "bootstrapTokens": [{"token": credentials.token(), "ttl": "1m"}],
            "certificateKey": credentials.certificate_key,
            "skipPhases": self.absent_addons(),
        });
        self.for_control_plane(host, ip, init)
    }

    /// For single phases on a control plane that runs.
    pub fn control_plane(&self, host: &Host, ip: IpAddr) -> String {
        self.for_control_plane(host, ip, json!({}))
    }

    fn for_control_plane(&self, host: &Host, ip: IpAddr, mut init: Value) -> String {
        (init["localAPIEndpoint"], init["nodeRegistration"]) = (self.api_endpoint(ip), registration(host, ip));
        let mut documents = vec![self.document("InitConfiguration", init), self.cluster()];
        if let Some(overlay) = self.spec.kubeadm.get("KubeProxyConfiguration") {
            let base = json!({"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"});
            documents.push(overlaid(base, Some(overlay)));
        }
        stream(&documents)
    }

    /// The phases that would install what the bundle has no image for.
    fn absent_addons(&self) -> Vec<String> {
        let absent = ["kube-proxy", "coredns"].into_iter().filter(|part| !self.distribution.images.contains_key(part));
        absent.map(|part| format!("addon/{part}")).collect()
    }

    /// An upgrade writes the manifests anew, so it needs the patches that they were first written with.
    pub fn upgrade(&self) -> String {
        let of = |kind: &str| {
            let overlay = self.spec.kubeadm.get(kind).unwrap_or(&Value::Null);
            let ignored = items(&overlay["nodeRegistration"]["ignorePreflightErrors"]);
            json!({"patches": overlay["patches"], "ignorePreflightErrors": ignored})
        };
        let mut upgrade = json!({"apply": of("InitConfiguration"), "node": of("JoinConfiguration")});
        // 1.31 has no such phases, and leaves an addon alone that it does not find.
        if !self.distribution.version.starts_with("v1.31.") {
            ["apply", "node"]
                .into_iter()
                .for_each(|command| upgrade[command]["skipPhases"] = json!(self.absent_addons()));
        }
        let mut document = self.document("UpgradeConfiguration", overlaid(json!({}), Some(&upgrade)));
        // We have checked the hosts already, and after a drain there may be no node for that Job.
        if let Some(Value::Array(ignored)) = document.pointer_mut("/apply/ignorePreflightErrors") {
            ignored.push("CreateJob".into());
        }
        stream(&[document])
    }

    pub fn join(&self, host: &Host, ip: IpAddr, credentials: &JoinCredentials) -> String {
        let mut join = json!({
            "discovery": {"file": {"kubeConfigPath": DISCOVERY}, "tlsBootstrapToken": credentials.token()},
            "nodeRegistration": registration(host, ip),
        });
        let mut overlay = self.spec.kubeadm.get("JoinConfiguration").cloned().unwrap_or(json!({}));
        if host.has(Role::ControlPlane) {
            join["controlPlane"] =
                json!({"localAPIEndpoint": self.api_endpoint(ip), "certificateKey": credentials.certificate_key});
        } else {
            overlay["controlPlane"] = Value::Null;
        }
        stream(&[overlaid(typed("JoinConfiguration", join), Some(&overlay))])
    }

    /// `authority` is as a kubeconfig holds it.
    pub fn discovery(&self, authority: &str) -> String {
        let cluster = json!({"server": format!("https://{}", self.endpoint), "certificate-authority-data": authority});
        yaml::to_string(&json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}))
    }

    /// For a host of a separate etcd. `peers` are all members, with this one, as `NAME=URL`.
    pub fn etcd_member(&self, host: &Host, ip: IpAddr, peers: &[String]) -> String {
        let state = if peers.len() > 1 { "existing" } else { "new" };
        let own = [("initial-cluster", peers.join(",")), ("initial-cluster-state", state.to_owned())];
        let mut cluster = self.document("ClusterConfiguration", self.common());
        let arguments = entry(&mut cluster, &["etcd", "local", "extraArgs"]);
        let theirs = arguments.as_array().cloned().unwrap_or_default();
        *arguments = own.into_iter().map(|(name, value)| json!({"name": name, "value": value})).chain(theirs).collect();
        let init = json!({"localAPIEndpoint": self.api_endpoint(ip), "nodeRegistration": registration(host, ip)});
        stream(&[typed("InitConfiguration", init), cluster])
    }

    /// As [`etcd_member`](Self::etcd_member), for one that has its data, and so knows its peers.
    pub fn running_etcd_member(&self, host: &Host, ip: IpAddr) -> String {
        self.etcd_member(host, ip, &[format!("{}={}", host.name(), peer_url(ip))])
    }

    /// The image and the user's settings for a member of etcd.
    pub fn etcd_settings(&self) -> Value {
        self.document("ClusterConfiguration", self.common())["etcd"]["local"].take()
    }

    pub fn cluster(&self) -> Value {
        let mut cluster = self.document("ClusterConfiguration", self.common());
        if !self.etcd.is_empty() {
            let ([ca, certificate, key], endpoints) = (ETCD_CLIENT, self.etcd_urls());
            cluster["etcd"] =
                json!({"external": {"endpoints": endpoints, "caFile": ca, "certFile": certificate, "keyFile": key}});
        }
        if self.has_proxies {
            // A server that is stopping then fails its checks, and goes on serving until the proxies have noticed.
            add_flag(entry(&mut cluster, &["apiServer", "extraArgs"]), "shutdown-delay-duration", "5s");
        }
        cluster
    }

    pub fn etcd_urls(&self) -> Vec<String> {
        let mut urls: Vec<_> = self.etcd.iter().copied().map(client_url).collect();
        urls.sort();
        urls
    }

    fn common(&self) -> Value {
        let Distribution { version, repository, images } = self.distribution;
        let image =
            |part| images.get(part).map(|image| json!({"imageRepository": folder_of(image), "imageTag": image.tag}));
        let cluster = json!({
            "clusterName": self.spec.name,
            "kubernetesVersion": version,
            "imageRepository": repository,
            "controlPlaneEndpoint": self.endpoint.to_string(),
            "networking": {"podSubnet": self.spec.pod_subnet, "serviceSubnet": self.spec.service_subnet},
            "dns": image("coredns"),
            "etcd": {"local": image("etcd")},
        });
        // Merging drops what is null.
        overlaid(json!({}), Some(&cluster))
    }

    fn api_endpoint(&self, ip: IpAddr) -> Value {
        json!({"advertiseAddress": ip, "bindPort": self.spec.api_port()})
    }

    fn document(&self, kind: &str, settings: Value) -> Value {
        overlaid(typed(kind, settings), self.spec.kubeadm.get(kind))
    }
}

/// Adds a flag to a list of `extraArgs`, unless the user has set it there.
fn add_flag(arguments: &mut Value, name: &str, value: &str) {
    let mut flags = items(arguments).to_vec();
    if flags.iter().all(|flag| flag["name"] != name) {
        flags.push(json!({"name": name, "value": value}));
    }
    *arguments = flags.into();
}

fn typed(kind: &str, mut settings: Value) -> Value {
    (settings["apiVersion"], settings["kind"]) = ("kubeadm.k8s.io/v1beta4".into(), kind.into());
    settings
}

fn registration(host: &Host, ip: IpAddr) -> Value {
    let mut registration =
        json!({"name": host.name(), "criSocket": CRI_SOCKET, "kubeletExtraArgs": [{"name": "node-ip", "value": ip}]});
    if host.has(Role::Worker) {
        registration["taints"] = json!([]);
    }
    registration
}

fn stream(documents: &[Value]) -> String {
    documents.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n")
}

/// The path of a setting that `wanted` has and `live` lacks. Go writes durations in a form of its own.
pub(super) fn first_difference(wanted: &Value, live: &Value) -> Option<String> {
    let duration = |value: &Value| value.as_str()?.parse::<jiff::SignedDuration>().ok();
    let is_left_out = live.is_null() && [json!(false), json!(""), json!([]), json!(0)].contains(wanted);
    match wanted {
        Value::Object(map) => {
            map.iter().find_map(|(key, value)| Some(format!(".{key}{}", first_difference(value, &live[key])?)))
        }
        Value::Array(items) if live.as_array().is_some_and(|live| live.len() == items.len()) => {
            (items.iter().enumerate())
                .find_map(|(place, item)| Some(format!("[{place}]{}", first_difference(item, &live[place])?)))
        }
        _ if wanted == live || is_left_out || duration(wanted).is_some_and(|it| Some(it) == duration(live)) => None,
        _ => Some(String::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::spec;
    use super::super::payload::tests::distribution;
    use super::*;

    fn documents(
        spec: &Spec,
        etcd: &[&str],
        make: impl Fn(&Kubeadm, IpAddr, &JoinCredentials) -> String,
    ) -> Vec<Value> {
        let (endpoint, etcd) =
            (Endpoint { host: "cp.example".into(), port: 443 }, etcd.iter().flat_map(|ip| ip.parse()));
        let kubeadm = Kubeadm {
            spec,
            distribution: &distribution(),
            endpoint: &endpoint,
            has_proxies: false,
            etcd: etcd.collect(),
        };
        let text = make(&kubeadm, [192, 0, 2, 1].into(), &JoinCredentials::new().unwrap());
        yaml::documents(&text, "kubeadm").unwrap().into_iter().map(|document| document.value).collect()
    }

    #[test]
    fn a_flag_of_ours_joins_the_users_flags_and_replaces_none() {
        let flag = |name, value| json!({"name": name, "value": value});
        let mut arguments = json!([flag("event-ttl", "2h")]);
        add_flag(&mut arguments, "shutdown-delay-duration", "5s");
        add_flag(&mut arguments, "event-ttl", "1h");
        assert_eq!(arguments, json!([flag("event-ttl", "2h"), flag("shutdown-delay-duration", "5s")]));
    }

    #[test]
    fn an_overlay_for_control_planes_does_not_make_a_worker_one() {
        let mut spec = spec("c w");
        spec.kubeadm
            .insert("JoinConfiguration".into(), json!({"controlPlane": {"localAPIEndpoint": {"bindPort": 7443}}}));
        let join = |place: usize| {
            documents(&spec, &[], |it, ip, credentials| it.join(&spec.hosts[place], ip, credentials)).remove(0)
        };
        assert_eq!(
            join(0)["controlPlane"]["localAPIEndpoint"],
            json!({"advertiseAddress": "192.0.2.1", "bindPort": 7443})
        );
        assert_eq!(join(1).get("controlPlane"), None);
    }

    #[test]
    fn a_separate_etcd_gets_the_overlay_for_etcd() {
        let mut spec = spec("c e");
        let argument = json!({"name": "quota-backend-bytes", "value": "1"});
        spec.kubeadm.insert("ClusterConfiguration".into(), json!({"etcd": {"local": {"extraArgs": [argument]}}}));
        let member =
            documents(&spec, &["2001:db8::2"], |it, ip, _| it.etcd_member(&spec.hosts[1], ip, &["a=b".into()]));
        assert_eq!(member[1]["etcd"]["local"]["extraArgs"][2], argument);
        let init = documents(&spec, &["2001:db8::2"], |it, ip, credentials| it.init(&spec.hosts[0], ip, credentials));
        assert_eq!(init[1]["etcd"]["external"]["endpoints"], json!(["https://[2001:db8::2]:2379"]));
        assert_eq!(init[1]["etcd"].get("local"), None);
    }

    #[test]
    fn defaults_and_spelling_are_no_difference() {
        let live = json!({"a": {"period": "8760h0m0s", "more": 1}, "list": [{"name": "x"}]});
        assert_eq!(first_difference(&json!({"a": {"period": "8760h", "off": false}}), &live), None);
        assert_eq!(first_difference(&json!({"list": [{"name": "y"}]}), &live).unwrap(), ".list[0].name");
    }
}
