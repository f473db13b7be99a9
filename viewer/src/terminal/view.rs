//! What the user has chosen to look at: plain data, changed by `update` alone.

use rankscope_analysis::timeline::Window;
use ratatui::layout::Size;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Timeline,
    Profile,
    Matrix,
    Help,
    Warnings,
}

impl Screen {
    pub const TABS: [Self; 3] = [Self::Timeline, Self::Profile, Self::Matrix];

    pub fn name(self) -> &'static str {
        match self {
            Self::Timeline => "Timeline",
            Self::Profile => "Profile",
            Self::Matrix => "Matrix",
            Self::Help => "Help",
            Self::Warnings => "Warnings",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Function,
    Site,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Bytes,
    Count,
}

/// The selected row of a list, and the first one on screen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Selection {
    pub row: usize,
    pub top: usize,
}

impl Selection {
    /// Moves within `rows`, and scrolls as little as keeps the row among the `visible`.
    pub fn moved(self, by: isize, rows: usize, visible: usize) -> Self {
        let visible = visible.max(1);
        let row = self.row.saturating_add_signed(by).min(rows.saturating_sub(1));
        let top = self.top.clamp((row + 1).saturating_sub(visible), row);
        Self { row, top: top.min(rows.saturating_sub(visible)) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct View {
    pub size: Size,
    pub screen: Screen,
    /// The last of [`Screen::TABS`] that was shown.
    pub tab: Screen,
    pub window: Window,
    pub cursor_ns: i64,
    pub lane: Selection,
    pub messages: bool,
    /// The first series that has a track; `None` hides the tracks.
    pub first_track: Option<usize>,
    pub grouping: Grouping,
    pub profile_row: Selection,
    pub measure: Measure,
    /// Row and column.
    pub matrix_cell: (usize, usize),
    /// The first line shown of the help or the warnings.
    pub page_top: usize,
}

impl View {
    pub fn new(window: Window, size: Size) -> Self {
        Self {
            size,
            screen: Screen::Timeline,
            tab: Screen::Timeline,
            window,
            cursor_ns: window.middle_ns(),
            lane: Selection::default(),
            messages: true,
            first_track: Some(0),
            grouping: Grouping::Function,
            profile_row: Selection::default(),
            measure: Measure::Bytes,
            matrix_cell: (0, 0),
            page_top: 0,
        }
    }
}
