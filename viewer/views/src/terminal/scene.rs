//! The results that the view of one trace asks for. All reading of the trace starts here.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rankscope_checks::{Checked, MOST_REPLAYED_ASIDE, check};
use rankscope_models::from_trace::{self, Fitted};
use rankscope_profile::histogram::{Histogram, Quantity};
use rankscope_profile::{Matrix, Profile};
use rankscope_query::filter::Filter;
use rankscope_query::selection::{RankSet, Scope};
use rankscope_query::{Grid, Window};
use rankscope_timeline::{Class, Colouring, Flight, Layer, Meaning, Position, Spot, Strip, Track};
use rankscope_trace::rows::Call;
use rankscope_trace::{Label, TraceError};
use rankscope_waits::{Diagnosed, Wait, diagnose};
use rayon::prelude::*;

use super::Subject;
use super::job::Urgency::{Asked, Frame, Idle};
use super::job::{Job, Workers};
use super::layout::{Chrome, TimelineLayout};
use super::panels::matrix;
use super::rows::{Rows, RowsKey};
use super::source::{self, Excerpt};
use super::view::{RowKind, Screen, View};

/// More message lines than one for this many cells would hide the lanes.
const CELLS_PER_MESSAGE: usize = 24;
/// With more ranks on screen, finding their messages would read too much of the trace.
const MOST_RECEIVERS: usize = 128;
const OVERVIEW_COLUMNS: usize = 512;

/// The last field says whether the diagnosis was there.
pub type LayerKey = (Colouring, Filter, bool);

/// With the series that have tracks, and whether the diagnosis was there.
pub type CursorKey = (Position, Grid, Range<usize>, bool);

#[derive(Clone, PartialEq)]
pub struct PictureKey {
    pub grid: Grid,
    pub shown: Range<usize>,
    pub rows: RowsKey,
    pub layer: LayerKey,
}

pub struct Picture {
    pub strips: Vec<Strip>,
    pub meanings: BTreeMap<Class, Meaning>,
}

pub struct Cursor {
    pub spot: Spot,
    pub wait: Option<Wait>,
    /// Each with its value at the cursor.
    pub tracks: Vec<(Track, Option<i64>)>,
    /// The imported counters and event values.
    pub values: Vec<(Label, i64)>,
}

#[derive(Clone, PartialEq)]
pub enum Jump {
    OtherEnd(Box<Call>),
    Search { filter: Filter, shown: Option<RankSet>, from: Position, forwards: bool },
}

pub struct Scene {
    pub subject: Arc<Subject>,
    pub rows: Arc<Rows>,
    by_state: Arc<Layer>,
    layer: Option<(LayerKey, Arc<Layer>)>,
    pub picture: Job<PictureKey, Picture>,
    /// `None` if there are too many.
    pub flights: Job<(PictureKey, usize), Option<Vec<Flight>>>,
    pub cursor: Job<CursorKey, Cursor>,
    pub source: Job<(Label, u32), Excerpt>,
    /// The share of MPI time over all lanes, across the whole trace.
    pub overview: Job<(), Vec<Option<f32>>>,
    pub diagnosed: Job<(), Arc<Diagnosed>>,
    pub checked: Job<(), Checked>,
    pub profile: Job<(Window, Option<RankSet>), Arc<Profile>>,
    pub matrix: Job<((Window, Option<RankSet>), usize), Matrix>,
    pub histogram: Job<(Window, Filter, Quantity), Histogram>,
    pub fit: Job<(), Result<Fitted, String>>,
    pub jump: Job<Jump, Option<Position>>,
}

impl Scene {
    pub fn new(subject: Subject) -> Self {
        Self {
            rows: Rows::new(&subject, RowsKey::default()).into(),
            by_state: subject.timeline.layer(Colouring::State, &Filter::default(), None).into(),
            layer: None,
            subject: subject.into(),
            picture: Job::default(),
            flights: Job::default(),
            cursor: Job::default(),
            source: Job::default(),
            overview: Job::default(),
            diagnosed: Job::default(),
            checked: Job::default(),
            profile: Job::default(),
            matrix: Job::default(),
            histogram: Job::default(),
            fit: Job::default(),
            jump: Job::default(),
        }
    }

