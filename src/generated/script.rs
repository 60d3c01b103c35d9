//! Renders the chart with chosen results for its draws, and notes the draws that it makes.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use super::draw::{Draw, DrawId, Kind, resalt, text_of};
use super::layers::Layers;
use super::places::Contents;
use super::{Pass, Request, certificates};
use crate::chart::{ClusterView, Rendered};
use crate::error::Result;
use crate::gotemplate::sprig::crypto::Pair;
use crate::gotemplate::sprig::time::Moment;
use crate::gotemplate::{Call, CallError, CallResult, Interceptor, Site, Str, Value};
use crate::mask::Masker;

const MOST_DRAWS: usize = 10_000;
/// A longer input is a whole file, whose checksum is shown so that a diff can explain a restart.
const LONGEST_SECRET_INPUT: usize = 4096;
/// In nanoseconds: 400 days, 13 hours, a minute and a second and a bit, so that every part of a time changes.
const TIME_SHIFT: i128 = (((400 * 24 + 13) * 60 + 1) * 60 + 1) * 1_000_000_000 + 111_111_111;

#[derive(Clone)]
pub(super) enum Choice {
    /// This result, whatever the arguments.
    Give(Value),
    /// The first of these hashes or ciphertexts that suits the arguments.
    Salted(Vec<String>),
    /// The first of these certificates that suits the key and the CA among the arguments.
    Certificate { candidates: Vec<Pair>, checks_issuer: bool },
}

pub(super) type Choices = HashMap<DrawId, Choice>;

/// What one render drew and computed.
#[derive(Default)]
pub(super) struct Trace {
    pub draws: Vec<Draw>,
    pub checksums: Vec<Checksum>,
    positions: HashMap<DrawId, usize>,
    counts: HashMap<Site, usize>,
    checksum_counts: HashMap<String, usize>,
    /// The time is the same in all renders, so that they differ only in their draws.
    now: Option<Value>,
    /// The CAs that were asked to sign, and whose keys are not known.
    keyless: Vec<String>,
}

/// One call of `sha256sum` or its kin.
pub(super) struct Checksum {
    pub input: Str,
    /// The result, before any alias.
    pub value: String,
    /// The result, and how often it was computed before. An alias for this is for one call, and not for all like it.
    pub id: String,
}

impl Trace {
    pub fn has_checksum(&self, value_or_id: &str) -> bool {
        self.checksums.iter().any(|checksum| checksum.value == value_or_id || checksum.id == value_or_id)
    }

    /// What stands for `draw` in this render.
    pub fn find(&self, draw: &Draw) -> Option<&Draw> {
        self.get(&draw.id, &draw.function)
    }

    fn get(&self, id: &DrawId, function: &str) -> Option<&Draw> {
        self.positions.get(id).map(|position| &self.draws[*position]).filter(|draw| draw.function == function)
    }
}

/// The output of one render, with the values that it generated.
pub(super) struct TracedRender {
    pub rendered: Rendered,
    pub trace: Trace,
    namespace: String,
    secrets: OnceCell<Contents>,
    everything: OnceCell<Contents>,
}

impl TracedRender {
    /// The keys of the Secrets.
    pub fn secrets(&self) -> &Contents {
        self.secrets.get_or_init(|| Contents::of_rendered(&self.rendered, &self.namespace, false))
    }

    /// The keys of the Secrets, and all other objects.
    pub fn everything(&self) -> &Contents {
        self.everything.get_or_init(|| Contents::of_rendered(&self.rendered, &self.namespace, true))
    }
}

/// What a render does about a draw for which nothing is chosen, and whose arguments have changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// It calls the function.
    Real,
    /// It only varies the result, which is enough to show the dependency and costs nothing.
    Probe,
    /// As a probe, and no checksum changes.
    ProbeWithFixedChecksums,
}

pub(super) struct Script<'a> {
    pub request: &'a Request<'a>,
    pub cluster: &'a dyn ClusterView,
    /// For some checksums, what they are to begin with instead. See the module `checksums`.
    pub aliases: BTreeMap<String, String>,
}

