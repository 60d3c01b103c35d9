//! Tells work on another thread that its caller has stopped waiting for it.

use std::cell::RefCell;
use std::sync::Weak;

use crate::error::{Error, ErrorKind, Result};

thread_local! {
    static CALLER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

/// Runs `work`, within which [`check`] fails once `caller` has been dropped.
pub fn scope<T>(caller: Weak<()>, work: impl FnOnce() -> T) -> T {
    let outer = CALLER.replace(Some(caller));
    let outcome = work();
    CALLER.set(outer);
    outcome
}

/// Fails if nobody waits for this thread's work. The error is a limit, since template functions swallow other kinds.
#[inline]
pub fn check() -> Result<()> {
    match CALLER.with_borrow(|caller| caller.as_ref().is_some_and(|caller| caller.strong_count() == 0)) {
        true => Err(Error::new(ErrorKind::Limit, "the run was cancelled")),
        false => Ok(()),
    }
}
