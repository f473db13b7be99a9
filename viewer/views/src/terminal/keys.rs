//! The one table of keys, from which key handling, the help and the footer all follow.

use crossterm::event::KeyCode::{
    self, BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right,
    Tab, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};
use itertools::Itertools;

use super::prompt::Purpose;
use super::view::Screen::{
    self, Findings, Fit, Flame, Help, Histogram, Matrix, Profile, Timeline, Warnings,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Quit,
    Show(Screen),
    NextTab(isize),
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
    /// Through the history of zooms and jumps.
    Revisit(isize),
    NextCall,
    PreviousCall,
    OtherEnd,
    NextMatch(isize),
    NextColouring(isize),
    /// By the sampled function, or by state again.
    ToggleCode,
    NextRows(isize),
    NextAggregate,
    ToggleMessages,
    TogglePath,
    ToggleSource,
    NextCharts,
    NextRank(isize),
    NextOtherRank(isize),
    NextDifference,
    /// The screen's own choice.
    Toggle,
    /// Shows the selected item in the timeline.
    Open,
    OtherTrace,
    Ask(Purpose),
}

impl Action {
    /// It depends on what lies under the cursor.
    pub fn needs_spot(self) -> bool {
        matches!(self, Self::ZoomToCursor | Self::NextCall | Self::PreviousCall | Self::OtherEnd)
    }

