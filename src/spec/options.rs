//! The options of a run, each declared once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::schema::Reads::{Outputs, Vars};
use super::schema::{ALL, INSTALLS};
use super::{Text, TextMap, declare, duration};
use crate::deployer::{App, ChartApp, ReleaseRef, Yaml};
use crate::error::{Error, Result};
use crate::generated::Regenerate;
use crate::plan::EarlierSteps;
use crate::readiness::{OutputField, WaitFor};
use crate::release::{OtherSteps, OwningStack};
use crate::saved_plan::SavedPlan;
use crate::sops::Keys;
use crate::spec::IgnoredField;

declare! {
    /// The options that the user has set. A value that did not parse is kept as an error, which `check` returns.
    ///
    /// `steps` are the kinds of step that take a group's keys, and `reads` is what their expressions may read.
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    struct Options {
        #[schemars(extend("steps" = ALL, "reads" = Outputs))]
        impl App<S>, ReleaseRef {
            /// The namespace of the release, and of the objects that name none. The default is the context's.
            namespace: Option<String> => namespace(namespace: impl Into<String>) = Some(namespace.into()),
            /// The time allowed for the whole run, with its retries, hooks and waiting. The default is 5 minutes.
            #[serde(deserialize_with = "duration")]
            #[schemars(with = "String")]
            timeout: Option<Duration> => timeout(timeout: Duration) = Some(timeout),
        }

        #[schemars(extend("steps" = INSTALLS, "reads" = Outputs))]
        impl App<S>, ReleaseRef {
            /// Deletes and creates an object whose immutable field changed, unless it holds data.
            recreate: bool => recreate() = true,
            /// Also deletes what holds data, such as claims, their owners, CRDs and Namespaces. A removal also
            /// deletes what earlier runs have kept.
            delete_data: bool => delete_data() = true,
            /// Takes over existing objects that belong to no release, including those that a hook would replace.
            adopt: bool => adopt() = true,
            /// Takes over a release that Helm left pending.
            recover: bool => recover() = true,
            /// Runs no hooks.
            no_hooks: bool => no_hooks() = true,
            /// Keeps this many revisions; 0 keeps all. The default is 10.
            history_max: Option<usize> => history_max(revisions: usize) = Some(revisions),
            /// A description for the revision that the run makes, such as a commit ID. Changing it does not cause a revision.
            description: Option<String> => description(text: impl Into<String>) = Some(text.into()),
        }

        #[schemars(extend("steps" = INSTALLS, "reads" = Outputs))]
        impl App<S> {
            /// Creates the namespace if it is missing. A stack's step does so by default.
            create_namespace: bool => create_namespace() = true,
            /// Returns only when every object is ready. A stack's step does so by default.
            wait: bool => wait_until_ready() = true,
            /// Waits for an object to meet a criterion, in place of the built-in rule for its kind. It is written as
            /// `KIND/NAME:condition=TYPE` or `KIND/NAME:jsonpath={.path}=VALUE`.
            #[serde(deserialize_with = "criteria")]
            #[schemars(with = "Vec<String>")]
            wait_for: Vec<Result<WaitFor>> => wait_for(criterion: WaitFor) += Ok(criterion),
            /// Asks the controllers of Gardener's extension resources to reconcile them, even if they are unchanged.
            reconcile: bool => reconcile() = true,
            /// Says that `Kind` or `Kind.group` follows the contract of Gardener's extension resources.
            contract_kinds: Vec<String> => contract_kind(kind: impl Into<String>) += kind.into(),
            /// Says whether a field that is not in the object's schema is an error, which is the default, or is dropped with a warning.
            #[serde(rename = "validate")]
            validation: Validation => validation(validation: Validation) = validation,
            /// Leaves a field to others once its object exists. It is written as `KIND:PATH` or `KIND/NAME:PATH`, as
            /// in `Deployment:spec.replicas`.
            #[serde(deserialize_with = "ignored_fields")]
            #[schemars(with = "Vec<String>")]
            ignore_fields: Vec<Result<IgnoredField>>
                => ignore_field(field: impl AsRef<str>) += IgnoredField::parse(field.as_ref()),
            /// Waits until ready. After a failure it goes back to the last deployed revision, or removes a first install.
            rollback_on_failure: bool => rollback_on_failure() = true,
            /// Makes a revision, and runs the upgrade hooks, although nothing changed.
            new_revision: bool => new_revision() = true,
            /// Removes the release and installs it anew, once the new inputs have rendered. Secrets and data stay.
            reinstall: bool => reinstall() = true,
        }

        #[schemars(extend("steps" = ALL, "reads" = Outputs))]
        impl App<S> {
            /// Waits for an object, and makes a field of it an output. The field is written as `KIND/NAME:.path`.
            /// In a stack file, the output of a command is written as `stdout` or `secretStdout`.
            #[serde(deserialize_with = "outputs")]
            #[schemars(with = "TextMap")]
            outputs: Vec<Result<OutputField>> => output_field(output: OutputField) += Ok(output),
        }

        #[schemars(extend("steps" = INSTALLS, "reads" = Vars))]
        impl App<S> {
            /// Leaves a deployed release alone, whatever the inputs, which are then not even read. A failed or
            /// pending one is an error.
            install_only: bool => install_only() = true,
        }

        #[schemars(extend("steps" = ["yaml"], "reads" = Vars))]
        impl Yaml {
            /// Sets only the given fields on objects that somebody else manages. The field manager is `deployer-fields`.
            fields_only: bool => fields_only() = true,
        }

        #[schemars(extend("steps" = ["yaml"], "reads" = Outputs))]
        impl Yaml {
            /// Writes as this field manager instead of `deployer`. A release cannot have this, because it always writes as `helm`.
            #[schemars(extend("requires" = "fieldsOnly"))]
            field_manager: Option<String> => field_manager(manager: impl Into<String>) = Some(manager.into()),
        }

        #[schemars(extend("steps" = ["chart"], "reads" = Outputs))]
        impl ChartApp {
            /// Starts from the values of the last revision. By default, a run uses only the values that it is given.
            reuse_values: bool => reuse_values() = true,
            /// Goes ahead without any values, although Helm last installed the release with values.
            reset_values: bool => reset_values() = true,
            /// Does not check the values against `values.schema.json`.
            skip_schema_validation: bool => skip_schema_validation() = true,
            /// Says what to do with the chart's `crds/` folder. By default its files are created and upgraded.
            crds: CrdPolicy => crds(policy: CrdPolicy) = policy,
        }

        #[schemars(extend("steps" = ["chart", "component"], "reads" = Outputs))]
        {
            /// Generates passwords and keys again. Give true for all of them, or a `SECRET[:KEY]`.
            #[serde(deserialize_with = "regenerate")]
            #[schemars(with = "AllOrSome")]
            regenerate: Regenerate,
        }

        #[serde(skip)]
        impl App<S>, ReleaseRef {
            /// Writes nothing, and reports what would happen, as validated by the server.
            dry_run: bool => dry_run() = true,
            /// Makes a dry run, and adds a diff to the report for each object that would change.
            diff: bool => diff() = true,
            /// Makes a dry run with diffs, and adds a plan to the report. You can save the plan, review it and follow
            /// it later in the same cluster.
            make_plan: bool => make_plan() = true,
            /// Does what `plan` shows. If the run would do anything else, it fails before any write.
            follows: Option<Arc<SavedPlan>> => follow_plan(plan: SavedPlan) = Some(Arc::new(plan)),
            /// Whether a status shows the values and the manifest unmasked, even where they hold secret inputs.
            show_secrets: bool,
            /// What the run's files may be decrypted with.
            keys: Keys,
            /// Present in the preview of a stack's step, on which the previews of later steps build.
            earlier_steps: Option<EarlierSteps>,
            /// Whether to finish the revision of a killed run that had the same inputs, in place of making another.
            resumes: bool,
            /// Whether to keep this run's Secrets, because data that stays elsewhere may need them.
            keep_secrets: bool,
            /// What a revision records of its patch layers, for its history.
            patch_digests: BTreeMap<String, String>,
            /// Whether the stack's masker is to learn all secrets of this run, as a command might print them.
            shares_secrets: bool,
            /// The name of the chart that helmfile wraps these plain objects in. A release of that chart counts as the
            /// same release.
            wrapping_chart: Option<String>,
            /// The stack that this run is a step of.
            stack: Option<OwningStack>,
            /// The steps that this run may hand objects to, or get objects from.
            other_steps: Option<Arc<dyn OtherSteps>>,
        }
    }
}

