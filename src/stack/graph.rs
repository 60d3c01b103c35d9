//! The order of steps: checking it, drawing it, and running things in it.

use std::collections::{BTreeSet, HashMap};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Semaphore;

use super::{Step, StepStatus};
use crate::error::{Error, ErrorKind, Result};
use crate::yaml::node::suggest;

/// The status of all steps has to fit into one object.
pub(super) const MAX_STEPS: usize = 5000;

pub(super) fn too_many_steps() -> Error {
    Error::new(ErrorKind::Limit, format!("a stack has at most {MAX_STEPS} steps"))
}

/// For each step, the indexes of the steps that it needs.
pub(super) struct Graph(pub Vec<BTreeSet<usize>>);

impl Graph {
    /// Checks that names are unique, that each need names a step, and that there is no cycle.
    pub fn of(steps: &[Step]) -> Result<Self> {
        if let Some(extra) = steps.get(MAX_STEPS) {
            return Err(extra.place(too_many_steps()));
        }
        let (mut graph, mut places) = (Vec::new(), HashMap::new());
        for (place, step) in steps.iter().enumerate() {
            if places.insert(&step.name, place).is_some() {
                return Err(step.place(Error::input(format!("two steps are named `{}`", step.name))));
            }
        }
        for step in steps {
            let needs = step.needs.iter().map(|need| {
                places.get(&need.step).copied().ok_or_else(|| {
                    let error =
                        Error::input(format!("the step `{}` needs `{}`, which is not a step", step.name, need.step));
                    need.place(error).with_hint(suggest(&need.step, steps.iter().map(|step| step.name.as_str())))
                })
            });
            graph.push(needs.collect::<Result<_>>()?);
        }
        let graph = Self(graph);
        let Some(cycle) = graph.cycle() else { return Ok(graph) };
        let names: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&place| steps[place].name.as_str()).collect();
        let error = Error::input(format!("steps need each other in a cycle: {}", names.join(" → ")));
        let need = steps[cycle[0]].needs.iter().find(|need| need.step == names[1]);
        Err(need.into_iter().fold(error, |error, need| need.place(error)))
    }

    /// The graph of a status. A need that is not among `entries` is left out, and several may have one name.
    pub fn of_entries<'a>(entries: impl Iterator<Item = &'a StepStatus> + Clone) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        entries.clone().enumerate().for_each(|(place, entry)| places.entry(&entry.name).or_default().push(place));
        let needs =
            |entry: &StepStatus| entry.needs.iter().filter_map(|need| places.get(need)).flatten().copied().collect();
        Self(entries.map(needs).collect())
    }

    /// Each step after those that it needs, and otherwise as declared. Steps in or behind a cycle are left out.
    pub fn order(&self) -> Vec<usize> {
        let (mut order, mut unmet, dependents) = (Vec::new(), self.counts(), self.reversed().0);
        let mut ready: BTreeSet<_> = (0..unmet.len()).filter(|&step| unmet[step] == 0).collect();
        while let Some(next) = ready.pop_first() {
            order.push(next);
            ready.extend(meet(&dependents[next], &mut unmet));
        }
        order
    }

    /// How many steps each one needs.
    fn counts(&self) -> Vec<usize> {
        self.0.iter().map(BTreeSet::len).collect()
    }

    fn cycle(&self) -> Option<Vec<usize>> {
        let placed = BTreeSet::from_iter(self.order());
        let is_stuck = |step: &usize| !placed.contains(step);
        // Each stuck step needs another, so following them must come round.
        let mut path = vec![(0..self.0.len()).find(is_stuck)?];
        loop {
            let next = self.0[*path.last()?].iter().copied().find(is_stuck)?;
            if let Some(start) = path.iter().position(|&step| step == next) {
                return Some(path.split_off(start));
            }
            path.push(next);
        }
    }

    /// The graph for undoing: each step needs those that needed it.
    pub fn reversed(&self) -> Self {
        let mut reversed = vec![BTreeSet::new(); self.0.len()];
        for (step, needs) in self.0.iter().enumerate() {
            for &need in needs {
                reversed[need].insert(step);
            }
        }
        Self(reversed)
    }

    /// Starts each step as soon as all that it needs have ended, and gives it their results. Returns every result.
    pub async fn run<T, F: Future<Output = T>>(&self, start: impl Fn(usize, Vec<&T>) -> F) -> Vec<T> {
        let mut results: Vec<Option<T>> = self.0.iter().map(|_| None).collect();
        let (mut unmet, dependents) = (self.counts(), self.reversed().0);
        let mut waiting: BTreeSet<usize> = (0..self.0.len()).collect();
        let mut ready: Vec<usize> = waiting.iter().copied().filter(|&step| unmet[step] == 0).collect();
        let mut running = FuturesUnordered::new();
        loop {
            ready.retain(|step| waiting.remove(step));
            // Only a stored graph, pieced together from several versions of a stack, can have a cycle.
            if ready.is_empty() && running.is_empty() {
                ready.extend(waiting.pop_last());
            }
            for step in ready {
                let work = start(step, self.0[step].iter().filter_map(|&need| results[need].as_ref()).collect());
                running.push(work.map(move |result| (step, result)));
            }
            let Some((step, result)) = running.next().await else { return results.into_iter().flatten().collect() };
            results[step] = Some(result);
            ready = meet(&dependents[step], &mut unmet);
        }
    }

    /// As [`run`](Self::run), with at most `bound` steps at work.
    pub async fn run_bounded<T, F: Future<Output = T>>(
        &self,
        bound: usize,
        start: impl Fn(usize, Vec<&T>) -> F,
    ) -> Vec<T> {
        let turns = &Semaphore::new(bound.min(MAX_STEPS));
        self.run(|place, needs| {
            let work = start(place, needs);
            async move {
                let _turn = turns.acquire().await;
                work.await
            }
        })
        .await
    }

    /// A Mermaid flowchart, with each arrow labelled by the outputs that pass along it.
    pub fn to_mermaid(&self, steps: &[Step]) -> String {
        let mut lines = vec!["flowchart TD".to_owned()];
        // Nodes are numbered, since a name such as `end` is a keyword.
        lines.extend(steps.iter().enumerate().map(|(n, step)| format!("s{n}[\"{} ({})\"]", step.name, step.kind)));
        for (n, step) in steps.iter().enumerate() {
            for &m in &self.0[n] {
                let needs = step.needs.iter().filter(|need| need.step == steps[m].name);
                let outputs: BTreeSet<_> = needs.filter_map(|need| need.output.as_deref()).collect();
                let label = Vec::from_iter(outputs).join(", ");
                lines.push(if label.is_empty() {
                    format!("s{m} --> s{n}")
                } else {
                    format!("s{m} -->|\"{label}\"| s{n}")
                });
            }
        }
        lines.join("\n    ") + "\n"
    }
}

/// Notes that each of `dependents` has one need less. Returns those that have none left.
fn meet(dependents: &BTreeSet<usize>, unmet: &mut [usize]) -> Vec<usize> {
    dependents.iter().for_each(|&step| unmet[step] -= 1);
    dependents.iter().copied().filter(|&step| unmet[step] == 0).collect()
}
