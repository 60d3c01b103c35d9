//! What one render may use. Each limit is far above the needs of any real chart.

use std::cell::Cell;

use super::CallError;

/// How deeply `include`, `template` and `tpl` calls may nest.
pub(crate) const MAX_CALL_DEPTH: usize = 2_000;
/// How deeply blocks and parentheses may nest in a template's source.
pub(crate) const MAX_SYNTAX_DEPTH: usize = 1_000;
/// How deeply a value may nest when it is printed, compared, copied or encoded.
pub(crate) const MAX_VALUE_DEPTH: usize = 2_000;
/// How much work a render may do. A step is about 25 ns: an action, a call, a turn of a loop.
pub(crate) const MAX_STEPS: u64 = 100_000_000;
/// The size of any one string, and of all output together.
pub(crate) const MAX_TEXT_BYTES: usize = 128 << 20;
/// The memory that a render's values may hold at one time.
pub(crate) const MAX_MEMORY_BYTES: usize = 384 << 20;

/// Reading or writing this many bytes counts as one step.
pub(super) const BYTES_PER_STEP: usize = 16;

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
    static STEPS: Cell<u64> = const { Cell::new(0) };
}

// Values count themselves, so no function can forget to. They never leave their thread.
#[inline]
pub(super) fn hold(bytes: usize) {
    HELD.set(HELD.get().wrapping_add(bytes));
    spend(1 + bytes / BYTES_PER_STEP);
}

#[inline]
pub(super) fn release(bytes: usize) {
    HELD.set(HELD.get().wrapping_sub(bytes));
}

#[inline]
pub(super) fn spend(steps: usize) {
    STEPS.set(STEPS.get().saturating_add(steps as u64));
}

/// The readings of this thread's meters when a render began.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    last_step: u64,
    most_held: usize,
}

impl Budget {
    pub(super) fn start() -> Self {
        STEPS.set(0);
        Self { last_step: MAX_STEPS, most_held: HELD.get().saturating_add(MAX_MEMORY_BYTES) }
    }

    /// Fails if the budget is used up, or would be after taking `extra` more bytes.
    #[inline]
    pub(super) fn check(self, extra: usize) -> Result<(), CallError> {
        if STEPS.get() > self.last_step {
            Err(too_many_steps())
        } else if HELD.get().saturating_add(extra) > self.most_held {
            Err(too_much_memory())
        } else {
            Ok(())
        }
    }
}

#[cold]
fn too_many_steps() -> CallError {
    CallError::limit(format!("the templates take more than {} million steps", MAX_STEPS / 1_000_000))
}

#[cold]
fn too_much_memory() -> CallError {
    CallError::limit(format!("the templates need more than {} MiB of memory", MAX_MEMORY_BYTES >> 20))
}

/// Fails if a text of this many bytes is past the limit. Call it while building text from a value of unknown size.
#[inline]
pub(crate) fn check_text(bytes: usize) -> Result<(), CallError> {
    if bytes > MAX_TEXT_BYTES { Err(too_much_text()) } else { Ok(()) }
}

#[cold]
fn too_much_text() -> CallError {
    CallError::limit(format!("the templates make more than {} MiB of text", MAX_TEXT_BYTES >> 20))
}

/// Runs one level of a recursive walk over a value, passing it `depth + 1`.
///
/// It grows the stack as needed, and stops a value that holds itself, or that is huge because it holds the same
/// parts many times.
#[inline]
pub(crate) fn descend<T>(depth: usize, walk: impl FnOnce(usize) -> Result<T, CallError>) -> Result<T, CallError> {
    if depth >= MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    spend(4);
    if STEPS.get() > MAX_STEPS {
        return Err(too_many_steps());
    }
    with_stack(|| walk(depth + 1))
}

#[cold]
fn too_deep() -> CallError {
    CallError::limit(format!("a value holds itself, or nests more than {MAX_VALUE_DEPTH} levels deep"))
}

/// Runs `work` with room on the stack, whatever the size of the thread's own.
#[inline]
pub(super) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}
