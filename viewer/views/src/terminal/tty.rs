//! Takes over the terminal, and gives it back however the viewer ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, panic};

use crossterm::style::{Print, ResetColor};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use rankscope_outputs::temporary;
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

/// Holds a whole frame, so that a signal's clean-up cannot land inside an escape sequence.
const FRAME_BYTES: usize = 1 << 22;

/// Clicks and drags. crossterm would also ask for every move, which floods a slow connection.
const MOUSE_ON: &str = "\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l";

static TAKEN: AtomicBool = AtomicBool::new(false);
static GUARDED: AtomicBool = AtomicBool::new(false);

pub struct Tty {
    /// Its own `drop` prints, which panics once the terminal is gone.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
}

impl Tty {
    pub fn take() -> io::Result<Self> {
        if !GUARDED.swap(true, Ordering::SeqCst) {
            temporary::before_ending_by_signal(restore_for_good)?;
            restore_on_panic();
        }
        let backend = CrosstermBackend::new(BufWriter::with_capacity(FRAME_BYTES, io::stdout()));
        let tty = Self { terminal: ManuallyDrop::new(Terminal::new(backend)?) };
        let mut stdout = io::stdout().lock();
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(stdout, EnterAlternateScreen, Clear(ClearType::All), Print(MOUSE_ON))?;
        Ok(tty)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    let mut stdout = io::stdout().lock();
    if TAKEN.swap(false, Ordering::SeqCst) {
        // These fail only when there is no terminal left to restore.
        let _ = terminal::disable_raw_mode();
        let _ = execute!(stdout, Print(MOUSE_OFF), ResetColor, LeaveAlternateScreen, cursor::Show);
    }
}

/// Standard output stays locked, so that no frame follows.
fn restore_for_good() {
    mem::forget(io::stdout().lock());
    restore();
}

/// Before the message is printed, or it would vanish with the alternate screen.
fn restore_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        restore();
        report(info);
    }));
}
