//! Hides the settings that a component declares as `secret`, where a revision is shown.

use serde_json::Value;

use super::record::Record;
use crate::component::{SECRET_SETTINGS, tell_secret};
use crate::mask::{MASK, Masker};

impl Record {
    /// The user's values, with a mask for each secret setting.
    pub fn shown_config(&self) -> Value {
        self.shown_configs(self).0
    }

    /// The values of this revision and of a `later` one. A secret setting that differs gets masks that differ.
    pub fn shown_configs(&self, later: &Self) -> (Value, Value) {
        let (mut before, mut after) = (self.config(), later.config());
        let mut pointers = [self.secret_settings(), later.secret_settings()].concat();
        pointers.sort();
        pointers.dedup();
        for pointer in pointers {
            let old = before.pointer_mut(&pointer).map(|value| std::mem::replace(value, MASK.into()));
            if let Some(new) = after.pointer_mut(&pointer) {
                *new =
                    if old.is_some_and(|old| old != *new) { format!("{MASK} (changed)") } else { MASK.into() }.into();
            }
        }
        (before, after)
    }

    /// Tells `masker` the secrets that the revision's own Secrets would not show it.
    pub fn tell_secrets(&self, masker: &Masker) {
        if let Some(provenance) = &self.provenance {
            provenance.secret_inputs.iter().for_each(|secret| masker.add_recorded_input(secret));
            return masker.add_every_string(&provenance.secrets.clone().into());
        }
        // Helm has dropped that list, as it does in a rollback.
        let config = std::cell::LazyCell::new(|| self.config());
        self.secret_settings().iter().filter_map(|it| config.pointer(it)).for_each(|it| tell_secret(masker, it));
    }

    /// As [`tell_secrets`](Self::tell_secrets), and also the values that are named as credentials are. That parses them.
    pub fn tell_secrets_and_credentials(&self, masker: &Masker) {
        self.tell_secrets(masker);
        masker.add_credentials_in(&self.config());
    }

    fn secret_settings(&self) -> Vec<String> {
        let metadata = self.chart_metadata();
        let listed = metadata["annotations"][SECRET_SETTINGS].as_str();
        listed.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
    }
}