impl Script<'_> {
    pub fn first_render(&self) -> Result<TracedRender> {
        self.render_traced(Pass::Full, Mode::Real, &Trace::default(), &Choices::new())
    }

    /// Renders again with the draws of `traced`.
    pub fn repeat(&self, traced: &TracedRender) -> Result<TracedRender> {
        self.render_traced(Pass::Full, Mode::Real, &traced.trace, &Choices::new())
    }

    /// Renders with the draws of `traced` and the values of the last revision, if the chart still accepts those.
    pub fn with_earlier_values(&self, traced: &TracedRender) -> Option<TracedRender> {
        self.render_traced(Pass::TrialWithEarlierValues, Mode::Probe, &traced.trace, &Choices::new()).ok()
    }

    /// Renders with the draws of `traced`, of which those at `positions` are varied.
    pub fn probe(&self, traced: &TracedRender, positions: &[usize], mode: Mode) -> Result<TracedRender> {
        let draws = positions.iter().map(|position| &traced.trace.draws[*position]);
        let choices = draws.map(|draw| (draw.id.clone(), Choice::Give(draw.varied()))).collect();
        self.render_traced(Pass::Trial, mode, &traced.trace, &choices)
    }

    /// Renders with other results for the draws of `traced`, for the time and for the checksums of secrets.
    pub fn vary_everything(&self, traced: &TracedRender) -> Result<Rendered> {
        let values: Vec<&str> = traced.secrets().0.values().flat_map(Layers::iter).collect();
        let holds_secret = |input: &str| {
            values.iter().any(|value| input == *value || value.len() >= 4 && input.contains(value))
                || self.request.masker.finds_secret_in(&input.into())
        };
        let mut aliases = self.aliases.clone();
        for checksum in traced.trace.checksums.iter().filter(|checksum| holds_secret(&checksum.input)) {
            aliases.retain(|known, _| !known.starts_with(&checksum.value));
            aliases.insert(checksum.value.clone(), "z".repeat(checksum.value.len()));
        }
        let now = traced.trace.now.as_ref().and_then(Value::as_object::<Moment>);
        let earlier = Trace { now: now.map(|now| Value::object(now.plus(TIME_SHIFT))), ..Trace::default() };
        let choices = traced.trace.draws.iter().map(|draw| (draw.id.clone(), Choice::Give(draw.varied()))).collect();
        let script = Script { request: self.request, cluster: self.cluster, aliases };
        script.render_traced(Pass::Varied, Mode::Probe, &earlier, &choices).map(|traced| traced.rendered)
    }

    /// Renders with `choices`. A CA that has to sign, and whose key is not known, is made anew with all that it signed.
    pub fn render_keeping(&self, first: &TracedRender, mut choices: Choices) -> Result<TracedRender> {
        loop {
            let traced = self.render_traced(Pass::Full, Mode::Real, &first.trace, &choices)?;
            if traced.trace.keyless.is_empty() {
                return Ok(traced);
            }
            for choice in choices.values_mut() {
                if let Choice::Certificate { candidates, .. } = choice {
                    candidates.retain(|pair| !traced.trace.keyless.iter().any(|ca| *ca == *pair.certificate));
                }
            }
        }
    }

    pub fn render_traced(&self, pass: Pass, mode: Mode, earlier: &Trace, choices: &Choices) -> Result<TracedRender> {
        let masker = Some(self.request.masker).filter(|_| pass == Pass::Full);
        let (trace, callers) = Default::default();
        let interceptor = DrawInterceptor { earlier, choices, mode, aliases: &self.aliases, masker, trace, callers };
        let rendered = (self.request.render)(pass, self.cluster, &interceptor);
        let trace = interceptor.trace.into_inner();
        let (namespace, secrets, everything) = (self.request.namespace.to_owned(), OnceCell::new(), OnceCell::new());
        rendered.map(|rendered| TracedRender { rendered, trace, namespace, secrets, everything })
    }
}

/// Answers the calls of random functions during one render.
struct DrawInterceptor<'a> {
    earlier: &'a Trace,
    choices: &'a Choices,
    mode: Mode,
    aliases: &'a BTreeMap<String, String>,
    /// Present if the output may be shown.
    masker: Option<&'a Masker>,
    trace: RefCell<Trace>,
    callers: RefCell<Vec<Site>>,
}

impl Interceptor for DrawInterceptor<'_> {
    fn start(&self) {
        self.trace.take();
    }

    fn enter(&self, template: Site) {
        self.callers.borrow_mut().push(template);
    }

    fn leave(&self) {
        self.callers.borrow_mut().pop();
    }

    fn call(&self, call: &Call<'_>, run: &mut dyn FnMut() -> CallResult) -> CallResult {
        let result = match (call.name, Kind::of(call.name)) {
            (_, Some(kind)) => return self.draw(call, kind, run),
            ("now", _) => return self.now(run),
            ("sha1sum" | "sha256sum" | "sha512sum" | "adler32sum", _) => self.checksum(call, text_of(&run()?)),
            (name, _) if rewrites_text(name) => run()?,
            _ => return run(),
        };
        if let (Some(masker), Some(result)) = (self.masker, result.as_str()) {
            let inputs = call.args.iter().filter_map(Value::as_str);
            for input in inputs.filter(|input| (4..=LONGEST_SECRET_INPUT).contains(&input.len()) && *input != result) {
                masker.add_computation(input, result);
            }
        }
        Ok(result)
    }

    fn secrets(&self) -> Vec<String> {
        let secret_part = |draw: &Draw| Pair::of(&draw.result).map_or_else(|| draw.text(), |pair| pair.key.to_string());
        self.trace.borrow().draws.iter().map(secret_part).collect()
    }
}

