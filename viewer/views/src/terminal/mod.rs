//! The terminal viewer.
//!
//! A key or a click becomes an action (`keys`, `mouse`), which changes the view (`update`). Other
//! threads read what the view needs (`load`, `job`) into a scene (`scene`), and whatever is there
//! is drawn (`draw`, `panels`).

mod area;
mod colour_key;
mod draw;
mod error;
mod export;
mod flames;
mod history;
mod input;
mod job;
mod keys;
mod layout;
mod load;
mod mouse;
mod panels;
mod panes;
mod prompt;
mod rows;
mod saved;
mod scene;
mod subject;
mod tty;
mod update;
mod view;
mod viewer;
mod zoom;

use std::io::{self, IsTerminal};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use ratatui::layout::Size;

pub use self::error::ViewError;
use self::input::Input;
pub use self::subject::Subject;
use self::tty::Tty;
pub use self::viewer::{Outcome, Viewer};
pub use crate::palette::Palette;

/// How long a frame waits for its data. After that it shows the last, and is drawn again later.
pub const PATIENCE: Duration = Duration::from_millis(6);

/// The terminal's, or the usual one if there is none.
pub fn size() -> Size {
    crossterm::terminal::size().unwrap_or((80, 24)).into()
}

pub fn require_terminal() -> Result<(), ViewError> {
    match (io::stdin().is_terminal(), io::stdout().is_terminal()) {
        (false, _) => Err(ViewError::NotATerminal { stream: "standard input" }),
        (_, false) => Err(ViewError::NotATerminal { stream: "standard output" }),
        _ => Ok(()),
    }
}

/// Shows the viewer until the user quits. `updates` replace its last trace, as a running job goes on.
/// From here on, SIGHUP, SIGINT, SIGQUIT and SIGTERM restore the terminal and then end the process
/// as they would have.
pub fn run(mut viewer: Viewer, updates: Option<Receiver<Subject>>) -> Result<(), ViewError> {
    require_terminal()?;
    let mut tty = Tty::take()?;
    let input = Input::listen()?;
    viewer.workers.waker = input.waker();
    loop {
        if let Some(subject) = updates.iter().flat_map(Receiver::try_iter).last() {
            viewer.panes.replace_last(subject);
        }
        viewer.resize(crossterm::terminal::size()?.into());
        if viewer.advance(PATIENCE)? == Outcome::Quit {
            return Ok(());
        }
        tty.draw(|frame| viewer.draw(frame.buffer_mut()))?;
        for event in input.wait(updates.is_some())? {
            viewer.receive(event);
        }
    }
}
