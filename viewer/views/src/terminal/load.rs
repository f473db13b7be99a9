//! Which results a view asks for. All reading of the trace starts here.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use itertools::Itertools;
use rankscope_checks::{MOST_REPLAYED_ASIDE, check};
use rankscope_models::fit;
use rankscope_profile::histogram::Histogram;
use rankscope_profile::{Matrix, Profile};
use rankscope_query::Grid;
use rankscope_query::filter::Filter;
use rankscope_query::selection::Scope;
use rankscope_query::source;
use rankscope_timeline::{Colouring, Layer, Timeline};
use rankscope_trace::{Name, TraceError};
use rankscope_waits::{diagnose, stored_diagnosis};
use rayon::prelude::*;

use super::flames::{self, Flames, OtherTrace};
use super::job::Workers;
use super::layout::{self, TimelineLayout};
use super::panels::flame::Graph;
use super::panels::matrix;
use super::rows::Rows;
use super::scene::{Bars, BarsKey, Cursor, Jump, LayerKey, Scene};
use super::subject::Subject;
use super::view::{FlameOf, FlameView, RowKind, Screen, View};

/// More message lines than one for this many cells would hide the bars.
const CELLS_PER_MESSAGE: usize = 24;
/// With more ranks on screen, finding their messages would read too much of the trace.
const MOST_RECEIVERS: usize = 128;
const OVERVIEW_COLUMNS: usize = 512;

type Result<T = ()> = std::result::Result<T, TraceError>;

impl Scene {
    pub fn arrange_rows(&mut self, view: &View) {
        let most =
            if view.rows == RowKind::Fitted { TimelineLayout::of(view, self).room } else { 0 };
        let key = (view.rows, view.filter.ranks.clone(), most);
        if self.rows.key != key {
            self.rows = Rows::new(&self.subject, key).into();
        }
    }

    pub fn load(&mut self, view: &View, other: OtherTrace, workers: &mut Workers) -> Result {
        let needs_causes = view.shows_path || view.colouring == Colouring::WaitCause;
        if view.screen == Screen::Findings {
            self.stored.want((), workers, |subject, ()| {
                Ok(stored_diagnosis(
                    &subject.trace,
                    &Scope::of_window(subject.timeline.run(), None),
                ))
            })?;
        }
        let lacks_findings =
            view.screen == Screen::Findings && matches!(self.stored.current(), Some(None));
        if lacks_findings || (view.screen == Screen::Timeline && needs_causes) {
            self.diagnosed.want((), workers, |subject, ()| {
                let run = Scope::of_window(subject.timeline.run(), None);
                diagnose(&subject.trace, &run).map(Arc::new)
            })?;
        }
        match view.screen {
            Screen::Timeline if !self.rows.all.is_empty() => self.load_timeline(view, workers),
            Screen::Profile | Screen::Matrix => self.load_profile(view, workers),
            Screen::Flame => {
                self.load_flames(view, other, workers)?;
                let graph = Graph::of(view, self);
                let place = graph.and_then(|it| flames::source_place(view, it.flame, &it.boxes));
                self.load_source(view, place, workers)
            }
            Screen::Histogram => {
                let key = (view.window, view.filter.clone(), view.quantity);
                self.histogram.want(key, workers, |subject, (window, filter, quantity)| {
                    Histogram::of(&subject.trace, quantity, window, &filter)
                })
            }
            Screen::Findings => self
                .checked
                .want((), workers, |subject, ()| check(&subject.trace, MOST_REPLAYED_ASIDE)),
            Screen::Fit => self.fit.want((), workers, |subject, ()| {
                let fitted = fit(slice::from_ref(&subject.trace), &[], &Default::default());
                Ok(fitted.map_err(|error| error.to_string()))
            }),
            _ => Ok(()),
        }
    }

    pub fn load_jump(&mut self, jump: Jump, workers: &mut Workers) -> Result {
        self.jump.want(jump, workers, |subject, jump| match jump {
            Jump::OtherEnd(call) => subject.timeline.other_end(&call),
            Jump::Search { filter, shown, from, forwards } => {
                subject.timeline.search(&filter, shown.as_ref(), from, forwards)
            }
        })
    }

    /// For a picture, which cannot be drawn again later.
    pub fn read_bars(&mut self, view: &View, grid: Grid) -> Result<Bars> {
        let (key, layer) = self.bars_key(view);
        bars(&self.subject.timeline, &self.rows, &layer, BarsKey { grid, ..key })
    }

    fn load_profile(&mut self, view: &View, workers: &mut Workers) -> Result {
        let key = (view.window, view.filter.ranks.clone());
        self.profile.want(key.clone(), workers, |subject, (window, ranks)| {
            Profile::within(&subject.trace, &Scope::of_window(window, ranks)).map(Arc::new)
        })?;
        if let (Screen::Matrix, Some(profile)) = (view.screen, self.profile.current().cloned()) {
            let side = matrix::max_side(layout::body(view, self));
            self.matrix.want(
                (key, view.transfers, side),
                workers,
                move |_, (_, transfers, _)| Ok(Matrix::of(&profile, transfers, side)),
            )?;
        }
        Ok(())
    }

