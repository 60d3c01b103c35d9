//! What a template can ask for beyond its settings: the cluster, the component's files, and generated passwords.
//!
//! A minijinja function cannot borrow the render's view of the cluster. So a function that needs an answer records its
//! question and stops the template. The template runs again once the answer is known.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Kwargs, Object, ObjectRepr, from_args};
use minijinja::{Environment, State, Value};
use serde_json::Value as Json;

use super::files::{FILES, Files, TEMPLATES};
use super::jinja::{self, JinjaResult, invalid};
use crate::chart::{ClusterView, release_numbers};
use crate::error::{Error, ErrorKind, Result, nearest};
use crate::gotemplate::{self, Call, Interceptor, sprig};
use crate::version::{Constraint, Version};

/// The globals through which a template asks the cluster.
pub(super) const ABOUT_THE_CLUSTER: [&str; 2] = ["cluster", "lookup"];

const MOST_QUESTIONS: usize = 500;
const PASSWORD_LENGTHS: RangeInclusive<usize> = 8..=1024;
const DEFAULT_PASSWORD_LENGTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Question {
    Version,
    Apis,
    HasApi(String),
    Lookup { api_version: String, kind: String, namespace: String, name: String },
    Password { name: String, length: usize },
}

/// The questions of one render.
#[derive(Clone, Debug, Default)]
pub(super) struct Questions(Arc<Mutex<Asked>>);

#[derive(Debug, Default)]
struct Asked {
    answers: BTreeMap<Question, Value>,
    open: Option<Question>,
}

impl Questions {
    pub fn add_to(&self, env: &mut Environment<'_>) {
        env.add_global("cluster", Value::from_object(Cluster(self.clone())));
        let questions = self.clone();
        env.add_function(
            "lookup",
            move |api_version: String, kind: String, namespace: String, name: Option<String>| {
                // An empty name, as from a setting, must not widen the question to a list.
                if name.as_deref() == Some("") {
                    return Err(invalid("lookup: the name is empty; leave it out to get a list"));
                }
                questions.ask(Question::Lookup { api_version, kind, namespace, name: name.unwrap_or_default() })
            },
        );
        let questions = self.clone();
        env.add_function("generate_password", move |name: String, options: Kwargs| {
            let length = options.get::<Option<usize>>("length")?.unwrap_or(DEFAULT_PASSWORD_LENGTH);
            options.assert_all_used()?;
            questions.password(name, length)
        });
    }

    fn password(&self, name: String, length: usize) -> JinjaResult<Value> {
        if !PASSWORD_LENGTHS.contains(&length) {
            let (least, most) = PASSWORD_LENGTHS.into_inner();
            return Err(invalid(format!("the length of a password must be from {least} to {most}")));
        }
        let clashes =
            |it: &Question| matches!(it, Question::Password { name: n, length: l } if *n == name && *l != length);
        if self.lock().answers.keys().any(clashes) {
            return Err(invalid(format!("the password `{name}` is generated with two different lengths")));
        }
        self.ask(Question::Password { name, length })
    }

    fn ask(&self, question: Question) -> JinjaResult<Value> {
        let mut asked = self.lock();
        let answer = asked.answers.get(&question).cloned();
        answer.ok_or_else(|| {
            asked.open.get_or_insert(question);
            invalid("the answer is not known yet")
        })
    }

