//! Keeps the passwords, keys and certificates that a chart or component generates from one revision to the next.
//!
//! A *draw* is one call of a function such as `randAlphaNum` or `genCA`. A draw is known by where its result ends up,
//! such as a key of a Secret, and never by its order or its place in the templates. So the chart is rendered once with
//! new draws to see where each ends up. Then it is rendered again, and each draw is given the value that was there
//! before. All that the chart computes from that value follows by itself.

mod align;
mod certificates;
mod checksums;
mod draw;
mod former;
mod layers;
mod lookups;
mod memory;
mod places;
mod reach;
mod recall;
mod regenerate;
mod script;
mod tokens;

use std::collections::BTreeSet;

use serde_json::Value;

pub(crate) use certificates::is_renewal_due;
pub(crate) use former::EarlierRevision;
pub(crate) use memory::Memory;
pub(crate) use regenerate::Regenerate;

use crate::chart::{ClusterView, Document, Rendered};
use crate::error::Result;
use crate::gotemplate::Interceptor;
use crate::mask::Masker;
use former::EarlierValues;
use lookups::HidingView;
use places::Contents;
use reach::Reach;
use recall::Recall;
use script::{Script, TracedRender};

type Render<'a> = dyn Fn(Pass, &dyn ClusterView, &dyn Interceptor) -> Result<Rendered> + 'a;

/// A chart to render, and what is known of its release.
pub(crate) struct Request<'a> {
    pub render: &'a Render<'a>,
    pub cluster: &'a dyn ClusterView,
    /// Reads a Secret by namespace and name. Unlike a `lookup`, that does not make it an input of the release.
    pub read_secret: &'a dyn Fn(&str, &str) -> Result<Option<Value>>,
    pub namespace: &'a str,
    /// The revisions whose objects may be in the cluster, the newest first.
    pub earlier: &'a [EarlierRevision],
    pub regenerate: &'a Regenerate,
    pub masker: &'a Masker,
    /// Whether the outcome is to have `varied`.
    pub also_varies: bool,
}

/// What a render is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pass {
    /// Its output may be deployed.
    Full,
    /// Its output is only compared, so it needs no checks and no CRDs.
    Trial,
    /// A trial with the values of the newest earlier revision. It tells the chart's changes from the user's.
    TrialWithEarlierValues,
    /// A trial as the next revision. It shows what another run would render differently.
    Varied,
}

pub(crate) struct Outcome {
    pub rendered: Rendered,
    pub memory: Memory,
    /// The same with other draws, time, revision and checksums of secrets, if the chart accepts those.
    pub varied: Option<Rendered>,
    /// Whether a certificate was issued anew because of its age.
    pub renews: bool,
    /// The text of each hook whose Secret exists, and gets another generated value.
    pub changed_hooks: Vec<String>,
}

/// Renders the chart with the generated values that the release already has.
pub(crate) fn render(request: &Request<'_>) -> Result<Outcome> {
    let view = HidingView::new(request, true);
    let outcome = render_against(request, &view);
    // The Secret was hidden for nothing if its old certificate is not the chart's own, or the chart cannot do without.
    if view.has_hidden_for_renewal() && !outcome.as_ref().is_ok_and(|outcome| outcome.renews) {
        return render_against(request, &HidingView::new(request, false));
    }
    outcome
}

fn render_against(request: &Request<'_>, view: &HidingView<'_>) -> Result<Outcome> {
    let remembered = request.earlier.iter().filter_map(|revision| revision.memory.as_ref());
    let aliases = remembered.flat_map(|memory| memory.checksums.clone()).collect();
    let mut script = Script { request, cluster: view, aliases };
    let first = script.first_render()?;
    let vary = |script: &Script<'_>, traced: &TracedRender| {
        request.also_varies.then(|| script.vary_everything(traced).ok()).flatten()
    };
    let reach = Reach::find(&script, &first)?;
    request.regenerate.check_targets(reach.places())?;
    let is_takeover = request.earlier.iter().any(|revision| revision.memory.is_none());
    let may_adopt_checksums = is_takeover && !first.trace.checksums.is_empty() && !first.secrets().0.is_empty();
    if reach.places().next().is_none() && !may_adopt_checksums && script.aliases.is_empty() {
        return Ok(Outcome {
            varied: vary(&script, &first),
            rendered: first.rendered,
            memory: Memory::new(),
            renews: false,
            changed_hooks: Vec::new(),
        });
    }

    let former = EarlierValues::read(&script, &first, &reach, &view.hidden())?;
    let recall = Recall::find(request, &first, &reach, &former);
    let mut traced = script.render_keeping(&first, recall.choices.clone())?;

    let (untraceable, mut adopted) = (recall.untraceable(), BTreeSet::new());
    if !untraceable.is_empty() {
        adopted = checksums::adopt_in_secrets(&mut script, &traced, &former, &untraceable);
        traced = script.repeat(&traced)?;
    }
    recall.verify(&traced, &former, &adopted)?;

    traced = checksums::follow_secrets(&script, &first, traced, &reach)?;
    if may_adopt_checksums {
        traced = checksums::adopt_helms(&mut script, traced, &former)?;
    }
    let memory = remember(&script, &first, &traced, &reach);
    let changed_hooks = changed_hooks(&traced, &reach, &former, request.namespace);
    Ok(Outcome {
        varied: vary(&script, &traced),
        rendered: traced.rendered,
        memory,
        renews: recall.renews,
        changed_hooks,
    })
}

fn changed_hooks(traced: &TracedRender, reach: &Reach, former: &EarlierValues<'_>, namespace: &str) -> Vec<String> {
    let is_changed = |hook: &&Document| {
        let secrets = Contents::of_objects(&hook.objects().unwrap_or_default(), namespace, false);
        secrets.changed_in(&former.contents).any(|(changed, ..)| reach.places().any(|place| place == changed))
    };
    let hooks = traced.rendered.hooks.iter().filter(|hook| hook.may_hold_secrets());
    hooks.filter(is_changed).map(|hook| hook.text().to_owned()).collect()
}

/// Notes each draw that was found in the output, for the next revision and for the masker.
fn remember(script: &Script<'_>, first: &TracedRender, last: &TracedRender, reach: &Reach) -> Memory {
    let mut memory = Memory::new();
    for (index, draw) in first.trace.draws.iter().enumerate() {
        let places: BTreeSet<_> = reach.of(index).iter().map(|occurrence| occurrence.place.clone()).collect();
        if let Some(last) = last.trace.find(draw).filter(|_| !places.is_empty()) {
            last.tell(script.request.masker);
            memory.add(draw.signature(reach.has_drawn_input(index)), &last.result, places);
        }
    }
    memory.checksums = script.aliases.clone().into_iter().filter(|(it, _)| last.trace.has_checksum(it)).collect();
    memory
}
