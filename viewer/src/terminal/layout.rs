//! Where each panel goes. Updating, loading and drawing all ask here, so they agree.

use std::ops::Range;

use rankscope_analysis::timeline::Grid;
use ratatui::layout::{Position, Rect};

use super::scene::Facts;
use super::view::View;

const TALLEST_LANE: usize = 10;
const ROOMY_HEIGHT: u16 = 36;
const ROOMY_WIDTH: u16 = 140;

/// What every screen has.
pub struct Chrome {
    pub header: Rect,
    /// Empty unless the trace is partial or has warnings.
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
}

impl Chrome {
    pub fn of(view: &View, facts: &Facts) -> Self {
        let mut body = Rect::from((Position::ORIGIN, view.size));
        let header = take_top(&mut body, 1);
        let footer = take_bottom(&mut body, 1);
        let warns = !facts.meta.complete || !facts.meta.warnings.is_empty();
        let banner = take_top(&mut body, warns.into());
        Self { header, banner, body, footer }
    }
}

pub struct TimelineLayout {
    pub grid: Grid,
    /// The axis, the lanes and the tracks have the grid's columns; names go to their left.
    pub axis: Rect,
    pub lanes: Rect,
    pub tracks: Rect,
    pub details: Rect,
    pub legend: Rect,
    pub visible_lanes: usize,
    pub lane_height: u16,
    /// The series that have a track.
    pub series: Range<usize>,
    /// With its caption.
    pub track_height: u16,
}

impl TimelineLayout {
    pub fn of(view: &View, facts: &Facts) -> Self {
        let mut rest = Chrome::of(view, facts).body;
        // On a tiny screen the lanes matter most.
        let cramped = rest.height < 12;
        let legend_height = if rest.width >= ROOMY_WIDTH { 1 } else { 2 };
        let legend = take_bottom(&mut rest, if cramped { 0 } else { legend_height });
        let details = take_bottom(&mut rest, if cramped { 2 } else { 4 });

        let names = facts.name_width.min(rest.width);
        rest = Rect { x: names, width: rest.width.saturating_sub(names + 1), ..rest };
        let roomy = view.size.height >= ROOMY_HEIGHT;
        take_top(&mut rest, roomy.into());
        let axis = take_top(&mut rest, 2);

        let track_height = if roomy { 3 } else { 2 };
        let first = view.first_track.unwrap_or(facts.series.len());
        let count = (facts.series.len() - first).min((rest.height / 3 / track_height).into());
        let tracks = take_bottom(&mut rest, count as u16 * track_height);

        let (lanes, height) = (facts.lanes.all().len(), usize::from(rest.height));
        let lane_height = (height / lanes.max(1)).clamp(1, TALLEST_LANE);
        let visible_lanes = lanes.min(height / lane_height);
        Self {
            grid: Grid { window: view.window, columns: rest.width.into() },
            axis,
            lanes: Rect { height: (visible_lanes * lane_height) as u16, ..rest },
            tracks,
            details,
            legend,
            visible_lanes,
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

    /// The bar of the `row`th lane on screen.
    pub fn bar(&self, row: usize) -> Rect {
        let above = (self.lane_height - self.bar_height()) / 2;
        let y = self.lanes.y + row as u16 * self.lane_height + above;
        Rect { y, height: self.bar_height(), ..self.lanes }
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