    /// What is on screen stays there until its successor is ready.
    pub fn replace(&mut self, subject: Subject) {
        let old = std::mem::replace(self, Self::new(subject));
        if old.subject.lanes().all().len() == self.subject.lanes().all().len() {
            macro_rules! keep {
                ($($job:ident),*) => {$(
                    self.$job = old.$job;
                    self.$job.expire();
                )*};
            }
            keep!(
                picture, flights, cursor, source, overview, diagnosed, checked, profile, matrix,
                histogram, fit
            );
        }
    }

    pub fn arrange_rows(&mut self, view: &View) {
        let most =
            if view.rows == RowKind::Fitted { TimelineLayout::of(view, self).room } else { 0 };
        let key = (view.rows, view.filter.ranks.clone(), most);
        if self.rows.key != key {
            self.rows = Rows::new(&self.subject, key).into();
        }
    }

    pub fn load(&mut self, view: &View, workers: &mut Workers) -> Result<(), TraceError> {
        let subject = Arc::clone(&self.subject);
        let needs_causes = view.shows_path || view.colouring == Colouring::WaitCause;
        if view.screen == Screen::Findings || (view.screen == Screen::Timeline && needs_causes) {
            let subject = Arc::clone(&subject);
            let run = Scope::of_window(subject.timeline.run(), None);
            self.diagnosed.want((), (workers, Asked), move |()| {
                diagnose(&subject.trace, &run).map(Arc::new)
            })?;
        }
        match view.screen {
            Screen::Timeline if !self.rows.all.is_empty() => self.load_timeline(view, workers),
            Screen::Profile | Screen::Matrix => self.load_profile(view, workers),
            Screen::Histogram => {
                let key = (view.window, view.filter.clone(), view.quantity);
                self.histogram.want(key, (workers, Asked), move |key| {
                    Histogram::of(&subject.trace, key.2, key.0, &key.1)
                })
            }
            Screen::Findings => self
                .checked
                .want((), (workers, Asked), move |()| check(&subject.trace, MOST_REPLAYED_ASIDE)),
            Screen::Fit => self.fit.want((), (workers, Asked), move |()| {
                Ok(from_trace::fit(std::slice::from_ref(&subject.trace), &[], &Default::default())
                    .map_err(|error| error.to_string()))
            }),
            _ => Ok(()),
        }
    }

    /// `None` until it is known where the jump leads.
    pub fn load_jump(
        &mut self,
        jump: &Jump,
        workers: &mut Workers,
    ) -> Result<Option<Option<Position>>, TraceError> {
        let subject = Arc::clone(&self.subject);
        self.jump.want(jump.clone(), (workers, Frame), move |jump| match jump {
            Jump::OtherEnd(call) => subject.timeline.other_end(&call),
            Jump::Search { filter, shown, from, forwards } => {
                subject.timeline.search(&filter, shown.as_ref(), from, forwards)
            }
        })?;
        Ok(self.jump.current().copied())
    }

    fn load_profile(&mut self, view: &View, workers: &mut Workers) -> Result<(), TraceError> {
        let (subject, key) = (Arc::clone(&self.subject), (view.window, view.filter.ranks.clone()));
        self.profile.want(key.clone(), (workers, Asked), move |(window, ranks)| {
            Profile::within(&subject.trace, &Scope::of_window(window, ranks)).map(Arc::new)
        })?;
        let Some(profile) =
            self.profile.current().filter(|_| view.screen == Screen::Matrix).cloned()
        else {
            return Ok(());
        };
        let side = matrix::max_side(Chrome::of(view, self).body);
        self.matrix.want((key, side), (workers, Frame), move |_| Ok(Matrix::of(&profile, side)))
    }

    pub fn layer(&mut self, view: &View) -> (LayerKey, Arc<Layer>) {
        let diagnosed =
            self.diagnosed.current().filter(|_| view.colouring == Colouring::WaitCause).cloned();
        let filter =
            if view.filter.tests_calls() { view.filter.clone() } else { Filter::default() };
        let key = (view.colouring, filter, diagnosed.is_some());
        self.layer.take_if(|(old, _)| *old != key);
        let made = self.layer.get_or_insert_with(|| match key == LayerKey::default() {
            true => (key, Arc::clone(&self.by_state)),
            false => {
                self.by_state.rest();
                let layer = self.subject.timeline.layer(key.0, &key.1, diagnosed);
                (key, layer.into())
            }
        });
        made.clone()
    }