    /// Answers the question that stopped a template. Returns whether there was one.
    pub fn answer_open(&self, cluster: &dyn ClusterView, interceptor: Option<&dyn Interceptor>) -> Result<bool> {
        let mut asked = self.lock();
        let Some(question) = asked.open.take() else { return Ok(false) };
        if asked.answers.len() == MOST_QUESTIONS {
            let message = format!("the templates ask for more than {MOST_QUESTIONS} objects, APIs and passwords");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let answer: Json = match &question {
            Question::Version => cluster.kube_version()?.into(),
            Question::Apis => cluster.api_versions()?.into(),
            Question::HasApi(api) => cluster.has_api(api)?.into(),
            Question::Lookup { api_version, kind, namespace, name } => {
                let found = cluster.lookup(api_version, kind, namespace, name)?;
                match name.as_str() {
                    "" => found["items"].as_array().cloned().unwrap_or_default().into(),
                    _ if found["metadata"].is_null() => Json::Null,
                    _ => found,
                }
            }
            Question::Password { name, length } => draw(name, *length, interceptor)?.into(),
        };
        asked.answers.insert(question, jinja::from_json(&answer));
        Ok(true)
    }

    /// The name and the value of each password so far.
    pub fn passwords(&self) -> Vec<(String, String)> {
        let password = |(question, answer): (&Question, &Value)| match question {
            Question::Password { name, .. } => Some((name.clone(), answer.as_str()?.to_owned())),
            _ => None,
        };
        self.lock().answers.iter().filter_map(password).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Asked> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Generates a password as if a chart had called `randAlphaNum`, so that the release keeps it in the same way.
fn draw(name: &str, length: usize, interceptor: Option<&dyn Interceptor>) -> Result<String> {
    let mut run = || sprig::random::alphanumeric(length);
    let (site, args) = (name.into(), [gotemplate::Value::Int(length as i64)]);
    let drawn = match interceptor {
        Some(interceptor) => interceptor.call(&Call::new("randAlphaNum", &args, &site), &mut run),
        None => run(),
    };
    Ok(drawn?.as_str().unwrap_or_default().to_owned())
}

#[derive(Debug)]
struct Cluster(Questions);

impl Object for Cluster {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let question = match key.as_str()? {
            "version" => Question::Version,
            "apis" => Question::Apis,
            _ => return None,
        };
        self.0.ask(question).ok()
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, args: &[Value]) -> JinjaResult<Value> {
        let argument = || from_args::<(&str,)>(args).map(|(text,)| text);
        match method {
            "has_api" => self.0.ask(Question::HasApi(argument()?.to_owned())),
            "version_matches" => {
                let (constraint, version) = (argument()?, self.0.ask(Question::Version)?);
                let matches = version_matches(version.as_str().unwrap_or_default(), constraint);
                matches.map(Value::from).map_err(|error| invalid(error.message()))
            }
            _ => Err(invalid(format!("`cluster` has no method {method}; it has has_api and version_matches"))),
        }
    }
}

/// A vendor's suffix, as in `v1.34.1-gke.2`, does not make the version a prerelease.
fn version_matches(version: &str, constraint: &str) -> Result<bool> {
    let numbers = release_numbers(version)?;
    let [major, minor, patch] = [0, 1, 2].map(|place| numbers.get(place).copied().unwrap_or(0));
    Ok(Constraint::parse(constraint)?.matches(&Version::new(major, minor, patch)))
}

/// Adds `read_file` and `list_files`, which see the component's `files/` folder.
pub(super) fn add_file_functions(env: &mut Environment<'_>, files: &Arc<Files>) {
    fn names(files: &Files) -> impl Iterator<Item = &str> {
        files.keys().filter_map(|path| path.strip_prefix(FILES))
    }
    let own = files.clone();
    env.add_function("read_file", move |state: &State, name: &str| {
        let Some(content) = own.get(&format!("{FILES}{name}")) else {
            let meant = name.strip_prefix(FILES).or_else(|| nearest(name, names(&own)));
            let help = match meant {
                _ if own.contains_key(&format!("{TEMPLATES}{name}")) => format!("; move it there from {TEMPLATES}"),
                Some(meant) => format!("; did you mean `{meant}`?"),
                None => String::new(),
            };
            return Err(invalid(format!("there is no `{name}` in the component's folder {FILES}{help}")));
        };
        jinja::pay_for(state, content.len())?;
        let text = str::from_utf8(content).map(|text| text.trim_start_matches('\u{feff}'));
        Ok(text.map_or_else(|_| Value::from_bytes(content.clone()), Value::from))
    });
    let own = files.clone();
    env.add_function("list_files", move |folder: Option<&str>| {
        let folder = folder.unwrap_or_default().trim_end_matches('/');
        let is_inside =
            |name: &&str| folder.is_empty() || name.strip_prefix(folder).is_some_and(|it| it.starts_with('/'));
        Value::from(names(&own).filter(is_inside).map(Value::from).collect::<Vec<_>>())
    });
}
