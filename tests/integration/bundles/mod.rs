//! Bundles, with images that skopeo pushes and reads back.

mod library;
mod tags;

use serde_json::{Value, json};

use crate::sources::sha256;
use crate::support::{Cmd, Scratch};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub fn skopeo(scratch: &Scratch, args: &str) -> Cmd {
    scratch.command("skopeo", "--insecure-policy").args(args)
}

/// The manifest of `image` in a registry.
pub fn raw_manifest(scratch: &Scratch, image: &str) -> String {
    skopeo(scratch, &format!("inspect --raw --tls-verify=false docker://{image}")).ok().stdout
}

pub fn architectures(scratch: &Scratch, image: &str) -> Vec<Value> {
    let index: Value = serde_json::from_str(&raw_manifest(scratch, image)).unwrap();
    index["manifests"].as_array().unwrap().iter().map(|child| child["platform"]["architecture"].clone()).collect()
}

/// Has skopeo download all of `image`, which it checks against its digests.
pub fn pull(scratch: &Scratch, image: &str) {
    skopeo(scratch, &format!("copy --all --src-tls-verify=false docker://{image} oci:pulled:last")).ok();
}

/// Makes an image with content of its own, has skopeo push it as `image`, and gives its digest. It has an index if
/// it is for several architectures.
pub fn push_image(scratch: &Scratch, image: &str, architectures: &[&str], flags: &str) -> String {
    let blob = |media_type: &str, bytes: &[u8]| {
        scratch.write(format!("layout/blobs/sha256/{}", sha256(bytes)), bytes);
        json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len()})
    };
    let document = |media_type: &str, document: Value| blob(media_type, document.to_string().as_bytes());
    let manifest = |architecture: &&str| {
        let layers = [layer("shared by all"), layer(&format!("{image} on {architecture}"))];
        let ids = layers.each_ref().map(|layer| format!("sha256:{}", sha256(layer)));
        let config =
            json!({"os": "linux", "architecture": architecture, "rootfs": {"type": "layers", "diff_ids": ids}});
        let config = document("application/vnd.oci.image.config.v1+json", config);
        let layers = layers.map(|layer| blob("application/vnd.oci.image.layer.v1.tar", &layer));
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        let mut descriptor = document(MANIFEST, manifest);
        descriptor["platform"] = json!({"os": "linux", "architecture": architecture});
        descriptor
    };
    let top = match &architectures.iter().map(manifest).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => document(INDEX, json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": several})),
    };
    scratch.write("layout/index.json", json!({"schemaVersion": 2, "manifests": [top]}).to_string());
    scratch.write("layout/oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#);
    skopeo(scratch, &format!("copy --all --dest-tls-verify=false {flags} oci:layout docker://{image}")).ok();
    format!("sha256:{}", sha256(raw_manifest(scratch, image).as_bytes()))
}

fn layer(text: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    let mut layer = tar::Builder::new(Vec::new());
    layer.append_data(&mut header, "note.txt", text.as_bytes()).unwrap();
    layer.into_inner().unwrap()
}
