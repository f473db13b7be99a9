//! The queries behind the timeline view.
//!
//! Opening scans each table once, to index it and to fill an overview of bounded size. Zoomed-out
//! queries read the overview; zoomed-in ones read rows through a bounded cache.

mod activity;
mod bins;
mod lanes;
mod messages;
mod overview;
mod spot;
mod store;
mod stretch;
mod strip;
mod tracks;
mod window;

use rankscope_trace::rows::{Call, Message, Region};
use rankscope_trace::{Trace, TraceError};

pub use activity::Activity;
pub use lanes::{Lane, Lanes};
pub use messages::Flight;
use overview::Overview;
pub use spot::Spot;
use store::Store;
use stretch::Stretch;
pub use strip::Strip;
use tracks::States;
pub use tracks::{Series, Track};
pub use window::{Grid, Window};

use crate::profile::Names;

/// Queries name a lane by its index in [`Lanes::all`], and take `&mut self` for the caches.
pub struct Timeline {
    lanes: Lanes,
    names: Names,
    run: Window,
    extent: Window,
    overview: Overview,
    calls: Store<Call>,
    regions: Store<Region>,
    messages: Store<Message>,
    states: States,
}

impl Timeline {
    pub fn open(trace: &Trace) -> Result<Self, TraceError> {
        let meta = trace.meta();
        let (lanes, names) = (Lanes::of(meta), Names::of(trace)?);
        let run = Window::new(meta.begin_ns, meta.end_ns);
        let recorded = lanes.all().iter().map(|lane| lane.recorded);
        let extent = recorded.fold(run.hull(Window::new(0, meta.last_ns.max(1))), Window::hull);

        let (calls, regions) = (trace.table::<Call>()?, trace.table::<Region>()?);
        let rows = calls.rows().saturating_add(regions.rows()) as usize;
        let mut overview = Overview::new(extent, lanes.all().len(), rows);
        let mut add = |stretches: Vec<Stretch>| overview.add(&stretches, &lanes);
        let of_call = |call: &Call| Stretch::of_call(call, &names);
        let calls =
            Store::index(calls, |rows| rows.iter().filter_map(of_call).collect(), &mut add)?;
        let of_regions = |rows: &[Region]| rows.iter().filter_map(Stretch::of_region).collect();
        let regions = Store::index(regions, of_regions, &mut add)?;
        let (messages, states) = (Store::open(trace)?, States::open(trace)?);

        let run = if run.length_ns() > 0 { run } else { extent };
        Ok(Self { lanes, names, run, extent, overview, calls, regions, messages, states })
    }

    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// The run without start-up and shutdown, or the whole trace if that leaves nothing.
    pub fn run(&self) -> Window {
        self.run
    }

    /// The whole trace; never empty.
    pub fn extent(&self) -> Window {
        self.extent
    }
}
