//! For any two objects of a built-in kind: to ensure one and then the other gives what the other gives alone, or is
//! refused for an immutable field. A preview says the same, and a further run changes nothing.

use deployer::{Deployer, Report, Yaml};
use serde_json::Value;

use crate::support::{Space, block_on};

const PATTERNS: &str = include_str!("pairs.txt");

/// The patterns of whole objects, with the named ones put in.
pub(super) fn patterns() -> Vec<String> {
    let mut named: Vec<(String, String)> = Vec::new();
    let mut objects = Vec::new();
    for paragraph in PATTERNS.split("\n\n").filter(|paragraph| !paragraph.starts_with('#')) {
        let text = named.iter().fold(paragraph.replace('\n', " "), |text, (name, part)| text.replace(name, part));
        match text.split_once(" = ") {
            Some((name, part)) => named.push((format!("${name}"), part.to_owned())),
            None => objects.push(text),
        }
    }
    objects
}

/// The text that `pattern` gives. Each choice has its own number in `picks`, whether or not it is reached.
fn expand(pattern: &str, picks: &[usize]) -> String {
    let mut picks = picks.iter();
    // The open choices, each with its pick and its alternatives so far. The first stands for the whole text.
    let mut open = vec![(0, vec![String::new()])];
    for character in pattern.chars() {
        match character {
            '<' => open.push((*picks.next().unwrap(), vec![String::new()])),
            '|' => open.last_mut().unwrap().1.push(String::new()),
            '>' => {
                let (pick, alternatives) = open.pop().unwrap();
                open.last_mut().unwrap().1.last_mut().unwrap().push_str(&alternatives[pick % alternatives.len()]);
            }
            _ => open.last_mut().unwrap().1.last_mut().unwrap().push(character),
        }
    }
    open.remove(0).1.remove(0)
}

/// Two texts of a pattern that agree in about half of their choices.
pub(super) fn draw_pair(pattern: &str, dice: &mut fastrand::Rng) -> [String; 2] {
    let first: Vec<usize> = pattern.matches('<').map(|_| dice.usize(..)).collect();
    let second: Vec<usize> = first.iter().map(|pick| if dice.bool() { *pick } else { dice.usize(..) }).collect();
    [expand(pattern, &first), expand(pattern, &second)]
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    Release,
    /// A release whose first object another tool has made, and so holds too.
    Adopted,
}

struct Trial {
    space: Space,
    deployer: Deployer,
    mode: Mode,
}

impl Trial {
    fn ensure(&self, text: &str, name: &str) -> deployer::Result<Report> {
        block_on(self.deployer.ensure_yaml(self.input(text, name)))
    }

    fn input(&self, text: &str, name: &str) -> Yaml {
        let yaml = Yaml::new(text.replace("$NAME", name));
        if self.mode == Mode::Plain { yaml } else { yaml.name(name).adopt() }
    }

    /// The object in the cluster, without its name and what the server allocates.
    fn state(&self, report: &Report, name: &str) -> Value {
        let id = &report.objects[0].object;
        let mut object = self.space.get(&format!("{}.{}", id.kind, id.group), &id.name);
        let uid = object["metadata"]["uid"].as_str().unwrap().to_owned();
        strip(&mut object);
        serde_json::from_str(&object.to_string().replace(&uid, "UID").replace(name, "NAME")).unwrap()
    }

