//! What one thread was doing at one moment.

use std::cmp::Reverse;

use rankscope_profile::Counters;
use rankscope_query::{Lane, Window};
use rankscope_trace::Name;
use rankscope_trace::rows::{Call, DeviceEvent, Io, Region, SiteFrame};

use crate::activity::Activity;
use crate::rows::{NamedRegion, Timed, thread_bit};
use crate::samples::Sighting;
use crate::store::Piece;
use crate::{Result, Timeline};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spot {
    pub activity: Activity,
    /// The call or region; for computation, the time between the calls and regions around it.
    pub extent: Window,
    /// The innermost call, if the activity is MPI.
    pub call: Option<Call>,
    /// The GPU's work, or the call that launches it or waits for it.
    pub device: Option<DeviceEvent>,
    /// The call's line or, for computation, that of the call that ends it.
    pub frame: Option<SiteFrame>,
    /// For computation: measured from the previous call to the next.
    pub counters: Counters,
    /// For computation: the sample that stands for this moment.
    pub sample: Option<Sighting>,
    /// The operation on a file, or the folded run of them, at this moment.
    pub io: Option<Io>,
    /// The part of `extent` in which the thread had no processor.
    pub cpu_wait_ns: i64,
    /// The user's regions and an imported state, outermost first.
    pub regions: Vec<Name>,
    /// When the thread's nearest calls before and after this moment start.
    pub previous_call_ns: Option<i64>,
    pub next_call_ns: Option<i64>,
}

impl Timeline {
    pub fn spot(&self, index: usize, time_ns: i64) -> Result<Spot> {
        let lane = self.lanes.all()[index];
        let moment = Window::lasting(time_ns, Some(1));
        let next = self.next_call(lane, time_ns)?;
        let mut spot = Spot {
            activity: Activity::Unrecorded,
            extent: moment,
            call: None,
            device: None,
            frame: None,
            counters: Counters::default(),
            sample: None,
            io: None,
            cpu_wait_ns: 0,
            regions: Vec::new(),
            previous_call_ns: self.last_call(lane, time_ns, |_| true)?.map(|call| call.start_ns),
            next_call_ns: next.map(|call| call.start_ns),
        };
        let [previous, following] =
            self.device_around(lane, time_ns)?.map(|row| row.map(|row| row.start_ns));
        spot.previous_call_ns = spot.previous_call_ns.max(previous);
        spot.next_call_ns = spot.next_call_ns.into_iter().chain(following).min();
        if !lane.recorded.contains(time_ns) {
            return Ok(spot);
        }

        let (mut user_regions, mut states) = (Vec::new(), Vec::new());
        self.regions.visit(lane.rank, moment, |region| {
            let is_named = region.kind == Region::USER || region.kind == Region::STATE;
            if is_named && region.thread == lane.thread {
                user_regions.push(*region);
            }
            states.extend(state_of(region, lane));
        })?;
        user_regions.sort_by_key(|region| (region.start_ns, Reverse(region.extent().end_ns)));
        spot.regions = user_regions.iter().map(|region| region.name).collect();
        let region = states.into_iter().max_by_key(|(activity, _)| activity.layer());

        let mut innermost = None;
        self.calls.visit(lane.rank, moment, |call| {
            innermost = if call.thread == lane.thread { Some(*call) } else { innermost };
        })?;
        let (device, free) = self.device_at(lane, time_ns)?;
        if let Some(row) = device.filter(|_| innermost.is_none()) {
            (spot.activity, spot.extent) =
                (Activity::Device(row.kind), row.extent().intersection(lane.recorded));
            (spot.frame, spot.device) = (self.names.frame(row.site), device);
            return Ok(spot);
        } else if lane.stream().is_some() {
            return Ok(Spot { activity: Activity::Idle, extent: free, ..spot });
        }
        let is_in_team =
            |piece: &Piece<Box<[u32]>>| piece.summary.binary_search(&lane.thread).is_ok();

        match (innermost, region) {
            (Some(call), _) if region.is_none_or(|(activity, _)| activity != Activity::Flush) => {
                spot.activity = Activity::Mpi(self.names.category(call.function));
                spot.extent = call.extent().intersection(lane.recorded);
                spot.frame = self.names.frame(call.site);
                spot.call = Some(call);
            }
            (_, Some((activity, extent))) if activity != Activity::Computation => {
                spot.activity = activity;
                spot.extent = extent.intersection(lane.recorded);
            }
            (_, None) if lane.thread > 0 && self.regions.pieces(lane.rank)?.any(is_in_team) => {
                spot.activity = Activity::Idle;
                spot.extent = self.gap(lane, time_ns, next)?;
            }
            _ => {
                spot.activity = Activity::Computation;
                spot.extent = self.gap(lane, time_ns, next)?.intersection(free);
                let ending = next.filter(|call| call.start_ns == spot.extent.end_ns);
                spot.frame = ending.and_then(|call| self.names.frame(call.site));
                spot.counters = next.as_ref().map(Counters::from).unwrap_or_default();
                spot.sample = self.samples.at(lane, moment)?;
            }
        }
        self.io.visit(lane.rank, moment, |access| {
            let is_busier = spot.io.is_none_or(|other| other.duration_ns < access.duration_ns);
            if access.thread == lane.thread && is_busier {
                spot.io = Some(*access);
            }
        })?;
        self.cpu_waits.visit(lane.rank, spot.extent, |wait| {
            let during = wait.extent();
            let share =
                during.intersection(spot.extent).length_ns() as f64 / during.length_ns() as f64;
            if wait.thread == lane.thread {
                spot.cpu_wait_ns =
                    spot.cpu_wait_ns.saturating_add((share * wait.waited_ns as f64) as i64);
            }
        })?;
        Ok(spot)
    }

