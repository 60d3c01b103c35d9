//! Notices when somebody else undoes each repair of an object, and slows the repairs down.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::report::ObjectId;

/// This many repairs in a row count as a fight. A person who tries something out causes fewer.
const FIGHT_FROM: u32 = 5;
/// If an object stays unchanged for this long after its pause, its count of repairs is reset.
const CALM: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// The objects of one Stack that were repaired lately.
#[derive(Default)]
pub(super) struct Fights(BTreeMap<ObjectId, Repairs>);

struct Repairs {
    count: u32,
    not_before: Instant,
    /// The field managers whose changes were undone.
    rivals: Vec<String>,
}

impl Fights {
    pub fn note_repair(&mut self, object: &ObjectId, rivals: &[String], now: Instant) {
        self.forget_calm(now);
        let count = self.0.get(object).map_or(0, |repairs| repairs.count).saturating_add(1);
        let doubled = |times: u32| Duration::from_secs(1 << times.min(16)).min(LONGEST_PAUSE);
        let not_before = now + count.checked_sub(FIGHT_FROM).map_or(Duration::ZERO, doubled);
        self.0.insert(object.clone(), Repairs { count, not_before, rivals: rivals.to_vec() });
    }

    /// When the object may be repaired next.
    pub fn turn_of(&self, object: &ObjectId, now: Instant) -> Instant {
        self.0.get(object).map_or(now, |repairs| repairs.not_before.max(now))
    }

    pub fn forget_calm(&mut self, now: Instant) {
        self.0.retain(|_, repairs| now < repairs.not_before + CALM);
    }

    /// When the next fight is over, unless its object changes again.
    pub fn next_calm(&self) -> Option<Instant> {
        self.fought().map(|(_, repairs)| repairs.not_before + CALM).min()
    }

    /// Names what is fought over, if anything is.
    pub fn describe(&self) -> Option<String> {
        let line = |(object, repairs): (&ObjectId, &Repairs)| match repairs.rivals.as_slice() {
            [] => format!("{object} keeps being changed or deleted"),
            rivals => format!("{object} keeps being changed by {}", rivals.join(" and ")),
        };
        let lines = Vec::from_iter(self.fought().map(line));
        let advice = "so repairs have slowed down; stop the other writer, or leave the field to it with `ignoreFields`";
        (!lines.is_empty()).then(|| format!("{}, {advice}", lines.join(", and ")))
    }

    fn fought(&self) -> impl Iterator<Item = (&ObjectId, &Repairs)> {
        self.0.iter().filter(|(_, repairs)| repairs.count >= FIGHT_FROM)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_end_with_the_fight() {
        let [fought, other] = ["a", "b"].map(|name| ObjectId::new("", "ConfigMap", Some("shop"), name));
        let (mut fights, mut now, mut pauses) = (Fights::default(), Instant::now(), Vec::new());
        for _ in 0..15 {
            fights.note_repair(&fought, &["rival".into()], now);
            assert_eq!(fights.turn_of(&other, now), now);
            pauses.push((fights.turn_of(&fought, now) - now).as_secs());
            now = fights.turn_of(&fought, now);
        }
        assert_eq!(pauses, [0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        assert!(fights.describe().unwrap().starts_with("ConfigMap/shop/a keeps being changed by rival"));

        fights.note_repair(&fought, &[], now + CALM);
        assert_eq!((fights.describe(), fights.next_calm()), (None, None));
    }
}
