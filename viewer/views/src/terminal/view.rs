//! What the user has chosen to look at: plain data, which a saved view holds.

use rankscope_profile::histogram::Quantity;
use rankscope_query::Window;
use rankscope_query::filter::Filter;
use rankscope_timeline::Colouring;
use ratatui::layout::Size;
use serde::{Deserialize, Serialize};

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $first:ident $(, $other:ident)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { #[default] $first $(, $other)* }

        impl Choice for $name {
            const ALL: &[Self] = &[Self::$first $(, Self::$other)*];
        }
    };
}

/// One of a few settings that a key steps through.
pub trait Choice: Copy + PartialEq + 'static {
    const ALL: &[Self];

    fn stepped(self, by: isize) -> Self {
        let at = Self::ALL.iter().position(|&it| it == self).unwrap_or(0);
        Self::ALL[(at as isize + by).rem_euclid(Self::ALL.len() as isize) as usize]
    }
}

choice!(Screen { Timeline, Profile, Matrix, Histogram, Findings, Fit, Help, Warnings });
choice!(Grouping { Function, Site });
choice!(Measure { Bytes, Count });
choice! {
    /// `Fitted` joins as many ranks in a row as it takes to show all.
    RowKind { Thread, Fitted, Node, Rank, RankWithThreads }
}
choice! {
    /// What a cell shows of all that it covers.
    Summary { Dominant, Share, Longest }
}

impl Choice for Colouring {
    const ALL: &[Self] =
        &[Self::State, Self::Function, Self::Site, Self::Size, Self::Computation, Self::WaitCause];
}

impl Choice for Quantity {
    const ALL: &[Self] = &[Self::Computation, Self::CallDuration, Self::MessageSize];
}

impl Screen {
    pub const TABS: [Self; 6] =
        [Self::Timeline, Self::Profile, Self::Matrix, Self::Histogram, Self::Findings, Self::Fit];

    pub fn name(self) -> String {
        format!("{self:?}")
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

/// Where the timeline was, to go back to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub window: Window,
    pub cursor_ns: i64,
    pub lane: usize,
}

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
    pub summary: Summary,
    pub filter: Filter,
    pub search: Filter,
    pub hides_messages: bool,
    pub shows_path: bool,
    pub shows_source: bool,
    /// States have their letters as well as their colours.
    pub shows_letters: bool,
    /// The first series that has a track; past the last, none has.
    pub first_track: usize,
    pub grouping: Grouping,
    pub measure: Measure,
    pub quantity: Quantity,
    /// In the profile or the findings.
    pub item: Selection,
    /// Row and column, in the matrix or the histogram.
    pub cell: (usize, usize),
    /// The first line shown of a page of text.
    pub page_top: usize,
    #[serde(skip)]
    pub size: Size,
    /// Which of how many traces this is a view of.
    #[serde(skip)]
    pub pane: (usize, usize),
    /// For a file: without the cursor and the hints.
    #[serde(skip)]
    pub is_figure: bool,
    /// Where a drag with the mouse began.
    #[serde(skip)]
    pub drag_from_ns: Option<i64>,
}

impl View {
    pub fn place(&self) -> Place {
        Place { window: self.window, cursor_ns: self.cursor_ns, lane: self.lane }
    }
}