    fn load_timeline(&mut self, view: &View, workers: &mut Workers) -> Result<(), TraceError> {
        let (layout, (layer_key, layer)) = (TimelineLayout::of(view, self), self.layer(view));
        let key = PictureKey {
            grid: layout.grid,
            shown: layout.shown.clone(),
            rows: self.rows.key.clone(),
            layer: layer_key,
        };
        let (subject, rows) = (Arc::clone(&self.subject), Arc::clone(&self.rows));
        self.picture.want(key.clone(), (workers, Frame), move |key| {
            Picture::of(&subject, &rows, &layer, &key)
        })?;
        if !view.hides_messages {
            let (subject, rows) = (Arc::clone(&self.subject), Arc::clone(&self.rows));
            let limit =
                layout.lanes.area() as usize / if view.is_figure { 4 } else { CELLS_PER_MESSAGE };
            self.flights.want((key, limit), (workers, Frame), move |(key, limit)| {
                let mut ranks: Vec<_> = rows.all[key.shown]
                    .iter()
                    .flat_map(|row| &row.lanes)
                    .map(|&it| subject.lanes().all()[it].rank)
                    .collect();
                ranks.dedup();
                match ranks.len() {
                    ..=MOST_RECEIVERS => {
                        subject.timeline.flights(&ranks, key.grid.window, &key.layer.1, limit)
                    }
                    _ => Ok(None),
                }
            })?;
        }
        self.load_cursor(view, &layout, workers)?;
        if self.picture.value().is_none() || view.is_figure {
            return Ok(());
        }
        let (subject, layer) = (Arc::clone(&self.subject), Arc::clone(&self.by_state));
        self.overview.want((), (workers, Idle), move |()| {
            subject.timeline.shares(
                &layer,
                Grid { window: subject.timeline.extent(), columns: OVERVIEW_COLUMNS },
            )
        })
    }

    fn load_cursor(
        &mut self,
        view: &View,
        layout: &TimelineLayout,
        workers: &mut Workers,
    ) -> Result<(), TraceError> {
        let (subject, diagnosed) = (Arc::clone(&self.subject), self.diagnosed.current().cloned());
        let key =
            ((view.lane, view.cursor_ns), layout.grid, layout.series.clone(), diagnosed.is_some());
        self.cursor.want(key, (workers, Frame), move |((lane, time_ns), grid, series, _)| {
            let timeline = &subject.timeline;
            let track = |&series| {
                Ok((timeline.track(lane, series, grid)?, timeline.value_at(lane, series, time_ns)?))
            };
            let spot = timeline.spot(lane, time_ns)?;
            Ok(Cursor {
                wait: diagnosed.map_or(Ok(None), |it| it.waits.within(lane, spot.extent))?,
                spot,
                values: timeline.imported_at(lane, time_ns)?,
                tracks: timeline.series()[series]
                    .iter()
                    .map(track)
                    .collect::<Result<_, TraceError>>()?,
            })
        })?;
        let frame =
            self.cursor.value().and_then(|cursor| cursor.spot.frame).filter(|_| view.shows_source);
        let (Some(place), recorded_ns) =
            (frame.and_then(|it| it.file.zip(it.line)), self.subject.meta().start_unix_ns)
        else {
            return Ok(());
        };
        self.source.want(place, (workers, Frame), move |(file, line)| {
            Ok(source::read(&file, line, recorded_ns))
        })
    }
}

impl Picture {
    pub fn of(
        subject: &Subject,
        rows: &Rows,
        layer: &Layer,
        key: &PictureKey,
    ) -> Result<Self, TraceError> {
        let strips = rows.all[key.shown.clone()]
            .par_iter()
            .map(|row| subject.timeline.strip(layer, &row.lanes, key.grid));
        let (strips, mut meanings) = (strips.collect::<Result<Vec<_>, _>>()?, BTreeMap::new());
        for shade in strips.iter().flat_map(|strip| &strip.shades) {
            meanings.entry(shade.class).or_insert_with(|| subject.timeline.meaning(shade.class));
        }
        Ok(Self { strips, meanings })
    }
}
