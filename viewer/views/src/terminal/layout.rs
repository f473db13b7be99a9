//! Where each panel goes. Updating, loading and drawing all ask here, so they agree.

use std::ops::Range;

use rankscope_query::Grid;
use ratatui::layout::{Position, Rect};

use super::area::Area;
use super::scene::Scene;
use super::view::{Screen, View};

const TALLEST_ROW: usize = 10;
const ROOMY_HEIGHT: u16 = 36;
const ROOMY_WIDTH: u16 = 140;
const WIDEST_TEXT: u16 = 100;
/// Two traces must have their time axes in the same columns.
const SHARED_NAME_WIDTH: u16 = 13;

/// On a page of text.
pub fn text_width(view: &View) -> usize {
    view.size.width.saturating_sub(2).min(WIDEST_TEXT).into()
}

pub fn body(view: &View, scene: &Scene) -> Rect {
    ScreenLayout::of(view, scene).body
}

/// What every screen has.
pub struct ScreenLayout {
    pub header: Rect,
    /// Empty unless the trace is partial or has warnings. Two traces say that in their captions.
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
}

impl ScreenLayout {
    pub fn of(view: &View, scene: &Scene) -> Self {
        let mut body = Rect::from((Position::ORIGIN, view.size));
        let header = body.take_top(1);
        let footer = body.take_bottom((!view.is_figure).into());
        let meta = scene.subject.meta();
        let warns = !meta.complete || !meta.warnings.is_empty();
        let is_shared = view.panes > 1 && view.screen == Screen::Timeline;
        let banner = body.take_top((warns && !is_shared).into());
        Self { header, banner, body, footer }
    }
}

pub struct TimelineLayout {
    pub grid: Grid,
    /// These have the grid's columns; names go to their left.
    pub overview: Rect,
    pub axis: Rect,
    pub bars: Rect,
    pub charts: Rect,
    /// Names the trace, if there are two.
    pub caption: Rect,
    pub details: Rect,
    pub source: Rect,
    pub legend: Rect,
    /// How many rows would fit, and those on screen.
    pub room: usize,
    pub shown: Range<usize>,
    pub row_height: u16,
    /// The series that have a chart.
    pub series: Range<usize>,
    /// With its caption.
    pub chart_height: u16,
}

impl TimelineLayout {
    pub fn of(view: &View, scene: &Scene) -> Self {
        let mut rest = body(view, scene);
        let is_shared = view.panes > 1;
        // On a tiny screen the bars matter most.
        let cramped = rest.height < 12 && !view.is_figure;
        let roomy = view.size.height >= ROOMY_HEIGHT;
        let on_screen = |height: u16| if view.is_figure { 0 } else { height };
        let has_tall_legend = view.size.width < ROOMY_WIDTH || roomy || view.is_figure;
        let legend = rest.take_bottom(if cramped { 0 } else { 1 + u16::from(has_tall_legend) });
        let source_height = if view.shows_source && !cramped { rest.height / 3 } else { 0 };
        let source = rest.take_bottom(on_screen(source_height));
        let details = rest.take_bottom(on_screen(if cramped { 2 } else { 4 }));

        let names = if is_shared { SHARED_NAME_WIDTH } else { scene.rows.name_width };
        rest = rest.indented(names.into());
        rest.width = rest.width.saturating_sub(1);
        rest.take_top((roomy || view.is_figure).into());
        let overview = rest.take_top(on_screen(if cramped { 0 } else { 1 + u16::from(roomy) }));
        let axis = rest.take_top(2);

        let chart_height = if roomy { 3 } else { 2 };
        let all_series = scene.subject.timeline.series().len();
        let first = if is_shared { all_series } else { view.first_chart.min(all_series) };
        let count = (all_series - first).min((rest.height / 3 / chart_height).into());
        let charts = rest.take_bottom(count as u16 * chart_height);

        let pane_height = rest.height / view.panes.max(1) as u16;
        rest = Rect { y: rest.y + view.pane as u16 * pane_height, height: pane_height, ..rest };
        let caption = rest.take_top(is_shared.into());
        let (rows, room) = (scene.rows.all.len(), usize::from(rest.height));
        let row_height = (room / rows.max(1)).clamp(1, TALLEST_ROW);
        let visible = rows.min(room / row_height);
        let top = view.row.top.min(rows - visible);
        Self {
            grid: Grid { window: view.window, columns: rest.width.into() },
            overview,
            axis,
            bars: Rect { height: (visible * row_height) as u16, ..rest },
            charts,
            caption: Rect { x: 0, width: view.size.width, ..caption },
            details,
            source,
            legend,
            room,
            shown: top..top + visible,
            row_height: row_height as u16,
            series: first..first + count,
            chart_height,
        }
    }

    /// The coloured part of a row; the rest is left to the message lines.
    pub fn bar_height(&self) -> u16 {
        match self.row_height {
            low @ ..5 => low.div_ceil(2),
            // An odd height has a middle line for the names.
            tall => (tall / 2) | 1,
        }
    }

    fn above_bar(&self) -> u16 {
        (self.row_height - self.bar_height()) / 2
    }

    /// `None` for a row that is not on screen.
    pub fn bar(&self, row: usize) -> Option<Rect> {
        let place = self.shown.contains(&row).then(|| (row - self.shown.start) as u16)?;
        let y = self.bars.y + place * self.row_height + self.above_bar();
        Some(Rect { y, height: self.bar_height(), ..self.bars })
    }

    /// The row on a line of the screen.
    pub fn row_at(&self, y: u16) -> Option<usize> {
        let line = y.checked_sub(self.bars.y).filter(|&line| line < self.bars.height)?;
        Some(self.shown.start + usize::from(line / self.row_height))
    }

    /// The middle of a row's bar, in lines from the top of the bars; it may lie off screen.
    pub fn middle(&self, row: usize) -> f64 {
        let above = f64::from(self.above_bar()) + f64::from(self.bar_height()) / 2.0;
        (row as f64 - self.shown.start as f64) * f64::from(self.row_height) + above
    }
}