    fn load_flames(&mut self, view: &View, other: OtherTrace, workers: &mut Workers) -> Result {
        let sides = flames::sides(view, &self.subject, other);
        self.flames.want(sides, workers, |_, sides| Flames::read(&sides))
    }

    fn bars_key(&mut self, view: &View) -> (BarsKey, Arc<Layer>) {
        let TimelineLayout { grid, shown, .. } = TimelineLayout::of(view, self);
        let diagnosed = self.diagnosed.current().filter(|_| view.colouring == Colouring::WaitCause);
        let filter =
            if view.filter.tests_calls() { view.filter.clone() } else { Filter::default() };
        let key = (view.colouring, filter, diagnosed.is_some());
        self.layer.take_if(|(old, _)| *old != key);
        let (key, layer) = self.layer.get_or_insert_with(|| {
            if key == LayerKey::default() {
                return (key, Arc::clone(&self.by_state));
            }
            self.by_state.forget_rows();
            let layer = self.subject.timeline.layer(view.colouring, &key.1, diagnosed.cloned());
            (key, layer.into())
        });
        let key = BarsKey { grid, shown, rows: self.rows.key.clone(), layer: key.clone() };
        (key, Arc::clone(layer))
    }

    fn load_timeline(&mut self, view: &View, workers: &mut Workers) -> Result {
        let (key, layer) = self.bars_key(view);
        let rows = Arc::clone(&self.rows);
        self.bars.want(key.clone(), workers, move |subject, key| {
            bars(&subject.timeline, &rows, &layer, key)
        })?;
        if !view.hides_messages {
            let rows = Arc::clone(&self.rows);
            let cells = TimelineLayout::of(view, self).bars.area() as usize;
            let limit = cells / if view.is_figure { 4 } else { CELLS_PER_MESSAGE };
            self.flights.want((key, limit), workers, move |subject, (key, limit)| {
                let lanes = rows.all[key.shown].iter().flat_map(|row| &row.lanes);
                let ranks =
                    lanes.map(|&lane| subject.lanes().all()[lane].rank).dedup().collect_vec();
                if ranks.len() > MOST_RECEIVERS {
                    return Ok(None);
                }
                subject.timeline.flights(&ranks, key.grid.window, &key.layer.1, limit)
            })?;
        }
        self.load_cursor(view, workers)?;
        if self.bars.value().is_none() || view.is_figure {
            return Ok(());
        }
        let layer = Arc::clone(&self.by_state);
        self.overview.want((), workers, move |Subject { timeline, .. }, ()| {
            timeline.shares(&layer, Grid { window: timeline.extent(), columns: OVERVIEW_COLUMNS })
        })
    }

    fn load_cursor(&mut self, view: &View, workers: &mut Workers) -> Result {
        let TimelineLayout { grid, series, .. } = TimelineLayout::of(view, self);
        let diagnosed = self.diagnosed.current().cloned();
        let key = (view.position(), grid, series, diagnosed.is_some());
        self.cursor.want(key, workers, |subject, ((lane, time_ns), grid, series, _)| {
            let timeline = &subject.timeline;
            let spot = timeline.spot(lane, time_ns)?;
            let wait = diagnosed.map_or(Ok(None), |found| found.waits.within(lane, spot.extent))?;
            let mut charts = Vec::new();
            for &series in &timeline.series()[series] {
                let value = timeline.value_at(lane, series, time_ns)?;
                charts.push((series, timeline.peaks(lane, series, grid)?, value));
            }
            Ok(Cursor { lane, spot, wait, charts, values: timeline.imported_at(lane, time_ns)? })
        })?;
        if view.shows_source && view.colouring == Colouring::Code {
            let flame = FlameView { of: FlameOf::Rank, ..FlameView::default() };
            self.load_flames(&View { flame, ..view.clone() }, None, workers)?;
        }
        self.load_source(view, self.source_line(view), workers)
    }

    fn load_source(
        &mut self,
        view: &View,
        place: Option<(Name, u32)>,
        workers: &mut Workers,
    ) -> Result {
        let Some(place) = place.filter(|_| view.shows_source) else { return Ok(()) };
        self.source.want(place, workers, |subject, (file, line)| {
            Ok(source::read(&file, line, subject.meta().start_unix_ns))
        })
    }
}

fn bars(timeline: &Timeline, rows: &Rows, layer: &Layer, key: BarsKey) -> Result<Bars> {
    let strips =
        rows.all[key.shown].par_iter().map(|row| timeline.strip(layer, &row.lanes, key.grid));
    let strips: Vec<_> = strips.collect::<Result<_>>()?;
    let mut classes = BTreeMap::new();
    for shade in strips.iter().flat_map(|strip| &strip.shades) {
        classes.entry(shade.class).or_insert_with(|| (timeline.meaning(shade.class), 0)).1 += 1;
    }
    Ok(Bars { strips, classes })
}
