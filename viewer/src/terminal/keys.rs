//! The one table of keys, from which key handling, the help and the footer all follow.

use crossterm::event::KeyCode::{
    self, Char, Down, End, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::view::Screen::{self, Help, Matrix, Profile, Timeline, Warnings};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Quit,
    Show(Screen),
    NextTab,
    Back,
    /// In columns to the right.
    Sideways(isize),
    /// In rows down.
    Vertical(isize),
    Page(isize),
    Pan(i64),
    ZoomIn,
    ZoomOut,
    ZoomToCursor,
    ZoomToRun,
    ZoomToAll,
    NextCall,
    PreviousCall,
    ToggleMessages,
    NextTracks,
    ToggleGrouping,
    ToggleMeasure,
}

/// A line of the help.
pub struct Binding {
    pub keys: &'static [(KeyCode, Action)],
    /// `None` for all.
    pub screen: Option<Screen>,
    pub help: &'static str,
    /// For the footer, which has room for a few only.
    pub hint: Option<&'static str>,
}

const fn bind(
    screen: Option<Screen>,
    keys: &'static [(KeyCode, Action)],
    help: &'static str,
    hint: Option<&'static str>,
) -> Binding {
    Binding { keys, screen, help, hint }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Action::*;
    const TIME: Option<Screen> = Some(Timeline);
    &[
        bind(None, &[(Char('q'), Quit)], "quit", Some("quit")),
        bind(None, &[(Char('?'), Show(Help))], "this help", Some("help")),
        bind(None, &[(Char('1'), Show(Timeline)), (Char('2'), Show(Profile)), (Char('3'), Show(Matrix)), (Tab, NextTab)], "timeline, profile, matrix; the next of them", None),
        bind(None, &[(Char('w'), Show(Warnings))], "the trace's warnings", None),
        bind(None, &[(Esc, Back)], "leave the help or the warnings", Some("back")),
        bind(None, &[(Left, Sideways(-1)), (Right, Sideways(1)), (Char('h'), Sideways(-1)), (Char('l'), Sideways(1))], "move the cursor left, right", None),
        bind(None, &[(Up, Vertical(-1)), (Down, Vertical(1)), (Char('k'), Vertical(-1)), (Char('j'), Vertical(1))], "move up, down", None),
        bind(None, &[(PageUp, Page(-1)), (PageDown, Page(1))], "a page up, down", None),
        bind(None, &[(Home, Vertical(isize::MIN)), (End, Vertical(isize::MAX)), (Char('g'), Vertical(isize::MIN)), (Char('G'), Vertical(isize::MAX))], "the first row, the last", None),
        bind(TIME, &[(Char('+'), ZoomIn), (Char('-'), ZoomOut), (Char('='), ZoomIn)], "zoom in, out, around the cursor", Some("zoom")),
        bind(TIME, &[(Char('H'), Pan(-1)), (Char('L'), Pan(1))], "pan left, right", Some("pan")),
        bind(TIME, &[(Char('n'), NextCall), (Char('p'), PreviousCall)], "the next call, the previous", Some("next call")),
        bind(TIME, &[(Char('z'), ZoomToCursor)], "zoom to what is under the cursor", Some("zoom to call")),
        bind(TIME, &[(Char('0'), ZoomToRun)], "show the run, from MPI_Init to MPI_Finalize", Some("reset")),
        bind(TIME, &[(Char('a'), ZoomToAll)], "show all, with start-up and shutdown", None),
        bind(TIME, &[(Char('m'), ToggleMessages)], "message lines on, off", Some("messages")),
        bind(TIME, &[(Char('s'), NextTracks)], "further tracks of MPI's internal states, then none", None),
        bind(Some(Profile), &[(Char('t'), ToggleGrouping)], "by function, by call site", Some("by function or site")),
        bind(Some(Matrix), &[(Char('t'), ToggleMeasure)], "bytes, number of messages", Some("bytes or count")),
    ]
};

impl Binding {
    pub fn applies_to(&self, screen: Screen) -> bool {
        self.screen.is_none_or(|own| own == screen)
    }

    /// The names of its first keys.
    pub fn names(&self, most: usize) -> String {
        let name = |&(key, _): &(KeyCode, Action)| match key {
            Left => "←".to_owned(),
            Right => "→".to_owned(),
            Up => "↑".to_owned(),
            Down => "↓".to_owned(),
            PageUp => "PgUp".to_owned(),
            PageDown => "PgDn".to_owned(),
            other => other.to_string(),
        };
        self.keys.iter().take(most).map(name).collect::<Vec<_>>().join(" ")
    }
}

pub fn action(key: KeyEvent, screen: Screen) -> Option<Action> {
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        // In raw mode the terminal sends no SIGINT.
        return (key.code == Char('c')).then_some(Action::Quit);
    }
    let mut keys =
        BINDINGS.iter().filter(|line| line.applies_to(screen)).flat_map(|line| line.keys);
    keys.find(|(code, _)| *code == key.code).map(|&(_, action)| action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_hides_another() {
        for screen in [Timeline, Profile, Matrix, Help, Warnings] {
            for line in BINDINGS.iter().filter(|line| line.applies_to(screen)) {
                for &(code, meant) in line.keys {
                    assert_eq!(action(code.into(), screen), Some(meant));
                }
            }
        }
    }
}
