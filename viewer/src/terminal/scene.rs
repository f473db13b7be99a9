//! The results that the view asks for. All reading of the trace happens in [`Scene::load`].

use std::ops::Range;

use rankscope_analysis::profile::{Matrix, Profile};
use rankscope_analysis::timeline::{
    Flight, Grid, Lanes, Series, Spot, Strip, Timeline, Track, Window,
};
use rankscope_display::format;
use rankscope_trace::{Meta, Trace, TraceError};

use super::layout::{Chrome, TimelineLayout};
use super::palette::Palette;
use super::panels::{lanes, matrix};
use super::view::{Screen, View};

/// More message lines than one for this many cells would hide the lanes.
const CELLS_PER_MESSAGE: usize = 24;

/// What stays the same while the viewer runs.
pub struct Facts {
    pub title: String,
    pub palette: Palette,
    pub meta: Meta,
    pub lanes: Lanes,
    pub name_width: u16,
    pub run: Window,
    pub extent: Window,
    pub series: Vec<Series>,
}

pub enum Messages {
    Hidden,
    TooMany,
    Lines(Vec<Flight>),
}

/// The lanes on screen, kept while only the cursor moves.
pub struct Picture {
    asked: (Grid, Range<usize>, Option<usize>),
    pub strips: Vec<Strip>,
    pub messages: Messages,
}

pub struct Cursor {
    pub spot: Spot,
    /// Each with its value at the cursor.
    pub tracks: Vec<(Track, Option<i64>)>,
}

pub struct Scene {
    pub facts: Facts,
    /// `None` for a trace without ranks, like `cursor`.
    pub picture: Option<Picture>,
    pub cursor: Option<Cursor>,
    /// Computed when it is first shown.
    pub profile: Option<Profile>,
    /// With the greatest side that it was allowed.
    pub matrix: Option<(usize, Matrix)>,
}

impl Scene {
    pub fn new(trace: &Trace, timeline: &Timeline, title: &str, palette: Palette) -> Self {
        let facts = Facts {
            title: format::printable(title),
            palette,
            meta: trace.meta().clone(),
            lanes: timeline.lanes().clone(),
            name_width: lanes::name_width(timeline.lanes()),
            run: timeline.run(),
            extent: timeline.extent(),
            series: timeline.series().to_vec(),
        };
        Self { facts, picture: None, cursor: None, profile: None, matrix: None }
    }

    pub fn load(
        &mut self,
        view: &View,
        trace: &Trace,
        timeline: &mut Timeline,
    ) -> Result<(), TraceError> {
        if matches!(view.screen, Screen::Profile | Screen::Matrix) && self.profile.is_none() {
            self.profile = Some(Profile::of(trace)?);
        }
        match (view.screen, &self.profile) {
            (Screen::Timeline, _) if !self.facts.lanes.all().is_empty() => {
                let layout = TimelineLayout::of(view, &self.facts);
                self.load_picture(view, &layout, timeline)?;
                self.load_cursor(view, &layout, timeline)?;
            }
            (Screen::Matrix, Some(profile)) => {
                let side = matrix::max_side(Chrome::of(view, &self.facts).body);
                if self.matrix.as_ref().is_none_or(|(allowed, _)| *allowed != side) {
                    self.matrix = Some((side, Matrix::of(profile, side)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn load_picture(
        &mut self,
        view: &View,
        layout: &TimelineLayout,
        timeline: &mut Timeline,
    ) -> Result<(), TraceError> {
        let all = self.facts.lanes.all();
        let shown = view.lane.top..all.len().min(view.lane.top + layout.visible_lanes);
        let limit = view.messages.then_some(layout.lanes.area() as usize / CELLS_PER_MESSAGE);
        let asked = (layout.grid, shown.clone(), limit);
        if self.picture.as_ref().is_some_and(|picture| picture.asked == asked) {
            return Ok(());
        }
        let messages = match (limit, all[shown.clone()].first().zip(all[shown.clone()].last())) {
            (Some(limit), Some((first, last))) => timeline
                .flights(first.rank..=last.rank, view.window, limit)?
                .map_or(Messages::TooMany, Messages::Lines),
            _ => Messages::Hidden,
        };
        let strips =
            shown.map(|lane| timeline.strip(lane, layout.grid)).collect::<Result<_, _>>()?;
        self.picture = Some(Picture { asked, strips, messages });
        Ok(())
    }

    fn load_cursor(
        &mut self,
        view: &View,
        layout: &TimelineLayout,
        timeline: &mut Timeline,
    ) -> Result<(), TraceError> {
        let lane = view.lane.row;
        let mut tracks = Vec::new();
        for &series in &self.facts.series[layout.series.clone()] {
            let value = timeline.value_at(lane, series, view.cursor_ns)?;
            tracks.push((timeline.track(lane, series, layout.grid)?, value));
        }
        self.cursor = Some(Cursor { spot: timeline.spot(lane, view.cursor_ns)?, tracks });
        Ok(())
    }
}
