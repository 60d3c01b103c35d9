//! Shows a run's events on standard error: live lines on a terminal, and otherwise a line for each change.

mod board;
mod screen;

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use deployer::Event;

use board::Board;
pub use board::bytes;
use screen::Screen;

/// Also how long something must be pending before it is drawn, which keeps quick runs from flickering.
const FRAME: Duration = Duration::from_millis(100);

/// Clones draw on the same lines.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Display>>);

struct Display {
    board: Board,
    /// Absent unless standard error is a terminal.
    screen: Option<Screen>,
    is_animated: bool,
}

impl Progress {
    pub fn new() -> Self {
        let screen = Screen::of_stderr();
        Self(Arc::new(Mutex::new(Display { board: Board::new(screen.is_some()), screen, is_animated: false })))
    }

    pub fn observe(&self, event: &Event) {
        let mut display = lock(&self.0);
        if let Some(line) = display.board.record(None, event) {
            display.erase();
            // A run does not fail for want of somebody to read its progress.
            let _ = anstream::stderr().write_all((line + "\n").as_bytes());
        }
        if display.screen.is_some() && !display.is_animated && !display.board.is_empty() {
            let shared = Arc::downgrade(&self.0);
            // A thread, so that the clock goes on while the runtime is busy.
            display.is_animated = std::thread::Builder::new().spawn(move || animate(&shared)).is_ok();
        }
    }

    /// Runs `print`, which writes to the terminal, with the live lines out of its way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        let mut display = lock(&self.0);
        display.erase();
        print()
    }

    /// Takes the live lines away, before the result or an error is printed.
    pub fn finish(&self) {
        let mut display = lock(&self.0);
        display.board.clear();
        display.erase();
    }
}

impl Display {
    fn erase(&mut self) {
        if let Some(screen) = &mut self.screen {
            screen.show(&[]);
        }
    }
}

/// A run that is interrupted never gets to call `finish`.
impl Drop for Display {
    fn drop(&mut self) {
        self.erase();
    }
}

fn animate(shared: &Weak<Mutex<Display>>) {
    for frame in 0.. {
        std::thread::sleep(FRAME);
        let Some(shared) = shared.upgrade() else { return };
        let Display { board, screen: Some(screen), is_animated } = &mut *lock(&shared) else { return };
        screen.show(&board.live_lines(Screen::size(), frame));
        if board.is_empty() {
            *is_animated = false;
            return;
        }
    }
}

fn lock(display: &Mutex<Display>) -> MutexGuard<'_, Display> {
    display.lock().unwrap_or_else(PoisonError::into_inner)
}
