//! Gathers a run's report as it goes, tells the observer, and keeps secrets out of both.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Error;
use crate::event::{Event, Observer};
use crate::mask::Masker;
use crate::report::{Change, HookRun, Report};

pub(super) use crate::mask::MASK;

#[derive(Clone)]
pub(crate) struct Journal {
    report: Arc<Mutex<Report>>,
    observer: Observer,
    pub masker: Masker,
}

impl Journal {
    pub fn new(observer: Observer, dry_run: bool) -> Self {
        let mut report = Report::default();
        report.dry_run = dry_run;
        Self { report: Arc::new(Mutex::new(report)), masker: observer.masker().fork(), observer }
    }

    /// An observer whose warnings end up in the report, each once.
    pub fn observer(&self) -> Observer {
        let journal = self.clone();
        Observer::new(move |event| match event {
            Event::Warning(text) => journal.warn(text),
            other => journal.observer.send(journal.masker.mask_event(other)),
        })
        .hiding(self.masker.clone())
    }

    pub fn warn(&self, text: &str) {
        let text = self.mask(text);
        let mut report = self.lock();
        if !report.warnings.contains(&text) {
            report.warnings.push(text.clone());
            drop(report);
            self.observer.warn(text);
        }
    }

    pub fn record(&self, mut change: Change) {
        self.masker.mask_change(&mut change);
        self.lock().objects.push(change.clone());
        self.observer.send(Event::Object(change));
    }

    pub fn record_hook(&self, hook: HookRun) {
        self.lock().hooks.push(hook.clone());
        self.observer.send(Event::Hook(hook));
    }

    pub fn update(&self, change: impl FnOnce(&mut Report)) {
        change(&mut self.lock());
    }

    /// Returns the report so far. Its outputs are not masked, so the observer's masker learns the secrets in them.
    pub fn report(&self) -> Report {
        let mut report = self.lock().clone();
        report.masked_outputs = report.outputs.clone();
        report.masked_outputs.values_mut().for_each(|output| self.masker.mask_value(output));
        report.outputs.values().for_each(|output| self.observer.masker().learn_from(&self.masker, output));
        report
    }

    /// Notes the values of `object`, if it is a Secret, so that no message shows them.
    pub fn note_secrets_of(&self, object: &serde_json::Value) {
        self.masker.add_object(object);
    }

    /// Tells the observer every secret of this run.
    pub fn share_secrets(&self) {
        self.observer.masker().learn_all_from(&self.masker);
    }

    pub fn redact(&self, error: Error) -> Error {
        self.masker.mask_error(error)
    }

    pub fn mask(&self, message: &str) -> String {
        self.masker.mask_message(message)
    }

    fn lock(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