impl Options {
    /// Fails if an option is not valid, or two exclude each other.
    pub fn check(&self) -> Result<()> {
        self.wait_for.iter().try_for_each(|it| it.clone().map(drop))?;
        self.outputs.iter().try_for_each(|it| it.clone().map(drop))?;
        self.ignore_fields.iter().try_for_each(|it| it.clone().map(drop))?;
        let modes = [self.new_revision, self.install_only, self.reinstall];
        Err(Error::input(if modes.into_iter().filter(|is_on| *is_on).count() > 1 {
            "choose only one of a forced new revision, install-only and a reinstall"
        } else if self.reuse_values && self.reset_values {
            "values cannot be both reused and reset"
        } else if self.install_only && self.regenerate.is_asked() {
            "install-only leaves a release alone, so it cannot regenerate its values"
        } else if self.field_manager.as_deref() == Some("") {
            "the field manager's name is empty"
        } else {
            return Ok(());
        }))
    }
}

/// What to do about a field that an object's schema does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Validation {
    /// Fail, naming the field.
    #[default]
    Strict,
    /// Leave the field out, with a warning.
    Warn,
}

/// What to do with the files in a chart's `crds/` folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CrdPolicy {
    /// Create those that are missing, as Helm does.
    Create,
    /// Create or update them.
    #[default]
    Upgrade,
    /// Leave them all alone.
    Skip,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be true, false or names")]
enum AllOrSome {
    All(bool),
    One(String),
    Several(Vec<String>),
}

fn regenerate<'de, D: Deserializer<'de>>(input: D) -> Result<Regenerate, D::Error> {
    Ok(match AllOrSome::deserialize(input)? {
        AllOrSome::All(all) => Regenerate { all, targets: Vec::new() },
        AllOrSome::One(target) => Regenerate { all: false, targets: vec![target] },
        AllOrSome::Several(targets) => Regenerate { all: false, targets },
    })
}

fn criteria<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Result<WaitFor>>, D::Error> {
    Ok(Vec::<Text>::deserialize(input)?.iter().map(|text| text.parse_with(str::parse)).collect())
}

fn ignored_fields<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Result<IgnoredField>>, D::Error> {
    Ok(Vec::<Text>::deserialize(input)?.iter().map(|text| text.parse_with(IgnoredField::parse)).collect())
}

fn outputs<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Result<OutputField>>, D::Error> {
    let outputs = TextMap::deserialize(input)?;
    Ok(outputs.entries().map(|(name, field)| field.parse_with(|field| OutputField::new(name, field))).collect())
}