impl DrawInterceptor<'_> {
    fn draw(&self, call: &Call<'_>, kind: Kind, run: &mut dyn FnMut() -> CallResult) -> CallResult {
        let mut trace = self.trace.borrow_mut();
        let position = trace.draws.len();
        if position == MOST_DRAWS {
            return Err(CallError::limit(format_args!("the templates generate more than {MOST_DRAWS} values")));
        }
        let count = trace.counts.entry(call.site()).or_default();
        let id = (call.site(), std::mem::replace(count, *count + 1));

        let chosen = self.choices.get(&id).and_then(|choice| choice.result_for(call));
        let keyless = certificates::signer(call).filter(|ca| ca.key.is_empty());
        let result = match (chosen, self.earlier.get(&id, call.name), keyless) {
            (Some(chosen), ..) => chosen,
            (_, Some(earlier), _) if earlier.has_args(call.args) => earlier.result.clone(),
            // A shuffled text stands for itself: its parts cannot be told from it, and need not be.
            (_, Some(earlier), _) if self.mode != Mode::Real && call.name == "shuffle" => earlier.result.clone(),
            (_, Some(earlier), _) if self.mode != Mode::Real => earlier.varied(),
            (_, Some(earlier), Some(ca)) => {
                trace.keyless.push(ca.certificate.to_string());
                earlier.result.clone()
            }
            _ => run()?,
        };
        trace.positions.insert(id.clone(), position);
        let (function, args, callers) = (call.name.to_owned(), call.args.to_vec(), self.callers.borrow().clone());
        trace.draws.push(Draw { id, kind, function, args, result: result.clone(), callers });
        Ok(result)
    }

    fn now(&self, run: &mut dyn FnMut() -> CallResult) -> CallResult {
        let mut trace = self.trace.borrow_mut();
        let now = trace.now.take().or_else(|| self.earlier.now.clone()).map_or_else(run, Ok)?;
        Ok(trace.now.insert(now).clone())
    }

    fn checksum(&self, call: &Call<'_>, computed: String) -> Value {
        let mut trace = self.trace.borrow_mut();
        let fixed = self.earlier.checksums.get(trace.checksums.len());
        let fixed = fixed.filter(|_| self.mode == Mode::ProbeWithFixedChecksums);
        let mut checksum = fixed.map_or(computed, |fixed| fixed.value.clone());
        let input = if let [Value::Str(input)] = call.args { input.clone() } else { Str::default() };
        let count = trace.checksum_counts.entry(checksum.clone()).or_default();
        let id = format!("{checksum}#{}", std::mem::replace(count, *count + 1));
        let alias = self.aliases.get(&id).or_else(|| self.aliases.get(&checksum));
        trace.checksums.push(Checksum { input, value: checksum.clone(), id });
        if let Some(alias) = alias.filter(|alias| alias.len() <= checksum.len()) {
            checksum.replace_range(..alias.len(), alias);
        }
        checksum.into()
    }
}

impl Choice {
    fn result_for(&self, call: &Call<'_>) -> Option<Value> {
        match self {
            Self::Give(value) => Some(value.clone()),
            Self::Salted(candidates) => candidates.iter().find_map(|earlier| resalt(call.name, call.args, earlier)),
            Self::Certificate { candidates, checks_issuer } => {
                candidates.iter().find(|pair| certificates::suits(pair, call, *checks_issuer)).cloned().map(Value::from)
            }
        }
    }
}

/// Whether the function can turn a secret into a text in which the masker would not recognise it.
fn rewrites_text(function: &str) -> bool {
    matches!(
        function,
        "b32dec" | "b32enc" | "b64dec" | "b64enc" | "urlquery" | "html" | "js" | "decryptAES" | "derivePassword"
    ) || matches!(
        function,
        "upper" | "lower" | "title" | "untitle" | "swapcase" | "camelcase" | "snakecase" | "kebabcase"
    ) || matches!(function, "trunc" | "substr" | "abbrev" | "nospace" | "replace" | "trimPrefix" | "trimSuffix")
        || function.contains("egexReplace")
}
