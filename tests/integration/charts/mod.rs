//! `deployer template`: loading charts, layering values, and printing what Helm prints.

mod capabilities;
mod downloads;
mod errors;
mod like_helm;
mod limits;
mod loading;
mod schemas;
mod unread;
mod values;

use crate::support::Scratch;

const CHART_YAML: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\n";

/// A scratch folder with the chart `app`, which has one template.
fn chart_with(template: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", CHART_YAML);
    scratch.write("app/templates/main.yaml", template);
    scratch
}

/// A .tgz of these files, whatever their paths.
fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, data) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(data.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        tar.append(&header, *data).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}