    /// The lane's last row of `device` that starts before this moment, and its first after it.
    fn device_around(&self, lane: Lane, time_ns: i64) -> Result<[Option<DeviceEvent>; 2]> {
        let is_own = |row: &DeviceEvent| Lane::thread_of(row) == lane.thread;
        let pieces = || {
            self.device
                .pieces(lane.rank)
                .map(|all| all.filter(|piece| piece.threads & thread_bit(lane.thread) != 0))
        };
        let earlier = pieces()?.filter(|piece| piece.extent.start_ns < time_ns).rev();
        let later = pieces()?.filter(|piece| piece.extent.end_ns > time_ns);
        Ok([
            self.device.search(earlier, |rows| {
                rows.iter().copied().rfind(|row| is_own(row) && row.start_ns < time_ns)
            })?,
            self.device.search(later, |rows| {
                rows.iter().copied().find(|row| is_own(row) && row.start_ns > time_ns)
            })?,
        ])
    }

    /// The lane's row at this moment, and otherwise the time around it that has none.
    fn device_at(&self, lane: Lane, time_ns: i64) -> Result<(Option<DeviceEvent>, Window)> {
        let ([last, _], [_, next]) =
            (self.device_around(lane, time_ns + 1)?, self.device_around(lane, time_ns)?);
        let free = Window::new(
            last.map_or(i64::MIN, |row| row.extent().end_ns),
            next.map_or(i64::MAX, |row| row.start_ns),
        );
        Ok((last.filter(|row| row.extent().contains(time_ns)), free.intersection(lane.recorded)))
    }

    fn pieces(&self, lane: Lane) -> Result<impl DoubleEndedIterator<Item = &Piece<()>>> {
        let bit = thread_bit(lane.thread);
        Ok(self.calls.pieces(lane.rank)?.filter(move |piece| piece.threads & bit != 0))
    }

    fn next_call(&self, lane: Lane, time_ns: i64) -> Result<Option<Call>> {
        let later = self.pieces(lane)?.filter(|piece| piece.extent.end_ns > time_ns);
        self.calls.search(later, |calls| {
            calls.iter().find(|call| call.thread == lane.thread && call.start_ns > time_ns).copied()
        })
    }

    fn last_call(
        &self,
        lane: Lane,
        before_ns: i64,
        is_wanted: fn(&Call) -> bool,
    ) -> Result<Option<Call>> {
        let earlier = self.pieces(lane)?.filter(|piece| piece.extent.start_ns < before_ns);
        self.calls.search(earlier.rev(), |calls| {
            let on_thread = calls.iter().filter(|call| call.thread == lane.thread);
            on_thread.copied().rfind(|call| call.start_ns < before_ns && is_wanted(call))
        })
    }

    /// The time around `time_ns` in which no call or state of the thread begins or ends.
    fn gap(&self, lane: Lane, time_ns: i64, next: Option<Call>) -> Result<Window> {
        let previous = self.last_call(lane, time_ns, |call| call.depth == 0)?;
        let from_ns = previous.map_or(i64::MIN, |call| call.extent().end_ns);
        let to_ns = next.map_or(i64::MAX, |call| call.start_ns);
        let mut gap = lane.recorded.intersection(Window::new(from_ns, to_ns));
        // A worker that makes no call has all of its regions in that gap, so the search widens.
        let mut reach_ns = 1_i64 << 10;
        loop {
            let near = Window::new(time_ns - reach_ns, time_ns + reach_ns);
            self.regions.visit(lane.rank, gap.intersection(near), |region| {
                let Some((_, extent)) = state_of(region, lane) else { return };
                for edge_ns in [extent.start_ns, extent.end_ns] {
                    match edge_ns <= time_ns {
                        true => gap.start_ns = gap.start_ns.max(edge_ns),
                        false => gap.end_ns = gap.end_ns.min(edge_ns),
                    }
                }
            })?;
            if near.hull(gap) == near {
                return Ok(gap);
            }
            reach_ns *= 2;
        }
    }
}

/// The state that a region gives this lane, if any. A pause covers every thread.
fn state_of(region: &NamedRegion, lane: Lane) -> Option<(Activity, Window)> {
    let activity = Activity::of_region(region.kind, region.name)?;
    (region.thread == lane.thread || activity == Activity::Paused)
        .then(|| (activity, region.extent()))
}
