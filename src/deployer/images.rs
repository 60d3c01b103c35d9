//! The container images that an input would run.

use std::collections::BTreeSet;

use super::{ChartApp, ComponentApp, TemplateOptions, Yaml};
use crate::error::Result;
use crate::manifest::Object;
use crate::patch::{ImageRef, images_of};

impl Yaml {
    /// Returns the full names of the images that the patched objects use, in sorted order. It needs no cluster.
    pub async fn images(&self) -> Result<Vec<String>> {
        images_in(&self.install_objects(TemplateOptions::new()).await?)
    }
}

impl ComponentApp {
    /// Returns the full names of the images that the patched component uses, in sorted order. It needs no cluster.
    pub async fn images(&self) -> Result<Vec<String>> {
        images_in(&self.install_objects(TemplateOptions::new()).await?)
    }
}

impl ChartApp {
    /// Returns the full names of the images in the output of [`template`](Self::template), in sorted order.
    pub async fn images(&self, options: TemplateOptions) -> Result<Vec<String>> {
        images_in(&self.template_objects(options).await?)
    }
}

pub(crate) fn images_in(objects: &[Object]) -> Result<Vec<String>> {
    let mut images = BTreeSet::new();
    for object in objects {
        for image in images_of(object) {
            images.insert(ImageRef::parse(&image).map_err(|error| object.blame(error))?.to_string());
        }
    }
    Ok(Vec::from_iter(images))
}
