//! What a stack may decrypt with, and which of its variables are secret.

use super::expression::has_expression;
use super::file;
use super::input::Reference;
use super::loaded::LoadedStack;
use super::vars::Given;
use super::{Stack, Step};
use crate::error::Error;
use crate::event::Observer;
use crate::mask::Masker;
use crate::sops::{Decryptor, Keys};
use crate::spec::StepSpec;

impl Stack {
    /// Adds an age key that decrypts SOPS files. Pass the text `AGE-SECRET-KEY-…`, or the content of a key file. The
    /// key is used even if the stack's [`Context`](crate::Context) forbids the keys of this machine.
    pub fn age_key(mut self, key: impl Into<String>) -> Self {
        self.given_keys.push(key.into());
        Self { resolved: None, ..self }
    }

    /// Masks the variable `name` in all output, as naming it in the file's `secretVars` does.
    pub fn secret_var(mut self, name: impl Into<String>) -> Self {
        self.vars.secret.push((name.into(), None));
        Self { resolved: None, ..self }
    }

    /// Works like [`var_text`](Self::var_text), with the text of the environment variable `variable`, which must not be
    /// empty. The value is masked in all output.
    pub fn var_env(self, name: impl Into<String>, variable: &str) -> Self {
        let name = name.into();
        let problem = match std::env::var(variable) {
            Ok(text) if !text.is_empty() => return self.give(Given::SecretText(name, text)),
            // That is what a CI system makes of a secret that does not exist.
            Ok(_) => "is empty",
            Err(std::env::VarError::NotPresent) => "is not set",
            Err(std::env::VarError::NotUnicode(_)) => "is not UTF-8 text",
        };
        // A shell turns `NAME=$PASSWORD` into the password, so the message does not quote `variable`.
        let error = Error::input(format!("the environment variable that was named for `{name}` {problem}"))
            .with_hint("give the name of the environment variable, with no `$` before it");
        self.give(Given::Value(name, Err(error)))
    }

    /// The keys for the files that the stack names.
    pub(super) fn keys(&self) -> Keys {
        self.given_keys.clone().allowing(self.context.decryption_keys, self.context.commands)
    }

    /// Starts with a masker that knows no secret yet, as the stack is about to be read anew.
    pub(super) fn with_new_decryptor(mut self) -> Self {
        self.decryptor = Decryptor::new(&self.keys(), &Masker::default());
        self.masker().add_plain_input(&String::from_utf8_lossy(&self.bytes));
        if self.options.tolerates_unset {
            self.decryptor = self.decryptor.tolerating_missing_keys();
        }
        self
    }

    /// Knows the secret variables, and what has been decrypted so far.
    pub(super) fn masker(&self) -> &Masker {
        self.decryptor.masker()
    }

    /// An observer that passes events on to `outer`, with the stack's secrets masked.
    pub(super) fn masking(&self, outer: &Observer) -> Observer {
        let (outer, masker) = (outer.clone(), self.masker().clone());
        Observer::new(move |event| outer.send(masker.mask_event(event))).hiding(self.masker().clone())
    }

    /// Whether `spec` names a file that has got placeholders, because there is no key for it.
    pub(super) fn names_locked_file(&self, spec: &StepSpec) -> bool {
        let locked = self.decryptor.locked_files();
        spec.references().iter().any(|(reference, _)| match reference {
            // The name may be that of a folder.
            Reference::File(name) | Reference::Manifests(name) => {
                locked.iter().any(|file| file.starts_with(&self.base.label(name)))
            }
            _ => false,
        })
    }
}

impl LoadedStack {
    /// Whether `step` may read placeholders, so that an error of its own may be their doing.
    pub(super) fn lacks_key_for(&self, step: &Step) -> bool {
        let lacks_any = !self.stack.decryptor.locked_files().is_empty();
        let Some(declared) = step.declaration().filter(|_| lacks_any) else { return false };
        (self.stack.resolved().is_ok_and(|resolved| resolved.has_placeholders) && has_expression(declared))
            || file::step_spec(declared, &self.scope).is_ok_and(|spec| self.stack.names_locked_file(&spec))
    }
}
