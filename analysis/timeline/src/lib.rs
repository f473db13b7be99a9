//! The queries behind the timeline view.
//!
//! Opening reads no rows. A rank's part of a table is indexed when it is first asked for. Zoomed-out
//! queries read that index's summaries; zoomed-in ones read rows through a bounded cache.

mod activity;
mod cells;
mod colouring;
mod layer;
mod messages;
mod raster;
mod rows;
mod samples;
mod search;
mod series;
mod spot;
mod store;
mod strip;
mod summary;

use std::sync::Arc;

use rankscope_query::names::Names;
use rankscope_query::selection::Scope;
use rankscope_query::{Lanes, Window};
use rankscope_trace::rows::{Call, CpuWait, DeviceEvent, Io, Message};
use rankscope_trace::{Table, Trace, TraceError};

pub use self::activity::Activity;
pub use self::colouring::{Class, Colouring, Meaning};
pub use self::layer::Layer;
pub use self::messages::Flight;
pub use self::raster::Raster;
use self::rows::{CallTimes, MessageTimes, NamedRegion};
use self::samples::Samples;
pub use self::samples::Sighting;
pub use self::series::Series;
use self::series::States;
pub use self::spot::Spot;
use self::store::Store;
pub use self::strip::{Mix, Shade, Strip};

type Result<T, E = TraceError> = std::result::Result<T, E>;

/// A lane and a moment of it.
pub type Position = (usize, i64);

/// Queries name a lane by its index in [`Lanes::all`]. Several threads may ask at once.
pub struct Timeline {
    lanes: Arc<Lanes>,
    names: Arc<Names>,
    run: Window,
    extent: Window,
    call_table: Table<Call>,
    region_table: Table<NamedRegion>,
    device_table: Table<DeviceEvent>,
    calls: Store<Call>,
    regions: Store<NamedRegion, Box<[u32]>>,
    messages: Store<Message>,
    cpu_waits: Store<CpuWait>,
    io: Store<Io>,
    device: Store<DeviceEvent>,
    samples: Arc<Samples>,
    states: States,
}

impl Timeline {
    pub fn open(trace: &Trace) -> Result<Self> {
        let (meta, ranks) = (trace.meta(), trace.meta().ranks.len());
        let (lanes, run) = (Lanes::of(meta), Scope::run(meta));
        let recorded = lanes.all().iter().map(|lane| lane.recorded);
        let extent = recorded.fold(run.hull(Window::new(0, meta.last_ns.max(1))), Window::hull);
        let (call_table, region_table, device_table) =
            (trace.table()?, trace.table()?, trace.table()?);
        Ok(Self {
            lanes: lanes.into(),
            names: Names::of(trace)?.into(),
            run: if run.length_ns() > 0 { run } else { extent },
            extent,
            calls: Store::of_table(&call_table, ranks, |_: &[CallTimes]| ()),
            regions: Store::of_table(&region_table, ranks, rows::teams),
            messages: Store::of_table(&trace.table()?, ranks, |_: &[MessageTimes]| ()),
            cpu_waits: Store::of_table(&trace.table()?, ranks, |_: &[CpuWait]| ()),
            io: Store::of_table(&trace.table()?, ranks, |_: &[Io]| ()),
            device: Store::of_table(&device_table, ranks, |_: &[DeviceEvent]| ()),
            samples: Samples::open(trace)?.into(),
            states: States::open(trace)?,
            call_table,
            region_table,
            device_table,
        })
    }

    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    pub fn meaning(&self, class: Class) -> Meaning {
        class.meaning(&self.names, &self.samples.functions)
    }

    /// For the class of a function, if that is of the `device` table.
    pub fn device_activity(&self, class: Class) -> Option<Activity> {
        class.device_kind(&self.names).map(Activity::Device)
    }

    pub fn has_samples(&self) -> bool {
        self.samples.table.rows() > 0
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
