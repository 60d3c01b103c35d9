//! A chart as Helm's release record holds it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::tree::Node;
use super::{Chart, File, UserValues};
use deployer_core::error::Result;
use deployer_fetch::without_secrets;

/// No Helm command reads the files of a record. Beyond this, storing them would be most of the time of an upgrade.
const MOST_FILE_BYTES: usize = 256 << 10;

impl Chart {
    /// The record's `chart` field. Its values hold the defaults of the subcharts that `user` leaves enabled.
    pub fn to_record(&self, user: &UserValues) -> Result<Value> {
        let root = Node::resolve(self, user, &mut Vec::new())?;
        let values = deployer_gotemplate::Value::from(root.defaults.clone()).to_json()?;
        let mut record = json!({"metadata": root.metadata(), "lock": self.lock});
        for list in ["/metadata/dependencies", "/lock/dependencies"] {
            let dependencies = record.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            for repository in dependencies.filter_map(|dependency| dependency.get_mut("repository")) {
                *repository = without_secrets(repository.as_str().unwrap_or_default()).into();
            }
        }
        record["values"] = values;
        let encoded = |file: &File| file.read().map(|data| BASE64_STANDARD.encode(data));
        let entry = |file: &File| Ok(json!({"name": file.name, "data": encoded(file)?}));
        record["templates"] = self.templates().map(entry).collect::<Result<_>>()?;
        if self.plain_files().map(File::size).sum::<usize>() <= MOST_FILE_BYTES {
            record["files"] = self.plain_files().map(entry).collect::<Result<_>>()?;
        }
        record["schema"] = self.file("values.schema.json").map(encoded).transpose()?.into();
        Ok(record)
    }
}
