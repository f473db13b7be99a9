//! The terminal viewer.
//!
//! A key becomes an action (`keys`), which changes the view (`update`); the results that the view
//! needs are loaded (`scene`), and the two are drawn (`panels`).

mod clock;
mod error;
mod input;
mod keys;
mod layout;
mod palette;
mod panels;
mod scene;
mod tty;
mod update;
mod view;
mod viewer;
mod zoom;

use std::io::{self, IsTerminal};

use crossterm::event::Event;
use rankscope_trace::Trace;
use ratatui::layout::Size;

pub use error::ViewError;
use input::Input;
pub use palette::Palette;
use tty::Tty;
pub use viewer::{Outcome, Viewer};

/// Shows the trace until the user quits. From here on, SIGHUP, SIGINT, SIGQUIT and SIGTERM restore
/// the terminal and then end the process as they would have.
pub fn run(trace: &Trace, title: &str) -> Result<(), ViewError> {
    if !io::stdin().is_terminal() {
        return Err(ViewError::NotATerminal { stream: "standard input" });
    }
    if !io::stdout().is_terminal() {
        return Err(ViewError::NotATerminal { stream: "standard output" });
    }
    // The scan comes first: Ctrl-C can then interrupt it, and a damaged trace flashes no screen.
    let mut viewer = Viewer::open(trace, title, Palette::from_environment(), Size::ZERO)?;
    let mut tty = Tty::take().map_err(ViewError::Terminal)?;
    let input = Input::listen().map_err(ViewError::Terminal)?;
    loop {
        let (width, height) = crossterm::terminal::size().map_err(ViewError::Terminal)?;
        viewer.resize(Size { width, height })?;
        tty.draw(|frame| viewer.draw(frame.buffer_mut())).map_err(ViewError::Terminal)?;
        for event in input.wait().map_err(ViewError::Terminal)? {
            if let Event::Key(key) = event
                && viewer.press(key)? == Outcome::Quit
            {
                return Ok(());
            }
        }
    }
}
