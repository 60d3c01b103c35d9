//! What one render may use. Each limit is far above the needs of any real chart.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::CallError;

/// How often a template may `include` itself, as in Helm.
pub const MAX_INCLUDE_DEPTH: usize = 1_000;
/// How deeply `include`, `template`, `tpl`, blocks and parentheses may nest together while running.
pub const MAX_RUN_DEPTH: usize = 20_000;
/// How deeply blocks and parentheses may nest in a template's source.
pub const MAX_SYNTAX_DEPTH: usize = 10_000;
/// How many actions, arguments and pieces of text all templates may have together.
pub const MAX_SYNTAX_PARTS: usize = 2_000_000;
/// How many variables may be in scope at one place.
pub const MAX_VARIABLES: usize = 2_000;
/// How deeply a value may nest when it is printed, compared, copied or encoded.
pub const MAX_VALUE_DEPTH: usize = 2_000;
/// How much work a render may do. A step is about 25 ns: an action, a call, a turn of a loop.
pub const MAX_STEPS: usize = 100_000_000;
/// The size of any one string, and of all output together.
pub const MAX_TEXT_BYTES: usize = 64 << 20;
/// The memory that a render's values may hold at one time.
pub const MAX_MEMORY_BYTES: usize = 384 << 20;
/// Only one render of a process may hold more than this at a time. Many that run away together then need little more
/// memory than one.
const LARGE_RENDER_BYTES: usize = 32 << 20;

pub(super) const BYTES_PER_SYNTAX_PART: usize = 96;
/// Copying this many bytes counts as one step.
pub(super) const BYTES_PER_STEP: usize = 64;

const STACK_MARGIN: usize = 256 << 10;
const STACK_SEGMENT: usize = 4 << 20;

static LARGE_RENDER: Mutex<()> = Mutex::new(());

thread_local! {
    /// Present while this thread's render is the large one.
    static TURN: RefCell<Option<MutexGuard<'static, ()>>> = const { RefCell::new(None) };
    static HELD: Cell<usize> = const { Cell::new(0) };
    // These two set no bound while no render runs.
    static MOST_HELD: Cell<usize> = const { Cell::new(usize::MAX) };
    static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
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
    STEPS_LEFT.set(STEPS_LEFT.get().saturating_sub(steps));
}

#[cfg(test)]
pub(super) fn held() -> usize {
    HELD.get()
}

/// Holds this thread to the limits for as long as it lives.
pub(super) struct Budget {
    outer_steps: usize,
    outer_memory: usize,
    outer_is_large: bool,
}

impl Budget {
    pub(super) fn start() -> Self {
        let outer_is_large = TURN.with_borrow(Option::is_some);
        let most_held = HELD.get().saturating_add(if outer_is_large { MAX_MEMORY_BYTES } else { LARGE_RENDER_BYTES });
        Self { outer_steps: STEPS_LEFT.replace(MAX_STEPS), outer_memory: MOST_HELD.replace(most_held), outer_is_large }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        STEPS_LEFT.set(self.outer_steps);
        MOST_HELD.set(self.outer_memory);
        if !self.outer_is_large {
            TURN.take();
        }
    }
}

/// Fails if the budget is used up, or would be after taking `extra` more bytes.
#[inline]
pub(super) fn check_budget(extra: usize) -> Result<(), CallError> {
    if STEPS_LEFT.get() == 0 {
        Err(too_many_steps())
    } else if HELD.get().saturating_add(extra) > MOST_HELD.get() {
        become_large(extra)
    } else {
        Ok(())
    }
}

/// Waits until no other render is large, and then allows this one all of [`MAX_MEMORY_BYTES`].
#[cold]
fn become_large(extra: usize) -> Result<(), CallError> {
    if TURN.with_borrow(Option::is_some) {
        return Err(too_much_memory());
    }
    TURN.set(Some(LARGE_RENDER.lock().unwrap_or_else(PoisonError::into_inner)));
    MOST_HELD.set(MOST_HELD.get().saturating_add(MAX_MEMORY_BYTES - LARGE_RENDER_BYTES));
    check_budget(extra)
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
pub fn check_text(bytes: usize) -> Result<(), CallError> {
    if bytes > MAX_TEXT_BYTES { Err(too_much_text()) } else { Ok(()) }
}

#[cold]
fn too_much_text() -> CallError {
    CallError::limit(format!("the templates make more than {} MiB of text", MAX_TEXT_BYTES >> 20))
}

/// Fails if templates with this many actions, arguments and pieces of text are past the limit.
#[inline]
pub(super) fn check_syntax_parts(parts: usize) -> Result<(), CallError> {
    if parts > MAX_SYNTAX_PARTS { Err(too_many_parts()) } else { Ok(()) }
}

#[cold]
fn too_many_parts() -> CallError {
    CallError::limit(format!("the templates have more than {MAX_SYNTAX_PARTS} actions and arguments"))
}

/// Runs one level of a recursive walk over a value, passing it `depth + 1`.
///
/// It grows the stack as needed, and stops a value that holds itself, or that is huge because it holds the same
/// parts many times.
#[inline]
pub fn descend<T>(depth: usize, walk: impl FnOnce(usize) -> Result<T, CallError>) -> Result<T, CallError> {
    if depth >= MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    spend(4);
    check_budget(0)?;
    with_stack(|| walk(depth + 1))
}

#[cold]
fn too_deep() -> CallError {
    CallError::limit(format!("a value holds itself, or nests more than {MAX_VALUE_DEPTH} levels deep"))
}

/// Runs `work` with room on the stack, whatever the size of the thread's own.
#[inline]
pub(super) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    if stacker::remaining_stack().is_some_and(|room| room >= STACK_MARGIN) { work() } else { with_new_stack(work) }
}

#[cold]
#[inline(never)]
fn with_new_stack<T>(work: impl FnOnce() -> T) -> T {
    spend(1_000);
    stacker::grow(STACK_SEGMENT, work)
}