    /// Returns whether both objects are valid, and the one could be changed into the other.
    fn check(&self, [first, second]: &[String; 2], name: &str) -> Result<bool, String> {
        let (changed, fresh) = (format!("{name}-changed"), format!("{name}-fresh"));
        if self.mode == Mode::Adopted {
            let mut object: Value = serde_yaml::from_str(&first.replace("$NAME", &changed)).unwrap();
            object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
            self.space
                .kubectl("create --field-manager helm-controller --validate=false -f -")
                .stdin(object.to_string())
                .run();
        }
        let (Ok(_), Ok(alone)) = (self.ensure(first, &changed), self.ensure(second, &fresh)) else { return Ok(false) };
        let preview = block_on(self.deployer.ensure_yaml(self.input(second, &changed).dry_run()));
        let outcome = self.ensure(second, &changed);
        let action = |outcome: &deployer::Result<Report>| outcome.as_ref().ok().map(|report| report.objects[0].action);
        if action(&preview) != action(&outcome) {
            return Err(format!("the preview gave {preview:?}, and the run {outcome:?}"));
        }
        let report = match outcome {
            Err(error) if error.hint().is_some_and(|hint| hint.contains("immutable")) => return Ok(false),
            outcome => outcome.map_err(|error| format!("refused: {error}"))?,
        };
        let [got, wanted] = [self.state(&report, &changed), self.state(&alone, &fresh)];
        if got != wanted {
            let [got, wanted] = [got, wanted].map(|state| serde_yaml::to_string(&state).unwrap());
            return Err(similar::TextDiff::from_lines(&got, &wanted).unified_diff().to_string());
        }
        match self.ensure(second, &changed) {
            Ok(again) if !again.changed() => Ok(true),
            again => Err(format!("the next run gave {again:?}")),
        }
    }
}

fn strip(value: &mut Value) {
    const BY_SERVER: [&str; 12] = [
        "clusterIPs",
        "creationTimestamp",
        "deprecated.daemonset.template.generation",
        "finalizers",
        "generation",
        "healthCheckNodePort",
        "managedFields",
        "nodePort",
        "resourceVersion",
        "status",
        "uid",
        "ipFamilies",
    ];
    let is_allocated = |key: &str, value: &Value| match key {
        "clusterIP" => value != "None",
        // The server chooses between these two when it allocates the addresses.
        "ipFamilyPolicy" => value == "SingleStack" || value == "RequireDualStack",
        _ => value.as_str().is_some_and(|text| text.starts_with("kube-api-access-")),
    };
    match value {
        Value::Object(map) => {
            map.retain(|key, value| !BY_SERVER.contains(&key.as_str()) && !is_allocated(key, value));
            map.values_mut().for_each(strip);
        }
        Value::Array(list) => list.iter_mut().for_each(strip),
        _ => {}
    }
}

fn check_pairs(mode: Mode) {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut dice = fastrand::Rng::with_seed(setting("PROPTEST_RNG_SEED", 1) + mode as u64);
    // So many definitions, webhooks and Services would slow the other tests down.
    let cluster = Space::private();
    let (mut failures, mut compared, mut drawn) = (Vec::new(), 0, 0);
    for (number, pattern) in patterns().iter().enumerate() {
        let namespace = format!("pairs-{number}");
        cluster.apply(format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}} }}"));
        let space = cluster.in_namespace(&namespace);
        let deployer = block_on(async { Deployer::new(space.config()) }).unwrap();
        let trial = Trial { space, deployer, mode };
        let example = expand(pattern, &vec![0; pattern.len()]);
        trial.ensure(&example, "example").unwrap_or_else(|error| panic!("{example}\n{error}"));
        for case in 0..setting("PROPTEST_CASES", 2) {
            let pair = draw_pair(pattern, &mut dice);
            match trial.check(&pair, &format!("case-{case}")) {
                Ok(was_compared) => compared += usize::from(was_compared),
                Err(failure) => failures.push(format!("from {}\nto {}\n{failure}", pair[0], pair[1])),
            }
            drawn += 1;
        }
    }
    println!("{compared} of {drawn} pairs were compared");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(compared * 3 > drawn * 2, "only {compared} of {drawn} pairs were valid and could be changed");
}

#[test]
fn plain_objects_end_up_as_if_there_had_been_none_before() {
    check_pairs(Mode::Plain);
}

#[test]
fn a_releases_objects_end_up_as_if_there_had_been_none_before() {
    check_pairs(Mode::Release);
}

#[test]
fn adopted_objects_end_up_as_if_there_had_been_none_before() {
    check_pairs(Mode::Adopted);
}