    /// It moves in the flame graph.
    pub fn needs_boxes(self) -> bool {
        matches!(self, Self::Sideways(_) | Self::Vertical(_) | Self::ZoomIn | Self::Open)
    }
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
        bind(None, &[(Char('1'), Show(Timeline)), (Char('2'), Show(Profile)), (Char('3'), Show(Matrix)), (Char('4'), Show(Histogram)), (Char('5'), Show(Findings)), (Char('6'), Show(Fit)), (Char('7'), Show(Flame))], "the screens in the top line", None),
        bind(None, &[(Tab, NextTab(1)), (BackTab, NextTab(-1))], "the next screen, the previous", None),
        bind(None, &[(Char('w'), Show(Warnings))], "the trace's warnings", None),
        bind(None, &[(Esc, Back)], "leave the help or the warnings", Some("back")),
        bind(None, &[(Left, Sideways(-1)), (Right, Sideways(1)), (Char('h'), Sideways(-1)), (Char('l'), Sideways(1))], "move the cursor left, right", None),
        bind(None, &[(Up, Vertical(-1)), (Down, Vertical(1)), (Char('k'), Vertical(-1)), (Char('j'), Vertical(1))], "move up, down", None),
        bind(None, &[(PageUp, Page(-1)), (PageDown, Page(1))], "a page up, down", None),
        bind(None, &[(Home, Vertical(isize::MIN)), (End, Vertical(isize::MAX)), (Char('g'), Vertical(isize::MIN)), (Char('G'), Vertical(isize::MAX))], "the first row, the last", None),
        bind(None, &[(Char('f'), Ask(Purpose::Filter))], "filter: a name or site, >1ms, <4K, peer=3, tag=7, ranks=0-3, !not", None),
        bind(None, &[(Char('v'), Ask(Purpose::Save)), (Char('V'), Ask(Purpose::Load))], "save this view to a file, load one", None),
        bind(None, &[(Char('e'), Ask(Purpose::Export))], "export this screen as SVG or PNG", None),
        bind(None, &[(Char('b'), OtherTrace)], "the other of two traces", None),
        bind(TIME, &[(Char('+'), ZoomIn), (Char('-'), ZoomOut), (Char('='), ZoomIn)], "zoom in, out, around the cursor; or the wheel, or drag", Some("zoom")),
        bind(TIME, &[(Char('c'), NextColouring(1)), (Char('C'), NextColouring(-1))], "colour by state, call, site, size, code, computation, wait cause", Some("colour")),
        bind(TIME, &[(Char('F'), ToggleCode)], "colour the computation by its function, on, off", Some("code")),
        bind(TIME, &[(Char('n'), NextCall), (Char('p'), PreviousCall)], "the next call, the previous", Some("call")),
        bind(TIME, &[(Char('z'), ZoomToCursor)], "zoom to what is under the cursor", Some("zoom to")),
        bind(TIME, &[(Char('u'), Revisit(-1)), (Char('U'), Revisit(1)), (Backspace, Revisit(-1))], "undo a zoom or a jump, redo it", Some("undo")),
        bind(TIME, &[(Char('r'), NextRows(1)), (Char('R'), NextRows(-1))], "rows by thread, fitted to the screen, node, rank, rank and threads", Some("rows")),
        bind(TIME, &[(Char('o'), OtherEnd)], "the message's other end, or whom the call waited for", Some("other end")),
        bind(TIME, &[(Char('/'), Ask(Purpose::Search))], "search for a call, with the words of a filter", Some("search")),
        bind(TIME, &[(Char(']'), NextMatch(1)), (Char('['), NextMatch(-1))], "the next match, the previous", None),
        bind(TIME, &[(Char('d'), NextAggregate)], "cells show the dominant colour, the share, the longest event", Some("summary")),
        bind(TIME, &[(Char('x'), TogglePath)], "the critical path on, off", Some("critical path")),
        bind(TIME, &[(Char('S'), ToggleSource)], "the source lines on, off", Some("source")),
        bind(TIME, &[(Char('H'), Pan(-1)), (Char('L'), Pan(1))], "pan left, right", Some("pan")),
        bind(TIME, &[(Char('0'), ZoomToRun)], "show the run, from MPI_Init to MPI_Finalize", Some("reset")),
        bind(TIME, &[(Char('a'), ZoomToAll)], "show all, with start-up and shutdown", None),
        bind(TIME, &[(Char('m'), ToggleMessages)], "message lines on, off", Some("messages")),
        bind(TIME, &[(Char('t'), Toggle)], "letters on the colours on, off", None),
        bind(TIME, &[(Char('s'), NextCharts)], "further tracks of MPI's internal states, then none", None),
        bind(Some(Profile), &[(Char('t'), Toggle)], "by MPI function, call site, function of the program, file", Some("by call, site, code or file")),
        bind(Some(Profile), &[(Enter, Open)], "find the call in the timeline, or the code in the flame graph", Some("find")),
        bind(Some(Matrix), &[(Char('t'), Toggle)], "bytes, number of messages", Some("bytes or count")),
        bind(Some(Matrix), &[(Char('c'), NextColouring(1))], "point-to-point messages, collectives, both", Some("messages or collectives")),
        bind(Some(Histogram), &[(Char('t'), Toggle)], "computation, calls, message sizes", Some("computation, calls or sizes")),
        bind(Some(Histogram), &[(Enter, Open)], "show the cell's largest in the timeline", Some("show largest")),
        bind(Some(Findings), &[(Enter, Open)], "show the evidence in the timeline", Some("show evidence")),
        bind(Some(Flame), &[(Char('+'), ZoomIn), (Char('-'), ZoomOut), (Enter, Open), (Char('z'), ZoomIn), (Char('='), ZoomIn)], "zoom to the selected box, out by one caller", Some("zoom")),
        bind(Some(Flame), &[(Char('0'), ZoomToRun)], "show all call paths", None),
        bind(Some(Flame), &[(Char('d'), NextDifference)], "the difference between two runs, two ranks, none", Some("difference")),
        bind(Some(Flame), &[(Char('S'), ToggleSource)], "the source with its times on, off; PgUp and PgDn scroll it", Some("source")),
        bind(Some(Flame), &[(Char('t'), Toggle)], "the filter's ranks together, the cursor's rank alone", Some("all or one")),
        bind(Some(Flame), &[(Char('r'), NextRank(1)), (Char('R'), NextRank(-1))], "the next of the filter's ranks, the previous", Some("rank")),
        bind(Some(Flame), &[(Char('o'), NextOtherRank(1)), (Char('O'), NextOtherRank(-1))], "the same for the rank that it is compared with", Some("other rank")),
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
            BackTab => "S-Tab".to_owned(),
            Backspace => "Bksp".to_owned(),
            Enter => "Enter".to_owned(),
            PageUp => "PgUp".to_owned(),
            PageDown => "PgDn".to_owned(),
            other => other.to_string(),
        };
        self.keys.iter().take(most).map(name).join(" ")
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
        for &screen in <Screen as strum::VariantArray>::VARIANTS {
            for line in BINDINGS.iter().filter(|line| line.applies_to(screen)) {
                for &(code, meant) in line.keys {
                    assert_eq!(action(code.into(), screen), Some(meant));
                }
            }
        }
    }
}
