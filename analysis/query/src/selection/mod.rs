//! The part of a trace that a result covers.

mod mask;
mod ranks;
mod time;

use rankscope_text::format::nanoseconds;
use rankscope_trace::rows::Region;
use rankscope_trace::{Meta, Rank, TraceError, TraceFolder, view};
use serde::{Deserialize, Serialize};

pub use self::mask::Mask;
pub use self::ranks::RankSet;
pub use self::time::Moment;
use crate::{Window, seconds};

const LISTED_REGIONS: usize = 12;

view! { NamedRegion of regions { rank, name, kind, start_ns, duration_ns } }

/// As the user gave it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    pub ranks: Option<RankSet>,
    pub region: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(
        "nothing lies between {start} and {end}\nfix: choose a start before the end, within {run}"
    )]
    NoTime { start: String, end: String, run: String },
    #[error("there is no rank {rank}\nfix: choose ranks below {ranks}")]
    NoSuchRank { rank: u32, ranks: usize },
    #[error("there is no region `{name}` in that part of the trace\nfix: {fix}")]
    NoSuchRegion { name: String, fix: String },
}

/// For JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selected {
    pub start_s: f64,
    pub end_s: f64,
    pub ranks: Option<String>,
    pub region: Option<String>,
}

/// A selection, applied to a trace.
pub struct Scope {
    pub window: Window,
    pub ranks: Option<RankSet>,
    /// `None` if nothing was selected.
    pub selected: Option<Selected>,
    everywhere: Mask,
    /// By rank, if a region was named.
    regions: Vec<Mask>,
}

impl Scope {
    /// From the first return of `MPI_Init` to the last entry of `MPI_Finalize`.
    pub fn run(meta: &Meta) -> Window {
        Window::new(meta.begin_ns, meta.end_ns)
    }

    /// With start-up and shutdown.
    pub fn whole(meta: &Meta) -> Window {
        let logs = meta.ranks.iter().filter(|info| info.host.is_some());
        let logs = logs.map(|info| Window::new(info.from_ns, info.to_ns));
        logs.fold(Self::run(meta).hull(Window::new(0, meta.last_ns)), Window::hull)
    }

    pub fn everything() -> Self {
        Self { selected: None, ..Self::of_window(Window::new(i64::MIN, i64::MAX), None) }
    }

    pub fn of_window(window: Window, ranks: Option<RankSet>) -> Self {
        let (start_s, end_s) = (seconds(window.start_ns), seconds(window.end_ns));
        let listed = ranks.as_ref().map(RankSet::to_string);
        let selected = Some(Selected { start_s, end_s, ranks: listed, region: None });
        Self { window, ranks, selected, everywhere: Mask::of([window]), regions: Vec::new() }
    }

    /// Equal for scopes that cover the same.
    pub fn key(&self) -> String {
        let region = self.selected.as_ref().and_then(|selected| selected.region.as_ref());
        format!("{:?} {:?} {region:?}", self.window, self.ranks.as_ref().map(RankSet::to_string))
    }

    /// All ranks, at least from `MPI_Init` to `MPI_Finalize`.
    pub fn covers_run(&self, meta: &Meta) -> bool {
        self.ranks.is_none()
            && self.regions.is_empty()
            && self.window.hull(Self::run(meta)) == self.window
    }

    /// An end that was not selected is that of `default`.
    pub fn new(
        trace: &TraceFolder,
        selection: &Selection,
        default: Window,
    ) -> Result<Self, SelectionError> {
        let Selection { start, end, ranks, region } = selection;
        let (run, whole) = (Self::run(trace.meta()), Self::whole(trace.meta()));
        let start_ns = start.map_or(default.start_ns, |moment| moment.within(run));
        let end_ns = end.map_or(default.end_ns, |moment| moment.within(run));
        let window = Window::new(start_ns, end_ns);
        let visible = window.intersection(whole);
        let has_times = start.is_some() || end.is_some();
        if has_times && visible.length_ns() == 0 {
            let start = nanoseconds(start_ns.max(whole.start_ns));
            let end = nanoseconds(end_ns.min(whole.end_ns));
            let run = format!("the trace's {}", nanoseconds(whole.end_ns));
            return Err(SelectionError::NoTime { start, end, run });
        }
        let size = trace.meta().ranks.len();
        if let Some(ranks) = ranks.as_ref().filter(|ranks| ranks.last() as usize >= size) {
            return Err(SelectionError::NoSuchRank { rank: ranks.last(), ranks: size });
        }
        let mut scope = Self::of_window(if has_times { visible } else { window }, ranks.clone());
        let shown = Self::of_window(visible, ranks.clone()).selected;
        let shown = shown.map(|shown| Selected { region: region.clone(), ..shown });
        scope.selected = shown.filter(|_| *selection != Selection::default());
        if let Some(name) = region {
            scope.narrow(trace, name)?;
        }
        Ok(scope)
    }

    #[inline]
    pub fn has(&self, rank: Rank) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank.0))
    }

    /// The selected time of a rank, whether or not the rank is selected.
    #[inline]
    pub fn mask(&self, rank: Rank) -> &Mask {
        self.regions.get(rank.index()).unwrap_or(&self.everywhere)
    }

    /// To a region. A rank is in it while any of its threads is.
    fn narrow(&mut self, trace: &TraceFolder, name: &str) -> Result<(), SelectionError> {
        let mut spans = vec![Vec::new(); trace.meta().ranks.len()];
        let mut others = Vec::new();
        let mut found = false;
        trace.table()?.for_each(|region: &NamedRegion| {
            let span =
                Window::lasting(region.start_ns, region.duration_ns).intersection(self.window);
            let is_listed = region.kind == Region::USER && others.len() <= LISTED_REGIONS;
            if region.name == name {
                found |= span.length_ns() > 0 && self.has(region.rank);
                if let Some(spans) = spans.get_mut(region.rank.index()) {
                    spans.push(span);
                }
            } else if is_listed && !others.contains(&region.name.as_str()) {
                others.push(region.name.as_str());
            }
        })?;
        if found {
            self.regions = spans.into_iter().map(Mask::of).collect();
            return Ok(());
        }
        let fix = match others.is_empty() {
            _ if spans.iter().flatten().next().is_some() => "select more time or more ranks".into(),
            true => "mark regions in the program, as `rankscope include c` shows".into(),
            _ if others.len() > LISTED_REGIONS => {
                format!(
                    "name one of `{}`, or another that `summary --all` lists",
                    others[..LISTED_REGIONS].join("`, `")
                )
            }
            false => format!("name one of `{}`", others.join("`, `")),
        };
        Err(SelectionError::NoSuchRegion { name: name.to_owned(), fix })
    }
}
