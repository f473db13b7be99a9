//! Where each panel goes. Updating, loading and drawing all ask here, so they agree.

use std::ops::Range;

use rankscope_query::Grid;
use ratatui::layout::{Position, Rect};

use super::scene::Scene;
use super::view::{Screen, View};

const TALLEST_LANE: usize = 10;
const ROOMY_HEIGHT: u16 = 36;
const ROOMY_WIDTH: u16 = 140;
/// Two traces must have their time axes in the same columns.
const SHARED_NAME_WIDTH: u16 = 13;

/// What every screen has.
pub struct Chrome {
    pub header: Rect,
    /// Empty unless the trace is partial or has warnings. Two traces say that in their captions.
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
}

impl Chrome {
    pub fn of(view: &View, scene: &Scene) -> Self {
        let mut body = Rect::from((Position::ORIGIN, view.size));
        let header = take_top(&mut body, 1);
        let footer = take_bottom(&mut body, (!view.is_figure).into());
        let meta = scene.subject.meta();
        let warns = !meta.complete || !meta.warnings.is_empty();
        let is_shared = view.pane.1 > 1 && view.screen == Screen::Timeline;
        let banner = take_top(&mut body, (warns && !is_shared).into());
        Self { header, banner, body, footer }
    }
}

pub struct TimelineLayout {
    pub grid: Grid,
    /// These have the grid's columns; names go to their left.
    pub overview: Rect,
    pub axis: Rect,
    pub lanes: Rect,
    pub tracks: Rect,
    /// Names the trace, if there are two.
    pub caption: Rect,
    pub details: Rect,
    pub source: Rect,
    pub legend: Rect,
    /// How many rows would fit, and those on screen.
    pub room: usize,
    pub shown: Range<usize>,
    pub lane_height: u16,
    /// The series that have a track.
    pub series: Range<usize>,
    /// With its caption.
    pub track_height: u16,
}

impl TimelineLayout {
    pub fn of(view: &View, scene: &Scene) -> Self {
        let (mut rest, (pane, panes)) = (Chrome::of(view, scene).body, view.pane);
        // On a tiny screen the lanes matter most.
        let (cramped, roomy) =
            (rest.height < 12 && !view.is_figure, view.size.height >= ROOMY_HEIGHT);
        let on_screen = |height: u16| if view.is_figure { 0 } else { height };
        let legend = take_bottom(
            &mut rest,
            if cramped {
                0
            } else {
                1 + u16::from(view.size.width < ROOMY_WIDTH || roomy || view.is_figure)
            },
        );
        let source_height = if view.shows_source && !cramped { rest.height / 3 } else { 0 };
        let source = take_bottom(&mut rest, on_screen(source_height));
        let details = take_bottom(&mut rest, on_screen(if cramped { 2 } else { 4 }));

        let names =
            if panes > 1 { SHARED_NAME_WIDTH } else { scene.rows.name_width }.min(rest.width);
        rest = Rect { x: names, width: rest.width.saturating_sub(names + 1), ..rest };
        take_top(&mut rest, (roomy || view.is_figure).into());
        let overview =
            take_top(&mut rest, on_screen(if cramped { 0 } else { 1 + u16::from(roomy) }));
        let axis = take_top(&mut rest, 2);

        let (track_height, all_series) =
            (if roomy { 3 } else { 2 }, scene.subject.timeline.series().len());
        let first = if panes > 1 { all_series } else { view.first_track.min(all_series) };
        let count = (all_series - first).min((rest.height / 3 / track_height).into());
        let tracks = take_bottom(&mut rest, count as u16 * track_height);

        let pane_height = rest.height / panes.max(1) as u16;
        rest = Rect { y: rest.y + pane as u16 * pane_height, height: pane_height, ..rest };
        let caption = take_top(&mut rest, (panes > 1).into());
        let (rows, room) = (scene.rows.all.len(), usize::from(rest.height));
        let lane_height = (room / rows.max(1)).clamp(1, TALLEST_LANE);
        let visible = rows.min(room / lane_height);
        let top = view.row.top.min(rows - visible);
        Self {
            grid: Grid { window: view.window, columns: rest.width.into() },
            overview,
            axis,
            lanes: Rect { height: (visible * lane_height) as u16, ..rest },
            tracks,
            caption: Rect { x: 0, width: view.size.width, ..caption },
            details,
            source,
            legend,
            room,
            shown: top..top + visible,
            lane_height: lane_height as u16,
            series: first..first + count,
            track_height,
        }
    }

    /// The coloured part of a lane; the rest is left to the message lines.
    pub fn bar_height(&self) -> u16 {
        match self.lane_height {
            low @ ..5 => low.div_ceil(2),
            // An odd height has a middle line for the names.
            tall => (tall / 2) | 1,
        }
    }

    /// `None` for a row that is not on screen.
    pub fn bar(&self, row: usize) -> Option<Rect> {
        let place = self.shown.contains(&row).then(|| (row - self.shown.start) as u16)?;
        let y =
            self.lanes.y + place * self.lane_height + (self.lane_height - self.bar_height()) / 2;
        Some(Rect { y, height: self.bar_height(), ..self.lanes })
    }

    /// The middle of a row's bar, in lines from the top of the lanes; it may lie off screen.
    pub fn middle(&self, row: usize) -> f64 {
        let above = f64::from((self.lane_height - self.bar_height()) / 2)
            + f64::from(self.bar_height()) / 2.0;
        (row as f64 - self.shown.start as f64) * f64::from(self.lane_height) + above
    }
}

pub fn take_top(area: &mut Rect, height: u16) -> Rect {
    let top = Rect { height: height.min(area.height), ..*area };
    *area = Rect { y: top.bottom(), height: area.height - top.height, ..*area };
    top
}

pub fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    let height = height.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}
