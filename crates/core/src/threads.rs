//! Shares large work with a second thread, if the machine has a core to spare.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// With less input than this, starting a thread takes longer than it saves.
const WORTH_A_THREAD_BYTES: usize = 64 << 10;

/// Counted for the whole process, so that work which is nested or runs side by side starts no more threads than cores.
static SPARE_CORES: LazyLock<AtomicUsize> =
    LazyLock::new(|| AtomicUsize::new(thread::available_parallelism().map_or(0, |cores| cores.get() - 1)));

struct SpareCore;

impl SpareCore {
    fn take() -> Option<Self> {
        SPARE_CORES.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).ok().map(|_| Self)
    }
}

impl Drop for SpareCore {
    fn drop(&mut self) {
        SPARE_CORES.fetch_add(1, Ordering::Relaxed);
    }
}

/// Runs `here` on this thread and `there` on another. `bytes` is the size of the input of `there`. If that is small, or
/// if no core is spare, `there` runs on this thread after `here`.
pub fn join<A, B: Send>(bytes: usize, here: impl FnOnce() -> A, there: impl Fn() -> B + Sync) -> (A, B) {
    let Some(core) = (bytes >= WORTH_A_THREAD_BYTES).then(SpareCore::take).flatten() else {
        return (here(), there());
    };
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, || {
            let _core = core;
            there()
        });
        let own = here();
        match helper {
            Ok(helper) => (own, helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(_) => (own, there()),
        }
    })
}

/// Returns the results of `work` in the order of `items`, or the first failure in that order. No item is started after
/// a failure. `bytes` is the size of all items together.
pub fn try_map<'a, T: Sync, R: Send, E: Send>(
    bytes: usize,
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let stop = |_: &_| next.store(items.len(), Ordering::Relaxed);
        Vec::from_iter(places.map_while(|place| Some((place, work(items.get(place)?).inspect_err(stop)))))
    };
    let (own, others) = join(if items.len() > 1 { bytes } else { 0 }, take_turns, take_turns);
    let (mut own, mut others) = (own.into_iter().peekable(), others.into_iter());
    let in_order = (0..).map_while(|place| own.next_if(|(at, _)| *at == place).or_else(|| others.next()));
    in_order.map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_whichever_thread_made_them() {
        let numbers = Vec::from_iter(0..50_000);
        for bytes in [0, usize::MAX] {
            let texts = try_map(bytes, &numbers, |number| Ok::<_, ()>(number.to_string())).unwrap();
            assert!(texts.into_iter().eq(numbers.iter().map(ToString::to_string)));
        }
    }

    #[test]
    fn the_first_failure_is_reported_and_ends_the_work() {
        let numbers = Vec::from_iter(0..50_000);
        for bytes in [0, usize::MAX] {
            let started = AtomicUsize::new(0);
            let outcome = try_map(bytes, &numbers, |number| {
                started.fetch_add(1, Ordering::Relaxed);
                if *number < 20_000 { Ok(()) } else { Err(*number) }
            });
            assert_eq!(outcome, Err(20_000));
            assert!(started.into_inner() <= 20_002);
        }
    }
}
