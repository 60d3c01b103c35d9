//! Writes a chart as a gzipped tar archive.

use std::io;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::Chart;
use deployer_core::error::{Error, Result};

impl Chart {
    /// A `.tgz` that loads as this chart, with any dependencies that were added. It is always the same bytes.
    pub fn to_archive(&self) -> Result<Vec<u8>> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        let packed = append(&mut tar, self, self.name()).and_then(|()| tar.into_inner()?.finish());
        packed.map_err(|cause| Error::io("pack the chart", Path::new(&self.origin), &cause))
    }
}

fn append(tar: &mut tar::Builder<impl io::Write>, chart: &Chart, folder: &str) -> io::Result<()> {
    for file in &chart.own_files {
        let data = file.read().map_err(io::Error::other)?;
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(data.len() as u64);
        tar.append_data(&mut header, format!("{folder}/{}", file.name), &*data)?;
    }
    // The number keeps their order, and keeps two versions of one subchart apart.
    for (number, subchart) in chart.subcharts.iter().enumerate() {
        append(tar, subchart, &format!("{folder}/charts/{number:03}-{}", subchart.name()))?;
    }
    Ok(())
}
