//! Frees maps that hold themselves, which counting references never would.

use std::rc::{Rc, Weak};

use foldhash::HashMap;

use super::map::Shared;
use super::{Map, Value};

/// The maps that templates put other maps or lists into. Every cycle runs through one of them.
///
/// Dropping this cuts each cycle by emptying a map on it.
#[derive(Default)]
pub struct Cycles {
    watched: HashMap<usize, Weak<Shared>>,
    next_sweep: usize,
}

enum Visit {
    Enter(Value),
    Leave(usize),
}

impl Cycles {
    pub fn watch(&mut self, map: &Map) {
        if self.watched.len() >= self.next_sweep {
            self.watched.retain(|_, shared| shared.strong_count() > 0);
            self.next_sweep = 2 * self.watched.len() + 256;
        }
        self.watched.entry(map.address()).or_insert_with(|| Rc::downgrade(&map.shared));
    }
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Map(map) => Some(map.address()),
        Value::List(list) if !list.is_empty() => Some(list.as_ptr().addr()),
        _ => None,
    }
}

impl Drop for Cycles {
    fn drop(&mut self) {
        let roots = self.watched.values().filter_map(Weak::upgrade);
        let mut visits: Vec<_> = roots.map(|shared| Visit::Enter(Map::from_shared(shared).into())).collect();
        // By address: whether it is on the path being walked.
        let mut seen = HashMap::default();
        let mut in_cycles = Vec::new();
        while let Some(visit) = visits.pop() {
            let value = match visit {
                Visit::Enter(value) => value,
                Visit::Leave(address) => {
                    seen.insert(address, false);
                    continue;
                }
            };
            let Some(here) = address(&value) else { continue };
            match seen.get(&here) {
                Some(true) => in_cycles.push(value),
                Some(false) => {}
                None => {
                    seen.insert(here, true);
                    visits.push(Visit::Leave(here));
                    let enter = |child: &Value| address(child).map(|_| Visit::Enter(child.clone()));
                    match &value {
                        Value::Map(map) => visits.extend(map.entries().values().filter_map(enter)),
                        Value::List(list) => visits.extend(list.iter().filter_map(enter)),
                        _ => {}
                    }
                }
            }
        }
        while let Some(value) = in_cycles.pop() {
            match &value {
                Value::Map(map) => map.clear(),
                // A list cannot be changed: cut at the maps that it leads to.
                Value::List(list) if address(&value).and_then(|here| seen.remove(&here)).is_some() => {
                    in_cycles.extend(list.iter().cloned());
                }
                _ => {}
            }
        }
    }
}
