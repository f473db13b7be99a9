//! What the user has chosen to look at: plain data, which a saved view holds.

use rankscope_profile::Transfers;
use rankscope_profile::histogram::Quantity;
use rankscope_query::Window;
use rankscope_query::filter::Filter;
use rankscope_timeline::{Colouring, Position};
use rankscope_trace::Name;
use ratatui::layout::Size;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::area::Cell;

/// One of a few settings that a key steps through. The first is the default.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $first:ident $(, $other:ident)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { #[default] $first $(, $other)* }
    };
}

choice!(Screen { Timeline, Profile, Matrix, Histogram, Findings, Fit, Flame, Help, Warnings });
choice!(Grouping { Function, Site, Code, File });
choice!(Measure { Bytes, Count });
choice! {
    /// `Fitted` joins as many ranks in a row as it takes to show all.
    RowKind { Thread, Fitted, Node, Rank, RankWithThreads }
}
choice! {
    /// What a cell shows of all that it covers.
    Aggregate { Dominant, Share, Longest }
}
choice! {
    /// Whose samples the flame graph has. The last two are differences.
    FlameOf { ChosenRanks, Rank, Ranks, Runs }
}

pub fn step<T: VariantArray + Copy + PartialEq>(choice: &mut T, by: isize) {
    *choice = step_among(T::VARIANTS, *choice, by);
}

/// After the last comes the first.
pub fn step_among<T: Copy + PartialEq>(all: &[T], from: T, by: isize) -> T {
    let at = all.iter().position(|&choice| choice == from).unwrap_or(0);
    all[(at as isize + by).rem_euclid(all.len() as isize) as usize]
}

impl Screen {
    pub const TABS: [Self; 7] = [
        Self::Timeline,
        Self::Profile,
        Self::Matrix,
        Self::Histogram,
        Self::Findings,
        Self::Fit,
        Self::Flame,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The selected row of a list, and the first one on screen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// Boxes are named by their call paths, which outlast a change of the window or the ranks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlameView {
    pub of: FlameOf,
    /// What the cursor's rank is compared with; by default the next.
    pub other_rank: Option<u32>,
    /// The box that fills the width.
    pub zoom: Vec<Name>,
    pub selected: Vec<Name>,
    /// The line in the middle of the source, once the user has scrolled that.
    pub source_line: Option<u32>,
}

impl FlameView {
    pub fn select(&mut self, path: Vec<Name>) {
        (self.selected, self.source_line) = (path, None);
    }
}

/// The fields' names are the keys of a saved view.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub screen: Screen,
    /// The last of [`Screen::TABS`] that was shown.
    pub tab: Screen,
    pub window: Window,
    pub cursor_ns: i64,
    /// The cursor's thread, which lies in the selected row.
    pub lane: usize,
    pub row: Selection,
    pub rows: RowKind,
    pub colouring: Colouring,
    pub summary: Aggregate,
    pub filter: Filter,
    pub search: Filter,
    pub hides_messages: bool,
    pub shows_path: bool,
    pub shows_source: bool,
    /// States have their letters as well as their colours.
    pub shows_letters: bool,
    /// The first series that has a chart; past the last, none has.
    #[serde(rename = "first_track")]
    pub first_chart: usize,
    pub grouping: Grouping,
    pub measure: Measure,
    pub transfers: Transfers,
    pub quantity: Quantity,
    pub flame: FlameView,
    /// In the profile or the findings.
    pub item: Selection,
    /// In the matrix or the histogram.
    pub cell: Cell,
    /// The first line shown of a page of text.
    pub page_top: usize,
    #[serde(skip)]
    pub size: Size,
    /// Which of how many traces this is a view of.
    #[serde(skip)]
    pub pane: usize,
    #[serde(skip)]
    pub panes: usize,
    /// For a file: without the cursor and the hints.
    #[serde(skip)]
    pub is_figure: bool,
    /// Where a drag with the mouse began.
    #[serde(skip)]
    pub drag_from_ns: Option<i64>,
}

impl View {
    pub fn position(&self) -> Position {
        (self.lane, self.cursor_ns)
    }
}
