//! What has been read of one trace, for the view to show.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rankscope_checks::Checked;
use rankscope_models::Fitted;
use rankscope_profile::histogram::{Histogram, Quantity};
use rankscope_profile::{Matrix, Profile, Transfers};
use rankscope_query::filter::Filter;
use rankscope_query::selection::RankSet;
use rankscope_query::source::Excerpt;
use rankscope_query::{Grid, Window};
use rankscope_timeline::{
    Class, Colouring, Flight, Layer, Meaning, Position, Series, Shade, Spot, Strip,
};
use rankscope_trace::Name;
use rankscope_trace::rows::Call;
use rankscope_waits::{Diagnosed, Diagnosis, Wait};

use super::flames::{Flames, Side};
use super::job::Job;
use super::job::Urgency::{Asked, Frame, Idle};
use super::rows::{Rows, RowsKey};
use super::subject::Subject;
use super::view::View;

/// The last field says whether the diagnosis was there.
pub type LayerKey = (Colouring, Filter, bool);

#[derive(Clone, PartialEq)]
pub struct BarsKey {
    pub grid: Grid,
    pub shown: Range<usize>,
    pub rows: RowsKey,
    pub layer: LayerKey,
}

/// The rows of the timeline that are on screen.
pub struct Bars {
    pub strips: Vec<Strip>,
    /// Each with the number of cells that it fills.
    pub classes: BTreeMap<Class, (Meaning, usize)>,
}

impl Bars {
    pub fn shades(&self) -> impl Iterator<Item = &Shade> {
        self.strips.iter().flat_map(|strip| &strip.shades)
    }
}

/// With the series that have charts, and whether the diagnosis was there.
type CursorKey = (Position, Grid, Range<usize>, bool);

pub struct Cursor {
    pub lane: usize,
    pub spot: Spot,
    pub wait: Option<Wait>,
    /// Each with its peak in each column, and its value at the cursor.
    pub charts: Vec<(Series, Vec<Option<i64>>, Option<i64>)>,
    /// The imported counters and event values.
    pub values: Vec<(Name, i64)>,
}

#[derive(Clone, PartialEq)]
pub enum Jump {
    OtherEnd(Box<Call>),
    Search { filter: Filter, shown: Option<RankSet>, from: Position, forwards: bool },
}

type ProfileKey = (Window, Option<RankSet>);

pub struct Scene {
    pub subject: Arc<Subject>,
    pub rows: Arc<Rows>,
    pub by_state: Arc<Layer>,
    pub layer: Option<(LayerKey, Arc<Layer>)>,
    pub bars: Job<BarsKey, Bars>,
    /// `None` if there are too many.
    pub flights: Job<(BarsKey, usize), Option<Vec<Flight>>>,
    pub cursor: Job<CursorKey, Cursor>,
    pub source: Job<(Name, u32), Excerpt>,
    /// The share of MPI time over all lanes, across the whole trace.
    pub overview: Job<(), Vec<Option<f32>>>,
    pub diagnosed: Job<(), Arc<Diagnosed>>,
    /// What an earlier command has left, which is enough for the findings.
    pub stored: Job<(), Option<Diagnosis>>,
    pub checked: Job<(), Checked>,
    pub profile: Job<ProfileKey, Arc<Profile>>,
    pub matrix: Job<(ProfileKey, Transfers, usize), Matrix>,
    pub flames: Job<Vec<Side>, Flames>,
    pub histogram: Job<(Window, Filter, Quantity), Histogram>,
    pub fit: Job<(), Result<Fitted, String>>,
    pub jump: Job<Jump, Option<Position>>,
}

impl Scene {
    pub fn new(subject: Subject) -> Self {
        let subject = Arc::new(subject);
        Self {
            rows: Rows::new(&subject, RowsKey::default()).into(),
            by_state: subject.timeline.layer(Colouring::State, &Filter::default(), None).into(),
            layer: None,
            bars: Job::new(&subject, Frame),
            flights: Job::new(&subject, Frame),
            cursor: Job::new(&subject, Frame),
            source: Job::new(&subject, Frame),
            overview: Job::new(&subject, Idle),
            diagnosed: Job::new(&subject, Asked),
            stored: Job::new(&subject, Asked),
            checked: Job::new(&subject, Asked),
            profile: Job::new(&subject, Asked),
            matrix: Job::new(&subject, Frame),
            flames: Job::new(&subject, Asked),
            histogram: Job::new(&subject, Asked),
            fit: Job::new(&subject, Asked),
            jump: Job::new(&subject, Frame),
            subject,
        }
    }

    /// What is on screen stays there until its successor is ready.
    pub fn replace(&mut self, subject: Subject) {
        let old = std::mem::replace(self, Self::new(subject));
        if old.subject.lanes().all().len() == self.subject.lanes().all().len() {
            macro_rules! inherit {
                ($($job:ident),*) => { $(self.$job.inherit(old.$job);)* };
            }
            inherit!(bars, flights, cursor, source, overview);
            inherit!(diagnosed, stored, checked, profile, matrix, flames, histogram, fit);
        }
    }

    /// A result may stand in while a running job's trace is read again, but not for another window.
    pub fn may_show(&self, window: Window, view: &View) -> bool {
        window == view.window || self.subject.is_live
    }

    pub fn findings(&self) -> Option<(&Checked, &Diagnosis)> {
        let found = self.diagnosed.value().map(|found| &found.diagnosis);
        Some((self.checked.value()?, found.or_else(|| self.stored.value()?.as_ref())?))
    }

    /// The file and the line under the cursor: the sample's, where the colours are those of samples.
    pub fn source_line(&self, view: &View) -> Option<(Name, u32)> {
        let Spot { sample, frame, .. } = &self.cursor.value()?.spot;
        let sample = sample.iter().filter(|_| view.colouring == Colouring::Code);
        let sampled = sample.flat_map(|it| &it.path).find_map(|frame| frame.file.zip(frame.line));
        sampled.or(frame.and_then(|frame| frame.file.zip(frame.line)))
    }
}
