//! Dropping values of any depth in a bounded amount of stack.

use std::any::Any;
use std::cell::{Cell, RefCell};

const MAX_DEPTH: usize = 32;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static DEFERRED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Drops the contents of a list or map. What lies too deep is set aside, and dropped by the outermost call.
pub(super) fn dispose<T: 'static>(contents: T) {
    let depth = DEPTH.get();
    if depth >= MAX_DEPTH {
        HAS_DEFERRED.set(true);
        return DEFERRED.with_borrow_mut(|deferred| deferred.push(Box::new(contents)));
    }
    DEPTH.set(depth + 1);
    drop(contents);
    if depth == 0 && HAS_DEFERRED.get() {
        while let Some(contents) = DEFERRED.with_borrow_mut(Vec::pop) {
            drop(contents);
        }
        HAS_DEFERRED.set(false);
    }
    DEPTH.set(depth);
}
