//! Gathers a run's report as it goes, tells the observer, and keeps secrets out of both.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::error::Error;
use crate::event::{Event, Observer};
use crate::report::{Change, HookRun, Report};

pub(super) const MASK: &str = "***";
/// A shorter value is masked only where it stands in quotes: `admin` or `5432` are also ordinary words.
const DISTINCTIVE_LENGTH: usize = 6;

#[derive(Clone)]
pub(crate) struct Journal {
    state: Arc<Mutex<State>>,
    observer: Observer,
}

#[derive(Default)]
struct State {
    report: Report,
    secrets: BTreeSet<String>,
    /// Names and namespaces, which a report shows anyway, and which Secrets often repeat.
    public: BTreeSet<String>,
}

impl Journal {
    pub fn new(observer: Observer, dry_run: bool) -> Self {
        let state = State { report: Report { dry_run, ..Report::default() }, ..State::default() };
        Self { state: Arc::new(Mutex::new(state)), observer }
    }

    /// An observer whose warnings end up in the report, each once.
    pub fn observer(&self) -> Observer {
        let journal = self.clone();
        Observer::new(move |event| match event {
            Event::Warning(text) => journal.warn(text),
            Event::Delayed(text) => journal.observer.send(Event::Delayed(journal.mask(text))),
            Event::Waiting { object, reason } => {
                journal.observer.send(Event::Waiting { object: object.clone(), reason: journal.mask(reason) });
            }
            other => journal.observer.send(other.clone()),
        })
    }

    pub fn warn(&self, text: &str) {
        let text = self.mask(text);
        let mut state = self.state();
        if !state.report.warnings.contains(&text) {
            state.report.warnings.push(text.clone());
            drop(state);
            self.observer.warn(text);
        }
    }

    pub fn record(&self, mut change: Change) {
        change.diff = change.diff.map(|diff| self.mask(&diff));
        change.reason = change.reason.map(|reason| self.mask(&reason));
        self.state().report.objects.push(change.clone());
        self.observer.send(Event::Object(change));
    }

    pub fn record_hook(&self, hook: HookRun) {
        self.state().report.hooks.push(hook.clone());
        self.observer.send(Event::Hook(hook));
    }

    pub fn update(&self, change: impl FnOnce(&mut Report)) {
        change(&mut self.state().report);
    }

    pub fn report(&self) -> Report {
        self.state().report.clone()
    }

    /// Notes the values of `object`, if it is a Secret, so that no message shows them.
    pub fn guard(&self, object: &Value) {
        let mut state = self.state();
        let names = ["name", "namespace"].into_iter().filter_map(|key| object["metadata"][key].as_str());
        state.public.extend(names.map(str::to_owned));
        if object["kind"] != "Secret" {
            return;
        }
        for encoded in object["data"].as_object().into_iter().flat_map(|data| data.values()).filter_map(Value::as_str) {
            let plain = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let forms = plain.iter().map(|plain| plain.trim()).chain([encoded]);
            state.secrets.extend(forms.filter(|form| !form.is_empty()).map(str::to_owned));
        }
    }

    pub fn redact(&self, error: Error) -> Error {
        error.redact(|text| self.mask(text))
    }

    pub fn mask(&self, text: &str) -> String {
        let state = self.state();
        let mut found: Vec<&String> =
            state.secrets.iter().filter(|secret| text.contains(*secret) && !state.public.contains(*secret)).collect();
        // A short secret may be a part of a long one.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        found.into_iter().fold(text.to_owned(), |text, secret| match secret.len() {
            DISTINCTIVE_LENGTH.. => text.replace(secret, MASK),
            _ => text.replace(&format!("\"{secret}\""), &format!("\"{MASK}\"")),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_masked_in_both_forms_and_words_are_not() {
        let journal = Journal::new(Observer::default(), false);
        let data = json!({"password": "aHVudGVyMjI=", "user": "YWRtaW4=", "host": "ZGF0YWJhc2U="});
        journal.guard(&json!({"kind": "Secret", "metadata": {"name": "database"}, "data": data}));
        assert_eq!(
            journal.mask(r#"database: hunter22, aHVudGVyMjI= and "admin" are for the administrator"#),
            r#"database: ***, *** and "***" are for the administrator"#
        );
    }
}
